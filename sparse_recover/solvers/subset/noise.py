"""The noise level in a regression, from the residual of a full or a sparse fit."""

import math
import time
from collections.abc import Generator
from dataclasses import replace
from typing import Any

import numpy as np

from sparse_recover.arrays import Array, is_complex, length
from sparse_recover.solvers.subset.design import prepare
from sparse_recover.solvers.subset.exact import branch_and_bound
from sparse_recover.solvers.subset.problem import SubsetProblem
from sparse_recover.solvers.subset.swaps import swap_search

# A fit on all the columns measures the noise if it leaves this many rows over, or half of them,
# and takes at most this many multiplications.
_ENOUGH_SPARE_ROWS = 20
_MOST_WORK = 10**9
_FURTHER_COLUMNS = 16
_MOST_TRIALS = 5


def estimate_noise(problem: SubsetProblem, seconds: float) -> float:
    """σ from the residual of all the columns, or of a sparse fit found within `seconds`."""
    deadline = time.perf_counter() + seconds
    rows = parts_per_row(problem) * problem.y.size
    error, used = _full_fit(problem, rows) or _sparse_fit(problem, rows, deadline)
    # Even without noise, a column must pay for more than rounding.
    variance = max(error / max(rows - used, 1), problem.negligible)
    return math.sqrt(parts_per_row(problem) * variance)


def _full_fit(problem: SubsetProblem, rows: int) -> tuple[float, int] | None:
    columns = problem.counted.size
    if rows - columns < min(_ENOUGH_SPARE_ROWS, rows / 2) or rows * columns**2 > _MOST_WORK:
        return None
    design = _finished(prepare(problem))
    design = _finished(design.restricted(design.indices))
    matrix = design.matrix * design.scales
    coefficients, _, rank, _ = np.linalg.lstsq(matrix, design.y)
    return length(matrix @ coefficients - design.y) ** 2, int(rank)


def _sparse_fit(problem: SubsetProblem, rows: int, deadline: float) -> tuple[float, int]:
    """The squared error and size of a fit that penalises log ‖Ax − y‖², so needs no σ.

    The best s of p columns of noise lower that by about (2 log C(p, s) + s) / (rows − s). The
    penalty is a little more.
    """
    candidates = int(problem.counted.sum())
    kept = problem.counted.size - candidates
    spare = max(rows - kept, 1)
    sizes = np.arange(min(candidates, spare // 2) + 1)
    factors = np.exp(2 * (log_choices(candidates, sizes[-1]) + sizes) / (spare - sizes))
    error, size = _search(replace(problem, costs=np.zeros(sizes.size), factors=factors), deadline)
    # That search can stall where several columns pay only together; plain penalties get past.
    reach, lam = sizes[: size + _FURTHER_COLUMNS + 1], error / spare
    found, trials = size, [(error, size)]
    while found < reach[-1] and lam > problem.negligible and len(trials) <= _MOST_TRIALS:
        trial = replace(problem, costs=lam * reach, factors=np.ones(reach.size))
        trials.append(_search(trial, deadline))
        found, lam = trials[-1][1], lam / 4
    error, size = min(trials, key=lambda trial: factors[trial[1]] * trial[0])
    return error, size + kept


def _search(problem: SubsetProblem, deadline: float) -> tuple[float, int]:
    """The squared error and size of a good subset."""
    for point in (branch_and_bound if problem.A.column_gain else swap_search)(problem):
        x = point.x
        if time.perf_counter() > deadline:
            break
    return length(problem.A.apply(x) - problem.y) ** 2, int(np.count_nonzero(x[problem.counted]))


def log_choices(columns: int, most: int) -> Array:
    """log C(columns, s) for s up to `most`, held at its peak so that no column earns a refund."""
    sizes = np.arange(1, most + 1)
    return np.cumsum(np.log(np.append(1, np.maximum((columns - sizes + 1) / sizes, 1))))


def parts_per_row(problem: SubsetProblem) -> int:
    """To a real unknown, a complex measurement is two real ones with half the variance each."""
    return (
        2 if (is_complex(problem.y) or problem.A.complex_output) and not problem.is_complex else 1
    )


def _finished(steps: Generator[None, None, Any]) -> Any:
    try:
        while True:
            next(steps)
    except StopIteration as stop:
        return stop.value
