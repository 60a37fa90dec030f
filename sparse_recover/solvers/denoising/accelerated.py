"""Chambolle and Pock's accelerated primal–dual method (2011, algorithm 2) for TV denoising."""

import math

import numpy as np

from sparse_recover.arrays import Array, inner, widened, with_precision
from sparse_recover.operators.gradient import Gradient
from sparse_recover.solvers.denoising.sweeps import Sweeps
from sparse_recover.solvers.functions import Box, Norm1

# The share of the strong convexity that shrinks the steps; anything up to one converges.
_CONVEXITY = 0.35
_FIRST_STEP = 3.0
_BATCH = 16


class Denoiser:
    """Minimises ½‖x − y‖² + norm(gradient @ x) within `box`, in units where y is of order one."""

    def __init__(self, y: Array, gradient: Gradient, norm: Norm1, box: Box, single: bool) -> None:
        self._gradient = gradient
        self._middle = y.mean()
        centred = y - self._middle
        self._unit = math.sqrt(inner(centred, centred) / y.size) or 1.0
        self._y = with_precision(centred, single) * (1 / self._unit)
        self._norm = Norm1(norm.weights / self._unit, norm.group)
        ends = (box.lower, box.upper)
        self._box = Box(*(float(end - self._middle.real) / self._unit for end in ends))
        field = np.zeros(gradient.shape[0], self._y.dtype)
        self._sweeps = Sweeps(gradient, self._norm, self._box, self._box.project(self._y), field)
        self._tau = _FIRST_STEP
        self.iterations = 0

    def advance(self) -> int:
        """Take a batch of iterations, and say how many."""
        taus, thetas = [], []
        for _ in range(max(1, min(_BATCH, 50_000_000 // self._y.size))):
            taus.append(self._tau)
            thetas.append(1 / math.sqrt(1 + 2 * _CONVEXITY * self._tau))
            self._tau *= thetas[-1]
        self._sweeps.run(self._y, taus, thetas, 1.0)
        self.iterations += len(taus)
        return len(taus)

    def value_and_gap(self) -> tuple[float, float]:
        """The objective and the relative duality gap, in the working precision."""
        x = self._sweeps.x
        change = x - self._y
        value = inner(change, change) / 2 + self._norm.value(self._gradient.apply(x))
        push = self._gradient.apply_adjoint(self._sweeps.field)
        best = self._box.project(self._y - push)
        change = best - self._y
        bound = inner(change, change) / 2 + inner(push, best)
        gap = max(value - bound, 0.0) / bound if bound > 0 else math.inf if value else 0.0
        return value * self._unit**2, gap

    def answer(self) -> tuple[Array, Array]:
        """x and the dual field, in the caller's units."""
        x, field = widened(self._sweeps.x), widened(self._sweeps.field)
        x *= self._unit
        x += self._middle
        field *= self._unit
        return x, field
