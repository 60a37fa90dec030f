"""Entrywise functions of dense matrices: quantile, ℓ1 and hinge losses, or bounds on a fit."""

import contextlib
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse
from scipy.linalg import blas
from scipy.sparse.linalg import LinearOperator

from sparse_recover.arrays import Array, Map, gaussian
from sparse_recover.operators.base import Operator
from sparse_recover.operators.given import MOST_DENSIFIED, explicit_matrix, known_matrix
from sparse_recover.solvers.form import Form, Term
from sparse_recover.solvers.interior.epigraph import with_epigraphs, without_epigraphs
from sparse_recover.solvers.interior.path import Solve
from sparse_recover.solvers.interior.saddle import Stated, is_entrywise
from sparse_recover.solvers.iterate import Iterate, Method, WarmStart

MOST_COPIED, _MOST_FACTORED = 2**25, 4000
# Stands in for zero in equalities and on free unknowns. Refinement takes its effect out again.
_TINY = 1e-11
_REFINEMENTS, _ACCURATE, _ROUNDING = 3, 1e-10, 1e-13


def dense_steps(form: Form) -> int | None:
    """How many first-order steps cost as much as the method; None if it does not suit the form."""
    maps = [op for term in form.terms for op in term.maps.values()]
    if not all(op.is_explicit and op.is_real for op in maps):
        return None
    if not is_entrywise(form := with_epigraphs(form)):
        return None
    given = sum(A.size for A in map(explicit_matrix, maps) if isinstance(A, np.ndarray))
    rows = sum(term.size for term in form.terms if _couples(term))
    columns = form.size
    side, entries = min(rows, columns), rows * columns
    if not given or entries > min(max(MOST_DENSIFIED, 12 * given), MOST_COPIED):
        return None
    return 60 + side * entries // (3 * given) if side <= _MOST_FACTORED else None


def dense_interior_point(form: Form) -> Method:
    def iterates(_: WarmStart) -> Iterator[Iterate]:
        rows, stacked, scales = _distinct_rows(entrywise := with_epigraphs(form))
        stated = Stated(entrywise, stacked, scales)
        newton = _Newton(stated.problem.G, rows)
        for iterate in stated.iterates(newton.G, newton.factor):
            yield iterate.mapped(partial(without_epigraphs, form))

    return Method("an interior-point method with dense linear steps", iterates)


def _couples(term: Term) -> bool:
    return not term.is_direct


def _dense(op: Operator) -> Array:
    matrix = known_matrix(op)
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def _distinct_rows(form: Form) -> tuple[Array, Any, Array]:
    """Rows D of unit length, P and scales, so that the maps end to end are P [D; I] diag(scales).

    A row that stands twice, as in a quantile's loss or between two bounds, is kept once.
    """
    starts = np.cumsum([0, *(unknown.size for unknown in form.unknowns)])
    coupling = [term for term in form.terms if _couples(term)]
    tops = dict(zip(coupling, np.cumsum([0, *(term.size for term in coupling)]), strict=False))
    D = np.zeros((sum(term.size for term in coupling), starts[-1]))
    for term, top in tops.items():
        for k, op in term.maps.items():
            D[top : top + term.size, starts[k] : starts[k + 1]] = _dense(op)
    scales = np.sqrt(np.einsum("ij,ij->j", D, D))
    scales[scales == 0] = scales.max() or 1.0
    D /= scales
    lengths = np.sqrt(np.einsum("ij,ij->i", D, D))
    # Centring can leave a row of pure rounding, which must not become a constraint.
    lengths[lengths <= _ROUNDING * lengths.max()] = 0
    D /= np.where(lengths > 0, lengths, np.inf)[:, None]
    marks = np.einsum("ij,j->i", D, gaussian(D.shape[1], complex=False))
    _, kept, places = np.unique(np.abs(marks), return_index=True, return_inverse=True)
    multiples = np.where(marks == marks[kept[places]], lengths, -lengths)
    columns, values = [], []
    for term in form.terms:
        if term in tops:
            span = slice(tops[term], tops[term] + term.size)
            columns.append(places[span])
            values.append(multiples[span])
        else:
            columns.append(kept.size + (entries := starts[min(term.maps)] + np.arange(term.size)))
            values.append(1 / scales[entries])
    data = np.concatenate(values)
    parts = data, np.concatenate(columns), np.arange(data.size + 1)
    return D[kept], scipy.sparse.csr_array(parts, (data.size, kept.size + starts[-1])), scales


class _Newton:
    """Newton's equations for G = S [D; I], by normal equations on the shorter side of D."""

    def __init__(self, S: Any, D: Array) -> None:
        # Each row of S has one entry, or none.
        self._places, self._signs, self._D = (S != 0) @ np.arange(S.shape[1]), S.sum(axis=1), D
        self._scaled = np.empty_like(D)
        self.G = LinearOperator((S.shape[0], D.shape[1]), self._forth, self._back, dtype=float)

    def _spread(self, *parts: Array) -> Array:
        return self._signs * np.concatenate(parts)[self._places]

    def _summed(self, values: Array) -> tuple[Array, Array]:
        totals = np.bincount(self._places, values, sum(self._D.shape))
        return totals[: len(self._D)], totals[len(self._D) :]

    def _forth(self, x: Array) -> Array:
        return self._spread(self._D @ x, x)

    def _back(self, u: Array) -> Array:
        by_row, by_entry = self._summed(self._signs * u)
        return by_row @ self._D + by_entry

    def factor(self, d: Array) -> Solve:
        D, inverse = self._D, 1 / (d + _TINY)
        weights, holds = (total + _TINY for total in self._summed(self._signs**2 * inverse))
        is_tall = len(D) >= D.shape[1]
        by_side = np.sqrt(weights)[:, None] if is_tall else holds**-0.5
        B = np.multiply(D, by_side, out=self._scaled)
        invert = _inverse(B.T @ B, holds) if is_tall else _inverse(B @ B.T, 1 / weights)

        def roughly(f: Array, g: Array) -> tuple[Array, Array]:
            by_row, by_entry = self._summed(self._signs * inverse * g)
            if is_tall:
                dx = invert(f + by_entry + by_row @ D)
                image = D @ dx
            else:
                dx = (f + by_entry) / holds
                push = invert(D @ dx - by_row / weights)
                dx -= push @ D / holds
                image = (by_row + push) / weights
            return dx, inverse * (self._spread(image, dx) - g)

        def solve(f: Array, g: Array) -> tuple[Array, Array]:
            dx, du = roughly(f, g)
            for _ in range(_REFINEMENTS if d.min() < 1e-4 or holds.min() < 1e-4 else 0):
                left = f - self._back(du), g - self._forth(dx) + d * du
                if max(np.abs(part).max() for part in left) <= _ACCURATE:
                    break
                more = roughly(*left)
                dx, du = dx + more[0], du + more[1]
            return dx, du

        return solve


def _inverse(gram: Array, diagonal: Array) -> Map:
    """That of their sum, with the diagonal raised as far as rounding makes necessary."""
    whole = gram.diagonal() + diagonal
    for margin in 1e-15, 1e-12, 1e-9, 1e-6:
        np.fill_diagonal(gram, whole * (1 + margin))
        with contextlib.suppress(np.linalg.LinAlgError):
            # NumPy factorises, since the threads of SciPy's own BLAS would fight with NumPy's.
            upper = np.linalg.cholesky(gram).T
            return lambda v: blas.dtrsv(upper, blas.dtrsv(upper, v, trans=True))
    return lambda v: v * np.nan
