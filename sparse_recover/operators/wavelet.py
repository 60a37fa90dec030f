"""Orthonormal and undecimated wavelet transforms in any dimension."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pywt

from sparse_recover.arrays import Array, Shape, real_view
from sparse_recover.checks import as_count, as_shape
from sparse_recover.operators.bands import Band
from sparse_recover.operators.base import Operator
from sparse_recover.operators.filter_bank import FilterBank

# Each undecimated level stores 2**ndim − 1 copies of the input, and deeper ones add little.
_DEFAULT_UNDECIMATED_LEVELS = 4


class _Place(NamedTuple):
    """A temporary array, by name (0 is the signal), or with no name a run of the coefficients."""

    name: int | None
    size: int
    start: int = 0


class _Step(NamedTuple):
    whole: _Place
    low: _Place
    high: _Place
    outer: int
    side: int
    spacing: int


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
        super().__init__(
            shape, (self.bands[-1].stop,), column_gain=1.0, row_gain=None if undecimated else 1.0
        )
        self._steps = self._plan_steps()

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

    def _plan_steps(self) -> list[_Step]:
        """Every split, in order: each level halves its input along one axis after another."""
        steps: list[_Step] = []
        names = itertools.count(1)
        source = _Place(0, self.shape[1])

        def plan(
            source: _Place, shape: Shape, axis: int, leaves: list[_Place], spacing: int
        ) -> None:
            while shape[axis] == 1:
                axis += 1
            groups = (leaves[: len(leaves) // 2], leaves[len(leaves) // 2 :])
            shapes = [
                (*shape[:axis], side, *shape[axis + 1 :]) for side in self._halves(shape[axis])
            ]
            low, high = (
                group[0] if len(group) == 1 else _Place(next(names), math.prod(part))
                for group, part in zip(groups, shapes, strict=True)
            )
            steps.append(_Step(source, low, high, math.prod(shape[:axis]), shape[axis], spacing))
            if len(leaves) > 2:
                plan(low, shapes[0], axis + 1, groups[0], spacing)
                plan(high, shapes[1], axis + 1, groups[1], spacing)

        for level in range(self.levels):
            size = math.prod(self._shapes[level + 1])
            coarse = _Place(None if level == self.levels - 1 else next(names), size)
            details = [band for band in self.bands if band.scale == self.levels - level]
            leaves = [
                coarse,
                *(_Place(None, band.stop - band.start, band.start) for band in details),
            ]
            plan(source, self._shapes[level], 0, leaves, 2**level if self.undecimated else 0)
            source = coarse
        return steps

    def _forward(self, x: Array) -> Array:
        coefficients = np.empty(self.dimsd, x.dtype)
        self._run(self._steps, True, x, coefficients)
        return coefficients if self.levels else x

    def _backward(self, y: Array) -> Array:
        x = np.empty(self.dims, y.dtype)
        self._run(self._steps[::-1], False, x, y)
        return x if self.levels else y

    def _run(self, steps: Sequence[_Step], split: bool, x: Array, coefficients: Array) -> None:
        flat, waiting = real_view(coefficients), {0: real_view(x)}
        width = flat.size // coefficients.size

        def numbers(place: _Place) -> Array:
            if place.name is None:
                return flat[width * place.start : width * (place.start + place.size)]
            # A temporary is met twice: it is made to be written, and let go when it is read.
            if place.name in waiting:
                return waiting.pop(place.name)
            return waiting.setdefault(place.name, np.empty(width * place.size, flat.dtype))

        for whole, low, high, outer, side, spacing in steps:
            self._bank.run(split, numbers(whole), numbers(low), numbers(high), outer, side, spacing)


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
