"""A QR factorisation of the active atoms, updated as they come and go."""

import math
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from numba.extending import register_jitable

from sparse_recover.arrays import Array
from sparse_recover.kernels import kernel
from sparse_recover.loops import add_multiple, add_rows, dot, multiply

_MOST_FACTORED = 1000


class Factor(NamedTuple):
    """With k = rank[0]: atoms[members[:k]] = Rᵀ Q and y = Qᵀ z + rest, rest ⊥ Q.

    Q and `rest` may have no width. R then comes from the Gram matrix, as its Cholesky
    factor, which is cheaper but squares the condition number.
    """

    R: Array
    Q: Array
    z: Array
    rest: Array
    members: Array
    rank: Array


@kernel
def solve_lower(R: Array, v: Array) -> None:
    """v ← R⁻ᵀ v."""
    for i in range(v.size):
        v[i] /= R[i, i]
        add_multiple(v[i + 1 :], -v[i], R[i, i + 1 :])


@kernel
def solve_upper(R: Array, v: Array) -> None:
    """v ← R⁻¹ v."""
    for i in range(v.size - 1, -1, -1):
        v[i] = (v[i] - dot(v[i + 1 :], R[i, i + 1 :])) / R[i, i]


@register_jitable
def project_out(Q: Array, vector: Array, coordinates: Array) -> None:
    """Move the part of `vector` along the leading rows of Q into `coordinates`."""
    parts = np.empty(coordinates.size)
    multiply(Q, vector, parts)
    add_multiple(coordinates, 1.0, parts)
    add_rows(vector, -1.0, Q, np.arange(parts.size), parts)


@register_jitable
def try_append(factor: Factor, data: Array, atom: int, correlation: float, mix: Array) -> bool:
    """Append an atom, or else write into `mix` how the members combine to give it.

    `data` holds the atoms if the factor has a Q, else their Gram matrix; `correlation` is
    this atom's with y.
    """
    R, Q, z, rest, members, rank = factor
    k, has_q = rank[0], rest.size > 0
    column, direction = np.zeros(k), Q[k]
    if has_q:
        for i in range(direction.size):
            direction[i] = data[atom, i]
        project_out(Q, direction, column)
        if dot(direction, direction) < 0.5:
            project_out(Q, direction, column)
        square = dot(direction, direction)
    else:
        for i in range(k):
            column[i] = data[atom, members[i]]
        solve_lower(R, column)
        square = data[atom, atom] - dot(column, column)
    is_full = k == z.size - 1
    if is_full or square < 1e-4:
        for i in range(k):
            mix[i] = column[i]
        solve_upper(R, mix[:k])
        # Rounding in the squared distance grows with the size of the combination.
        if is_full or square <= (1e-27 if has_q else 1e-13) * (1 + dot(mix[:k], mix)):
            return False
    distance = math.sqrt(square)
    for i in range(k):
        R[i, k] = column[i]
    R[k, k], members[k], rank[0] = distance, atom, k + 1
    for i in range(direction.size):
        direction[i] /= distance
    z[k] = dot(direction, rest) if has_q else (correlation - dot(column, z)) / distance
    add_multiple(rest, -z[k], direction)
    return True


@register_jitable
def remove(factor: Factor, place: int) -> None:
    """Delete the member at `place`, and restore the triangle by Givens rotations."""
    R, Q, z, rest, members, rank = factor
    k = rank[0] - 1
    for i in range(k + 1):
        row = R[i, max(place, i - 1) : k + 1]
        for j in range(row.size - 1):
            row[j] = row[j + 1]
    for i in range(place, k):
        members[i] = members[i + 1]
        radius = math.hypot(R[i, i], R[i + 1, i])
        cosine, sine = R[i, i] / radius, R[i + 1, i] / radius
        _rotate(R[i, i:k], R[i + 1, i:k], cosine, sine)
        _rotate(Q[i], Q[i + 1], cosine, sine)
        z[i], z[i + 1] = cosine * z[i] + sine * z[i + 1], cosine * z[i + 1] - sine * z[i]
    add_multiple(rest, z[k], Q[k])
    rank[0] = k


@register_jitable
def _rotate(a: Array, b: Array, cosine: float, sine: float) -> None:
    for j in range(a.size):
        a[j], b[j] = cosine * a[j] + sine * b[j], cosine * b[j] - sine * a[j]


def is_large_and_sparse(matrix: Any) -> bool:
    """Then a support's dense factor can cost far more than many products with the whole."""
    return scipy.sparse.issparse(matrix) and min(matrix.shape) > _MOST_FACTORED
