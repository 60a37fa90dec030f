"""Local search by adding, dropping and swapping columns, for designs of any width.

Moves are made within a pool of a few hundred promising columns. A pass over the whole design
then scores every possible move and refills the pool, until no move anywhere helps.
"""

from collections.abc import Generator, Iterator

import numpy as np

from sparse_recover.arrays import Array
from sparse_recover.solvers.subset.design import (
    MOST_ENTRIES,
    Design,
    lengths,
    prepare,
    require_columns,
    require_room,
)
from sparse_recover.solvers.subset.fit import Fit, gains_from
from sparse_recover.solvers.subset.greedy import grow
from sparse_recover.solvers.subset.moves import Steps, best_swaps, descend, escape, improves
from sparse_recover.solvers.subset.problem import Incumbent, SubsetProblem, best_so_far

_POOL = 192
# The multiplications in one block of a pass over the design.
_BLOCK_WORK = 2**30


def swap_search(problem: SubsetProblem) -> Iterator[Incumbent]:
    """End at a subset that no single addition, removal or swap improves.

    Under sign constraints, only the most promising move of each kind is tried.
    """

    def steps() -> Iterator[Incumbent | None]:
        require_columns(problem)
        for fit in search((yield from prepare(problem)), thorough=True):
            yield None if fit is None else fit.incumbent()

    return best_so_far(problem, steps())


def search(design: Design, *, thorough: bool) -> Iterator[Fit | None]:
    """Feasible fits on pools of the design's columns, with None for a pause.

    Unless `thorough`, stop at the first subset that is a local minimum within its pool.
    """
    if design.scales.size <= 2 * _POOL:
        fit = yield from _pooled(design, design.indices, None)
        if thorough:
            yield from escape(fit)
        return
    scan = _Scan(design)
    fit = yield from _pooled(design, _promising(design, abs(scan.initial), None), None)
    # While many columns are still coming in, correlations alone are a good enough guide.
    fresh = fit.size
    while fresh > fit.size // 4:
        before, scores = fit, abs(design.correlate(fit.residual))
        fit = yield from _pooled(design, _promising(design, scores, fit), fit)
        fresh = np.setdiff1d(fit.indices, before.indices).size
    while thorough:
        before, scores = fit, (yield from scan.scores(fit))
        fit = yield from _pooled(design, _promising(design, scores, fit), fit)
        if not improves(fit.value, before):
            fit = yield from escape(fit)
            thorough = improves(fit.value, before)


def _promising(design: Design, scores: Array, fit: Fit | None) -> Array:
    """The columns of the next pool, in order."""
    held = np.union1d(
        np.flatnonzero(~design.counted), design.indices[:0] if fit is None else fit.indices
    )
    extra = min(_POOL + held.size, 1 + MOST_ENTRIES // (4 * design.y.size), scores.size)
    return np.union1d(held, np.argpartition(scores, -extra)[-extra:])


def _pooled(design: Design, columns: Array, start: Fit | None) -> Steps:
    """A local minimum within a pool of `columns`."""
    pool = yield from design.restricted(columns)
    if start is None:
        best = yield from Fit.empty(pool, overlaps=True).extended()
    else:
        best = start.moved_to(pool)
    yield best
    for fit in grow(best, Fit.gains):
        best = fit if fit.value < best.value else best
        yield fit
    return (yield from descend(best))


class _Scan:
    """Scores the moves into a fit from the whole design, multiplying only by its new columns."""

    def __init__(self, design: Design) -> None:
        self.design = design
        self.initial = design.correlate(design.y)
        self._gram_rows: dict[int, Array] = {}

    def scores(self, fit: Fit) -> Generator[None, None, Array]:
        """For each column, minus the objective after its best move."""
        design, problem = self.design, self.design.problem
        gram = yield from self._gram(fit)
        overlaps, correlations = fit.weights @ gram, self.initial - fit.coefficients @ gram
        remainders = (design.scales > 0) - lengths(overlaps) ** 2
        yield
        gains, _ = best_swaps(fit, design, overlaps, correlations, remainders)
        values = problem.objective(fit.size, fit.squared_error - gains)
        if fit.size < problem.k:
            errors = fit.squared_error - gains_from(design, correlations, remainders)
            values = np.minimum(values, problem.objective(fit.size + 1, errors))
        values[fit.indices] = np.inf
        return -values

    def _gram(self, fit: Fit) -> Generator[None, None, Array]:
        design, rows = self.design, self._gram_rows
        count = design.scales.size
        require_room(fit.support.size, count)
        missing = [j for j in fit.support if fit.design.indices[j] not in rows]
        step = max(8, _BLOCK_WORK // (count * design.y.size)) if design.is_explicit else 1
        for start in range(0, len(missing), step):
            block = missing[start : start + step]
            products = design.correlate(np.array([fit.design.column(j) for j in block]))
            rows.update(zip(fit.design.indices[block], products, strict=True))
            yield
        self._gram_rows = {j: rows[j] for j in fit.indices}
        return np.array(list(self._gram_rows.values()), design.y.dtype).reshape(-1, count)
