"""Newton's equations for a matrix G whose rows each touch a few neighbouring unknowns."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse
from scipy.linalg import lapack
from scipy.sparse.csgraph import reverse_cuthill_mckee

from sparse_recover.arrays import Array

# Keeps the equations regular where rows repeat, or no row sees an unknown.
_TINY = 1e-15


class Newton:
    """Solves Gᵀ du = f and G dx − d·du = g, for positive d.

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

    def factor(self, d: Array) -> Callable[[Array, Array], tuple[Array, Array]]:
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
