"""A problem's columns, scaled to unit length so that their units cannot matter."""

from collections.abc import Generator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from sparse_recover.arrays import Array, gaussian, is_complex, length
from sparse_recover.operators import Operator, TooLargeError, algebra
from sparse_recover.operators.given import column_of, explicit_matrix
from sparse_recover.operators.split_rows import SplitRows, split_parts
from sparse_recover.solvers.subset.problem import Incumbent, SubsetProblem

# The most numbers in a dense block made from a sparse matrix or an operator: 1 GB if real.
MOST_ENTRIES = 2**27
# An operator with at most this many columns has each one measured; a wider one is probed.
_MOST_MEASURED = 4096
_PROBES = 64
# Fast transforms leave this much rounding in a column that is really zero.
_ZERO_COLUMN = 1e-14


@dataclass(frozen=True, eq=False)
class Design:
    """Some or all of the columns. Where x is real, each complex row is split into two real ones.

    Attributes:
        matrix: dense, sparse, or an `Operator` known only by its products.
        y: complex exactly when x is.
        scales: what gives each column unit length; zero for a zero column.
        indices: each column's place in x.
    """

    problem: SubsetProblem
    matrix: Any
    y: Array
    scales: Array
    indices: Array

    @property
    def is_explicit(self) -> bool:
        return not isinstance(self.matrix, Operator)

    @cached_property
    def counted(self) -> Array:
        return self.problem.counted[self.indices]

    @cached_property
    def nonneg(self) -> Array:
        return self.problem.nonneg[self.indices]

    def apply(self, coefficients: Array) -> Array:
        return self.matrix @ (coefficients * self.scales)

    def correlate(self, vectors: Array) -> Array:
        """Aᴴ v for a vector, or for each row of a block of them."""
        if self.is_explicit:
            return (vectors.conj() @ self.matrix).conj() * self.scales
        if vectors.ndim == 2:
            return np.array([self.correlate(vector) for vector in vectors])
        return self.matrix.apply_adjoint(vectors) * self.scales

    def column(self, j: int) -> Array:
        return self._unscaled([j])[:, 0] * self.scales[j]

    def restricted(self, chosen: Array) -> Generator[None, None, Design]:
        """The `chosen` columns as a dense design, of exactly unit length."""
        if not isinstance(self.matrix, np.ndarray):
            require_room(self.y.size, chosen.size)
        matrix = np.empty((self.y.size, chosen.size), self.y.dtype, order="F")
        step = 1 + 2**20 // self.y.size if self.is_explicit else 1
        for start in range(0, chosen.size, step):
            matrix[:, start : start + step] = self._unscaled(chosen[start : start + step])
            yield
        scales = _reciprocals(lengths(matrix)) * (self.scales[chosen] > 0)
        return replace(self, matrix=matrix, scales=scales, indices=self.indices[chosen])

    def incumbent(self, support: Array, coefficients: Array, squared_error: float) -> Incumbent:
        x = np.zeros(self.problem.counted.size, self.y.dtype)
        x[self.indices[support]] = coefficients * self.scales[support]
        size = np.count_nonzero(x[self.problem.counted])
        return Incumbent(x, float(self.problem.objective(size, squared_error)))

    def _unscaled(self, chosen: Any) -> Array:
        if isinstance(self.matrix, np.ndarray):
            return self.matrix[:, chosen]
        if self.is_explicit:
            return self.matrix[:, chosen].toarray()
        return np.stack([column_of(self.matrix, j) for j in chosen], axis=1).astype(self.y.dtype)


def prepare(problem: SubsetProblem) -> Generator[None, None, Design]:
    """The design of all the columns, pausing between products."""
    A, y = problem.A, problem.y
    matrix = explicit_matrix(algebra.unrestricted(A))
    if problem.is_complex:
        y = y.astype(complex)
        matrix = None if matrix is None else matrix.astype(complex, copy=False)
    elif is_complex(y) or A.complex_output:
        y, A = split_parts(y), SplitRows(A).reshaped(A.shape[1])
        if matrix is not None:
            stack = np.vstack if isinstance(matrix, np.ndarray) else scipy.sparse.vstack
            matrix = stack([matrix.real, matrix.imag])
    if matrix is None:
        matrix = A
        norms = yield from _operator_lengths(A, problem.is_complex)
        norms[norms <= _ZERO_COLUMN * norms.max()] = 0
    elif isinstance(matrix, np.ndarray):
        norms = lengths(matrix)
    else:
        matrix = scipy.sparse.csc_array(matrix)
        norms = np.sqrt(abs(matrix).power(2).sum(axis=0))
    return Design(problem, matrix, y, _reciprocals(norms), np.arange(norms.size))


def require_columns(problem: SubsetProblem) -> None:
    """Refuse an operator whose effect on a complex entry is not a multiple of one column."""
    if problem.is_complex and not problem.A.clinear:
        raise ValueError(
            f"A, {problem.A!r}, is not linear over the complex numbers, so it has no columns to "
            "select. Make the unknown real, or use hard thresholding pursuit."
        )


def require_room(rows: int, columns: int) -> None:
    if rows * columns > MOST_ENTRIES:
        raise TooLargeError(
            f"This search needs a dense block of {rows:,} × {columns:,} numbers; the limit is "
            f"{MOST_ENTRIES:,}. Hard thresholding pursuit needs only products with A."
        )


def _operator_lengths(A: Operator, complex: bool) -> Generator[None, None, Array]:
    rows, columns = A.shape
    squares = np.zeros(columns)
    if A.column_gain is not None:
        return np.sqrt(squares + A.column_gain)
    if columns <= _MOST_MEASURED and (A.clinear or not complex):
        for j in range(columns):
            squares[j] = length(column_of(A, j)) ** 2
            yield
        return np.sqrt(squares)
    for seed in range(_PROBES):
        squares += abs(A.apply_adjoint(gaussian(rows, complex=False, seed=seed))) ** 2 / _PROBES
        yield
    # Each logarithm has a sampling variance of 2 / probes. Shrinking that much of the spread
    # away gives columns of equal length equal estimates.
    live = squares > _ZERO_COLUMN**2 * squares.max()
    if live.any():
        logs = np.log(squares[live])
        shrinkage = 2 / _PROBES / max(logs.var(), 2 / _PROBES)
        squares[live] = np.exp(logs - shrinkage * (logs - logs.mean()))
    return np.sqrt(squares)


def lengths(matrix: Array) -> Array:
    """The length of each column, with no copy of the matrix."""
    parts = (matrix.real, matrix.imag) if is_complex(matrix) else (matrix,)
    return np.sqrt(sum(np.einsum("ij,ij->j", part, part) for part in parts))


def _reciprocals(values: Array) -> Array:
    return np.divide(1, values, out=np.zeros_like(values), where=values > 0)
