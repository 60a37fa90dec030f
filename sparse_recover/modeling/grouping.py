"""Join the terms that a loop wrote into few: only in the objective, as their duals are lost."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sparse_recover.arrays import Array
from sparse_recover.modeling.affine import Affine, concatenate
from sparse_recover.operators.algebra import Identity, split_multiple
from sparse_recover.operators.gradient import Gradient
from sparse_recover.operators.pointwise import Gather
from sparse_recover.solvers.form import Term
from sparse_recover.solvers.functions import Norm1, Norm2, SortedNorm1, SumSquares
from sparse_recover.solvers.functions.base import compact

# Of two fits, one may be met exactly in its own basis.
_LEAST_JOINED = 3


def with_loops_joined(penalties: Sequence[Term]) -> list[Term]:
    """The same sum, in as few terms as its structure allows."""
    for step in (
        _with_groups_joined,
        _with_variations_joined,
        _with_ranks_joined,
        _with_fits_joined,
    ):
        penalties = step(penalties)
    return list(penalties)


def _with_groups_joined(penalties: Sequence[Term]) -> list[Term]:
    """The same sum, with one term for the norms of all slices of a length, as in a group lasso."""
    alike: dict[tuple[int, int, bool], list[tuple[Term, float, Array]]] = defaultdict(list)
    terms = []
    for term in penalties:
        match term.function, term.offset, term.sole and split_multiple(term.sole[1]):
            case Norm2(weight=weight), None, (multiple, [Gather(indices=indices)]):
                key = min(term.maps), term.size, term.is_complex
                alike[key].append((term, weight * abs(multiple), indices))
            case _:
                terms.append(term)
    for (block, size, _), groups in alike.items():
        (first, *others), weights, slices = zip(*groups, strict=True)
        if others:
            gather = Gather(first.maps[block].shape[1:], np.stack(slices, axis=1).reshape(-1))
            first = replace(first, function=Norm1(compact(weights), size), maps={block: gather})
        terms.append(first)
    return terms


def _with_variations_joined(penalties: Sequence[Term]) -> list[Term]:
    """The same sum, with one term for the TV of all slices of a shape, as of a film's frames."""
    alike: dict[Any, list[Any]] = defaultdict(list)
    terms = []
    for term in penalties:
        match term.function, term.offset, term.sole and split_multiple(term.sole[1]):
            case Norm1() as f, None, (multiple, [Gradient() as D, Gather() as part]):
                if f.group in (1, len(D.axes)):
                    key = min(term.maps), D.dims, D.axes, f.group, term.is_complex
                    each = np.broadcast_to(abs(multiple) * f.weights, term.size // f.group)
                    alike[key].append((term, each.reshape(-1, D.shape[1]), part.indices))
                    continue
        terms.append(term)
    for (block, dims, axes, group, _), frames in alike.items():
        (first, *others), weights, slices = zip(*frames, strict=True)
        if others:
            size = first.maps[block].shape[1]
            stack = Affine({block: Identity(size)}, None, size).gathered((size,), np.stack(slices))
            whole = stack.then(Gradient((len(frames), *dims), [axis + 1 for axis in axes]))
            norm = Norm1(compact(np.stack(weights, axis=1)), group)
            first = replace(first, function=norm, maps=whole.maps)
        terms.append(first)
    return terms


def _with_ranks_joined(penalties: Sequence[Term]) -> list[Term]:
    """The same sum, with one sorted norm for the sums of the largest entries, and of all."""
    ranked = (t for t in penalties if isinstance(t.function, SortedNorm1) and t.offset is None)
    if (first := next(ranked, None)) is None or first.sole is None:
        return list(penalties)
    (block, op), group = first.sole, first.function.group
    total: Any = 0.0
    others = []
    for term in penalties:
        match term.function, term.offset, term.sole:
            case SortedNorm1(weights=weights) | Norm1(weights=float(weights)), None, (k, own) if (
                k == block and term.function.group == group and own.same_as(op)
            ):
                total += weights
            case _:
                others.append(term)
    return [replace(first, function=SortedNorm1(total, group)), *others]


def _with_fits_joined(penalties: Sequence[Term]) -> list[Term]:
    """The same sum, with one term for alike squared misfits, as of each coil or each trace.

    Apart, each would shorten the step as if it saw what all the others do.
    """
    alike: dict[tuple[int, float, bool], list[Term]] = defaultdict(list)
    for term in penalties:
        if isinstance(term.function, SumSquares) and term.sole and term.offset is not None:
            alike[term.sole[0], term.function.curvature, term.is_complex].append(term)
    joined, gone = [], set()
    for fits in alike.values():
        if len(fits) >= _LEAST_JOINED:
            whole = concatenate([Affine(fit.maps, fit.offset, fit.size) for fit in fits])
            joined.append(
                replace(fits[0], maps=whole.maps, offset=whole.constant, offset_source=None)
            )
            gone.update(fits)
    return joined + [term for term in penalties if term not in gone]
