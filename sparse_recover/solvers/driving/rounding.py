"""Single precision at both ends: data that were rounded to it, and answers that may be."""

import math
from dataclasses import replace

import numpy as np

from sparse_recover.arrays import gaussian, with_precision
from sparse_recover.solvers.certifying.readings import revalued
from sparse_recover.solvers.driving.driver import Outcome
from sparse_recover.solvers.form import Form, Point, Term
from sparse_recover.solvers.functions import Box, Norm2Ball

# A product or a transform in single precision is off by less than this share of its length.
_SINGLE_ERROR = 1e-6
_ROW_PROBES, _EVEN_ROWS = 4, 0.01


def with_data_rounding(form: Form, tol: float) -> Form:
    """Equalities whose data come from single precision are met to its rounding.

    Taken literally, the rounding makes redundant rows contradict each other, and is fitted by
    as many non-zeros as there are rows.
    """

    def marked(term: Term) -> Term:
        if not term.is_equality or term.offset is None:
            return term
        evenness = min(1.0, _row_evenness(term) / _EVEN_ROWS)
        term = replace(term, rounding=min(_SINGLE_ERROR * evenness, tol / 2))
        spectrum = term.sole[1].spectrum if term.sole and not term.sole[1].is_explicit else None
        if spectrum is not None and spectrum.is_nearly_singular:
            return replace(term, function=Norm2Ball(term.leeway / 2), rounding=0.0)
        return term

    return replace(form, terms=tuple(map(marked, form.terms)))


def _row_evenness(term: Term) -> float:
    """A matrix's shortest row against its longest, roughly. Each row has its own rounding."""
    if not all(op.is_explicit for op in term.maps.values()):
        return 1.0
    sizes = sum(
        np.abs(op.apply(gaussian(op.shape[1], complex=False, seed=seed)))
        for op in term.maps.values()
        for seed in range(_ROW_PROBES)
    )
    return float(np.min(sizes, where=sizes > 0, initial=np.inf) / (np.max(sizes) or 1.0))


def rounded_to_single(form: Form, outcome: Outcome, tol: float) -> Outcome | None:
    """The outcome at its rounded point, still stored in double; None if that breaks a promise."""
    point, before = outcome.point, outcome.certificate
    if point is None:
        return None
    with np.errstate(over="ignore", under="ignore"):
        x = [with_precision(with_precision(block, True), False) for block in point.x]
    rounded = Point(x, point.duals)
    after = revalued(form, rounded, before)
    is_accurate = after.error <= tol or outcome.status != "optimal"
    if not (math.isfinite(after.value) and is_accurate and _keeps_bounds(form, rounded)):
        return None
    return replace(outcome, point=rounded, certificate=after)


def _keeps_bounds(form: Form, point: Point) -> bool:
    boxes = (term for term in form.terms if term.is_shaping and isinstance(term.function, Box))
    return all(np.array_equal(term.function.project(z := term.image(point.x)), z) for term in boxes)
