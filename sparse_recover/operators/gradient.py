"""Forward differences."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from sparse_recover.arrays import Array, length, real_view
from sparse_recover.checks import as_axes, as_shape
from sparse_recover.kernels import kernel
from sparse_recover.operators.base import Operator
from sparse_recover.operators.spectrum import Spectrum
from sparse_recover.threads import run_split


class Gradient(Operator):
    """Forward differences along each of `axes` (all by default), the last difference zero.

    The output has shape (len(axes), *shape).

    >>> Gradient(3) @ [1, 4, 9]
    array([[3., 5., 0.]])
    """

    is_explicit = has_known_norm = True

    def __init__(self, shape: Any, axes: Sequence[int] | None = None) -> None:
        shape = as_shape(shape)
        self.axes = as_axes(axes, shape)
        self._sides = np.array([shape[axis] for axis in self.axes])
        self._strides = np.array([math.prod(shape[axis + 1 :]) for axis in self.axes])
        super().__init__(shape, (len(self.axes), *shape))

    @cached_property
    def norm(self) -> float:
        return 2 * length(np.sin(np.pi * (self._sides - 1) / (2 * self._sides)))

    def layout(self, x: Array) -> tuple[Array, Array]:
        """For each axis, the stride and the period of `real_view(x)`."""
        strides = self._strides * (x.itemsize // x.real.itemsize)
        return strides, strides * self._sides

    def _forward(self, x: Array) -> Array:
        y = np.empty(self.dimsd, x.dtype)
        values = real_view(x)
        run_split(_differences, values.size, y.size, values, real_view(y), *self.layout(x))
        return y

    def _backward(self, y: Array) -> Array:
        x = np.empty(self.dims, y.dtype)
        values = real_view(x)
        run_split(_negative_divergence, values.size, y.size, real_view(y), values, *self.layout(x))
        return x

    def laplacian(self, periodic: bool, weights: Sequence[float] = ()) -> Array:
        """The eigenvalues of Σ weights·DᵀD over the axes, in the Fourier or the cosine basis."""
        values, turn = np.zeros(self.dims), 2 * np.pi if periodic else np.pi
        for axis, weight in zip(self.axes, weights or [1.0] * len(self.axes), strict=True):
            side = self.dims[axis]
            along = 4 * weight * np.sin(turn * np.arange(side) / (2 * side)) ** 2
            values += along.reshape(-1, *[1] * (len(self.dims) - axis - 1))
        return values

    def live(self, values: Array) -> list[Array]:
        """For each axis, a view of the `values` of the outputs that are not always zero."""
        fields = zip(values.reshape(self.dimsd), self.axes, strict=True)
        return [np.moveaxis(field, axis, 0)[:-1] for field, axis in fields]

    def pull_back(self, outer: Spectrum) -> Spectrum | None:
        if outer.is_scalar:
            weights = [float(outer.values)] * len(self.axes)
        elif outer.is_diagonal:
            fields = self.live(outer.values)
            weights = [float(field.max(initial=0)) for field in fields]
            if any((field != weight).any() for field, weight in zip(fields, weights, strict=True)):
                return None
        else:
            return None
        return Spectrum(self.laplacian(False, weights), "dct")

    def circulant_bound(self) -> Spectrum:
        # Periodic differences are these and the wrap-around ones.
        return Spectrum(self.laplacian(True), "fft")

    def _same_data(self, other: Any) -> bool:
        return (self.dims, self.axes) == (other.dims, other.axes)

    def sparse_matrix(self) -> scipy.sparse.sparray:
        size = self.shape[1]
        blocks = []
        for stride, side in zip(self._strides, self._sides, strict=True):
            inside = (np.arange(size) // stride % side < side - 1).astype(float)
            step = scipy.sparse.eye_array(size, k=stride) - scipy.sparse.eye_array(size)
            blocks.append(scipy.sparse.diags_array(inside) @ step)
        return scipy.sparse.vstack(blocks, format="csr")


@kernel
def _differences(start: int, stop: int, x: Array, y: Array, strides: Array, periods: Array) -> None:
    for axis in range(strides.size):
        stride, period = strides[axis], periods[axis]
        out = y[axis * x.size : (axis + 1) * x.size]
        for base in range(start - start % period, stop, period):
            first, end = max(base, start), min(base + period, stop)
            edge = max(first, min(base + period - stride, end))
            here, ahead, row = x[first:edge], x[first + stride : edge + stride], out[first:edge]
            for j in range(row.size):
                row[j] = ahead[j] - here[j]
            out[edge:end] = 0


@kernel
def _negative_divergence(
    start: int, stop: int, y: Array, x: Array, strides: Array, periods: Array
) -> None:
    x[start:stop] = 0
    for axis in range(strides.size):
        stride, period = strides[axis], periods[axis]
        field = y[axis * x.size : (axis + 1) * x.size]
        for base in range(start - start % period, stop, period):
            first, edge = max(base, start), min(base + period - stride, stop)
            row, leaving = x[first:edge], field[first:edge]
            for j in range(row.size):
                row[j] -= leaving[j]
            first, end = max(base + stride, start), min(base + period, stop)
            row, arriving = x[first:end], field[first - stride : end - stride]
            for j in range(row.size):
                row[j] += arriving[j]
