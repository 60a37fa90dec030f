"""Kernels for the lasso on a working set: min ½‖Σ xⱼ atomⱼ − y‖² + Σ wⱼ|xⱼ|.

The active-set method is Lawson and Hanson's for non-negative least squares, with a sign
chosen for each atom as it enters. The active atoms stay independent: a dependent one is
exchanged for another, as in the simplex method. Every step lowers the objective, so ties
need no special care and any point is a valid start.
"""

import math
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from sparse_recover.arrays import Array
from sparse_recover.kernels import kernel
from sparse_recover.loops import (
    absolute_sum,
    add_multiple,
    add_rows,
    dot,
    multiply,
)
from sparse_recover.solvers.explicit.factor import (
    Factor,
    project_out,
    remove,
    solve_lower,
    solve_upper,
    try_append,
)

# A correlation is trusted to this fraction of the terms that were summed to give it.
ROUNDING = 1e-14
# An atom enters only if its correlation exceeds its weight by this fraction.
TIE = 1e-11
# A least-squares residual below this fraction of ‖y‖ is zero.
EXACT_FIT = 2e-13
# Where descent needs more sweeps than this, the active-set method is faster.
_MOST_SWEEPS = 50


class Lasso(NamedTuple):
    """`data` holds the atoms if the factor has a Q, else their Gram matrix."""

    data: Array
    correlations: Array
    weights: Array
    nonneg: bool
    y_norm: float


@kernel
def coordinate_descent(lasso: Lasso, x: Array, accuracy: float, budget: int) -> int:
    """Sweep the Gram matrix until no coordinate moves by more than `accuracy`; return the work."""
    gram, weights = lasso.data, lasso.weights
    left = lasso.correlations.copy()
    for j in range(x.size):
        if x[j] != 0:
            add_multiple(left, -x[j], gram[j])
    work = 0
    for _ in range(_MOST_SWEEPS):
        largest = 0.0
        for j in range(x.size):
            free = x[j] + left[j]
            new = max(free - weights[j], 0.0)
            if not lasso.nonneg:
                new += min(free + weights[j], 0.0)
            if new != x[j]:
                add_multiple(left, x[j] - new, gram[j])
                largest, x[j] = max(largest, abs(new - x[j])), new
                work += x.size
        if largest <= accuracy or work > budget:
            break
    return work


@kernel
def improve(
    lasso: Lasso, factor: Factor, x: Array, signs: Array, residual: Array, budget: int
) -> tuple[bool, int]:
    """Work on x until about `budget` numbers are read; return whether it is optimal, and the work.

    `signs` is non-zero on the factor's members. Other non-zeros of x are admitted first.
    If the factor has a Q, an optimal x's `residual` is written, accurate even when tiny.
    """
    work, width = 0, factor.rest.size
    for atom in range(x.size):
        if x[atom] != 0 and signs[atom] == 0:
            if work > budget:
                return False, work
            _admit(lasso, factor, x, signs, atom, math.copysign(1.0, x[atom]))
            work += factor.rank[0] * (factor.rank[0] // 2 + 4 * width)
    refused = np.zeros(x.size)
    left = np.empty(x.size)
    atom = -1
    while work <= budget:
        pull, removed = _descend(lasso, factor, x, signs)
        k = factor.rank[0] + 1
        work += (1 + removed) * k * (2 * k + 4 * width) + x.size * max(k, width)
        if atom >= 0 and signs[atom] == 0:
            refused[atom] = 1  # Only rounding made it look useful.
        noise = _correlate(lasso, factor, x, pull, residual, left)
        atom, worst = -1, noise
        for j in range(x.size):
            excess = (left[j] if lasso.nonneg else abs(left[j])) - lasso.weights[j] * (1 + TIE)
            if excess > worst and signs[j] == 0 and refused[j] == 0:
                atom, worst = j, excess
        if atom < 0:
            return True, work
        _admit(lasso, factor, x, signs, atom, math.copysign(1.0, left[atom]))
    return False, work


@register_jitable
def _admit(lasso: Lasso, factor: Factor, x: Array, signs: Array, atom: int, sign: float) -> None:
    """Make `atom` a member. If it is dependent, first zero a coefficient at no cost in fit."""
    weights, members = lasso.weights, factor.members
    mix = np.empty(factor.rank[0])
    while not try_append(factor, lasso.data, atom, lasso.correlations[atom], mix):
        k = factor.rank[0]
        saving, size = -weights[atom], weights[atom]
        for i in range(k):
            term = sign * mix[i] * signs[members[i]] * weights[members[i]]
            saving, size = saving + term, size + abs(term)
        grows = saving > TIE * size
        way = sign if grows else -sign
        for i in range(k):
            mix[i] *= -way
        step, place = _advance(lasso, factor, x, signs, mix, math.inf if grows else abs(x[atom]))
        x[atom] += way * step
        if place < 0:
            return
    signs[atom] = sign


@register_jitable
def _descend(lasso: Lasso, factor: Factor, x: Array, signs: Array) -> tuple[Array, int]:
    """Move to the minimum over the members, removing those that reach zero on the way.

    Returns R⁻ᵀ(weights · signs), the residual's coordinates in Q, and the number removed.
    """
    members, before = factor.members, factor.rank[0]
    while True:
        k = factor.rank[0]
        pull, move = np.empty(k), np.empty(k)
        for i in range(k):
            pull[i] = lasso.weights[members[i]] * signs[members[i]]
        solve_lower(factor.R, pull)
        for i in range(k):
            move[i] = factor.z[i] - pull[i]
        solve_upper(factor.R, move)
        for i in range(k):
            move[i] -= x[members[i]]
        if _advance(lasso, factor, x, signs, move, 1.0)[1] < 0:
            return pull, before - k


@register_jitable
def _advance(
    lasso: Lasso, factor: Factor, x: Array, signs: Array, move: Array, step: float
) -> tuple[float, int]:
    """Go `step` along `move`, or until a member reaches zero and is removed.

    Returns the step taken, and that member's place or −1.
    """
    members, place = factor.members[: factor.rank[0]], -1
    for i in range(members.size):
        j = members[i]
        if signs[j] * move[i] < 0 and (lasso.nonneg or lasso.weights[j] > 0):
            reach = max(-x[j] / move[i], 0.0)
            if reach < step:
                step, place = reach, i
    for i in range(members.size):
        x[members[i]] += step * move[i]
    if place >= 0:
        x[members[place]] = signs[members[place]] = 0.0
        remove(factor, place)
    return step, place


@register_jitable
def _correlate(
    lasso: Lasso, factor: Factor, x: Array, pull: Array, residual: Array, out: Array
) -> float:
    """Write the atoms' correlations with the residual; return their rounding error."""
    k, rest = pull.size, factor.rest
    if rest.size == 0:
        values = np.empty(k)
        for i in range(k):
            values[i] = x[factor.members[i]]
        for j in range(out.size):
            out[j] = lasso.correlations[j]
        add_rows(out, -1.0, lasso.data, factor.members[:k], values)
        return ROUNDING * (lasso.y_norm + absolute_sum(values))
    fits = math.sqrt(dot(rest, rest)) <= EXACT_FIT * lasso.y_norm
    if not fits:
        project_out(factor.Q, rest, factor.z[:k])
    for i in range(rest.size):
        residual[i] = rest[i] = 0.0 if fits else rest[i]
    add_rows(residual, 1.0, factor.Q, np.arange(k), pull)
    multiply(lasso.data, residual, out)
    return ROUNDING * math.sqrt(dot(residual, residual))
