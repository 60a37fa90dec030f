"""One level of a periodic two-channel filter bank along one axis.

Kernels see an array as (outer, side, inner), flat; a complex array has twice the `inner`.
Every step is a weighted sum of contiguous runs, so that loops vectorise along any axis.
"""

import math

import numpy as np

from sparse_recover.arrays import Array, BothPrecisions, real_view
from sparse_recover.threads import kernel, run_split

# Numbers per run: a few such runs stay in the first-level cache.
_RUN = 1024
# Rows shorter than this are copied together into longer runs.
_SHORT_ROW = 32


class FilterBank:
    """An orthogonal low-pass and high-pass pair, aligned as in PyWavelets' periodization.

    Decimated, an odd side's last sample passes unchanged to the end of the high channel,
    which keeps the step orthonormal. With a `spacing`, the step is undecimated and tight,
    with the taps that far apart.
    """

    def __init__(self, low: Array, high: Array) -> None:
        taps = np.array([low[::-1], high[::-1]])
        self._lead = taps.shape[1] // 2 - 1
        self._taps = BothPrecisions(taps)
        self._tight_taps = BothPrecisions(taps / math.sqrt(2))

    def split(self, x: Array, axis: int, low: Array, high: Array, spacing: int = 0) -> None:
        """Write the two channels of `x` into `low` and `high`."""
        outer, side = math.prod(x.shape[:axis]), x.shape[axis]
        self.run(True, real_view(x), real_view(low), real_view(high), outer, side, spacing)

    def merge(self, x: Array, axis: int, low: Array, high: Array, spacing: int = 0) -> None:
        """The adjoint of `split`: write `x` from the two channels."""
        outer, side = math.prod(x.shape[:axis]), x.shape[axis]
        self.run(False, real_view(x), real_view(low), real_view(high), outer, side, spacing)

    def run(
        self, split: bool, x: Array, low: Array, high: Array, outer: int, side: int, spacing: int
    ) -> None:
        """`split` or `merge` on flat, real arrays."""
        layout = (self._lead, side, x.size // (outer * side))
        if spacing:
            task, taps = _split_undecimated if split else _merge_undecimated, self._tight_taps
            run_split(task, outer * side, 4 * x.size, x, low, high, taps.like(x), *layout, spacing)
        else:
            task, taps = _split if split else _merge, self._taps
            run_split(task, outer * (side // 2), 4 * x.size, x, low, high, taps.like(x), *layout)


@kernel
def _accumulate(
    out: Array, at: int, size: int, source: Array, starts: Array, taps: Array, fresh: bool
) -> None:
    """out[at + j] (+)= Σ taps[k] source[starts[k] + j] for j < size."""
    o, n = np.uintp(at), np.uintp(size)
    last, zero = taps.size - 1, taps[0] - taps[0]
    done = 0
    # The default filter, and the first half of longer ones, in a single pass.
    if fresh and taps.size >= 8:
        p, q, r, s = (
            np.uintp(starts[0]),
            np.uintp(starts[1]),
            np.uintp(starts[2]),
            np.uintp(starts[3]),
        )
        t, u, v, w = (
            np.uintp(starts[4]),
            np.uintp(starts[5]),
            np.uintp(starts[6]),
            np.uintp(starts[7]),
        )
        a, b, c, d, e, f, g, h = (
            taps[0],
            taps[1],
            taps[2],
            taps[3],
            taps[4],
            taps[5],
            taps[6],
            taps[7],
        )
        for j in range(n):
            near = a * source[p + j] + b * source[q + j] + c * source[r + j] + d * source[s + j]
            far = e * source[t + j] + f * source[u + j] + g * source[v + j] + h * source[w + j]
            out[o + j] = near + far
        done = 8
    for k in range(done, taps.size, 4):
        p, a = np.uintp(starts[k]), taps[k]
        q, b = np.uintp(starts[min(k + 1, last)]), taps[k + 1] if k + 1 <= last else zero
        r, c = np.uintp(starts[min(k + 2, last)]), taps[k + 2] if k + 2 <= last else zero
        s, d = np.uintp(starts[min(k + 3, last)]), taps[k + 3] if k + 3 <= last else zero
        if fresh and k == 0:
            for j in range(n):
                out[o + j] = (
                    a * source[p + j] + b * source[q + j] + c * source[r + j] + d * source[s + j]
                )
        else:
            for j in range(n):
                out[o + j] += (
                    a * source[p + j] + b * source[q + j] + c * source[r + j] + d * source[s + j]
                )


@kernel
def _interleave(out: Array, at: int, source: Array, rows: int, inner: int) -> None:
    """Write rows of `inner` numbers alternately from the start and from the middle of `source`."""
    o, odd, one, two = np.uintp(at), np.uintp(source.size // 2), np.uintp(1), np.uintp(2)
    if inner == 1:
        for j in range(np.uintp(rows)):
            out[o + two * j], out[o + two * j + one] = source[j], source[odd + j]
    elif inner == 2:
        for j in range(np.uintp(rows)):
            k, even = o + two * two * j, two * j
            out[k], out[k + one] = source[even], source[even + one]
            out[k + two], out[k + two + one] = source[odd + even], source[odd + even + one]
    else:
        width = np.uintp(inner)
        for j in range(np.uintp(rows)):
            for i in range(j * width, (j + one) * width):
                out[o + j * width + i], out[o + (j + one) * width + i] = source[i], source[odd + i]


@kernel
def _copy_rows(
    out: Array, at: int, source: Array, start: int, step: int, rows: int, inner: int
) -> None:
    """Pack `rows` rows of `inner` numbers, which are one or two rows apart."""
    o, s, one, two = np.uintp(at), np.uintp(start), np.uintp(1), np.uintp(2)
    if step == 1:
        for j in range(np.uintp(rows * inner)):
            out[o + j] = source[s + j]
    elif inner == 1:
        for j in range(np.uintp(rows)):
            out[o + j] = source[s + two * j]
    elif inner == 2:
        for j in range(np.uintp(rows)):
            out[o + two * j] = source[s + two * two * j]
            out[o + two * j + one] = source[s + two * two * j + one]
    else:
        width = np.uintp(inner)
        for j in range(np.uintp(rows)):
            for k in range(j * width, (j + one) * width):
                out[o + k] = source[s + j * width + k]


@kernel
def _fetch_rows(
    out: Array, at: int, source: Array, base: int, step: int, window: Array, inner: int
) -> None:
    """Pack window[1] rows from row window[0] of a cycle of window[2], `step` rows apart."""
    row, rows, period = window[0], window[1], window[2]
    while row < 0:
        row += period
    while rows > 0:
        run = min(rows, period - row)
        _copy_rows(out, at, source, base + row * step * inner, step, run, inner)
        at, rows, row = at + run * inner, rows - run, 0


@kernel
def _split(
    start: int, stop: int, x: Array, low: Array, high: Array, taps: Array,
    lead: int, side: int, inner: int,
) -> None:  # fmt: skip
    half, width = side // 2, taps.shape[1]
    starts, window = np.empty(width, np.intp), np.full(3, half)
    short = inner < _SHORT_ROW
    batch = _RUN // inner if short else 1
    room = (batch + width) * inner
    packed = np.empty(2 * room if short else 0, x.dtype)
    source = packed if short else x
    low_taps, high_taps = taps[0], taps[1]
    while start < stop:
        block, row = divmod(start, half)
        rows = min(batch, half - row, stop - start)
        base, high_at = block * side * inner, (block * (side - half) + row) * inner
        if short:
            # Even and odd samples apart, so that each tap reads a contiguous run.
            for parity in range(2):
                shift, phase = divmod(parity - lead, 2)
                window[0], window[1] = row + shift, rows + width // 2 - 1
                _fetch_rows(
                    packed, parity * room, x, base + phase * inner, np.intp(2), window, inner
                )
        for k in range(width):
            if short:
                starts[k] = k % 2 * room + k // 2 * inner
            else:
                starts[k] = base + (2 * row + k - lead) % (2 * half) * inner
        for done in range(0, rows * inner, _RUN):
            size = min(_RUN, rows * inner - done)
            _accumulate(low, start * inner + done, size, source, starts, low_taps, size > 0)
            _accumulate(high, high_at + done, size, source, starts, high_taps, size > 0)
            starts += size
        if side % 2 and row + rows == half:
            for j in range(inner):
                high[high_at + rows * inner + j] = x[base + 2 * half * inner + j]
        start += rows


@kernel
def _merge(
    start: int, stop: int, x: Array, low: Array, high: Array, taps: Array,
    lead: int, side: int, inner: int,
) -> None:  # fmt: skip
    half, width = side // 2, taps.shape[1] // 2
    starts, window = np.empty(2 * width, np.intp), np.full(3, half)
    short = inner < _SHORT_ROW
    batch = _RUN // inner if short else 1
    room = (batch + width) * inner
    packed = np.empty(2 * room if short else 0, x.dtype)
    summed = np.empty(2 * _RUN, x.dtype)
    # phases[parity] are the taps that reach output rows of that parity: low, then high; last first.
    phases = np.empty((2, 2 * width), x.dtype)
    for k in range(2 * width):
        for channel in range(2):
            phases[(k - lead) % 2, (channel + 1) * width - 1 - k // 2] = taps[channel, k]
    while start < stop:
        block, row = divmod(start, half)
        rows = min(batch, half - row, stop - start)
        bases = (block * half * inner, block * (side - half) * inner)
        at, first = (block * side + 2 * row) * inner, row + lead // 2 - width + 1
        if short:
            window[0], window[1] = first, rows + width
            _fetch_rows(packed, np.intp(0), low, bases[0], np.intp(1), window, inner)
            _fetch_rows(packed, room, high, bases[1], np.intp(1), window, inner)
        for parity in range(2):
            shift, weights = parity * (lead % 2), phases[parity]
            if short:
                for k in range(width):
                    starts[k], starts[width + k] = (k + shift) * inner, room + (k + shift) * inner
                _accumulate(summed, parity * _RUN, rows * inner, packed, starts, weights, short)
                continue
            for channel in range(2):
                for k in range(width):
                    starts[k] = bases[channel] + (first + shift + k) % half * inner
                source, part = high if channel else low, weights[channel * width :][:width]
                _accumulate(x, at + parity * inner, inner, source, starts, part, channel == 0)
        if short:
            _interleave(x, at, summed, rows, inner)
        if side % 2 and row + rows == half:
            for j in range(inner):
                x[(block * side + 2 * half) * inner + j] = high[bases[1] + half * inner + j]
        start += rows


@kernel
def filter_cyclic(
    start: int, stop: int, out: Array, source: Array, taps: Array,
    shifts: Array, period: int, fresh: bool,
) -> None:  # fmt: skip
    """out[j] (+)= Σ taps[k] source[j + shifts[k]], wrapping within blocks of `period`."""
    starts = np.empty(taps.size, np.intp)
    while start < stop:
        place = start % period
        size = min(_RUN, stop - start, period - place)
        for k in range(taps.size):
            shifted = place + shifts[k]
            shifted -= period if shifted >= period else 0
            starts[k] = start - place + shifted
            size = min(size, period - shifted)
        _accumulate(out, start, size, source, starts, taps, fresh)
        start += size


@kernel
def _split_undecimated(
    start: int, stop: int, x: Array, low: Array, high: Array, taps: Array,
    lead: int, side: int, inner: int, spacing: int,
) -> None:  # fmt: skip
    shifts = (np.arange(taps.shape[1]) - lead) * spacing % side * inner
    for channel in range(2):
        out = high if channel else low
        filter_cyclic(
            start * inner, stop * inner, out, x, taps[channel], shifts, side * inner, side > 0
        )


@kernel
def _merge_undecimated(
    start: int, stop: int, x: Array, low: Array, high: Array, taps: Array,
    lead: int, side: int, inner: int, spacing: int,
) -> None:  # fmt: skip
    shifts = (lead - np.arange(taps.shape[1])) * spacing % side * inner
    for channel in range(2):
        source = high if channel else low
        filter_cyclic(
            start * inner,
            stop * inner,
            x,
            source,
            taps[channel],
            shifts,
            side * inner,
            channel == 0,
        )
