"""Kernels of the branch and bound: a resumable depth-first search over subsets.

A node has columns that are in, out and free. Two partial Cholesky factorisations describe it,
each growing by one row per branch and shrinking for nothing:

- the inner one, of the Gram matrix on the columns that are in. It gives their squared error,
  and the error with any one free column more.
- the outer one, of the inverse Gram matrix on the columns that are out. It gives the error of
  all the others, which bounds every subset in the node, and the loss from dropping one more.

Both diagonals are shifted by more than rounding can move them, in the direction that lowers
every error. So both give true lower bounds however ill-conditioned the columns are, and a
subset that they cannot rule out is measured on the columns themselves.
"""

from typing import NamedTuple

import numpy as np

from sparse_recover.arrays import Array, squared, times
from sparse_recover.kernels import kernel
from sparse_recover.solvers.subset.measure import Basis, dot, independent, squared_error

# Loops over columns start and stop at multiples of this, so that they vectorise whole.
LANES = 16
# A level of a factorisation: its new row, then the Schur complement's diagonal and right side.
ROW, DIAGONAL, RIGHT = range(3)
# A step of the path from the root: its column, whether that is in, and the first free column.
COLUMN, IS_IN, FIRST = range(3)
# Under IS_IN, this marks a column that is in, and whose leaving out is another search's job.
SEALED = 2
# The cursor counts the columns that are in, the counted ones among them, and those out.
# It also says whether the current node is another search's job.
INSIDE, SIZE, OUTSIDE, NODES, FINISHED, SKIPPED = range(6)
_COLUMN_BITS = 2**28 - 1


class Tree(NamedTuple):
    """The state of a search. Arrays over columns are padded to a multiple of LANES.

    Attributes:
        gram: a cache of rows of the transposed Gram matrix, with their columns in `gram_owners`.
        inverse: the transposed inverse Gram matrix; if empty, the outer bound never rises.
        subsets: for each size, the columns of the best subset found, then -1.
    """

    cursor: Array
    path: Array
    free: Array
    counted: Array
    gram: Array
    gram_owners: Array
    inner: Array
    inner_errors: Array
    inverse: Array
    outer: Array
    outer_errors: Array
    losses: Array
    subsets: Array


@kernel
def advance(tree: Tree, basis: Basis, ceilings: Array, errors: Array, budget: int) -> int:
    """Search for about `budget` multiplications, or until one of `errors` has been lowered.

    `ceilings[s]` is the squared error that a subset of size s must beat. It never rises with s,
    and ends with two zeros. `errors[s]` is the least found so far. Returns the work done.
    """
    cursor, path, free, counted, gram, gram_owners, inner, inner_errors = tree[:8]
    inverse, outer, outer_errors, losses = tree[8:12]
    count, rows = basis.columns.shape[0] - 1, basis.columns.shape[1]
    chosen, bounded = basis.chosen, inverse.size > 0
    inside, size, outside = cursor[INSIDE], cursor[SIZE], cursor[OUTSIDE]
    work, improved, stale = 0, False, True
    while work < budget and not improved and not cursor[FINISHED]:
        depth = inside + outside
        first = path[depth - 1, FIRST] if depth else 0
        if cursor[SKIPPED]:
            first, cursor[SKIPPED] = count, 0
        while first < count and not free[first]:
            first += 1
        cursor[NODES] += 1
        work += 500 + (count - first) * (4 + inside + outside * bounded)

        if first < count and (depth == 0 or path[depth - 1, IS_IN]):
            slack = inner_errors[inside] - ceilings[size + counted[first]]
            if _any_promising(inner, inside, first, free, slack):
                tried, improved = _try_each(tree, basis, inside, size, ceilings, errors, slack)
                work += 4 * tried * (rows + 20) * (inside + 4)

        # The subsets left in this node have at least two more columns.
        floor = outer_errors[outside * bounded]
        if first >= count - 1 or floor >= ceilings[size + 2 * counted[first]]:
            j = -1
        elif bounded and counted[first]:
            if stale:
                _fill_losses(outer, outside, first, free, losses)
            j, stale = _branch(losses, first, floor, ceilings, size), False
        else:
            j = first

        if j >= 0:
            path[depth, COLUMN], path[depth, IS_IN], path[depth, FIRST] = j, 1, first
            free[j], losses[j], chosen[inside] = False, -1.0, j
            inside, size = inside + 1, size + counted[j]
            if inner_errors[inside - 1] > -np.inf and inner[inside - 1, DIAGONAL, j].real > 0:
                slot = j % gram_owners.size
                if gram_owners[slot] != j:
                    gram_owners[slot], work = j, work + 4 * count * rows
                    for i in range(count):
                        gram[slot, i] = dot(basis.columns, i, j)
                gain = _eliminate(inner, inside - 1, j, first, gram, slot)
                inner_errors[inside] = inner_errors[inside - 1] - gain
                continue
            # Too close to call from the Gram matrix. No best subset needs dependent columns.
            inner_errors[inside] = -np.inf
            work += 4 * rows * inside
            if independent(basis, inside):
                continue

        # Back up to the latest column that is in and might yet be better left out.
        stale = True
        while inside + outside:
            depth = inside + outside - 1
            j = path[depth, COLUMN]
            if path[depth, IS_IN]:
                inside, size = inside - 1, size - counted[j]
                floor = outer_errors[outside * bounded]
                if bounded:
                    floor += squared(outer[outside, RIGHT, j]) / outer[outside, DIAGONAL, j].real
                if path[depth, IS_IN] != SEALED and floor < ceilings[size + 2 * counted[j]]:
                    if bounded:
                        _eliminate(outer, outside, j, path[depth, FIRST], inverse, j)
                        outer_errors[outside + 1] = floor
                    path[depth, IS_IN], outside = 0, outside + 1
                    break
            else:
                outside -= 1
            free[j] = True
        else:
            cursor[FINISHED] = 1
    cursor[INSIDE], cursor[SIZE], cursor[OUTSIDE] = inside, size, outside
    return work


@kernel
def _any_promising(inner: Array, level: int, first: int, free: Array, slack: float) -> bool:
    """Whether some free column might lower the squared error by `slack`."""
    found = 0
    for j in range(np.uint64(first // LANES * LANES), np.uint64(free.size)):
        gain = squared(inner[level, RIGHT, j])
        found += free[j] & (gain >= slack * inner[level, DIAGONAL, j].real)
    return found > 0 or slack < 0


@kernel
def _try_each(
    tree: Tree, basis: Basis, inside: int, size: int, ceilings: Array, errors: Array, slack: float
) -> tuple[int, bool]:
    """Measure those in with each promising free column: how many, and whether any was better."""
    tried, improved = 0, False
    for j in range(tree.free.size):
        right, pivot = tree.inner[inside, RIGHT, j], tree.inner[inside, DIAGONAL, j].real
        if not tree.free[j]:
            continue
        helps = squared(right) >= slack * pivot and (right.real > 0 or not basis.nonneg[j])
        if helps or slack < 0 or pivot <= 0:
            basis.chosen[inside] = j
            error, grown = squared_error(basis, inside + 1), size + tree.counted[j]
            tried += 1
            if error < ceilings[grown] and error < errors[grown]:
                errors[grown], improved = error, True
                for t in range(tree.subsets.shape[1]):
                    tree.subsets[grown, t] = basis.chosen[t] if t <= inside else -1
    return tried, improved


@kernel
def _fill_losses(outer: Array, level: int, first: int, free: Array, losses: Array) -> None:
    """How far dropping each free column raises the outer bound; -1 for the others."""
    for j in range(np.uint64(first // LANES * LANES), np.uint64(free.size)):
        loss = squared(outer[level, RIGHT, j]) / outer[level, DIAGONAL, j].real
        losses[j] = loss if free[j] else -1.0


@kernel
def _branch(losses: Array, first: int, floor: float, ceilings: Array, size: int) -> int:
    """The free column that costs most to drop, or -1 if the node cannot hold a better subset."""
    start, stop = np.uint64(first // LANES * LANES), np.uint64(losses.size)
    # Columns too costly to drop must come in, which lowers the ceiling, which may force more.
    more, forced = 0, 2
    while forced > more:
        more, forced = forced, 0
        slack = ceilings[min(size + more, ceilings.size - 1)] - floor
        if slack <= 0:
            return -1
        for j in range(start, stop):
            forced += losses[j] >= slack
    # Positive floats order as their bits do. With the column in the last bits, the loop vectorises.
    bits, largest = losses.view(np.int64), -1
    for j in range(start, stop):
        largest = max(largest, bits[j] & ~_COLUMN_BITS | np.int64(j))
    return largest & _COLUMN_BITS if largest >= 0 else -1


@kernel
def _eliminate(side: Array, level: int, j: int, first: int, matrix: Array, slot: int) -> float:
    """Pivot on column j, whose entries are `matrix[slot]`; return the change in squared error."""
    start, stop = np.uint64(first // LANES * LANES), np.uint64(side.shape[2])
    new = level + 1
    for i in range(start, stop):
        side[new, ROW, i] = matrix[slot, i]
    # Four earlier rows at a time, so that the new one is stored less often.
    for t in range(1, new - 3, 4):
        a, b = side[t, ROW, j].conjugate(), side[t + 1, ROW, j].conjugate()
        c, d = side[t + 2, ROW, j].conjugate(), side[t + 3, ROW, j].conjugate()
        for i in range(start, stop):
            pair = times(a, side[t, ROW, i]) + times(b, side[t + 1, ROW, i])
            triple = pair + times(c, side[t + 2, ROW, i])
            side[new, ROW, i] -= triple + times(d, side[t + 3, ROW, i])
    for t in range(new - level % 4, new):
        a = side[t, ROW, j].conjugate()
        for i in range(start, stop):
            side[new, ROW, i] -= times(a, side[t, ROW, i])
    scale = 1 / np.sqrt(side[level, DIAGONAL, j].real)
    right = side[level, RIGHT, j] * scale
    for i in range(start, stop):
        entry = times(side[new, ROW, i], scale)
        side[new, ROW, i] = entry
        side[new, DIAGONAL, i] = side[level, DIAGONAL, i] - squared(entry)
        side[new, RIGHT, i] = side[level, RIGHT, i] - times(right, entry)
    return squared(right)
