"""The best subset, proved by branch and bound with no bound on the coefficients.

A proof holds to rounding: no subset beats the answer by more than 2e-10 of its objective, or by
more than the rounding that the subset's own coefficients amplify.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sparse_recover.arrays import Array, length
from sparse_recover.operators import TooLargeError
from sparse_recover.operators.algebra import unrestricted
from sparse_recover.operators.given import explicit_matrix
from sparse_recover.solvers.subset import swaps
from sparse_recover.solvers.subset.design import (
    Design,
    prepare,
    require_columns,
    require_room,
)
from sparse_recover.solvers.subset.fit import Fit
from sparse_recover.solvers.subset.problem import Incumbent, SubsetProblem
from sparse_recover.solvers.subset.reduction import Reduced, reduce
from sparse_recover.solvers.subset.search import Search, Team
from sparse_recover.solvers.subset.thresholding import hard_threshold
from sparse_recover.threads import with_serial_blas

# The most columns fetched, one product each, from an operator that is not a matrix.
MOST_FETCHED = 10_000
_TIE = 1e-10
# Multiplications between pauses.
_BUDGET = 60_000_000
# The search that raises the lower bound gets one part in this many of the work,
# and aims at this many levels.
_BOUND_SHARE = 16
_BOUND_LEVELS = 40


def branch_and_bound(problem: SubsetProblem) -> Iterator[Incumbent]:
    """Yield the best point so far with a lower bound on the optimum; the last one is proved.

    Orthonormal columns take the closed form. Otherwise A is made dense, and TooLargeError is
    raised at once if that takes more than MOST_FETCHED products or MOST_ENTRIES numbers.
    """
    if problem.A.column_gain:
        return iter([hard_threshold(problem)])
    _require_dense(problem)
    records = _Records(problem)
    return (records.best() for _ in with_serial_blas(_prove(records)))


def every_size(problem: SubsetProblem) -> Iterator[list[Incumbent]]:
    """Like `branch_and_bound`, for the best subset of at most s columns, s = 0 to k, at once.

    Costs and factors are ignored: each value is half the squared error.
    """
    require_room(problem.k + 1, problem.A.shape[1])
    if problem.A.column_gain:
        return _every_threshold(problem)
    _require_dense(problem)
    records = _EverySize(problem.limited(problem.k))
    return (records.each() for _ in with_serial_blas(_prove(records)))


class _Records:
    """At each size, the least squared error found, its point, and a floor under the least."""

    def __init__(self, problem: SubsetProblem) -> None:
        self.problem = problem
        # More columns than real rows are dependent.
        self.sizes = np.arange(min(problem.k, 2 * problem.y.size) + 1)
        self.errors = np.where(self.sizes == 0, length(problem.y) ** 2, np.inf)
        self.floors = np.zeros(self.sizes.size)
        self.points = {0: problem.zero()}
        self.nodes = 0
        self.proved = False

    def ceilings(self, errors: Array) -> Array:
        """The squared error at each size that would tie with the best of `errors`."""
        problem = self.problem
        best = problem.objective(self.sizes, errors).min() * (1 - _TIE)
        return 2 * (best - problem.costs[self.sizes]) / problem.factors[self.sizes]

    def to_beat(self) -> Array:
        return self.ceilings(self.errors) - self.problem.negligible

    def fractions(self, level: int) -> Array:
        """How much of the gap at each size a proof of this level closes."""
        return np.full(self.sizes.size, level / _BOUND_LEVELS)

    def goals(self) -> list[SubsetProblem]:
        """The problems worth a thorough local search."""
        return [self.problem]

    def offer(self, fit: Fit | None) -> None:
        if fit is not None and fit.squared_error < self.errors[fit.size]:
            self.errors[fit.size], self.points[fit.size] = fit.squared_error, fit.incumbent()

    def best(self) -> Incumbent:
        point = min(self.points.values(), key=lambda point: point.value)
        return self._bounded(point, self.problem.objective(self.sizes, self.floors).min())

    def _bounded(self, point: Incumbent, bound: float) -> Incumbent:
        proved = self.proved or bound >= point.value * (1 - 2 * _TIE)
        return replace(point, bound=point.value if proved else float(bound), nodes=self.nodes)


class _EverySize(_Records):
    def ceilings(self, errors: Array) -> Array:
        return np.minimum.accumulate(errors) * (1 - _TIE)

    def fractions(self, level: int) -> Array:
        # Small sizes are cheap to prove outright. With no floor under a large one, any bound
        # on it would take the whole search.
        return np.where(self.sizes <= level // 2, 1, super().fractions(level) * (self.floors > 0))

    def goals(self) -> list[SubsetProblem]:
        return [self.problem.limited(size) for size in self.sizes[2:]]

    def each(self) -> list[Incumbent]:
        point, floor, points = self.points[0], np.inf, []
        for size in range(self.problem.k + 1):
            point = min(point, self.points.get(size, point), key=lambda point: point.value)
            floor = min(floor, self.floors[min(size, self.sizes[-1])])
            points.append(self._bounded(point, floor / 2))
        return points


def _prove(records: _Records) -> Iterator[None]:
    """Improve `records`, pausing often, until they are proved."""
    yield
    design = yield from prepare(records.problem)
    if not isinstance(design.matrix, np.ndarray):
        design = yield from design.restricted(design.indices)
    start = yield from Fit.empty(design).extended()
    records.offer(start)
    for fit in swaps.search(design, thorough=False):
        records.offer(fit)
        yield
    if (hopeful := int((records.to_beat() > 0).sum())) > 0:
        reduced = yield from reduce(start)
        records.floors[:] = reduced.floor
        yield from _search(records, design, reduced, hopeful)
    records.proved = True
    yield


def _search(records: _Records, design: Design, reduced: Reduced, sizes: int) -> Iterator[None]:
    """Search the subsets of fewer than `sizes` columns.

    The open nodes of a depth-first search give a weak bound until the very end. So a second
    search proves, for a rising level, that no subset gets below it.
    """

    def advance(search: Search | Team, ceilings: Array, budget: int) -> Iterator[None]:
        found = search.advance(ceilings[:sizes], records.errors[:sizes], budget)
        records.nodes = main.nodes + prover.nodes
        for size, subset in found.items():
            pool = np.union1d(subset, np.flatnonzero(~design.counted))
            empty = Fit.empty((yield from design.restricted(pool)))
            fit = yield from empty.extended(np.searchsorted(pool, subset))
            records.points[size] = fit.incumbent()
        yield

    main, prover = Team(reduced, sizes - 1), Search(reduced, sizes - 1)
    lowest, level = records.ceilings(records.floors), 1
    polished = False
    while not main.finished:
        if main.work > _BUDGET + _BOUND_SHARE * prover.work and level < _BOUND_LEVELS:
            ceilings = records.to_beat()
            ceilings = np.minimum(ceilings, lowest + (ceilings - lowest) * records.fractions(level))
            yield from advance(prover, ceilings, _BUDGET // _BOUND_SHARE)
            if prover.finished:
                records.floors = np.maximum(records.floors, np.minimum(ceilings, records.errors))
                prover.restart()
                level += 1
            continue
        # Most searches end before a thorough start would have paid for itself.
        if not polished and main.work > _BUDGET:
            for problem in records.goals():
                for fit in swaps.search(replace(design, problem=problem), thorough=True):
                    records.offer(fit)
                    yield
            polished = True
        yield from advance(main, records.to_beat(), _BUDGET)


def _every_threshold(problem: SubsetProblem) -> Iterator[list[Incumbent]]:
    points = [replace(problem.limited(0).zero(), bound=0.0)] * (problem.k + 1)
    for size in range(problem.k + 1):
        points[size] = hard_threshold(problem.limited(size))
        yield list(points)


def _require_dense(problem: SubsetProblem) -> None:
    require_columns(problem)
    rows, columns = problem.A.shape
    matrix = explicit_matrix(unrestricted(problem.A))
    if matrix is None and columns > MOST_FETCHED:
        raise TooLargeError(
            f"The exact search needs each of the {columns:,} columns of {problem.A!r}; the limit "
            f"for an operator is {MOST_FETCHED:,}. The heuristics need only products with A."
        )
    if not isinstance(matrix, np.ndarray):
        require_room(rows, columns)
