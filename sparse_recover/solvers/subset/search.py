"""Runs of the branch and bound: the arrays that its kernels work in, and their sharing out."""

import math
from functools import partial
from itertools import chain

import numpy as np

from sparse_recover.arrays import Array, length
from sparse_recover.solvers.subset import tree
from sparse_recover.solvers.subset.design import lengths
from sparse_recover.solvers.subset.measure import Basis
from sparse_recover.solvers.subset.reduction import EPSILON, Reduced
from sparse_recover.threads import run_split, threads_for

_MOST_GRAM_ENTRIES = 2**24


class Search:
    """A search of the subsets of at most `k` counted columns."""

    def __init__(self, reduced: Reduced, k: int) -> None:
        self._places = reduced.places
        self.work = 0
        columns, dtype = reduced.columns, reduced.columns.dtype
        count, rows = reduced.places.size, columns.shape[1]
        width = math.ceil(max(count, 1) / tree.LANES) * tree.LANES
        depth = min(k + int((~reduced.counted).sum()), rows, count) + 2
        slots = min(width, 1 + _MOST_GRAM_ENTRIES // width)

        # Rounding in a dot product and in each step of Cholesky, summed over a row.
        shift = EPSILON * depth * (rows + depth)
        inner, inner_errors = np.zeros((depth, 3, width), dtype), np.zeros(depth)
        inner[0, tree.DIAGONAL, :count] = (1 - shift) * lengths(columns[:-1].T) ** 2
        inner[0, tree.RIGHT, :count] = (columns[:-1] @ columns[-1].conj()).conj()
        inner_errors[0] = (1 - shift) * length(columns[-1]) ** 2

        inverse = np.zeros((len(reduced.inverse), width), dtype)
        outer = np.zeros((len(inverse) + 1, 3, width), dtype)
        if inverse.size:
            shift = EPSILON * count * (count + count)
            inverse[:, :count] = reduced.inverse
            outer[0, tree.DIAGONAL, :count] = (1 + shift) * reduced.inverse.diagonal().real
            outer[0, tree.RIGHT, :count] = reduced.solution

        self._tree = tree.Tree(
            cursor=np.zeros(6, int),
            path=np.zeros((count, 3), int),
            free=np.arange(width) < count,
            counted=reduced.counted,
            gram=np.zeros((slots, width), dtype),
            gram_owners=np.full(slots, -1),
            inner=inner,
            inner_errors=inner_errors,
            inverse=inverse,
            outer=outer,
            outer_errors=np.full(len(outer), reduced.floor),
            losses=np.zeros(width),
            subsets=np.zeros((k + 1, depth), int),
        )
        self._basis = Basis(
            columns,
            reduced.nonneg,
            chosen=np.zeros(depth, int),
            owners=np.full(depth + 2, -1),
            vectors=np.zeros((depth + 1, rows), dtype),
            triangle=np.zeros((depth + 1, depth + 1), dtype),
        )

    @property
    def finished(self) -> bool:
        return bool(self._tree.cursor[tree.FINISHED])

    @property
    def nodes(self) -> int:
        return int(self._tree.cursor[tree.NODES])

    def restart(self) -> None:
        """Run again, after finishing."""
        self._tree.cursor[tree.FINISHED] = 0

    def open_steps(self) -> Array:
        """The depths on the path at which leaving a column out is still to be tried."""
        cursor, path = self._tree[:2]
        return np.flatnonzero(path[: cursor[tree.INSIDE] + cursor[tree.OUTSIDE], tree.IS_IN] == 1)

    def relieve(self, other: Search) -> None:
        """Take over every second open step of `other`, which is about half of its work."""
        mine, theirs, steps = self._tree, other._tree, other.open_steps()
        for name in ("path", "free", "inner_errors", "outer_errors"):
            getattr(mine, name)[:] = getattr(theirs, name)
        inside, outside = theirs.cursor[[tree.INSIDE, tree.OUTSIDE]] + 1
        mine.inner[:inside], mine.outer[:outside] = theirs.inner[:inside], theirs.outer[:outside]
        self._basis.chosen[:] = other._basis.chosen
        mine.cursor[: tree.NODES] = theirs.cursor[: tree.NODES]
        mine.cursor[[tree.FINISHED, tree.SKIPPED]] = 0, 1
        theirs.path[steps[::2], tree.IS_IN] = mine.path[steps[1::2], tree.IS_IN] = tree.SEALED

    def advance(self, ceilings: Array, errors: Array, budget: int) -> dict[int, Array]:
        """Search on. Lower `errors` in place, and return the design's columns for each one lowered.

        `ceilings[s]` is the squared error that size s must beat; no call may raise it.
        """
        before = errors.copy()
        ceilings = np.append(np.maximum(ceilings, 0), [0, 0])
        self.work += tree.advance(self._tree, self._basis, ceilings, errors, budget)
        subsets = {int(s): self._tree.subsets[s] for s in np.flatnonzero(errors < before)}
        return {size: self._places[subset[subset >= 0]] for size, subset in subsets.items()}


class Team:
    """One search shared among threads. Whoever runs out of work relieves another."""

    def __init__(self, reduced: Reduced, k: int) -> None:
        self._recruit = partial(Search, reduced, k)
        self._members = [self._recruit()]

    @property
    def finished(self) -> bool:
        return all(member.finished for member in self._members)

    @property
    def nodes(self) -> int:
        return sum(member.nodes for member in self._members)

    @property
    def work(self) -> int:
        return sum(member.work for member in self._members)

    def advance(self, ceilings: Array, errors: Array, budget: int) -> dict[int, Array]:
        """As `Search.advance`, with this budget for each thread."""
        busy = self._share_out(threads_for(budget))
        lowered = np.tile(errors, (len(busy), 1))

        def search(start: int, stop: int) -> list[dict[int, Array]]:
            return [busy[k].advance(ceilings, lowered[k], budget) for k in range(start, stop)]

        found = list(chain.from_iterable(run_split(search, len(busy), budget)))
        errors[:], winners = lowered.min(axis=0), lowered.argmin(axis=0)
        return {size: found[winners[size]][size] for size in set().union(*found)}

    def _share_out(self, threads: int) -> list[Search]:
        busy = [member for member in self._members if not member.finished]
        idle = [member for member in self._members if member.finished]
        while len(busy) < threads:
            fullest = max(busy, key=lambda member: member.open_steps().size)
            if not fullest.open_steps().size:
                break
            if not idle:
                idle.append(self._recruit())
                self._members += idle
            busy.append(idle.pop())
            busy[-1].relieve(fullest)
        return busy
