"""The columns of a sum of explicit operators, a few at a time."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from sparse_recover.arrays import Array, inner, with_precision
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

# The share of a column's squared length that must outlast implicit centring.
_LEAST_LEFT = 1e-8


class Atoms(NamedTuple):
    """Column j is `dense[rows[j]]`, from entry `offsets[j]` on; or sparse, if that is negative.

    A sparse column moves the residual by its `values`, and meets it with its `pulls`.
    """

    dense: Array
    rows: Array
    offsets: Array
    starts: Array
    indices: Array
    values: Array
    pulls: Array


class _Block(NamedTuple):
    """multiple·matrix, applied to each of `channels` columns (axis 0) or rows of the unknown."""

    matrix: Any
    multiple: float = 1.0
    channels: int = 1
    axis: int = 1


class Columns:
    """Outputs are reordered by `order`, so that each channel's lie together.

    Sparse columns are centred implicitly on the orthonormal `free` ones: a residual r is followed
    by its coordinates s along those, and ‖r‖² − ‖s‖² is its squared length once centred.
    """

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
        self.free = np.empty((order.size, 0), dtype)
        self._forget()

    def centre_on(self, free: Array) -> bool:
        """Sparse columns only. Refused if one is so nearly free that rounding drowns the rest."""
        for block in self._blocks:
            squares = abs(A := block.matrix).power(2).sum(axis=0)
            if (np.sum(np.abs(A.T @ free.conj()) ** 2, axis=1) > (1 - _LEAST_LEFT) * squares).any():
                return False
        self.free = free.astype(self._dtype)
        return True

    def centred(self, residual: Array) -> Array:
        """A residual of `order`'s length or more, less its free part, with zero coordinates."""
        size, count = self.free.shape
        if not count:
            return residual
        # BLAS would wake its threads for these thin products.
        coordinates = np.einsum("ij,i->j", self.free.conj(), residual[:size])
        return np.pad(residual[:size] - np.einsum("ij,j->i", self.free, coordinates), (0, count))

    def product(self, a: Array, b: Array) -> float:
        """The inner product of two residuals, once centred."""
        size = self.order.size
        return inner(a[:size], b[:size]) - (inner(a[size:], b[size:]) if a.size > size else 0)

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
        parts: Any = ([], [], [], [])
        if sparse:
            stacked = scipy.sparse.vstack(sparse, format="csr")
            pulls = stacked.data
            if self.free.size:
                coordinates = scipy.sparse.csr_array(stacked @ self.free.conj())
                stacked = scipy.sparse.hstack([stacked, coordinates], format="csr")
                pulls = np.where(stacked.indices < self.order.size, stacked.data, -stacked.data)
            parts = stacked.indptr, stacked.indices, stacked.data, pulls
        kinds = (np.intp, np.uintp, self._dtype, self._dtype)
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
