"""Solutions along a sequence of weights or bounds, each started from the one before."""

from collections import deque
from typing import Any

import numpy as np

from sparse_recover.arrays import Array
from sparse_recover.solvers.explicit.dantzig import DantzigSolver
from sparse_recover.solvers.explicit.lasso import LassoSolver

# Few columns come in at each point of a path, so it pays for longer to work on them all.
_SMALL = 100_000


def lasso_path(A: Any, y: Array, weights: Array, lams: Array, nonneg: bool) -> Array:
    """Row k minimises ½‖Ax − y‖² + lams[k]·Σ weights·|x|, for decreasing `lams`.

    Rows are NaN from the first whose working set does not fit in memory.
    """
    return _follow(LassoSolver(A, y, weights, nonneg, small=_SMALL), lams)


def dantzig_path(A: Any, y: Array, bounds: Array, scales: Array, nonneg: bool) -> Array:
    """Row k has the least ‖x‖₁ with |Aᵀ(Ax − y)| ≤ scales[k]·bounds, for decreasing `scales`.

    Rows are NaN from the first that is not solved. With `nonneg`, small bounds often have
    no solution.
    """
    return _follow(DantzigSolver(A, y, bounds, np.ones(A.shape[1]), nonneg), scales)


def _follow(solver: LassoSolver | DantzigSolver, scales: Array) -> Array:
    path = np.empty((len(scales), solver.working.A.shape[1]))
    for k, scale in enumerate(scales):
        deque(solver.rounds(scale), maxlen=0)
        if not solver.is_optimal:
            path[k:] = np.nan
            break
        path[k] = solver.solution()
    return path
