"""Recognise the lasso, basis pursuit and the Dantzig selector on a real, explicit matrix."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scipy.sparse

from sparse_recover.arrays import Array
from sparse_recover.operators.algebra import factors_of, product
from sparse_recover.operators.given import explicit_matrix, stored_matrix
from sparse_recover.operators.matrix import Matrix
from sparse_recover.operators.products import is_large_single
from sparse_recover.solvers.coefficients.change_of_basis import on_coefficients, penalty_and_data
from sparse_recover.solvers.explicit.dantzig import dantzig_iterates
from sparse_recover.solvers.explicit.lasso import lasso_iterates
from sparse_recover.solvers.explicit.pursuit import (
    Pairs,
    budget_iterates,
    pursuit_iterates,
    root_lasso_iterates,
)
from sparse_recover.solvers.explicit.working_set import WorkingSet
from sparse_recover.solvers.form import Form, Point, Term
from sparse_recover.solvers.functions import (
    Bounded,
    Box,
    Norm1,
    Norm1Ball,
    Norm2,
    Norm2Ball,
    SumSquares,
)
from sparse_recover.solvers.iterate import Iterate, Method, WarmStart
from sparse_recover.threads import with_serial_blas

# A problem's name, and its iterates from a start.
_Solver = tuple[str, Callable[[Array | None], Pairs]]
# The exact method costs up to rows³, and a first-order step rows·columns. Past this ratio the steps
# are quicker; an equality needs about four times as many.
_MOST_STEPS, _MOST_ROWS = 150, 4000


def working_sets(form: Form, fetched: WorkingSet | None = None) -> Method | None:
    """`fetched` stands in for the data's matrix, and gives its columns one at a time."""
    if not form.is_penalised_fit:
        return None
    penalty, data = form.terms
    if penalty.is_complex or data.is_complex or data.offset is None:
        return None
    match f := penalty.function:
        case Norm1(group=1):
            found = _solver(data, np.full(penalty.size, f.weights), False, fetched)
        case Box() if f.is_nonneg:
            found = _solver(data, np.full(penalty.size, f.weights), True, fetched)
        case Norm1Ball(norm=Norm1(group=1)):
            found = _within_budget(data, np.full(penalty.size, f.norm.weights), f.radius, fetched)
        case _:
            return None
    if found is None:
        return None
    name, pairs = found

    def iterates(warm: WarmStart) -> Iterator[Iterate]:
        steps = pairs(None if warm.point is None else warm.point.x[0])
        # Our own threads read a matrix in single precision.
        is_single = is_large_single(getattr(data.maps[0], "A", None))
        for x, dual in with_serial_blas(steps) if is_single else steps:
            # The certificate completes a penalty's dual itself.
            slope = (
                f.weights * np.sign(x)
                if isinstance(f, Norm1)
                else -data.maps[0].apply_adjoint(dual)
            )
            point = Point([x], [slope, dual])
            yield Iterate(lambda point=point: point)  # type: ignore[misc]

    description = f"a working set with an exact finish, for {name} on an explicit matrix"
    return Method(description, iterates, is_exact=True)


def working_sets_in_basis(form: Form) -> Method | None:
    """The same for a dense matrix beside an orthonormal basis, whose rows are transformed."""
    if (terms := penalty_and_data(form)) is None or any(term.is_complex for term in terms):
        return None
    penalty, data = terms
    is_plain = isinstance(f := penalty.function, Norm1) and f.group == 1
    if not (is_plain and isinstance(data.function, SumSquares | Norm2 | Norm2Ball)):
        return None
    steps = _MOST_STEPS * (4 if data.is_equality else 1)
    if data.size**2 > steps * penalty.size or data.size > _MOST_ROWS:
        return None
    front, back = list(factors_of(product(data.maps[0], penalty.maps[0].H))), []
    while front and front[-1].is_real and front[-1].row_gain == front[-1].column_gain == 1:
        back.append(front.pop().H)
    if not (front and back and isinstance(A := explicit_matrix(product(*front)), np.ndarray)):
        return None
    transform = product(*back)
    B = Matrix(np.array([transform.apply(row) for row in np.ascontiguousarray(A)]))
    return on_coefficients(form, penalty, data, B, working_sets)


def _solver(data: Term, weights: Array, nonneg: bool, fetched: WorkingSet | None) -> _Solver | None:
    f, y = data.function, data.offset
    assert y is not None
    if isinstance(f, Bounded) and f.group == 1:
        A, source = fetched or _gram_factor(data), data.offset_source
        if A is None or (source is None and not fetched):
            return None
        bounds = np.full(data.size, f.bounds)
        return "the Dantzig selector", lambda start: dantzig_iterates(
            A, source, bounds, weights, nonneg, start
        )
    if (
        not isinstance(f, SumSquares | Norm2 | Norm2Ball)
        or (A := fetched or stored_matrix(data.maps[0])) is None
    ):
        return None
    if isinstance(f, Norm2Ball):
        return "basis pursuit", lambda _: pursuit_iterates(
            A, y, f.radius, weights, nonneg, data.leeway / 2
        )
    if isinstance(f, Norm2):
        return "the square-root lasso", lambda _: _scaled(
            root_lasso_iterates(A, y, weights / f.weight, nonneg), f.weight
        )
    return "the lasso", lambda start: _scaled(
        lasso_iterates(A, y, weights / f.curvature, nonneg, start), f.curvature
    )


def _within_budget(
    data: Term, weights: Array, budget: float, fetched: WorkingSet | None
) -> _Solver | None:
    f, y, A = data.function, data.offset, fetched or explicit_matrix(data.maps[0])
    if not isinstance(f, SumSquares) or A is None or y is None or budget <= 0:
        return None
    return "least squares in an ℓ1 ball", lambda _: _scaled(
        budget_iterates(A, y, budget, weights), f.curvature
    )


def _scaled(pairs: Pairs, factor: float) -> Pairs:
    return ((x, factor * dual) for x, dual in pairs)


def _gram_factor(term: Term) -> Any:
    """A, if the term's map is Aᵀ A."""
    matrices = [explicit_matrix(factor) for factor in factors_of(term.maps[0])]
    if len(matrices) != 2 or any(matrix is None for matrix in matrices):
        return None
    left, right = matrices
    if scipy.sparse.issparse(left) != scipy.sparse.issparse(right):
        return None
    is_adjoint = factors_of(term.maps[0])[0].H is factors_of(term.maps[0])[1]
    return (
        right
        if is_adjoint or (left.T.shape == right.shape and not (right != left.T).sum())
        else None
    )
