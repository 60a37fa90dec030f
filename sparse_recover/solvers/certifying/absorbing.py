"""Make duals exactly stationary, by letting one term absorb each block's residual."""

import math
from collections.abc import Sequence

import numpy as np

from sparse_recover.arrays import Array, length, rms, separation, squared, times
from sparse_recover.kernels import kernel
from sparse_recover.operators.spectrum import UNSEEN, Spectrum
from sparse_recover.solvers.basis import Basis
from sparse_recover.solvers.form import Form, Term, cast
from sparse_recover.solvers.functions import Norm1Ball, Norm2Ball
from sparse_recover.solvers.least_squares import MOST_EXHAUSTED, least_squares
from sparse_recover.solvers.structure import exact_spectrum

_USELESS, _PARTIAL, _INVERTIBLE, _ROUND = range(4)
_MOST_FREE = 256


class Absorber:
    """Changes the dual of term `index`, as little as possible, to cancel a residual.

    Without a `spectrum` it iterates. If it `is_sparing`, it leaves the modes that would cost more
    to absorb than to charge for.
    """

    def __init__(
        self,
        form: Form,
        block: int,
        index: int,
        spectrum: Spectrum | None,
        is_sparing: bool = False,
    ) -> None:
        self._is_sparing = is_sparing
        self.index, self.term = index, form.terms[index]
        self.operator = self.term.maps[block]
        self._unknown, self._spectrum = form.unknowns[block], spectrum
        if spectrum is not None and not spectrum.is_scalar:
            self._basis = Basis(spectrum, self._unknown)
            self._values = self._basis.diagonal(spectrum)
            self._floor = UNSEEN * self._values.max()

    def blind_spot(self) -> Array | None:
        """The one direction, such as the constant, that the term does not see, if there is one."""
        if self._spectrum is None or self._spectrum.is_scalar or not self._spectrum.is_complete:
            return None
        unseen = (self._values <= self._floor) * self._basis.multiplicity
        return self._basis.inverse(unseen.astype(self._basis.dtype)) if unseen.sum() == 1 else None

    def absorb(self, residual: Array, distance: float = math.inf) -> tuple[Array, float]:
        """A fresh array to subtract from the dual, and the norm of the residual that is left.

        That will be charged at this `distance` from the optimum.
        """
        if self._spectrum is None:
            target = 1e-12 * length(residual)
            change, missed = least_squares(
                self._back, self._forth, residual, target, 2 * residual.size
            )
            return change, length(missed)
        if self._spectrum.is_scalar:
            return self._forth(residual * (1 / float(self._spectrum.values))), 0.0
        coefficients = self._basis.forward(residual)
        outside, floor = 0.0, self._floor
        if self._is_sparing:
            curvature = self.term.function.slope(1.0, self.term.size)
            floor = max(floor, length(residual) / (curvature * distance))
        if not self._spectrum.is_complete:
            outside = separation(residual, self._basis.inverse(coefficients.copy()))
        del residual
        unseen = _divide(coefficients, self._values, floor, self._basis.multiplicity)
        return self._forth(self._basis.inverse(coefficients)), math.hypot(unseen, outside)

    def _forth(self, x: Array) -> Array:
        return cast(self.operator.apply(x), self.term.is_complex)

    def _back(self, y: Array) -> Array:
        return self._unknown.cast(self.operator.apply_adjoint(y))


@kernel
def _divide(coefficients: Array, values: Array, floor: float, counts: Array) -> float:
    """Divide by the `values` above `floor`; zero the other coefficients and return their norm."""
    square = 0.0
    for j in range(values.size):
        c, is_seen = coefficients[j], values[j] > floor
        square += 0.0 if is_seen else counts[j] * squared(c)
        coefficients[j] = times(c, 1 / values[j] if is_seen else 0.0)
    return math.sqrt(square)


def choose_absorber(
    form: Form, block: int, magnitude: float, duals: Sequence[Array]
) -> Absorber | None:
    """The term that holds the block, whose entries have this magnitude, most firmly."""
    maps = {k: t.maps[block] for k, t in enumerate(form.terms) if t.sole and block in t.maps}
    if not maps:
        return _shared_absorber(form, block)
    # Beside one fit that sees everything evenly, no other term's spectrum is needed.
    match [k for k in maps if _has_smooth_conjugate(form.terms[k], duals[k])]:
        case [index] if maps[index].column_gain:
            return Absorber(form, block, index, maps[index].spectrum)
    # A matrix is decomposed only if no known spectrum will do.
    for find in (lambda op: op.spectrum, exact_spectrum):
        spectra = {index: find(op) for index, op in maps.items()}
        firmness = {k: _firmness(form.terms[k], spectra[k], magnitude, duals[k]) for k in maps}
        best = max(firmness, key=firmness.__getitem__)
        rank = firmness[best][0]
        if rank >= _INVERTIBLE:
            break
    unknown = [index for index in maps if spectra[index] is None]
    # Dividing by a blur's weakest gains would drown a residual that another term looks after.
    others = {k: t for k, t in enumerate(form.terms) if block in t.maps and k != best}
    if form.terms[best].function.is_smooth:
        is_held = bool(others)
    else:
        is_held = any(t.has_cost for k, t in others.items() if spectra.get(k) is None)
    is_faint = is_held and _is_nearly_singular(form.terms[best], spectra[best])
    if (is_faint or rank < _INVERTIBLE) and unknown and form.unknowns[block].size <= MOST_EXHAUSTED:
        return Absorber(form, block, max(unknown, key=lambda k: form.terms[k].size), None)
    if rank == _USELESS:
        return None
    if not (term := form.terms[best]).function.is_smooth:
        if is_faint:
            return None
        # Only a smooth term can spare those gains, so the bounds take its place.
        own = form.shaping_term(block)
        if own is not None and _is_nearly_singular(term, spectra[best]):
            best = own
    return Absorber(form, block, best, spectra[best], is_faint)


def _shared_absorber(form: Form, block: int) -> Absorber | None:
    """The data term, for a few free unknowns such as an intercept. It can serve one block only."""
    held = {k for term in form.terms if term.sole for k in term.maps}
    free = [k for k, u in enumerate(form.unknowns) if k not in held and u.size <= _MOST_FREE]
    if free[:1] != [block]:
        return None
    for index, term in enumerate(form.terms):
        if block in term.maps and (spectrum := exact_spectrum(term.maps[block])) is not None:
            return Absorber(form, block, index, spectrum)
    return None


def _is_nearly_singular(term: Term, spectrum: Spectrum | None) -> bool:
    return spectrum is not None and term.offset is not None and spectrum.is_nearly_singular


def _firmness(
    term: Term, spectrum: Spectrum | None, magnitude: float, dual: Array
) -> tuple[int, float]:
    if spectrum is None or not spectrum.values.any():
        return _USELESS, 0.0
    values = spectrum.values.reshape(-1)
    # Differences miss only constants, while a mask misses much.
    weak = math.sqrt(_weak(values))
    f = term.function
    if not (spectrum.is_complete and weak > 0):
        return _PARTIAL, f.slope(magnitude * math.sqrt(values.max()), term.size)
    is_round = _has_smooth_conjugate(term, dual) and values.min() > 0.01 * values.max()
    # A budget holds as firmly as the penalty that its multiplier makes of it.
    slope = rms(dual) if isinstance(f, Norm1Ball) else f.slope(magnitude * weak, term.size)
    shares = np.reshape(f.shares(), -1)
    return _ROUND if is_round else _INVERTIBLE, weak * slope * f.leniency * _weak(shares)


def _weak(values: Array) -> float:
    """About the lowest twentieth, and never the one least."""
    sample = np.sort(values[:: 1 + values.size // 1000])
    return float(sample[min(1 + sample.size // 20, sample.size - 1)])


def _has_smooth_conjugate(term: Term, dual: Array) -> bool:
    """Then absorbing costs only the square of the residual. A slack ball's is at its kink."""
    f = term.function
    return f.is_smooth or term.is_equality or (isinstance(f, Norm2Ball) and bool(dual.any()))
