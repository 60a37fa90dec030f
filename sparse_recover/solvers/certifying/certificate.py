"""How far a candidate can be from the optimum, whichever algorithm made it.

For duals y with Σ K_iᴴ y_i + c = r, the objective exceeds the optimum by at most the sum of the
terms' Fenchel gaps f(z) + f*(y) − ⟨y, z⟩, plus ⟨r, x − x*⟩. One term with an invertible map can
absorb r, which may push its dual out of the conjugate's domain. Scaling all the duals back then
gives a true bound. Except for the classic models, the excess is also estimated, in two ways:

- cautiously: the part of the dual that sticks out is charged at the distance that would cost
  the whole objective. This does not depend on how the unknown is scaled or conditioned;
- by travel: x − x* is taken to be a multiple of the way that x came in the latest iterations.

A small problem must satisfy the first. On a large one that is typically a hundred times too
strict, so the second decides, with a hundredth of the first added against slow drift.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sparse_recover.arrays import Array, inner, length, separation, sketch
from sparse_recover.solvers.certifying.absorbing import Absorber, choose_absorber
from sparse_recover.solvers.certifying.maximum_principle import obeys_maximum_principle, worst_pull
from sparse_recover.solvers.certifying.readings import (
    EXACT,
    ROUNDING,
    Certificate,
    Reading,
    appraise,
    is_zero,
    read_all,
    totals,
)
from sparse_recover.solvers.form import Form, Point, Term
from sparse_recover.solvers.functions import (
    Bounded,
    Box,
    Norm1,
    Norm1Ball,
    Norm2Ball,
    NormInf,
    SortedNorm1,
    SumSquares,
)
from sparse_recover.solvers.functions.groups import group_norms
from sparse_recover.solvers.scales import distance_worth, entry_sizes, natural_sizes, value_at
from sparse_recover.solvers.weights import free_share, is_uneven

# At most this share of the objective's natural size can be put down to rounding.
_MOST_NOISE = 1e-10
# Where a constant cancels the rest of the objective, at least this share of it is taken as left.
_LEAST_LEFT = 1e-9
# Any positive optimum is far above zero, so zero must meet its bounds this many times as closely.
_ZERO_STRICTNESS = 1e4
# Problems with up to this many unknowns are small.
_SMALL = 3000
_LEAST_CAUTION, _STALLING_CAUTION = 0.01, 0.3
# A weight this far below the mean holds an entry no better than none.
_WEIGHTLESS = 1e-8
# The way left is at most this multiple of the way come in the last third of the iterations.
_TRAVEL_MARGIN = 4.0
# Needing more iterations than this shows slow modes, so the margin then grows in proportion.
_QUICK = 100
# On large problems, the cautious estimate can itself be low by half, where the error is local.
_LARGE_SAFETY = 2.0
# A direction that nothing but rounding holds is charged at this multiple of the natural size.
_FURTHEST = 1e4


class Certifier:
    """Judges the successive candidates of one solve."""

    def __init__(self, form: Form) -> None:
        self.form = form
        self._absorbers: list[Absorber | None] = []
        self._blind_gains: list[dict[int, float]] = []
        # The duals that users may see, once stationary, and what scales them into their domains.
        self._balanced: dict[int, Array] = {}
        self._stretch, self._least_value = 1.0, math.inf
        self._trail: list[tuple[int, Sequence[Array]]] = []
        self._caution = min(max((_SMALL / form.size) ** 3, _LEAST_CAUTION), 1.0)
        if self._caution < _STALLING_CAUTION and any(map(_may_stall, form.terms)):
            self._caution = _STALLING_CAUTION

    def __call__(self, point: Point, iteration: int) -> Certificate:
        """The point's duals must lie in their conjugates' domains: see `Form.admissible`."""
        terms, self._balanced, self._stretch = self.form.terms, {}, 1.0
        if terms and not point.duals:
            # A search keeps to its constraints, and brings its own bound.
            return Certificate(appraise(self.form, point)[0], point.gap)
        sizes = [length(block) for block in point.x]
        for block in range(len(self._absorbers), len(sizes)):
            self._choose_absorber(block, sizes[block], point.duals)
        duals, readings = point.duals, read_all(self.form, point)
        value, violation, price = totals(self.form, point, readings)
        needs_polish = any(reading.is_inexact for reading in readings)
        if not math.isfinite(value + sum(sizes)):
            return Certificate(value, math.inf, violation)
        if not self.form.linear and is_zero(terms, readings, point.x):
            self._balanced = {index: term.zeros() for index, term in enumerate(terms)}
            pairs = zip(terms, readings, strict=True)
            missed = max([0.0, *(r.violation for term, r in pairs if not term.is_equality)])
            costs = any(term.has_cost for term in terms)
            return Certificate(
                value, costs * _ZERO_STRICTNESS * missed, violation, needs_polish, price
            )
        noise = ROUNDING * sum(r.scale * length(y) for r, y in zip(readings, duals, strict=True))
        penalties = sum(reading.value for reading in readings)
        total = abs(value - penalties) + penalties
        excess = self._excess(readings, duals, sizes, total, self._way_left(point, iteration))
        # Whatever the estimate says, a feasible point that was lower shows an excess.
        excess = max(max(excess, 0.0) + price, value - self._least_value)
        if not (violation or needs_polish):
            self._least_value = min(self._least_value, value + price)
        optimum = -value if value < 0 else value - excess
        if constant := self.form.inner_constant:
            whole = max(abs(value + constant) - excess, _LEAST_LEFT * abs(constant))
            optimum = min(optimum, whole)
        gap = excess / optimum if optimum > 0 else math.inf
        # Duals that have run away amplify rounding without end, and must not excuse an excess.
        if excess <= noise and excess <= _MOST_NOISE * self._natural_value(readings, sizes):
            gap = min(gap, EXACT)
        return Certificate(value, gap, violation, needs_polish, price)

    def _natural_value(self, readings: Sequence[Reading], sizes: Sequence[float]) -> float:
        """Roughly the objective at a point of the natural size that fits nothing."""
        form = self.form
        value = sum(value_at(term, r.scale) for term, r in zip(form.terms, readings, strict=True))
        for block, c in form.linear.items():
            value += length(c) * max(sizes[block], natural_sizes(form)[block])
        return value

    def with_balanced_duals(self, point: Point) -> Point:
        """The point just judged, with the constraints' duals that its gap rests on.

        Where x sits on its bounds, it is exact long before the algorithm's own duals are.
        """
        duals = list(point.duals)
        for index, dual in self._balanced.items():
            term, f = self.form.terms[index], self.form.terms[index].function
            dual = f.clip_dual(dual * (1 / self._stretch))
            if isinstance(f, Box) and term.is_shaping:
                z = term.image(point.x)
                dual = np.where((f.lower < z) & (z < f.upper), duals[index], dual)
            duals[index] = dual
        return replace(point, duals=duals)

    def iterations_to_sharpen(self, iteration: int) -> float:
        """How soon the way come can be measured from a later point, which lowers the estimate."""
        ahead = (1.5 * then - iteration for then, _ in self._trail if 1.5 * then > iteration)
        return min(ahead, default=0.0)

    def _way_left(self, point: Point, iteration: int) -> list[float] | None:
        """How far each block may be from the optimum, by how far it has lately come."""
        if self._caution == 1:
            return None
        old = [entry for entry in self._trail if 1.5 * entry[0] <= iteration][-1:]
        self._trail = old + [entry for entry in self._trail if 1.5 * entry[0] > iteration]
        sketches = [sketch(block) for block in point.x]
        if not self._trail or iteration >= 1.25 * self._trail[-1][0]:
            self._trail.append((iteration, sketches))
        if not old:
            return None
        margin = _TRAVEL_MARGIN * max(1, iteration / _QUICK)
        return [
            margin * separation(now, then) for now, then in zip(sketches, old[0][1], strict=True)
        ]

    def _excess(
        self,
        readings: Sequence[Reading],
        duals: Sequence[Array],
        sizes: Sequence[float],
        total: float,
        ways: Sequence[float] | None,
    ) -> float:
        form = self.form
        stationary, residuals, unabsorbed = self._absorb(readings, duals, sizes, total)
        absorbers = [absorber for absorber in self._absorbers if absorber is not None]
        # A real penalty's dual is shown where two inequalities stated it.
        self._balanced = {
            k: stationary[k]
            for k, t in enumerate(form.terms)
            if t.function.restricts or (t.is_shaping and not t.is_complex)
        }
        stretch = max([1.0, *(a.term.function.dual_gauge(stationary[a.index]) for a in absorbers)])
        own = [absorber for absorber in absorbers if absorber.term.sole]
        is_simple = len(form.terms) <= 2 and all(a.operator.row_gain for a in own)
        bound = math.inf
        if 1 < stretch < math.inf and is_simple and not (unabsorbed or form.linear):
            bound = self._true_bound(readings, stationary, stretch)
            if bound <= EXACT * total or _is_classic(form):
                self._stretch = stretch
                return bound
            # The estimate clips the absorbers' duals in place.
            for index in self._balanced.keys() & {absorber.index for absorber in absorbers}:
                self._balanced[index] = stationary[index].copy()
        cautious = unabsorbed
        for absorber in absorbers if stretch > 1 else ():
            index, term = absorber.index, absorber.term
            distance = self._distance(term, readings[index].z, total)
            by_entry = 0.0
            if term.is_direct and not term.has_cost:
                outside = stationary[index] - term.function.clip_dual(stationary[index])
                by_entry = length(outside * entry_sizes(form, *term.maps))
            elif np.min(term.function.shares()) < 1:
                by_entry = self._uneven_charge(term, readings[index].z, stationary[index], distance)
            cautious += max(term.function.clip_own_dual(stationary[index]) * distance, by_entry)
        estimate = cautious = cautious + self._fenchel(readings, stationary)
        if not (self._caution == 1 or (is_simple and stretch == 1 and not unabsorbed)):
            estimate = _LARGE_SAFETY * cautious
            if ways is not None:
                pulled = sum(r * way for r, way in zip(residuals, ways, strict=True))
                by_travel = self._fenchel(readings, duals) + pulled + self._caution * cautious
                estimate = min(estimate, by_travel)
        self._stretch = stretch if bound < estimate else 1.0
        return min(estimate, bound)

    def _fenchel(self, readings: Sequence[Reading], duals: Sequence[Array]) -> float:
        parts = zip(self.form.terms, readings, duals, strict=True)
        return sum(r.value + term.function.conjugate(y) - inner(y, r.z) for term, r, y in parts)

    def _true_bound(self, readings: Sequence[Reading], duals: list[Array], stretch: float) -> float:
        """From stationary duals, which lie in their domains once divided by `stretch`."""
        scaled = self._fenchel(readings, [y * (1 / stretch) for y in duals])
        index, *others = (absorber.index for absorber in self._absorbers if absorber)
        # A few entries set the stretch, so it is better to charge each for its own excess.
        if others or not obeys_maximum_principle(self.form, fit := self.form.terms[index]):
            return scaled
        clipped = [*duals[:index], fit.function.clip_dual(duals[index]), *duals[index + 1 :]]
        pull = worst_pull(fit, readings[index].z, clipped[index] - duals[index])
        return min(scaled, self._fenchel(readings, clipped) + pull)

    def _absorb(
        self,
        readings: Sequence[Reading],
        duals: Sequence[Array],
        sizes: Sequence[float],
        total: float,
    ) -> tuple[list[Array], list[float], float]:
        """Stationary duals, each block's residual, and the charge for what no term absorbs."""
        stationary, residuals, unabsorbed = list(duals), [0.0] * len(sizes), 0.0
        # A term that blocks share goes first, since its change shows in the others' residuals.
        is_shared = [bool(absorber and not absorber.term.sole) for absorber in self._absorbers]
        for block in sorted(range(len(sizes)), key=is_shared.__getitem__, reverse=True):
            absorber = self._absorbers[block]
            # Held in a list, so that the absorber can let it go.
            held = [self._residual(block, stationary)]
            residuals[block] = left = length(held[0])
            if absorber is not None:
                change, left = absorber.absorb(held.pop(), sizes[block] or 1.0)
                stationary[absorber.index] = np.subtract(duals[absorber.index], change, out=change)
            if not left:
                continue
            distance = max(sizes[block], natural_sizes(self.form)[block]) or 1.0
            # Along a single direction, the terms that see it set the distance, short or long.
            if gains := self._blind_gains[block]:
                limits = [self._limit(k, readings[k].z, total) / gain for k, gain in gains.items()]
                # In a term that blocks share, another may make up for the move.
                least = [0.0 if self.form.terms[k].sole else distance for k in gains]
                distance = min(_FURTHEST * distance, *map(max, limits, least, strict=True))
            by_entry = length(held[0] * entry_sizes(self.form, block)) if held else 0.0
            unabsorbed += max(left * distance, by_entry)
        return stationary, residuals, unabsorbed

    def _residual(self, block: int, duals: Sequence[Array]) -> Array:
        residual = self.form.adjoint(block, dict(enumerate(duals)))
        residual = self.form.unknowns[block].zeros() if residual is None else residual
        return residual + self.form.linear[block] if block in self.form.linear else residual

    def _choose_absorber(self, block: int, size: float, duals: Sequence[Array]) -> None:
        """Also note how strongly each data term sees the absorber's blind spot."""
        form = self.form
        magnitude = (size or 1) / math.sqrt(form.unknowns[block].size)
        absorber = choose_absorber(form, block, magnitude, duals)
        spot = None if absorber is None else absorber.blind_spot()
        seen = {
            index: length(term.maps[block].apply(spot))
            for index, term in enumerate(form.terms)
            if spot is not None and block in term.maps and term.offset is not None
        }
        self._absorbers.append(absorber)
        self._blind_gains.append({index: gain for index, gain in seen.items() if gain})

    def _distance(self, term: Term, z: Array, total: float) -> float:
        """How far the term's argument can plausibly be from its optimal value."""
        f, distance = term.function, self._natural_distance(term, z)
        if term.offset is not None and f.restricts and not term.has_cost:
            # From deep inside a constraint, z can go all the way to its edge.
            return length(z) + max(length(z), length(f.project(term.zeros() + distance)))
        return distance_worth(term, total, distance) if total and term.has_cost else distance

    def _limit(self, index: int, z: Array, total: float) -> float:
        """`_distance`, for a term that may be flat on one side."""
        term = self.form.terms[index]
        is_flat = free_share(term) == 1
        return self._natural_distance(term, z) if is_flat else self._distance(term, z, total)

    def _natural_distance(self, term: Term, z: Array) -> float:
        return max(length(z), term.reach(natural_sizes(self.form))) or 1.0

    def _uneven_charge(self, term: Term, z: Array, y: Array, distance: float) -> float:
        """For the part of y that sticks out. The smaller its slope, the further an entry moves."""
        f = term.function
        outside, shares = group_norms(y - f.clip_dual(y), f.group), f.shares()
        unheld = max(distance, length(z), free_share(term) * self._natural_distance(term, z))
        held = distance / np.maximum(shares, _WEIGHTLESS**2)
        return length(outside * np.where(shares > _WEIGHTLESS, held, np.minimum(held, unheld)))


def _is_classic(form: Form) -> bool:
    """Whether this is of the kind of basis pursuit, the lasso, Dantzig's selector or TV denoising.

    Their gap is a true bound. Beside other fits, that can take twenty times the iterations needed.
    """
    fits = [t for t in form.terms if t.offset is not None or _bounds_an_image(t)]
    penalties = (term.function for term in form.terms if term not in fits)
    has_fit = any(isinstance(t.function, SumSquares | Norm2Ball | Bounded | Box) for t in fits)
    return has_fit and all(isinstance(f, Norm1 | SortedNorm1 | Norm1Ball | Box) for f in penalties)


def _bounds_an_image(term: Term) -> bool:
    return isinstance(term.function, Box) and not term.is_direct


def _may_stall(term: Term) -> bool:
    """Whether a few entries can shorten every step, so that little travel proves little."""
    return isinstance(term.function, NormInf) or is_uneven(term)
