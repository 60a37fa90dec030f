"""Tight frames of chirplets, and the search for the cheapest."""

import math
from functools import cached_property

import numpy as np
import scipy.fft

from sparse_recover.arrays import Array, BothPrecisions, is_complex
from sparse_recover.estimators.adaptive.segments import (
    TIE_FEE,
    Segments,
    Windows,
    cheapest_partition,
)
from sparse_recover.estimators.adaptive.tiling import Tiling, slices
from sparse_recover.estimators.adaptive.trees import capped_energies, runs
from sparse_recover.operators.bands import Band
from sparse_recover.operators.base import Operator
from sparse_recover.threads import threads_for

# The next rate sweeps this many more frequency bins over its segment.
_RATE_STEP = 2.0


class Chirplets(Operator):
    """A tight frame of windowed linear chirps, as `chirplet_denoise` finds it: F.H @ F = I.

    Coefficient 0 carries the mean. The rest are, segment by segment, the twice oversampled
    Fourier transform of the windowed signal, with that segment's chirp taken out. A real signal
    is first made analytic, at half its rate, or its mirror image would chirp the other way.

    Attributes:
        segments: the partition, in samples of the complex or the half-rate signal.
        rates: each segment's chirp rate, in cycles per squared sample of that signal.
        bands: the mean, then a `Band` for each segment.
        tiling: the `Tiling` of the coefficients.
    """

    def __init__(self, size: int, segments: Segments, rates: Array, *, real: bool) -> None:
        self.segments, self.rates = segments, rates
        lengths = segments.stops - segments.starts
        self._bins = np.array([_bins(length) for length in lengths.tolist()])
        places = 1 + np.cumsum(self._bins) - self._bins
        self._groups = [
            (windows, places[rows], BothPrecisions(_unchirp(windows, rates[rows])))
            for rows, windows in segments.groups()
        ]
        norms = [_atom_norm(length, real) for length in lengths.tolist()]
        details = zip(places.tolist(), self._bins.tolist(), norms, strict=True)
        self.bands = (
            Band(0, 0, 0, (1,)),
            *(Band(1, k, at, (bins,), norm) for k, (at, bins, norm) in enumerate(details)),
        )
        super().__init__(
            (size,), (self.bands[-1].stop,), complex_output=True, real_input=real, column_gain=1.0
        )

    def _forward(self, x: Array) -> Array:
        signal = oscillation(x, self.real_input)
        coefficients = np.empty(self.dimsd, signal.dtype)
        coefficients[0] = x.mean() * math.sqrt(x.size)
        for windows, places, unchirp in self._groups:
            spectra = _spectra(windows.cut(signal) * unchirp.like(x), windows)
            runs(coefficients, spectra.shape[1])[places] = spectra
        return coefficients

    def _backward(self, y: Array) -> Array:
        signal = np.zeros(self.segments.stops[-1], np.result_type(y, np.complex64))
        for windows, places, unchirp in self._groups:
            rows = scipy.fft.ifft(runs(y, _bins(windows.length))[places], norm="ortho")
            chirp = unchirp.like(y).conj()
            windows.add_to(signal, rows[:, : chirp.shape[1]] * chirp)
        size = self.shape[1]
        x = _from_analytic(signal, size) if self.real_input else signal - signal.mean()
        return x + y[0] / math.sqrt(size)

    @cached_property
    def tiling(self) -> Tiling:
        size, segments, bins = self.shape[1], self.segments, self._bins
        stretch = size / segments.stops[-1]
        time = np.repeat(np.stack([segments.starts, segments.stops], axis=-1), bins, axis=0)
        frequency = slices(np.array([0, 1]) - 0.5 / bins[:, None], bins) / stretch
        if self.real_input:
            frequency += 1 / size
        else:
            frequency -= frequency[:, 1:] > 0.5
        return Tiling(
            np.vstack([[0, size], time * stretch])[:, None],
            np.vstack([[0, 0.5 / size], frequency])[:, None],
            np.append(0, np.repeat(self.rates, bins)) / stretch**2,
        )


def search_chirplets(y: Array, cap: float, levels: int, rates: int) -> tuple[Chirplets, float]:
    """The frame with the least Σ min(|c|², cap · atom_norm²), the mean aside; and that sum.

    Each segment tries at most `rates` rising chirps, as many falling ones, and a steady tone.
    """
    real = not is_complex(y)
    signal = oscillation(y, real)

    def costs(windows: Windows) -> tuple[Array, Array]:
        return _rate_costs(signal, windows, cap * _atom_norm(windows.length, real) ** 2, rates)

    segments, total = cheapest_partition(
        signal.size, levels, lambda windows: costs(windows)[1].min(axis=0), cap
    )
    chosen = np.empty(segments.starts.size)
    for rows, windows in segments.groups():
        tried, table = costs(windows)
        fees = TIE_FEE * cap * np.abs(np.sign(tried))
        chosen[rows] = tried[np.argmin(table + fees[:, None], axis=0)]
    return Chirplets(y.size, segments, chosen, real=real), total


def oscillation(x: Array, real: bool) -> Array:
    """`x` less its mean, as a complex signal of the same energy: half as long if `real`."""
    if not real:
        return (x - x.mean()).astype(np.result_type(x, np.complex64))
    spectrum = scipy.fft.rfft(x, norm="ortho")[1:]
    spectrum[: (x.size - 1) // 2] *= math.sqrt(2)
    return scipy.fft.ifft(spectrum, norm="ortho")


def _from_analytic(signal: Array, size: int) -> Array:
    spectrum = np.pad(scipy.fft.fft(signal, norm="ortho"), (1, 0))
    spectrum[: (size + 1) // 2] /= math.sqrt(2)
    return scipy.fft.irfft(spectrum, size, norm="ortho")


def _rate_costs(signal: Array, windows: Windows, cap: float, rates: int) -> tuple[Array, Array]:
    """The rates tried, and the cost of every segment at each."""
    # No chirp sweeps more than the whole band within a segment.
    most = min(rates, int(windows.length / _RATE_STEP))
    step = _RATE_STEP / windows.length**2
    tried = step * np.arange(-most, most + 1)
    first, onward = _unchirp(windows, np.array([tried[0], step]))
    rows = windows.cut(signal) * first
    table = np.empty((tried.size, len(rows)))
    for costs in table:
        costs[:] = capped_energies(_spectra(rows, windows), cap)
        rows *= onward
    return tried, table


def _unchirp(windows: Windows, rates: Array) -> Array:
    """For each rate, the conjugate of a chirp whose frequency is zero at mid-segment."""
    t = np.arange(-windows.left, windows.length + windows.right) - (windows.length - 1) / 2
    return np.exp(-1j * np.pi * np.outer(rates, t**2))


def _spectra(rows: Array, windows: Windows) -> Array:
    bins = _bins(windows.length)
    return scipy.fft.fft(rows, bins, norm="ortho", workers=threads_for(len(rows) * bins))


def _bins(length: int) -> int:
    return scipy.fft.next_fast_len(2 * length)


def _atom_norm(length: int, real: bool) -> float:
    """A squared window sums to its segment's length; an analytic sample stands for two."""
    return math.sqrt((2 if real else 1) * length / _bins(length))
