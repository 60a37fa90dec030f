"""The dual half of the splitting: one term's step."""

from collections.abc import Sequence

import numpy as np

from sparse_recover.arrays import Array, is_single, real_view, widened, with_precision
from sparse_recover.kernels import kernel
from sparse_recover.solvers.form import Term, cast
from sparse_recover.solvers.functions import Norm1
from sparse_recover.solvers.functions.base import like
from sparse_recover.solvers.functions.groups import ascend_and_clip
from sparse_recover.threads import run_split


class Dual:
    """One term's dual iterate, and its penalty."""

    def __init__(self, term: Term, start: Array, rho: float) -> None:
        self.term, self.rho = term, rho
        self.state = cast(start, term.is_complex)
        self._offset: Array | None = None
        self._function = self._in_double = term.function.for_steps()
        # What the latest proximal step was given.
        self._argument, self._latest_rho = self.state, rho

    def set_precision(self, single: bool) -> None:
        if self._argument is not self.state and is_single(self.state) == single:
            return
        self.state = with_precision(self.state, single).copy()
        self._argument = with_precision(self._argument, single).copy()
        if self.term.offset is not None:
            self._offset = with_precision(cast(self.term.offset, self.term.is_complex), single)
        if isinstance(f := self.term.function, Norm1):
            self._function = Norm1(like(f.weights, self.state), f.group)

    def step(self, x: Sequence[Array], relaxation: float) -> float:
        """Ascend from the extrapolated point `x`; return the step's squared length."""
        slope = self.term.image(x) if self._offset is None else self.term.image(x) - self._offset
        f, y, argument = self._function, self.state, self._argument
        self._latest_rho = rho = self.rho
        if isinstance(f, Norm1):
            return ascend_and_clip(y, slope, argument, rho, relaxation, f.group, f.weights) / rho
        np.multiply(slope, rho, out=argument)
        argument += y
        return relax(y, f.dual_prox(argument, rho), relaxation) / rho

    def value(self) -> Array:
        """The latest proximal point, in double precision."""
        return self._in_double.dual_prox(widened(self._argument), self._latest_rho)

    def primal(self) -> Array:
        """The value of K x − b at which that is a subgradient."""
        step = 1 / self._latest_rho
        return self._in_double.prox(widened(self._argument) * step, step)


def relax(state: Array, target: Array, share: float) -> float:
    """Move `state` by `share` of the way to `target`; return the squared length of the way."""
    y = real_view(state)
    return sum(run_split(_relax, y.size, y.size / 2, y, real_view(target), y.dtype.type(share)))


@kernel
def _relax(start: int, stop: int, y: Array, target: Array, share: float) -> float:
    square = share - share
    for j in range(np.uintp(start), np.uintp(stop)):
        change = target[j] - y[j]
        square += change * change
        y[j] += share * change
    return square
