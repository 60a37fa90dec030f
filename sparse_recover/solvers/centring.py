"""Let a free intercept take up a dense matrix's column means, which no algorithm then has to."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sparse_recover.arrays import Array, with_precision
from sparse_recover.operators.algebra import scaled, split_multiple
from sparse_recover.operators.base import Operator
from sparse_recover.operators.given import explicit_matrix, has_short_rows, remembered
from sparse_recover.operators.matrix import AlongAxis, Matrix
from sparse_recover.solvers.form import Form, Point, Term
from sparse_recover.solvers.functions import Norm2, Norm2Ball, SumSquares
from sparse_recover.solvers.iterate import Iterate, Method, WarmStart

# Centring a constant column leaves rounding errors of about this relative size.
_ROUNDING = 1e-14


class _Centred(NamedTuple):
    """An operator less its outputs' means, and the map from its input to those means."""

    operator: Operator
    means: Callable[[Array], Array]


def with_centring(form: Form, plan: Callable[[Form], Iterable[Method]]) -> Iterable[Method]:
    """The methods of `plan`, on centred data if the form has an intercept.

    Beside a Euclidean loss its best value is then zero, so it leaves the form.
    """
    for block in range(len(form.unknowns)) if len(form.unknowns) > 1 else ():
        match [index for index, term in enumerate(form.terms) if block in term.maps]:
            case [index] if block not in form.linear:
                if gain := _intercept_gain(form, form.terms[index], block):
                    return _centred_methods(form, index, block, gain, plan)
    return plan(form)


def _intercept_gain(form: Form, term: Term, block: int) -> float:
    """c, if the term adds c times the block to each row of a real, dense product; else zero."""
    op, size = term.maps[block], form.unknowns[block].size
    if term.is_complex or term.sole or term.size % size or term.size == size:
        return 0.0
    if not (op.is_explicit or has_short_rows(op)) or any(u.is_complex for u in form.unknowns):
        return 0.0
    probe = np.sqrt(np.arange(1.0, size + 1))
    rows = op.apply(probe).reshape(-1, size)
    if not (rows == rows[0, 0] * probe).all():
        return 0.0
    return float(rows[0, 0]) if _centred_maps(term, block, size) else 0.0


def _centred_maps(term: Term, intercept: int, channels: int) -> dict[int, _Centred]:
    found = {k: _centred(op, channels) for k, op in term.maps.items() if k != intercept}
    return {k: part for k, part in found.items() if part is not None}


@remembered
def _centred(op: Operator, channels: int) -> _Centred | None:
    if channels == 1 and op.is_real and isinstance(A := explicit_matrix(op), np.ndarray):
        matrix, means = centred_columns(A)
        return _Centred(Matrix(matrix), lambda x: means @ x)
    match split_multiple(op):
        case multiple, [AlongAxis(axis=0, dims=dims, matrix=Matrix(A=np.ndarray() as A))]:
            if dims[1] == channels and op.is_real:
                matrix, means = centred_columns(with_precision(A, False))
                along = scaled(AlongAxis(Matrix(matrix), dims, 0), multiple)
                return _Centred(along, lambda x: multiple * means @ x.reshape(dims))
    return None


def centred_columns(A: Array) -> tuple[Array, Array]:
    """A copy whose columns sum to zero, and their means. Constant columns become exactly zero."""
    means = A.mean(axis=0)
    centred = A - means
    # Only the columns that start at their means have to be read again.
    (suspects,) = np.nonzero(np.abs(centred[0]) <= len(A) * _ROUNDING * np.abs(means))
    is_constant = np.ptp(centred[:, suspects], axis=0) <= _ROUNDING * np.abs(means[suspects])
    centred[:, suspects[is_constant]] = 0
    return centred, means


def _centred_methods(
    form: Form, index: int, block: int, gain: float, plan: Callable[[Form], Iterable[Method]]
) -> Iterator[Method]:
    term, size = form.terms[index], form.unknowns[block].size
    parts = _centred_maps(term, block, size)
    maps = {k: parts[k].operator if k in parts else op for k, op in term.maps.items()}
    offset, level = None, np.zeros(size)
    if term.offset is not None:
        offset, level = centred_columns(term.offset.reshape(-1, size))
        offset = offset.reshape(-1) if offset.any() else None
    terms = list(form.terms)
    terms[index] = replace(term, maps=maps, offset=offset, offset_source=None)
    is_euclidean = isinstance(term.function, SumSquares | Norm2 | Norm2Ball)
    leaves = is_euclidean and len(parts) == len(maps) - 1
    kept = [k for k in range(len(form.unknowns)) if not (leaves and k == block)]
    restated = _on_blocks(replace(form, terms=tuple(terms)), kept)

    def shifted(x: list[Array], sign: float) -> list[Array]:
        shift = level - sum(part.means(x[k]) for k, part in parts.items())
        return [*x[:block], x[block] + sign * shift / gain, *x[block + 1 :]]

    def restore(point: Point) -> Point:
        x = list(point.x)
        x[block:block] = [np.zeros(size)] * leaves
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
