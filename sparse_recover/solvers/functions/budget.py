"""A bound on any loss, such as the discrepancy of counts, from the loss's own proximal step."""

import math
from dataclasses import dataclass, field

import numpy as np
import scipy.optimize

from sparse_recover.arrays import Array, is_single, rms, widened, with_precision
from sparse_recover.solvers.functions.base import Constraint, Function, Weights
from sparse_recover.solvers.roots import positive_root

# A dual scaled by this meets only those limits that are zero. A power of two loses no digits.
_TINY = 2.0**-200
# In the logarithm of a step or a multiplier.
_WIDEST, _ROOT_ERROR = 30.0, 1e-10


@dataclass(frozen=True, eq=False)
class Budget(Constraint):
    """loss(z) ≤ level, for a positive level."""

    loss: Function
    level: float
    # The length of the last projection's step, from which the next one's search starts.
    _steps: list[float] = field(default_factory=list)

    def anchor(self) -> Weights:
        return self.loss.anchor()

    def project(self, z: Array) -> Array:
        loss, wide = self.loss, widened(z)

        def moved(step: float) -> Array:
            return loss.project(loss.prox(wide, step))

        def room(step: float) -> float:
            return 1 / (1 + loss.value(moved(step)) / self.level) - 0.5

        if not loss.value(inside := loss.project(wide)) > self.level:
            return with_precision(inside, is_single(z))
        step = positive_root(room, self._steps[0], 0.03) if self._steps else None
        if step is None:
            guess = (size := rms(wide - loss.anchor())) / loss.slope(size, z.size)
            step = positive_root(room, guess) or guess * math.exp(-_WIDEST * np.sign(room(guess)))
        self._steps[:] = [step]
        return with_precision(moved(step), is_single(z))

    def violation(self, z: Array, scale: float, rounding: float) -> float:
        excess = self.loss.value(self.loss.project(z)) / self.level - 1 - _ROOT_ERROR
        return max(excess, 0.0, self.loss.violation(z, scale, rounding))

    def conjugate(self, y: Array) -> float:
        return self.pricing(y)[1]

    def pricing(self, y: Array) -> tuple[float, float]:
        """The multiplier t that makes t·(level + loss*(y / t)) least, and that least value."""
        if not (unit := rms(y) / self.loss.slope(math.sqrt(self.level / y.size), y.size)):
            return 0.0, 0.0
        least = self.loss.dual_gauge(y) * (1 + 1e-15)

        def cost(log: float) -> float:
            t = least + unit * math.exp(log)
            return t * (self.level + self.loss.conjugate(y / t))

        bounds, options = (-2 * _WIDEST, _WIDEST), {"xatol": 1e-7}
        best = scipy.optimize.minimize_scalar(cost, bounds=bounds, options=options)
        return least + unit * math.exp(best.x), float(best.fun)

    def clip_dual(self, y: Array) -> Array:
        return self.loss.clip_dual(widened(y) * _TINY) / _TINY

    def dual_gauge(self, y: Array) -> float:
        return math.inf if math.isinf(self.loss.dual_gauge(y)) else 0.0
