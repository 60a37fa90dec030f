"""When a conic solver may take over a model on which first-order steps are slow."""

import math
from typing import Any

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from sparse_recover.operators.base import Operator
from sparse_recover.operators.blur import Blur
from sparse_recover.operators.given import has_short_rows, stored_matrix
from sparse_recover.operators.lowering import estimate_nonzeros, real_matrix
from sparse_recover.solvers.form import Form, Term
from sparse_recover.solvers.functions import Budget, NuclearNorm, SortedNorm1

# At a step for each sixty entries, waiting costs half of what a dense matrix costs a conic solver.
_LEAST_PATIENCE, _ENTRIES_PER_STEP = 1500, 60
_SMALL = 2_000_000
_MOST_UNKNOWNS, _MOST_WORK = 20_000, 3e8
_MOST_TAPS, _MOST_PROBED = 25, 5000
# A semidefinite cone costs the sixth power of its side.
_WIDEST_CONE, _MOST_SORTED = 100, 50_000


def patience(form: Form) -> int | None:
    """The iterations that a first-order method gets before a conic solver may try, if one may."""
    if any(map(_is_too_wide, form.terms)):
        return None
    if _is_small(form):
        return max(_LEAST_PATIENCE, sum(map(_dense_entries, _operators(form))) // _ENTRIES_PER_STEP)
    unknowns = form.size
    # Steps are slowest on a bound over bright counts, which is worth reading a blur's columns for.
    has_budget = any(isinstance(term.function, Budget) for term in form.terms)
    is_banded = _is_banded if has_budget else has_short_rows
    if unknowns > _MOST_UNKNOWNS or not all(map(is_banded, _operators(form))):
        return None
    return max(_LEAST_PATIENCE, unknowns)


def is_cheap(form: Form) -> bool:
    """Whether interior points are cheap, with no dense matrix that the user did not give."""
    if not _is_small(form):
        return _band_work(form) <= _MOST_WORK
    return all(
        op.is_explicit or estimate_nonzeros(op, False) <= math.prod(op.shape) / 2
        for op in _operators(form)
    )


def _band_work(form: Form) -> float:
    """The multiplications that factorise the normal equations, reordered into a band."""
    blocks = range(len(form.unknowns))
    rows = [[_pattern(t.maps[k]) if k in t.maps else None for k in blocks] for t in form.terms]
    stacked = abs(scipy.sparse.block_array(rows, format="csr"))
    gram = (stacked.T @ stacked + scipy.sparse.eye_array(stacked.shape[1])).tocsr()
    places = np.argsort(reverse_cuthill_mckee(gram, symmetric_mode=True))
    widths = places - np.minimum.reduceat(places[gram.indices], gram.indptr[:-1])
    return float(np.sum(widths**2.0))


def _is_banded(op: Operator) -> bool:
    if isinstance(op, Blur) and op.is_real:
        return op.kernel.size <= _MOST_TAPS and op.shape[1] <= _MOST_PROBED
    return has_short_rows(op)


def _pattern(op: Operator) -> Any:
    return real_matrix(op, False, False) if isinstance(op, Blur) else op.sparse_matrix()


def _is_too_wide(term: Term) -> bool:
    match term.loss:
        case NuclearNorm(rows=rows):
            return rows + term.size // rows > _WIDEST_CONE
        case SortedNorm1() as f:
            return f.conic_rows > _MOST_SORTED
    return False


def _is_small(form: Form) -> bool:
    return sum(term.size for term in form.terms) * form.size <= _SMALL


def _operators(form: Form) -> list[Operator]:
    return [op for term in form.terms for op in term.maps.values()]


def _dense_entries(op: Operator) -> int:
    return matrix.size if isinstance(matrix := stored_matrix(op), np.ndarray) else 0
