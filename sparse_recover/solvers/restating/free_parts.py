"""Find the unknowns that no penalty holds: whole blocks, coefficients in a basis, or entries."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sparse_recover.arrays import Array, gaussian
from sparse_recover.operators.algebra import Identity, factors_of
from sparse_recover.operators.base import Operator
from sparse_recover.operators.pointwise import Diagonal, Gather
from sparse_recover.solvers.explicit.planning import working_sets
from sparse_recover.solvers.form import Form, Term
from sparse_recover.solvers.functions import Bounded, Box, Function, Norm1, SumSquares
from sparse_recover.solvers.functions.base import compact

MOST_WHOLE = 1024


class Free(NamedTuple):
    """`embedding` puts the free numbers in their block, whose other entries `penalties` hold.

    `pinning` would hold them all in place of a sole penalty, and keep its structure.
    """

    block: int
    embedding: Operator
    penalties: tuple[Term, ...] = ()
    pinning: Function | None = None

    @property
    def is_whole(self) -> bool:
        return self.embedding.shape[0] == self.embedding.shape[1]


def free_part(form: Form, block: int) -> Free | None:
    unknown, terms = form.unknowns[block], [term for term in form.terms if block in term.maps]
    penalties = tuple(term for term in terms if term.sole and term.offset is None)
    if not (fits := [term for term in terms if term not in penalties]):
        return None
    if unknown.size <= MOST_WHOLE and not any(term.sole for term in terms):
        return Free(block, Identity((unknown.size,)))
    # The Dantzig selector's rows are no data, and a fit to every entry leaves none in doubt.
    if any(isinstance(t.function, Bounded) or (t.sole and t.sole[1].column_gain) for t in fits):
        return None
    # With no penalty, only a block that another term's weights or indices cut down is looked into.
    if not all(map(_has_gaps, penalties)) or (not penalties and any(term.sole for term in fits)):
        return None
    if working_sets(form):
        return None
    if len(penalties) == 1 and (part := _free_coefficients(form, penalties[0], fits)):
        return part
    is_free = _reach(fits, block) & ~_reach(penalties, block)
    if not 1 < np.count_nonzero(is_free) < unknown.size:
        return None
    return Free(block, Gather((unknown.size,), np.flatnonzero(is_free)).H, penalties)


def held_by_bounds_alone(form: Form) -> Array | None:
    """The entries that the other penalties leave to a box, in least squares on one unknown."""
    if len(form.unknowns) != 1 or len(form.terms) < 3 or form.linear:
        return None
    box, *others = form.terms
    penalties = [term for term in others if term.offset is None]
    match [term for term in others if term not in penalties]:
        case [fit] if isinstance(fit.function, SumSquares) and not fit.maps[0].column_gain:
            f = box.function
            if box.is_shaping and isinstance(f, Box) and all(map(_has_gaps, penalties)):
                entries = _reach([fit], 0) & ~_reach(penalties, 0) & (f.weights == 0)
                return entries if np.count_nonzero(entries) > 1 else None
    return None


def _ignored(f: Function) -> Any:
    """Whether the function ignores each entry or group."""
    if isinstance(f, Box):
        return (f.weights == 0) & np.isneginf(f.lower) & np.isposinf(f.upper)
    return isinstance(f, Norm1) and f.weights == 0


def _has_gaps(penalty: Term) -> bool:
    """Whether it may miss some entries, which is cheaper to know than which."""
    factors = (factor for op in penalty.maps.values() for factor in factors_of(op))
    is_partial = any(isinstance(f, Gather | Diagonal) and not f.column_gain for f in factors)
    return is_partial or bool(np.any(_ignored(penalty.function)))


def _reach(terms: Any, block: int) -> Array:
    """The entries that any of the terms depends on."""
    seen: Any = np.False_
    for term in terms:
        counted = np.resize(np.logical_not(_ignored(term.function)), term.size)
        probe = counted * gaussian(term.size, complex=term.is_complex)
        seen = seen | (term.maps[block].apply_adjoint(probe) != 0)
    return seen


def _free_coefficients(form: Form, penalty: Term, fits: list[Term]) -> Free | None:
    ((block, W),), f = penalty.maps.items(), penalty.function
    is_alike = penalty.is_complex == form.unknowns[block].is_complex
    if not (is_alike and W.row_gain == W.column_gain == 1 and isinstance(f, Box | Norm1)):
        return None
    is_free = _ignored(f)
    if penalty.is_direct and np.any(is_free):
        # Behind a mask, many of them may have no column at all.
        is_free = is_free & _reach(fits, block)
    if np.size(is_free) != penalty.size or not 0 < np.count_nonzero(is_free) < penalty.size:
        return None
    # Zero must be among the values that cost nothing.
    f = replace(f, weights=compact(np.where(is_free, np.max(f.weights), f.weights)))
    if isinstance(f, Box):
        f = replace(f, lower=compact(np.where(is_free, 0.0, f.lower)))
    return Free(block, (Gather(W.dimsd, np.flatnonzero(is_free)) @ W).H, (penalty,), f)
