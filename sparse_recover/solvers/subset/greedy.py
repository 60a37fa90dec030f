"""Forward selection and orthogonal matching pursuit: one column at a time, refitting each time."""

from collections.abc import Callable, Iterator

from sparse_recover.arrays import Array
from sparse_recover.solvers.subset.design import prepare, require_columns, require_room
from sparse_recover.solvers.subset.fit import Fit
from sparse_recover.solvers.subset.problem import Incumbent, SubsetProblem, best_so_far

# Steps taken past the best objective, since a column that does not pay can open the way.
_PATIENCE = 4


def forward_selection(problem: SubsetProblem) -> Iterator[Incumbent]:
    """Add the column that lowers the squared error most. Each step takes two products."""
    return best_so_far(problem, _steps(problem, Fit.gains))


def orthogonal_matching_pursuit(problem: SubsetProblem) -> Iterator[Incumbent]:
    """Add the column at the least angle to the residual. Each step takes two products."""
    return best_so_far(problem, _steps(problem, lambda fit: fit.gains() * fit.remainders))


def grow(fit: Fit, score: Callable[[Fit], Array]) -> Iterator[Fit]:
    """The fits along a greedy path from `fit`, until it is full or has stopped paying."""
    best, idle = fit.value, 0
    while idle < _PATIENCE and fit.size < fit.design.problem.k and (scores := score(fit)).any():
        require_room(fit.support.size + 1, fit.residual.size)
        fit = fit.added(int(scores.argmax())).settled()
        best, idle = (fit.value, 0) if fit.value < best else (best, idle + 1)
        yield fit


def _steps(problem: SubsetProblem, score: Callable[[Fit], Array]) -> Iterator[Incumbent | None]:
    require_columns(problem)
    if problem.costs[-1] == 0:
        require_room(min(problem.k, problem.y.size), problem.y.size)
    start = yield from Fit.empty((yield from prepare(problem))).extended()
    yield start.incumbent()
    for fit in grow(start, score):
        yield fit.incumbent()
