"""One level of a periodic two-channel filter bank along one axis.

Kernels see an array as (outer, side, inner), flat; a complex array has twice the `inner`. Long
rows are summed where they lie. Short ones are first packed, even and odd apart, into long runs.
"""

import math

import numpy as np
from numba.extending import register_jitable

from sparse_recover.arrays import Array, BothPrecisions, real_view
from sparse_recover.kernels import kernel
from sparse_recover.lanes import Pointer, lane_count, pointer
from sparse_recover.operators.runs import (
    copy,
    filter_cyclic,
    filter_pair,
    join_rows,
    separate_rows,
)
from sparse_recover.threads import run_split

# Numbers per packed run: four such runs stay in the first-level cache.
_RUN = 512
# Rows that fill a vector are never packed.
_LONGEST_PACKED_ROW = 16


class FilterBank:
    """An orthogonal low-pass and high-pass pair, aligned as in PyWavelets' periodization.

    Decimated, an odd side's last sample passes unchanged to the end of the high channel,
    which keeps the step orthonormal. With a `spacing`, the step is undecimated and tight,
    with the taps that far apart.

    Attributes:
        room: how many numbers `split_rows` and `merge_rows` need to pack into.
    """

    def __init__(self, low: Array, high: Array) -> None:
        taps = np.array([low[::-1], high[::-1]])
        # For each lag, the 2×2 matrix from even and odd samples to the two channels.
        phases = taps.reshape(2, -1, 2).swapaxes(0, 1)
        self._phases = [BothPrecisions(a.ravel()) for a in (phases[::-1].swapaxes(1, 2), phases)]
        self._tight_taps = BothPrecisions(taps / math.sqrt(2))
        self._shifts = np.arange(taps.shape[1]) - (len(phases) - 1)
        self.room = 4 * (_RUN + (len(phases) + 1) * _LONGEST_PACKED_ROW)

    def phases(self, split: bool, like: Array) -> Array:
        """The taps that `split_rows` or `merge_rows` takes."""
        return self._phases[split].like(like)

    def split(self, x: Array, axis: int, low: Array, high: Array, spacing: int = 0) -> None:
        """Write the two channels of `x` into `low` and `high`."""
        self._run(True, x, axis, low, high, spacing)

    def merge(self, x: Array, axis: int, low: Array, high: Array, spacing: int = 0) -> None:
        """The adjoint of `split`: write `x` from the two channels."""
        self._run(False, x, axis, low, high, spacing)

    def _run(self, split: bool, x: Array, axis: int, low: Array, high: Array, spacing: int) -> None:
        outer, side = math.prod(x.shape[:axis]), x.shape[axis]
        x, low, high = map(real_view, (x, low, high))
        inner = x.size // (outer * side)

        def decimated(start: int, stop: int) -> None:
            arrays = (x, low, high, self.phases(split, x), np.empty(self.room, x.dtype))
            _along_axis(start, stop, split, *arrays, side, inner)

        if spacing:
            shifts = (spacing if split else -spacing) * self._shifts % side * inner
            arguments = (x, low, high, self._tight_taps.like(x), shifts, side * inner)
            run_split(_split_tight if split else _merge_tight, x.size, 4 * x.size, *arguments)
        else:
            run_split(decimated, outer * (side // 2), 2 * x.size)


@kernel
def _along_axis(
    start: int, stop: int, split: bool, x: Array, low: Array, high: Array, taps: Array,
    room: Array, side: int, inner: int,
) -> None:  # fmt: skip
    places = (pointer(x), pointer(low), pointer(high))
    filter_rows(
        start, stop, split, *places, side, inner, pointer(taps), taps.size // 4, pointer(room)
    )


@register_jitable
def filter_rows(
    start: int, stop: int, split: bool, x: Pointer, low: Pointer, high: Pointer,
    side: int, inner: int, taps: Pointer, lags: int, room: Pointer,
) -> None:  # fmt: skip
    """Split or merge the pairs of rows from `start` to `stop`, counted through all the blocks."""
    half, is_short = side // 2, inner < lane_count(x)
    block, row = divmod(start, half) if start else (0, 0)
    batch = _RUN // inner if is_short else 1
    # A vector is slow to load just after its numbers are stored, so blocks are packed in groups.
    group = max(batch // (half + lags), 1)
    while start < stop:
        rows = min(batch, half - row, stop - start)
        blocks = min(group, (stop - start) // half) if rows == half else 1
        whole = x + block * side * inner
        lows, highs = low + block * half * inner, high + block * (side - half) * inner
        if is_short and split:
            _split_packed(whole, lows, highs, blocks, row, rows, side, inner, taps, lags, room)
        elif is_short:
            _merge_packed(whole, lows, highs, blocks, row, rows, side, inner, taps, lags, room)
        elif split:
            split_row(lows + row * inner, highs + row * inner, whole, row, half, inner, taps, lags)
        else:
            first, second = merged_rows(row, half, lags)
            outputs = (whole + first * inner, whole + second * inner)
            merge_row(*outputs, lows, highs, row, half, inner, taps, lags)
        start, row = start + blocks * rows, row + rows
        if row == half:
            for k in range(blocks if side % 2 else 0):
                last = whole + (k * side + 2 * half) * inner
                kept = highs + (k * (half + 1) + half) * inner
                copy(kept if split else last, last if split else kept, inner)
            block, row = block + blocks, 0


@register_jitable
def _wrapped(row: int, period: int) -> int:
    """row % period, without a division."""
    while row < 0:
        row += period
    while row >= period:
        row -= period
    return row


@register_jitable
def split_row(
    low: Pointer, high: Pointer, x: Pointer, row: int, half: int, inner: int,
    taps: Pointer, lags: int,
) -> None:  # fmt: skip
    """Write one `row` of each channel."""
    first = _wrapped(2 * row + 1 - lags, 2 * half)
    starts = (first * inner, _wrapped(first + 1, 2 * half) * inner)
    filter_pair(low, high, inner, x, x, *starts, 2 * inner, 2 * half * inner, taps, lags)


@register_jitable
def merged_rows(row: int, half: int, lags: int) -> tuple[int, int]:
    """The two rows of x that `merge_row` makes. They depend on the same rows of the channels."""
    second = 2 * row + lags % 2
    return _wrapped(second - 1, 2 * half), second


@register_jitable
def merge_row(
    first: Pointer, second: Pointer, low: Pointer, high: Pointer, row: int, half: int, inner: int,
    taps: Pointer, lags: int,
) -> None:  # fmt: skip
    at = _wrapped(row - lags // 2, half) * inner
    filter_pair(first, second, inner, low, high, at, at, inner, half * inner, taps, lags)


@register_jitable
def _split_packed(
    x: Pointer, low: Pointer, high: Pointer, blocks: int, row: int, rows: int, side: int,
    inner: int, taps: Pointer, lags: int, room: Pointer,
) -> None:  # fmt: skip
    half, size, lag = side // 2, (rows + lags) * inner, 1 - lags % 2
    even, odd = room, room + blocks * size
    source, done, needed = _wrapped(row - lags // 2, half), 0, rows + lags - 1 + lag
    while done < needed:
        run = min(needed - done, half - source)
        for k in range(blocks):
            at = k * size + done * inner
            separate_rows(even + at, odd + at, x + (k * side + 2 * source) * inner, run, inner)
        source, done = 0, done + run
    u, v = (odd, even + inner) if lag else (even, odd)
    for k in range(blocks):
        lows, highs = low + (k * half + row) * inner, high + (k * (side - half) + row) * inner
        at = k * size
        filter_pair(lows, highs, rows * inner, u + at, v + at, 0, 0, inner, size, taps, lags)


@register_jitable
def _merge_packed(
    x: Pointer, low: Pointer, high: Pointer, blocks: int, row: int, rows: int, side: int,
    inner: int, taps: Pointer, lags: int, room: Pointer,
) -> None:  # fmt: skip
    half, size, lag = side // 2, (rows + lags) * inner, 1 - lags % 2
    total = blocks * size
    u, v, first, second = room, room + total, room + 2 * total, room + 3 * total
    source, done = _wrapped(row - lags // 2, half), 0
    while done < rows + lags:
        run = min(rows + lags - done, half - source)
        for k in range(blocks):
            at = k * size + done * inner
            copy(u + at, low + (k * half + source) * inner, run * inner)
            copy(v + at, high + (k * (side - half) + source) * inner, run * inner)
        source, done = 0, done + run
    filter_pair(first, second, total - (lags - 1) * inner, u, v, 0, 0, inner, size, taps, lags)
    even, odd = (second, first + inner) if lag else (first, second)
    for k in range(blocks):
        join_rows(even + k * size, odd + k * size, x + (k * side + 2 * row) * inner, rows, inner)


@kernel
def _split_tight(
    start: int, stop: int, x: Array, low: Array, high: Array, taps: Array,
    shifts: Array, period: int,
) -> None:  # fmt: skip
    for channel in range(2):
        filter_cyclic(
            start, stop, high if channel else low, x, taps[channel], shifts, period, stop > 0
        )


@kernel
def _merge_tight(
    start: int, stop: int, x: Array, low: Array, high: Array, taps: Array,
    shifts: Array, period: int,
) -> None:  # fmt: skip
    for channel in range(2):
        source = high if channel else low
        filter_cyclic(start, stop, x, source, taps[channel], shifts, period, channel == 0)
