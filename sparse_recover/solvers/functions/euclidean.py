"""Functions of the Euclidean norm."""

import math
from dataclasses import dataclass

import numpy as np

from sparse_recover.arrays import Array, inner, length
from sparse_recover.solvers.functions.base import Constraint, Function, Homogeneous, relative_excess


@dataclass(frozen=True)
class SumSquares(Function):
    """½·curvature·‖z‖²."""

    curvature: float = 1.0
    is_smooth = True

    def value(self, z: Array) -> float:
        return self.curvature * inner(z, z) / 2

    def conjugate(self, y: Array) -> float:
        return inner(y, y) / self.curvature / 2

    def slope(self, magnitude: float, size: int) -> float:
        return self.curvature * magnitude

    def dual_prox(self, v: Array, step: float) -> Array:
        return v * (self.curvature / (self.curvature + step))

    def sublevel(self, level: float) -> Norm2Ball:
        return Norm2Ball(math.sqrt(2 * level / self.curvature))

    def multiplier(self, y: Array, level: float) -> float:
        return length(y) / (self.curvature * self.sublevel(level).radius) if level else math.inf


@dataclass(frozen=True)
class Norm2(Homogeneous):
    """weight·‖z‖."""

    weight: float = 1.0

    def value(self, z: Array) -> float:
        return self.weight * length(z)

    def slope(self, magnitude: float, size: int) -> float:
        return self.weight / math.sqrt(size)

    def clip_dual(self, y: Array) -> Array:
        return Norm2Ball(self.weight).project(y)

    def dual_gauge(self, y: Array) -> float:
        return length(y) / self.weight

    def sublevel(self, level: float) -> Constraint:
        return Norm2Ball(level / self.weight)


@dataclass(frozen=True)
class Norm2Ball(Constraint):
    """‖z‖ ≤ radius. With a zero radius it is the equality z = 0."""

    radius: float = 0.0

    def project(self, z: Array) -> Array:
        norm = length(z)
        return z if norm <= self.radius else z * (self.radius / norm)

    def dual_prox(self, v: Array, step: float) -> Array:
        if not self.radius:
            return v
        return v * (1 - step * self.radius / max(length(v), step * self.radius))

    def violation(self, z: Array, scale: float, rounding: float) -> float:
        return relative_excess(np.array([length(z) - self.radius]), self.radius, scale, rounding)

    def conjugate(self, y: Array) -> float:
        return self.radius * length(y)
