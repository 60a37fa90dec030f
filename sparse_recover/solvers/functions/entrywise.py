"""The ℓ1 and ℓ∞ norms and balls, of entries or of groups of them."""

import math
from dataclasses import dataclass

import numpy as np

from sparse_recover.arrays import Array, inner
from sparse_recover.solvers.functions.base import (
    Constraint,
    Homogeneous,
    Weights,
    largest_ratio,
    over_mean,
    relative_excess,
)
from sparse_recover.solvers.functions.groups import (
    clip_groups,
    clip_groups_in_place,
    group_norms,
    shrinkage_to,
)


@dataclass(frozen=True, eq=False)
class Norm1(Homogeneous):
    """Σ weights[j]·‖z[:, j]‖, with z as `group` rows."""

    weights: Weights = 1.0
    group: int = 1

    def value(self, z: Array) -> float:
        norms = group_norms(z, self.group)
        if isinstance(self.weights, np.ndarray):
            return inner(self.weights, norms)
        return self.weights * float(norms.sum())

    def slope(self, magnitude: float, size: int) -> float:
        return float(np.mean(self.weights)) / math.sqrt(self.group)

    def shares(self) -> Weights:
        return over_mean(self.weights)

    def prox(self, v: Array, step: float) -> Array:
        return v - clip_groups(v, self.group, step * self.weights)

    def clip_dual(self, y: Array) -> Array:
        return clip_groups(y, self.group, self.weights)

    def clip_own_dual(self, y: Array) -> float:
        return clip_groups_in_place(y, self.group, self.weights)

    def dual_gauge(self, y: Array) -> float:
        return largest_ratio(group_norms(y, self.group), self.weights)

    def sublevel(self, level: float) -> Constraint:
        return Norm1Ball(self, level)


@dataclass(frozen=True, eq=False)
class Norm1Ball(Constraint):
    """norm(z) ≤ radius."""

    norm: Norm1
    radius: float

    def project(self, z: Array) -> Array:
        return self.norm.prox(z, self._shrinkage(z, self.radius))

    def dual_prox(self, v: Array, step: float) -> Array:
        limits = self._shrinkage(v, step * self.radius) * self.norm.weights
        return clip_groups(v, self.norm.group, limits)

    def _shrinkage(self, z: Array, radius: float) -> float:
        return shrinkage_to(group_norms(z, self.norm.group), self.norm.weights, radius)

    def violation(self, z: Array, scale: float, rounding: float) -> float:
        weight = float(np.max(self.norm.weights))
        excess = np.array([self.norm.value(z) - self.radius])
        return relative_excess(excess, self.radius, weight * scale, weight * rounding * z.size**0.5)

    def conjugate(self, y: Array) -> float:
        return self.radius * self.norm.dual_gauge(y)

    def clip_dual(self, y: Array) -> Array:
        if np.all(self.norm.weights):
            return y
        return (y.reshape(self.norm.group, -1) * (self.norm.weights > 0)).reshape(-1)

    def dual_gauge(self, y: Array) -> float:
        return math.inf if math.isinf(self.norm.dual_gauge(y)) else 0.0


@dataclass(frozen=True, eq=False)
class NormInf(Homogeneous):
    """weight·max ‖z[:, j]‖, with z as `group` rows."""

    weight: float = 1.0
    group: int = 1

    def value(self, z: Array) -> float:
        return self.weight * float(group_norms(z, self.group).max())

    def slope(self, magnitude: float, size: int) -> float:
        return self.weight / size

    def clip_dual(self, y: Array) -> Array:
        return Norm1Ball(Norm1(1.0, self.group), self.weight).project(y)

    def dual_gauge(self, y: Array) -> float:
        return Norm1(1 / self.weight, self.group).value(y)

    def sublevel(self, level: float) -> Constraint:
        return Bounded(level / self.weight, self.group)


@dataclass(frozen=True, eq=False)
class Bounded(Constraint):
    """‖z[:, j]‖ ≤ bounds[j], with z as `group` rows."""

    bounds: Weights
    group: int = 1

    def project(self, z: Array) -> Array:
        return clip_groups(z, self.group, self.bounds)

    def dual_prox(self, v: Array, step: float) -> Array:
        return Norm1(self.bounds, self.group).prox(v, step)

    def violation(self, z: Array, scale: float, rounding: float) -> float:
        excess = group_norms(z, self.group) - self.bounds
        return relative_excess(excess, self.bounds, scale, rounding)

    def conjugate(self, y: Array) -> float:
        return Norm1(self.bounds, self.group).value(y)
