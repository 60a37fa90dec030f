"""Meet equalities to rounding, without disturbing exact zeros and bounds."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from sparse_recover.arrays import Array, length
from sparse_recover.solvers.form import Form, Point, Term, Unknown, cast, split_by
from sparse_recover.solvers.functions import Box, Norm1, Norm1Ball
from sparse_recover.solvers.functions.groups import group_norms
from sparse_recover.solvers.least_squares import MOST_EXHAUSTED, least_squares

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
        if is_met and all(map(np.array_equal, x, moved, strict=True)):
            break
    return replace(point, x=x)


def _free_entries(form: Form, point: Point, block: int, x: Array, room: int) -> Array:
    index = form.shaping_term(block)
    f = None if index is None else form.terms[index].function
    f = f.norm if isinstance(f, Norm1Ball) else f
    if index is None or not isinstance(f, Norm1 | Box):
        return np.ones(x.size, bool)
    order, y = form.terms[index].maps[block], point.duals[index]
    x = order.apply(x)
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
    return order.apply_adjoint(np.tile(1.0 * free, x.size // free.size)) > 0


def _within_bounds(form: Form, block: int, x: Array) -> Array:
    if (index := form.shaping_term(block)) is None:
        return x
    term = form.terms[index]
    return term.maps[block].apply_adjoint(term.function.project(term.maps[block].apply(x)))


def _least_squares(
    form: Form, equalities: dict[int, Term], x: Sequence[Array], free: Sequence[Array]
) -> tuple[list[Array], bool]:
    """Move the `free` entries to meet the equalities, each relative to its own data."""
    sizes = [length(block) for block in x]
    scales = [term.offset_norm or term.reach(sizes) or 1.0 for term in equalities.values()]

    def blocks(flat: Array) -> list[Array]:
        return list(map(Unknown.cast, form.unknowns, split_by(flat, form.unknowns), strict=True))

    def stacked(parts: Iterable[Array]) -> Array:
        return np.concatenate([part / scale for part, scale in zip(parts, scales, strict=True)])

    def forward(change: Array) -> Array:
        return stacked(term.image(blocks(change)) for term in equalities.values())

    def adjoint(residual: Array) -> Array:
        pieces = split_by(residual, equalities.values())
        parts = zip(equalities.items(), pieces, scales, strict=True)
        duals = {index: cast(part, term.is_complex) / scale for (index, term), part, scale in parts}
        slopes = (form.adjoint(block, duals) for block in range(len(x)))
        return np.concatenate(
            [0 * v if s is None else s * f for s, v, f in zip(slopes, x, free, strict=True)]
        )

    moving = sum(int(mask.sum()) for mask in free)
    patience = 25 + 3 * moving if moving <= MOST_EXHAUSTED else 25
    missed = stacked(-term.residual(x) for term in equalities.values())
    target = _ROUNDING + min(term.rounding for term in equalities.values()) / 2
    change, missed = least_squares(forward, adjoint, missed, target, patience)
    return [v + d for v, d in zip(x, blocks(change), strict=True)], length(missed) <= target
