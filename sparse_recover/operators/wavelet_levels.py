"""The levels of a wavelet transform: each is the filter bank along every axis longer than one.

A level's coarse band is the next one's input, so two of those are live at a time.
"""

import math
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from numba.extending import register_jitable

from sparse_recover.arrays import Array, Shape
from sparse_recover.kernels import kernel
from sparse_recover.lanes import Pointer, pointer
from sparse_recover.operators.filter_bank import (
    FilterBank,
    filter_rows,
    merge_row,
    merged_rows,
    split_row,
)
from sparse_recover.operators.runs import copy
from sparse_recover.threads import run_split, threads_for

# Filtering along one axis takes as long as this many passes over the numbers.
_PASSES = 1.5


class Undecimated:
    def __init__(self, bank: FilterBank, shapes: Sequence[Shape]) -> None:
        self._bank, self._levels = bank, len(shapes) - 1
        self._shape = tuple(side for side in shapes[0] if side > 1)

    def run(self, split: bool, x: Array, coefficients: Array) -> None:
        """Split `x` into the `coefficients`, or merge them. Both are flat and real."""
        details = coefficients[x.size :].reshape(self._levels, -1, x.size)[::-1]
        rooms = np.empty((min(self._levels - 1, 2), x.size), x.dtype)
        inputs = [x, *(rooms[k % 2] for k in range(self._levels - 1)), coefficients[: x.size]]
        for k in range(self._levels)[:: 1 if split else -1]:
            self._branch(split, inputs[k], [inputs[k + 1], *details[k]], 0, 2**k)

    def _branch(self, split: bool, x: Array, bands: list[Array], axis: int, spacing: int) -> None:
        low, high = bands if len(bands) == 2 else np.empty((2, x.size), x.dtype)
        whole = x.reshape(*self._shape, -1)
        if split:
            self._bank.split(whole, axis, low, high, spacing)
        if len(bands) > 2:
            self._branch(split, low, bands[: len(bands) // 2], axis + 1, spacing)
            self._branch(split, high, bands[len(bands) // 2 :], axis + 1, spacing)
        if not split:
            self._bank.merge(whole, axis, low, high, spacing)


class Decimated:
    """Large levels are shared among threads, and all the others take a single call."""

    def __init__(self, bank: FilterBank, shapes: Sequence[Shape]) -> None:
        self._bank = bank
        plans = [_plan(*(side for side in shape if side > 1)) for shape in shapes[:-1]]
        self._plans = np.zeros((len(plans), len(plans[0])), np.intp)
        for row, plan in zip(self._plans, plans, strict=True):
            row[: len(plan)] = plan
        self._pairs = [side // 2 for _, side, *_ in plans]
        self._work = [_PASSES * size * count.bit_length() for size, _, count, *_ in plans]
        self._size, self._between = plans[0][0], sum(plan[0] for plan in plans[1:3])
        self._slab = max(size // side if count > 1 else 1 for size, side, count, *_ in plans)

    def run(self, split: bool, x: Array, coefficients: Array) -> None:
        """Split `x` into the `coefficients`, or merge them. Both are flat and real."""
        parts, levels, large = x.size // self._size, len(self._work), 0
        between, taps = np.empty(parts * self._between, x.dtype), self._bank.phases(split, x)

        def run_rows(start: int, stop: int, first: int, last: int) -> None:
            scratch = np.empty(3 * parts * self._slab + self._bank.room, x.dtype)
            arrays = (x, coefficients, between, taps, scratch, self._plans)
            _levels(start, stop, split, first, last, *arrays)

        while large < levels and threads_for(parts * self._work[large]) > 1:
            large += 1
        for k in range(large + 1)[:: 1 if split else -1]:
            if k < large:
                run_split(run_rows, self._pairs[k], parts * self._work[k], k, k + 1)
            else:
                run_rows(0, x.size, large, levels)


def _plan(side: int, *slab: int) -> list[int]:
    """A level's size and first side; a slab's number of bands, their edges, and its steps.

    For each later axis, a step is a piece that it splits: its start, outer, side and inner.
    """
    pieces, steps = [list(slab)], []
    for axis, length in enumerate(slab):
        for start, piece in zip(_edges(pieces), pieces, strict=False):
            steps += [start, math.prod(piece[:axis]), length, math.prod(piece[axis + 1 :])]
        halves = (length // 2, length - length // 2)
        pieces = [[*p[:axis], half, *p[axis + 1 :]] for p in pieces for half in halves]
    return [side * math.prod(slab), side, len(pieces), *_edges(pieces), *steps]


def _edges(shapes: list[list[int]]) -> list[int]:
    return list(accumulate(map(math.prod, shapes), initial=0))


@kernel
def _levels(
    start: int, stop: int, split: bool, first: int, last: int, signal: Array, coefficients: Array,
    between: Array, filters: Array, scratch: Array, plans: Array,
) -> None:  # fmt: skip
    """In the levels from `first` to `last`, take the pairs of slabs from `start` to `stop`."""
    parts, taps, lags = signal.size // plans[0, 0], pointer(filters), filters.size // 4
    whole, bands = pointer(signal), pointer(coefficients)
    rooms, room = pointer(between), pointer(scratch)

    def entering(k: int) -> Pointer:
        if k == len(plans):
            return bands
        return rooms + (0 if k % 2 else parts * plans[1, 0]) if k else whole

    for turn in range(first, last):
        k = turn if split else first + last - 1 - turn
        plan = pointer(plans) + k * plans.shape[1]
        side, end = plan[1], min(stop, plan[1] // 2)
        places = (entering(k), entering(k + 1), bands + parts * (side // 2) * plan[4])
        if plan[2] == 1:
            filter_rows(start, end, split, *places, side, parts, taps, lags, room)
        else:
            _level(start, end, split, *places, plan, parts, taps, lags, room)


@register_jitable
def _level(
    start: int, stop: int, split: bool, x: Pointer, lowest: Pointer, details: Pointer,
    plan: Pointer, parts: int, taps: Pointer, lags: int, room: Pointer,
) -> None:  # fmt: skip
    """Works on two slabs of the first axis at a time, so that its temporaries stay in cache."""
    side, count, edges = plan[1], plan[2], plan + 3
    half, size, table = side // 2, parts * edges[count], edges + count + 1
    first, second, spare = room, room + size, room + 2 * size
    others = details + (-half * parts * edges[1])

    def band(channel: int, k: int) -> Pointer:
        if channel:
            return others + half * size + (side - half) * parts * edges[k]
        return others + half * parts * edges[k] if k else lowest

    # An odd side's last slab skips the first axis, and joins the high channel.
    for row in range(start, stop + (side % 2 if stop == half else 0)):
        if split and row < half:
            split_row(first, second, x, row, half, size, taps, lags)
        elif split:
            copy(second, x + 2 * half * size, size)
        for k in range(0 if split else count):
            at, width = parts * edges[k], parts * (edges[k + 1] - edges[k])
            if row < half:
                sources = (band(0, k), band(1, k))
                merge_row(first + at, second + at, *sources, row, half, width, taps, lags)
            else:
                copy(second + at, band(1, k) + half * width, width)
        for channel in range(row // half if row == half else 0, 2):
            slab = second if channel else first
            place = merged_rows(row, half, lags)[channel] if row < half else 2 * half
            slab = _within_slab(
                split,
                slab,
                spare,
                x + place * size,
                table,
                count // 2,
                parts,
                taps,
                lags,
                spare + size,
            )
            for k in range(count if split else 0):
                at, width = parts * edges[k], parts * (edges[k + 1] - edges[k])
                copy(band(channel, k) + row * width, slab + at, width)


@register_jitable
def _within_slab(
    split: bool, slab: Pointer, spare: Pointer, merged: Pointer, steps: Pointer, most: int,
    parts: int, taps: Pointer, lags: int, room: Pointer,
) -> Pointer:  # fmt: skip
    """Split a slab along its axes, or merge it into `merged`; return where the result lies."""
    pieces = 1 if split else most
    while 1 <= pieces <= most:
        out = merged if pieces == 1 and not split else spare
        whole, halves = (slab, out) if split else (out, slab)
        for k in range(4 * (pieces - 1), 4 * (2 * pieces - 1), 4):
            at, outer, side, inner = (
                parts * steps[k],
                steps[k + 1],
                steps[k + 2],
                parts * steps[k + 3],
            )
            rows = outer * (side // 2)
            places = (whole + at, halves + at, halves + at + rows * inner)
            # A literal zero would compile the filters a second time.
            filter_rows(np.intp(0), rows, split, *places, side, inner, taps, lags, room)
        slab, spare, pieces = out, slab, 2 * pieces if split else pieces // 2
    return slab
