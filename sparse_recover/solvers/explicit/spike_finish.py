"""Finish ℓ1 through an operator by the exact method, once its answer proves to be a few spikes.

Under a wide blur, neighbouring columns are nearly parallel. First-order steps then find each
spike's neighbourhood at once, and take thousands of iterations to settle on its place.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from sparse_recover.arrays import Array, Shape, is_complex
from sparse_recover.operators.base import Operator
from sparse_recover.operators.lowering import TooLargeError
from sparse_recover.operators.matrix import Matrix
from sparse_recover.operators.split_rows import SplitRows, joined_parts, split_parts
from sparse_recover.solvers.explicit.fetched import FetchedSet, peaks
from sparse_recover.solvers.explicit.newton import newton_rounds, spike_model
from sparse_recover.solvers.explicit.phased_atoms import phased_rounds
from sparse_recover.solvers.explicit.planning import working_sets
from sparse_recover.solvers.form import Form, Point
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
from sparse_recover.solvers.structure import gram_root

_LEAST_WAIT = 40
# An iterate with more non-zeros than this number, or this share, is not made of spikes.
_MOST_NONZEROS, _FULLEST = 200_000, 0.75
# The finish gives up after this many products for each iteration that it waited.
_PATIENCE = 20


class _Finish(NamedTuple):
    """`rounds` fetches the `operator`'s columns from its stand-in. Spikes lie in `block`."""

    operator: Operator
    rounds: Callable[[Operator], Iterator[Point]]
    block: int
    grid: Shape


def with_spike_finish(form: Form, method: Method, tol: float) -> Method:
    """`method`, with one attempt at the finish if the form suits it."""
    if (finish := _finish(form := method.form or form, tol)) is None:
        return method

    def iterates(warm: WarmStart) -> Iterator[Iterate]:
        due, steps = float(_LEAST_WAIT), method.iterates(warm)
        for count, iterate in enumerate(steps, start=1):
            yield iterate
            if count >= due:
                wait = _wait(iterate.point().x[finish.block], finish.grid)
                if count >= wait:
                    A = _Metered(finish.operator, _PATIENCE * count)
                    yield from _attempt(finish.rounds(A), iterate)
                    break
                due = min(max(1.3 * count, wait), 3 * count)
        yield from steps

    description = f"{method.description}; an exact finish, if the answer is a few spikes"
    return replace(method, description=description, iterates=iterates)


def _finish(form: Form, tol: float) -> _Finish | None:
    if (op := _instrument(form)) is not None:
        if form.unknowns[0].is_complex:
            return _Finish(op, lambda A: phased_rounds(form, A, tol), 0, op.dims)
        return _Finish(op, partial(_real_rounds, form), 0, op.dims)
    if (model := spike_model(form)) is None:
        return None
    grid = model.fit.maps[model.block].dims
    return _Finish(model.operator, partial(newton_rounds, form, model), model.block, grid)


def _instrument(form: Form) -> Operator | None:
    """The operator whose columns the finish needs, if the form suits it."""
    if not form.is_penalised_fit or form.terms[1].offset is None:
        return None
    penalty, data = form.terms
    f, op = penalty.function, data.maps[0]
    is_euclidean = isinstance(data.function, SumSquares | Norm2 | Norm2Ball)
    if penalty.is_complex:
        is_plain = isinstance(f, Norm1) and f.group == 1 and np.all(f.weights)
        return op if is_plain and is_euclidean and op.clinear and not data.is_equality else None
    if not isinstance(f, Norm1 | Norm1Ball | Box):
        return None
    is_selector = isinstance(data.function, Bounded) and not data.is_complex
    found = gram_root(op) if is_selector else op if is_euclidean else None
    # On a given real matrix, the exact method came first.
    return None if isinstance(found, Matrix) else found


def _wait(x: Array, grid: Shape) -> float:
    """The iterations that come before the finish: about half of what it would cost."""
    if np.count_nonzero(x) > min(_MOST_NONZEROS, _FULLEST * x.size):
        return math.inf
    spikes = int(np.count_nonzero(peaks(np.abs(x), grid)))
    return (_LEAST_WAIT + spikes + spikes**2 / _LEAST_WAIT) * (3 if is_complex(x) else 1)


def _attempt(points: Iterator[Point], latest: Iterate) -> Iterator[Iterate]:
    """Pauses with the `latest` iterate, since its own points are worse until the last."""
    answer = None
    try:
        for point in points:
            answer = point
            yield replace(latest, steps=0, figures=None)
    except TooLargeError:
        return
    if answer is not None:
        yield Iterate(lambda: answer)


def _real_rounds(form: Form, A: Operator) -> Iterator[Point]:
    penalty, data = form.terms
    assert data.offset is not None
    if isinstance(data.function, Bounded):
        real, fetched = data, FetchedSet(SplitRows(A) if A.complex_output else A, data.offset)
    else:
        A, y = (SplitRows(A), split_parts(data.offset)) if data.is_complex else (A, data.offset)
        real = replace(data, maps={0: A}, offset=y, is_complex=False)
        fetched = FetchedSet(A, A.apply_adjoint(y))
    exact = working_sets(replace(form, terms=(penalty, real)), fetched)
    for iterate in exact.iterates(WarmStart()) if exact else ():
        x, (slope, dual) = iterate.point().x, iterate.point().duals
        yield Point(x, [slope, joined_parts(dual) if data.is_complex else dual])


class _Metered(Operator):
    """An operator that allows only so many products."""

    def __init__(self, inner: Operator, most: int) -> None:
        self._inner, self._left = inner, most
        super().__init__(inner.dims, inner.shape[:1], complex_output=inner.complex_output)

    def _spend(self) -> None:
        self._left -= 1
        if self._left < 0:
            raise TooLargeError

    def _forward(self, x: Array) -> Array:
        self._spend()
        return self._inner.apply(x)

    def _backward(self, y: Array) -> Array:
        self._spend()
        return self._inner.apply_adjoint(y)
