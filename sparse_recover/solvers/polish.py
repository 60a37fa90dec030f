"""Meet equalities to rounding, without disturbing exact zeros and bounds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sparse_recover.arrays import Array, inner, length
from sparse_recover.solvers.form import Form, Point, Term
from sparse_recover.solvers.functions import Box, Norm1, Norm1Ball
from sparse_recover.solvers.functions.groups import group_norms

_ROUNDING = 1e-13
_ROUNDS = 4


def polish(form: Form, point: Point) -> Point:
    """The nearest point that meets the equalities, moving as few entries as it can."""
    equalities = {index: term for index, term in enumerate(form.terms) if term.is_equality}
    rows = sum(term.size * (1 + term.is_complex) for term in equalities.values())
    x = list(point.x)
    for attempt in range(_ROUNDS):
        # If the support cannot fit the data, the entries nearest to joining it are let in.
        room = attempt * rows * 3 // 4
        free = [_free_entries(form, point, block, x[block], room) for block in range(len(x))]
        moved, is_met = _least_squares(form, equalities, x, free)
        x = [_within_bounds(form, block, values) for block, values in enumerate(moved)]
        if is_met and all(map(np.array_equal, x, moved)):
            break
    return replace(point, x=x)


def _free_entries(form: Form, point: Point, block: int, x: Array, room: int) -> Array:
    index = form.direct_term(block)
    f = None if index is None else form.terms[index].function
    f = f.norm if isinstance(f, Norm1Ball) else f
    if index is None or not isinstance(f, Norm1 | Box):
        return np.ones(x.size, bool)
    y = point.duals[index]
    if isinstance(f, Norm1):
        free = (group_norms(x, f.group) > 0) | (f.weights == 0)
        pressure = group_norms(y, f.group) / np.where(f.weights, f.weights, 1)
        room //= f.group * (1 + form.unknowns[block].is_complex)
    else:
        free = (x > f.lower) & (x < f.upper) & ((x != 0) | (f.weights == 0))
        # The dual's distance from the slopes on the sides to which the entry could move.
        rise, fall = np.where(x < 0, -f.weights, f.weights), np.where(x > 0, f.weights, -f.weights)
        up, down = np.where(x < f.upper, rise - y, np.inf), np.where(x > f.lower, y - fall, np.inf)
        pressure = -np.minimum(up, down)
    if room > free.sum():
        free[np.argsort(np.where(free, -np.inf, -pressure))[:room]] = True
    return np.tile(free, x.size // free.size)


def _within_bounds(form: Form, block: int, x: Array) -> Array:
    index = form.direct_term(block)
    return x if index is None else form.terms[index].function.project(x)


def _least_squares(
    form: Form, equalities: dict[int, Term], start: Sequence[Array], free: Sequence[Array]
) -> tuple[list[Array], bool]:
    """Conjugate gradients on the normal equations, over the `free` entries."""
    x = list(start)
    images = {index: term.image(x) for index, term in equalities.items()}
    # Each equality counts relative to its own data.
    weights = {
        index: 1
        / (term.offset_norm or sum(op.norm * length(x[k]) for k, op in term.maps.items()) or 1)
        for index, term in equalities.items()
    }
    residuals = {
        index: -weights[index] * (images[index] - (0 if term.offset is None else term.offset))
        for index, term in equalities.items()
    }
    direction, square = [np.zeros_like(block) for block in x], np.inf
    unknowns = sum(block.size for block in x)
    previous = np.inf
    for step in range(min(10 * unknowns, 2000)):
        missed = sum(inner(r, r) for r in residuals.values())
        if missed <= _ROUNDING**2:
            return x, True
        # Small systems end by exhausting their dimensions, however slowly they start.
        if step % 25 == 0:
            if missed > previous / 4 and unknowns > 200:
                break
            previous = missed
        scaled = {index: weights[index] * r for index, r in residuals.items()}
        slopes = [form.adjoint(block, scaled) for block in range(len(x))]
        slopes = [
            0 * v if s is None else s * mask for s, v, mask in zip(slopes, x, free, strict=True)
        ]
        last, square = square, sum(inner(s, s) for s in slopes)
        direction = [s + square / last * d for s, d in zip(slopes, direction, strict=True)]
        images = {
            index: weights[index] * term.image(direction) for index, term in equalities.items()
        }
        curvature = sum(inner(image, image) for image in images.values())
        if square**2 <= 1e-28 * missed * curvature:
            break
        x = [block + square / curvature * d for block, d in zip(x, direction, strict=True)]
        residuals = {
            index: r - square / curvature * images[index] for index, r in residuals.items()
        }
    return x, False
