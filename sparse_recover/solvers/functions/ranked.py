"""The sorted ℓ1 norm, which SLOPE (Bogdan and others, 2015) takes as its penalty."""

import math
from dataclasses import dataclass

import numpy as np
import scipy.optimize

from sparse_recover.arrays import Array, inner, widened
from sparse_recover.solvers.functions.base import Constraint, Homogeneous, largest_ratio
from sparse_recover.solvers.functions.budget import Budget
from sparse_recover.solvers.functions.groups import clip_groups, group_norms


@dataclass(frozen=True, eq=False)
class SortedNorm1(Homogeneous):
    """Σ weights[j]·(the j-th largest ‖z[:, i]‖), with z as `group` rows. The weights never rise."""

    weights: Array
    group: int = 1

    @property
    def drops(self) -> Array:
        """The norm is Σ drops[k]·(the sum of the k + 1 largest)."""
        return -np.diff(self.weights, append=0)

    @property
    def conic_rows(self) -> int:
        return int(np.count_nonzero(self.drops)) * self.weights.size

    def value(self, z: Array) -> float:
        return inner(self.weights, self._falling(z))

    def slope(self, magnitude: float, size: int) -> float:
        return float(self.weights.mean()) / math.sqrt(self.group)

    def prox(self, v: Array, step: float) -> Array:
        return v - self._clipped(v, step * self.weights)

    def clip_dual(self, y: Array) -> Array:
        return self._clipped(y, self.weights)

    def dual_gauge(self, y: Array) -> float:
        return largest_ratio(self._falling(y).cumsum(), self.weights.cumsum())

    def sublevel(self, level: float) -> Constraint | None:
        return Budget(self, level) if level > 0 else None

    def _falling(self, z: Array) -> Array:
        return -np.sort(-widened(group_norms(z, self.group)))

    def _clipped(self, y: Array, weights: Array) -> Array:
        norms = widened(group_norms(y, self.group))
        # Groups under the least weight stay whole, and change nothing for the others.
        large = np.flatnonzero(norms > weights[-1])
        order = large[np.argsort(-norms[large])]
        cuts = scipy.optimize.isotonic_regression(
            norms[order] - weights[: order.size], increasing=False
        ).x
        norms[order] -= np.maximum(cuts, 0)
        return clip_groups(y, self.group, np.maximum(norms, 0))
