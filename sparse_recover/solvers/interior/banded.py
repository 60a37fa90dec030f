"""Entrywise functions of a signal's differences, or of any narrow band."""

from typing import Any

import numpy as np
import scipy.sparse
from scipy.linalg import lapack
from scipy.sparse.csgraph import reverse_cuthill_mckee

from sparse_recover.arrays import Array
from sparse_recover.operators.algebra import factors_of
from sparse_recover.operators.base import Operator
from sparse_recover.operators.given import has_short_rows
from sparse_recover.solvers.form import Form
from sparse_recover.solvers.interior.path import Solve
from sparse_recover.solvers.interior.saddle import Stated, is_entrywise
from sparse_recover.solvers.iterate import Method

_WIDEST, _MOST_ENTRIES = 24, 2**26
# Keeps the equations regular where rows repeat, or no row sees an unknown.
_TINY = 1e-15


def banded_interior_point(form: Form, most_balls: int) -> Method | None:
    if len(form.unknowns) != 1 or not form.terms or not is_entrywise(form, most_balls):
        return None
    if not all(_suits(term.maps[0]) for term in form.terms):
        return None
    matrices: list[Any] = [term.maps[0].sparse_matrix() for term in form.terms]
    stacked = scipy.sparse.vstack(matrices, format="csr")
    stated = Stated(form, stacked, np.ones(stacked.shape[1]))
    newton = _Newton(G := stated.problem.G)
    if not 0 < newton.width <= _WIDEST or 3 * newton.width * sum(G.shape) > _MOST_ENTRIES:
        return None
    description = "an interior-point method with banded linear steps"
    return Method(description, lambda _: stated.iterates(G, newton.factor))


def _suits(op: Operator) -> bool:
    """Whether the operator is sparse and acts on signals, so that a narrow band is likely."""
    return all(max(f.dims, default=1) == f.shape[1] for f in factors_of(op)) and has_short_rows(op)


class _Newton:
    """Newton's equations for a matrix G whose rows each touch a few neighbouring unknowns.

    Eliminating du would square the condition number, so only rows with one entry are eliminated.
    """

    def __init__(self, G: Any) -> None:
        is_single = np.diff(G.indptr) <= 1
        self._single, self._coupling = np.flatnonzero(is_single), np.flatnonzero(~is_single)
        self._singles, coupling = G[self._single], G[self._coupling]
        self._gather, self._squares = self._singles.T, self._singles.T.power(2)
        system = scipy.sparse.block_array([[None, coupling.T], [coupling, None]], format="csr")
        self._order = reverse_cuthill_mckee(system, symmetric_mode=True).astype(np.intp)
        self._places, entries = np.argsort(self._order), system.tocoo()
        rows, columns = self._places[entries.row], self._places[entries.col]
        self.width = int(np.abs(rows - columns).max(initial=0))
        self._entries = (
            columns * (3 * self.width + 1) + 2 * self.width + rows - columns,
            entries.data,
        )

    def factor(self, d: Array) -> Solve:
        width, inverse = self.width, 1 / (d[self._single] + _TINY)
        band = np.zeros((self._order.size, 3 * width + 1))
        band.reshape(-1)[self._entries[0]] = self._entries[1]
        diagonal = np.concatenate([self._squares @ inverse + _TINY, -d[self._coupling] - _TINY**2])
        band[:, 2 * width] = diagonal[self._order]
        factors, pivots, _ = lapack.dgbtrf(band.T, width, width, overwrite_ab=True)

        def solve(f: Array, g: Array) -> tuple[Array, Array]:
            right = np.concatenate(
                [f + self._gather @ (inverse * g[self._single]), g[self._coupling]]
            )
            found = lapack.dgbtrs(factors, width, width, right[self._order], pivots)[0][
                self._places
            ]
            dx, du = found[: f.size], np.empty(g.size)
            du[self._coupling] = found[f.size :]
            du[self._single] = inverse * (self._singles @ dx - g[self._single])
            return dx, du

        return solve
