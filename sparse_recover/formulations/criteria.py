"""Criteria that choose a subset's size."""

import math
from collections.abc import Callable

import numpy as np

from sparse_recover.arrays import Array
from sparse_recover.estimators.thresholds import theorem_multiple, universal_multiple
from sparse_recover.solvers.subset import SubsetProblem
from sparse_recover.solvers.subset.noise import log_choices, parts_per_row

# What each column adds to ‖Ax − y‖² / σ², given the numbers of rows and of candidate columns.
PER_COLUMN: dict[str, Callable[[int, int], float]] = {
    "aic": lambda n, p: 2.0,
    "bic": lambda n, p: math.log(n),
    "ric": lambda n, p: 2 * math.log(p),
    "ebic": lambda n, p: math.log(n),
    "donoho-johnstone": lambda n, p: theorem_multiple(universal_multiple(p, 1)) ** 2,
}


def criterion_costs(problem: SubsetProblem, criterion: str, sigma: float) -> Array:
    """What `criterion` adds to ½‖Ax − y‖² at each size."""
    split, candidates = parts_per_row(problem), int(problem.counted.sum())
    per_column = PER_COLUMN[criterion](split * problem.y.size, max(candidates, 1))
    penalty = per_column * np.arange(problem.k + 1)
    if criterion == "ebic":
        penalty = penalty + 2 * log_choices(candidates, problem.k)
    return sigma**2 / split * penalty / 2
