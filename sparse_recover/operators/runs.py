"""Copies and weighted sums of contiguous runs: what every filter here is made of.

A run's last vector overlaps the one before, so no output may overlap an input.
"""

import numpy as np
from numba.extending import register_jitable

from sparse_recover.arrays import Array
from sparse_recover.kernels import kernel
from sparse_recover.lanes import (
    Pointer,
    add_scaled,
    interleave,
    lane_count,
    load,
    pointer,
    store,
    unzip,
    zeros,
)


@register_jitable
def copy(out: Pointer, source: Pointer, size: int) -> None:
    step = lane_count(out)
    if size < step:
        for j in range(size):
            out[j] = source[j]
        return
    for first in range(0, size, step):
        j = min(first, size - step)
        store(out + j, load(source + j))


@register_jitable
def separate_rows(even: Pointer, odd: Pointer, source: Pointer, pairs: int, inner: int) -> None:
    """Deal `pairs` pairs of rows of `inner` numbers out to `even` and `odd`."""
    step, size = lane_count(even), pairs * inner
    if inner > 2 or size < step:
        row = 0
        for j in range(size):
            row += inner if j == row + inner else 0
            even[j], odd[j] = source[j + row], source[j + row + inner]
        return
    for first in range(0, size, step):
        j = min(first, size - step)
        a, b = load(source + 2 * j), load(source + 2 * j + step)
        a, b = unzip(a, b, 1) if inner == 1 else unzip(a, b, 2)
        store(even + j, a)
        store(odd + j, b)


@register_jitable
def join_rows(even: Pointer, odd: Pointer, out: Pointer, pairs: int, inner: int) -> None:
    """The inverse of `separate_rows`."""
    step, size = lane_count(even), pairs * inner
    if inner > 2 or size < step:
        for row in range(pairs):
            for j in range(row * inner, (row + 1) * inner):
                out[j + row * inner], out[j + (row + 1) * inner] = even[j], odd[j]
        return
    for first in range(0, size, step):
        j = min(first, size - step)
        a, b = load(even + j), load(odd + j)
        a, b = interleave(a, b, 1) if inner == 1 else interleave(a, b, 2)
        store(out + 2 * j, a)
        store(out + 2 * j + step, b)


@register_jitable
def filter_pair(
    p: Pointer, q: Pointer, size: int, u: Pointer, v: Pointer,
    u_first: int, v_first: int, stride: int, period: int, taps: Pointer, lags: int,
) -> None:  # fmt: skip
    """(p, q) = Σ taps[lag] @ (u, v) for 2×2 `taps`, on runs a `stride` apart in a cycle."""
    step = lane_count(p)
    # Runs shorter than a vector go a number at a time.
    for j in range(size if size < step else 0):
        at_u, at_v = u_first, v_first
        one = other = taps[0] - taps[0]
        for k in range(0, 4 * lags, 4):
            one += taps[k] * u[at_u + j] + taps[k + 1] * v[at_v + j]
            other += taps[k + 2] * u[at_u + j] + taps[k + 3] * v[at_v + j]
            at_u, at_v = _next(at_u, stride, period), _next(at_v, stride, period)
        p[j], q[j] = one, other
    for first in range(0, 0 if size < step else size, 2 * step):
        i, j = min(first, size - step), min(first + step, size - step)
        at_u, at_v = u_first, v_first
        p_i = q_i = p_j = q_j = zeros(p)
        for k in range(0, 4 * lags, 4):
            a, b = load(u + at_u + i), load(u + at_u + j)
            p_i, p_j = add_scaled(p_i, taps[k], a), add_scaled(p_j, taps[k], b)
            q_i, q_j = add_scaled(q_i, taps[k + 2], a), add_scaled(q_j, taps[k + 2], b)
            a, b = load(v + at_v + i), load(v + at_v + j)
            p_i, p_j = add_scaled(p_i, taps[k + 1], a), add_scaled(p_j, taps[k + 1], b)
            q_i, q_j = add_scaled(q_i, taps[k + 3], a), add_scaled(q_j, taps[k + 3], b)
            at_u, at_v = _next(at_u, stride, period), _next(at_v, stride, period)
        store(p + i, p_i)
        store(p + j, p_j)
        store(q + i, q_i)
        store(q + j, q_j)


@register_jitable
def _next(at: int, stride: int, period: int) -> int:
    return at + stride - (period if at + stride >= period else 0)


@register_jitable
def sum_runs(
    out: Pointer, size: int, source: Pointer, starts: Array, taps: Array, fresh: bool
) -> None:
    """out[j] (+)= Σ taps[k] source[starts[k] + j] for j < size."""
    step, j = lane_count(out), 0
    # Four sums at once hide the time that each addition waits for the last.
    while j + 4 * step <= size:
        at = out + j
        a = b = c = d = zeros(out)
        if not fresh:
            a, b, c, d = load(at), load(at + step), load(at + 2 * step), load(at + 3 * step)
        for k in range(taps.size):
            run, tap = source + starts[k] + j, taps[k]
            a, b = add_scaled(a, tap, load(run)), add_scaled(b, tap, load(run + step))
            c = add_scaled(c, tap, load(run + 2 * step))
            d = add_scaled(d, tap, load(run + 3 * step))
        store(at, a)
        store(at + step, b)
        store(at + 2 * step, c)
        store(at + 3 * step, d)
        j += 4 * step
    while j + step <= size:
        a = zeros(out) if fresh else load(out + j)
        for k in range(taps.size):
            a = add_scaled(a, taps[k], load(source + starts[k] + j))
        store(out + j, a)
        j += step
    for last in range(j, size):
        total = taps[0] - taps[0] if fresh else out[last]
        for k in range(taps.size):
            total += taps[k] * source[starts[k] + last]
        out[last] = total


@kernel
def filter_cyclic(
    start: int, stop: int, out: Array, source: Array, taps: Array,
    shifts: Array, period: int, fresh: bool,
) -> None:  # fmt: skip
    """out[j] (+)= Σ taps[k] source[j + shifts[k]], wrapping within blocks of `period`."""
    starts = np.empty(taps.size, np.intp)
    while start < stop:
        place = start % period
        size = min(stop - start, period - place)
        for k in range(taps.size):
            shifted = place + shifts[k]
            shifted -= period if shifted >= period else 0
            starts[k] = start - place + shifted
            size = min(size, period - shifted)
        sum_runs(pointer(out) + start, size, pointer(source), starts, taps, fresh)
        start += size
