"""What each term makes of a candidate: its value, and how far it is from being met."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sparse_recover.arrays import Array, inner, length, rms
from sparse_recover.solvers.form import Form, Point, Term
from sparse_recover.solvers.functions import Hinge, SquaredHinge
from sparse_recover.solvers.least_squares import MOST_EXHAUSTED
from sparse_recover.solvers.scales import value_at

# Relative errors of a product K x, and of an equality that is met exactly.
ROUNDING = 1e-14
EXACT = 1e-12
_EPSILON = 1e-16
# An objective is zero when its terms' arguments are this small, relative to the data.
_NEGLIGIBLE = 1e-11
# Data are met when the misfit is this share of them.
_MET = 1e-6


@dataclass(frozen=True)
class Certificate:
    """A candidate's figures.

    Attributes:
        value: the objective, without constants.
        gap: the relative excess over the optimum; violations count at their duals' prices.
        violation: the worst relative violation of a constraint.
        price: what the violations would cost at their duals' prices.
        needs_polish: whether an equality that can be met to rounding is not.
    """

    value: float
    gap: float
    violation: float = 0.0
    needs_polish: bool = False
    price: float = 0.0

    @property
    def error(self) -> float:
        return max(self.gap, self.violation)


class Reading(NamedTuple):
    """One term at a candidate: `z` is its argument, moved into the function's domain."""

    z: Array
    value: float
    violation: float
    price: float
    is_inexact: bool
    scale: float


def revalued(form: Form, point: Point, before: Certificate) -> Certificate:
    """The figures of a point that only rounding parts from the one that `before` judged."""
    readings = read_all(form, point) if point.duals else []
    value, violation, price = totals(form, point, readings) if readings else appraise(form, point)
    # Duals that have run away price even the rounding of the data.
    pairs = zip(form.terms, point.duals, strict=False)
    noise = _EPSILON * sum(term.offset_norm * length(y) for term, y in pairs)
    # A fall past the certified optimum is rounding too.
    fall = before.value - value - min(before.gap, 1) * abs(before.value)
    rise = max(value - before.value, fall, 0) + abs(price - before.price) + noise
    fits = (term for term in form.terms if term.offset is not None)
    gap, negligible = before.gap, sum(value_at(t, _NEGLIGIBLE * t.offset_norm) for t in fits)
    # A value that was zero has only gained rounding on the way back.
    stays_zero = not (gap or form.linear) and readings and is_zero(form.terms, readings, point.x)
    if rise > negligible and (value or form.linear) and not stays_zero:
        gap += rise * (1 + gap) / abs(value) if before.value and value else math.inf
    return replace(before, value=value, gap=gap, violation=violation, price=price)


def appraise(form: Form, point: Point) -> tuple[float, float, float]:
    """A point's value, violation and price, as its `Certificate` has them."""
    if not point.duals:
        return sum(t.function.value(t.residual(point.x)) for t in form.terms), 0.0, 0.0
    return totals(form, point, read_all(form, point))


def read_all(form: Form, point: Point) -> list[Reading]:
    sizes = [length(block) for block in point.x]
    return [_read(t, point.x, y, sizes) for t, y in zip(form.terms, point.duals, strict=True)]


def totals(form: Form, point: Point, readings: Sequence[Reading]) -> tuple[float, float, float]:
    linear = sum(inner(c, point.x[block]) for block, c in form.linear.items())
    violation = max((reading.violation for reading in readings), default=0.0)
    return linear + sum(r.value for r in readings), violation, sum(r.price for r in readings)


def _read(term: Term, x: Sequence[Array], y: Array, sizes: Sequence[float]) -> Reading:
    f, z = term.function, term.residual(x)
    # Norms that would take an estimate are left out, unless a constraint needs them.
    known = sum(op.norm * sizes[k] for k, op in term.maps.items() if op.has_known_norm)
    scale = term.offset_norm + (known or length(z))
    if isinstance(f, Hinge | SquaredHinge) and term.offset is not None:
        # A threshold that is out of reach adds no rounding.
        is_near = (f.clip_dual(z) != 0) | (np.abs(z) <= np.abs(term.offset) / 2)
        scale = length(term.offset[is_near]) + (known or length(z[is_near]))
    if not f.restricts:
        return Reading(z, f.value(z), 0.0, 0.0, False, scale)
    inside = f.project(z)
    missed = np.abs(z - inside)
    miss = length(missed)
    if miss > EXACT * scale and (term.is_equality or term.offset is None):
        scale = term.offset_norm + term.reach(sizes)
    violation = f.violation(z, term.offset_norm or scale, ROUNDING * scale) if miss else 0.0
    if miss <= EXACT * scale + term.leeway and term.is_equality:
        price = abs(inner(y, z)) if miss > EXACT * scale else 0.0
        return Reading(inside, 0.0, violation, price, False, scale)
    can_be_exact = all(
        op.is_explicit or op.spectrum is not None or op.shape[1] <= MOST_EXHAUSTED
        for op in term.maps.values()
    )
    price = inner(np.abs(y), missed)
    return Reading(
        inside, f.value(inside), violation, price, term.is_equality and can_be_exact, scale
    )


def is_zero(terms: Sequence[Term], readings: Sequence[Reading], x: Sequence[Array]) -> bool:
    """Whether each term is zero, but for its own rounding: a heavy one excuses no other."""
    pairs = list(zip(terms, readings, strict=True))
    fits = [(term, r) for term, r in pairs if term.offset is not None]
    loose = [(term, r) for term, r in fits if not _is_within(term, r, _NEGLIGIBLE * r.scale)]
    if not all(length(r.z) <= _MET * term.offset_norm for term, r in loose):
        return False
    is_met, hidden = all(length(r.z) <= _MET * term.offset_norm for term, r in fits), 0.0
    for term, r in pairs:
        if term.offset is not None or not r.value:
            continue
        # Only once the data are met is it worth estimating norms, to see how far K x has cancelled.
        error = ROUNDING * (term.reach([*map(length, x)]) if is_met else r.scale)
        if _is_within(term, r, _NEGLIGIBLE * r.scale):
            # A level far above the variation of x excuses only its own rounding.
            varying = max(float(np.std(block)) / (rms(block) or 1) for block in x)
            error = max(error, _NEGLIGIBLE * varying * r.scale)
        if not _is_within(term, r, error):
            return False
        hidden += value_at(term, error)
    # Data that are met this closely may still cost what the penalties' rounding hides.
    return sum(r.value for _, r in loose) <= hidden


def _is_within(term: Term, reading: Reading, distance: float) -> bool:
    """Whether the value is no more than an error of that length in the argument could make."""
    if reading.value > value_at(term, distance):
        return False
    if not (reading.value and np.ndim((f := term.function).shares())):
        return True
    # Nor does one entry's weight excuse another entry.
    z = reading.z - f.anchor()
    return bool(np.abs(z).max(where=f.clip_dual(z) != 0, initial=0) <= distance * z.size**0.5)
