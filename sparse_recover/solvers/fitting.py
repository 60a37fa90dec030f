"""A least-squares term, a noise ball or an equality, met exactly where its Kᴴ K is diagonal."""

import math

import numpy as np

from sparse_recover.arrays import Array, BothPrecisions, length, widened
from sparse_recover.solvers.basis import Basis
from sparse_recover.solvers.form import InfeasibleError, Term, cast
from sparse_recover.solvers.functions import Norm2Ball, SumSquares
from sparse_recover.threads import kernel

# Dividing by a gain loses its digits, so weak modes are used only where the data need them.
_WEAKEST_GAINS = (1e-8, 1e-13)
_ROUNDING = 1e-11


def can_fit(term: Term) -> bool:
    return term.sole is not None and isinstance(term.function, SumSquares | Norm2Ball)


class Fit:
    """The proximal step of a term f(‖Kx − b‖) in a diagonal metric.

    In the basis, ‖Kx − b‖² = ‖gains·x̂ − data‖² + least_residual².
    """

    def __init__(self, term: Term, basis: Basis, squares: Array) -> None:
        self.term, self._basis = term, basis
        (self._operator,) = term.maps.values()
        f = term.function
        self._target = term.zeros() if term.offset is None else cast(term.offset, term.is_complex)
        radius = f.radius if isinstance(f, Norm2Ball) else math.inf
        for weakest in _WEAKEST_GAINS:
            gains = np.sqrt(np.where(squares > weakest**2 * squares.max(), squares, 0))
            least_residual = self._project_data(gains, radius)
            if least_residual <= radius + _ROUNDING * term.offset_norm:
                break
        else:
            raise InfeasibleError(
                f"The data cannot be fitted to within {radius:.4g}: "
                f"the least residual is {least_residual:.4g}."
            )
        self._gains = BothPrecisions(gains)
        self._counts = BothPrecisions(basis.multiplicity)
        self._slack = math.sqrt(max(radius**2 - least_residual**2, 0))
        # The reciprocal of the multiplier of ½‖Kx − b‖²: zero in an equality.
        self._softness = 1 / f.curvature if isinstance(f, SumSquares) else 0.0
        self._pull = np.zeros(0)

    def _project_data(self, gains: Array, radius: float) -> float:
        """Find `data`, and return the least residual wherever the `radius` makes it matter."""
        self._reciprocals = np.divide(1, gains, out=np.zeros_like(gains), where=gains > 0)
        data, residual = 0.0, self._target
        well_conditioned = self._reciprocals.max() * gains.max() < 100
        for _ in range(1 if well_conditioned or math.isinf(radius) else 3):
            back = self._basis.unknown.cast(self._operator.apply_adjoint(residual))
            data = data + self._reciprocals * self._basis.forward(back)
            if math.isfinite(radius):
                residual = self._target - self._to_data_space(data)
        self._data = BothPrecisions(data)
        return length(residual)

    def _to_data_space(self, values: Array) -> Array:
        x = self._basis.inverse(values * self._reciprocals)
        return cast(self._operator.apply(x), self.term.is_complex)

    def step(self, v: Array, steps: Array) -> None:
        """Move the coefficients `v` to the minimiser of f + ½ Σ |x̂ − v|² / steps."""
        if self._pull.dtype != v.dtype or self._pull.size != v.size:
            self._pull = np.empty_like(v)
        arrays = (v, steps, self._gains.like(v), self._data.like(v))
        if 0 < self._slack < math.inf:
            self._softness = _meet_ball(*arrays, self._counts.like(v), self._slack, self._softness)
        if math.isinf(self._softness):
            self._pull.fill(0)
        else:
            _pull_to_data(*arrays, steps.dtype.type(self._softness), self._pull)

    def dual(self) -> Array:
        """The term's dual after the latest step, in double precision."""
        pull = widened(self._pull)
        if not self._softness:
            return self._to_data_space(pull)
        fitted = self._to_data_space(pull + self._data.like(pull) / self._softness)
        return fitted - self._target / self._softness


@kernel
def _pull_to_data(
    v: Array, steps: Array, gains: Array, data: Array, softness: float, pull: Array
) -> None:
    zero = softness - softness
    one = np.ones(1, steps.dtype)[0]
    for j in range(v.size):
        reach = gains[j] * steps[j]
        factor = one / (softness + gains[j] * reach) if gains[j] > 0 else zero
        pull[j] = (gains[j] * v[j] - data[j]) * factor
        v[j] -= reach * pull[j]


@kernel
def _meet_ball(
    v: Array, steps: Array, gains: Array, data: Array, counts: Array, radius: float, guess: float
) -> float:
    """The softness at which the step lands on the ball; infinite if `v` is inside it."""
    one = np.ones(1, steps.dtype)[0]
    accuracy = 100 * np.finfo(steps.dtype).eps
    multiplier = 1 / guess if guess > 0 else 0.0
    # 1/‖residual‖ is concave in the multiplier and nearly linear, which suits Newton's method.
    for _ in range(60):
        rounded = steps.dtype.type(multiplier)
        square, decline = 0.0, 0.0
        for j in range(v.size):
            error = gains[j] * v[j] - data[j]
            stiffness = gains[j] * gains[j] * steps[j]
            factor = one / (one + rounded * stiffness)
            part = counts[j] * (error.real * error.real + error.imag * error.imag) * factor * factor
            square += part
            decline += part * stiffness * factor
        ratio = math.sqrt(square) / radius
        if decline == 0 or (multiplier == 0 and ratio <= 1):
            break
        multiplier = max(multiplier + (ratio - 1) * square / decline, 0.0)
        if (ratio - 1) ** 2 <= accuracy / 100:
            break
    return 1 / multiplier if multiplier > 0 else np.inf
