"""Restate a penalty on W x, for an orthonormal basis W, as one on the coefficients themselves."""

from collections.abc import Callable
from dataclasses import replace

from sparse_recover.operators.algebra import Identity
from sparse_recover.operators.base import Operator
from sparse_recover.solvers.form import Form, Point, Term, Unknown
from sparse_recover.solvers.iterate import Method, Restatement


def penalty_and_data(form: Form) -> tuple[Term, Term] | None:
    """The two terms, if the form is a function of W x beside a fit to data."""
    if len(form.unknowns) != 1 or len(form.terms) != 2 or form.linear:
        return None
    penalty, data = sorted(form.terms, key=lambda term: term.offset is not None)
    W = penalty.maps[0]
    is_basis = W.row_gain == W.column_gain == 1 and penalty.offset is None
    return (penalty, data) if is_basis and data.offset_norm else None


def on_coefficients(
    form: Form, penalty: Term, data: Term, B: Operator, solve: Callable[[Form], Method | None]
) -> Method | None:
    """The method that `solve` has for the coefficients, which the data see through B = K Wᴴ."""
    W, order = penalty.maps[0], 1 if form.terms[0] is penalty else -1
    terms = replace(penalty, maps={0: Identity(W.dimsd)}), replace(data, maps={0: B})
    restated = Form((Unknown(penalty.size, penalty.is_complex),), terms)
    if (method := solve(restated)) is None:
        return None

    def into(point: Point) -> Point:
        return Point([penalty.image(point.x)], point.duals[::order])

    def back(point: Point) -> Point:
        return Point([form.unknowns[0].cast(W.apply_adjoint(point.x[0]))], point.duals[::order])

    return Restatement(restated, into, back).around(method)
