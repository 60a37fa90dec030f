"""Kernels that measure one subset by Gram–Schmidt, as accurately as its columns allow."""

from typing import NamedTuple

import numpy as np

from sparse_recover.arrays import Array, times
from sparse_recover.kernels import kernel
from sparse_recover.solvers.subset.fit import DEPENDENT

_ROUNDING = 8 * np.finfo(float).eps


class Basis(NamedTuple):
    """The QR factors of the last subset measured, kept for the next that begins the same way.

    Attributes:
        columns: one in each row, and y last.
        chosen: the columns to measure.
        owners: the column behind each of `vectors`, up to a -1.
    """

    columns: Array
    nonneg: Array
    chosen: Array
    owners: Array
    vectors: Array
    triangle: Array


@kernel
def squared_error(basis: Basis, count: int) -> float:
    """The error of the first `count` chosen; infinite if they are dependent or break a sign.

    It includes the rounding that the coefficients amplify, so noise never passes for a fit.
    """
    if not independent(basis, count):
        return np.inf
    triangle = basis.triangle
    distance = _project_out(basis, basis.columns.shape[0] - 1, count)
    for t in range(count - 1, -1, -1):
        coefficient = triangle[count, t] / triangle[t, t].real
        if basis.nonneg[basis.chosen[t]] and coefficient.real < 0:
            return np.inf
        distance += _ROUNDING * abs(coefficient)
        for earlier in range(t):
            triangle[count, earlier] -= coefficient * triangle[t, earlier]
    return distance * distance


@kernel
def independent(basis: Basis, count: int) -> bool:
    """Whether the first `count` chosen are independent. If so, `basis` now spans them."""
    vectors = basis.vectors
    for t in range(count):
        if basis.owners[t] != basis.chosen[t]:
            distance = _project_out(basis, basis.chosen[t], t)
            if distance <= DEPENDENT:
                return False
            basis.owners[t], basis.triangle[t, t] = basis.chosen[t], distance
            for i in range(vectors.shape[1]):
                vectors[t, i] *= 1 / distance
    return True


@kernel
def _project_out(basis: Basis, j: int, count: int) -> float:
    """Make vector `count` what the earlier ones leave of column j, and return its length."""
    columns, vectors = basis.columns, basis.vectors
    basis.owners[count] = basis.owners[count + 1] = -1
    for i in range(vectors.shape[1]):
        vectors[count, i] = columns[j, i]
    for t in range(count):
        overlap = dot(vectors, t, count)
        basis.triangle[count, t] = overlap
        for i in range(vectors.shape[1]):
            vectors[count, i] -= times(vectors[t, i], overlap)
    return np.sqrt(dot(vectors, count, count).real)


@kernel
def dot(rows: Array, left: int, right: int) -> complex:
    total = rows[left, 0].conjugate() * rows[right, 0]
    for i in range(1, rows.shape[1]):
        total += times(rows[right, i], rows[left, i].conjugate())
    return total
