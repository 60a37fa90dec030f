"""What a problem's last solve leaves for its next."""

import weakref
from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np

from sparse_recover.solvers.form import Form, Point, Term
from sparse_recover.solvers.iterate import WarmStart

_memories: weakref.WeakKeyDictionary[cp.Problem, tuple[Form, WarmStart]]
_memories = weakref.WeakKeyDictionary()


def recall(problem: cp.Problem, form: Form, warm_start: bool) -> tuple[Form, WarmStart]:
    """`form` on the last solve's operators, with all that is known of them, and where to start."""
    last, warm = _memories.get(problem, (form, WarmStart()))
    is_alike = last is not form and _outline(last) == _outline(form)
    if is_alike:
        form = replace(
            form, terms=tuple(map(_on_known_operators, form.terms, last.terms, strict=True))
        )
    if not (is_alike and warm_start):
        warm = WarmStart()
    values = [variable.value for variable in problem.variables()]
    if warm_start and all(isinstance(v, np.ndarray) and np.isfinite(v).all() for v in values):
        x = [u.zeros() + np.ravel(value) for u, value in zip(form.unknowns, values, strict=True)]
        warm.point = Point(x, [] if warm.point is None else warm.point.duals)
    _memories[problem] = form, warm
    return form, warm


def forget(problem: cp.Problem) -> None:
    del _memories[problem]


def _outline(form: Form) -> list[Any]:
    return [(type(t.function), t.size, t.is_complex, set(t.maps)) for t in form.terms]


def _on_known_operators(term: Term, last: Term) -> Term:
    maps = {k: last.maps[k] if last.maps[k].same_as(op) else op for k, op in term.maps.items()}
    return replace(term, maps=maps)
