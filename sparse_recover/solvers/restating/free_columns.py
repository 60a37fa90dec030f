"""Give the unknowns that no penalty holds, such as a baseline's, orthonormal columns.

Nearly dependent columns, like ones beside a timestamp, hide a direction along which the optimum
lies far off. No first-order method finds it, and no estimate of the gap sees it.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy.linalg

from sparse_recover.arrays import Array, length, separation
from sparse_recover.operators.base import Operator
from sparse_recover.operators.matrix import Matrix
from sparse_recover.operators.pointwise import Gather
from sparse_recover.solvers.form import Form, Point, Unknown
from sparse_recover.solvers.functions import Box
from sparse_recover.solvers.iterate import Restatement
from sparse_recover.solvers.restating.free_map import FAINT, FreeMap
from sparse_recover.solvers.restating.free_parts import Free, free_part, held_by_bounds_alone

_DOUBT = (
    "The data hardly see some of the unpenalised unknowns, so a far-off point may be lower. "
    "Give them some weight."
)


def with_free_columns_orthonormal(form: Form) -> Restatement | None:
    """The free unknowns become one last block."""
    parts = [part for block in range(len(form.unknowns)) if (part := free_part(form, block))]
    if not parts:
        return _with_bounded_in_doubt(form)
    free = FreeMap(form, parts)
    if not (free.can_be_formed or free.is_band) or free.is_well_conditioned():
        return None
    if not free.can_be_formed:
        return _doubting(form, lambda point, allowed: free.is_settled(point.x, allowed))
    columns, noise = free.formed()
    left, values, right = scipy.linalg.svd(columns / noise, full_matrices=False)
    right = right[: (rank := np.count_nonzero(values > 1))]
    slope = free.numbers([form.linear.get(k, u.zeros()) for k, u in enumerate(form.unknowns)])
    slope = slope / noise
    # A slope along an unseen direction leaves the objective unbounded, which the driver reports.
    if not rank or separation(slope, (right @ slope) @ right.conj()) > FAINT * length(slope):
        return None
    mix = right.conj().T / values[:rank] / noise[:, None]
    unmix = right * noise * values[:rank, None]
    kept = [
        k for k in range(len(form.unknowns)) if all(p.block != k or not p.is_whole for p in parts)
    ]
    whole = _with_block(form, free, left[:, :rank], right @ slope / values[:rank])

    def into(point: Point) -> Point:
        numbers = free.numbers(point.x)
        x = [v - move for v, move in zip(point.x, free.blocks(numbers), strict=True)]
        return replace(point, x=[*(x[k] for k in kept), unmix @ numbers])

    def back(point: Point) -> Point:
        x = free.blocks(mix @ point.x[-1])
        for block, values in zip(kept, point.x, strict=False):
            x[block] = x[block] + values
        return replace(point, x=x)

    words = ", with the free unknowns' columns made orthonormal"
    return Restatement(
        whole.on_blocks([*kept, len(form.unknowns)]), into, back, words, is_delicate=True
    )


def _doubting(form: Form, is_settled: Callable[[Point, float], bool]) -> Restatement:
    def doubt(point: Point, allowed: float) -> str:
        return "" if is_settled(point, allowed / 2) else _DOUBT

    return Restatement(form, lambda point: point, lambda point: point, doubt=doubt)


def _with_bounded_in_doubt(form: Form) -> Restatement | None:
    """Entries that only bounds hold are as good as free, where the answer is off those bounds."""
    if (entries := held_by_bounds_alone(form)) is None:
        return None
    box, penalties = form.terms[0].function, tuple(t for t in form.terms if t.offset is None)
    assert isinstance(box, Box)

    def is_settled(point: Point, allowed: float) -> bool:
        (x,) = point.x
        loose = np.flatnonzero(entries & (box.lower < x) & (x < box.upper))
        if not loose.size:
            return True
        part = Free(0, Gather((x.size,), loose).H, penalties)
        return FreeMap(form, [part]).is_settled(point.x, allowed)

    return _doubting(form, is_settled)


def _with_block(form: Form, free: FreeMap, columns: Array, slope: Array) -> Form:
    """The form with one more block, which has these columns, and with the free entries held."""
    terms, block = list(form.terms), len(form.unknowns)
    pieces = zip(free.terms.items(), np.split(columns, free.heights[:-1]), strict=True)
    for (index, term), rows in pieces:
        op: Operator = Matrix(rows)
        if term.is_complex and not free.is_complex:
            op = Matrix(rows[::2] + 1j * rows[1::2]).on_real()
        op.column_gain = 1.0 if len(free.terms) == 1 else None
        terms[index] = replace(term, maps={**term.maps, block: op}, offset_source=None)
    for part in free.parts:
        if part.pinning:
            (penalty,) = part.penalties
            terms[form.terms.index(penalty)] = replace(penalty, function=part.pinning)
    unknowns = (*form.unknowns, Unknown(slope.size, free.is_complex))
    linear = {**form.linear, block: slope} if slope.any() else form.linear
    return replace(form, unknowns=unknowns, terms=tuple(terms), linear=linear)
