"""Explicit matrices, dense or sparse."""

from typing import Any

import numpy as np
import scipy.sparse

from sparse_recover.arrays import Array, BothPrecisions, is_complex, with_precision
from sparse_recover.checks import as_array, require_finite
from sparse_recover.operators.base import Operator


class Matrix(Operator):
    """A dense array or a SciPy sparse matrix, kept as `A`."""

    def __init__(self, matrix: Any, name: str = "A") -> None:
        if scipy.sparse.issparse(matrix):
            self.A = with_precision(scipy.sparse.csr_array(matrix), False)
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
        return _multiply(self._matrix.like(x), x)

    def _backward(self, y: Array) -> Array:
        return _multiply(self._matrix.like(y).T, y.conj()).conj()

    def sparse_matrix(self) -> scipy.sparse.sparray:
        return scipy.sparse.csr_array(with_precision(self.A, False))


def _multiply(matrix: Any, x: Array) -> Array:
    if is_complex(x) and not is_complex(matrix):
        # Two real columns, so that the matrix is not converted to complex on every call.
        return np.ascontiguousarray(matrix @ x.view(x.real.dtype).reshape(-1, 2)).view(x.dtype)
    return matrix @ x
