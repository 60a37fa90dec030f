"""Join sparse variables that the data see through a sum of tight frames into one dictionary.

Stepping apart, each must allow for the others, which makes trading one atom for another slow.
"""

from dataclasses import replace

import numpy as np

from sparse_recover.operators.algebra import (
    Identity,
    product,
    scaled,
    split_multiple,
    unrestricted,
)
from sparse_recover.operators.base import Operator
from sparse_recover.operators.stack import Stack
from sparse_recover.solvers.form import Form, Point, Term, Unknown
from sparse_recover.solvers.functions import Norm1, Norm2Ball, SumSquares
from sparse_recover.solvers.functions.base import compact
from sparse_recover.solvers.iterate import Restatement

# One step suits frames whose gains are within this factor. Others need a step each.
_ALIKE = 4


def with_frames_joined(form: Form) -> Restatement | None:
    blocks = range(len(form.unknowns))
    own = {min(t.maps): (k, f) for k, t in enumerate(form.terms) if (f := _plain_norm(t))}
    if form.linear or not 1 < len(blocks) == len(own) == len(form.terms) - 1:
        return None
    places, norms = zip(*(own[block] for block in blocks), strict=True)
    (place,) = set(range(len(form.terms))) - set(places)
    data, kinds = form.terms[place], {unknown.is_complex for unknown in form.unknowns}
    is_euclidean = isinstance(data.function, SumSquares | Norm2Ball) and not data.is_equality
    if not is_euclidean or len(data.maps) < len(blocks) or len(kinds) > 1:
        return None
    is_complex, sizes = kinds.pop(), [unknown.size for unknown in form.unknowns]
    if (op := _dictionary([data.maps[block] for block in blocks], is_complex)) is None:
        return None
    weights = compact(
        np.concatenate([np.full(n, f.weights) for n, f in zip(sizes, norms, strict=True)])
    )
    penalty = Term(Norm1(weights), {0: Identity((sum(sizes),))}, None, is_complex)
    terms = penalty, replace(data, maps={0: op}, offset_source=None)
    edges = np.cumsum(sizes)[:-1]

    def into(point: Point) -> Point:
        duals = point.duals and [
            np.concatenate([point.duals[k] for k in places]),
            point.duals[place],
        ]
        return Point([np.concatenate(point.x)], duals)

    def back(point: Point) -> Point:
        duals = dict(zip(places, np.split(point.duals[0], edges), strict=True))
        ordered = [duals.get(k, point.duals[1]) for k in range(len(form.terms))]
        return Point(np.split(point.x[0], edges), ordered)

    joined = Form((Unknown(sum(sizes), is_complex),), terms, {}, form.inner_constant)
    return Restatement(joined, into, back)


def _plain_norm(term: Term) -> Norm1 | None:
    f = term.function
    is_plain = term.is_shaping and isinstance(f, Norm1) and f.group == 1 and np.all(f.weights)
    return f if is_plain and isinstance(f, Norm1) else None


def _dictionary(maps: list[Operator], is_complex: bool) -> Operator | None:
    """The maps side by side, if each is one shared operator after a tight frame's synthesis."""
    multiples, chains = zip(*(split_multiple(unrestricted(op)) for op in maps), strict=True)
    shared: list[Operator] = []
    for first, *others in zip(*chains, strict=False):
        if not all(map(first.same_as, others)):
            break
        shared.append(first)
    size = shared[-1].shape[1] if shared else maps[0].shape[0]
    frames = [
        scaled(product(Identity((size,)), *chain[len(shared) :]), multiple)
        for multiple, chain in zip(multiples, chains, strict=True)
    ]
    gains = [((f.clinear if is_complex else f.is_real) and f.row_gain) or 0.0 for f in frames]
    if not 0 < max(gains) <= _ALIKE * min(gains):
        return None
    op = product(*shared, Stack([frame.H for frame in frames]).H)
    return op.on_real() if any(given.real_input for given in maps) else op
