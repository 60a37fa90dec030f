"""Data terms for outliers, for counts and for margins."""

import math
from dataclasses import dataclass

import numpy as np
import scipy.special

from sparse_recover.arrays import Array
from sparse_recover.solvers.functions.base import (
    Function,
    Homogeneous,
    Weights,
    largest_ratio,
    like,
    over_mean,
    relative_excess,
)
from sparse_recover.solvers.functions.groups import clip_groups, clip_groups_in_place, group_norms


@dataclass(frozen=True, eq=False)
class Huber(Function):
    """Σ weights·h(‖z[:, j]‖), with z as `group` rows. h is the square up to `knee`, then linear."""

    weights: Weights
    knee: float
    group: int = 1
    is_smooth = True

    def value(self, z: Array) -> float:
        norms = group_norms(z, self.group)
        return 2 * float(np.sum(self.weights * scipy.special.huber(self.knee, norms)))

    def conjugate(self, y: Array) -> float:
        return float(np.sum(group_norms(y, self.group) ** 2 / self.weights)) / 4

    def slope(self, magnitude: float, size: int) -> float:
        return 2 * float(np.mean(self.weights)) * min(magnitude, self.knee / self.group**0.5)

    def shares(self) -> Weights:
        return over_mean(self.weights)

    def dual_prox(self, v: Array, step: float) -> Array:
        shrunk = v.reshape(self.group, -1) * (1 / (1 + step / (2 * like(self.weights, v))))
        self.clip_own_dual(shrunk := shrunk.reshape(-1))
        return shrunk

    def clip_dual(self, y: Array) -> Array:
        return clip_groups(y, self.group, 2 * self.knee * self.weights)

    def clip_own_dual(self, y: Array) -> float:
        return clip_groups_in_place(y, self.group, 2 * self.knee * self.weights)

    def dual_gauge(self, y: Array) -> float:
        return largest_ratio(group_norms(y, self.group), 2 * self.knee * self.weights)


@dataclass(frozen=True, eq=False)
class Poisson(Function):
    """Σ weights·(counts·log(counts / z) − counts + z), for z ≥ 0: `kl_div(counts, z)`."""

    weights: Weights
    counts: Array
    restricts = True

    def value(self, z: Array) -> float:
        # Formed from the miss, it does not cancel near a perfect fit, as `kl_div` does.
        miss = z - self.counts
        share = miss / np.where(self.counts > 0, self.counts, 1)
        near = miss - scipy.special.xlog1py(self.counts, share)
        if (is_far := share < -0.5).any():
            near[is_far] = scipy.special.kl_div(self.counts[is_far], z[is_far])
        return float(np.sum(self.weights * near))

    def conjugate(self, y: Array) -> float:
        return -float(np.sum(self.weights * scipy.special.xlog1py(self.counts, -y / self.weights)))

    def slope(self, magnitude: float, size: int) -> float:
        total = magnitude + float(self.counts.mean())
        return float(np.mean(self.weights)) * (magnitude / total if total else 1.0)

    def shares(self) -> Weights:
        return over_mean(self.weights)

    def anchor(self) -> Weights:
        return self.counts

    def dual_prox(self, v: Array, step: float) -> Array:
        # The smaller root of (y − v)(y − weights) = product, without cancellation.
        weights = like(self.weights, v)
        product = step * weights * like(self.counts, v)
        spread = np.abs(v - weights)
        divisor = np.maximum(
            spread + np.sqrt(spread * spread + 4 * product), np.finfo(v.dtype).tiny
        )
        return np.minimum(v, weights) - 2 * product / divisor

    def clip_dual(self, y: Array) -> Array:
        return np.minimum(y, self.weights * np.where(self.counts > 0, math.nextafter(1, 0), 1))

    def dual_gauge(self, y: Array) -> float:
        return largest_ratio(y, self.weights)

    def project(self, z: Array) -> Array:
        return np.maximum(z, 0)

    def violation(self, z: Array, scale: float, rounding: float) -> float:
        return relative_excess(-z, 0.0, scale, rounding)


@dataclass(frozen=True, eq=False)
class Hinge(Homogeneous):
    """Σ above·max(z, 0) + below·max(−z, 0), for real z."""

    below: Weights
    above: Weights

    def value(self, z: Array) -> float:
        return float(np.sum(np.maximum(self.above * z, -self.below * z)))

    def slope(self, magnitude: float, size: int) -> float:
        return float(np.mean(self.below + self.above)) / 2

    def shares(self) -> Weights:
        return np.minimum(self.below, self.above) / self.slope(1.0, 1)

    def prox(self, v: Array, step: float) -> Array:
        return v - Hinge(step * self.below, step * self.above).clip_dual(v)

    def clip_dual(self, y: Array) -> Array:
        return np.clip(y, -like(self.below, y), like(self.above, y))

    def dual_gauge(self, y: Array) -> float:
        return max(largest_ratio(-y, self.below), largest_ratio(y, self.above))


@dataclass(frozen=True, eq=False)
class SquaredHinge(Function):
    """Σ weights·max(z, 0)², for real z."""

    weights: Weights

    def value(self, z: Array) -> float:
        return float(np.sum(self.weights * np.maximum(z, 0) ** 2))

    def conjugate(self, y: Array) -> float:
        return float(np.sum(y * y / self.weights)) / 4

    def slope(self, magnitude: float, size: int) -> float:
        return float(np.mean(self.weights)) * magnitude

    def shares(self) -> Weights:
        return 0.0

    def dual_prox(self, v: Array, step: float) -> Array:
        return self.clip_dual(v / (1 + step / (2 * like(self.weights, v))))

    def clip_dual(self, y: Array) -> Array:
        return np.maximum(y, 0)

    def dual_gauge(self, y: Array) -> float:
        return largest_ratio(-y, 0.0)
