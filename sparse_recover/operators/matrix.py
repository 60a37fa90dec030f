"""Explicit matrices, dense or sparse."""

from typing import Any

import numpy as np
import scipy.sparse

from sparse_recover.arrays import Array, BothPrecisions, Shape, is_complex, times, with_precision
from sparse_recover.checks import as_array, require_finite
from sparse_recover.kernels import kernel
from sparse_recover.operators.base import Operator
from sparse_recover.operators.products import is_large_single, multiply

# From this many entries on, it pays to skip the columns that meet zeros.
_LEAST_SKIPPED = 1_000_000


class Matrix(Operator):
    """A dense array or a SciPy sparse matrix, kept as `A`."""

    is_explicit = True

    def __init__(self, matrix: Any, name: str = "A") -> None:
        if scipy.sparse.issparse(matrix):
            stored = scipy.sparse.csc_array if matrix.format == "csc" else scipy.sparse.csr_array
            self.A = with_precision(stored(matrix), False)
            if not self.A.has_canonical_format:
                # SciPy would otherwise sort and sum the caller's buffers in place.
                self.A = self.A.copy()
                self.A.sum_duplicates()
            require_finite(self.A.data, name)
        elif isinstance(matrix, np.ndarray) and np.isfortran(matrix):
            self.A = as_array(matrix.T, f"{name}.T").T
        else:
            self.A = as_array(matrix, name)
        if self.A.ndim != 2 or 0 in self.A.shape:
            raise ValueError(
                f"{name} must be a matrix, with a row per measurement and a column per unknown, "
                f"or a linear operator; got shape {self.A.shape}."
            )
        self._matrix = BothPrecisions(self.A)
        super().__init__(self.A.shape[1:], self.A.shape[:1], complex_output=is_complex(self.A))
        self.explicit = True

    def _forward(self, x: Array) -> Array:
        matrix = self._suiting(x)
        is_large = isinstance(matrix, np.ndarray) and matrix.size >= _LEAST_SKIPPED
        if is_large and (4 if np.isfortran(matrix) else 24) * np.count_nonzero(x) <= x.size:
            y = np.zeros(len(matrix), np.result_type(matrix, x))
            _add_columns(matrix, np.flatnonzero(x), x, y)
            return y
        return multiply(matrix, x)

    def _backward(self, y: Array) -> Array:
        return multiply(self._suiting(y).T, y.conj()).conj()

    def _suiting(self, x: Array) -> Any:
        return self.A if is_large_single(self.A) and not is_complex(x) else self._matrix.like(x)

    def conj(self) -> Operator:
        return self if self.is_real else Matrix(self.A.conj())

    def _same_data(self, other: Any) -> bool:
        ours, theirs = self.A, other.A
        if ours is theirs or type(ours) is not type(theirs):
            return ours is theirs
        if isinstance(ours, np.ndarray):
            return np.array_equal(ours, theirs)
        return ours.nnz == theirs.nnz and not (ours != theirs).nnz

    def sparse_matrix(self) -> scipy.sparse.sparray:
        return scipy.sparse.csr_array(with_precision(self.A, False))


class AlongAxis(Operator):
    """A matrix applied to each column (axis 0) or each row (axis 1) of a 2-D array."""

    is_explicit = True

    def __init__(self, matrix: Matrix, dims: Shape, axis: int) -> None:
        self.matrix, self.axis = matrix, axis
        self._matrix = BothPrecisions(matrix.A)
        dimsd = (matrix.shape[0], dims[1]) if axis == 0 else (dims[0], matrix.shape[0])
        super().__init__(dims, dimsd, complex_output=matrix.complex_output)

    def _forward(self, x: Array) -> Array:
        matrix = self._matrix.like(x)
        return matrix @ x if self.axis == 0 else x @ matrix.T

    def _backward(self, y: Array) -> Array:
        matrix = self._matrix.like(y)
        # With the few vectors on the left, BLAS is up to twice as fast.
        rows = (y.T if self.axis == 0 else y).conj()
        back = (rows @ matrix).conj()
        return back.T if self.axis == 0 else back

    def _bound_norm(self) -> float:
        return self.matrix.norm

    def _same_data(self, other: Any) -> bool:
        return self.axis == other.axis and self.matrix.same_as(other.matrix)

    def sparse_matrix(self) -> scipy.sparse.sparray:
        factors = [self.matrix.sparse_matrix(), scipy.sparse.eye_array(self.dims[1 - self.axis])]
        return scipy.sparse.kron(*(factors if self.axis == 0 else factors[::-1]), format="csr")


@kernel
def _add_columns(matrix: Array, used: Array, x: Array, y: Array) -> None:
    # A few rows at a time suit either order in memory.
    for first in range(0, y.size, 16):
        for j in used:
            for i in range(first, min(first + 16, y.size)):
                y[i] += times(x[j], matrix[i, j])
