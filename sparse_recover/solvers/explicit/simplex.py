"""Kernels of the parametric self-dual simplex method for the Dantzig selector.

With G the Gram matrix and c the correlations with y, the problem and its dual are mirror
images. Each of these two sides has sparse *values*, and a *field* that must stay within
*limits*, reaching them, with the same sign, where the other side's values are non-zero:

    side 0: values x, field Gx − c, limits the bounds
    side 1: values u, field −Gu,    limits the weights

A basis, an equal number of non-zeros with signs on each side, determines both: its *goal*.
The method starts from a *point* that is optimal for slightly different data, and slides it
towards the goal. When one side is blocked, the other side moves along the ray that this
frees until it is blocked too, and those two events change the basis. A random starting
point keeps ties away.
"""

import math
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from sparse_recover.arrays import Array
from sparse_recover.kernels import kernel
from sparse_recover.loops import absolute_sum, add_multiple, add_rows, multiply
from sparse_recover.solvers.explicit.active_set import TIE

OPTIMAL, UNFINISHED, INFEASIBLE = range(3)
VALUES, FIELD, LIMITS = range(3)


class Basis(NamedTuple):
    """Side s has non-zeros at members[s, :rank[0]], and signs[s] is non-zero there.

    `inverse` leads with that of G[members[1], members[0]]. Breaches and pivots smaller than
    `rounding` times the sum of the values are ignored.
    """

    gram: Array
    inverse: Array
    members: Array
    signs: Array
    rank: Array
    nonneg: bool
    rounding: float


@kernel
def pivot_towards(basis: Basis, point: Array, goal: Array, ray: Array, pivots: int) -> int:
    """Make at most `pivots` pivots. `point` and `goal` are indexed [side, part, atom].

    If the problem is infeasible, `ray` is the direction in which the dual is unbounded.
    """
    gap = np.empty_like(goal)
    for _ in range(pivots):
        side, atom, sign, step = 0, -1, 0.0, 1.0
        for each in range(2):
            refine(basis, each, goal[each])
            _subtract(goal[each], point[each], gap[each])
            found = _first_block(basis, each, point[each], gap[each], goal[each])
            if found[0] >= 0 and (atom < 0 or found[2] < step):
                side, (atom, sign, step) = each, found
        if atom < 0:
            return OPTIMAL
        add_multiple(point.ravel(), min(step, 1.0), gap.ravel())
        if not _pivot(basis, side, atom, sign, point[1 - side], goal, ray):
            return INFEASIBLE
    return UNFINISHED


@kernel
def refine(basis: Basis, side: int, goal: Array) -> None:
    """Correct one side's values so that its field is at the limits where it should be."""
    k = basis.rank[0]
    error = np.empty(k)
    for i in range(k):
        atom = basis.members[1 - side, i]
        error[i] = basis.signs[1 - side, atom] * goal[LIMITS, atom] - goal[FIELD, atom]
    _add_values(basis, side, goal, 1.0 - 2 * side, _solve(basis, side, error)[:k])


@register_jitable
def _subtract(a: Array, b: Array, out: Array) -> None:
    for part in range(3):
        for j in range(out.shape[1]):
            out[part, j] = a[part, j] - b[part, j]


@register_jitable
def _add_values(basis: Basis, side: int, state: Array, factor: float, change: Array) -> None:
    """Add factor · change to the members' values, and update the field."""
    members = basis.members[side, : change.size]
    for i in range(change.size):
        state[VALUES, members[i]] += factor * change[i]
    add_rows(state[FIELD], factor * (1 - 2 * side), basis.gram, members, change)


@register_jitable
def _solve(basis: Basis, side: int, target: Array) -> Array:
    """The combination of one side's members that G takes to `target` at the other's; then −1."""
    k = target.size
    result = np.zeros(k + 1)
    if side == 0:
        multiply(basis.inverse, target, result[:k])
    else:
        add_rows(result[:k], 1.0, basis.inverse, np.arange(k), target)
    result[k] = -1
    return result


@register_jitable
def _first_block(
    basis: Basis, side: int, point: Array, move: Array, end: Array
) -> tuple[int, float, float]:
    """The first atom to block `point` + step · `move`, of those that are in breach at `end`.

    Returns the atom or −1; the sign of the limit reached, or 0 for a value; and the step.
    """
    noise = basis.rounding * absolute_sum(end[VALUES])
    own, other = basis.signs[side], basis.signs[1 - side]
    atom, sign, step = -1, 0.0, math.inf
    for j in range(own.size):
        if own[j] * end[VALUES, j] < -noise:
            reach = _reach(own[j] * point[VALUES, j], -own[j] * move[VALUES, j])
            if reach < step:
                atom, sign, step = j, 0.0, reach
        if abs(end[FIELD, j]) > end[LIMITS, j] * (1 + TIE) + noise and other[j] == 0:
            way = math.copysign(1.0, end[FIELD, j])
            slack = point[LIMITS, j] - way * point[FIELD, j]
            reach = _reach(slack, way * move[FIELD, j] - move[LIMITS, j])
            if reach < step and not (basis.nonneg and side == 1 and way < 0):
                atom, sign, step = j, way, reach
    return atom, sign, step


@register_jitable
def _reach(slack: float, rate: float) -> float:
    return slack / rate if slack > 0 else 0.0


@register_jitable
def _pivot(
    basis: Basis, side: int, atom: int, sign: float, opposite: Array, goal: Array, ray: Array
) -> bool:
    """Change the basis after `atom` blocked `side`; False if nothing blocks the other side."""
    other, k = 1 - side, basis.rank[0]
    members, signs = basis.members, basis.signs
    place, first = _relation(basis, side, atom, sign)
    before = signs[side, atom], signs[other, atom]
    if sign == 0:
        way, signs[side, atom] = signs[side, atom] * (1 - 2 * side), 0.0
    else:
        way, signs[other, atom], members[other, k] = -sign, sign, atom
    ray.fill(0.0)
    _add_values(basis, other, ray, way, first)
    partner, partner_sign, step = _first_block(basis, other, opposite, ray, ray)
    if partner < 0:
        signs[side, atom], signs[other, atom] = before
        return False
    add_multiple(opposite.ravel(), step, ray.ravel())
    partner_place, second = _relation(basis, other, partner, partner_sign)
    if partner_sign == 0:
        signs[other, partner], pivot = 0.0, first[partner_place]
    else:
        signs[side, partner], members[side, k], pivot = partner_sign, partner, 0.0
        for i in range(first.size):
            pivot += first[i] * basis.gram[partner, members[other, i]]
    rows, columns = (second, first) if side == 0 else (first, second)
    _eliminate(basis.inverse, k, rows, columns, pivot)
    if sign == 0:
        _drop(basis, side, place, second.size - 1, goal[side])
    if partner_sign == 0:
        _drop(basis, other, partner_place, first.size - 1, goal[other])
    basis.rank[0] = first.size - (partner_sign == 0)
    return True


@register_jitable
def _relation(basis: Basis, side: int, atom: int, sign: float) -> tuple[int, Array]:
    """A blocking atom's place, and the change of the other side's values that it frees."""
    k = basis.rank[0]
    vector = np.empty(k)
    if sign != 0:
        for i in range(k):
            vector[i] = basis.gram[atom, basis.members[side, i]]
        return k, _solve(basis, 1 - side, vector)
    place = 0
    while basis.members[side, place] != atom:
        place += 1
    for i in range(k):
        vector[i] = basis.inverse[place, i] if side == 0 else basis.inverse[i, place]
    return place, vector


@register_jitable
def _eliminate(inverse: Array, k: int, rows: Array, columns: Array, pivot: float) -> None:
    """Border the inverse with zeros, and subtract rows · columnsᵀ / pivot."""
    for i in range(k + 1):
        inverse[i, k] = inverse[k, i] = 0.0
    for i in range(rows.size):
        add_multiple(inverse[i, : columns.size], -rows[i] / pivot, columns)


@register_jitable
def _drop(basis: Basis, side: int, place: int, last: int, goal: Array) -> None:
    """Take one side's member at `place` out of the goal, and move its `last` one there."""
    inverse, members = basis.inverse, basis.members[side]
    atom = members[place]
    add_multiple(goal[FIELD], (2 * side - 1) * goal[VALUES, atom], basis.gram[atom])
    goal[VALUES, atom], members[place] = 0.0, members[last]
    for i in range(basis.rank[0] + 1):
        if side == 0:
            inverse[place, i] = inverse[last, i]
        else:
            inverse[i, place] = inverse[i, last]
