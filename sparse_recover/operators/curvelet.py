"""The uniform discrete curvelet transform of Nguyen and Chauris, on any shape.

The `curvelets` package designs the frequency windows, but only where each side is a multiple of
the coarsest decimation. On other shapes the image's spectrum is laid into that of the next such
shape. Unlike padding the image, this adds no edge and leaves a band's atoms equal in norm.
"""

import functools
import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.fft

from sparse_recover.arrays import Array, BothPrecisions, Shape, times
from sparse_recover.checks import as_count, as_shape
from sparse_recover.kernels import kernel
from sparse_recover.operators.bands import Band
from sparse_recover.operators.base import Operator
from sparse_recover.operators.fourier import fft_options
from sparse_recover.threads import run_split


class Curvelet(Operator):
    """Flat complex curvelet coefficients of an image or volume, from coarse to fine.

    A tight frame on every shape: C.H @ C = I. Boundaries are periodic.

    Args:
        scales: the number of scales, the coarse one included. By default four once every side
            reaches 32, and five for an image whose sides reach 64.
        complex: take complex images, with twice the coefficients. Otherwise the image is real,
            and the adjoint is taken under Re⟨·,·⟩.

    Attributes:
        bands: each `Band` of the coefficients, the coarse one first.
    """

    def __init__(self, shape: Any, scales: int | None = None, complex: bool = False) -> None:
        shape = as_shape(shape)
        if len(shape) not in (2, 3):
            raise ValueError(
                f"shape must have two or three sides, got {shape}. In 1-D use Wavelet."
            )
        deepest = max(2, min(shape).bit_length())
        if scales is None:
            scales = min(max(2, deepest - 2), 5 if len(shape) == 2 else 4)
        self.scales = as_count(scales, "scales", least=2)
        if self.scales > deepest:
            raise ValueError(f"scales is {scales}, but shape {shape} allows at most {deepest}.")
        self.bands, self._sources, self._weights = _design(shape, self.scales, bool(complex))
        # Neighbouring bands on one grid share a call to the FFT.
        runs = (list(run) for _, run in itertools.groupby(self.bands, lambda band: band.shape))
        self._runs = [(slice(run[0].start, run[-1].stop), (-1, *run[0].shape)) for run in runs]
        self._axes = tuple(range(1, len(shape) + 1))
        super().__init__(
            shape,
            (self.bands[-1].stop,),
            complex_output=True,
            real_input=not complex,
            column_gain=1.0,
        )

    def _forward(self, x: Array) -> Array:
        spectrum = scipy.fft.fftn(x, **fft_options(x)).reshape(-1)
        y = np.empty(self.dimsd, spectrum.dtype)
        run_split(_wrap, y.size, 2 * y.size, spectrum, self._sources, self._weights.like(x), y)
        for run, shape in self._runs:
            grids = y[run].reshape(shape)
            grids[:] = scipy.fft.ifftn(
                grids, axes=self._axes, overwrite_x=True, **fft_options(grids)
            )
        return y

    def _backward(self, y: Array) -> Array:
        spectrum = np.zeros(self.shape[1], np.result_type(y, np.complex64))
        for run, shape in self._runs:
            grids = scipy.fft.fftn(y[run].reshape(shape), axes=self._axes, **fft_options(y[run]))
            _unwrap(grids.reshape(-1), self._sources[run], self._weights.like(y)[run], spectrum)
        return scipy.fft.ifftn(
            spectrum.reshape(self.dims), overwrite_x=True, **fft_options(spectrum)
        )


class _Window(NamedTuple):
    """A band's `values` at its `frequencies` (a row per axis), and the grid that they wrap onto."""

    scale: int
    grid: Shape
    frequencies: Array
    values: Array


@functools.lru_cache(maxsize=4)
def _design(
    shape: Shape, scales: int, complex: bool
) -> tuple[tuple[Band, ...], Array, BothPrecisions]:
    """The bands; and for each entry of their spectra, its frequency in the image and its weight."""
    multiple = max(4, 2 ** (scales - 1))
    padded = tuple(multiple * math.ceil(side / multiple) for side in shape)
    bands: list[Band] = []
    sources, weights = [], []
    for scale, windows in itertools.groupby(_windows(padded, scales, complex), lambda w: w.scale):
        directions = itertools.count()
        for window in windows:
            source, weight = _wrapped(window, shape, padded)
            if weight.any():
                start, norm = bands[-1].stop if bands else 0, math.sqrt(np.mean(weight**2))
                bands.append(Band(scale, next(directions), start, window.grid, norm))
                sources.append(source)
                weights.append(weight)
    return tuple(bands), np.concatenate(sources), BothPrecisions(np.concatenate(weights))


def _windows(shape: Shape, scales: int, complex: bool) -> Iterator[_Window]:
    from curvelets.numpy import UDCT

    transform = UDCT(shape, num_scales=scales)
    for scale, cones in enumerate(transform.windows):
        for cone, ratios in zip(cones, transform.decimation_ratios[scale], strict=True):
            grid = tuple(int(side // ratio) for side, ratio in zip(shape, ratios, strict=True))
            # Wedges cover half the spectrum. A real image's other half holds the same energy.
            signs = (1, -1) if scale and complex else (1,)
            gain = math.sqrt(2) if scale and not complex else 1
            for sign, wedge in itertools.product(signs, cone):
                frequencies = sign * np.array(np.unravel_index(wedge.indices, shape))
                yield _Window(scale, grid, frequencies, gain * wedge.values)


def _wrapped(window: _Window, shape: Shape, padded: Shape) -> tuple[Array, Array]:
    """For each entry of the window's grid, the image frequency that lands there and its weight."""
    sides, padded_sides = np.array(shape)[:, None], np.array(padded)[:, None]
    signed = (window.frequencies + padded_sides // 2) % padded_sides - padded_sides // 2
    present = (2 * abs(signed) <= sides).all(axis=0)
    signed, energies = signed[:, present], window.values[present] ** 2
    # An even side's highest frequency appears twice in a longer spectrum, as n/2 and −n/2.
    energies /= 2.0 ** ((2 * abs(signed) == sides) & (sides < padded_sides)).sum(axis=0)
    flat = np.ravel_multi_index(tuple(signed), shape, mode="wrap")
    frequencies, first, which = np.unique(flat, return_index=True, return_inverse=True)
    cells = np.ravel_multi_index(tuple(signed[:, first]), window.grid, mode="wrap")
    source, weight = np.zeros(math.prod(window.grid), np.uint32), np.zeros(math.prod(window.grid))
    source[cells], weight[cells] = frequencies, np.sqrt(np.bincount(which, energies))
    return source, weight


@kernel
def _wrap(start: int, stop: int, spectrum: Array, sources: Array, weights: Array, y: Array) -> None:
    for j in range(np.uintp(start), np.uintp(stop)):
        y[j] = times(spectrum[sources[j]], weights[j])


@kernel
def _unwrap(y: Array, sources: Array, weights: Array, spectrum: Array) -> None:
    for j in range(y.size):
        if weights[j]:
            spectrum[sources[j]] += times(y[j], weights[j])
