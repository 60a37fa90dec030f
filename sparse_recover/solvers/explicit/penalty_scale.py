"""The multiple of a penalty at which least squares has a noise ball's or a norm's answer."""

import math

from sparse_recover.solvers.functions import Norm2, Norm2Ball

# The miss changes at most as fast as the multiple, and is taken to change at least this fast.
_LEAST_SLOPE = 0.03


class PenaltyScale:
    """The secant method on logarithms. The solves that it is told of may be rough."""

    def __init__(self, fit: Norm2 | Norm2Ball) -> None:
        self._fit, self._slope = fit, 1.0
        self._last: tuple[float, float] | None = None

    def wanted_change(self, scale: float, misfit: float) -> float:
        """The logarithm of the factor on `scale`, which left a residual of length `misfit`."""
        if not misfit:
            return math.inf if isinstance(self._fit, Norm2Ball) else -math.inf
        if isinstance(self._fit, Norm2Ball):
            miss = math.log(self._fit.radius / misfit)
        else:
            miss = math.log(misfit / (self._fit.weight * scale))
        if self._last is not None and (way := math.log(scale / self._last[0])):
            slope = (self._last[1] - miss) / way
            self._slope = min(max(slope, self._slope / 2, _LEAST_SLOPE), 1.0)
        self._last = scale, miss
        return miss / self._slope
