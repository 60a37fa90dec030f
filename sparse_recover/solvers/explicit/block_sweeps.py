"""Proximal gradient steps on one group of coefficients at a time, with the residual kept."""

import math
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.extending import overload, register_jitable

from sparse_recover.arrays import Array, times
from sparse_recover.kernels import kernel
from sparse_recover.solvers.explicit.columns import Atoms


class Penalty(NamedTuple):
    """Σ weights·|x| + ½ Σ ridges·|x|² + Σ group_weights·‖group‖, for lower ≤ x ≤ upper.

    Group g is x[edges[g]:edges[g + 1]]. Beside a group's norm, any bound is zero or infinite.
    """

    weights: Array
    ridges: Array
    lower: Array
    upper: Array
    edges: Array
    group_weights: Array


@kernel
def curvatures(atoms: Atoms, penalty: Penalty, scratch: Array) -> Array:
    """Gershgorin's bound on each group's Gram matrix, with its ridge. `scratch` is zero."""
    edges = penalty.edges
    bounds = np.zeros(edges.size - 1)
    for g in range(bounds.size):
        for j in range(edges[g], edges[g + 1]):
            _push(atoms, j, 1.0, scratch)
            total = penalty.ridges[j]
            for k in range(edges[g], edges[g + 1]):
                here, there = atoms.offsets[j], atoms.offsets[k]
                if here == there or min(here, there) < 0:
                    total += abs(_pull(atoms, k, scratch, np.inf))
            _push(atoms, j, -1.0, scratch)
            bounds[g] = max(bounds[g], total)
    return bounds


@kernel
def sweep(
    atoms: Atoms, penalty: Penalty, bounds: Array, units: Array, knee: float,
    xs: Array, residuals: Array,
) -> float:  # fmt: skip
    """Fill each later row of `xs` and `residuals` by a sweep from the one before.

    The loss is ½|r|² up to `knee`, and linear beyond. Returns the last sweep's longest
    proximal gradient, in each group's `units`.
    """
    edges, new, worst = penalty.edges, np.empty_like(xs[0]), 0.0
    for row in range(1, len(xs)):
        x, residual, worst = xs[row], residuals[row], 0.0
        for j in range(x.size):
            x[j] = xs[row - 1, j]
        for i in range(residual.size):
            residual[i] = residuals[row - 1, i]
        for g in range(bounds.size):
            step, square = 1 / bounds[g] if bounds[g] else 0.0, 0.0
            for j in range(edges[g], edges[g + 1]):
                z = x[j] - step * (_pull(atoms, j, residual, knee) + penalty.ridges[j] * x[j])
                z *= _kept(abs(z), step * penalty.weights[j])
                new[j] = _clipped(z, penalty.lower[j], penalty.upper[j])
                square += abs(new[j]) ** 2
            kept, square = _kept(math.sqrt(square), step * penalty.group_weights[g]), 0.0
            for j in range(edges[g], edges[g + 1]):
                change = kept * new[j] - x[j]
                if change != 0:
                    _push(atoms, j, change, residual)
                    x[j], square = kept * new[j], square + abs(change) ** 2
            if square:
                worst = max(worst, math.sqrt(square) * bounds[g] / units[g])
    return worst


@register_jitable
def _kept(size: float, threshold: float) -> float:
    return 1 - threshold / size if size > threshold else 0.0


@register_jitable(forceinline=True)
def _pull(atoms: Atoms, j: int, residual: Array, knee: float) -> Any:
    """Column j's inner product with the loss's gradient."""
    row, total = atoms.rows[j], residual[0] - residual[0]
    if atoms.offsets[j] < 0:
        for k in range(np.uintp(atoms.starts[row]), np.uintp(atoms.starts[row + 1])):
            slope = _clipped(residual[atoms.indices[k]], -knee, knee)
            total += times(slope, atoms.pulls[k].conjugate())
        return total
    first = np.uintp(atoms.offsets[j])
    for i in range(np.uintp(atoms.dense.shape[1])):
        total += times(_clipped(residual[first + i], -knee, knee), atoms.dense[row, i].conjugate())
    return total


@register_jitable(forceinline=True)
def _push(atoms: Atoms, j: int, change: Any, residual: Array) -> None:
    row = atoms.rows[j]
    if atoms.offsets[j] < 0:
        for k in range(np.uintp(atoms.starts[row]), np.uintp(atoms.starts[row + 1])):
            residual[atoms.indices[k]] += times(change, atoms.values[k])
        return
    first = np.uintp(atoms.offsets[j])
    for i in range(np.uintp(atoms.dense.shape[1])):
        residual[first + i] += times(change, atoms.dense[row, i])


def _clipped(z: Any, lower: float, upper: float) -> Any:
    """z within its bounds, in a kernel. Complex numbers have none."""


@overload(_clipped)
def _compile_clipped(z, lower, upper):  # type: ignore[no-untyped-def]
    if isinstance(z, numba.types.Complex):
        return lambda z, lower, upper: z
    return lambda z, lower, upper: min(max(z, lower), upper)
