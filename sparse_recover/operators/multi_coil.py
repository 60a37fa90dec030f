"""Fourier samples of one image, seen through several receiver coils."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.fft

from sparse_recover.arrays import (
    Array,
    BothPrecisions,
    Shape,
    add_squares,
    float_dtype,
    is_single,
    summed,
    times,
    with_precision,
)
from sparse_recover.checks import as_array
from sparse_recover.kernels import kernel
from sparse_recover.operators.base import Operator
from sparse_recover.operators.fourier import FFT_PASSES, Fourier
from sparse_recover.operators.nonuniform import NonuniformFourier
from sparse_recover.operators.spectrum import Spectrum
from sparse_recover.threads import run_split

# Past this fraction, copying the sampled lines out costs more than skipping the others saves.
_MOST_LINES_TO_PRUNE = 0.6


class MultiCoil(Operator):
    """Fourier(shape, mask, centered) @ (maps[c] * x) for each coil c, stacked.

    Args:
        maps: the coils' sensitivities, of shape (coils, *shape).
        mask: a mask of the image's shape, or the `points` of a `NonuniformFourier`.
        centered: as in `Fourier`. A trajectory's image is always centred.

    Attributes:
        encoding: the `Fourier` or `NonuniformFourier` operator that each coil goes through.
    """

    def __init__(self, maps: Any, mask: Any = None, centered: bool = False) -> None:
        maps = as_array(maps, "maps")
        if maps.ndim < 2:
            raise ValueError(f"maps must have shape (coils, *image shape); got {maps.shape}.")
        self.maps = maps.astype(float_dtype(single=is_single(maps), complex=True))
        self.flat_maps = BothPrecisions(self.maps.reshape(len(maps), -1))
        shape = maps.shape[1:]
        if is_trajectory(mask, shape):
            self.encoding: Operator = NonuniformFourier(shape, mask)
            self._coil: _OnGrid | _OffGrid = _OffGrid(self.encoding)
        else:
            self.encoding = Fourier(shape, mask, centered)
            self._coil = _OnGrid(self.encoding)
        self._work = FFT_PASSES * maps.size
        super().__init__(shape, (len(maps), *self.encoding.dimsd), complex_output=True)

    def _forward(self, x: Array) -> Array:
        maps = self.flat_maps.like(x)
        y = np.empty((len(maps), self.encoding.shape[0]), maps.dtype)

        def encode(start: int, stop: int) -> None:
            scratch = np.empty(self.dims, maps.dtype)
            for coil in range(start, stop):
                self._encode(maps[coil], x, scratch, y[coil])

        run_split(encode, len(maps), self._work)
        return y

    def _backward(self, y: Array) -> Array:
        maps = self.flat_maps.like(y)
        samples = y.reshape(len(maps), -1).astype(maps.dtype, copy=False)
        return self._combined(maps, lambda coil, scratch: samples[coil])

    def round_trip(self, x: Array, y: Array, respond: Callable[[int, int], Array]) -> Array:
        """Write A x to `y`, and return Aᴴ z, all flat.

        `respond(start, stop)` makes that part of z from the same part of `y`, still in cache.
        """
        maps, size = self.flat_maps.like(x), self.encoding.shape[0]

        def answer(coil: int, scratch: Array) -> Array:
            self._encode(maps[coil], x, scratch, y[coil * size : (coil + 1) * size])
            return respond(coil * size, (coil + 1) * size)

        return self._combined(maps, answer)

    def _encode(self, sensitivity: Array, x: Array, scratch: Array, out: Array) -> None:
        np.multiply(sensitivity, x.reshape(-1), out=scratch.reshape(-1))
        self._coil.encode(scratch, out)

    def _combined(self, maps: Array, samples: Callable[[int, Array], Array]) -> Array:
        """The adjoint of each coil's `samples`, which may use the scratch image given them."""

        def combine(start: int, stop: int) -> Array:
            image, scratch = np.zeros(self.shape[1], maps.dtype), np.empty(self.dims, maps.dtype)
            for coil in range(start, stop):
                _add_matched(maps[coil], self._coil.decode(samples(coil, scratch), scratch), image)
            return image

        return summed(run_split(combine, len(maps), self._work))

    def _sensitivity(self) -> Array:
        """Σ |maps[c]|² at each pixel, flat."""
        total = np.zeros(self.shape[1])
        for sensitivity in self.maps:
            add_squares(with_precision(sensitivity, False).reshape(-1), total)
        return total

    def pull_back(self, outer: Spectrum) -> Spectrum | None:
        if outer.is_scalar and self.encoding.column_gain:
            return Spectrum(outer.values * self._sensitivity())
        return None

    def circulant_bound(self) -> Spectrum | None:
        # On a grid, the maps smear the mask too evenly for an FFT to improve on the norm.
        return Spectrum.scalar(self.norm**2) if isinstance(self._coil, _OnGrid) else None

    def _bound_norm(self) -> float:
        # Nearly attained when the maps are smooth and the centre of k-space is sampled.
        return math.sqrt(self._sensitivity().max()) * self.encoding.norm


class _OnGrid:
    """One coil's `Fourier`, in place and on the calling thread.

    Where most lines of k-space are skipped, only the sampled ones get the later transforms.
    """

    def __init__(self, fourier: Any) -> None:
        shape = fourier.dims
        frequencies, phases = fourier.samples()
        indices = list(frequencies)
        used = [
            np.bincount(index, minlength=n) > 0 for index, n in zip(indices, shape, strict=True)
        ]
        self._axis = axis = int(np.argmin([lines.mean() for lines in used]))
        self._lines, self._shape, self._axes = None, shape, list(range(len(shape)))
        if len(shape) > 1 and used[axis].mean() <= _MOST_LINES_TO_PRUNE:
            self._lines = np.flatnonzero(used[axis])
            self._shape = (*shape[:axis], self._lines.size, *shape[axis + 1 :])
            self._axes.remove(axis)
            indices[axis] = np.searchsorted(self._lines, indices[axis])
        self._positions = np.ravel_multi_index(indices, self._shape).astype(np.uintp)
        self._factors = BothPrecisions(phases / math.sqrt(math.prod(shape)))

    def encode(self, image: Array, out: Array) -> None:
        if self._lines is not None:
            image = scipy.fft.fft(image, axis=self._axis, overwrite_x=True)
            image = image.take(self._lines, self._axis)
        spectrum = scipy.fft.fftn(image, axes=self._axes, overwrite_x=True)
        _sample(spectrum.reshape(-1), self._positions, self._factors.like(out), out)

    def decode(self, samples: Array, scratch: Array) -> Array:
        # As bytes, NumPy fills three times faster.
        scratch.view(np.uint8).fill(0)
        spectrum = scratch if self._lines is None else np.zeros(self._shape, scratch.dtype)
        _place(samples, self._positions, self._factors.like(samples), spectrum.reshape(-1))
        image = scipy.fft.ifftn(spectrum, axes=self._axes, norm="forward", overwrite_x=True)
        if self._lines is not None:
            scratch.swapaxes(0, self._axis)[self._lines] = image.swapaxes(0, self._axis)
            image = scipy.fft.ifft(scratch, axis=self._axis, norm="forward", overwrite_x=True)
        return image.reshape(-1)


class _OffGrid:
    def __init__(self, fourier: Operator) -> None:
        self._fourier = fourier

    def encode(self, image: Array, out: Array) -> None:
        out[:] = self._fourier.apply(image)

    def decode(self, samples: Array, scratch: Array) -> Array:
        return self._fourier.apply_adjoint(samples)


def is_trajectory(sampling: Any, shape: Shape) -> bool:
    """Whether `sampling` lists points in k-space, as opposed to being a mask or None."""
    if sampling is None:
        return False
    given = as_array(sampling, "mask").shape
    if given != shape and (len(given) < 2 or given[-1] != len(shape)):
        raise ValueError(
            f"mask has shape {given}, but must have the image's shape {shape}, or be a trajectory "
            f"of shape (samples, {len(shape)}). Coils go along the first axis of maps and k-space."
        )
    return given != shape


@kernel
def _sample(spectrum: Array, positions: Array, factors: Array, out: Array) -> None:
    for j in range(out.size):
        out[j] = times(spectrum[positions[j]], factors[j])


@kernel
def _place(samples: Array, positions: Array, factors: Array, spectrum: Array) -> None:
    for j in range(samples.size):
        spectrum[positions[j]] = times(samples[j], factors[j].conjugate())


@kernel
def _add_matched(sensitivity: Array, seen: Array, image: Array) -> None:
    for j in range(image.size):
        image[j] += times(seen[j], sensitivity[j].conjugate())
