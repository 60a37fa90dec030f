"""Join ℓ1 penalties, and boxes or hinges, on the same image into one function."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from sparse_recover.arrays import Array
from sparse_recover.solvers.form import InfeasibleError, Point, Term
from sparse_recover.solvers.functions import Box, Function, Hinge, Norm1
from sparse_recover.solvers.functions.base import ROUNDED, Weights, compact


def is_mergeable(term: Term) -> bool:
    kinds = Box | Norm1 | Hinge
    return isinstance(term.function, kinds) and term.offset is None and bool(term.sole)


def can_merge(terms: Sequence[Term]) -> bool:
    if not all(map(is_mergeable, terms)) or {Box, Hinge} <= {type(t.function) for t in terms}:
        return False
    ((block, op),), ((other_block, other),) = terms[0].maps.items(), terms[-1].maps.items()
    groups = {term.function.group for term in terms}
    return block == other_block and len(groups) == 1 and op.same_as(other)


def merge(terms: Sequence[Term]) -> Term:
    boxes = [term.function for term in terms if isinstance(term.function, Box)]
    norms = [term.function for term in terms if isinstance(term.function, Norm1)]
    weights = compact(sum(norm.weights for norm in norms))
    if hinges := [term.function for term in terms if isinstance(term.function, Hinge)]:
        below = compact(weights + sum(hinge.below for hinge in hinges))
        above = compact(weights + sum(hinge.above for hinge in hinges))
        is_even = np.array_equal(below, above)
        return replace(terms[0], function=Norm1(above) if is_even else Hinge(below, above))
    if not boxes:
        return replace(terms[0], function=Norm1(weights, norms[0].group)) if norms else terms[0]
    lower = compact(np.max(np.broadcast_arrays(*(box.lower for box in boxes)), axis=0))
    upper = compact(np.min(np.broadcast_arrays(*(box.upper for box in boxes)), axis=0))
    if np.any(lower > upper + ROUNDED * np.nan_to_num(np.abs(upper), posinf=0)):
        raise InfeasibleError(
            f"A lower bound exceeds its upper bound, by {np.max(lower - upper):.4g}."
        )
    return replace(terms[0], function=Box(compact(np.minimum(lower, upper)), upper, weights))


def shares(y: Array, merged: Term, parts: Mapping[int, Function], at: Point) -> dict[int, Array]:
    """Each part's dual. The first of the tightest bounds takes what the penalties leave."""
    whole, found = merged.function, {}
    penalty = y
    if isinstance(whole, Box):
        z, penalty = merged.image(at.x), np.clip(y, -whole.weights, whole.weights)
        if merged.is_direct:
            penalty = np.where(z == 0, penalty, np.sign(z) * whole.weights)
        push = y - penalty
        active = np.where(push > 0, whole.upper, whole.lower)
        is_open = np.isfinite(active)
        for index, box in parts.items():
            if isinstance(box, Box):
                takes = is_open & np.where(push > 0, box.upper <= active, box.lower >= active)
                found[index], is_open = push * takes, is_open & ~takes
    spans = {index: _span(f) for index, f in parts.items() if isinstance(f, Norm1 | Hinge)}
    middle, half = (sum(span[end] for span in spans.values()) for end in (0, 1))
    # Every penalty's slope lies equally far along its own span.
    along = (penalty.reshape(whole.group, -1) - middle) / np.where(half, half, np.inf)
    return found | {k: (own[0] + own[1] * along).reshape(-1) for k, own in spans.items()}


def _span(f: Norm1 | Hinge) -> tuple[Weights, Weights]:
    """The middle of a penalty's slopes, and how far they go from it."""
    if isinstance(f, Norm1):
        return 0.0, f.weights
    return (f.above - f.below) / 2, (f.above + f.below) / 2
