"""The dual half of the splitting: one term's step."""

from collections.abc import Sequence

import numpy as np

from sparse_recover.arrays import Array, real_view, widened, with_precision
from sparse_recover.solvers.form import Term, cast
from sparse_recover.threads import kernel, run_split


class Dual:
    """One term's dual iterate, and its penalty."""

    def __init__(self, term: Term, start: Array, rho: float) -> None:
        self.term, self.rho = term, rho
        self.state = cast(start, term.is_complex).copy()
        self._latest = self._argument = self.state
        self._latest_rho = rho
        self._offset: Array | None = None

    def set_precision(self, single: bool) -> None:
        self.state = with_precision(self.state, single)
        if self.term.offset is not None:
            self._offset = with_precision(cast(self.term.offset, self.term.is_complex), single)

    def step(self, x: Sequence[Array], relaxation: float) -> float:
        """Ascend from the extrapolated point `x`; return the step's squared length."""
        image = self.term.image(x)
        if self._offset is not None:
            image = image - self._offset
        if self._argument is self._latest or self._argument.dtype != image.dtype:
            self._argument = np.empty_like(image)
        y, slope, out = real_view(self.state), real_view(image), real_view(self._argument)
        run_split(_ascend, y.size, y.size / 2, y, y.dtype.type(self.rho), slope, out)
        self._latest = self.term.function.dual_prox(self._argument, self.rho)
        self._latest_rho = self.rho
        return relax(self.state, self._latest, relaxation) / self.rho

    def value(self) -> Array:
        """The latest proximal point, in double precision."""
        return widened(self._latest)

    def primal(self) -> Array:
        """The value of K x − b at which that is a subgradient."""
        step = 1 / self._latest_rho
        return self.term.function.prox(widened(self._argument) * step, step)


def relax(state: Array, target: Array, share: float) -> float:
    """Move `state` by `share` of the way to `target`; return the squared length of the way."""
    y = real_view(state)
    return sum(run_split(_relax, y.size, y.size / 2, y, real_view(target), y.dtype.type(share)))


@kernel
def _ascend(start: int, stop: int, y: Array, rho: float, slope: Array, out: Array) -> None:
    for j in range(np.uintp(start), np.uintp(stop)):
        out[j] = y[j] + rho * slope[j]


@kernel
def _relax(start: int, stop: int, y: Array, target: Array, share: float) -> float:
    square = share - share
    for j in range(np.uintp(start), np.uintp(stop)):
        change = target[j] - y[j]
        square += change * change
        y[j] += share * change
    return square
