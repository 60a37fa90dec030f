"""Orthonormal and undecimated wavelet transforms in any dimension."""

import functools
import math
from dataclasses import replace
from typing import Any

import numpy as np
import pywt

from sparse_recover.arrays import Array, real_view
from sparse_recover.checks import as_axes, as_count, as_shape
from sparse_recover.operators.base import Operator
from sparse_recover.operators.wavelet_layout import lay_out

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
        axes: those to transform, by default all. The others come last in each band.

    Attributes:
        bands: each `Band` of the coefficients, the coarse one first.
    """

    def __init__(
        self,
        shape: Any,
        wavelet: Any = "db4",
        levels: int | None = None,
        undecimated: bool = False,
        *,
        axes: Any = None,
    ) -> None:
        dims = as_shape(shape)
        self.axes = tuple(sorted(as_axes(axes, dims)))
        others = [axis for axis in range(len(dims)) if axis not in self.axes]
        shape, beside = (tuple(dims[axis] for axis in part) for part in (self.axes, others))
        self._order = (*self.axes, *others) if others and others[0] < self.axes[-1] else None
        self.wavelet, self.filters = wavelet, orthogonal_filters(wavelet)
        self.undecimated = undecimated
        if levels is None:
            shortest = min((side for side in shape if side > 1), default=1)
            levels = max(1, pywt.dwt_max_level(shortest, self.filters.shape[1]))
            levels = min(levels, _DEFAULT_UNDECIMATED_LEVELS) if undecimated else levels
        elif as_count(levels, "levels", least=0) > (deepest := max(shape).bit_length() - 1):
            raise ValueError(f"levels is {levels}, but shape {shape} allows at most {deepest}.")
        self.levels = int(levels) if max(shape) > 1 else 0
        layout = lay_out(shape, self.filters.tobytes(), self.levels, bool(undecimated))
        self.bands, self._steps = layout.bands, layout.steps
        if beside:
            self.bands = tuple(
                replace(band, start=band.start * math.prod(beside), shape=band.shape + beside)
                for band in self.bands
            )
        super().__init__(
            dims, (self.bands[-1].stop,), column_gain=1.0, row_gain=None if undecimated else 1.0
        )

    def _forward(self, x: Array) -> Array:
        # The filters take the other axes as they take the two parts of a complex number.
        x = x if self._order is None else np.ascontiguousarray(x.transpose(self._order))
        if self._steps is None:
            return x
        coefficients = np.empty(self._dimsd, x.dtype)
        self._steps.run(True, real_view(x), real_view(coefficients))
        return coefficients

    def _backward(self, y: Array) -> Array:
        x = y
        if self._steps is not None:
            x = np.empty(self._dims, y.dtype)
            self._steps.run(False, real_view(x), real_view(y))
        if self._order is None:
            return x
        return x.reshape([self._dims[axis] for axis in self._order]).transpose(
            np.argsort(self._order)
        )


def orthogonal_filters(wavelet: Any) -> Array:
    """The low-pass and high-pass analysis filters of an orthogonal wavelet, as two rows."""
    return (
        _filters_of(wavelet)
        if isinstance(wavelet, pywt.Wavelet)
        else _filters_named(str(wavelet)).copy()
    )


def _filters_of(wavelet: pywt.Wavelet) -> Array:
    filters = np.array([wavelet.dec_lo, wavelet.dec_hi])
    # Shifted by any even number of samples, the two are orthonormal.
    overlaps = np.array([np.correlate(a, b, "full") for a in filters for b in filters])
    overlaps[[0, 3], middle := filters.shape[1] - 1] -= 1
    if not wavelet.orthogonal or np.abs(overlaps[:, middle % 2 :: 2]).max() > 1e-9:
        raise ValueError(
            f"wavelet {wavelet.name!r} is not orthogonal. "
            "Choose 'haar' or one of the 'db', 'sym' and 'coif' families."
        )
    return filters


@functools.cache
def _filters_named(name: str) -> Array:
    if name not in pywt.wavelist(kind="discrete"):
        raise ValueError(f"wavelet must be a PyWavelets name such as 'db4', got {name!r}.")
    return _filters_of(pywt.Wavelet(name))
