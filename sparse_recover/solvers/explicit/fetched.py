"""A working set of an operator's columns, each fetched by one product."""

import numpy as np
import scipy.ndimage
import scipy.sparse

from sparse_recover.arrays import Array, Shape, length
from sparse_recover.operators.base import Operator
from sparse_recover.operators.given import column_of
from sparse_recover.operators.lowering import TooLargeError, side_by_side, sparse_column
from sparse_recover.solvers.explicit.working_set import MOST_ENTRIES, WorkingSet, with_room

# Columns that fill more than this share of the rows are kept dense.
_FULLEST_SPARSE = 0.05
# A product takes about as long as this many passes over its input and output.
_PASSES = 40


class FetchedSet(WorkingSet):
    """All the columns count as having the length of the one that the data favour."""

    A: Operator
    has_unit_atoms = False

    def __init__(self, A: Operator, products: Array) -> None:
        """`products` are the columns' inner products with the data."""
        rows, values = sparse_column(A, int(np.abs(products).argmax()))
        self.A, self.is_sparse = A, rows.size <= _FULLEST_SPARSE * A.shape[0]
        self._start(np.full(products.size, length(values) ** 2), products)

    def worst_outside(self, excess: Array, most: int) -> Array:
        """One column from each peak: its neighbours on the grid would do much the same."""
        excess = np.where(self._available, excess, 0)
        return super().worst_outside(excess * peaks(excess, self.A.dims), most)

    def _fetch(self, new: Array, scales: Array) -> None:
        rows, size = self.A.shape[0], self.size + new.size
        if (self._atoms.size if self.is_sparse else size * rows) > MOST_ENTRIES:
            raise TooLargeError
        if not self.is_sparse:
            self._atoms = with_room(self._atoms, size, rows)
            for atom, j, scale in zip(self._atoms[self.size :], new, scales, strict=False):
                atom[:] = scale * column_of(self.A, j)
            return
        columns = side_by_side([sparse_column(self.A, j) for j in new], rows)
        block = scipy.sparse.diags_array(scales) @ columns.T
        self._atoms = scipy.sparse.vstack([self._atoms, block], format="csr")

    def correlations(self, vector: Array) -> Array:
        return np.apply_along_axis(self.A.apply_adjoint, -1, vector) * self.inverse_norms

    def round_work(self, new: Array) -> int:
        return (1 + new.size) * _PASSES * sum(self.A.shape)


def peaks(values: Array, grid: Shape) -> Array:
    """Where flat `values` are positive, and no neighbour on the `grid` is higher."""
    highest = scipy.ndimage.maximum_filter(values.reshape(grid), 3).reshape(-1)
    return (values > 0) & (values == highest)
