"""SLOPE for an explicit matrix, by accelerated proximal steps on a working set's Gram matrix."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sparse_recover.arrays import Array, inner
from sparse_recover.operators.given import stored_matrix
from sparse_recover.solvers.explicit.working_set import (
    MOST_ENTRIES,
    WORK_PER_ITERATE,
    WorkingSet,
    padded,
)
from sparse_recover.solvers.form import Form, Point
from sparse_recover.solvers.functions import SortedNorm1, SumSquares
from sparse_recover.solvers.iterate import Iterate, Method, WarmStart

_LEAST_GROWTH = 100
# While columns still join, a solve has only to cut the gap to this share.
_ROUGH = 0.03
_BATCH = 5
# Needing more steps than this shows conditioning that the general algorithm bears better.
_PATIENCE = 1000
# Past this many entries, a Gram matrix must be quicker to read than a general step is to take.
_SMALL_GRAM = 500_000
# The curvature is that which the steps meet: it doubles when one overshoots, and else decays.
_DECAY = 0.95


def slope_steps(form: Form, tol: float) -> Method | None:
    if len(form.unknowns) != 1 or len(form.terms) != 2 or form.linear:
        return None
    penalty, data = sorted(form.terms, key=lambda term: not term.cuts_by_rank)
    f, g, y = penalty.function, data.function, data.offset
    if not (penalty.cuts_by_rank and isinstance(f, SortedNorm1) and isinstance(g, SumSquares)):
        return None
    if f.group > 1 or not f.weights.all() or penalty.is_complex or data.is_complex:
        return None
    if y is None or (A := stored_matrix(data.maps[0])) is None:
        return None

    def iterates(warm: WarmStart) -> Iterator[Iterate]:
        start = None if warm.point is None else warm.point.x[0]
        for x, residual, pull in _Slope(A, y, f.weights / g.curvature, start).answers(tol / 2):
            duals = {penalty: g.curvature * pull, data: -g.curvature * residual}
            point = Point([x], [duals[term] for term in form.terms])
            yield Iterate(lambda point=point: point)  # type: ignore[misc]

    return Method("proximal steps on a working set, for SLOPE on an explicit matrix", iterates)


class _Slope:
    """Minimises ½‖Ax − y‖² + the sorted norm. `x` holds the working columns' coefficients."""

    def __init__(self, A: Any, y: Array, weights: Array, start: Array | None) -> None:
        self._working, self._y, self._weights = WorkingSet(A, y), y, weights
        self._x, self._steps, self._curvature = np.zeros(0), 0, 0.0
        if start is not None:
            self._working.add(self._working.worst_outside(np.abs(start), len(y)))
            self._x = start[self._working.columns]

    def answers(self, tol: float) -> Iterator[tuple[Array, Array, Array]]:
        """(x, y − Ax, Aᵀ of that), at each tenfold gain past `tol` and after long work."""
        working, work = self._working, 0
        most_entries = min(max(_SMALL_GRAM, working.A.size), MOST_ENTRIES)
        while True:
            residual = self._y - (self._x * working.norms[working.columns]) @ working.atoms
            pull = working.correlations(residual) if working.size else working.with_y.copy()
            pull *= working.norms
            x = np.zeros(pull.size)
            x[working.columns] = self._x
            gap = _gap(SortedNorm1(self._weights), x, pull, inner(residual, residual))
            if gap <= tol or work >= WORK_PER_ITERATE or self._steps >= _PATIENCE:
                yield x, residual, pull
                tol, work = tol / 10 if gap <= tol else tol, 0
            growth = max(_LEAST_GROWTH, int(np.count_nonzero(x)))
            new = working.worst_outside(np.abs(pull) - self._threshold(pull), growth)
            is_full = (working.size + new.size) ** 2 > most_entries
            if is_full or self._steps >= _PATIENCE or not (gap and working.size + new.size):
                return
            working.add(new)
            work += working.round_work(new)
            work += self._solve(max(tol, _ROUGH * gap) if 20 * new.size > growth else tol)

    def _threshold(self, pull: Array) -> float:
        """The weight at the last rank that the largest pulls could together move off zero."""
        totals = np.cumsum(np.sort(np.abs(pull))[::-1] - self._weights)
        rank = max(int(totals.argmax()), int(np.count_nonzero(self._x)))
        return float(self._weights[min(rank, pull.size - 1)])

    def _solve(self, target: float) -> int:
        """FISTA with restarts, until the working set's own gap is `target`; return the work."""
        working, size = self._working, self._working.size
        norms, penalty = working.norms[working.columns], SortedNorm1(self._weights[:size])
        gram = working.gram()[:size, :size] * norms * norms[:, None]
        with_y, y_square = working.with_y[working.columns] * norms, inner(self._y, self._y)
        self._curvature = self._curvature or float(norms.max() ** 2)
        x = ahead = padded(self._x, size)
        pull = pull_ahead = with_y - gram @ x
        age = 0
        for count in range(1, max(_BATCH, WORK_PER_ITERATE // size**2) + 1):
            new = penalty.prox(ahead + pull_ahead / self._curvature, 1 / self._curvature)
            new_pull, step = with_y - gram @ new, new - ahead
            if step @ (pull_ahead - new_pull) > self._curvature * (step @ step):
                self._curvature *= 2
            else:
                self._curvature *= _DECAY
                age = age + 1 if step @ (move := new - x) > 0 else 0
                momentum = age / (age + 3)
                ahead, pull_ahead = new + momentum * move, new_pull + momentum * (new_pull - pull)
                x, pull = new, new_pull
            if count % _BATCH == 0 and (
                self._steps + count >= _PATIENCE
                or _gap(penalty, x, pull, y_square - x @ (with_y + pull)) <= target
            ):
                break
        self._x, self._steps = x, self._steps + count
        return count * size**2


def _gap(penalty: SortedNorm1, x: Array, pull: Array, square: float) -> float:
    """The relative duality gap, from the residual's correlations and its `square`."""
    share, cost = 1 / max(penalty.dual_gauge(pull), 1), penalty.value(x)
    excess = square * (1 - share) ** 2 / 2 + cost - share * (x @ pull)
    return max(excess, 0) / (square / 2 + cost) if square or cost else 0.0
