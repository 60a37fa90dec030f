"""Take a high background off an unknown that only differences penalise.

Step sizes, single precision and the test for rounding all go by the size of x, which a level far
above its variation would set.
"""

from dataclasses import replace

import numpy as np

from sparse_recover.arrays import Array, gaussian, inner, length
from sparse_recover.operators.base import Operator
from sparse_recover.solvers.form import Form, Point, Term, cast
from sparse_recover.solvers.functions import Box, Poisson
from sparse_recover.solvers.iterate import Restatement

# The level goes if it leaves less than this share of the data.
_LEFT = 0.15
_ROUNDING, _LEAST_GAIN, _MOST_GROWN = 1e-15, 0.1, 1.01


def levelled(form: Form) -> Restatement | None:
    for block in range(len(form.unknowns)):
        terms = [term for term in form.terms if block in term.maps]
        fits = [term for term in terms if term.offset is not None]
        boxes = [term for term in terms if term.is_shaping]
        penalties = [term for term in terms if term not in (*fits, *boxes)]
        if not (fits and penalties and all(map(_is_plain_box, boxes))) or block in form.linear:
            continue
        if not all(term.maps[block].is_explicit for term in penalties):
            continue
        # Beside counts, an offset is a known background and not the data.
        if any(isinstance(term.function, Poisson) for term in fits):
            continue
        ones = form.unknowns[block].zeros() + 1
        # Seismic data see no level, and a well beside them does.
        by_size = sorted(fits, key=lambda term: -term.size)
        levels = ((fit, _level(form, block, fit, ones)) for fit in by_size)
        main, level = next((pair for pair in levels if pair[1]), (fits[0], 0.0))
        if not level:
            continue
        if any(_constant_gain(term.maps[block]) > _ROUNDING for term in penalties):
            continue
        background = level * ones
        moved = {t: t.offset - cast(t.maps[block].apply(background), t.is_complex) for t in fits}
        # The level must suit all the data, and not be the reciprocal of a rounding error.
        is_suited = all(length(rest) <= _MOST_GROWN * t.offset_norm for t, rest in moved.items())
        if is_suited and _constant_gain(main.maps[block]) > _LEAST_GAIN:
            return _restatement(form, block, background, moved, boxes)
    return None


def _constant_gain(op: Operator) -> float:
    """How strongly it sees a constant, against how it sees noise."""
    if not (seen := length(op.apply(np.ones(op.shape[1])))):
        return 0.0
    return seen / length(op.apply(gaussian(op.shape[1], complex=False)))


def _is_plain_box(term: Term) -> bool:
    return isinstance(term.function, Box) and not np.any(term.function.weights)


def _level(form: Form, block: int, fit: Term, ones: Array) -> complex:
    """The constant that fits the data best, if it leaves little of them."""
    assert fit.offset is not None
    seen = cast(fit.maps[block].apply(ones), fit.is_complex)
    overlap, square = complex(inner(seen, fit.offset)), inner(seen, seen)
    if form.unknowns[block].is_complex and fit.is_complex and fit.maps[block].clinear:
        overlap += 1j * inner(1j * seen, fit.offset)
    if abs(overlap) ** 2 <= (1 - _LEFT**2) * square * fit.offset_norm**2:
        return 0.0
    return overlap / square if overlap.imag else overlap.real / square


def _restatement(
    form: Form, block: int, level: Array, offsets: dict[Term, Array], boxes: list[Term]
) -> Restatement:
    changed = {t: t.with_offset(rest, _ROUNDING * t.offset_norm) for t, rest in offsets.items()}
    limits: list[tuple[Box, Box]] = []
    for term in boxes:
        box = term.function
        assert isinstance(box, Box)
        moved = Box(box.lower - float(level[0]), box.upper - float(level[0]))
        limits.append((box, moved))
        changed[term] = replace(term, function=moved)

    def with_block(point: Point, values: Array) -> Point:
        return replace(point, x=[values if k == block else x for k, x in enumerate(point.x)])

    def back(point: Point) -> Point:
        x = (u := point.x[block]) + level
        for box, moved in limits:
            x = box.project(
                np.select([u <= moved.lower, u >= moved.upper], [box.lower, box.upper], x)
            )
        return with_block(point, x)

    restated = replace(form, terms=tuple(changed.get(term, term) for term in form.terms))
    return Restatement(
        restated, lambda point: with_block(point, point.x[block] - level), back, is_delicate=True
    )
