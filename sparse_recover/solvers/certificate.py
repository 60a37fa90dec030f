"""How far a candidate can be from the optimum, whichever algorithm made it.

For duals y with Σ K_iᴴ y_i + c = 0, the objective exceeds the optimum by at most the sum of the
terms' Fenchel gaps f(z) + f*(y) − ⟨y, z⟩. An algorithm's duals miss that equation, so one term
with an invertible map absorbs the residual. That may push its dual out of the conjugate's
domain. Scaling all the duals back gives a true bound. Where that is impossible or far too
cautious, the part that sticks out is charged at the distance that would cost the whole objective.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sparse_recover.arrays import Array, inner, length
from sparse_recover.solvers import structure
from sparse_recover.solvers.basis import Basis
from sparse_recover.solvers.form import Form, Point, Term, cast
from sparse_recover.solvers.scales import first_guess

# Relative errors of a product K x, and of an equality that is met exactly.
_ROUNDING = 1e-14
_EXACT = 1e-12
# An objective is zero when its terms' arguments are this small, relative to the data.
_NEGLIGIBLE = 1e-11


@dataclass(frozen=True)
class Certificate:
    """Attributes:
    value: the objective, without constants.
    gap: the excess over the optimum, relative to it; violations count at their duals' prices.
    violation: the worst relative violation of a constraint.
    is_bound: whether `gap` is a proved bound, and not an estimate.
    needs_polish: whether an equality that can be met to rounding is not.
    """

    value: float
    gap: float
    violation: float
    is_bound: bool = False
    needs_polish: bool = False

    @property
    def error(self) -> float:
        return max(self.gap, self.violation)


class Absorber:
    """Changes one term's dual, as little as possible, to cancel a block's residual."""

    def __init__(self, form: Form, block: int, index: int) -> None:
        self.index, self.term = index, form.terms[index]
        self._operator = self.term.maps[block]
        spectrum = structure.exact_spectrum(self._operator)
        self._basis = None if spectrum.is_scalar else Basis(spectrum, form.unknowns[block])
        values = spectrum.values if self._basis is None else self._basis.diagonal(spectrum)
        self._seen = values > 1e-26 * values.max()
        self._inverse = np.divide(1, values, out=np.zeros_like(values), where=self._seen)
        self.is_complete = bool(self._seen.all())

    def absorb(self, residual: Array) -> tuple[Array, float]:
        """What to subtract from the dual, and the norm of the residual that is left."""
        if self._basis is None:
            shift, left = residual * self._inverse, 0.0 if self.is_complete else length(residual)
        else:
            coefficients = self._basis.forward(residual)
            left = 0.0 if self.is_complete else self._basis.length(coefficients, ~self._seen)
            shift = self._basis.inverse(coefficients * self._inverse)
        return cast(self._operator.apply(shift), self.term.is_complex), left


def _choose_absorber(form: Form, block: int, magnitude: float) -> Absorber | None:
    """The term that holds the block most firmly in its weakest directions."""
    best, firmest = None, (False, -1.0)
    for index, term in enumerate(form.terms):
        if term.sole is None or block not in term.maps or term.is_equality:
            continue
        op = term.maps[block]
        is_last_resort = best is None and not any(
            t.maps.get(block, op).spectrum for t in form.terms
        )
        spectrum = structure.exact_spectrum(op) if is_last_resort else op.spectrum
        if spectrum is None:
            continue
        values = spectrum.values.reshape(-1)
        # Differences miss only constants; a mask misses much.
        weak = math.sqrt(np.quantile(values[:: 1 + values.size // 5000], 0.05))
        weak = weak if spectrum.is_complete else 0.0
        slope = term.function.slope(magnitude * weak, term.size)
        # A smooth term absorbs at a cost of second order.
        firmness = (
            term.function.is_smooth and values.min() > 0.01 * values.max() and weak > 0,
            slope * weak,
        )
        if weak == 0:
            firmness = (False, -0.5)
        if firmness > firmest:
            best, firmest = index, firmness
    return None if best is None else Absorber(form, block, best)


class Certifier:
    def __init__(self, form: Form) -> None:
        self.form = form
        self._absorbers: list[Absorber | None] | None = None
        self._natural: list[float] | None = None

    def natural_sizes(self) -> list[float]:
        """The norm that the data suggest for each block."""
        if self._natural is None:
            self._natural = [length(block) for block in first_guess(self.form)]
        return self._natural

    def __call__(self, point: Point) -> Certificate:
        form = self.form
        if not point.duals and form.terms:
            return self._judge_search(point)
        sizes = [length(block) for block in point.x]
        value = sum(inner(c, point.x[block]) for block, c in form.linear.items())
        total = abs(value)
        violation = priced = noise = negligible = 0.0
        needs_polish = False
        duals, pairs = [], []
        for term, y in zip(form.terms, point.duals, strict=True):
            f, image = term.function, term.image(point.x)
            z = image if term.offset is None else image - term.offset
            y = f.clip_dual(y)
            scale = term.offset_norm + _reach(term, sizes, image)
            if f.restricts:
                relative_to = term.offset_norm or _reach(term, sizes, image)
                violation = max(violation, f.violation(z, relative_to, _ROUNDING * scale))
                inside = f.project(z)
                missed = np.abs(z - inside)
                if length(missed) > _EXACT * scale:
                    priced += inner(np.abs(y), missed)
                    needs_polish |= term.is_equality and _is_exact(term)
                z = inside
            part = f.value(z)
            value, total = value + part, total + part
            noise += _ROUNDING * scale * length(y)
            tiny = _NEGLIGIBLE * scale / math.sqrt(term.size)
            negligible += term.size * tiny * f.slope(tiny, term.size)
            duals.append(y)
            pairs.append((z, part))
        if not form.linear and value <= negligible:
            return Certificate(value, 0.0, violation, True, needs_polish)
        if not math.isfinite(value):
            return Certificate(value, math.inf, violation)
        excess, is_bound = self._excess(pairs, duals, sizes, total)
        excess = max(excess, 0.0) + priced
        optimum = abs(value) if value < 0 else value - excess
        gap = (
            excess / max(optimum, noise, 1e-300)
            if excess > noise
            else min(excess / (abs(value) or 1), _EXACT)
        )
        return Certificate(value, gap, violation, is_bound, needs_polish)

    def _judge_search(self, point: Point) -> Certificate:
        """A search keeps to its constraints, and brings its own bound if it has one."""
        value = sum(term.function.value(term.residual(point.x)) for term in self.form.terms)
        return Certificate(value, point.gap, 0.0, True)

    def _excess(
        self,
        pairs: Sequence[tuple[Array, float]],
        duals: list[Array],
        sizes: list[float],
        total: float,
    ) -> tuple[float, bool]:
        form = self.form
        if self._absorbers is None:
            self._absorbers = [
                _choose_absorber(form, k, (sizes[k] or 1.0) / math.sqrt(unknown.size))
                for k, unknown in enumerate(form.unknowns)
            ]
        unabsorbed, moved = 0.0, []
        for block, absorber in enumerate(self._absorbers):
            residual = form.adjoint(block, dict(enumerate(duals)))
            if block in form.linear:
                residual = form.linear[block] if residual is None else residual + form.linear[block]
            if residual is None:
                continue
            left = length(residual)
            if absorber is not None:
                change, left = absorber.absorb(residual)
                duals[absorber.index] = duals[absorber.index] - change
                moved.append(absorber.index)
            if left:
                unabsorbed += left * max(sizes[block], self.natural_sizes()[block])

        def fenchel(ys: Sequence[Array]) -> float:
            return sum(
                part + term.function.conjugate(y) - inner(y, z)
                for term, (z, part), y in zip(form.terms, pairs, ys, strict=True)
            )

        stretch = max(
            [1.0, *(form.terms[index].function.dual_gauge(duals[index]) for index in moved)]
        )
        if stretch == 1:
            return fenchel(duals) + unabsorbed, not unabsorbed
        bound = math.inf
        if math.isfinite(stretch) and not form.linear:
            bound = fenchel([y / stretch for y in duals]) + unabsorbed
            if len(form.terms) <= 2 and not unabsorbed:
                return bound, True
        estimate = unabsorbed
        for index in moved:
            term = form.terms[index]
            inside = term.function.clip_dual(duals[index])
            estimate += length(duals[index] - inside) * self._distance(term, pairs[index][0], total)
            duals[index] = inside
        estimate += fenchel(duals)
        return min(bound, estimate), bound <= estimate and not unabsorbed

    def _distance(self, term: Term, z: Array, total: float) -> float:
        """How far the term's argument can plausibly be from its optimal value."""
        root = math.sqrt(term.size)
        natural = max(length(z), _reach(term, self.natural_sizes(), z))
        slope = term.function.slope(natural / root, term.size)
        return total / (slope * root) if slope else natural


def _reach(term: Term, sizes: Sequence[float], image: Array) -> float:
    """About ‖K‖‖x‖, and no more. Norms are not estimated just for this."""
    known = sum(op.norm * sizes[k] for k, op in term.maps.items() if op.spectrum is not None)
    if known or term.offset is not None:
        return max(known, length(image))
    return sum(op.norm * sizes[k] for k, op in term.maps.items())


def _is_exact(term: Term) -> bool:
    """Whether an equality is on an explicit matrix, or on an operator with an exact projection."""
    return all(op.is_explicit or op.spectrum is not None for op in term.maps.values())
