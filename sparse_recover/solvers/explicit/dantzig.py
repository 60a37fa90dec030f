"""The Dantzig selector for an explicit matrix, by the simplex method on a growing working set."""

from collections.abc import Generator, Iterator
from typing import Any

import numpy as np

from sparse_recover.arrays import Array
from sparse_recover.solvers.explicit.active_set import TIE
from sparse_recover.solvers.explicit.simplex import (
    FIELD,
    INFEASIBLE,
    LIMITS,
    OPTIMAL,
    UNFINISHED,
    VALUES,
    Basis,
    pivot_towards,
    refine,
)
from sparse_recover.solvers.explicit.working_set import (
    MOST_ENTRIES,
    WORK_PER_ITERATE,
    as_working_set,
    paced,
    with_room,
)

_LEAST_GROWTH = 40
_MOST_PIVOTS_PER_ATOM = 30
_NUDGE = 1e-5
# The Gram matrix squares the condition number. If rounding derails the method, it starts
# again and ignores more.
_ROUNDINGS = (1e-14, 1e-12, 1e-10, 1e-8)


def dantzig_iterates(
    A: Any, y: Any, bounds: Array, weights: Array, nonneg: bool, start: Array | None = None
) -> Iterator[tuple[Array, Array]]:
    """Yield (x, u) on the way to the least Σ weights·|x| with |Aᵀ(Ax − y)| ≤ bounds.

    At the end −AᵀAu is a subgradient of the objective. `start` seeds the working set.
    """
    solver = DantzigSolver(A, y, bounds, weights, nonneg)
    if start is not None:
        solver.add(solver.working.worst_outside(np.abs(start) * solver.working.norms, A.shape[0]))
    for _ in paced(solver.rounds(1.0)):
        yield solver.solution(), solver.multiplier()
    yield solver.solution(), solver.multiplier()


class DantzigSolver:
    """Solves at any multiples of `bounds`, each from the basis where the last one ended.

    A column joins the working set, as a variable and as a constraint, once it breaks either
    its bound or the dual's.
    """

    def __init__(self, A: Any, y: Any, bounds: Array, weights: Array, nonneg: bool) -> None:
        self.working, self.rows, self.nonneg = as_working_set(A, y), A.shape[0], bool(nonneg)
        self.bounds, self.weights = (a * self.working.inverse_norms for a in (bounds, weights))
        self.limits = np.stack([self.bounds, self.weights])
        self.values, self.signs = np.zeros((2, 0)), np.zeros((2, 0))
        self.members, self.rank = np.zeros((2, 1), np.intp), np.zeros(1, np.intp)
        self.inverse = np.empty((1, 1))
        self.is_optimal = False
        self._restart(_ROUNDINGS[0])
        self._random = np.random.default_rng(0)
        positive = self.weights[self.weights > 0]
        self._units = np.array(
            [[np.abs(self.working.with_y).max()], [positive.min() if positive.size else 1.0]]
        )

    def solution(self) -> Array:
        x = self.values[0].copy()
        active, tight = self.members[:, : self.rank[0]]
        is_dust = self.signs[0, active] * x[active] <= self._noise()[0]
        if is_dust.any():
            # These are zero but for rounding. The rest take over what they did for the bounds.
            block = self.working.gram()[np.ix_(tight, active)]
            lost = block[:, is_dust] @ x[active[is_dust]]
            x[active[~is_dust]] += np.linalg.lstsq(block[:, ~is_dust], lost)[0]
        return self.working.spread(x * (self.signs[0] * x > self._noise()[0]))

    def multiplier(self) -> Array:
        return self.working.spread(self.values[1])

    def add(self, new: Array) -> None:
        if new.size:
            self.working.add(new)
            more = np.zeros((2, new.size))
            self.values, self.signs = np.hstack([self.values, more]), np.hstack([self.signs, more])
            self.members = np.hstack([self.members, more.astype(np.intp)])
            self.inverse = with_room(self.inverse, self.working.size + 1)

    def rounds(self, scale: float) -> Iterator[int]:
        """Solve at `scale`, yielding the work of each round. `is_optimal` says how it ended."""
        limits = np.stack([scale * self.bounds, self.weights])
        status = yield from self._attempt(limits)
        for rounding in _ROUNDINGS:
            if status == UNFINISHED and rounding > self.rounding and self._fits(_LEAST_GROWTH):
                self._restart(rounding)
                status = yield from self._attempt(limits)
        self.is_optimal = status == OPTIMAL

    def _restart(self, rounding: float) -> None:
        self.rounding = rounding
        self.values[:], self.signs[:], self.rank[0] = 0, 0, 0
        self.fields = np.stack([-self.working.with_y, np.zeros_like(self.working.with_y)])

    def _attempt(self, limits: Array) -> Generator[int, None, int]:
        new = self._violators(limits)
        while self._fits(new.size):
            self.add(new)
            ray = np.zeros((3, self.working.size))
            status = yield from self._settle(limits[:, self.working.columns], ray)
            if status == UNFINISHED or (status == INFEASIBLE and not self.nonneg):
                self._restart(self.rounding)
                break
            self.limits = limits
            yield self.working.round_work(new)
            fit, dual = self.values @ self.working.atoms
            self.fields = self.working.correlations(np.stack([fit, -dual]))
            self.fields[0] -= self.working.with_y
            if status == INFEASIBLE:
                relief = -self.working.correlations(ray[VALUES] @ self.working.atoms)
                new = self.working.worst_outside(relief, _LEAST_GROWTH)
            else:
                new = self._violators(limits)
            if new.size == 0:
                return status
        return UNFINISHED

    def _fits(self, more: int) -> bool:
        return (self.working.size + more) ** 2 <= MOST_ENTRIES

    def _violators(self, limits: Array) -> Array:
        excess = self._strength(self.fields) - limits * (1 + TIE) - self._noise()
        most = max(_LEAST_GROWTH, self.rank[0] // 2)
        return np.union1d(*(self.working.worst_outside(side, most) for side in excess))

    def _noise(self) -> Array:
        return self.rounding * np.abs(self.values).sum(axis=1, keepdims=True)

    def _strength(self, fields: Array) -> Array:
        strength = np.abs(fields)
        if self.nonneg:
            strength[1] = fields[1]
        return strength

    def _settle(self, limits: Array, ray: Array) -> Generator[int, None, int]:
        size, gram = self.working.size, self.working.gram()
        basis = Basis(
            gram, self.inverse, self.members, self.signs, self.rank, self.nonneg, self.rounding
        )
        point, goal = self._starting_point(), self._goal(basis, limits)
        pivots = 5 + min(size, WORK_PER_ITERATE // (1 + 4 * size * min(size, self.rows)))
        for _ in range(2 + _MOST_PIVOTS_PER_ATOM * size // pivots):
            before = self.signs.copy()
            status = pivot_towards(basis, point, goal, ray, pivots)
            if not np.isfinite(goal).all() or self.rank[0] > self.rows:
                break
            self.values = goal[:, VALUES].copy()
            if status != UNFINISHED and np.array_equal(before, self.signs):
                return status
            # Updates gather rounding, so only a fresh inverse may have the last word.
            k = int(self.rank[0])
            try:
                self.inverse[:k, :k] = np.linalg.inv(gram[np.ix_(*self.members[::-1, :k])])
            except np.linalg.LinAlgError:
                break
            goal = self._goal(basis, limits)
            yield k * (4 * size * pivots if status == UNFINISHED else k * k)
        return UNFINISHED

    def _goal(self, basis: Basis, limits: Array) -> Array:
        goal = np.zeros((2, 3, self.working.size))
        goal[0, FIELD], goal[:, LIMITS] = -self.working.with_y[self.working.columns], limits
        for side in (0, 1, 0, 1):
            refine(basis, side, goal[side])
        return goal

    def _starting_point(self) -> Array:
        """The last solution, with limits widened and values nudged to leave no tie or breach."""
        fields, limits = (a[:, self.working.columns] for a in (self.fields, self.limits))
        breach = (self._strength(fields) - limits).max(axis=1, keepdims=True, initial=0.0)
        jitter = self._random.uniform(1, 1.1, (2, *limits.shape))
        limits = limits + jitter[0] * (breach + _NUDGE * (limits + self._units))
        fields = np.where(self.signs[::-1] == 0, fields, self.signs[::-1] * limits)
        values = self.signs * (np.abs(self.values) + jitter[1] * _NUDGE * self._units)
        return np.ascontiguousarray(np.stack([values, fields, limits], axis=1))
