"""Recognise entrywise functions of a signal's differences, or of any narrow band."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse

from sparse_recover.arrays import Array, rms
from sparse_recover.operators.algebra import factors_of
from sparse_recover.operators.base import Operator
from sparse_recover.operators.given import has_short_rows
from sparse_recover.solvers.banded.newton import Newton
from sparse_recover.solvers.banded.path import Saddle, follow_path
from sparse_recover.solvers.form import Form, Point, Term
from sparse_recover.solvers.functions import Bounded, Box, Huber, Norm1, SumSquares
from sparse_recover.solvers.iterate import Iterate, Method, WarmStart
from sparse_recover.solvers.snapping import snap

_WIDEST, _MOST_ENTRIES = 24, 2**26
# The last steps are quick, and they tell the zeros from the small entries.
_MARGIN = 100

# A function's share of the saddle: its shift, softness, and the dual's lower and upper bound.
_Rows = tuple[Any, Any, Any, Any]


def banded_interior_point(form: Form) -> Method | None:
    if len(form.unknowns) != 1 or form.unknowns[0].is_complex or not form.terms:
        return None
    if not all(_suits(term.maps[0]) and not term.is_complex and _rows(term) for term in form.terms):
        return None
    problem, owners, norms = _saddle(form)
    newton = Newton(problem.G)
    if not 0 < newton.width <= _WIDEST or 3 * newton.width * sum(problem.G.shape) > _MOST_ENTRIES:
        return None
    problem, x_unit, dual_unit = _in_own_units(problem)
    edges = np.cumsum([term.size for term in form.terms])

    def point(x: Array, u: Array) -> Point:
        duals = np.split(np.bincount(owners, dual_unit * u / norms, edges[-1]), edges[:-1])
        return snap(form, Point([x_unit * x], duals), [dual_unit / x_unit] * len(duals))

    def iterates(_: WarmStart) -> Iterator[Iterate]:
        path = follow_path(problem, newton)
        while True:
            # On a problem with no answer, the path runs off; the next method says why.
            with np.errstate(all="ignore"):
                if (found := next(path, None)) is None:
                    return
            yield Iterate(partial(point, *found[:2]), residual=_MARGIN * found[2], is_gap=True)

    return Method("an interior-point method with banded linear steps", iterates)


def _suits(op: Operator) -> bool:
    """Whether the operator is sparse and acts on signals, so that a narrow band is likely."""
    return all(max(f.dims) == f.shape[1] for f in factors_of(op)) and has_short_rows(op)


def _rows(term: Term) -> list[_Rows]:
    match f := term.function:
        case SumSquares():
            return [(0, 1 / f.curvature, -np.inf, np.inf)]
        case Huber():
            return [(0, 0.5 / f.weights, -2 * f.knee * f.weights, 2 * f.knee * f.weights)]
        case Norm1(group=1):
            return [(0, 0, -f.weights, f.weights)]
        case Box():
            return [
                (0, 0, -f.weights, f.weights),
                (f.lower, 0, -np.inf, 0),
                (f.upper, 0, 0, np.inf),
            ]
        case Bounded(group=1):
            return [(-f.bounds, 0, -np.inf, 0), (f.bounds, 0, 0, np.inf)]
    return [(0, 0, -np.inf, np.inf)] if term.is_equality else []


def _saddle(form: Form) -> tuple[Saddle, Array, Array]:
    """The saddle with rows of unit length, each row's place among the duals, and its length."""
    matrices: list[Any] = [term.maps[0].sparse_matrix() for term in form.terms]
    stacked, tables, first = scipy.sparse.vstack(matrices, format="csr"), [], 0
    for term in form.terms:
        offset, places = 0 if term.offset is None else term.offset, first + np.arange(term.size)
        tables += [
            np.broadcast_arrays(places, offset + shift, *rest) for shift, *rest in _rows(term)
        ]
        first += term.size
    table = np.hstack(tables)
    lengths = np.sqrt(stacked.power(2).sum(axis=1))
    owners, b, softness, lower, upper = table[:, np.isfinite(table[1]) & (table[3] < table[4])]
    norms = np.where(lengths > 0, lengths, 1)[owners := owners.astype(np.intp)]
    G = scipy.sparse.diags_array(1 / norms) @ stacked[owners]
    c = form.linear.get(0, np.zeros(G.shape[1]))
    return Saddle(G, c, b / norms, softness / norms**2, lower * norms, upper * norms), owners, norms


def _in_own_units(problem: Saddle) -> tuple[Saddle, float, float]:
    G, c, b, softness, lower, upper = problem
    x_unit = rms(b[b != 0]) if b.any() else 1.0
    pulls = np.abs(np.concatenate([c, x_unit / softness[softness > 0], lower, upper]))
    pulls = pulls[(pulls > 0) & (pulls < np.inf)]
    unit = float(np.exp(np.log(pulls).mean())) if pulls.size else 1.0
    scaled = Saddle(G, c / unit, b / x_unit, softness * (unit / x_unit), lower / unit, upper / unit)
    return scaled, x_unit, unit
