"""Finish ℓ1 through an operator by the exact method, once its answer proves to be a few spikes.

Under a wide blur, neighbouring columns are nearly parallel. First-order steps then find each
spike's neighbourhood at once, and take thousands of iterations to settle on its place.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sparse_recover.arrays import Array, Shape
from sparse_recover.operators.base import Operator
from sparse_recover.operators.lowering import TooLargeError
from sparse_recover.operators.matrix import Matrix
from sparse_recover.operators.split_rows import SplitRows, joined_parts, split_parts
from sparse_recover.solvers.explicit.fetched import FetchedSet, peaks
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
from sparse_recover.solvers.working_sets import working_sets

_LEAST_WAIT, _MOST_NONZEROS = 40, 200_000
# The finish gives up after this many products for each iteration that it waited.
_PATIENCE = 20


def with_spike_finish(form: Form, method: Method) -> Method:
    """`method`, with one attempt at the finish if the form suits it."""
    if (op := _instrument(form := method.form or form)) is None:
        return method

    def iterates(warm: WarmStart) -> Iterator[Iterate]:
        due, steps = float(_LEAST_WAIT), method.iterates(warm)
        for count, iterate in enumerate(steps, start=1):
            yield iterate
            if count >= due:
                wait = _wait(iterate.point().x[0], op.dims)
                if count >= wait:
                    yield from _attempt(form, op, iterate, _PATIENCE * count)
                    break
                due = min(max(1.3 * count, wait), 3 * count)
        yield from steps

    description = f"{method.description}; an exact finish, if the answer is a few spikes"
    return replace(method, description=description, iterates=iterates)


def _instrument(form: Form) -> Operator | None:
    """The operator whose columns the finish needs, if the form suits it."""
    if not form.is_penalised_fit or form.unknowns[0].is_complex:
        return None
    penalty, data = form.terms
    if not isinstance(penalty.function, Norm1 | Norm1Ball | Box) or data.offset is None:
        return None
    if isinstance(data.function, Bounded):
        op = None if data.is_complex else gram_root(data.maps[0])
    else:
        op = data.maps[0] if isinstance(data.function, SumSquares | Norm2 | Norm2Ball) else None
    # On a given matrix, the exact method came first.
    return None if isinstance(op, Matrix) else op


def _wait(x: Array, grid: Shape) -> float:
    """The iterations that come before the finish: about half of what it would cost."""
    if np.count_nonzero(x) > _MOST_NONZEROS:
        return math.inf
    spikes = int(np.count_nonzero(peaks(np.abs(x), grid)))
    return _LEAST_WAIT + spikes + spikes**2 / _LEAST_WAIT


def _attempt(form: Form, op: Operator, latest: Iterate, most: int) -> Iterator[Iterate]:
    """Pauses with the `latest` iterate, since its own points are worse until the last."""
    penalty, data = form.terms
    assert data.offset is not None
    if isinstance(data.function, Bounded):
        A = _Metered(SplitRows(op) if op.complex_output else op, most)
        fetched = FetchedSet(A, data.offset)
    else:
        op, y = (SplitRows(op), split_parts(data.offset)) if data.is_complex else (op, data.offset)
        data = replace(data, maps={0: (A := _Metered(op, most))}, offset=y, is_complex=False)
        fetched = FetchedSet(A, A.apply_adjoint(y))
    if (exact := working_sets(replace(form, terms=(penalty, data)), fetched)) is None:
        return
    try:
        for iterate in exact.iterates(WarmStart()):
            point = iterate.point()
            yield replace(latest, steps=A.iterations(), figures=None)
    except TooLargeError:
        return
    slope, dual = point.duals
    answer = Point(point.x, [slope, joined_parts(dual) if form.terms[1].is_complex else dual])
    yield Iterate(lambda: answer, steps=0)


class _Metered(Operator):
    """A real operator that allows only so many products."""

    def __init__(self, inner: Operator, most: int) -> None:
        self._inner, self._left, self._noted = inner, most, most
        super().__init__(inner.dims, inner.shape[:1])

    def iterations(self) -> int:
        """The pairs of products since the last call."""
        used, self._noted = self._noted - self._left, self._left
        return used // 2

    def _spend(self) -> None:
        self._left -= 1
        if self._left < 0:
            raise TooLargeError

    def _forward(self, x: Array) -> Array:
        self._spend()
        return self._inner.apply(x).real

    def _backward(self, y: Array) -> Array:
        self._spend()
        return self._inner.apply_adjoint(y).real
