"""Join the equalities, bounds or magnitudes that a loop wrote a row at a time into one matrix."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from sparse_recover.operators.algebra import OnReal, unrestricted
from sparse_recover.operators.base import Operator
from sparse_recover.operators.given import known_matrix
from sparse_recover.operators.matrix import Matrix
from sparse_recover.operators.selections import stacked
from sparse_recover.operators.stack import Stack
from sparse_recover.solvers.form import Form, Point, Term, cast, split_by
from sparse_recover.solvers.functions import Box, Norm1
from sparse_recover.solvers.functions.base import compact
from sparse_recover.solvers.iterate import Restatement

# A few terms are likely to differ in kind, and to gain from steps of their own.
_LEAST_JOINED = 8


def with_rows_joined(form: Form) -> Restatement | None:
    if len(form.terms) < _LEAST_JOINED:
        return None
    alike: dict[Any, list[int]] = defaultdict(list)
    for index, term in enumerate(form.terms):
        kind = type(term.function), term.size, term.is_complex, frozenset(term.maps)
        alike[kind if _is_row(term) else index].append(index)
    groups = [
        group
        for found in alike.values()
        for group in ([found] if len(found) >= _LEAST_JOINED else [[index] for index in found])
    ]
    if len(groups) == len(form.terms):
        return None
    order = [index for group in groups for index in group]

    def into(point: Point) -> Point:
        duals = [np.concatenate([point.duals[k] for k in group]) for group in groups if point.duals]
        return Point(point.x, duals)

    def back(point: Point) -> Point:
        duals = split_by(np.concatenate(point.duals), (form.terms[index] for index in order))
        parts = dict(zip(order, duals, strict=True))
        return Point(point.x, [cast(parts[k], t.is_complex) for k, t in enumerate(form.terms)])

    terms = tuple(_joined([form.terms[index] for index in group]) for group in groups)
    # Each equality is judged against its own data.
    return Restatement(replace(form, terms=terms), into, back, is_delicate=True)


def _is_row(term: Term) -> bool:
    f = term.function
    is_entrywise = term.is_equality or (isinstance(f, Box | Norm1) and f.group == 1)
    return is_entrywise and not term.is_shaping


def _joined(terms: list[Term]) -> Term:
    first, f = terms[0], terms[0].function
    if len(terms) == 1:
        return first

    def entries(name: str) -> Any:
        return compact(np.concatenate([np.full(t.size, getattr(t.function, name)) for t in terms]))

    if isinstance(f, Box):
        f = Box(entries("lower"), entries("upper"), entries("weights"))
    elif isinstance(f, Norm1):
        f = Norm1(entries("weights"))
    maps = {k: _flat([term.maps[k] for term in terms]) for k in first.maps}
    offset = np.concatenate([term.data for term in terms])
    rounding = max(term.rounding for term in terms)
    return Term(f, maps, offset if offset.any() else None, first.is_complex, rounding=rounding)


def _flat(rows: list[Operator]) -> Operator:
    """One matrix, if the rows were given as matrices."""
    op = stacked([unrestricted(row) for row in rows])
    if isinstance(op, Stack) and op.is_explicit:
        matrix = known_matrix(op)
        op = op if matrix is None else Matrix(matrix)
    return op.on_real() if any(isinstance(row, OnReal) for row in rows) else op
