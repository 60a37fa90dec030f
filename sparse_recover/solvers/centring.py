"""Let a free intercept take up a dense matrix's column means, which no algorithm then has to."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sparse_recover.arrays import Array, inner, with_precision
from sparse_recover.operators.algebra import scaled, split_multiple
from sparse_recover.operators.base import Operator
from sparse_recover.operators.given import explicit_matrix
from sparse_recover.operators.matrix import AlongAxis, Matrix
from sparse_recover.solvers.form import Form, Point, Term
from sparse_recover.solvers.functions import Norm2, Norm2Ball, SumSquares
from sparse_recover.solvers.iterate import Iterate, Method, WarmStart

# Centring a constant column leaves rounding errors of about this relative size.
_ROUNDING = 1e-14


class _Centred(NamedTuple):
    """An operator less what the intercept can fit, and the map from its input to that intercept."""

    operator: Operator
    means: Callable[[Array], Array]


def with_centring(form: Form, plan: Callable[[Form], Iterable[Method]]) -> Iterable[Method]:
    """The methods of `plan`, on centred data if the form has an intercept.

    Beside a Euclidean loss its best value is then zero, so it leaves the form.
    """
    if len(form.unknowns) == 1 or any(unknown.is_complex for unknown in form.unknowns):
        return plan(form)
    for block, unknown in enumerate(form.unknowns):
        match [term for term in form.terms if block in term.maps]:
            case [term] if block not in form.linear:
                if (gains := _intercept_gains(term, block, unknown.size)) is None:
                    continue
                others = ((k, op) for k, op in term.maps.items() if k != block)
                found = {k: _centred(op, unknown.size, gains) for k, op in others}
                if parts := {k: part for k, part in found.items() if part is not None}:
                    return _centred_methods(form, term, block, gains, parts, plan)
    return plan(form)


def _intercept_gains(term: Term, block: int, size: int) -> Array | None:
    """If the term adds a multiple of the block to each row of a real residual, those multiples."""
    op = term.maps[block]
    if term.is_complex or term.sole or term.size % size or term.size == size or not op.is_explicit:
        return None
    probe = np.sqrt(np.arange(1.0, size + 1))
    rows = op.apply(probe).reshape(-1, size)
    return rows[:, 0] if rows.any() and (rows == np.outer(rows[:, 0], probe)).all() else None


def _centred(op: Operator, channels: int, gains: Array) -> _Centred | None:
    if channels == 1 and op.is_real and isinstance(A := explicit_matrix(op), np.ndarray):
        matrix, means = centred_columns(A, gains)
        return _Centred(Matrix(matrix), lambda x: means @ x)
    match split_multiple(op):
        case multiple, [AlongAxis(axis=0, dims=dims, matrix=Matrix(A=np.ndarray() as A))]:
            if dims[1] == channels and op.is_real:
                matrix, means = centred_columns(with_precision(A, False), gains)
                along = scaled(AlongAxis(Matrix(matrix), dims, 0), multiple)
                return _Centred(along, lambda x: multiple * means @ x.reshape(dims))
    return None


def centred_columns(A: Array, gains: Array) -> tuple[Array, Array]:
    """A copy less each column's best multiple of `gains`, and the multiples: for ones, the means.

    A column that is such a multiple becomes exactly zero.
    """
    dual, top = gains / inner(gains, gains), int(np.abs(gains).argmax())
    means = dual @ A
    centred = np.multiply(gains[:, None], means, out=np.empty_like(A))
    np.subtract(A, centred, out=centred)
    # Only the columns that have one entry at their means have to be read again.
    noise = _ROUNDING * np.abs(gains[top] * means)
    (suspects,) = np.nonzero(np.abs(centred[top]) <= len(A) * noise)
    left = centred[:, suspects] - np.outer(gains, dual @ centred[:, suspects])
    centred[:, suspects[np.abs(left).max(axis=0) <= noise[suspects]]] = 0
    return centred, means


def _centred_methods(
    form: Form,
    term: Term,
    block: int,
    gains: Array,
    parts: dict[int, _Centred],
    plan: Callable[[Form], Iterable[Method]],
) -> Iterator[Method]:
    size = form.unknowns[block].size
    maps = {k: parts[k].operator if k in parts else op for k, op in term.maps.items()}
    offset, level = None, np.zeros(size)
    if term.offset is not None:
        offset, level = centred_columns(term.offset.reshape(-1, size), gains)
        offset = offset.reshape(-1) if offset.any() else None
    centred = replace(term, maps=maps, offset=offset, offset_source=None)
    terms = tuple(centred if other is term else other for other in form.terms)
    is_euclidean = isinstance(term.function, SumSquares | Norm2 | Norm2Ball)
    leaves = is_euclidean and len(parts) == len(maps) - 1
    kept = [k for k in range(len(form.unknowns)) if not (leaves and k == block)]
    restated = _on_blocks(replace(form, terms=terms), kept)

    def shifted(x: list[Array], sign: float) -> list[Array]:
        shift = level - sum(part.means(x[k]) for k, part in parts.items())
        return [*x[:block], x[block] + sign * shift, *x[block + 1 :]]

    def restore(point: Point) -> Point:
        x = list(point.x)
        if leaves:
            x.insert(block, np.zeros(size))
        return replace(point, x=shifted(x, 1))

    def wrapped(method: Method) -> Method:
        def iterates(warm: WarmStart) -> Iterator[Iterate]:
            if (start := warm.point) is not None:
                x = shifted(list(start.x), -1)
                start = replace(start, x=[x[k] for k in kept])
            return method.iterates(WarmStart(start))

        return replace(
            method,
            description=f"{method.description}, once centred",
            iterates=iterates,
            form=method.form or restated,
            restore=lambda point: restore(method.restore(point)),
        )

    return map(wrapped, plan(restated))


def _on_blocks(form: Form, kept: list[int]) -> Form:
    """The form with its other blocks at zero."""

    def renumbered[T](by_block: dict[int, T]) -> dict[int, T]:
        return {kept.index(k): value for k, value in by_block.items() if k in kept}

    terms = tuple(replace(term, maps=renumbered(dict(term.maps))) for term in form.terms)
    unknowns = tuple(form.unknowns[k] for k in kept)
    return replace(form, unknowns=unknowns, terms=terms, linear=renumbered(dict(form.linear)))
