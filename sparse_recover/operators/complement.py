"""The part of a vector that some columns cannot fit."""

import numpy as np
import scipy.linalg

from sparse_recover.arrays import Array, is_complex
from sparse_recover.operators.base import Operator
from sparse_recover.operators.matrix import Matrix


class Complement(Operator):
    """Coordinates in an orthonormal basis of all that is orthogonal to some independent columns.

    The basis is the end of their QR factorisation's Q = I − V T Vᴴ, which is never formed.
    """

    def __init__(self, columns: Array) -> None:
        rows, self._count = columns.shape
        factorise = scipy.linalg.get_lapack_funcs("geqrt", [columns])
        packed, triangle, _ = factorise(self._count, columns)
        top = packed[: self._count]
        top[:] = np.tril(top, -1) + np.eye(self._count)
        self._V, self._T = Matrix(packed), Matrix(np.triu(triangle))
        dimsd = (rows - self._count,)
        super().__init__((rows,), dimsd, complex_output=is_complex(columns), row_gain=1.0)

    def _forward(self, x: Array) -> Array:
        return (x - self._V.apply(self._T.apply_adjoint(self._V.apply_adjoint(x))))[self._count :]

    def _backward(self, y: Array) -> Array:
        x = np.concatenate([np.zeros(self._count, y.dtype), y])
        return x - self._V.apply(self._T.apply(self._V.apply_adjoint(x)))
