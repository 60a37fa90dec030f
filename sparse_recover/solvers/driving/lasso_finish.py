"""Sharpen a small lasso's answer by solving for its support exactly.

An objective within tol leaves x within only √tol, and leaves tiny entries where zeros tie.
"""

import numpy as np

from sparse_recover.arrays import Array, length
from sparse_recover.solvers.form import Form, Point, cast
from sparse_recover.solvers.functions import Norm1, SumSquares
from sparse_recover.solvers.least_squares import least_squares

_MOST_UNKNOWNS = 1000
_ROUNDING = 1e-13


def sharpen_lasso(form: Form, point: Point) -> Point | None:
    """A candidate, which is the exact answer if the support and signs were right."""
    if not form.is_penalised_fit:
        return None
    (penalty, data), (x,) = form.terms, point.x
    f, g = penalty.function, data.function
    if not (isinstance(f, Norm1) and isinstance(g, SumSquares)):
        return None
    if f.group > 1 or penalty.is_complex or x.size > _MOST_UNKNOWNS:
        return None
    support = x != 0

    def combine(values: Array) -> Array:
        return data.image([support * values])

    def correlate(residual: Array) -> Array:
        return support * cast(data.maps[0].apply_adjoint(residual), False)

    slopes = f.weights * np.sign(x) / g.curvature
    # On the support, the penalty acts as a shift of the data.
    shift, _ = least_squares(correlate, combine, slopes, _ROUNDING * length(slopes), patience=10)
    missed = -data.residual([x]) - shift
    x = x + least_squares(combine, correlate, missed, _ROUNDING * length(missed), patience=25)[0]
    x[np.abs(x) <= 100 * _ROUNDING * np.abs(x).max()] = 0
    dual = g.curvature * data.residual([x])
    return Point([x], [-cast(data.maps[0].apply_adjoint(dual), False), dual])
