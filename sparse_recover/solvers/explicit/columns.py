"""The columns of a sum of explicit operators, a few at a time."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from sparse_recover.arrays import Array, with_precision
from sparse_recover.operators.algebra import split_multiple
from sparse_recover.operators.base import Operator
from sparse_recover.operators.given import has_short_rows, stored_matrix
from sparse_recover.operators.matrix import AlongAxis
from sparse_recover.solvers.explicit.working_set import (
    MOST_ENTRIES,
    RESERVED_ATOMS,
    gather_columns,
    with_room,
)


class Atoms(NamedTuple):
    """Column j is `dense[rows[j]]`, from entry `offsets[j]` on; or sparse, if that is negative."""

    dense: Array
    rows: Array
    offsets: Array
    starts: Array
    indices: Array
    values: Array


class _Block(NamedTuple):
    """multiple·matrix, applied to each of `channels` columns (axis 0) or rows of the unknown."""

    matrix: Any
    multiple: float = 1.0
    channels: int = 1
    axis: int = 1


class Columns:
    """Outputs are reordered by `order`, so that each channel's lie together."""

    def __init__(self, blocks: Sequence[_Block], dtype: Any) -> None:
        main = next((b for b in blocks if isinstance(b.matrix, np.ndarray)), blocks[0])
        self.rows, self._dtype = main.matrix.shape[0], dtype
        order = np.arange(self.rows * main.channels)
        self.order = order.reshape(self.rows, -1).T.ravel() if main.axis == 0 else order
        self._blocks = list(blocks)
        for k, block in enumerate(blocks):
            if not isinstance(block.matrix, np.ndarray):
                matrix = block.matrix.tocsr()[self.order] if main.axis == 0 else block.matrix
                self._blocks[k] = _Block(matrix.tocsc())
        self._edges = np.cumsum([0, *(b.matrix.shape[1] * b.channels for b in blocks)])
        self._held = np.empty((min(RESERVED_ATOMS, MOST_ENTRIES // self.rows), self.rows), dtype)
        self._forget()

    def _forget(self) -> None:
        self._count, self._slots = 0, [np.full(b.matrix.shape[1], -1) for b in self._blocks]

    @staticmethod
    def of(operators: Sequence[Operator], dtype: Any) -> Columns | None:
        """None unless a matrix is among the operators, and the others are sparse."""
        given = [_given(op) for op in operators]
        layouts = {(b.channels, b.axis) for b in given if b and isinstance(b.matrix, np.ndarray)}
        if not any(given) or len(layouts) > 1:
            return None
        blocks = []
        for op, block in zip(operators, given, strict=True):
            if block is None and not has_short_rows(op):
                return None
            blocks.append(block or _Block(op.sparse_matrix()))
        return Columns(blocks, dtype)

    def dense_entries(self, count: int) -> int:
        """At most how many dense entries `count` columns have."""
        return count * self.rows * any(isinstance(b.matrix, np.ndarray) for b in self._blocks)

    def take(self, chosen: Array) -> Atoms:
        rows, offsets = np.zeros(chosen.size, np.intp), np.full(chosen.size, -1)
        sparse: list[Any] = []
        if self.dense_entries(self._count + chosen.size) > MOST_ENTRIES:
            self._forget()
        ends = pairwise(self._edges)
        for block, slots, (first, end) in zip(self._blocks, self._slots, ends, strict=True):
            here = np.flatnonzero((first <= chosen) & (chosen < end))
            local = chosen[here] - first
            if not isinstance(block.matrix, np.ndarray):
                rows[here] = sum(part.shape[0] for part in sparse) + np.arange(here.size)
                sparse.append(block.matrix[:, local].T)
                continue
            if block.axis == 0:
                column, channel = np.divmod(local, block.channels)
            else:
                channel, column = np.divmod(local, block.matrix.shape[1])
            rows[here], offsets[here] = self._hold(block, slots, column), channel * self.rows
        parts: Any = ([], [], [])
        if sparse:
            stacked = scipy.sparse.vstack(sparse, format="csr")
            parts = stacked.indptr, stacked.indices, stacked.data
        kinds = (np.intp, np.uintp, self._dtype)
        return Atoms(self._held, rows, offsets, *map(np.asarray, parts, kinds, strict=True))

    def _hold(self, block: _Block, slots: Array, columns: Array) -> Array:
        """The rows of `_held` that have these columns. Each is gathered only once."""
        new = np.unique(columns[slots[columns] < 0])
        start, stop = self._count, self._count + new.size
        self._held, self._count = with_room(self._held, stop, self.rows), stop
        gather_columns(block.matrix, new, np.full(new.size, block.multiple), self._held[start:stop])
        slots[new] = np.arange(start, stop)
        return slots[columns]


def _given(op: Operator) -> _Block | None:
    if (matrix := stored_matrix(op)) is not None:
        return _Block(matrix)
    match split_multiple(op):
        case multiple, [AlongAxis() as along]:
            if not isinstance(along.matrix.A, np.ndarray):
                return _Block(op.sparse_matrix())
            matrix = with_precision(along.matrix.A, False)
            return _Block(matrix, multiple, along.dims[1 - along.axis], along.axis)
    return None
