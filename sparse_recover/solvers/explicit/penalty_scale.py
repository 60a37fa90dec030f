"""The multiple of a penalty at which least squares has a constrained or unsquared fit's answer."""

import math

from sparse_recover.solvers.functions import Norm1Ball, Norm2, Norm2Ball

# The miss is taken to change between these multiples of the scale's own change.
_LEAST_SLOPE, _MOST_SLOPE, _MOST_BUDGET_SLOPE = 0.03, 1.0, 30.0
_FAR = 20.0


class PenaltyScale:
    """The secant method on logarithms. The solves that it is told of may be rough.

    The `goal` is the fit's own function, or a budget for the penalty.
    """

    def __init__(self, goal: Norm2 | Norm2Ball | Norm1Ball) -> None:
        self._goal, self._slope = goal, 1.0
        self._most_slope = _MOST_BUDGET_SLOPE if isinstance(goal, Norm1Ball) else _MOST_SLOPE
        self._last: tuple[float, float] | None = None

    def wanted_change(self, scale: float, misfit: float, cost: float) -> float:
        """The logarithm of the factor on `scale`, which gave this residual length and penalty."""
        match self._goal:
            case Norm2Ball(radius=radius):
                miss = -_log(misfit / radius)
            case Norm2(weight=weight):
                miss = _log(misfit / (weight * scale))
            case Norm1Ball(radius=radius):
                miss = _log(cost / radius)
        if self._last is not None and (way := math.log(scale / self._last[0])):
            slope = (self._last[1] - miss) / way
            self._slope = min(max(slope, self._slope / 2, _LEAST_SLOPE), self._most_slope)
        self._last = scale, miss
        return miss / self._slope


def _log(ratio: float) -> float:
    return math.log(ratio) if ratio else -_FAR
