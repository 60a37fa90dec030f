"""Complex measurements of a real unknown, as twice as many real ones."""

import numpy as np

from sparse_recover.arrays import Array
from sparse_recover.operators.base import Operator


class SplitRows(Operator):
    """Real parts, then imaginary parts, of an operator on real input."""

    def __init__(self, inner: Operator) -> None:
        self.inner = inner
        super().__init__(inner.dims, (2 * inner.shape[0],), column_gain=inner.column_gain)

    def _forward(self, x: Array) -> Array:
        return split_parts(self.inner.apply(x))

    def _backward(self, y: Array) -> Array:
        return self.inner.apply_adjoint(joined_parts(y)).real


def split_parts(y: Array) -> Array:
    return np.concatenate([y.real, y.imag])


def joined_parts(y: Array) -> Array:
    real, imaginary = y.reshape(2, -1)
    return real + 1j * imaginary
