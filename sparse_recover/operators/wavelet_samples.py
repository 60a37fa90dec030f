"""Fourier samples of a wavelet expansion, without ever forming the image.

Each band of the finest level is a half-size array, upsampled and filtered. Its spectrum is
therefore its own small FFT, repeated, times the filter's response, and that product is needed
only at the samples. This spares the finest level's filtering, and the small FFTs stay in cache.
"""

import math
from collections.abc import Callable

import numpy as np
import scipy.fft

from sparse_recover.arrays import Array, BothPrecisions, summed, times
from sparse_recover.kernels import kernel
from sparse_recover.operators.algebra import Adjoint, factors_of, product
from sparse_recover.operators.base import Operator
from sparse_recover.operators.fourier import FFT_PASSES, Fourier
from sparse_recover.operators.pointwise import Gather
from sparse_recover.operators.wavelet import Wavelet
from sparse_recover.threads import run_split


def fused(op: Operator) -> Operator:
    """The same map of complex arrays, faster if it starts with samples of `Fourier @ Wavelet.H`."""
    factors, kept = factors_of(op), np.arange(op.shape[0])
    if isinstance(first := factors[0], Gather) and first.row_gain:
        factors, kept = factors[1:], first.indices
    match factors:
        case (Fourier() as fourier, Adjoint(inner=Wavelet() as wavelet), *rest):
            halves = wavelet.levels and not any(side % 2 for side in wavelet.dims)
            is_whole = len(fourier.axes) == len(wavelet.axes) == len(wavelet.dims)
            if halves and is_whole and not wavelet.undecimated and fourier.dims == wavelet.dims:
                return product(WaveletSamples(fourier, wavelet, kept), *rest)
    return op


class WaveletSamples(Operator):
    def __init__(self, fourier: Fourier, wavelet: Wavelet, kept: Array) -> None:
        half = tuple(side // 2 for side in wavelet.dims)
        self._coarse = Wavelet(half, wavelet.wavelet, wavelet.levels - 1)
        self._bands_shape = (2 ** len(half), *half)
        every, factors = fourier.samples()
        frequencies, factors = [frequency[kept] for frequency in every], factors[kept]
        self._positions = np.ravel_multi_index(frequencies, half, mode="wrap").astype(np.uintp)
        responses = factors[None] / math.sqrt(math.prod(wavelet.dims))
        for side, frequency in zip(wavelet.dims, frequencies, strict=True):
            step = Wavelet(side, wavelet.wavelet, 1)
            atoms = [step.apply_adjoint(np.eye(1, side, k)[0]) for k in (0, side // 2)]
            pair = scipy.fft.fft(atoms).take(frequency, axis=1)
            responses = (responses[:, None] * pair).reshape(-1, frequency.size)
        self._responses = BothPrecisions(responses)
        super().__init__(wavelet.dimsd, kept.shape, complex_output=True, row_gain=1.0)

    def _forward(self, x: Array) -> Array:
        bands = x.astype(self._responses.like(x).dtype, copy=False).reshape(self._bands_shape)
        return self._sum_samples(bands.__getitem__, x)

    def _backward(self, y: Array) -> Array:
        bands = np.empty(self._bands_shape, self._responses.like(y).dtype)
        samples = y.astype(bands.dtype, copy=False).reshape(-1)

        def spread(start: int, stop: int) -> None:
            for k in range(start, stop):
                self._spread(samples, k, bands[k])

        self._over_bands(spread)
        return bands

    def round_trip(self, y: Array, back: Array, respond: Callable[[int, int], Array]) -> Array:
        """Write Aᴴ y to `back`, and return A z, for complex arrays.

        `respond(start, stop)` makes that part of z from the same part of `back`, still in cache.
        """
        bands = back.reshape(self._bands_shape)

        def band(k: int) -> Array:
            self._spread(y, k, bands[k])
            return respond(k * bands[k].size, (k + 1) * bands[k].size).reshape(bands[k].shape)

        return self._sum_samples(band, y)

    def _spread(self, y: Array, k: int, band: Array) -> None:
        _fold_samples(y, self._positions, self._responses.like(y)[k], band.reshape(-1))
        image = scipy.fft.ifftn(band, norm="forward", overwrite_x=True)
        band[:] = image if k else self._coarse.apply(image).reshape(band.shape)

    def _sum_samples(self, band: Callable[[int], Array], like: Array) -> Array:
        responses = self._responses.like(like)

        def sample(start: int, stop: int) -> Array:
            y = np.zeros(self.shape[0], responses.dtype)
            for k in range(start, stop):
                image = band(k) if k else self._coarse.apply_adjoint(band(k))
                spectrum = scipy.fft.fftn(image.reshape(self._coarse.dims)).reshape(-1)
                _add_samples(spectrum, self._positions, responses[k], y)
            return y

        return summed(self._over_bands(sample))

    def _over_bands(self, task: Callable[[int, int], Array | None]) -> list[Array]:
        return run_split(task, self._bands_shape[0], FFT_PASSES * self.shape[1])


@kernel
def _add_samples(spectrum: Array, positions: Array, response: Array, y: Array) -> None:
    for j in range(y.size):
        y[j] += times(spectrum[positions[j]], response[j])


@kernel
def _fold_samples(y: Array, positions: Array, response: Array, spectrum: Array) -> None:
    for j in range(spectrum.size):
        spectrum[j] = 0
    for j in range(y.size):
        spectrum[positions[j]] += times(y[j], response[j].conjugate())
