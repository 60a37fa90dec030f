"""State each largest magnitude as a new unknown that bounds the entries from both sides."""

from dataclasses import replace

import numpy as np

from sparse_recover.operators.pointwise import Gather
from sparse_recover.solvers.form import Form, Point, Unknown
from sparse_recover.solvers.functions import Box, NormInf


def with_epigraphs(form: Form) -> Form:
    """Each ℓ∞ norm's place has its upper side, and the lower sides come last."""
    unknowns, terms, linear = list(form.unknowns), list(form.terms), dict(form.linear)
    for index, weight in _maxima(form).items():
        term, block = form.terms[index], len(unknowns)
        spread = Gather((1,), np.zeros(term.size, np.intp))
        terms[index] = replace(term, function=Box(upper=0.0), maps={**term.maps, block: -spread})
        terms.append(replace(term, function=Box(lower=0.0), maps={**term.maps, block: spread}))
        unknowns.append(Unknown(1, is_complex=False))
        linear[block] = np.array([weight])
    return Form(tuple(unknowns), tuple(terms), linear)


def without_epigraphs(form: Form, point: Point) -> Point:
    """A point of `with_epigraphs(form)` as one of the form."""
    duals = list(point.duals[: len(form.terms)])
    for index, lower in zip(_maxima(form), point.duals[len(duals) :], strict=True):
        duals[index] = duals[index] + lower
    return Point(point.x[: len(form.unknowns)], duals)


def _maxima(form: Form) -> dict[int, float]:
    functions = enumerate(term.function for term in form.terms)
    return {k: f.weight for k, f in functions if isinstance(f, NormInf) and f.group == 1}
