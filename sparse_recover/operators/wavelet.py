"""Orthonormal and undecimated wavelet transforms in any dimension."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pywt

from sparse_recover.arrays import Array, Shape
from sparse_recover.checks import as_count, as_shape
from sparse_recover.operators.bands import Band
from sparse_recover.operators.base import Operator
from sparse_recover.operators.filter_bank import FilterBank

# Each undecimated level stores 2**ndim − 1 copies of the input, and deeper ones add little.
_DEFAULT_UNDECIMATED_LEVELS = 4


class Wavelet(Operator):
    """The periodic wavelet transform, as flat coefficients from coarse to fine.

    Decimated, it is orthonormal on every shape; where every side divides by 2**levels, it
    equals `pywt.ravel_coeffs(pywt.wavedecn(x, wavelet, "periodization", levels))[0]`.
    Undecimated, it is a translation-invariant tight frame: W.H @ W = I.

    Args:
        shape: the shape of the signal, image or volume.
        wavelet: an orthogonal PyWavelets wavelet, or its name.
        levels: by default as deep as the filter fits the shortest side, and at least one;
            at most four when undecimated.

    Attributes:
        bands: each `Band` of the coefficients, the coarse one first.
    """

    def __init__(
        self, shape: Any, wavelet: Any = "db4", levels: int | None = None, undecimated: bool = False
    ) -> None:
        shape = as_shape(shape)
        self.filters = orthogonal_filters(wavelet)
        self.undecimated = undecimated
        if levels is None:
            shortest = min((side for side in shape if side > 1), default=1)
            levels = max(1, pywt.dwt_max_level(shortest, self.filters.shape[1]))
            levels = min(levels, _DEFAULT_UNDECIMATED_LEVELS) if undecimated else levels
        elif as_count(levels, "levels", least=0) > (deepest := max(shape).bit_length() - 1):
            raise ValueError(f"levels is {levels}, but shape {shape} allows at most {deepest}.")
        self.levels = int(levels) if max(shape) > 1 else 0
        self._bank = FilterBank(*self.filters)
        # The shape that enters each level, finest first, and then the coarse band's.
        self._shapes = [shape]
        for _ in range(self.levels):
            self._shapes.append(tuple(self._halves(side)[0] for side in self._shapes[-1]))
        self.bands = self._lay_out_bands()
        self._details = [
            [band for band in self.bands if band.scale == self.levels - level]
            for level in range(self.levels)
        ]
        super().__init__(
            shape, (self.bands[-1].stop,), column_gain=1.0, row_gain=None if undecimated else 1.0
        )

    def _halves(self, side: int) -> tuple[int, ...]:
        """The sides of the low and high channels. A side of one is not split."""
        if side == 1:
            return (1,)
        return (side, side) if self.undecimated else (side // 2, side - side // 2)

    def _lay_out_bands(self) -> tuple[Band, ...]:
        bands: list[Band] = []
        for level in reversed(range(self.levels)):
            sides = [self._halves(side) for side in self._shapes[level]]
            norms = [self._atom_norms(side, level) for side in self._shapes[level]]
            pieces = zip(itertools.product(*sides), itertools.product(*norms), strict=True)
            for index, (shape, norm) in enumerate(pieces):
                if not bands:
                    bands.append(Band(0, 0, 0, shape, math.prod(norm)))
                elif index:
                    scale = self.levels - level
                    bands.append(Band(scale, index - 1, bands[-1].stop, shape, math.prod(norm)))
        return tuple(bands) or (Band(0, 0, 0, self._shapes[0]),)

    def _atom_norms(self, side: int, level: int) -> tuple[float, ...]:
        """The norms of the one-dimensional low and high atoms of `level`."""
        if side == 1 or not self.undecimated:
            return (1.0,) * min(side, 2)
        # Atoms that do not wrap around have the same norm on any longer side.
        side = min(side, self.filters.shape[1] << (level + 1))
        low, high = np.eye(1, side)[0], np.empty(side)
        for finer in range(level + 1):
            source, low = low, np.empty(side)
            self._bank.split(source, 0, low, high, 2**finer)
        return float(np.linalg.norm(low)), float(np.linalg.norm(high))

    def _forward(self, x: Array) -> Array:
        coefficients = np.empty(self.dimsd, x.dtype)
        for level, details in enumerate(self._details):
            last = level == self.levels - 1
            low = (
                self.bands[0].of(coefficients)
                if last
                else np.empty(self._shapes[level + 1], x.dtype)
            )
            self._filter(x, [low, *(band.of(coefficients) for band in details)], level, split=True)
            x = low
        return coefficients if self.levels else x

    def _backward(self, y: Array) -> Array:
        low = self.bands[0].of(y)
        for level in reversed(range(self.levels)):
            x = np.empty(self._shapes[level], y.dtype)
            self._filter(
                x, [low, *(band.of(y) for band in self._details[level])], level, split=False
            )
            low = x
        return low

    def _filter(
        self, x: Array, bands: Sequence[Array], level: int, *, split: bool, axis: int = 0
    ) -> None:
        """Split `x` into `bands` along `axis` and the later axes, or merge them into `x`."""
        while x.shape[axis] == 1:
            axis += 1
        spacing = 2**level if self.undecimated else 0
        middle = len(bands) // 2
        groups = (bands[:middle], bands[middle:])
        channels = [
            group[0] if middle == 1 else np.empty(_resized(x.shape, axis, group[0]), x.dtype)
            for group in groups
        ]
        if split:
            self._bank.split(x, axis, channels[0], channels[1], spacing)
        if middle > 1:
            for channel, group in zip(channels, groups, strict=True):
                self._filter(channel, group, level, split=split, axis=axis + 1)
        if not split:
            self._bank.merge(x, axis, channels[0], channels[1], spacing)


def orthogonal_filters(wavelet: Any) -> Array:
    """The low-pass and high-pass analysis filters of an orthogonal wavelet, as two rows."""
    if not isinstance(wavelet, pywt.Wavelet):
        wavelet = _named_wavelet(wavelet)
    low = np.array(wavelet.dec_lo)
    correlations = np.correlate(low, low, "full")[low.size - 1 :: 2]
    correlations[0] -= 1
    if not wavelet.orthogonal or np.abs(correlations).max() > 1e-9:
        raise ValueError(
            f"wavelet {wavelet.name!r} is not orthogonal. "
            "Choose 'haar' or one of the 'db', 'sym' and 'coif' families."
        )
    return np.array([low, wavelet.dec_hi])


@functools.cache
def _named_wavelet(name: str) -> pywt.Wavelet:
    if name not in pywt.wavelist(kind="discrete"):
        raise ValueError(f"wavelet must be a PyWavelets name such as 'db4', got {name!r}.")
    return pywt.Wavelet(name)


def _resized(shape: Shape, axis: int, like: Array) -> Shape:
    return (*shape[:axis], like.shape[axis], *shape[axis + 1 :])
