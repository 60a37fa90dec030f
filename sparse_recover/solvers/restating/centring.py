"""Let an intercept, or other free columns, take up what they can of a dense matrix's columns."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sparse_recover.arrays import Array, is_complex, length, read_only, with_precision
from sparse_recover.kernels import kernel
from sparse_recover.loops import add_multiple
from sparse_recover.operators.algebra import scaled, split_multiple, unrestricted
from sparse_recover.operators.base import Operator
from sparse_recover.operators.given import FEW_COLUMNS, explicit_matrix, formed_columns
from sparse_recover.operators.matrix import AlongAxis, Matrix
from sparse_recover.solvers.form import Form, Point, Term, split_by
from sparse_recover.solvers.functions import Norm2, Norm2Ball, SumSquares
from sparse_recover.solvers.iterate import Restatement
from sparse_recover.solvers.restating.free_parts import MOST_WHOLE
from sparse_recover.threads import run_split

# Centring a constant column leaves rounding errors of about this relative size.
_ROUNDING = 1e-14


class _Centred(NamedTuple):
    """A block's maps less what the free columns can fit, and each column's multiples of those."""

    maps: list[Operator]
    means: Array


def centred(form: Form) -> Restatement | None:
    """Beside a Euclidean loss the intercept's best value is then zero, so it leaves the form."""
    if len(form.unknowns) == 1:
        return None
    for block, unknown in reversed(list(enumerate(form.unknowns))):
        terms = [term for term in form.terms if block in term.maps]
        if not terms or any(term.sole or term.is_complex != terms[0].is_complex for term in terms):
            continue
        if (gains := _free_columns(form, terms, block)) is None:
            continue
        others = (k for k in terms[0].maps if k != block and all(k in t.maps for t in terms))
        channels = unknown.size // len(gains.T)
        found = {k: _centred(form, terms, k, gains, channels, unknown.is_complex) for k in others}
        if parts := {k: part for k, part in found.items() if part is not None}:
            return _restatement(form, terms, block, gains, parts)
    return None


def _free_columns(form: Form, terms: list[Term], block: int) -> Array | None:
    """The maps' orthogonal columns; or the one, if a map adds its input to each output row."""
    if (maps := _linear_maps(form, terms, block)) is None:
        return None
    height, size = (op := maps[0]).shape
    if len(maps) == 1 and not height % size and height > size and op.is_explicit:
        probe = np.sqrt(np.arange(1.0, size + 1))
        rows = op.apply(probe).reshape(-1, size)
        if rows.any() and (rows == rows[:, :1] * probe).all():
            return rows[:, :1]
    if size > MOST_WHOLE or (columns := _dense(maps)) is None:
        return None
    if len(maps) == 1 and op.column_gain:
        return columns
    gram = form.unknowns[block].cast(columns.conj().T @ columns)
    is_even = gram[0, 0] and np.allclose(gram / gram[0, 0], np.eye(size), 0, 10 * _ROUNDING)
    return columns if is_even else None


def _linear_maps(form: Form, terms: list[Term], block: int) -> list[Operator] | None:
    """The block's maps, if a matrix can stand for each: none drops or conjugates a part."""
    maps = [term.maps[block] for term in terms]
    if not terms[0].is_complex:
        is_linear = all(op.is_real for op in maps) and not form.unknowns[block].is_complex
    elif form.unknowns[block].is_complex:
        is_linear = all(op.clinear for op in maps)
    else:
        return [*map(unrestricted, maps)]
    return maps if is_linear else None


def _dense(maps: list[Operator]) -> Array | None:
    """The maps on top of each other, if they were given dense or have only a few columns."""
    matrices = [*map(formed_columns if maps[0].shape[1] <= FEW_COLUMNS else explicit_matrix, maps)]
    if not all(isinstance(matrix, np.ndarray) for matrix in matrices):
        return None
    return np.vstack(matrices) if matrices[1:] else matrices[0]


def _centred(
    form: Form, terms: list[Term], block: int, gains: Array, channels: int, complex_mix: bool
) -> _Centred | None:
    is_real = not form.unknowns[block].is_complex
    if not (is_real or complex_mix) or (maps := _linear_maps(form, terms, block)) is None:
        return None
    if channels == 1 and (A := _dense(maps)) is not None:
        matrix, means = centred_columns(A, gains, complex_mix=complex_mix)
        edges = np.cumsum([op.shape[0] for op in maps[:-1]], dtype=int)
        pieces: list[Operator] = [Matrix(rows) for rows in np.split(matrix, edges)]
        return _Centred(
            [op.on_real() if is_real and not op.is_real else op for op in pieces], means
        )
    match split_multiple(maps[0]):
        case multiple, [AlongAxis(axis=0, dims=dims, matrix=Matrix(A=np.ndarray() as A))]:
            if dims[1] == channels and maps[0].is_real and len(maps) == 1 and not is_complex(gains):
                matrix, means = centred_columns(with_precision(A, False), gains)
                along = scaled(AlongAxis(Matrix(matrix), dims, 0), multiple)
                return _Centred([along], multiple * means)
    return None


def centred_columns(
    A: Array, gains: Array, weights: Array | float = 1.0, complex_mix: bool = False
) -> tuple[Array, Array]:
    """A copy less each column's best mix of the orthogonal columns of `gains`, and the mixes.

    For a column of ones, those are the means. A column that is such a mix becomes exactly zero.
    """
    dual, top = gains.conj().T * weights, int(np.abs(gains[:, 0]).argmax())
    dual /= np.einsum("ij,ji->i", dual, gains).real[:, None]

    def mixes(columns: Array) -> Array:
        return dual @ columns if complex_mix else (dual @ columns).real

    means, kind = mixes(A), complex if is_complex(A) or is_complex(gains) else float
    centred = np.empty_like(A, np.result_type(A, 1j) if is_complex(gains) else None)
    is_by_rows = centred.flags.c_contiguous
    arrays = (A, gains, means, centred) if is_by_rows else (A.T, means.T, gains.T, centred.T)
    sources = (read_only(np.ascontiguousarray(array, kind)) for array in arrays[:3])
    run_split(_subtract_product, len(arrays[0]), A.size, *sources, arrays[3])
    # Only the columns that have one entry at their means have to be read again.
    noise = _ROUNDING * np.abs(gains).max(axis=0) @ np.abs(means)
    (suspects,) = np.nonzero(np.abs(centred[top]) <= len(A) * noise)
    left = centred[:, suspects] - gains @ mixes(centred[:, suspects])
    centred[:, suspects[np.abs(left).max(axis=0) <= noise[suspects]]] = 0
    return centred, means


def _restatement(
    form: Form, terms: list[Term], block: int, gains: Array, parts: dict[int, _Centred]
) -> Restatement:
    free, first, linear = form.unknowns[block], terms[0], dict(form.linear)
    changed = {
        term: replace(
            term,
            maps={k: parts[k].maps[place] if k in parts else op for k, op in term.maps.items()},
            offset_source=None,
        )
        for place, term in enumerate(terms)
    }
    level, is_alone = free.zeros(), len(terms) == 1 and block not in linear
    data = [term.offset for term in terms if term.offset is not None]
    if block not in linear and len(data) == len(terms):
        columns = np.concatenate(data).reshape(len(gains), -1)
        offset, mean = centred_columns(columns, gains, complex_mix=free.is_complex)
        rests = split_by(offset.ravel(), terms)
        # A threshold far from the data must not set their level.
        if all(length(rest) <= 2 * t.offset_norm for t, rest in zip(terms, rests, strict=True)):
            level = mean
            for term, rest in zip(terms, rests, strict=True):
                changed[term] = changed[term].with_offset(rest)
    for k, (_, means) in parts.items() if block in linear else ():
        slope = means.conj().T @ linear[block].reshape(len(means), -1)
        linear[k] = linear.get(k, 0) - form.unknowns[k].cast(slope.ravel())
    is_euclidean = isinstance(first.function, SumSquares | Norm2 | Norm2Ball)
    leaves = is_alone and is_euclidean and len(parts) == len(first.maps) - 1
    kept = [k for k in range(len(form.unknowns)) if not (leaves and k == block)]

    def shifted(x: list[Array], sign: float) -> list[Array]:
        taken = (means @ x[k].reshape(len(means.T), -1) for k, (_, means) in parts.items())
        shift = level.ravel() - sum(part.ravel() for part in taken)
        return [*x[:block], x[block] + sign * shift, *x[block + 1 :]]

    def into(point: Point) -> Point:
        x = shifted(list(point.x), -1)
        return replace(point, x=[x[k] for k in kept])

    def back(point: Point) -> Point:
        x = list(point.x)
        if leaves:
            x.insert(block, free.zeros())
        return replace(point, x=shifted(x, 1))

    new_terms = tuple(changed.get(term, term) for term in form.terms)
    restated = replace(form, terms=new_terms, linear=linear).on_blocks(kept)
    return Restatement(restated, into, back, ", once centred", is_delicate=True)


@kernel
def _subtract_product(start: int, stop: int, A: Array, B: Array, C: Array, out: Array) -> None:
    """Rows of A − B C, in one pass."""
    for i in range(start, stop):
        for j in range(A.shape[1]):
            out[i, j] = A[i, j] - B[i, 0] * C[0, j]
        for k in range(1, len(C)):
            add_multiple(out[i], -B[i, k], C[k])
