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
        if spacing:
            self._run(_split_undecimated, x, axis, low, high, self._tight_taps, spacing)
        else:
            self._run(_split, x, axis, low, high, self._taps)

    def merge(self, x: Array, axis: int, low: Array, high: Array, spacing: int = 0) -> None:
        """The adjoint of `split`: write `x` from the two channels."""
        if spacing:
            self._run(_merge_undecimated, x, axis, low, high, self._tight_taps, spacing)
        else:
            self._run(_merge, x, axis, low, high, self._taps)

    def _run(
        self,
        task: object,
        x: Array,
        axis: int,
        low: Array,
        high: Array,
        taps: BothPrecisions,
        *spacing: int,
    ) -> None:
        values = real_view(x)
        outer, side = math.prod(x.shape[:axis]), x.shape[axis]
        inner = values.size // (outer * side)
        arrays = (values, real_view(low), real_view(high), taps.like(x))
        count = outer * low.shape[axis]
        run_split(task, count, 2 * values.size, *arrays, self._lead, side, inner, *spacing)  # type: ignore[arg-type]


@kernel
def _accumulate(
    out: Array, at: int, size: int, source: Array, starts: Array, taps: Array, fresh: bool
) -> None:
    """out[at + j] (+)= Σ taps[k] source[starts[k] + j] for j < size, four taps to a pass."""
    o, n = np.uintp(at), np.uintp(size)
    last = taps.size - 1
    zero = taps[0] - taps[0]
    for k in range(0, taps.size, 4):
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
def _copy_rows(
    out: Array, at: int, out_step: int, source: Array, start: int, step: int, rows: int, inner: int
) -> None:
    """Copy `rows` rows of `inner` numbers; each step counts rows and is 1 or 2."""
    o, s, one, two = np.uintp(at), np.uintp(start), np.uintp(1), np.uintp(2)
    if step == out_step:
        for j in range(np.uintp(rows * inner)):
            out[o + j] = source[s + j]
    elif inner == 1 and step == 2:
        for j in range(np.uintp(rows)):
            out[o + j] = source[s + two * j]
    elif inner == 2:
        jump, out_jump = np.uintp(2 * step), np.uintp(2 * out_step)
        for j in range(np.uintp(rows)):
            out[o + j * out_jump] = source[s + j * jump]
            out[o + j * out_jump + one] = source[s + j * jump + one]
    else:
        jump, out_jump = np.uintp(inner * step), np.uintp(inner * out_step)
        for column in range(np.uintp(inner)):
            for j in range(np.uintp(rows)):
                out[o + column + j * out_jump] = source[s + column + j * jump]


@kernel
def _fetch_rows(
    out: Array, at: int, source: Array, base: int, step: int, window: Array, inner: int
) -> None:
    """Pack window[1] rows from row window[0] of a cycle of window[2], `step` rows apart."""
    rows, period = window[1], window[2]
    row = window[0] % period
    while rows > 0:
        run = min(rows, period - row)
        _copy_rows(out, at, np.intp(1), source, base + row * step * inner, step, run, inner)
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
    starts, window = np.empty(width, np.intp), np.full(3, half)
    short = inner < _SHORT_ROW
    batch = _RUN // inner if short else 1
    packed = np.empty((batch + width) * inner if short else 0, x.dtype)
    summed = np.empty(_RUN, x.dtype)
    # phases[parity, channel] are the taps that reach output rows of that parity, last first.
    phases = np.empty((2, 2, width), x.dtype)
    for k in range(2 * width):
        for channel in range(2):
            phases[(k - lead) % 2, channel, width - 1 - k // 2] = taps[channel, k]
    while start < stop:
        block, row = divmod(start, half)
        rows = min(batch, half - row, stop - start)
        high_base = block * (side - half) * inner
        for parity in range(2):
            first = row + (parity + lead) // 2 - width + 1
            at = (block * side + 2 * row + parity) * inner
            for channel in range(2):
                source, base = (high, high_base) if channel else (low, block * half * inner)
                weights = phases[parity, channel]
                if short:
                    window[0], window[1] = first, rows + width - 1
                    _fetch_rows(packed, np.intp(0), source, base, np.intp(1), window, inner)
                for k in range(width):
                    starts[k] = k * inner if short else base + (first + k) % half * inner
                if short:
                    _accumulate(
                        summed, np.intp(0), rows * inner, packed, starts, weights, channel == 0
                    )
                else:
                    _accumulate(x, at, inner, source, starts, weights, channel == 0)
            if short:
                _copy_rows(x, at, np.intp(2), summed, np.intp(0), np.intp(1), rows, inner)
        if side % 2 and row + rows == half:
            for j in range(inner):
                x[(block * side + 2 * half) * inner + j] = high[high_base + half * inner + j]
        start += rows


@kernel
def _filter_cyclic(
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
        _filter_cyclic(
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
        _filter_cyclic(
            start * inner,
            stop * inner,
            x,
            source,
            taps[channel],
            shifts,
            side * inner,
            channel == 0,
        )
