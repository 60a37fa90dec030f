"""Basis pursuit for an explicit matrix, as the lasso at the right multiple of the weights.

While the support and signs stay the same, the lasso's solution and residual are linear in
that multiple. So each solve says which multiple would meet the constraint, or what the
limit at zero is, and the search ends once the support holds there.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from sparse_recover.arrays import Array, length
from sparse_recover.solvers.explicit.active_set import EXACT_FIT, ROUNDING
from sparse_recover.solvers.explicit.factor import solve_lower, solve_upper
from sparse_recover.solvers.explicit.lasso import LassoSolver
from sparse_recover.solvers.explicit.working_set import paced

# Bisection alone pins the multiple down to rounding in fewer solves than this.
_MOST_SOLVES = 200


class _Segment(NamedTuple):
    """At multiple t the members are fit − t·shrinkage, and the residual is rest + t·dual."""

    fit: Array
    shrinkage: Array
    rest: Array
    dual: Array


def pursuit_iterates(
    A: Any, y: Array, radius: float, weights: Array, nonneg: bool
) -> Iterator[tuple[Array, Array]]:
    """Yield (x, ν) on the way to the least Σ weights·|x| with ‖Ax − y‖ ≤ radius.

    At the end −Aᵀν is a subgradient of the objective. If no x meets the constraint, the
    last one has the least residual.
    """
    if length(y) <= radius:
        yield np.zeros(A.shape[1]), np.zeros(len(y))
        return
    search = _Search(LassoSolver(A, y, weights, nonneg), radius)
    for _ in paced(search.rounds()):
        yield search.iterate()
    yield search.iterate()


class _Search:
    """Looks for the multiple of the weights at which the lasso's residual is `radius`."""

    def __init__(self, solver: LassoSolver, radius: float) -> None:
        self.solver, self.radius = solver, radius
        self.scale = solver.stride * (solver.entry_scale(solver.correlations) or 1.0)
        self.answer: tuple[Array, Array] | None = None

    def iterate(self) -> tuple[Array, Array]:
        return self.answer or (self.solver.solution(), self.solver.residual / -self.scale)

    def rounds(self) -> Iterator[int]:
        solver, radius = self.solver, self.radius
        low, high, signs = 0.0, math.inf, np.empty(0)
        for _ in range(_MOST_SOLVES):
            scale = self.scale
            yield from solver.rounds(scale)
            if not solver.is_optimal:
                return
            segment = _segment(solver)
            misfit, slope = length(segment.rest), length(segment.dual)
            unchanged, signs = np.array_equal(signs, solver.signs), solver.signs.copy()
            low, high = (
                (low, scale) if math.hypot(misfit, scale * slope) > radius else (scale, high)
            )
            if misfit < radius and slope > 0:
                target = math.sqrt((radius - misfit) * (radius + misfit)) / slope
                if abs(target - scale) <= 1e-9 * scale or high - low <= ROUNDING * low:
                    multiplier = -segment.dual - segment.rest / target
                    self.answer = _point(solver, segment, target), multiplier
                    return
                target = max(target, solver.stride * scale)
            else:
                entry = solver.entry_scale(_unexplained(solver, segment)) if unchanged else scale
                if (misfit <= radius or entry == 0) and _holds_at_zero(solver, segment):
                    self.answer = _point(solver, segment, 0.0), -segment.dual
                    return
                target = solver.stride * min(scale, entry or scale)
            self.scale = target if low < target < high else math.sqrt(low * high)


def _segment(solver: LassoSolver) -> _Segment:
    R, Q, z, rest, _, _ = solver.factor
    members, working = solver.members, solver.working
    pull = solver.weights[working.columns[members]] * solver.signs[members]
    solve_lower(R, pull)
    fit, shrinkage = z[: members.size].copy(), pull.copy()
    solve_upper(R, fit)
    solve_upper(R, shrinkage)
    if solver.has_q:
        return _Segment(fit, shrinkage, rest, pull @ Q[: members.size])
    # Refinement wins back the digits that the Gram matrix lost.
    atoms = working.atoms[members]
    rest = solver.y - fit @ atoms
    for _ in range(2):
        correction = atoms @ rest
        solve_lower(R, correction)
        solve_upper(R, correction)
        fit, rest = fit + correction, rest - correction @ atoms
    if length(rest) <= EXACT_FIT * solver.y_norm:
        rest[:] = 0
    return _Segment(fit, shrinkage, rest, shrinkage @ atoms)


def _unexplained(solver: LassoSolver, segment: _Segment) -> Array:
    """The columns' correlations with the least-squares residual, zero where only rounding."""
    correlations = solver.working.correlations(segment.rest)
    return correlations * (np.abs(correlations) > 10 * ROUNDING * length(segment.rest))


def _holds_at_zero(solver: LassoSolver, segment: _Segment) -> bool:
    """Whether the least-squares fit keeps the members' signs, up to rounding."""
    members = solver.members
    signed = solver.nonneg | (solver.weights[solver.working.columns[members]] > 0)
    return not (signed & (solver.signs[members] * segment.fit < -_dust(solver))).any()


def _dust(solver: LassoSolver) -> float:
    return EXACT_FIT * solver.y_norm


def _point(solver: LassoSolver, segment: _Segment, scale: float) -> Array:
    values = segment.fit - scale * segment.shrinkage
    x = np.zeros(solver.x.size)
    x[solver.members] = values * ((values if solver.nonneg else np.abs(values)) > _dust(solver))
    return solver.working.spread(x)
