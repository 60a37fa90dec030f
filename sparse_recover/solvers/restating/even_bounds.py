"""Divide a blur's or a projection's rows by their bounds, as in `tv_dantzig`.

A narrow bound goes with a faint row, whose dual would otherwise take as short a step as any.
"""

from dataclasses import replace

import numpy as np

from sparse_recover.arrays import Array
from sparse_recover.operators.algebra import factors_of, product, unrestricted
from sparse_recover.operators.blur import Blur
from sparse_recover.operators.pointwise import Diagonal
from sparse_recover.operators.radon import Radon
from sparse_recover.solvers.form import Form, Term
from sparse_recover.solvers.functions import Bounded
from sparse_recover.solvers.iterate import Restatement
from sparse_recover.solvers.restating.unweighting import with_duals_scaled

_LEAST_SPREAD, _MOST_SPREAD = 3, 1e4


def with_even_bounds(form: Form) -> Restatement | None:
    # The Dantzig selector keeps its rows, which its exact finishes need.
    if form.is_penalised_fit:
        return None
    found = {k: w for k, term in enumerate(form.terms) if (w := _row_factors(term)) is not None}
    if not found:
        return None
    terms = tuple(_scaled(t, found[k]) if k in found else t for k, t in enumerate(form.terms))
    return with_duals_scaled(replace(form, terms=terms), {k: 1 / w for k, w in found.items()})


def _row_factors(term: Term) -> Array | None:
    f = term.function
    if not (isinstance(f, Bounded) and f.group == 1 and term.sole and np.ndim(f.bounds)):
        return None
    # Only a residual's correlations, with the instrument on both sides, have such rows.
    factors = factors_of(unrestricted(term.sole[1]))
    if not any(isinstance(op.H, Blur | Radon) for op in factors):
        return None
    if not _LEAST_SPREAD * np.min(f.bounds) < (widest := np.max(f.bounds)) < np.inf:
        return None
    return widest / np.maximum(f.bounds, widest / _MOST_SPREAD)


def _scaled(term: Term, factors: Array) -> Term:
    f = term.function
    assert isinstance(f, Bounded)
    maps = {block: product(Diagonal(factors), op) for block, op in term.maps.items()}
    return Term(Bounded(f.bounds * factors), maps, term.data * factors, term.is_complex)
