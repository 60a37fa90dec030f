"""Local cosine bases under smooth overlapping windows, and the search for the cheapest."""

from functools import cached_property

import numpy as np
import scipy.fft

from sparse_recover.arrays import Array
from sparse_recover.estimators.adaptive.segments import Segments, Windows, cheapest_partition
from sparse_recover.estimators.adaptive.tiling import Tiling, slices
from sparse_recover.estimators.adaptive.trees import capped_energies, runs
from sparse_recover.operators.bands import Band
from sparse_recover.operators.base import Operator
from sparse_recover.threads import threads_for


class CosinePackets(Operator):
    """An orthonormal local cosine basis, as `best_basis` finds it.

    Each segment's coefficients take the place of its samples, from low frequency to high.

    Attributes:
        segments: the partition, as arrays `starts`, `stops` and the overlaps `lefts`, `rights`.
        bands: one `Band` of all the coefficients, since none is exempt from shrinkage.
        tiling: the `Tiling` of the coefficients.
    """

    def __init__(self, segments: Segments) -> None:
        shape = (int(segments.stops[-1]),)
        super().__init__(shape, shape, row_gain=1.0, column_gain=1.0)
        self.segments = segments
        self.bands = (Band(1, 0, 0, shape),)
        self._windows = [windows for _, windows in segments.groups()]

    def _forward(self, x: Array) -> Array:
        coefficients = np.empty_like(x)
        for windows in self._windows:
            runs(coefficients, windows.length)[windows.starts] = _analyse(x, windows)
        return coefficients

    def _backward(self, y: Array) -> Array:
        x = np.zeros_like(y)
        for windows in self._windows:
            rows = runs(y, windows.length)[windows.starts]
            core = scipy.fft.idct(rows, **_dct_options(windows))
            before, after = core[:, : windows.left], -core[:, windows.length - windows.right :]
            windows.add_to(x, np.hstack([before[:, ::-1], core, after[:, ::-1]]))
        return x

    @cached_property
    def tiling(self) -> Tiling:
        bounds = np.stack([self.segments.starts, self.segments.stops], axis=-1)
        lengths = self.segments.stops - self.segments.starts
        frequency = slices(np.tile([0, 0.5], (lengths.size, 1)), lengths)
        time = np.repeat(bounds.astype(float), lengths, axis=0)
        return Tiling(time[:, None], frequency[:, None], np.zeros(self.shape[0]))


def search_cosine_packets(y: Array, cap: float, levels: int) -> tuple[CosinePackets, float]:
    """The basis, at most `levels` deep, with the least Σ min(|c|², cap); and that sum."""

    def price(windows: Windows) -> Array:
        return capped_energies(np.ascontiguousarray(_analyse(y, windows)), cap)

    segments, total = cheapest_partition(y.size, levels, price, cap)
    return CosinePackets(segments), total


def _analyse(x: Array, windows: Windows) -> Array:
    """Fold each window's skirts inwards, evenly at the left and oddly at the right; transform."""
    left, right, length = windows.left, windows.right, windows.length
    before, core, after = np.split(windows.cut(x), [left, left + length], axis=1)
    core[:, :left] += before[:, ::-1]
    core[:, length - right :] -= after[:, ::-1]
    return scipy.fft.dct(core, **_dct_options(windows))


def _dct_options(windows: Windows) -> dict[str, object]:
    # The last segment is even at both ends, or the signal would seem to jump where it stops.
    return {
        "type": 4 if windows.right else 2,
        "norm": "ortho",
        "workers": threads_for(windows.starts.size * windows.length),
    }
