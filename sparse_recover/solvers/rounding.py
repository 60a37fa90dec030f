"""Round an answer to single precision, if it is as good there."""

import math
from dataclasses import replace

import numpy as np

from sparse_recover.arrays import with_precision
from sparse_recover.solvers.driver import Outcome
from sparse_recover.solvers.form import Form, Point
from sparse_recover.solvers.functions import Box
from sparse_recover.solvers.readings import revalued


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
