"""Basis pursuit and its relatives for an explicit matrix, as the lasso at the right multiple.

While the support and signs stay the same, the lasso's solution and residual are linear in
the multiple of its weights. So each solve says which multiple would meet the goal, or what the
limit at zero is, and the search ends once the support holds there.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from sparse_recover.arrays import Array, length
from sparse_recover.solvers.explicit.active_set import EXACT_FIT, ROUNDING
from sparse_recover.solvers.explicit.factor import solve_lower, solve_upper
from sparse_recover.solvers.explicit.lasso import LassoSolver
from sparse_recover.solvers.explicit.working_set import paced

# Bisection alone pins the multiple down to rounding in fewer solves than this.
_MOST_SOLVES = 200
# Fitting noise raises the objective by up to this multiple of the noise's share of the data.
_ROUNDING_COST = 20
# Rounding turns a column this far out of the span of those that it depends on.
_ROUNDED_COSINE = 1e-5


class _Segment(NamedTuple):
    """At multiple t the members are fit − t·shrinkage, and the residual is rest + t·dual.

    The weighted ℓ1 norm is cost − t·‖dual‖².
    """

    fit: Array
    shrinkage: Array
    rest: Array
    dual: Array
    cost: float


# From a segment's ‖rest‖, ‖dual‖ and cost, the multiple that meets the goal: zero if none is
# small enough, and infinite if none is large enough.
_Goal = Callable[[float, float, float], float]
Pairs = Iterator[tuple[Array, Array]]


def pursuit_iterates(
    A: Any, y: Array, radius: float, weights: Array, nonneg: bool, rounding: float = 0.0
) -> Pairs:
    """Yield (x, ν) on the way to the least Σ weights·|x| with ‖Ax − y‖ ≤ radius.

    At the end −Aᵀν is a subgradient of the objective. If no x meets the constraint, the
    last one has the least residual. A residual within the data's `rounding` counts as none.
    """

    def goal(misfit: float, slope: float, _: float) -> float:
        return math.sqrt(max(radius - misfit, 0) * (radius + misfit)) / slope if slope else 0.0

    if length(y) <= radius:
        return iter([(np.zeros(A.shape[1]), np.zeros(len(y)))])
    return _Search(LassoSolver(A, y, weights, nonneg), goal, radius, rounding).iterates()


def root_lasso_iterates(A: Any, y: Array, weights: Array, nonneg: bool) -> Pairs:
    """The same for the least ‖Ax − y‖ + Σ weights·|x|."""

    def goal(misfit: float, slope: float, _: float) -> float:
        return misfit / math.sqrt(1 - slope**2) if slope < 1 else math.inf

    return _Search(LassoSolver(A, y, weights, nonneg), goal).iterates()


def budget_iterates(A: Any, y: Array, budget: float, weights: Array) -> Pairs:
    """Yield (x, Ax − y) on the way to the least ‖Ax − y‖ with Σ weights·|x| ≤ budget."""

    def goal(_: float, slope: float, cost: float) -> float:
        return max(cost - budget, 0) / slope**2 if slope else 0.0

    for x, _ in _Search(solver := LassoSolver(A, y, weights, False), goal).iterates():
        yield x, solver.working.A @ x - y


class _Search:
    """Looks for the multiple that meets `goal`. The residual need not fall below `least`."""

    def __init__(
        self, solver: LassoSolver, goal: _Goal, least: float = 0.0, rounding: float = 0.0
    ) -> None:
        self.solver, self.goal, self.least = solver, goal, least
        self.rounding = rounding
        self.scale = solver.stride * (solver.entry_scale(solver.correlations) or 1.0)
        self.answer: tuple[Array, Array] | None = None

    def iterates(self) -> Pairs:
        for _ in itertools.chain(paced(self.rounds()), [None]):
            yield self.answer or (self.solver.solution(), self.solver.residual / -self.scale)

    def rounds(self) -> Iterator[int]:
        solver = self.solver
        low, high, signs = 0.0, math.inf, np.empty(0)
        for _ in range(_MOST_SOLVES):
            scale = self.scale
            yield from solver.rounds(scale)
            if not solver.is_optimal:
                return
            segment = _segment(solver)
            dust = EXACT_FIT * solver.y_norm
            misfit, slope = length(segment.rest), length(segment.dual)
            unchanged, signs = np.array_equal(signs, solver.signs), solver.signs.copy()
            target = self.goal(misfit, slope, segment.cost)
            low, high = (low, scale) if target < scale else (scale, high)
            if target:
                if abs(target - scale) <= 1e-9 * scale or high - low <= ROUNDING * low:
                    target = min(target, high)
                    multiplier = -segment.dual - segment.rest / target
                    self.answer = _point(solver, segment, target, dust), multiplier
                    return
                target = min(max(target, solver.stride * scale), scale / solver.stride)
            else:
                entry = solver.entry_scale(_unexplained(solver, segment)) if unchanged else scale
                if is_noise := self._is_rounding(segment, misfit):
                    dust += min(misfit, self.rounding / 4)
                is_fitted = is_noise or misfit <= self.least or entry == 0
                if is_fitted and _holds_at_zero(solver, segment, dust):
                    self.answer = _point(solver, segment, 0.0, dust), -segment.dual
                    return
                target = solver.stride * min(scale, entry or scale)
            self.scale = target if low < target < high else math.sqrt(low * high)

    def _is_rounding(self, segment: _Segment, misfit: float) -> bool:
        """Whether the residual is within the data's rounding, and would cost little to fit."""
        if not 0 < misfit <= self.rounding:
            return False
        pulls = _unexplained(self.solver, segment)
        entry = self.solver.entry_scale(pulls * (np.abs(pulls) > _ROUNDED_COSINE * misfit))
        allowed = _ROUNDING_COST * self.rounding / self.solver.y_norm * segment.cost
        return entry == 0 or misfit**2 / entry <= allowed


def _segment(solver: LassoSolver) -> _Segment:
    R, Q, z, rest, _, _ = solver.factor
    members, working = solver.members, solver.working
    prices = solver.weights[working.columns[members]] * solver.signs[members]
    pull = prices.copy()
    solve_lower(R, pull)
    fit, shrinkage = z[: members.size].copy(), pull.copy()
    solve_upper(R, fit)
    solve_upper(R, shrinkage)
    if solver.has_q:
        return _Segment(fit, shrinkage, rest, pull @ Q[: members.size], float(prices @ fit))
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
    return _Segment(fit, shrinkage, rest, shrinkage @ atoms, float(prices @ fit))


def _unexplained(solver: LassoSolver, segment: _Segment) -> Array:
    """The columns' correlations with the least-squares residual, zero where only rounding."""
    correlations = solver.working.correlations(segment.rest)
    return correlations * (np.abs(correlations) > 10 * ROUNDING * length(segment.rest))


def _holds_at_zero(solver: LassoSolver, segment: _Segment, dust: float) -> bool:
    """Whether the least-squares fit keeps the members' signs, up to rounding."""
    members = solver.members
    signed = solver.nonneg | (solver.weights[solver.working.columns[members]] > 0)
    return not (signed & (solver.signs[members] * segment.fit < -dust)).any()


def _point(solver: LassoSolver, segment: _Segment, scale: float, dust: float) -> Array:
    values = segment.fit - scale * segment.shrinkage
    x = np.zeros(solver.x.size)
    x[solver.members] = values * ((values if solver.nonneg else np.abs(values)) > dust)
    return solver.working.spread(x)
