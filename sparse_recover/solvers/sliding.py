"""Follow a linear term along the directions that no penalty or data see.

However faint, its slope carries the unknown all the way to a bound, or without end. Iterates only
creep there, and leave a residual too small for the certificate to notice.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice

import numpy as np

from sparse_recover.arrays import Array, inner, length, separation
from sparse_recover.solvers.divergence import ENDLESS
from sparse_recover.solvers.form import Form, Point, Term, cast
from sparse_recover.solvers.functions import Box, SumSquares
from sparse_recover.solvers.least_squares import MOST_EXHAUSTED, conjugate_gradients
from sparse_recover.solvers.readings import ROUNDING, Certificate, read_all, totals
from sparse_recover.solvers.scales import natural_sizes

# The search for a direction takes this many steps for each iteration of the solve. Before a point
# passes, it takes as many as the solve did, and at least this many.
_PACE, _LEAST_STEPS = 0.25, 100
# If less than this share of the slope is unseen, that is rounding.
_LEAST_UNSEEN = 1e-9
# A move counts if it gains this share of tol, since the gap may use up the rest.
_LEAST_GAIN = 0.25


class Slide:
    """Searches the blocks' constants, which are few, and all the entries of the loose blocks."""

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
        boxed = {min(term.maps) for term in form.terms if _encloses(term)}
        return [
            _Search(form, holders, counts)
            for counts in (dict.fromkeys(loose, 1), {k: loose[k] for k in loose.keys() - boxed})
            if counts.keys() & form.linear.keys()
        ]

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
        furthest = 10 * ENDLESS * (max(natural_sizes(form)) or 1.0) / reach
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
    """

    def __init__(self, form: Form, holders: dict[Term, Array], counts: dict[int, int]) -> None:
        self._form, self._counts = form, counts
        ones = [1.0] * len(form.unknowns)
        self._rows = {
            term: rows / (term.reach(ones) or 1.0)
            for term, rows in holders.items()
            if term.maps.keys() & counts.keys()
        }
        slopes = {k: form.linear.get(k, form.unknowns[k].zeros()) for k in counts}
        self._latest = slope = -self._packed(slopes)
        self._floor, self._taken = _LEAST_UNSEEN * length(slope), 0
        self._steps = self._residuals(slope) if self._rows else iter(())

    def _residuals(self, slope: Array) -> Iterator[Array]:
        for _, residual, square in conjugate_gradients(self._pull, self._seen, slope):
            yield residual
            if (size := length(residual)) <= self._floor or square <= (ROUNDING * size) ** 2:
                return

    def direction(self, steps: int) -> list[Array] | None:
        """After that many steps in all. A small search is run to its end."""
        steps = max(steps, 4 * self._latest.size if self._latest.size <= MOST_EXHAUSTED else 0)
        for residual in islice(self._steps, max(steps - self._taken, 0)):
            self._latest, self._taken = residual, self._taken + 1
        return self._blocks(self._latest) if length(self._latest) > self._floor else None

    def _packed(self, blocks: dict[int, Array]) -> Array:
        """The adjoint of `_blocks`."""
        parts = (x.reshape(self._counts[k], -1) for k, x in blocks.items())
        return np.concatenate([x.sum(axis=1) / x.shape[1] ** 0.5 for x in parts])

    def _blocks(self, packed: Array) -> list[Array]:
        blocks = [unknown.zeros() for unknown in self._form.unknowns]
        parts = np.split(packed, np.cumsum([*self._counts.values()])[:-1])
        for block, part in zip(self._counts, parts, strict=True):
            unknown = self._form.unknowns[block]
            blocks[block] += unknown.cast(part) * (part.size / unknown.size) ** 0.5
        return blocks

    def _seen(self, packed: Array) -> Array:
        x = self._blocks(packed)
        return np.concatenate([rows * term.image(x) for term, rows in self._rows.items()])

    def _pull(self, seen: Array) -> Array:
        form = self._form
        parts = np.split(seen, np.cumsum([term.size for term in self._rows])[:-1])
        duals = {
            form.terms.index(term): cast(rows * part, term.is_complex)
            for (term, rows), part in zip(self._rows.items(), parts, strict=True)
        }
        blocks = {k: form.unknowns[k].zeros() for k in self._counts}
        pulls = {k: pull for k in blocks if (pull := form.adjoint(k, duals)) is not None}
        return self._packed(blocks | pulls)


def _held_rows(term: Term) -> Array:
    """Where it costs to move either way. A ridge, or a ball about zero, may be as good as none."""
    f = term.function
    if f.slope(1.0, term.size):
        is_ridge = isinstance(f, SumSquares) and term.is_direct and term.offset is None
        return np.resize((f.shares() > 0) & (not is_ridge), term.size)
    return np.full(term.size, term.is_equality or not (isinstance(f, Box) or term.offset is None))


def _fixes(term: Term, rows: Array) -> bool:
    return bool(term.sole and term.sole[1].column_gain and rows.all())


def _encloses(term: Term) -> bool:
    f = term.function
    return term.is_shaping and isinstance(f, Box) and bool(np.isfinite(f.upper - f.lower).all())


def _moved(form: Form, point: Point, direction: Sequence[Array], way: float) -> Point:
    x = [block + way * step for block, step in zip(point.x, direction, strict=True)]
    for term in form.terms:
        if term.is_shaping and isinstance(term.function, Box):
            x[min(term.maps)] = term.function.project(x[min(term.maps)])
    return replace(point, x=x)
