"""Recognise least squares with a count of non-zeros, and run a search under the driver."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import scipy.sparse

from sparse_recover.arrays import Array
from sparse_recover.operators.algebra import (
    scaled,
    split_multiple,
    unrestricted,
)
from sparse_recover.operators.base import Operator
from sparse_recover.operators.given import known_matrix
from sparse_recover.operators.matrix import Matrix
from sparse_recover.operators.pointwise import Gather
from sparse_recover.operators.wrap import stack
from sparse_recover.solvers.form import Form, Point, Term, split_by
from sparse_recover.solvers.functions import Box, Norm2, SumSquares
from sparse_recover.solvers.functions.count import Count, UnsupportedCountError
from sparse_recover.solvers.iterate import Iterate, Method, WarmStart
from sparse_recover.solvers.subset.exact import branch_and_bound
from sparse_recover.solvers.subset.greedy import forward_selection, orthogonal_matching_pursuit
from sparse_recover.solvers.subset.problem import Incumbent, SubsetProblem
from sparse_recover.solvers.subset.swaps import swap_search
from sparse_recover.solvers.subset.thresholding import hard_thresholding_pursuit

# The exact search stops here unless the caller sets a limit.
DEFAULT_SECONDS = 60.0

HEURISTICS: dict[str, tuple[str, Callable[[SubsetProblem], Iterator[Incumbent]]]] = {
    "forward": ("forward selection", forward_selection),
    "omp": ("orthogonal matching pursuit", orthogonal_matching_pursuit),
    "htp": ("hard thresholding pursuit", hard_thresholding_pursuit),
    "swap": ("a search by swaps", swap_search),
}


def subset_search(form: Form) -> Method:
    """The exact search. Raises ValueError if `form` is not best subset selection."""
    problem = _read(form)
    return proof(form, problem, branch_and_bound(problem))


def proof(form: Form, problem: SubsetProblem, points: Iterator[Incumbent]) -> Method:
    """An exact search of `problem`, whose x is the unknowns of `form` end to end."""
    description = "branch and bound, for the best subset with no bound on its coefficients"
    if problem.A.column_gain:
        description = "hard thresholding, since the columns are orthogonal"
    return Method(description, _iterates(form, points), tol=0.0, time_limit=DEFAULT_SECONDS)


def heuristic(form: Form, problem: SubsetProblem, name: str) -> Method:
    words, search = HEURISTICS[name]
    shortfall = f'A better subset may exist: {words} is a heuristic. Only method="exact" proves.'
    return Method(f"{words}, as asked", _iterates(form, search(problem)), shortfall=shortfall)


def relative_gap(point: Incumbent) -> float:
    if point.proved:
        return 0.0
    return point.value / point.bound - 1 if point.bound else math.inf


def flattened(A: Operator) -> Operator:
    """`A` as one matrix, if it is made of given ones: searches then need no product per column."""
    inner = unrestricted(A)
    if inner.column_gain or not (inner.is_explicit and inner.clinear) or isinstance(inner, Matrix):
        return A
    if (matrix := known_matrix(inner)) is None:
        return A
    flat = Matrix(matrix).reshaped(A.dims, A.dimsd)
    return flat.on_real() if A.real_input else flat


def _iterates(form: Form, points: Iterator[Incumbent]) -> Callable[[WarmStart], Iterator[Iterate]]:

    def iterate(best: Incumbent, steps: int, checked: bool) -> Iterate:
        gap = relative_gap(best)

        def point() -> Point:
            blocks = zip(form.unknowns, split_by(best.x, form.unknowns), strict=True)
            return Point([unknown.cast(block) for unknown, block in blocks], [], gap)

        return Iterate(point, steps, None if checked else gap, is_gap=True)

    def iterates(_: WarmStart) -> Iterator[Iterate]:
        """An iteration is an improvement. A check takes a product, so it waits for a long pause."""
        previous = next(points)
        yield iterate(previous, 0, checked=False)
        for best in points:
            improved = best.value < previous.value or best.bound != previous.bound
            yield iterate(best, int(improved), checked=best.nodes > previous.nodes)
            previous = best
        yield iterate(previous, 0, checked=True)

    return iterates


def _read(form: Form) -> SubsetProblem:
    counts = [(term, term.function) for term in form.terms if isinstance(term.function, Count)]
    boxes = [(term, term.function) for term in form.terms if isinstance(term.function, Box)]
    fits = [term for term in form.terms if not isinstance(term.function, Count | Box)]
    lam, most = sum(f.weight for _, f in counts), min(f.most for _, f in counts)
    # With no penalty to weigh it against, a norm has the minimiser of its square.
    if len(fits) == 1 and isinstance(fits[0].function, Norm2) and not lam:
        fits = [replace(fits[0], function=SumSquares())]
    if form.linear or not fits or not all(isinstance(t.function, SumSquares) for t in fits):
        raise UnsupportedCountError("This objective or constraint is not least squares")
    if len({unknown.is_complex for unknown in form.unknowns}) > 1:
        raise UnsupportedCountError("The variables must be all real or all complex")
    counted, *others = (_entries(form, term) for term, _ in counts)
    if not all(np.array_equal(counted, other) for other in others):
        raise UnsupportedCountError("Each sr.l0 must count the same entries")
    nonneg = np.zeros_like(counted)
    for term, box in boxes:
        nonneg |= _signs(form, term, box)
    A, y, curvature = _least_squares(form, fits)
    return SubsetProblem.of(
        flattened(A),
        y,
        k=min(most, counted.size),
        lam=lam,
        curvature=curvature,
        keep=~counted,
        nonneg=nonneg.reshape(A.dims),
        real=not form.unknowns[0].is_complex,
    )


def _entries(form: Form, term: Term) -> Array:
    """The mask of the entries that a count sees."""
    if term.sole is not None and term.offset is None:
        block, op = term.sole
        picks = all(isinstance(factor, Gather) for factor in split_multiple(op)[1])
        if picks and np.count_nonzero(seen := op.apply_adjoint(np.ones(term.size))) == term.size:
            return _placed(form, block, seen != 0)
    raise UnsupportedCountError(
        "The argument of sr.l0 is not a variable or distinct entries of one"
    )


def _signs(form: Form, term: Term, box: Box) -> Array:
    """The mask of the entries that a box keeps from being negative."""
    is_sign = np.all(np.isposinf(box.upper) & np.isin(box.lower, (0, -np.inf)))
    if not (is_sign and term.is_direct and term.offset is None) or np.any(box.weights):
        raise UnsupportedCountError("This model has an ℓ1 penalty, or a bound other than x >= 0")
    return _placed(form, next(iter(term.maps)), box.lower == 0)


def _placed(form: Form, block: int, mask: Array | bool) -> Array:
    blocks = [np.zeros(unknown.size, bool) for unknown in form.unknowns]
    blocks[block][:] = mask
    return np.concatenate(blocks)


def _least_squares(form: Form, fits: Sequence[Term]) -> tuple[Operator, Array, float]:
    """A, y and c for which the terms add up to ½c‖Ax − y‖²."""
    curvatures = [term.function.slope(1.0, term.size) for term in fits]
    rows: list[Operator] = []
    data = []
    for term, curvature in zip(fits, curvatures, strict=True):
        weight = math.sqrt(curvature / curvatures[0])
        blocks = [
            unrestricted(term.maps[k])
            if k in term.maps
            else Matrix(scipy.sparse.csr_array((term.size, unknown.size)))
            for k, unknown in enumerate(form.unknowns)
        ]
        rows.append(scaled(stack(*(op.H for op in blocks)).H if blocks[1:] else blocks[0], weight))
        data.append(weight * term.data)
    return stack(*rows) if rows[1:] else rows[0], np.concatenate(data), curvatures[0]
