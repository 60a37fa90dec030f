"""Dyadic segments of a signal under smooth overlapping windows, and the cheapest partition.

A window rises and falls over half or a quarter of its segment's length on either side of each
end. Neighbours agree on that overlap, so the squared windows sum to one, and neighbouring
lengths differ by a factor of two at most. Long segments thus keep long, gentle tapers.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparse_recover.arrays import Array, BothPrecisions
from sparse_recover.estimators.adaptive.trees import runs
from sparse_recover.kernels import kernel

# Charged per choice, in units of the cap, so that rounding never decides a tie.
TIE_FEE = 1e-6
# The shortest segment whose two overlaps are both a sample or more.
SHORTEST = 4


@dataclass(frozen=True, eq=False)
class Windows:
    """Segments of one `length`, whose windows reach `left` and `right` samples past their ends."""

    starts: Array
    length: int
    left: int
    right: int

    @cached_property
    def _taper(self) -> BothPrecisions:
        flat = np.ones(self.length - self.left - self.right)
        return BothPrecisions(np.concatenate([_rise(self.left), flat, _rise(self.right)[::-1]]))

    def cut(self, x: Array) -> Array:
        """The windowed samples, a row for each segment."""
        rows = runs(x, self.left + self.length + self.right)[self.starts - self.left]
        rows *= self._taper.like(x)
        return rows

    def add_to(self, x: Array, rows: Array) -> None:
        """Add the adjoint of `cut` to `x`."""
        pieces = np.split(rows * self._taper.like(x), [self.left, self.left + self.length], axis=1)
        # A piece at a time, because whole rows overlap.
        for offset, piece in zip((-self.left, 0, self.length), pieces, strict=True):
            runs(x, piece.shape[1])[self.starts + offset] += piece


@dataclass(frozen=True, eq=False)
class Segments:
    """Segments in order of time: where each starts and stops, and its overlap at either end."""

    starts: Array
    stops: Array
    lefts: Array
    rights: Array

    @staticmethod
    def dyadic(
        size: int,
        level: Array | int,
        index: Array,
        short_left: Array | int,
        short_right: Array | int,
    ) -> Segments:
        """Segment `index` of the 2**`level` in `size` samples; short overlaps are quarters."""
        starts, stops = index * size >> level, (index + 1) * size >> level
        return Segments(
            starts,
            stops,
            np.where(starts > 0, size >> (level + 1 + short_left), 0),
            np.where(stops < size, size >> (level + 1 + short_right), 0),
        )

    def groups(self) -> Iterator[tuple[Array, Windows]]:
        """The rows that share each window."""
        kinds = np.array([self.stops - self.starts, self.lefts, self.rights])
        order = np.lexsort(kinds)
        for rows in np.split(order, 1 + np.flatnonzero(np.diff(kinds[:, order]).any(axis=0))):
            yield rows, Windows(self.starts[rows], *kinds[:, rows[0]].tolist())


def cheapest_partition(
    size: int, levels: int, price: Callable[[Windows], Array], cap: float
) -> tuple[Segments, float]:
    """The partition, at most `levels` deep, whose segments have the least total `price`."""
    # Row 2**level + index prices that segment under each pair of overlaps.
    costs = np.zeros((2 << levels, 2, 2))
    for level in range(levels + 1):
        index = np.arange(1 << level)
        for overlaps in np.ndindex(2, 2):
            for rows, windows in Segments.dyadic(size, level, index, *overlaps).groups():
                costs[(1 << level) + rows, *overlaps] = price(windows)
    # Overlaps that cost the same must differ in their fees, or rounding would choose.
    fees = TIE_FEE * cap * np.array([[1, 1.125], [1.125, 1.25]])
    level, index, left, right = _shortest_path(costs + fees, levels)[::-1].T
    total = costs[(1 << level) + index, left, right].sum()
    return Segments.dyadic(size, level, index, left, right), float(total)


def _rise(reach: int) -> Array:
    """A ramp r over 2 · reach samples, with r(t)² + r(−t)² = 1."""
    t = (np.arange(2 * reach) + 0.5) / max(reach, 1) - 1
    return np.sin(np.pi / 4 * (1 + np.sin(np.pi / 2 * t)))


@kernel
def _shortest_path(costs: Array, levels: int) -> Array:
    """Rows of (level, index, left, right), last segment first.

    A state is a boundary of the finest level and the scale of the overlap there.
    """
    end = 1 << levels
    best = np.full((end + 1, levels + 2), np.inf)
    arrivals = np.zeros((end + 1, levels + 2, 2), np.int8)
    for place in range(end):
        for level in range(levels, -1, -1):
            span = end >> level
            if place % span:
                break
            for left in range(2):
                before = best[place, level + left] if place else 0.0
                for right in range(2):
                    total = before + costs[(end + place) // span, left, right]
                    if total < best[place + span, level + right]:
                        best[place + span, level + right] = total
                        arrivals[place + span, level + right, 0] = level
                        arrivals[place + span, level + right, 1] = left
    scale = 0
    for other in range(levels + 2):
        if best[end, other] < best[end, scale]:
            scale = other
    path, count, place = np.empty((end, 4), np.intp), 0, end
    while place:
        level, left = int(arrivals[place, scale, 0]), int(arrivals[place, scale, 1])
        place -= end >> level
        path[count, 0], path[count, 1] = level, place // (end >> level)
        path[count, 2], path[count, 3] = left, scale - level
        scale, count = level + left, count + 1
    return path[:count]
