"""What a problem's last solve leaves for its next."""

import weakref
from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse

from sparse_recover.arrays import length
from sparse_recover.solvers.form import Form, Point, Term
from sparse_recover.solvers.iterate import WarmStart

_FAR = 4


@dataclass
class _Memory:
    """`astray_at` holds the Parameters' values, if the solve ended nowhere near an answer."""

    form: Form
    warm: WarmStart
    astray_at: list[Any] | None = None


_memories: weakref.WeakKeyDictionary[cp.Problem, _Memory] = weakref.WeakKeyDictionary()


def recall(
    problem: cp.Problem, variables: list[cp.Variable], form: Form, warm_start: bool
) -> tuple[Form, WarmStart]:
    """`form` on the last solve's operators, with all that is known of them, and where to start."""
    last = _memories.get(problem) or _Memory(form, WarmStart())
    is_alike = last.form is not form and _outline(last.form) == _outline(form)
    if is_alike:
        terms = map(_on_known_operators, form.terms, last.form.terms, strict=True)
        form = replace(form, terms=tuple(terms))
    if last.astray_at is not None:
        # Such a solve can be continued, but is no start for another problem.
        warm_start = warm_start and all(
            map(np.array_equal, last.astray_at, _settings(problem), strict=True)
        )
    warm = last.warm if is_alike and warm_start else WarmStart()
    values = [variable.value for variable in variables]
    if warm_start and all(isinstance(v, np.ndarray) and np.isfinite(v).all() for v in values):
        x = [u.zeros() + np.ravel(value) for u, value in zip(form.unknowns, values, strict=True)]
        warm.point = Point(x, [] if warm.point is None else warm.point.duals)
    if warm.point is not None and _is_worse_than_zero(form, warm.point):
        warm = WarmStart()
    _memories[problem] = _Memory(form, warm)
    return form, warm


def judge(problem: cp.Problem, is_near: bool) -> None:
    """Note whether the solve came anywhere near an answer."""
    _memories[problem].astray_at = None if is_near else _settings(problem)


def forget(problem: cp.Problem) -> None:
    del _memories[problem]


def _settings(problem: cp.Problem) -> list[Any]:
    values = (parameter.value for parameter in problem.parameters())
    return [np.copy(v.data if scipy.sparse.issparse(v) else v) for v in values]


def _is_worse_than_zero(form: Form, point: Point) -> bool:
    """Whether it misses all the data by far more than their size, as after a change of units."""
    if form.linear or any(np.any(term.function.anchor()) for term in form.terms):
        return False
    fits = [term for term in form.terms if term.offset is not None]
    return bool(fits) and all(length(t.residual(point.x)) > _FAR * t.offset_norm for t in fits)


def _outline(form: Form) -> list[Any]:
    return [(type(t.function), t.size, t.is_complex, set(t.maps)) for t in form.terms]


def _on_known_operators(term: Term, last: Term) -> Term:
    maps = {k: last.maps[k] if last.maps[k].same_as(op) else op for k, op in term.maps.items()}
    return replace(term, maps=maps)
