"""What the searches over dyadic trees share: runs of samples, their cost, and pruning."""

from collections.abc import Sequence

import numpy as np

from sparse_recover.arrays import Array, squared
from sparse_recover.kernels import kernel

# Where nothing stands above the noise, all trees cost the same but for rounding.
_TIE = 1e-10


def runs(values: Array, size: int) -> Array:
    """A view whose row k is `values[k : k + size]`, to gather or scatter many runs at once."""
    shape = (values.size - size + 1, size)
    return np.ndarray(shape, values.dtype, values, strides=(values.itemsize,) * 2)


@kernel
def capped_energies(rows: Array, cap: float) -> Array:
    """Σ min(|c|², cap) over each row: the least squared error plus `cap` per term kept."""
    sums = np.empty(rows.shape[0])
    for row in range(rows.shape[0]):
        total = 0.0
        for j in range(rows.shape[1]):
            value = rows[row, j]
            energy = squared(value)
            total += energy if energy < cap else cap
        sums[row] = total
    return sums


def prune(costs: Sequence[Array], parents: Sequence[Array]) -> list[Array]:
    """Which nodes of each level are the leaves of the cheapest subtree; ties favour parents.

    `costs[level]` prices each node as a leaf, and `parents[level]` gives the node of that
    level above each node of the next.

    >>> prune([np.array([3.0]), np.array([1.0, 1.0])], [np.array([0, 0])])
    [array([False]), array([ True,  True])]
    """
    best = costs[-1]
    splits = [np.zeros(best.size, bool)]
    for cost, parent in zip(costs[-2::-1], parents[::-1], strict=True):
        below = np.bincount(parent, best)
        splits.insert(0, below < cost * (1 - _TIE))
        best = np.where(splits[0], below, cost)
    reached = [np.ones(costs[0].size, bool)]
    for split, parent in zip(splits[:-1], parents, strict=True):
        reached.append((reached[-1] & split)[parent])
    return [nodes & ~split for nodes, split in zip(reached, splits, strict=True)]
