"""Orthonormal Fourier and cosine transforms, sampled on a mask."""

import functools
import math
from typing import Any

import numpy as np
import scipy.fft

from sparse_recover.arrays import Array, BothPrecisions, Shape
from sparse_recover.checks import as_axes, as_mask, as_shape
from sparse_recover.operators.base import Operator
from sparse_recover.operators.pointwise import Gather
from sparse_recover.operators.spectrum import Basis, Spectrum
from sparse_recover.threads import threads_for

# An FFT takes about as long as this many passes over its array.
FFT_PASSES = 10


def fft_options(array: Array) -> dict[str, Any]:
    """Keywords for an orthonormal `scipy.fft` call, threaded where that pays."""
    return {"norm": "ortho", "workers": threads_for(array.nbytes / 4)}


class _SampledTransform(Operator):
    """Entries `positions` of a unitary transform, or all of them in order if None."""

    basis: Basis
    axes: tuple[int, ...]

    def __init__(self, shape: Shape, positions: Array | None) -> None:
        self._samples = None if positions is None else Gather(shape, positions)
        dimsd = shape if positions is None else positions.shape
        super().__init__(
            shape,
            dimsd,
            complex_output=self.basis == "fft",
            row_gain=1.0,
            column_gain=1.0 if math.prod(dimsd) == math.prod(shape) else None,
        )

    def _sample(self, coefficients: Array) -> Array:
        return coefficients if self._samples is None else self._samples.apply(coefficients)

    def _zero_fill(self, y: Array) -> Array:
        """A fresh array of all the coefficients, which a transform may overwrite."""
        full = y.copy() if self._samples is None else self._samples.apply_adjoint(y)
        return full.reshape(self.dims)

    def pull_back(self, outer: Spectrum) -> Spectrum | None:
        if not outer.is_diagonal or (outer.is_scalar and self.column_gain):
            return super().pull_back(outer)
        values = self._zero_fill(np.ascontiguousarray(outer.shaped(self.dimsd)))
        others = tuple(set(range(values.ndim)) - set(self.axes))
        # Values that do not vary along the other axes stay diagonal after transforming those.
        if others and np.ptp(values, axis=others).any():
            return Spectrum(values.reshape(-1), rotation=self._unsampled())
        return Spectrum(values, self.basis)

    def _unsampled(self) -> Operator:
        return (Fourier if self.basis == "fft" else Cosine)(self.dims, axes=self.axes)


class Fourier(_SampledTransform):
    """fftn(x, axes=axes, norm="ortho")[mask], over all axes by default.

    `centered` puts the origins of both the image and k-space at n // 2, as scanners do;
    `mask` is then centred too.

    >>> abs(Fourier(4, mask=[1, 0, 1, 0]) @ [1, 1, 1, 1])
    array([2., 0.])
    """

    basis = "fft"

    def __init__(
        self, shape: Any, mask: Any = None, centered: bool = False, *, axes: Any = None
    ) -> None:
        shape = as_shape(shape)
        self.axes = tuple(sorted(as_axes(axes, shape)))
        self.mask = None if mask is None else as_mask(mask, "mask", shape)
        self.centered = centered
        positions = None if self.mask is None else np.flatnonzero(self.mask)
        self._phases = None
        if centered:
            # Shifting k-space renumbers the samples, and shifting the image turns their phases.
            order = np.fft.fftshift(np.arange(math.prod(shape)).reshape(shape), self.axes)
            positions = order if self.mask is None else order[self.mask]
            turns = (
                _centring_phases(n) if k in self.axes else np.ones(n) for k, n in enumerate(shape)
            )
            phases = functools.reduce(np.multiply.outer, turns)
            self._phases = BothPrecisions(phases.take(positions))
        super().__init__(shape, positions)

    def samples(self) -> tuple[tuple[Array, ...], Array]:
        """For each sample, its index along each axis of the plain FFT, and its centring phase."""
        positions = np.arange(self.shape[0]) if self._samples is None else self._samples.indices
        ones = np.ones(self.shape[0])
        phases = ones if self._phases is None else self._phases.like(ones).reshape(-1)
        return np.unravel_index(positions, self.dims), phases.astype(complex)

    def _forward(self, x: Array) -> Array:
        y = self._sample(scipy.fft.fftn(x, axes=self.axes, **fft_options(x))).reshape(self.dimsd)
        if self._phases is not None:
            y *= self._phases.like(y)
        return y

    def _backward(self, y: Array) -> Array:
        full = self._zero_fill(y if self._phases is None else y * self._phases.like(y).conj())
        return scipy.fft.ifftn(full, axes=self.axes, overwrite_x=True, **fft_options(full))


class Cosine(_SampledTransform):
    """dctn(x, axes=axes, norm="ortho")[mask], the DCT-II, over all axes by default."""

    basis = "dct"

    def __init__(self, shape: Any, mask: Any = None, *, axes: Any = None) -> None:
        shape = as_shape(shape)
        self.axes = tuple(sorted(as_axes(axes, shape)))
        self.mask = None if mask is None else as_mask(mask, "mask", shape)
        super().__init__(shape, None if self.mask is None else np.flatnonzero(self.mask))

    def _forward(self, x: Array) -> Array:
        return self._sample(scipy.fft.dctn(x, axes=self.axes, **fft_options(x)))

    def _backward(self, y: Array) -> Array:
        full = self._zero_fill(y)
        return scipy.fft.idctn(full, axes=self.axes, overwrite_x=True, **fft_options(full))


def _centring_phases(side: int) -> Array:
    frequencies = np.arange(side)
    if side % 2 == 0:
        return 1.0 - 2.0 * (frequencies % 2)
    return np.exp(2j * np.pi * (frequencies * (side // 2) % side) / side)
