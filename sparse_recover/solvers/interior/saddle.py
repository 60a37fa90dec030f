"""State entrywise functions as a saddle point, and its path as iterates of their form."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse

from sparse_recover.arrays import Array, rms
from sparse_recover.solvers.form import Form, Point, Term
from sparse_recover.solvers.functions import Bounded, Box, Huber, Norm1, SumSquares
from sparse_recover.solvers.interior.path import Factor, Saddle, follow_path
from sparse_recover.solvers.iterate import Iterate
from sparse_recover.solvers.snapping import snap

# The last steps are quick, and they tell the zeros from the small entries.
_MARGIN = 100

# A function's share of the saddle: its shift, softness, and the dual's lower and upper bound.
_Rows = tuple[Any, Any, Any, Any]


def is_entrywise(form: Form) -> bool:
    is_real = not any(unknown.is_complex for unknown in form.unknowns)
    return is_real and all(not term.is_complex and _rows(term) for term in form.terms)


class Stated:
    """The form's saddle, with rows of unit length and an answer of order one.

    The terms' maps, end to end, are `stacked` times something with rows of unit length, which
    acts on `scales`·x.
    """

    def __init__(self, form: Form, stacked: Any, scales: Array) -> None:
        self._form, self._scales = form, scales
        problem, self._owners, self._norms = _saddle(form, stacked, scales)
        self.problem, self._x_unit, self._dual_unit = _in_own_units(problem)

    def _point(self, x: Array, u: Array) -> Point:
        form = self._form
        edges = np.cumsum([term.size for term in form.terms])
        duals = np.bincount(self._owners, self._dual_unit * u / self._norms, edges[-1])
        ends = np.cumsum([unknown.size for unknown in form.unknowns])[:-1]
        point = Point(np.split(self._x_unit * x / self._scales, ends), np.split(duals, edges[:-1]))
        return snap(form, point, np.split(self._dual_unit / self._x_unit * self._scales**2, ends))

    def iterates(self, G: Any, factor: Factor) -> Iterator[Iterate]:
        path = follow_path(self.problem._replace(G=G), factor)
        while True:
            # On a problem with no answer, the path runs off; the next method says why.
            with np.errstate(all="ignore"):
                if (found := next(path, None)) is None:
                    return
            yield Iterate(
                partial(self._point, *found[:2]), residual=_MARGIN * found[2], is_gap=True
            )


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


def _saddle(form: Form, stacked: Any, scales: Array) -> tuple[Saddle, Array, Array]:
    """The saddle with rows of unit length, each row's place among the duals, and its length."""
    tables, first = [], 0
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
    c = (
        np.concatenate([form.linear.get(k, u.zeros()) for k, u in enumerate(form.unknowns)])
        / scales
    )
    return Saddle(G, c, b / norms, softness / norms**2, lower * norms, upper * norms), owners, norms


def _in_own_units(problem: Saddle) -> tuple[Saddle, float, float]:
    G, c, b, softness, lower, upper = problem
    x_unit = rms(b[b != 0]) if b.any() else 1.0
    pulls = np.abs(np.concatenate([c, x_unit / softness[softness > 0], lower, upper]))
    pulls = pulls[(pulls > 0) & (pulls < np.inf)]
    unit = float(np.exp(np.log(pulls).mean())) if pulls.size else 1.0
    scaled = Saddle(G, c / unit, b / x_unit, softness * (unit / x_unit), lower / unit, upper / unit)
    return scaled, x_unit, unit
