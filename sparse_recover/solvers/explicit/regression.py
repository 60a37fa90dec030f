"""Recognise least squares or Huber's loss on explicit matrices, with a separable penalty."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sparse_recover.arrays import Array
from sparse_recover.operators.algebra import split_multiple
from sparse_recover.operators.given import FEW_COLUMNS, formed_columns
from sparse_recover.operators.pointwise import Gather
from sparse_recover.solvers.explicit.block_sweeps import Penalty
from sparse_recover.solvers.explicit.columns import Columns
from sparse_recover.solvers.explicit.descent import Descent, group_norms
from sparse_recover.solvers.explicit.penalty_scale import PenaltyScale
from sparse_recover.solvers.form import Form, Point, Term, cast, split_by
from sparse_recover.solvers.functions import (
    Box,
    Huber,
    Norm1,
    Norm1Ball,
    Norm2,
    Norm2Ball,
    SumSquares,
)
from sparse_recover.solvers.iterate import Iterate, Method, Restatement, WarmStart

# A group's step costs the square of its size to find.
_LARGEST_GROUP = 256
_DEPENDENT = 1e-8
# In the order in which they take their shares of the dual.
_RIDGE, _GROUPS, _ENTRIES = range(3)


class _Part(NamedTuple):
    """The `term` of this number acts on these `entries` of all the blocks, end to end."""

    kind: int
    term: int
    entries: Array


def block_descent(form: Form, tol: float) -> Method | None:
    fits = [term for term in form.terms if term.offset is not None]
    if form.linear or len(fits) != 1 or (loss := _loss(data := fits[0])) is None:
        return None
    blocks = range(len(form.unknowns))
    if any(k not in data.maps or form.unknowns[k].is_complex != data.is_complex for k in blocks):
        return None
    if math.isinf(loss[1]) and (method := _beside_intercept(form, data, tol)):
        return method
    columns = Columns.of([data.maps[k] for k in blocks], data.zeros().dtype)
    return None if columns is None else _descent(form, data, columns, tol)


def _beside_intercept(form: Form, data: Term, tol: float) -> Method | None:
    """Sparse columns stay sparse, and still take their steps as if they were centred."""
    held = sorted({k for term in form.terms if term is not data for k in term.maps})
    free = [k for k in data.maps if k not in held]
    if len(free) != 1 or not held or (op := data.maps[free[0]]).shape[1] > FEW_COLUMNS:
        return None
    columns = Columns.of([data.maps[k] for k in held], data.zeros().dtype)
    if columns is None or columns.dense_entries(1) or not op.clinear:
        return None
    left, values, right = np.linalg.svd(formed_columns(op), full_matrices=False)
    if not values[-1] > _DEPENDENT * values[0] or not columns.centre_on(left):
        return None
    restated = form.on_blocks(held)
    fit = restated.terms[form.terms.index(data)]

    def into(point: Point) -> Point:
        return replace(point, x=[point.x[k] for k in held])

    def back(point: Point) -> Point:
        x = list(point.x)
        x.insert(free[0], -(fit.residual(x) @ left.conj() / values) @ right.conj())
        return replace(point, x=x)

    method = _descent(restated, fit, columns, tol)
    return method and Restatement(restated, into, back).steering(method)


def _descent(form: Form, data: Term, columns: Columns, tol: float) -> Method | None:
    loss = _loss(data)
    assert loss is not None
    loss_curvature, knee = loss
    curvature, blocks, dtype = loss_curvature, range(len(form.unknowns)), data.zeros().dtype
    goal: Norm2 | Norm2Ball | Norm1Ball | None = None
    match data.function, [term for term in form.terms if term is not data]:
        case Norm2() | Norm2Ball() as fit, _:
            goal = fit
        case SumSquares(), [Term(function=Norm1Ball() as budget) as own] if budget.radius > 0:
            goal, penalised = budget, replace(own, function=budget.norm)
            form = replace(form, terms=tuple(penalised if t is own else t for t in form.terms))
            # The penalty is the budget's norm as it stands, whatever the loss's curvature.
            curvature = 1.0
    starts = np.cumsum([0, *(unknown.size for unknown in form.unknowns)])
    if (parts := _parts(form, data, starts)) is None:
        return None
    if (found := _penalty(form, parts, starts[-1], curvature)) is None:
        return None
    places, penalty = found
    if goal is not None and penalty.ridges.any():
        return None
    ranks = np.argsort(places)

    def correlate(slope: Array) -> Array:
        return np.concatenate([data.maps[k].apply_adjoint(slope) for k in blocks])[places]

    def split(x: Array) -> list[Array]:
        return split_by(x[ranks], form.unknowns)

    def point(solver: Descent) -> Point:
        shares = _shares(solver)
        unit = loss_curvature * solver.scale if isinstance(goal, Norm1Ball) else curvature
        duals = {part.term: unit * shares[part.kind][ranks[part.entries]] for part in parts}
        loss_dual = unit * solver.slope
        return Point(split(solver.x), [duals.get(k, loss_dual) for k in range(len(form.terms))])

    def iterates(warm: WarmStart) -> Iterator[Iterate]:
        x = np.concatenate(warm.point.x)[places] if warm.point else np.zeros(places.size, dtype)
        x = x if data.is_complex else x.clip(penalty.lower, penalty.upper)
        assert data.offset is not None
        residual = data.residual(split(x)) if x.any() else -cast(data.offset, data.is_complex)
        search = None if goal is None else PenaltyScale(goal)
        solver = Descent(columns, places, correlate, penalty, knee, search)
        for is_settled in solver.iterates(x, residual, tol / 3):
            # A check reads the matrix twice, and would fail before the sweeps have settled.
            yield Iterate(lambda: point(solver), residual=None if is_settled else 1.0, is_gap=True)

    return Method("block descent on a working set, for regression on an explicit matrix", iterates)


def _loss(data: Term) -> tuple[float, float] | None:
    """The curvature at zero, and where it ends."""
    match data.function:
        case SumSquares(curvature=curvature):
            return curvature, math.inf
        case Huber(weights=float(weight), knee=knee, group=1) if not data.is_complex:
            return 2 * weight, knee
        case Norm2() | Norm2Ball() if not data.is_equality:
            return 1.0, math.inf
    return None


def _parts(form: Form, data: Term, starts: Array) -> list[_Part] | None:
    """None unless each other term is of one kind, and terms of a kind do not overlap."""
    parts = []
    for index, term in enumerate(form.terms):
        if term is data:
            continue
        match term.function:
            case SumSquares():
                kind = _RIDGE
            case Norm1(group=1) | Box():
                kind = _ENTRIES
            case Norm1() | Norm2():
                kind = _GROUPS
            case _:
                return None
        match term.sole and split_multiple(term.sole[1]):
            case 1, []:
                entries = np.arange(term.size)
            case 1, [Gather(indices=entries)]:
                pass
            case _:
                return None
        parts.append(_Part(kind, index, starts[min(term.maps)] + entries))
    marks = [part.entries + part.kind * starts[-1] for part in parts]
    return parts if marks and np.bincount(np.concatenate(marks)).max() == 1 else None


def _penalty(
    form: Form, parts: list[_Part], size: int, curvature: float
) -> tuple[Array, Penalty] | None:
    """An order of the entries that keeps each group together, and the penalty in that order.

    None if it makes nothing sparse, or its groups do not suit the sweeps.
    """
    weights, ridges, shared = np.zeros((3, size))
    lower, upper, leaders = np.full(size, -np.inf), np.full(size, np.inf), np.arange(size)
    for kind, index, entries in parts:
        match f := form.terms[index].function:
            case SumSquares():
                ridges[entries] = f.curvature
            case Box():
                weights[entries], lower[entries], upper[entries] = f.weights, f.lower, f.upper
            case Norm1() if kind == _ENTRIES:
                weights[entries] = f.weights
            case Norm1() | Norm2():
                groups = entries.reshape(f.group if isinstance(f, Norm1) else entries.size, -1)
                if len(groups) > _LARGEST_GROUP:
                    return None
                leaders[groups] = groups[0]
                shared[groups] = f.weights if isinstance(f, Norm1) else f.weight
    bounds = np.array([lower, upper])
    is_sparse = weights.any() or shared.any() or not bounds.all()
    if not is_sparse or (np.isfinite(bounds) & (bounds != 0) & (shared > 0)).any():
        return None
    places = np.argsort(leaders, kind="stable")
    firsts = np.flatnonzero(np.diff(leaders[places], prepend=-1))
    entrywise = (values[places] for values in (weights / curvature, ridges / curvature, *bounds))
    by_group = np.append(firsts, size), shared[places[firsts]] / curvature
    return places, Penalty._make([*entrywise, *by_group])


def _shares(solver: Descent) -> tuple[Array, Array, Array]:
    """The pull on x, shared among the kinds of penalty as their subgradients."""
    x, penalty = solver.x, solver.penalty
    ridge = penalty.ridges * x
    sizes, pull = np.diff(penalty.edges), solver.pull - ridge
    norms, weights = (np.repeat(a, sizes) for a in (group_norms(x, penalty), penalty.group_weights))
    group = np.where(norms > 0, weights * x / (norms + (norms == 0)), solver.unresisted(pull))
    group *= weights > 0
    return ridge, group, pull - group
