"""Beside a Euclidean loss, fit a block of free, orthogonal columns by leaving out their span."""

from dataclasses import replace

import numpy as np

from sparse_recover.arrays import Array, Map
from sparse_recover.operators.algebra import product
from sparse_recover.operators.complement import Complement
from sparse_recover.operators.given import FEW_COLUMNS, formed_columns
from sparse_recover.solvers.form import Form, Point
from sparse_recover.solvers.functions import Norm2Ball, SumSquares
from sparse_recover.solvers.iterate import Restatement


def without_free_block(form: Form) -> Restatement | None:
    """Rows that were orthonormal stay so, but any other structure of the data term is lost."""
    if len(form.unknowns) != 2 or len(form.terms) != 2 or form.linear:
        return None
    penalty, data = form.terms if form.terms[0].sole else form.terms[::-1]
    if not penalty.sole or data.sole or not isinstance(data.function, SumSquares | Norm2Ball):
        return None
    held, place = penalty.sole[0], form.terms.index(data)
    free = data.maps[1 - held]
    (rows, count), is_alike = free.shape, form.unknowns[1 - held].is_complex == data.is_complex
    if not (is_alike and free.clinear and count < rows and data.offset is not None):
        return None
    if free.column_gain and isinstance(columns := getattr(free, "A", None), np.ndarray):
        gain = free.column_gain
    elif count == 1 or (free.column_gain and count <= FEW_COLUMNS):
        columns = formed_columns(free)
        gain = np.vdot(columns, columns).real / count
    else:
        return None
    if not gain:
        return None
    rest = Complement(columns)
    fit = replace(data, maps={held: product(rest, data.maps[held])}, offset=rest.apply(data.offset))
    terms = tuple(replace(fit, offset_source=None) if term is data else term for term in form.terms)

    def converted(point: Point, convert: Map) -> list[Array]:
        return [convert(y) if k == place else y for k, y in enumerate(point.duals)]

    def into(point: Point) -> Point:
        return Point([point.x[held]], converted(point, rest.apply))

    def back(point: Point) -> Point:
        x = [point.x[0] if k == held else u.zeros() for k, u in enumerate(form.unknowns)]
        x[1 - held] -= free.apply_adjoint(data.residual(x)) / gain
        return Point(x, converted(point, rest.apply_adjoint))

    restated = replace(form, terms=terms).on_blocks([held])
    return Restatement(restated, into, back, ", beside free columns that are fitted exactly")
