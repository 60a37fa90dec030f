"""The search for a smoothing parameter."""

import math
from collections.abc import Callable

import numpy as np
import scipy.optimize


def least_on_log_scale(cost: Callable[[float], float], low: float, high: float) -> float:
    """Where `cost` is least in [low, high]. A grid comes first, as there may be several dips."""
    grid = np.linspace(math.log(low), math.log(high), max(25, int(math.log10(high / low))))
    costs = [cost(math.exp(point)) for point in grid]
    best = int(np.argmin(costs))
    bounds = grid[max(best - 1, 0)], grid[min(best + 1, grid.size - 1)]
    found = scipy.optimize.minimize_scalar(
        lambda point: cost(math.exp(point)),
        bounds=bounds,
        method="bounded",
        options={"xatol": 1e-3},
    )
    return math.exp(found.x if found.fun < costs[best] else grid[best])
