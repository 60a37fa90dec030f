"""Forward selection and orthogonal matching pursuit: one column at a time, refitting each time."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from sparse_recover.arrays import Array
from sparse_recover.solvers.subset.design import Design, prepare, require_columns, require_room
from sparse_recover.solvers.subset.fit import Fit
from sparse_recover.solvers.subset.problem import Incumbent, SubsetProblem, best_so_far

# Steps taken past the best objective, since a column that does not pay can open the way.
_PATIENCE = 4
_AHEAD, _LEAST_AHEAD = 24, 4_000_000


def forward_selection(problem: SubsetProblem) -> Iterator[Incumbent]:
    """Add the column that lowers the squared error most."""
    return best_so_far(problem, _steps(problem, Fit.gains))


def orthogonal_matching_pursuit(problem: SubsetProblem) -> Iterator[Incumbent]:
    """Add the column at the least angle to the residual."""
    return best_so_far(problem, _steps(problem, lambda fit: fit.gains() * fit.remainders))


def grow(fit: Fit, score: Callable[[Fit], Array], most_overlaps: float = math.inf) -> Iterator[Fit]:
    """The fits along a greedy path from `fit`, until it is full or has stopped paying."""
    best, idle = fit.value, 0
    gram: dict[int, Array] = {}
    while idle < _PATIENCE and fit.size < fit.design.problem.k and (scores := score(fit)).any():
        require_room(fit.support.size + 1, fit.residual.size)
        if fit.support.size > most_overlaps:
            fit = replace(fit, overlaps=None)
        if (
            (j := int(scores.argmax())) not in gram
            and fit.overlaps is not None
            and _looks_ahead(fit.design)
        ):
            gram |= _gram_rows(fit.design, scores, gram)
        fit = fit.added(j, gram.pop(j, None)).settled()
        best, idle = (fit.value, 0) if fit.value < best else (best, idle + 1)
        yield fit


def _looks_ahead(design: Design) -> bool:
    """Whether the matrix is so large that several products cost little more than one."""
    is_dense = isinstance(design.matrix, np.ndarray)
    is_wide = design.scales.size > _AHEAD and design.problem.k > _AHEAD // 4
    return is_dense and is_wide and design.matrix.size >= _LEAST_AHEAD


def _gram_rows(design: Design, scores: Array, known: Iterable[int]) -> dict[int, Array]:
    """The correlations with the columns that are likeliest to come in next."""
    scores = scores.copy()
    scores[list(known)] = -1
    likely = np.argpartition(scores, -_AHEAD)[-_AHEAD:].tolist()
    rows = design.correlate(np.array([design.column(j) for j in likely]))
    return dict(zip(likely, rows, strict=True))


def _steps(problem: SubsetProblem, score: Callable[[Fit], Array]) -> Iterator[Incumbent | None]:
    require_columns(problem)
    if problem.costs[-1] == 0:
        require_room(min(problem.k, problem.y.size), problem.y.size)
    design = yield from prepare(problem)
    start = yield from Fit.empty(design, overlaps=_looks_ahead(design)).extended()
    yield start.incumbent()
    # More overlaps than this cost as much to update as the product that they spare.
    for fit in grow(start, score, design.y.size / 6):
        yield fit.incumbent()
