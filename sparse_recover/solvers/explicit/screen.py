"""Correlations with a residual that changes slowly, without reading the whole matrix."""

import numpy as np

from sparse_recover.arrays import Array, length, read_only
from sparse_recover.kernels import kernel
from sparse_recover.solvers.explicit.working_set import WorkingSet
from sparse_recover.threads import run_split

# A smaller matrix is read faster than it is screened.
_LEAST_ENTRIES = 1_000_000
_MOST_DIRECTIONS = 16


class Screen:
    """Remembers the correlations with the orthonormal directions of earlier residuals.

    They give a new residual's correlations to within the length of its part outside those
    directions. Only the columns that this leaves in doubt have to be read.
    """

    def __init__(self, working: WorkingSet, one_sided: bool) -> None:
        self.working, self.one_sided, self.count = working, one_sided, 0
        rows, columns = working.A.shape
        self._directions = np.empty((_MOST_DIRECTIONS, rows))
        self._correlations = np.empty((_MOST_DIRECTIONS, columns))

    def correlations(self, residual: Array, limits: Array) -> Array:
        """Exact on the working set and wherever they may exceed `limits`; estimates elsewhere."""
        working, A = self.working, self.working.A
        if not isinstance(A, np.ndarray) or A.size < _LEAST_ENTRIES:
            return working.correlations(residual)
        directions = self._directions[: self.count]
        parts = directions @ residual
        novel = residual - parts @ directions
        estimate, error = parts @ self._correlations[: self.count], length(novel)
        in_doubt = (estimate if self.one_sided else np.abs(estimate)) + error > limits
        in_doubt[working.columns] = False
        doubtful = np.flatnonzero(in_doubt)
        # Columns that lie across the rows of memory cost several times as much to read.
        if doubtful.size * (8 if A.flags.f_contiguous else 32) <= A.shape[1]:
            products = np.zeros(doubtful.size)
            arrays = read_only(A.T), doubtful, residual, products
            run_split(_products, doubtful.size, doubtful.size * len(A), *arrays)
            estimate[doubtful] = products * working.inverse_norms[doubtful]
            estimate[working.columns] = working.atoms @ residual
            return estimate
        if self.count == _MOST_DIRECTIONS:
            self.count = 0
            return self.correlations(residual, limits)
        rest = working.correlations(novel)
        # A direction found from a much longer vector would be far from orthogonal.
        if error > 1e-4 * length(residual):
            self._directions[self.count] = novel / error
            self._correlations[self.count] = rest / error
            self.count += 1
        return estimate + rest


@kernel
def _products(start: int, stop: int, rows: Array, chosen: Array, vector: Array, out: Array) -> None:
    for k in range(start, stop):
        total = 0.0
        for i in range(vector.size):
            total += rows[chosen[k], i] * vector[i]
        out[k] = total
