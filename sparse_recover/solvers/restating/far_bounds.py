"""Leave out bounds that stand for infinity, such as 1e20, unless the answer crosses them.

In the certificate a bound multiplies the dual's rounding, and it sets an interior point's units.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from sparse_recover.arrays import length
from sparse_recover.solvers.form import Form, Point, Term
from sparse_recover.solvers.functions import Box
from sparse_recover.solvers.functions.base import compact
from sparse_recover.solvers.iterate import Method
from sparse_recover.solvers.scales import first_guess

# A bound is far at this multiple of the norm that the data suggest for what it bounds.
_FAR = 1e4


def far_bounds_last(form: Form, plan: Callable[[Form], Iterable[Method]]) -> Iterator[Method]:
    """The methods for the form without them, until an iterate crosses one; then with them."""
    if (near := _without_far_bounds(form)) is not form:
        crossed = False

        def is_astray(point: Point) -> bool:
            nonlocal crossed
            return (crossed := _crosses(form, near, point))

        for method in plan(near):
            yield replace(method, form=method.form or near, is_astray=is_astray)
            if crossed:
                break
        else:
            return
    yield from plan(form)


def _without_far_bounds(form: Form) -> Form:
    boxes = {term: f for term in form.terms if isinstance(f := term.function, Box) and _span(f)}
    if not boxes or not any(term.offset_norm for term in form.terms):
        return form
    guess, changed = first_guess(form), dict[Term, Term]()
    for term, box in boxes.items():
        if 0 < (far := _FAR * length(term.residual(guess))) < _span(box):
            lower = compact(np.where(box.lower < -far, -np.inf, box.lower))
            upper = compact(np.where(box.upper > far, np.inf, box.upper))
            changed[term] = replace(term, function=Box(lower, upper, box.weights))
    return replace(form, terms=tuple(changed.get(t, t) for t in form.terms)) if changed else form


def _crosses(form: Form, near: Form, point: Point) -> bool:
    for term, relaxed in zip(form.terms, near.terms, strict=True):
        if term is not relaxed:
            z = term.residual(point.x)
            if not np.array_equal(term.function.project(z), relaxed.function.project(z)):
                return True
    return False


def _span(box: Box) -> float:
    """How far from zero the finite bounds on its two sides reach."""
    ends = np.append(np.negative(box.lower), box.upper)
    return float(ends.max(where=np.isfinite(ends), initial=0))
