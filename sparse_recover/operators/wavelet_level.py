"""One level of a wavelet transform: the filter bank along every axis longer than one."""

import math

import numpy as np
from numba.extending import register_jitable

from sparse_recover.arrays import Array, Shape
from sparse_recover.lanes import Pointer, pointer
from sparse_recover.operators.filter_bank import (
    FilterBank,
    filter_rows,
    merge_row,
    merged_rows,
    split_row,
)
from sparse_recover.operators.runs import copy
from sparse_recover.threads import kernel, run_split


class UndecimatedLevel:
    def __init__(self, bank: FilterBank, shape: Shape, spacing: int) -> None:
        self._bank, self._spacing = bank, spacing
        self._shape = tuple(side for side in shape if side > 1)

    def run(self, split: bool, x: Array, coarse: Array, details: Array) -> None:
        """Split `x` into `coarse` and the `details`, or merge them. All are flat and real."""
        self._branch(split, x, [coarse, *details.reshape(-1, x.size)], 0)

    def _branch(self, split: bool, x: Array, bands: list[Array], axis: int) -> None:
        low, high = bands if len(bands) == 2 else np.empty((2, x.size), x.dtype)
        whole = x.reshape(*self._shape, -1)
        if split:
            self._bank.split(whole, axis, low, high, self._spacing)
        if len(bands) > 2:
            self._branch(split, low, bands[: len(bands) // 2], axis + 1)
            self._branch(split, high, bands[len(bands) // 2 :], axis + 1)
        if not split:
            self._bank.merge(whole, axis, low, high, self._spacing)


class DecimatedLevel:
    """Works on two slabs of the first axis at a time, so that its temporaries stay in cache."""

    def __init__(self, bank: FilterBank, shape: Shape) -> None:
        self._bank = bank
        self._side, *slab = (side for side in shape if side > 1)
        # For each later axis, the pieces that it splits: their start, outer, side and inner.
        pieces, steps = [slab], []
        for axis, side in enumerate(slab):
            steps += [
                (start, math.prod(piece[:axis]), side, math.prod(piece[axis + 1 :]))
                for start, piece in zip(_edges(pieces), pieces, strict=False)
            ]
            halves = (side // 2, side - side // 2)
            pieces = [[*p[:axis], half, *p[axis + 1 :]] for p in pieces for half in halves]
        self._steps, self._edges = np.array(steps, np.intp), _edges(pieces)

    def run(self, split: bool, x: Array, coarse: Array, details: Array) -> None:
        """Split `x` into `coarse` and the `details`, or merge them. All are flat and real."""
        if not self._steps.size:
            (self._bank.split if split else self._bank.merge)(
                x.reshape(self._side, -1), 0, coarse, details
            )
            return
        run_split(
            self._run_rows,
            self._side // 2,
            3 * len(self._edges) * x.size,
            split,
            x,
            coarse,
            details,
        )

    def _run_rows(self, start: int, stop: int, split: bool, x: Array, *bands: Array) -> None:
        scratch = np.empty(3 * x.size // self._side + self._bank.room, x.dtype)
        layout = (self._side, self._steps, self._edges)
        _level(start, stop, split, x, *bands, self._bank.phases(split, x), scratch, *layout)


def _edges(shapes: list[list[int]]) -> Array:
    return np.cumsum([0, *map(math.prod, shapes)], dtype=np.intp)


@kernel
def _level(
    start: int, stop: int, split: bool, signal: Array, coarse: Array, details: Array,
    filters: Array, scratch: Array, side: int, steps: Array, edges: Array,
) -> None:  # fmt: skip
    x, taps, lags, half = pointer(signal), pointer(filters), filters.size // 4, side // 2
    count, size = edges.size - 1, signal.size // side
    parts = size // edges[-1]
    first, table = pointer(scratch), pointer(steps)
    second, spare = first + size, first + 2 * size
    lowest, others = pointer(coarse), pointer(details) + (-half * parts * edges[1])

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
            filter_rows(0, rows, split, *places, side, inner, taps, lags, room)
        slab, spare, pieces = out, slab, 2 * pieces if split else pieces // 2
    return slab
