"""Terms that the primal step meets exactly, so that they need no dual iterate."""

import math

import numpy as np

from sparse_recover.arrays import Array, is_single, length, squared, times, widened, with_precision
from sparse_recover.kernels import kernel
from sparse_recover.operators.base import Operator
from sparse_recover.solvers.basis import Basis
from sparse_recover.solvers.form import InfeasibleError, Term, Unknown, cast
from sparse_recover.solvers.functions import Norm2Ball, SumSquares
from sparse_recover.solvers.general.dual import Dual
from sparse_recover.threads import run_split

# Dividing by a gain loses its digits, so weak modes are used only where the data need them.
# The first is for data from single precision, whose rounding gives a matrix weaker modes.
_WEAKEST_GAINS = (2e-7, 1e-8, 1e-13)
_ROUNDING = 1e-11
_REFINED_SPREAD = 1e4


def can_fit(term: Term) -> bool:
    return term.sole is not None and isinstance(term.function, SumSquares | Norm2Ball)


def is_onto(op: Operator, from_complex: bool, to_complex: bool) -> bool:
    """Orthonormal rows reach all of the data only if both sides are of the kind that they take."""
    if op.real_output:
        return bool(op.row_gain) and from_complex and not to_complex
    return bool(op.row_gain) and op.clinear and from_complex == to_complex


def unfitted(term: Term, radius: float, misfit: float) -> str:
    radius, misfit = term.unit * radius, term.unit * misfit
    return f"The data cannot be fitted to within {radius:.4g}: the least residual is {misfit:.4g}."


class Fit:
    """The proximal step of a term f(‖Kx − b‖) in a diagonal metric.

    On the coefficients that K sees, ‖Kx − b‖² = ‖gains·x̂ − data‖² + least_residual².
    """

    def __init__(self, term: Term, basis: Basis, squares: Array) -> None:
        self._term, self._basis = term, basis
        (self._operator,) = term.maps.values()
        f = term.function
        self._target = term.data
        radius = f.radius if isinstance(f, Norm2Ball) else math.inf
        for weakest in _WEAKEST_GAINS[0 if term.rounding > 1e-9 else 1 :]:
            self._seen = np.flatnonzero(squares > weakest**2 * squares.max()).astype(np.uintp)
            self._gains = np.sqrt(squares[self._seen])
            self._spread = self._gains.max() / self._gains.min() if self._seen.size else 1.0
            self._data, least_residual = self._project_data(radius)
            if least_residual <= radius + _ROUNDING * term.offset_norm + term.leeway:
                break
        else:
            raise InfeasibleError(unfitted(term, radius, least_residual))
        self._slack = math.sqrt(max(radius**2 - least_residual**2, 0))
        # The reciprocal of the multiplier of ½‖Kx − b‖²: zero in an equality.
        self._softness = 1 / f.curvature if isinstance(f, SumSquares) else 0.0
        self._pull = np.zeros_like(self._data)
        self._arrays: tuple[Array, ...] = ()

    def _project_data(self, radius: float) -> tuple[Array, float]:
        """The data, and the least residual wherever the `radius` makes it matter."""
        data, residual = np.zeros(self._seen.size, self._basis.dtype), self._target
        for _ in range(1 if self._spread < 100 or math.isinf(radius) else 3):
            data += self._from_data_space(residual)
            if math.isfinite(radius):
                residual = self._target - self._to_data_space(data)
        return data, length(residual)

    def _from_data_space(self, y: Array) -> Array:
        back = self._basis.unknown.cast(self._operator.apply_adjoint(y))
        return self._basis.forward(back)[self._seen] / self._gains

    def _to_data_space(self, values: Array) -> Array:
        coefficients = np.zeros(self._basis.multiplicity.size, values.dtype)
        coefficients[self._seen] = values / self._gains
        return cast(self._operator.apply(self._basis.inverse(coefficients)), self._term.is_complex)

    def set_steps(self, steps: Array) -> None:
        """Use the metric 1 / steps, and its precision."""
        if not self._arrays or is_single(steps) != is_single(self._pull):
            arrays = (self._gains, self._data, self._basis.multiplicity[self._seen], self._pull)
            gains, data, self._counts, self._pull = (
                with_precision(a, is_single(steps)) for a in arrays
            )
            self._arrays, self._errors = (self._seen, gains, data), np.empty_like(self._pull)
        self._steps = steps if steps.size == self._seen.size else steps[self._seen]
        self._stiffness = self._arrays[1] ** 2 * self._steps

    def add_pull(self, x: Array, gradient: Array) -> None:
        """Add the term's gradient at the proximal point, which is then x − steps·gradient."""
        size, (seen, gains, _) = self._seen.size, self._arrays
        work = self._errors.nbytes / 2
        run_split(_write_errors, size, work, x, gradient, self._steps, *self._arrays, self._errors)
        if 0 < self._slack < math.inf:
            ball = (self._errors, self._stiffness, self._counts)
            self._softness = meet_ball(*ball, self._slack, self._softness)
        arrays = (gradient, seen, gains, self._errors, self._stiffness, self._pull)
        run_split(_add_pull, size, work, *arrays, self._stiffness.dtype.type(self._softness))

    def dual(self) -> Array:
        """The term's dual after the latest step, in double precision."""
        if not self._softness:
            dual = self._to_data_space(pull := widened(self._pull))
            # Weak modes are divided by their gains, and their rounding then covers the others.
            for _ in range(0 if self._spread < _REFINED_SPREAD else 2):
                dual += self._to_data_space(pull - self._from_data_space(dual))
            return dual
        fitted = self._to_data_space(self._pull + self._data / self._softness)
        return fitted - self._target / self._softness


class RowFit:
    """The proximal step of any term with orthonormal rows, in a metric that is one number."""

    def __init__(self, term: Term, unknown: Unknown) -> None:
        ((self._block, self._operator),), self._unknown = term.maps.items(), unknown
        self.inner = Dual(term, term.zeros(), 1.0)

    def set_steps(self, steps: Array) -> None:
        self._length = float(steps[0])
        self.inner.rho = 1 / (self._length * self._operator.norm**2)
        self.inner.set_precision(is_single(steps))

    def add_pull(self, x: Array, gradient: Array) -> None:
        moved = gradient * -self._length
        moved += x
        self.inner.state.fill(0)
        self.inner.step([moved] * (self._block + 1), 1.0)
        gradient += self._unknown.cast(self._operator.apply_adjoint(self.inner.state))

    def dual(self) -> Array:
        return self.inner.value()


@kernel
def _write_errors(
    start: int, stop: int, x: Array, gradient: Array, steps: Array,
    seen: Array, gains: Array, data: Array, out: Array,
) -> None:  # fmt: skip
    # With every mode seen, the loop needs no indices and vectorises.
    is_whole = seen.size == x.size
    for j in range(np.uintp(start), np.uintp(stop)):
        k = j if is_whole else seen[j]
        out[j] = times(x[k] - times(gradient[k], steps[j]), gains[j]) - data[j]


@kernel
def _add_pull(
    start: int, stop: int, gradient: Array, seen: Array, gains: Array, errors: Array,
    stiffness: Array, pull: Array, softness: float,
) -> None:  # fmt: skip
    one, is_whole = gains.dtype.type(1), seen.size == gradient.size
    for j in range(np.uintp(start), np.uintp(stop)):
        pull[j] = times(errors[j], one / (stiffness[j] + softness))
    for j in range(np.uintp(start), np.uintp(stop)):
        gradient[j if is_whole else seen[j]] += times(pull[j], gains[j])


@kernel
def meet_ball(
    errors: Array, stiffness: Array, counts: Array | None, radius: float, guess: float
) -> float:
    """The softness at which the step lands on the ball; infinite if it is inside already."""
    one, accuracy = stiffness.dtype.type(1), np.finfo(stiffness.dtype).eps
    multiplier = 1 / guess if guess > 0 else 0.0
    # 1/‖residual‖ is concave in the multiplier and nearly linear, which suits Newton's method.
    for _ in range(60):
        rounded = stiffness.dtype.type(multiplier)
        square, decline = 0.0, 0.0
        for j in range(errors.size):
            factor = one / (one + rounded * stiffness[j])
            error = times(errors[j], factor)
            part = squared(error) if counts is None else counts[j] * squared(error)
            square += part
            decline += part * stiffness[j] * factor
        ratio = math.sqrt(square) / radius
        if decline == 0 or (multiplier == 0 and ratio <= 1):
            break
        multiplier = max(multiplier + (ratio - 1) * square / decline, 0.0)
        if (ratio - 1) ** 2 <= accuracy:
            break
    return 1 / multiplier if multiplier > 0 else np.inf
