"""The lasso for an explicit matrix, by an active-set method on a growing working set."""

import math
from collections.abc import Generator, Iterator
from typing import Any

import numpy as np

from sparse_recover.arrays import Array, length
from sparse_recover.kernels import kernel
from sparse_recover.solvers.explicit.active_set import (
    ROUNDING,
    TIE,
    Lasso,
    coordinate_descent,
    improve,
)
from sparse_recover.solvers.explicit.factor import Factor
from sparse_recover.solvers.explicit.screen import Screen
from sparse_recover.solvers.explicit.working_set import (
    MOST_ENTRIES,
    WORK_PER_ITERATE,
    as_working_set,
    paced,
    padded,
    with_room,
)

# Up to this many entries, choosing columns costs more than working on them all.
_SMALL = 40_000
_LEAST_GROWTH = 100
# Small weights are approached in strides, which saves steps and keeps the working set small.
# A small problem takes longer ones, since its rounds cost more than its steps.
_FIRST_STRIDE, _STRIDE, _SMALL_STRIDE = 0.01, 0.2, 0.03
# Far more steps for each atom than any solve takes unless rounding makes it cycle.
_MOST_STEPS_PER_ATOM = 100


def lasso_iterates(
    A: Any, y: Array, weights: Array, nonneg: bool, start: Array | None = None
) -> Iterator[tuple[Array, Array]]:
    """Yield (x, Ax − y) on the way to the minimum of ½‖Ax − y‖² + Σ weights·|x|."""
    solver = LassoSolver(A, y, weights, nonneg, start)
    for _ in paced(solver.approach(1.0)):
        yield solver.solution(), -solver.residual
    yield solver.solution(), -solver.residual


class LassoSolver:
    """Solves the lasso at any multiples of `weights`, each from where the last one ended.

    Small problems keep an orthonormal basis Q of the active atoms. Larger ones work from
    the Gram matrix, and change to Q if that proves too inaccurate.
    """

    def __init__(
        self,
        A: Any,
        y: Array,
        weights: Array,
        nonneg: bool,
        start: Array | None = None,
        small: int = _SMALL,
    ) -> None:
        self.working = as_working_set(A, y)
        self._screen = Screen(self.working, one_sided=nonneg)
        self.y, self.y_norm, self.nonneg = y, length(y), bool(nonneg)
        self.weights = weights * self.working.inverse_norms
        self.x, self.signs = np.zeros(0), np.zeros(0)
        self.is_small = self.working.has_unit_atoms and math.prod(A.shape) <= small
        self.stride = _SMALL_STRIDE if self.is_small else _STRIDE
        self._start_factor(with_q=self.is_small)
        if self.is_small:
            self._add(np.flatnonzero(self.working.norms))
        self.residual, self.is_optimal = np.array(y), False
        self.correlations = self.working.with_y
        if start is not None:
            start = np.maximum(start, 0) if nonneg else start
            # A dense start would bring in every column.
            self._add(self.working.worst_outside(np.abs(start) * self.working.norms, len(y)))
            self.x = (start * self.working.norms)[self.working.columns]
            self.residual = y - self.x @ self.working.atoms
            self.correlations = self.working.correlations(self.residual)

    @property
    def has_q(self) -> bool:
        return self.factor.rest.size > 0

    @property
    def members(self) -> Array:
        """The active atoms, in the factor's order."""
        return self.factor.members[: self.factor.rank[0]]

    def solution(self) -> Array:
        # At a tie, a member's coefficient can be zero but for rounding.
        return self.working.spread(self.x * (np.abs(self.x) > 1e-15 * self.y_norm))

    def strength(self, correlations: Array) -> Array:
        """How strongly each correlation pulls a coefficient away from zero."""
        return correlations if self.nonneg else np.abs(correlations)

    def entry_scale(self, correlations: Array) -> float:
        """The multiple of the weights below which one of `correlations` exceeds its weight."""
        penalised = self.weights > 0
        ratios = self.strength(correlations[penalised]) / self.weights[penalised]
        return float(ratios.max(initial=0.0))

    def approach(self, scale: float) -> Iterator[int]:
        """`rounds`, by way of larger multiples if `scale` is far below the present one."""
        stage = _FIRST_STRIDE * self.entry_scale(self.correlations)
        while stage > scale / self.stride:
            before = self.signs.copy()
            yield from self.rounds(stage)
            if np.array_equal(before, self.signs) or not self.is_optimal:
                break
            stage *= self.stride
        yield from self.rounds(scale)

    def rounds(self, scale: float) -> Iterator[int]:
        """Solve at `scale`, yielding the work of each round. `is_optimal` says how it ended."""
        weights = scale * self.weights
        new = self._violators(weights)
        active = self.members.size
        # Descent and a new factor beat many single steps, unless the support is nearly a basis.
        suits_descent = self.working.has_unit_atoms and not self.has_q
        if suits_descent and active <= min(len(self.y) // 2, 8 * max(0, new.size - 30)):
            self._start_factor(with_q=False)
            new = yield from self._rough_rounds(weights, new)
        self.is_optimal = False
        while self._fits(new.size, self.has_q):
            self._add(new)
            settled = yield from self._settle(weights)
            if not self.is_small:
                self.correlations = self._screen.correlations(self.residual, weights)
                yield self.working.round_work(new)
                new = self._violators(weights)
            if settled and new.size:
                continue
            can_switch = not self.has_q and self._fits(0, with_q=True)
            if not can_switch or (settled and self._is_accurate(weights)):
                self.is_optimal = settled
                return
            self._start_factor(with_q=True)

    def _rough_rounds(self, weights: Array, new: Array) -> Generator[int, None, Array]:
        """Find most of the support by coordinate descent; return the columns still wanted."""
        while new.size > np.count_nonzero(self.x) // 20 and self._fits(new.size, with_q=False):
            self._add(new)
            excess = self.strength(self.correlations[new]) - weights[new]
            work = coordinate_descent(
                self._restricted(weights), self.x, 0.03 * excess.max(), WORK_PER_ITERATE
            )
            self.residual = self.y - self.x @ self.working.atoms
            self.correlations = self._screen.correlations(self.residual, weights)
            yield work + self.working.round_work(new)
            new = self._violators(weights)
            # Past this, descent crawls and leaves many more non-zeros than the optimum has.
            if np.count_nonzero(self.x) > 0.9 * len(self.y):
                break
        return new

    def _settle(self, weights: Array) -> Generator[int, None, bool]:
        """Solve on the working set, and say whether that succeeded."""
        self._enlarge_factor()
        lasso, size, rows = self._restricted(weights), self.x.size, len(self.y)
        work_left = _MOST_STEPS_PER_ATOM * (size + 1) ** 2 * 8 * (rows if self.has_q else size + 1)
        while True:
            self.residual = np.empty(rows)
            budget = min(work_left, WORK_PER_ITERATE)
            settled, work = improve(lasso, self.factor, self.x, self.signs, self.residual, budget)
            if not (settled and self.has_q):
                self.residual = self.y - self.x @ self.working.atoms
            yield work
            work_left -= work
            if settled or work_left <= 0:
                return settled

    def _noise(self) -> float:
        """The rounding error of a correlation with the residual."""
        terms = length(self.residual) if self.has_q else self.y_norm + np.abs(self.x).sum()
        return ROUNDING * terms

    def _violators(self, weights: Array) -> Array:
        if self.is_small:
            return np.empty(0, np.intp)
        excess = _excess(self.correlations, weights, self._noise(), self.nonneg)
        most = max(_LEAST_GROWTH, int(np.count_nonzero(self.x)) // 2)
        return self.working.worst_outside(excess, most)

    def _is_accurate(self, weights: Array) -> bool:
        """Whether the true correlations confirm what the Gram matrix gave."""
        arrays = (self.working.columns, self.correlations, weights, self.signs)
        return _is_stationary(*arrays, length(self.residual), self.nonneg)

    def _restricted(self, weights: Array) -> Lasso:
        if not self.has_q:
            data = self.working.gram()
        else:
            data = self.working.atoms.toarray() if self.working.is_sparse else self.working.atoms
        columns = self.working.columns
        return Lasso(data, self.working.with_y[columns], weights[columns], self.nonneg, self.y_norm)

    def _fits(self, more: int, with_q: bool) -> bool:
        size = self.x.size + more
        return size * (len(self.y) if with_q else size) <= MOST_ENTRIES

    def _add(self, new: Array) -> None:
        if new.size:
            self.working.add(new)
            self.x, self.signs = (padded(a, self.working.size) for a in (self.x, self.signs))

    def _start_factor(self, with_q: bool) -> None:
        rest = np.array(self.y) if with_q else np.empty(0)
        R, Q = np.empty((0, 0)), np.empty((0, rest.size))
        self.factor = Factor(R, Q, np.empty(0), rest, np.empty(0, np.intp), np.zeros(1, np.intp))
        self.signs[:] = 0

    def _enlarge_factor(self) -> None:
        R, Q, z, rest, members, rank = self.factor
        # One spare row holds the atom being tried.
        room = min(self.x.size, len(self.y)) + 1
        if room > z.size:
            R, Q = with_room(R, room), with_room(Q, room, rest.size)
            self.factor = Factor(R, Q, padded(z, room), rest, padded(members, room), rank)


@kernel
def _excess(correlations: Array, weights: Array, noise: float, nonneg: bool) -> Array:
    excess = np.empty(weights.size)
    for j in range(excess.size):
        strength = correlations[j] if nonneg else abs(correlations[j])
        excess[j] = strength - weights[j] * (1 + TIE) - noise
    return excess


@kernel
def _is_stationary(
    columns: Array, correlations: Array, weights: Array, signs: Array, misfit: float, nonneg: bool
) -> bool:
    for k in range(columns.size):
        pull, weight = correlations[columns[k]], weights[columns[k]]
        strength = pull if nonneg else abs(pull)
        error = abs(pull - signs[k] * weight) if signs[k] else strength - weight
        if not error <= 1e-9 * (weight if weight > 0 else misfit):
            return False
    return True
