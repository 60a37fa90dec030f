"""A matrix times a vector, with no copy of the matrix in the vector's type."""

from typing import Any

import numpy as np

from sparse_recover import loops
from sparse_recover.arrays import Array, is_complex, read_only
from sparse_recover.kernels import kernel
from sparse_recover.threads import run_split

# A smaller matrix is quicker to convert than these kernels are to load.
_LEAST_MIXED = 250_000


def is_large_single(matrix: Any) -> bool:
    """Whether `multiply` reads this matrix in single precision, and sums in double."""
    is_single = isinstance(matrix, np.ndarray) and matrix.dtype == np.float32
    return is_single and matrix.size >= _LEAST_MIXED and matrix.flags.forc


def multiply(matrix: Any, x: Array) -> Array:
    if is_complex(x) and not is_complex(matrix):
        # Two real columns, so that the matrix is not converted to complex on every call.
        return np.ascontiguousarray(matrix @ x.view(x.real.dtype).reshape(-1, 2)).view(x.dtype)
    if x.dtype != np.float64 or not is_large_single(matrix):
        return matrix @ x
    x = read_only(np.ascontiguousarray(x))
    if matrix.flags.c_contiguous:
        return np.concatenate(run_split(_dot_rows, len(matrix), matrix.size, read_only(matrix), x))
    return np.sum(run_split(_mix_rows, x.size, matrix.size, read_only(matrix.T), x), axis=0)


@kernel
def _dot_rows(start: int, stop: int, rows: Array, x: Array) -> Array:
    out = np.empty(stop - start)
    loops.multiply(rows[start:stop], x, out)
    return out


@kernel
def _mix_rows(start: int, stop: int, rows: Array, x: Array) -> Array:
    out = np.zeros(rows.shape[1])
    loops.add_rows(out, 1.0, rows, np.arange(start, stop), x[start:stop])
    return out
