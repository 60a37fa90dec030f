"""Bounds on real entries, with the ℓ1 penalty that may share them."""

from dataclasses import dataclass

import numpy as np

from sparse_recover.arrays import Array
from sparse_recover.solvers.functions.base import (
    Function,
    Weights,
    largest_ratio,
    like,
    over_mean,
    relative_excess,
)


@dataclass(frozen=True, eq=False)
class Box(Function):
    """Σ weights·|z| for lower ≤ z ≤ upper. Bounds may be infinite."""

    lower: Weights = -np.inf
    upper: Weights = np.inf
    weights: Weights = 0.0
    restricts = True

    @property
    def is_nonneg(self) -> bool:
        """Whether the bounds are just z ≥ 0."""
        return not np.any(self.lower) and bool(np.all(np.isposinf(self.upper)))

    def value(self, z: Array) -> float:
        return float(np.sum(self.weights * np.abs(z))) if np.any(self.weights) else 0.0

    def slope(self, magnitude: float, size: int) -> float:
        return float(np.mean(self.weights))

    def shares(self) -> Weights:
        return over_mean(self.weights)

    def anchor(self) -> Weights:
        return np.clip(0.0, self.lower, self.upper)

    def project(self, z: Array) -> Array:
        return np.clip(z, like(self.lower, z), like(self.upper, z))

    def prox(self, v: Array, step: float) -> Array:
        if np.any(self.weights):
            threshold = step * like(self.weights, v)
            v = v - np.clip(v, -threshold, threshold)
        return self.project(v)

    def dual_prox(self, v: Array, step: float) -> Array:
        stretched = Box(step * self.lower, step * self.upper, self.weights)
        return v - stretched.prox(v, 1.0)

    def violation(self, z: Array, scale: float, rounding: float) -> float:
        nearest = self.project(z)
        return relative_excess(np.abs(z - nearest), np.abs(nearest), scale, rounding)

    def conjugate(self, y: Array) -> float:
        # The supremum is at a bound where |y| exceeds the weight, and otherwise at the anchor.
        anchor = self.anchor()
        lower, upper = (np.where(np.isinf(b), anchor, b) for b in (self.lower, self.upper))
        if not (lower.any() or upper.any()):
            return 0.0
        best = np.where(y > self.weights, upper, np.where(y < -self.weights, lower, anchor))
        return float(np.sum(y * best - self.weights * np.abs(best)))

    def _dual_bounds(self) -> tuple[Array, Array]:
        """How far below and above zero the dual may go."""
        below, above = (
            np.where(np.isinf(b), self.weights, np.inf) for b in (self.lower, self.upper)
        )
        return below, above

    def clip_dual(self, y: Array) -> Array:
        below, above = self._dual_bounds()
        return np.clip(y, -below, above)

    def dual_gauge(self, y: Array) -> float:
        below, above = self._dual_bounds()
        return max(largest_ratio(-y, below), largest_ratio(y, above))
