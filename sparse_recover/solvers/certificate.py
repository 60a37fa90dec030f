"""How far a candidate can be from the optimum, whichever algorithm made it.

For duals y with Σ K_iᴴ y_i + c = r, the objective exceeds the optimum by at most the sum of the
terms' Fenchel gaps f(z) + f*(y) − ⟨y, z⟩, plus ⟨r, x − x*⟩. One term with an invertible map can
absorb r, which may push its dual out of the conjugate's domain. Scaling all the duals back then
gives a true bound. For other models the excess is estimated, in two ways:

- cautiously: the part of the dual that sticks out is charged at the distance that would cost
  the whole objective. This does not depend on how the unknown is scaled or conditioned;
- by travel: x − x* is taken to be a multiple of the way that x came in the latest iterations.

A small problem must satisfy the first. On a large one that is typically a hundred times too
strict, so the second decides, with a hundredth of the first added against slow drift.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sparse_recover.arrays import Array, inner, length, separation
from sparse_recover.solvers.absorbing import Absorber, choose_absorber
from sparse_recover.solvers.form import Form, Point, Term
from sparse_recover.solvers.least_squares import MOST_EXHAUSTED
from sparse_recover.solvers.scales import first_guess

# Relative errors of a product K x, and of an equality that is met exactly.
_ROUNDING = 1e-14
_EXACT = 1e-12
# An objective is zero when its terms' arguments are this small, relative to the data.
_NEGLIGIBLE = 1e-11
# Problems with up to this many unknowns are small.
_SMALL = 3000
_LEAST_CAUTION = 0.01
# The way left is at most this multiple of the way come in the last third of the iterations.
_TRAVEL_MARGIN = 4.0
# Needing more iterations than this shows slow modes, so the margin then grows in proportion.
_QUICK = 100
# On large problems, the cautious estimate can itself be low by half, where the error is local.
_LARGE_SAFETY = 2.0


@dataclass(frozen=True)
class Certificate:
    """A candidate's figures.

    Attributes:
        value: the objective, without constants.
        gap: the relative excess over the optimum; violations count at their duals' prices.
        violation: the worst relative violation of a constraint.
        needs_polish: whether an equality that can be met to rounding is not.
    """

    value: float
    gap: float
    violation: float = 0.0
    needs_polish: bool = False

    @property
    def error(self) -> float:
        return max(self.gap, self.violation)


class _Reading(NamedTuple):
    """One term at a candidate: `z` is its argument, moved into the function's domain."""

    z: Array
    value: float
    violation: float
    price: float
    is_inexact: bool
    scale: float


class Certifier:
    """Judges the successive candidates of one solve."""

    def __init__(self, form: Form) -> None:
        self.form = form
        self._absorbers: list[Absorber | None] = []
        self._trail: list[tuple[int, Sequence[Array]]] = []
        size = sum(unknown.size for unknown in form.unknowns)
        self._caution = min(max((_SMALL / size) ** 3, _LEAST_CAUTION), 1.0)

    @cached_property
    def natural_sizes(self) -> list[float]:
        """The norm that the data suggest for each block."""
        return [length(block) for block in first_guess(self.form)]

    def __call__(self, point: Point, iteration: int) -> Certificate:
        terms = self.form.terms
        if terms and not point.duals:
            # A search keeps to its constraints, and brings its own bound.
            return Certificate(sum(t.function.value(t.residual(point.x)) for t in terms), point.gap)
        sizes = [length(block) for block in point.x]
        duals = [term.function.clip_dual(y) for term, y in zip(terms, point.duals, strict=True)]
        readings = [_read(term, point.x, y, sizes) for term, y in zip(terms, duals, strict=True)]
        linear = sum(inner(c, point.x[block]) for block, c in self.form.linear.items())
        value = linear + sum(reading.value for reading in readings)
        violation = max((reading.violation for reading in readings), default=0.0)
        needs_polish = any(reading.is_inexact for reading in readings)
        if not math.isfinite(value + sum(sizes)):
            return Certificate(value, math.inf, violation)
        if not self.form.linear and value <= sum(map(_negligible, terms, readings)):
            return Certificate(value, 0.0, violation, needs_polish)
        noise = _ROUNDING * sum(r.scale * length(y) for r, y in zip(readings, duals, strict=True))
        total = abs(linear) + value - linear
        excess = self._excess(readings, duals, sizes, total, self._way_left(point, iteration))
        excess = max(excess, 0.0) + sum(reading.price for reading in readings)
        optimum = -value if value < 0 else value - excess
        gap = excess / optimum if optimum > 0 else math.inf
        return Certificate(
            value, min(gap, _EXACT) if excess <= noise else gap, violation, needs_polish
        )

    def _way_left(self, point: Point, iteration: int) -> list[float] | None:
        """How far each block may be from the optimum, by how far it has lately come."""
        if self._caution == 1:
            return None
        old = [entry for entry in self._trail if 1.5 * entry[0] <= iteration][-1:]
        self._trail = old + [entry for entry in self._trail if 1.5 * entry[0] > iteration]
        if not self._trail or iteration >= 1.25 * self._trail[-1][0]:
            self._trail.append((iteration, point.x))
        if not old:
            return None
        margin = _TRAVEL_MARGIN * max(1, iteration / _QUICK)
        return [
            margin * separation(now, then) for now, then in zip(point.x, old[0][1], strict=True)
        ]

    def _excess(
        self,
        readings: Sequence[_Reading],
        duals: Sequence[Array],
        sizes: Sequence[float],
        total: float,
        ways: Sequence[float] | None,
    ) -> float:
        form = self.form
        self._absorbers = self._absorbers or [
            choose_absorber(form, block, (sizes[block] or 1.0) / math.sqrt(unknown.size))
            for block, unknown in enumerate(form.unknowns)
        ]

        def fenchel(ys: Sequence[Array]) -> float:
            parts = zip(form.terms, readings, ys, strict=True)
            return sum(r.value + term.function.conjugate(y) - inner(y, r.z) for term, r, y in parts)

        stationary, residuals, unabsorbed = self._absorb(readings, duals, sizes, total)
        absorbers = [absorber for absorber in self._absorbers if absorber is not None]
        stretch = max([1.0, *(a.term.function.dual_gauge(stationary[a.index]) for a in absorbers)])
        is_simple = len(form.terms) <= 2 and all(a.operator.row_gain for a in absorbers)
        if stretch > 1 and math.isfinite(stretch) and is_simple and not (unabsorbed or form.linear):
            return fenchel([y / stretch for y in stationary])
        cautious = unabsorbed
        for absorber in absorbers if stretch > 1 else ():
            index, term = absorber.index, absorber.term
            inside = term.function.clip_dual(stationary[index])
            distance = self._distance(term, readings[index].z, total)
            cautious += separation(stationary[index], inside) * distance
            stationary[index] = inside
        cautious += fenchel(stationary)
        if self._caution == 1 or (is_simple and stretch == 1 and not unabsorbed):
            return cautious
        if ways is None:
            return _LARGE_SAFETY * cautious
        pulled = sum(r * way for r, way in zip(residuals, ways, strict=True))
        return min(_LARGE_SAFETY * cautious, fenchel(duals) + pulled + self._caution * cautious)

    def _absorb(
        self,
        readings: Sequence[_Reading],
        duals: Sequence[Array],
        sizes: Sequence[float],
        total: float,
    ) -> tuple[list[Array], list[float], float]:
        """Stationary duals, each block's residual, and the charge for what no term absorbs."""
        stationary, residuals, unabsorbed = list(duals), [], 0.0
        for block, absorber in enumerate(self._absorbers):
            residual = self.form.adjoint(block, dict(enumerate(duals)))
            residual = self.form.unknowns[block].zeros() if residual is None else residual
            if block in self.form.linear:
                residual = residual + self.form.linear[block]
            left = length(residual)
            residuals.append(left)
            if absorber is not None:
                change, left = absorber.absorb(residual)
                stationary[absorber.index] = np.subtract(duals[absorber.index], change, out=change)
            if not left:
                continue
            distance = max(sizes[block], self.natural_sizes[block]) or 1.0
            # Along a single direction, any term that sees it limits the distance.
            for index, gain in self._blind_gains[block].items():
                term, z = self.form.terms[index], readings[index].z
                distance = min(distance, self._distance(term, z, total) / gain)
            unabsorbed += left * distance
        return stationary, residuals, unabsorbed

    @cached_property
    def _blind_gains(self) -> list[dict[int, float]]:
        """For each block, how strongly each data term sees the absorber's blind spot."""
        gains = []
        for block, absorber in enumerate(self._absorbers):
            spot = None if absorber is None else absorber.blind_spot
            seen = {
                index: length(term.maps[block].apply(spot))
                for index, term in enumerate(self.form.terms)
                if spot is not None and term.sole and block in term.maps and term.offset is not None
            }
            gains.append({index: gain for index, gain in seen.items() if gain})
        return gains

    def _distance(self, term: Term, z: Array, total: float) -> float:
        """How far the term's argument can plausibly be from its optimal value."""
        root, f = math.sqrt(term.size), term.function
        if term.offset is not None and f.restricts and not f.slope(1.0, term.size):
            return 2 * length(z)
        distance = max(length(z), _reach(term, self.natural_sizes)) or 1.0
        # Solves distance·root·slope = total, for slopes from constant to proportional.
        for _ in range(12 if total and f.slope(1.0, term.size) else 0):
            distance = math.sqrt(distance * total / (root * f.slope(distance / root, term.size)))
        return distance


def _read(term: Term, x: Sequence[Array], y: Array, sizes: Sequence[float]) -> _Reading:
    f, z = term.function, term.residual(x)
    # Norms that would take an estimate are left out, unless a constraint needs them.
    known = sum(op.norm * sizes[k] for k, op in term.maps.items() if op.spectrum is not None)
    scale = term.offset_norm + (known or length(z))
    if not f.restricts:
        return _Reading(z, f.value(z), 0.0, 0.0, False, scale)
    inside = f.project(z)
    missed = np.abs(z - inside)
    miss = length(missed)
    if miss > _EXACT * scale and (term.is_equality or term.offset is None):
        scale = term.offset_norm + _reach(term, sizes)
    violation = f.violation(z, term.offset_norm or scale, _ROUNDING * scale) if miss else 0.0
    if miss <= _EXACT * scale and term.is_equality:
        return _Reading(inside, 0.0, violation, 0.0, False, scale)
    can_be_exact = all(
        op.is_explicit or op.spectrum is not None or op.shape[1] <= MOST_EXHAUSTED
        for op in term.maps.values()
    )
    price = inner(np.abs(y), missed)
    return _Reading(
        inside, f.value(inside), violation, price, term.is_equality and can_be_exact, scale
    )


def _reach(term: Term, sizes: Sequence[float]) -> float:
    """‖K‖‖x‖."""
    return sum(op.norm * sizes[block] for block, op in term.maps.items())


def _negligible(term: Term, reading: _Reading) -> float:
    tiny = _NEGLIGIBLE * reading.scale / math.sqrt(term.size)
    return term.size * tiny * term.function.slope(tiny, term.size)
