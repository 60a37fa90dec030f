"""Operators as real sparse matrices, for conic solvers."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse

from sparse_recover.arrays import Array
from sparse_recover.operators.base import Operator
from sparse_recover.operators.given import column_of
from sparse_recover.operators.split_rows import split_parts

# CVXPY and a conic solver hold about 200 bytes per non-zero, so this is 2 GB.
MOST_NONZEROS = 10_000_000
# Finding a matrix column by column passes over rows × columns numbers.
_MOST_PROBED = 2_000_000_000
_SAMPLED_COLUMNS = 8


class TooLargeError(ValueError):
    """The work asked for is past a stated size limit."""


def estimate_nonzeros(op: Operator, complex_input: bool) -> int:
    """The size of `real_matrix(op)`, from a few columns. Raises TooLargeError past the limit."""
    rows, columns = op.shape
    sampled = np.random.default_rng(0).permutation(columns)[:_SAMPLED_COLUMNS]
    per_column = np.mean([sparse_column(op, j, 1.0, op.complex_output)[0].size for j in sampled])
    nonzeros = int(per_column * columns * (2 if complex_input else 1))
    if nonzeros > MOST_NONZEROS:
        raise TooLargeError(
            f"{op!r} as a matrix has about {nonzeros:,} non-zeros; the limit is {MOST_NONZEROS:,}."
        )
    if rows * columns > _MOST_PROBED and op.sparse_matrix() is None:
        raise TooLargeError(
            f"{op!r} as a matrix is {rows:,} × {columns:,}; the limit is {_MOST_PROBED:,} entries."
        )
    return nonzeros


def real_matrix(op: Operator, complex_input: bool, complex_output: bool) -> scipy.sparse.csr_array:
    """The real matrix of `op` in C order. A complex side has real parts, then imaginary parts."""
    estimate_nonzeros(op, complex_input)
    matrix = op.sparse_matrix()
    if matrix is not None:
        blocks = [[matrix.real, -matrix.imag], [matrix.imag, matrix.real]]
        kept = [row[: 1 + complex_input] for row in blocks[: 1 + complex_output]]
        lowered = scipy.sparse.block_array(kept, format="csr")
        lowered.eliminate_zeros()
        return lowered
    units = (1.0, 1j)[: 1 + complex_input]
    columns = [
        sparse_column(op, j, unit, complex_output) for unit in units for j in range(op.shape[1])
    ]
    return side_by_side(columns, op.shape[0] * (1 + complex_output)).tocsr()


def side_by_side(columns: Sequence[tuple[Array, Array]], rows: int) -> scipy.sparse.csc_array:
    """The matrix of these results of `sparse_column`."""
    indices, values = zip(*columns, strict=True)
    starts = np.cumsum([0, *map(len, indices)])
    parts = (np.concatenate(values), np.concatenate(indices), starts)
    return scipy.sparse.csc_array(parts, (rows, len(columns)))


def sparse_column(
    op: Operator, j: int, unit: complex = 1.0, complex_output: bool = False
) -> tuple[Array, Array]:
    """The rows and values of column j's non-zeros."""
    y = column_of(op, j, unit)
    y = split_parts(y) if complex_output else y.real
    # FFTs leave rounding noise where the matrix has zeros.
    rows = np.flatnonzero(np.abs(y) > 1e-14 * np.abs(y).max())
    return rows, y[rows]
