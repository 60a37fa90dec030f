"""How evenly a term weighs its entries, inside its function or before it."""

import numpy as np

from sparse_recover.arrays import Array
from sparse_recover.operators.algebra import Identity, product, split_multiple
from sparse_recover.operators.base import Operator
from sparse_recover.operators.pointwise import Diagonal
from sparse_recover.solvers.form import Term

_FREE, _SOFT, _UNEVEN = 1e-3, 0.1, 100


def weights_apart(op: Operator) -> tuple[Array, Operator] | None:
    """The weights that `op` ends with, if they are a multiple of real ones, and what they weigh."""
    match split_multiple(op):
        case multiple, [Diagonal() as outer, *inner] if multiple and outer.is_real:
            weights = multiple * outer.weights.reshape(-1).astype(float)
            return weights, product(*inner) if inner else Identity(weights.shape)
    return None


def is_uneven(term: Term) -> bool:
    """Whether its weights, inside the function or before it, span orders of magnitude."""
    rows = (np.abs(w) for w, _ in filter(None, map(weights_apart, term.maps.values())))
    spans = (np.max(w) / np.min(w, where=w > 0, initial=np.inf) for w in rows)
    return is_soft(term) or any(span > _UNEVEN for span in spans)


def is_soft(term: Term) -> bool:
    """Whether it leaves so much free that it may stand for a constraint on the rest."""
    return free_share(term) >= _SOFT


def free_share(term: Term) -> float:
    """The share of its entries that cost next to nothing in some direction."""
    is_free = np.asarray(term.function.shares() < _FREE)
    columns = term.maps[min(term.maps)].shape[1]
    if is_free.size <= columns or is_free.size % columns:
        return float(is_free.mean())
    # A component with no weight but at its edge, such as a mixed derivative, is not in the model.
    by_component = is_free.reshape(-1, columns).mean(axis=1)
    return float(by_component.mean(where=by_component <= max(by_component.min(), 0.9)))
