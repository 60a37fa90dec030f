"""Rewrites that expose a form's structure. Each carries its inverse on the duals."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sparse_recover.arrays import Array, is_complex
from sparse_recover.operators.algebra import Identity, Scalar, factors_of, product, split_multiple
from sparse_recover.operators.base import Operator
from sparse_recover.operators.gradient import Gradient
from sparse_recover.operators.pointwise import Diagonal, Gather
from sparse_recover.solvers.form import Form, Point, Term
from sparse_recover.solvers.functions import (
    Bounded,
    Box,
    Function,
    Hinge,
    Norm1,
    Norm1Ball,
    Norm2,
    Norm2Ball,
    SumSquares,
)
from sparse_recover.solvers.functions.base import compact
from sparse_recover.solvers.restating.merging import can_merge, is_mergeable, merge, shares

# From the dual of a rewritten term to the dual of the term as it was.
Back = Callable[[Array], Array]
Rewritten = tuple[Term, Back]


def simplify(form: Form) -> tuple[Form, Callable[[Point, int], Array]]:
    """An equivalent form on the same unknowns, and the dual of each original term at its points."""
    peeled = [_peel(term) for term in _on_whole_gradients(form.terms)]
    groups: list[list[int]] = []
    for index, (term, _) in enumerate(peeled):
        others = groups if is_mergeable(term) else []
        group = next((g for g in others if can_merge([*(peeled[k][0] for k in g), term])), None)
        if group is None:
            groups.append([index])
        else:
            group.append(index)
    groups.sort(key=lambda group: _precedence([peeled[k][0] for k in group]))
    merged = [merge([peeled[k][0] for k in group]) for group in groups]
    linear = dict(form.linear)
    trimmed = [_take_slope(term, linear) or _trim_gradient(term) for term in merged]
    terms = [_on_unknowns(term, form) for term, _ in trimmed]

    places = {index: place for place, group in enumerate(groups) for index in group}

    @functools.cache
    def split(point: Point, place: int) -> dict[int, Array]:
        parts = {k: peeled[k][0].function for k in groups[place]}
        return shares(trimmed[place][1](point.duals[place]), merged[place], parts, point)

    def dual_of(point: Point, index: int) -> Array:
        if len(groups[place := places[index]]) == 1:
            return peeled[index][1](trimmed[place][1](point.duals[place]))
        return peeled[index][1](split(point, place)[index])

    return replace(form, terms=tuple(terms), linear=linear), dual_of


def simplified(term: Term, form: Form) -> Rewritten:
    """One term by itself, whose operators have changed since the form was simplified."""
    term, back = _peel(term)
    return _on_unknowns(term, form), back


def _on_unknowns(term: Term, form: Form) -> Term:
    """Tell complex operators on real unknowns so: their structure changes."""
    maps = {
        block: op if op.is_real or form.unknowns[block].is_complex else op.on_real()
        for block, op in term.maps.items()
    }
    return replace(term, maps=maps)


def _precedence(terms: Sequence[Term]) -> tuple[bool, bool]:
    """Bounds on an unknown come first, since only the first of its direct terms holds exactly."""
    shaping = [term.function for term in terms if term.is_shaping]
    return not any(isinstance(f, Box | Bounded) for f in shaping), not shaping


# Moving multiples, weights and selections from the operator into the function.


def _peel(term: Term) -> Rewritten:
    step = _bounds_as_box(term) or _peel_multiple(term) or _peel_entrywise(term)
    if step is None:
        return term, lambda y: y
    simpler, back = _peel(step[0])
    return simpler, lambda y: step[1](back(y))


def _bounds_as_box(term: Term) -> Rewritten | None:
    """Bounds on the magnitude of a real unknown's entries must hold exactly, as a box does."""
    f = term.function
    if not (isinstance(f, Bounded) and f.group == 1 and term.sole and not term.is_complex):
        return None
    if not all(isinstance(op, Gather | Diagonal) for op in split_multiple(term.sole[1])[1]):
        return None
    middle = 0.0 if term.offset is None else term.offset
    box = Box(compact(middle - f.bounds), compact(middle + f.bounds))
    return replace(term, function=box, offset=None), lambda y: y


def _peel_multiple(term: Term) -> Rewritten | None:
    if term.sole is None:
        return None
    multiple, factors = split_multiple(term.sole[1])
    if multiple in (0, 1) or (function := _stretched(term.function, multiple)) is None:
        return None
    offset, source = (v if v is None else v / multiple for v in (term.offset, term.offset_source))
    peeled = replace(_with_factors(term, function, factors), offset=offset, offset_source=source)
    return replace(peeled, unit=term.unit * abs(multiple)), lambda y: y / multiple


def _stretched(f: Function, factor: float | Array) -> Function | None:
    """z ↦ f(factor·z). Only entrywise functions take one factor per entry."""
    size: Any = abs(factor)
    match f:
        case Norm1():
            return Norm1(compact(f.weights * size), f.group)
        case Norm1Ball():
            return Norm1Ball(Norm1(compact(f.norm.weights * size), f.norm.group), f.radius)
        case Bounded():
            return Bounded(compact(f.bounds / size), f.group)
        case Box():
            ends = f.lower / factor, f.upper / factor
            return Box(*map(compact, (np.minimum(*ends), np.maximum(*ends), f.weights * size)))
        case Hinge():
            ends = -f.below * factor, f.above * factor
            return Hinge(compact(-np.minimum(*ends)), compact(np.maximum(*ends)))
        case SumSquares() if isinstance(size, float):
            return SumSquares(f.curvature * size**2)
        case Norm2() if isinstance(size, float):
            return Norm2(f.weight * size)
        case Norm2Ball() if isinstance(size, float):
            return Norm2Ball(f.radius / size)
    return None


def _peel_entrywise(term: Term) -> Rewritten | None:
    if term.sole is None or term.offset is not None:
        return None
    outer, *inner = factors_of(term.sole[1])
    f = term.function
    norm = f.norm if isinstance(f, Norm1Ball) else f
    if isinstance(outer, Diagonal) and not is_complex(outer.weights):
        factor = outer.weights.reshape(-1).astype(float)
        divisor = np.where(factor == 0, np.inf, factor)
        # A group's entries must share their weight.
        first, *others = np.abs(rows := factor.reshape(norm.group, -1))
        is_shared = all(np.array_equal(first, row) for row in others)
        can_divide = isinstance(norm, Norm1) or factor.all()
        if is_shared and can_divide and (stretched := _stretched(f, rows[0])):
            return _with_factors(term, stretched, inner), lambda y: y / divisor
    if isinstance(outer, Gather) and isinstance(norm, Norm1):
        if norm.group > 1 and inner and isinstance(inner[0], Gradient):
            outer, inner[0] = _on_used_axes(outer, inner[0])
        if (spread := _spread_norm(norm, outer)) is None:
            return None
        function = Norm1Ball(spread[0], f.radius) if isinstance(f, Norm1Ball) else spread[0]
        return _with_factors(term, function, inner), spread[1]
    if (
        isinstance(outer, Gather)
        and isinstance(f, Box)
        and outer.row_gain
        and not np.any(f.weights)
    ):
        lower, upper = np.full(outer.shape[1], -np.inf), np.full(outer.shape[1], np.inf)
        lower[outer.indices], upper[outer.indices] = f.lower, f.upper
        return _with_factors(term, Box(compact(lower), compact(upper)), inner), outer.apply
    return None


def _on_used_axes(gather: Gather, gradient: Gradient) -> tuple[Gather, Operator]:
    """The same entries of a gradient with no other axes, as when `cp.tv` is given one colour."""
    components, places = np.divmod(gather.indices, size := gradient.shape[1])
    is_used = np.bincount(components, minlength=len(gradient.axes)) > 0
    if is_used.all():
        return gather, gradient
    narrow = Gradient(gradient.dims, np.compress(is_used, gradient.axes).tolist())
    return Gather(narrow.dimsd, (is_used.cumsum() - 1)[components] * size + places), narrow


def _spread_norm(norm: Norm1, gather: Gather) -> tuple[Norm1, Back] | None:
    """The norm of the gathered entries as a weighted norm of all of them, if groups line up."""
    count, ragged = divmod(gather.shape[1], norm.group)
    rows = gather.indices.reshape(norm.group, -1)
    places = rows[0] % max(count, 1)
    starts = rows[:, :1] - places[0]
    in_rows = sorted(starts.flat) == list(range(0, gather.shape[1], max(count, 1)))
    if ragged or not in_rows or (rows != starts + places).any():
        return None
    weights = np.bincount(places, np.broadcast_to(norm.weights, places.shape), count)

    def back(y: Array) -> Array:
        totals = weights[places]
        return (y[rows] * (norm.weights / np.where(totals > 0, totals, 1))).reshape(-1)

    return Norm1(compact(weights), norm.group), back


def _with_factors(term: Term, function: Function, factors: Sequence[Operator]) -> Term:
    ((block, op),) = term.maps.items()
    op = product(*factors) if factors else Identity((op.shape[1],))
    return replace(term, function=function, maps={block: op})


def _on_whole_gradients(terms: Sequence[Term]) -> list[Term]:
    """ℓ1 norms of derivatives along different axes, as entries of one gradient, so they merge."""
    found = {}
    for term in terms:
        match term.function, term.offset, term.sole and factors_of(term.sole[1]):
            case Norm1(group=1), None, [*outer, Gradient(axes=[_]) as last]:
                if all(isinstance(op, Scalar | Gather) for op in outer):
                    found[term] = min(term.maps), outer, last
    if len({last.axes for *_, last in found.values()}) < 2:
        return list(terms)

    def widened(term: Term) -> Term:
        block, outer, last = found[term]
        whole, size = Gradient(last.dims), last.shape[0]
        part = Gather(whole.dimsd, last.axes[0] * size + np.arange(size))
        return replace(term, maps={block: product(*outer, part, whole)})

    return [widened(term) if term in found else term for term in terms]


def _trim_gradient(term: Term) -> Rewritten:
    """Leave out the axes of a gradient that are not penalised, and even out its weights."""
    f = term.function
    norm = f.norm if isinstance(f, Norm1Ball) else f
    outer, *inner = factors_of(term.sole[1]) if term.sole and term.offset is None else [None]
    if not (isinstance(outer, Gradient) and isinstance(norm, Norm1) and norm.group == 1):
        return term, lambda y: y
    if not isinstance(norm.weights, np.ndarray):
        return term, lambda y: y
    live = outer.live(norm.weights)
    used = [k for k, weights in enumerate(live) if weights.any()] or [0]
    gradient = Gradient(outer.dims, [outer.axes[k] for k in used])
    weights = np.full(gradient.shape[0], norm.weights.max())
    for target, k in zip(gradient.live(weights), used, strict=True):
        target[...] = live[k]
    even = Norm1(compact(weights))

    def back(y: Array) -> Array:
        full = np.zeros(outer.shape[0], y.dtype)
        for source, k in zip(gradient.live(y), used, strict=True):
            outer.live(full)[k][...] = source
        return full

    function = Norm1Ball(even, f.radius) if isinstance(f, Norm1Ball) else even
    return _with_factors(term, function, [gradient, *inner]), back


def _take_slope(term: Term, linear: dict[int, Array]) -> Rewritten | None:
    """Where x ≥ 0, rising slopes are an ℓ1 norm. They move from `linear` into the bounds' term."""
    f, block = term.function, min(term.maps)
    if not (block in linear and isinstance(f, Box) and term.is_shaping) or np.any(f.lower < 0):
        return None
    if is_complex(linear[block]) or np.any(f.weights + linear[block] <= 0):
        return None
    slope = linear.pop(block)
    return replace(
        term, function=replace(f, weights=compact(f.weights + slope))
    ), lambda y: y - slope
