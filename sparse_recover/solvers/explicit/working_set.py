"""The few columns of a dense or sparse matrix that a solver works on."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse

from sparse_recover.arrays import Array, read_only, times
from sparse_recover.kernels import kernel
from sparse_recover.operators.products import multiply
from sparse_recover.threads import run_split

# No dense array of a solver has more entries than this (512 MB).
MOST_ENTRIES = 2**26
# Numbers that a solver reads between two iterates: a fifth of a second's worth, or less.
WORK_PER_ITERATE = 400_000_000
# Buffers start this large, to save copies. Memory that is never touched costs nothing.
RESERVED_ATOMS = 1400
_TILE = 16


class WorkingSet:
    """A growing set of A's columns, scaled to unit norm, and their Gram matrix.

    Solvers see only these "atoms", so that their tolerances mean the same in any units.
    """

    has_unit_atoms = True

    def __init__(self, A: Any, y: Array) -> None:
        self.A, self.is_sparse = A, scipy.sparse.issparse(A)
        self._start(*_survey(A, y))

    def _start(self, squares: Array, products: Array) -> None:
        self.norms = np.sqrt(squares)
        self.inverse_norms = 1 / np.where(self.norms > 0, self.norms, np.inf)
        self.with_y = products * self.inverse_norms
        self.columns, self._available = np.empty(0, np.intp), self.norms > 0
        rows, columns = self.shape = self.A.shape
        reserved = min(2 * rows, columns, RESERVED_ATOMS, MOST_ENTRIES // rows)
        self._atoms = (
            scipy.sparse.csr_array((0, rows)) if self.is_sparse else np.empty((reserved, rows))
        )
        self._gram = np.empty((reserved, reserved))
        self._gram_size = 0

    @property
    def size(self) -> int:
        return self.columns.size

    @property
    def atoms(self) -> Any:
        """One atom in each row."""
        return self._atoms if self.is_sparse else self._atoms[: self.size]

    def worst_outside(self, excess: Array, most: int) -> Array:
        """Up to `most` columns outside the set, those with the largest positive `excess`."""
        return largest(np.where(self._available, excess, 0), most)

    def add(self, new: Array) -> None:
        self._fetch(new, self.inverse_norms[new])
        self.columns, self._available[new] = np.concatenate([self.columns, new]), False

    def _fetch(self, new: Array, scales: Array) -> None:
        if self.is_sparse:
            block = scipy.sparse.diags_array(scales) @ self.A[:, new].T
            self._atoms = scipy.sparse.vstack([self._atoms, block], format="csr")
        else:
            self._atoms = with_room(self._atoms, self.size + new.size, len(self.A))
            gather_columns(self.A, new, scales, self._atoms[self.size : self.size + new.size])

    def gram(self) -> Array:
        """A square buffer whose leading block holds the atoms' inner products."""
        old, size = self._gram_size, self.size
        if old < size:
            self._gram = with_room(self._gram, size)
            known, new = self.atoms[:old], self.atoms[old:]
            across, within = self._gram[old:size, :old], self._gram[old:size, old:size]
            for block, other in (across, known), (within, new):
                if self.is_sparse:
                    block[:] = (new @ other.T).toarray()
                else:
                    np.matmul(new, other.T, out=block)
            self._gram[:old, old:size] = across.T
            self._gram_size = size
        return self._gram

    def correlations(self, vector: Array) -> Array:
        """The inner products of `vector` with all of A's columns, as if they had unit norm."""
        return multiply(self.A.T, vector.T).T * self.inverse_norms

    def round_work(self, new: Array) -> int:
        """The cost of adding the `new` columns and of one pass over A, in cached numbers read."""
        return 2 * self.A.size + self.size * new.size * self.A.size // self.A.shape[1] // 8

    def spread(self, coefficients: Array) -> Array:
        """Coefficients of the atoms as coefficients of all of A's columns."""
        full = np.zeros(self.A.shape[1])
        full[self.columns] = coefficients * self.inverse_norms[self.columns]
        return full


def largest(excess: Array, most: int) -> Array:
    """The places of up to `most` of the largest positive values, in order."""
    (found,) = (excess > 0).nonzero()
    if found.size > most:
        found = np.sort(found[np.argpartition(excess[found], -most)[-most:]])
    return found


def as_working_set(A: Any, y: Any) -> WorkingSet:
    """Solvers take a matrix, or an empty working set that finds its columns some other way."""
    return A if isinstance(A, WorkingSet) else WorkingSet(A, y)


def gather_columns(A: Array, columns: Array, scales: Array, out: Array) -> None:
    """Write the scaled `columns` of a dense matrix to the rows of `out`."""
    if A.flags.c_contiguous:
        run_split(_gather, len(A), 8 * out.size, read_only(A), columns, scales, out)
    else:
        np.multiply(A.T[columns], scales[:, None], out=out)


def paced(rounds: Iterator[int]) -> Iterator[None]:
    """Run `rounds`, which yields its work, and pause once per WORK_PER_ITERATE.

    Whoever receives an iterate reads the whole matrix to judge it, so they are kept rare.
    """
    total = 0
    for work in rounds:
        total += work
        if total >= WORK_PER_ITERATE:
            total = 0
            yield


def with_room(buffer: Array, rows: int, width: int | None = None) -> Array:
    """`buffer`, or a copy with at least `rows` rows, square unless `width` is given.

    New entries are not initialised.
    """
    if rows <= len(buffer):
        return buffer
    rows = max(rows, 3 * len(buffer) // 2)
    larger = np.empty((rows, rows if width is None else width), buffer.dtype)
    larger[: buffer.shape[0], : buffer.shape[1]] = buffer
    return larger


def padded(vector: Array, size: int) -> Array:
    longer = np.zeros(size, vector.dtype)
    longer[: vector.size] = vector
    return longer


def _survey(A: Any, y: Array) -> Any:
    """The columns' squared norms and their inner products with y, in one pass."""
    if scipy.sparse.issparse(A):
        return np.ones(len(y)) @ A.multiply(A), y @ A
    if A.flags.c_contiguous:
        return sum(run_split(_survey_rows, len(y), A.size, read_only(A), read_only(y)))
    return sum(run_split(_survey_columns, A.shape[1], A.size, read_only(A.T), read_only(y)))


@kernel
def _survey_rows(start: int, stop: int, A: Array, y: Array) -> Array:
    sums = np.zeros((2, A.shape[1]))
    squares, products = sums[0], sums[1]
    for i in range(start, stop):
        row, value = A[i], y[i]
        for j in range(row.size):
            squares[j] += np.float64(row[j]) ** 2
            products[j] += row[j] * value
    return sums


@kernel
def _survey_columns(start: int, stop: int, columns: Array, y: Array) -> Array:
    sums = np.zeros((2, len(columns)))
    for j in range(start, stop):
        column, square, product = columns[j], 0.0, 0.0
        for i in range(column.size):
            square, product = square + np.float64(column[i]) ** 2, product + column[i] * y[i]
        sums[0, j], sums[1, j] = square, product
    return sums


@kernel
def _gather(start: int, stop: int, A: Array, columns: Array, scales: Array, out: Array) -> None:
    # Reads alone, with no scattered writes between them, overlap their waits for memory.
    tile = np.empty((_TILE, columns.size), A.dtype)
    for first in range(start, stop, _TILE):
        count = min(_TILE, stop - first)
        for i in range(count):
            row, copy = A[first + i], tile[i]
            for k in range(columns.size):
                copy[k] = row[np.uintp(columns[k])]
        for k in range(columns.size):
            run = out[k, first : first + count]
            for i in range(count):
                run[i] = times(tile[i, k], scales[k])
