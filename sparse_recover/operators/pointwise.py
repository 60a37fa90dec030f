"""Operators that pick entries or weight them."""

from typing import Any

import numpy as np
import scipy.sparse

from sparse_recover.arrays import Array, BothPrecisions, Shape, is_complex, with_precision
from sparse_recover.checks import as_array, as_mask
from sparse_recover.kernels import kernel
from sparse_recover.operators.base import Operator
from sparse_recover.operators.spectrum import Spectrum


class Gather(Operator):
    """x.flat[indices]: any slice, transpose, repetition or selection."""

    is_explicit = True

    def __init__(self, dims: Shape, indices: Array) -> None:
        self.indices = np.ascontiguousarray(indices, dtype=np.intp).reshape(-1)
        counts = np.bincount(self.indices, minlength=int(np.prod(dims)))
        least, most = counts.min(), counts.max()
        super().__init__(
            dims,
            indices.shape,
            row_gain=1.0 if most == 1 else None,
            column_gain=float(most) if least == most else None,
        )

    def _forward(self, x: Array) -> Array:
        return x.take(self.indices)

    def _backward(self, y: Array) -> Array:
        x = np.zeros(self.shape[1], y.dtype)
        _scatter_add(y.reshape(-1), self.indices, x)
        return x

    def pull_back(self, outer: Spectrum) -> Spectrum | None:
        if not outer.is_diagonal or (outer.is_scalar and self.column_gain):
            return super().pull_back(outer)
        return Spectrum(np.bincount(self.indices, outer.shaped(self.indices.shape), self.shape[1]))

    def _same_data(self, other: Any) -> bool:
        return np.array_equal(self.indices, other.indices)

    def sparse_matrix(self) -> scipy.sparse.sparray:
        rows = self.shape[0]
        return scipy.sparse.csr_array(
            (np.ones(rows), self.indices, np.arange(rows + 1)), self.shape
        )


class Mask(Gather):
    """x[mask]: the samples where `mask` is true, in C order.

    >>> Mask([[1, 0], [0, 1]]) @ [[1, 2], [3, 4]]
    array([1., 4.])
    """

    def __init__(self, mask: Any) -> None:
        self.mask = as_mask(mask, "mask")
        super().__init__(self.mask.shape, np.flatnonzero(self.mask))


class Diagonal(Operator):
    """weights * x, entry by entry."""

    is_explicit = True

    def __init__(self, weights: Any) -> None:
        self.weights = as_array(weights, "weights").copy()
        self._weights = BothPrecisions(self.weights)
        self._squares = np.abs(with_precision(self.weights, False)).reshape(-1) ** 2
        largest = float(self._squares.max())
        gain = largest if self._squares.min() >= largest * (1 - 1e-15) else None
        shape = self.weights.shape
        super().__init__(
            shape, shape, complex_output=is_complex(self.weights), row_gain=gain, column_gain=gain
        )

    def _forward(self, x: Array) -> Array:
        return self._weights.like(x) * x

    def _backward(self, y: Array) -> Array:
        return self._weights.like(y).conj() * y

    def pull_back(self, outer: Spectrum) -> Spectrum | None:
        if not outer.is_diagonal or (outer.is_scalar and self.column_gain):
            return super().pull_back(outer)
        return Spectrum(self._squares * outer.shaped(self._squares.shape))

    def _same_data(self, other: Any) -> bool:
        return np.array_equal(self.weights, other.weights)

    def sparse_matrix(self) -> scipy.sparse.sparray:
        return scipy.sparse.diags_array(with_precision(self.weights, False).ravel(), format="csr")


@kernel
def _scatter_add(values: Array, indices: Array, out: Array) -> None:
    for j in range(indices.size):
        out[np.uintp(indices[j])] += values[j]
