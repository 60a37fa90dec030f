"""The answer under a huge weight or in a huge ball: zero or a constant, which iterates creep to."""

import numpy as np

from sparse_recover.arrays import inner, length
from sparse_recover.solvers.certifying.absorbing import Absorber
from sparse_recover.solvers.form import Form, Point, Term
from sparse_recover.solvers.functions import SumSquares
from sparse_recover.solvers.general.fitting import can_fit
from sparse_recover.solvers.scales import natural_sizes

_NEARLY = 1e-2


def flattened(form: Form, point: Point) -> Point | None:
    """A candidate, if x is nearly zero or constant, or zero costs nothing."""
    if not point.duals:
        return None
    fits = [term for term in form.terms if term.offset is not None]
    if len(form.unknowns) == 1 and len(fits) == 1 and can_fit(fits[0]):
        return _best_flat(form, fits[0], point)
    if not form.linear and all(map(_is_least_at_zero, form.terms)):
        return Point([u.zeros() for u in form.unknowns], [term.zeros() for term in form.terms])
    return None


def _best_flat(form: Form, fit: Term, point: Point) -> Point | None:
    (x,), (unknown,) = point.x, form.unknowns
    level = np.zeros(1)
    if length(x) > _NEARLY * natural_sizes(form)[0]:
        if length(x - x.mean()) > _NEARLY * length(x):
            return None
        seen = fit.image([unknown.zeros() + 1])
        level = unknown.cast(np.vdot(seen, fit.offset)[None]) / (inner(seen, seen) or 1)
        # A fit that sees constants only through rounding would pick a huge one.
        if abs(level - x.mean()) > abs(x.mean()):
            level = x.mean(keepdims=True)
    x = unknown.zeros() + level
    if (index := form.shaping_term(0)) is not None and form.terms[index].is_direct:
        x = form.terms[index].function.project(x)
    curvature = fit.function.curvature if isinstance(fit.function, SumSquares) else 0.0
    pull = curvature * fit.residual([x])
    duals = [pull if term is fit else term.zeros() for term in form.terms]
    for index, term in enumerate(form.terms):
        if term is not fit and not term.is_shaping and (spectrum := term.maps[0].spectrum):
            if not spectrum.values.any():
                continue
            slope = unknown.cast(fit.maps[0].apply_adjoint(pull))
            duals[index] = -Absorber(form, 0, index, spectrum).absorb(slope)[0]
            break
    return form.admissible(Point([x], duals))


def _is_least_at_zero(term: Term) -> bool:
    f, z = term.function, -term.data
    return np.array_equal(f.project(z), z) and not f.value(z)
