"""Regression with any separable penalty, by extrapolated block descent on a working set."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from sparse_recover.arrays import Array, inner, is_complex, length, real_view
from sparse_recover.solvers.explicit.block_sweeps import Penalty, curvatures, sweep
from sparse_recover.solvers.explicit.columns import Atoms, Columns
from sparse_recover.solvers.explicit.penalty_scale import PenaltyScale
from sparse_recover.solvers.explicit.working_set import MOST_ENTRIES, WORK_PER_ITERATE
from sparse_recover.solvers.functions.groups import clip_groups

_LEAST_GROWTH = 100
# Anderson's extrapolation follows this many sweeps.
_BATCH = 5
# While columns still join, a solve has only to cut the worst violation to this share.
_ROUGH = 0.1
# A column is near joining if its pull is within this share of its weight.
_NEAR = 0.02
# Needing more sweeps than this shows conditioning that other methods bear better.
_PATIENCE, _LEAST_WORK = 4000, 10_000_000
_ROUNDING = 1e-15
# A penalty's scale changes by at most this factor in a round, and by the second in all.
_STRIDE, _FURTHEST = 4.0, 1e6
# While that scale is sought, a solve need only be this much nearer than its next change.
_LOOSE = 0.1
# Past this share of the rows, a support takes more sweeps than other methods take steps.
_FULLEST = 0.6


class Descent:
    """Minimises loss(Ax − y) + penalty(x), for a loss that is ½|r|² up to `knee`, then linear.

    Entry j of x goes with column `places[j]`. `correlate` applies Aᴴ, in that order. With a
    `search`, the loss is divided by the `scale` that it finds, and there may be no ridge.
    """

    def __init__(
        self,
        columns: Columns,
        places: Array,
        correlate: Callable[[Array], Array],
        penalty: Penalty,
        knee: float,
        search: PenaltyScale | None = None,
    ) -> None:
        self._columns, self._places, self._correlate = columns, places, correlate
        self.penalty, self._knee = penalty, knee
        self._sizes = np.diff(penalty.edges)
        self._limits = penalty.group_weights + np.maximum.reduceat(
            penalty.weights, penalty.edges[:-1]
        )
        self._least_held = np.where(penalty.lower == 0, -np.inf, -penalty.weights)
        self._most_held = np.where(penalty.upper == 0, np.inf, penalty.weights)
        self._search, self.scale, self._change = search, 1.0, 1.0
        self._sweeps, self._work, self._most_work = 0, 0, math.inf
        if search is not None and (entries := columns.dense_entries(places.size)):
            # The other methods would by then have decomposed the matrix.
            self._most_work = max(_LEAST_WORK, 2 * entries * min(columns.rows, places.size))

    @property
    def _is_spent(self) -> bool:
        return self._sweeps >= _PATIENCE or self._work >= self._most_work

    def iterates(self, x: Array, residual: Array, accuracy: float) -> Iterator[bool]:
        """Improve `x`, pausing at each tenfold gain past `accuracy` and after long work.

        Yields which it was. `slope` is then the loss's gradient, and `pull` is −Aᴴ of that.
        """
        self.x, self._residual = x, residual[self._columns.order]
        reached, work = math.inf, 0
        self._measure()
        first_scale = self.scale
        if self._search is not None and not (first_scale := self._start_search()):
            return
        while True:
            is_active = group_norms(self.x, self.penalty) > 0
            excess = self._excess(self.pull, is_active)
            new = np.flatnonzero(excess > accuracy * self._limits)
            is_settled = reached <= accuracy and not self._limits[new].any()
            if is_settled or work >= WORK_PER_ITERATE or self._is_spent:
                yield is_settled
                work, accuracy = 0, accuracy / 10 if is_settled else accuracy
            active = np.flatnonzero(is_active)
            growth = max(math.ceil(_LEAST_GROWTH / self._sizes.mean() ** 0.5), 2 * active.size)
            if is_crowded := new.size > growth:
                new = new[np.argpartition(excess[new], -growth)[-growth:]]
            violation = (excess[new] / (excess[new] + self._limits[new])).max(initial=0)
            is_rough = is_crowded or 10 * new.size > active.size
            target = max(accuracy, _ROUGH * violation if is_rough else 0)
            if not is_rough:
                # One that joined after an accurate solve would cost another.
                near = np.flatnonzero(self._excess((1 + _NEAR) * self.pull, is_active) > 0)
                new = near if near.size <= growth else new
            groups = np.sort(np.concatenate([active, new]))
            if accuracy < _ROUNDING or self._is_spent or not self._fits(groups):
                return
            is_far = not 1 / _FURTHEST < self.scale / first_scale < _FURTHEST
            if self._search is not None and (is_far or self._is_full(active.size)):
                yield False
                return
            reached, spent = self._solve(groups, target)
            work += spent
            self._measure()

    def _measure(self) -> None:
        order, self._residual = self._columns.order, self._columns.centred(self._residual)
        self.slope = np.empty(order.size, self._residual.dtype)
        self.slope[order] = self._loss_slope(self._residual[: order.size]) / self.scale
        self.pull = -self._correlate(self.slope)

    def _start_search(self) -> float:
        """Take the scale that suits x, or one a stride below that if x is zero."""
        ratios = group_norms(self.pull, self.penalty) / np.where(self._limits, self._limits, np.inf)
        if scale := float(ratios.max()) / (1 if self.x.any() else _STRIDE):
            self.scale, self.slope, self.pull = scale, self.slope / scale, self.pull / scale
        return scale

    def _excess(self, pull: Array, is_active: Array) -> Array:
        """How far the pull on each zero group exceeds what holds it there."""
        excess = group_norms(self.unresisted(pull), self.penalty) - self.penalty.group_weights
        return np.where(is_active, 0, excess)

    def unresisted(self, pull: Array) -> Array:
        """What is left of a pull on zero entries, once their own weights and bounds have acted."""
        if is_complex(pull):
            return pull - clip_groups(pull, 1, self.penalty.weights)
        return pull - np.minimum(np.maximum(pull, self._least_held), self._most_held)

    def _is_full(self, groups: int) -> bool:
        """A sparse matrix's sweeps stay cheaper than other methods' steps."""
        return self._columns.dense_entries(groups) > _FULLEST * self._columns.rows**2

    def _fits(self, groups: Array) -> bool:
        return self._columns.dense_entries(int(self._sizes[groups].sum())) <= MOST_ENTRIES

    def _solve(self, groups: Array, target: float) -> tuple[float, int]:
        """Sweep over the groups; return the accuracy reached, and the work."""
        p, edges = self.penalty, np.concatenate([[0], np.cumsum(self._sizes[groups])])
        entries = np.repeat(p.edges[groups] - edges[:-1], self._sizes[groups])
        entries += np.arange(edges[-1])
        part = Penalty._make(
            [*(values[entries] for values in p[:4]), edges, p.group_weights[groups]]
        )
        atoms = self._columns.take(self._places[entries])
        bounds = curvatures(atoms, part, np.zeros_like(self._residual))
        # With no weight to compare it to, a gradient counts against the largest possible.
        limits = self._limits[groups]
        units = np.where(limits > 0, limits, np.sqrt(bounds) * length(self.slope))
        sweep_to = partial(self._sweep, entries, atoms, part, bounds, units)
        if self._search is None:
            return sweep_to(target)
        low, high, work = self.scale / _STRIDE, self.scale * _STRIDE, 0
        while True:
            reached, spent = sweep_to(max(target, _LOOSE * min(abs(self._change), 1)))
            misfit = max(self._columns.product(self._residual, self._residual), 0) ** 0.5
            self._change = self._search.wanted_change(
                self.scale, misfit, _cost(part, self.x[entries])
            )
            reached, work = max(reached, abs(self._change)), work + spent
            if reached <= target or work >= WORK_PER_ITERATE or self._is_spent:
                return reached, work
            wanted = self.scale * math.exp(min(self._change, _STRIDE))
            self.scale = min(max(wanted, low), high)
            if self.scale != wanted:
                return reached, work

    def _sweep(
        self,
        entries: Array,
        atoms: Atoms,
        part: Penalty,
        bounds: Array,
        units: Array,
        target: float,
    ) -> tuple[float, int]:
        scale = self.scale
        part = part._replace(weights=scale * part.weights, group_weights=scale * part.group_weights)
        xs, residuals = (
            np.empty((_BATCH + 1, size), self.x.dtype)
            for size in (entries.size, self._residual.size)
        )
        xs[0], residuals[0], work = self.x[entries], self._residual, 0
        while True:
            reached = sweep(atoms, part, bounds, scale * units, self._knee, xs, residuals)
            spent = _BATCH * (atoms.values.size + self._columns.dense_entries(entries.size))
            self._sweeps, self._work, work = self._sweeps + _BATCH, self._work + spent, work + spent
            if reached <= target or work >= WORK_PER_ITERATE or self._is_spent:
                self.x[entries], self._residual = xs[-1], residuals[-1]
                return reached, work
            xs[0], residuals[0] = self._extrapolated(part, bounds, xs, residuals)

    def _extrapolated(
        self, part: Penalty, bounds: Array, xs: Array, residuals: Array
    ) -> tuple[Array, Array]:
        """The mix of the sweeps whose mix of moves is shortest, if it beats the last."""
        moves = np.diff(xs, axis=0) * np.repeat(np.sqrt(bounds), np.diff(part.edges))
        flat = real_view(moves).reshape(_BATCH, -1)
        gram = np.einsum("ij,kj->ik", flat, flat)
        mix = np.linalg.solve(gram / (gram.trace() or 1) + 1e-13 * np.eye(_BATCH), np.ones(_BATCH))
        # Taken from the last sweep, so that entries at a bound stay exactly there.
        last = xs[-1], residuals[-1]
        x, residual = (
            rows[-1] + np.einsum("i,ij->j", mix[:-1] / mix.sum(), rows[1:-1] - rows[-1])
            for rows in (xs, residuals)
        )
        is_inside = ((part.lower <= x.real) & (x.real <= part.upper)).all()
        is_better = is_inside and self._value(part, x, residual) < self._value(part, *last)
        return (x, residual) if is_better else last

    def _loss_slope(self, residual: Array) -> Array:
        return residual if math.isinf(self._knee) else residual.clip(-self._knee, self._knee)

    def _value(self, part: Penalty, x: Array, residual: Array) -> float:
        slope = self._loss_slope(residual)
        return self._columns.product(slope, residual - slope / 2) + _cost(part, x)


def _cost(penalty: Penalty, x: Array) -> float:
    size = np.abs(x)
    entries = inner(penalty.weights + penalty.ridges * size / 2, size)
    return entries + inner(penalty.group_weights, group_norms(x, penalty))


def group_norms(x: Array, penalty: Penalty) -> Array:
    if x.size == penalty.group_weights.size:
        return np.abs(x)
    return np.sqrt(np.add.reduceat(np.abs(x) ** 2, penalty.edges[:-1]))
