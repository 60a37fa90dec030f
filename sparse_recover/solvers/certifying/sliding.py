"""Follow a linear term along the directions that no penalty or data see.

However faint, its slope carries the unknown all the way to a bound, or without end. Iterates only
creep there, and leave a residual too small for the certificate to notice.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice

import numpy as np

from sparse_recover.arrays import Array, inner, length, separation
from sparse_recover.operators.spectrum import UNSEEN
from sparse_recover.solvers.certifying.divergence import ENDLESS
from sparse_recover.solvers.certifying.readings import ROUNDING, Certificate, read_all, totals
from sparse_recover.solvers.form import Form, Point, Term, cast, split_by
from sparse_recover.solvers.functions import Box, SumSquares
from sparse_recover.solvers.least_squares import MOST_EXHAUSTED, conjugate_gradients
from sparse_recover.solvers.scales import natural_sizes
from sparse_recover.solvers.structure import exact_spectrum

# The search for a direction takes this many steps for each iteration of the solve. Before a point
# passes, it takes as many as the solve did, and at least this many.
_PACE, _LEAST_STEPS = 0.25, 100
# A search on at most this many entries of a matrix takes this many steps for each unknown.
_MOST_ENTRIES, _SWEEPS = 500_000, 6
# If less than this share of the slope is unseen, that is rounding.
_LEAST_UNSEEN = 1e-9
# A move counts if it gains this share of tol, since the gap may use up the rest.
_LEAST_GAIN = 0.25


class Slide:
    """Searches the blocks' constants, all their entries, and the directions that no bound stops."""

    def __init__(self, form: Form) -> None:
        self._form = form

    @cached_property
    def _searches(self) -> list[_Search]:
        form = self._form
        holders = {term: rows for term in form.terms if np.any(rows := _held_rows(term))}
        sizes = dict(enumerate(unknown.size for unknown in form.unknowns))
        fixed = {min(term.maps) for term, rows in holders.items() if _fixes(term, rows)}
        loose = {block: size for block, size in sizes.items() if block not in fixed}
        # In a box, the certificate knows how far each entry can go.
        boxed = {k for k, box in _boxes(form).items() if np.isfinite(box.upper - box.lower).all()}
        entries = {k: loose[k] for k in loose.keys() - boxed}
        boxes = {k: box for k, box in _boxes(form).items() if k in entries}
        plans = [(dict.fromkeys(loose, 1), {}), (entries, {}), *[(entries, boxes)] * bool(boxes)]
        return [_Search(form, holders, *plan) for plan in plans if plan[0].keys() & form.linear]

    def lower(self, point: Point, figures: Certificate, tol: float, taken: int) -> Point | None:
        """A feasible point to start again from, if this one is far from it or would pass."""
        if not (self._form.linear and figures.violation <= tol and math.isfinite(figures.value)):
            return None
        passes = figures.error <= tol
        for search in self._searches:
            direction = search.direction(max(taken, _LEAST_STEPS) if passes else int(_PACE * taken))
            if direction and (found := self._along(direction, point, figures, tol)):
                way = max(map(separation, found.x, point.x, strict=True))
                if passes or way > max(map(length, point.x)):
                    return found
        return None

    def _along(
        self, direction: Sequence[Array], start: Point, figures: Certificate, tol: float
    ) -> Point | None:
        form, reach = self._form, max(map(length, direction))
        rate = -sum(inner(c, direction[block]) for block, c in form.linear.items())
        if rate <= 0:
            return None
        furthest = 1e4 * ENDLESS * (max(natural_sizes(form)) or 1.0) / reach
        first = least = figures.value + figures.price
        gain = _LEAST_GAIN * tol * abs(figures.value)
        best, way, stride, growth = start, 0.0, 2 * gain / rate or 1 / reach, 4.0
        while way < furthest and 2 * stride * rate > _LEAST_GAIN * tol * abs(least):
            moved = _moved(form, start, direction, way + stride)
            value, violation, price = totals(form, moved, read_all(form, moved))
            if value + price < least and violation <= max(figures.violation, tol / 2):
                best, least, way, stride = moved, value + price, way + stride, growth * stride
            else:
                stride, growth = stride / 2, 0.5
        return best if least < first - gain else None


class _Search:
    """The steepest direction that the `holders` do not see, by conjugate gradients.

    Each block in `counts` has that many values of its own: one constant, or all its entries.
    The direction never heads for a bound of `boxes`.
    """

    def __init__(
        self, form: Form, holders: dict[Term, Array], counts: dict[int, int], boxes: dict[int, Box]
    ) -> None:
        self._form, self._counts, self._boxes = form, counts, boxes
        ones = [1.0] * len(form.unknowns)
        self._rows = {
            term: rows / (term.reach(ones) or 1.0)
            for term, rows in holders.items()
            if term.maps.keys() & counts.keys()
        }
        slopes = {k: form.linear.get(k, form.unknowns[k].zeros()) for k in counts}
        slope = -self._packed(slopes)
        self._latest = slope * self._is_open(slope)
        self._floor, self._taken = _LEAST_UNSEEN * length(slope), 0
        self._steps = self._residuals(slope) if self._rows else iter(())

    def _residuals(self, slope: Array) -> Iterator[Array]:
        """Take what the holders can pull off the open entries, until the same ones stay open."""
        is_open = np.zeros(slope.size, bool)
        while not np.array_equal(is_open, is_open := self._is_open(slope)):
            for step in conjugate_gradients(
                partial(self._pull, where=is_open), self._seen, is_open * slope
            ):
                duals, residual, square = step
                yield residual
                if (size := length(residual)) <= self._floor or square <= (ROUNDING * size) ** 2:
                    break
            slope = slope - self._pull(duals)

    def _is_open(self, packed: Array) -> Array:
        """Where a move of these signs meets no bound."""
        ends = []
        for block, part in self._parts(packed):
            box = self._boxes.get(block, Box())
            ends.append(np.where(part.real > 0, box.upper, box.lower))
        return np.isinf(np.concatenate(ends))

    def direction(self, steps: int) -> list[Array] | None:
        """After that many steps in all. A small search is run to its end."""
        size, rows = self._latest.size, sum(term.size for term in self._rows)
        if size <= MOST_EXHAUSTED and size * rows <= _MOST_ENTRIES:
            steps = max(steps, _SWEEPS * size)
        for residual in islice(self._steps, max(steps - self._taken, 0)):
            self._latest, self._taken = residual, self._taken + 1
        return self._blocks(self._latest) if length(self._latest) > self._floor else None

    def _packed(self, blocks: dict[int, Array]) -> Array:
        """The adjoint of `_blocks`."""
        parts = (x.reshape(self._counts[k], -1) for k, x in blocks.items())
        return np.concatenate([x.sum(axis=1) / x.shape[1] ** 0.5 for x in parts])

    def _parts(self, packed: Array) -> Iterator[tuple[int, Array]]:
        edges = np.cumsum([*self._counts.values()])[:-1]
        return zip(self._counts, np.split(packed, edges), strict=True)

    def _blocks(self, packed: Array) -> list[Array]:
        blocks = [unknown.zeros() for unknown in self._form.unknowns]
        for block, part in self._parts(packed):
            unknown = self._form.unknowns[block]
            blocks[block] += unknown.cast(part) * (part.size / unknown.size) ** 0.5
        return blocks

    def _seen(self, packed: Array) -> Array:
        x = self._blocks(packed)
        return np.concatenate([rows * term.image(x) for term, rows in self._rows.items()])

    def _pull(self, seen: Array, where: Array | bool = True) -> Array:
        form = self._form
        parts = split_by(seen, self._rows)
        duals = {
            form.terms.index(term): cast(rows * part, term.is_complex)
            for (term, rows), part in zip(self._rows.items(), parts, strict=True)
        }
        blocks = {k: form.unknowns[k].zeros() for k in self._counts}
        pulls = {k: pull for k in blocks if (pull := form.adjoint(k, duals)) is not None}
        return where * self._packed(blocks | pulls)


def _held_rows(term: Term) -> Array:
    """Where it costs to move either way. A ridge, or a ball about zero, may be as good as none."""
    f = term.function
    if term.has_cost:
        is_ridge = isinstance(f, SumSquares) and term.is_direct and term.offset is None
        return np.resize((f.shares() > 0) & (not is_ridge), term.size)
    return np.full(term.size, term.is_equality or not (isinstance(f, Box) or term.offset is None))


def _fixes(term: Term, rows: Array) -> bool:
    """Whether the term alone sees every direction of its block."""
    if not (term.sole and rows.all()) or (op := term.sole[1]).shape[0] < op.shape[1]:
        return False
    spectrum = exact_spectrum(op)
    return bool(
        spectrum and spectrum.is_complete and spectrum.values.min() > UNSEEN * spectrum.values.max()
    )


def _boxes(form: Form) -> dict[int, Box]:
    """The bounds on each block's own entries."""
    return {
        min(t.maps): t.function for t in form.terms if t.is_shaping and isinstance(t.function, Box)
    }


def _moved(form: Form, point: Point, direction: Sequence[Array], way: float) -> Point:
    x = [block + way * step for block, step in zip(point.x, direction, strict=True)]
    for block, box in _boxes(form).items():
        x[block] = box.project(x[block])
    return replace(point, x=x)
