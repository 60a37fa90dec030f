"""The dual step of least squares or a noise ball, with a pace of its own for each measurement."""

import math
from functools import partial
from typing import Any

import numpy as np

from sparse_recover.arrays import Array, squared, times, weighted_square
from sparse_recover.kernels import kernel
from sparse_recover.solvers.functions import Norm2Ball, SumSquares
from sparse_recover.solvers.general.fitting import meet_ball
from sparse_recover.threads import run_split

# Past about half of the pace that the operator allows it, a ball's multiplier can oscillate.
_HASTE, _MOST_BOOST = 0.25, 100
# Haste wears off between these steps, which leaves a method that is known to converge.
_HASTY_STEPS = (1500, 3000)


class Ascent:
    """The metric is a multiple of `shares`.

    Attributes:
        residual: K x − b at the relaxed iterate x.
        seen: K times the way from there to the latest proximal point. The caller sets it.
        dual, latest: the relaxed dual, and its latest proximal point.
    """

    def __init__(
        self, function: SumSquares | Norm2Ball, residual: Array, dual: Array, shares: Array | float
    ) -> None:
        self._function, self._softness, self._boost = function, 0.0, 0.0
        self.residual, self.seen = residual, np.zeros_like(residual)
        self.dual, self.latest = dual.copy(), dual.copy()
        self._shares = np.full(dual.size, shares, dual.real.dtype)

    def step(self, stiffness: float, relaxation: float) -> None:
        g, size, work = self._function, self.dual.size, self.dual.nbytes / 4
        if isinstance(g, SumSquares):
            run_split(partial(self.step_part, stiffness, relaxation), size, work)
            return
        common = self._common(stiffness, relaxation)
        squares = run_split(_write_errors, size, work, self.seen, self.residual, *common)
        shift = self._boost * (g.radius - math.sqrt(sum(squares)))
        radius = g.radius + min(max(shift, -g.radius / 2), g.radius / 2)
        self._softness = meet_ball(self.latest, self._shares, None, radius, self._softness)
        run_split(_settle, size, work, self._shares.dtype.type(self._softness), *common)

    def step_part(self, stiffness: float, relaxation: float, start: int, stop: int) -> Array:
        """Least squares' step on these entries, which needs no others. Returns their `latest`."""
        assert isinstance(self._function, SumSquares)
        common = self._common(stiffness, relaxation)
        softness = self._shares.dtype.type(1 / (self._function.curvature * stiffness))
        _write_errors(start, stop, self.seen, self.residual, *common)
        _settle(start, stop, softness, *common)
        return self.latest[start:stop]

    def _common(self, stiffness: float, relaxation: float) -> tuple[Any, ...]:
        """The arguments that both kernels end with."""
        number = self._shares.dtype.type
        return self.dual, self.latest, self._shares, number(stiffness), number(relaxation)

    def hasten(self, reach: float, steps: int) -> None:
        """Lengthen a ball's steps along the dual itself, given `reach` = ‖Kᴴ latest‖ / ‖K‖.

        With more data than unknowns, the residual is mostly noise that x cannot fit. Its length
        then hardly answers to the multiplier, which creeps. Aiming at a radius on the far side of
        the true one makes each miss count for more, and leaves the answer where it is.
        """
        room = weighted_square(self.latest, self._shares) / reach**2 if reach else 0.0
        boost = min(max(_HASTE * room - 1, 0), _MOST_BOOST)
        self._boost = float(np.interp(steps, _HASTY_STEPS, (boost, 0)))

    def felt(self) -> float:
        """The length of `seen`, as the metric measures it."""
        return math.sqrt(weighted_square(self.seen, 1 / self._shares))


@kernel
def _write_errors(
    start: int, stop: int, seen: Array, residual: Array,
    dual: Array, errors: Array, shares: Array, stiffness: float, relaxation: float,
) -> float:  # fmt: skip
    """Also relax the residual, and return its squared length at the latest proximal point."""
    square = 0.0
    for j in range(np.uintp(start), np.uintp(stop)):
        way, old = seen[j], residual[j]
        errors[j] = times(dual[j], stiffness * shares[j]) + old + (way + way)
        residual[j] = old + times(way, relaxation)
        square += squared(old + way)
    return square


@kernel
def _settle(
    start: int, stop: int, softness: float,
    dual: Array, errors: Array, shares: Array, stiffness: float, relaxation: float,
) -> None:  # fmt: skip
    """Turn the errors into the dual's proximal point, and relax the dual towards it."""
    one = shares.dtype.type(1)
    for j in range(np.uintp(start), np.uintp(stop)):
        errors[j] = new = times(errors[j], one / (stiffness * (shares[j] + softness)))
        dual[j] += times(new - dual[j], relaxation)
