"""State entrywise functions as a saddle point, and its path as iterates of their form."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse

from sparse_recover.arrays import Array, length, rms
from sparse_recover.solvers.form import Form, Point, Term, split_by
from sparse_recover.solvers.functions import (
    Bounded,
    Box,
    Hinge,
    Huber,
    Norm1,
    Norm2Ball,
    SquaredHinge,
    SumSquares,
)
from sparse_recover.solvers.interior.path import Factor, Saddle, follow_path
from sparse_recover.solvers.iterate import Iterate
from sparse_recover.solvers.snapping import snap

# The last steps are quick, and they tell the zeros from the small entries.
_MARGIN = 100
_ROUNDING = 1e-12

# A function's share of the saddle: its shift, softness, and the dual's lower and upper bound.
_Rows = tuple[Any, Any, Any, Any]


def is_entrywise(form: Form, most_balls: int = 0) -> bool:
    is_real = not any(unknown.is_complex for unknown in form.unknowns)
    is_simple = sum(_radius(term) > 0 for term in form.terms) <= most_balls
    return is_real and is_simple and all(not t.is_complex and _rows(t) for t in form.terms)


def _radius(term: Term) -> float:
    return term.function.radius if isinstance(term.function, Norm2Ball) else 0.0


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
        rows = sum(term.size for term in form.terms)
        duals = np.bincount(self._owners, self._dual_unit * u / self._norms, rows)
        blocks = split_by(self._x_unit * x / self._scales, form.unknowns)
        rhos = split_by(self._dual_unit / self._x_unit * self._scales**2, form.unknowns)
        return snap(form, Point(blocks, split_by(duals, form.terms)), rhos)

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
        case Huber(group=1):
            return [(0, 0.5 / f.weights, -2 * f.knee * f.weights, 2 * f.knee * f.weights)]
        case Norm1(group=1):
            return [(0, 0, -f.weights, f.weights)]
        case Hinge():
            return [(0, 0, -f.below, f.above)]
        case SquaredHinge():
            return [(0, 0.5 / f.weights, 0, np.inf)]
        case Box():
            return [
                (0, 0, -f.weights, f.weights),
                (f.lower, 0, -np.inf, 0),
                (f.upper, 0, 0, np.inf),
            ]
        case Bounded(group=1):
            return [(-f.bounds, 0, -np.inf, 0), (f.bounds, 0, 0, np.inf)]
        case Norm2Ball():
            return [(0, 0, -np.inf, np.inf)]
    return []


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
    ball = np.concatenate([np.full(t.size, 1 / (_radius(t) or np.inf)) for t in form.terms])[owners]
    scaled = b / norms, softness / norms**2, lower * norms, upper * norms, ball * norms
    return Saddle(G, c, *scaled), owners, norms


def _in_own_units(problem: Saddle) -> tuple[Saddle, float, float]:
    G, c, b, softness, lower, upper, ball = problem
    x_unit = rms(b[b != 0]) if b.any() else 1.0
    # What centring leaves of a slope that cancels is only rounding.
    slopes = c[np.abs(c) > _ROUNDING * np.abs(c).max()]
    # The duals must balance the steepest, however many are faint.
    slopes = np.full(slopes.size, rms(slopes) if slopes.size else 0.0)
    pulls = np.abs(np.concatenate([slopes, x_unit / softness[softness > 0], lower, upper]))
    pulls = pulls[(pulls > 0) & (pulls < np.inf)]
    unit = float(np.exp(np.log(pulls).mean())) if pulls.size else 1.0
    softness, ball = softness * (unit / x_unit), ball * x_unit
    if ball.any():
        # A first guess: duals of order one, for residuals that fill the ball evenly.
        softness[ball > 0] = (rms(gains := ball[ball > 0]) / gains) ** 2 / length(ball)
    return Saddle(G, c / unit, b / x_unit, softness, lower / unit, upper / unit, ball), x_unit, unit
