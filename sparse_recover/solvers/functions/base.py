"""What algorithms and certificates ask of a function."""

from typing import Any

import numpy as np

from sparse_recover.arrays import Array, separation

# One number for all entries, or one each.
Weights = float | Array
# Bounds that cross by this share of their size were meant to meet.
ROUNDED = 1e-13


class Function:
    """A closed convex function f ≥ 0 of a flat array, real or complex.

    A subclass writes `value`, `conjugate`, `slope`, and `prox` or `dual_prox`. Where the
    conjugate is finite only on part of the space, it writes `clip_dual` and `dual_gauge` too.
    Only `clip_own_dual` writes to its argument.
    """

    # Whether f is infinite somewhere; `project` and `violation` then describe where it is not.
    restricts = False
    # Whether f has a gradient wherever it is finite.
    is_smooth = False
    is_convex = True
    # The entries that f takes together: see `groups.py`.
    group = 1
    # How much less than by its size a stray entry moves a dual out of its domain.
    leniency = 1.0

    def value(self, z: Array) -> float:
        """f(z), for z in the domain."""
        raise NotImplementedError

    def conjugate(self, y: Array) -> float:
        """f*(y) = sup ⟨y, z⟩ − f(z), for y where that is finite."""
        raise NotImplementedError

    def slope(self, magnitude: float, size: int) -> float:
        """A typical entry of the gradient, when all `size` entries are `magnitude` off the best."""
        raise NotImplementedError

    def shares(self) -> Weights:
        """For each entry or group, its slope in its flattest direction, as a share of `slope`."""
        return 1.0

    def prox(self, v: Array, step: float) -> Array:
        """The minimiser of step·f(z) + ½‖z − v‖²."""
        return v - step * self.dual_prox(v / step, 1 / step)

    def dual_prox(self, v: Array, step: float) -> Array:
        """The minimiser of step·f*(y) + ½‖y − v‖²."""
        return v - step * self.prox(v / step, 1 / step)

    def clip_dual(self, y: Array) -> Array:
        """The nearest point at which the conjugate is finite."""
        return y

    def clip_own_dual(self, y: Array) -> float:
        """Overwrite y with `clip_dual(y)`, and return how far it moved."""
        inside = self.clip_dual(y)
        distance = separation(y, inside)
        y[:] = inside
        return distance

    def dual_gauge(self, y: Array) -> float:
        """The least s for which the conjugate is finite at y / s."""
        return 0.0

    def project(self, z: Array) -> Array:
        """The nearest point of the domain."""
        return z

    def violation(self, z: Array, scale: float, rounding: float) -> float:
        """How far z is outside the domain, relative to its bound, or to `scale` if that is zero.

        An error of norm `rounding` in z does not count.
        """
        return 0.0

    def for_steps(self) -> Function:
        """For one run of an algorithm, whose proximal steps need be exact only in the limit."""
        return self

    def anchor(self) -> Weights:
        """Where f is least. It tells the solver the units of the unknown."""
        return 0.0

    def sublevel(self, level: float) -> Function | None:
        """The constraint f(z) ≤ level, if there is a class for it."""
        return None

    def multiplier(self, y: Array, level: float) -> float:
        """The multiplier of f(z) ≤ level, from the dual y of `sublevel(level)`."""
        return self.dual_gauge(y)


class Constraint(Function):
    """Zero on a convex set and infinite off it. Write `project`, `violation` and `conjugate`."""

    restricts = True

    def value(self, z: Array) -> float:
        return 0.0

    def slope(self, magnitude: float, size: int) -> float:
        return 0.0

    def prox(self, v: Array, step: float) -> Array:
        return self.project(v)


class Homogeneous(Function):
    """A norm or a hinge. Write `value`, `slope`, `clip_dual` and `dual_gauge`."""

    def conjugate(self, y: Array) -> float:
        return 0.0

    def dual_prox(self, v: Array, step: float) -> Array:
        return self.clip_dual(v)


def like(weights: Weights, z: Array) -> Any:
    """`weights` in the precision of `z`."""
    return weights.astype(z.real.dtype, copy=False) if isinstance(weights, np.ndarray) else weights


def compact(weights: Any) -> Weights:
    """One number if all the weights are equal, otherwise all of them, flat."""
    weights = np.asarray(weights, float)
    first = weights.flat[0]
    return float(first) if (weights == first).all() else np.ascontiguousarray(weights).reshape(-1)


def over_mean(weights: Weights) -> Weights:
    return weights / weights.mean() if isinstance(weights, np.ndarray) else 1.0


def largest_ratio(values: Array, limits: Weights) -> float:
    """max(values / limits), where anything positive over zero is infinite; at least zero."""
    with np.errstate(divide="ignore", invalid="ignore"):
        if np.ndim(limits) == 0:
            values = np.max(values, keepdims=True)
        return float(np.fmax.reduce(values / limits, initial=0.0))


def relative_excess(excess: Array, bounds: Weights, scale: float, rounding: float) -> float:
    """The worst `excess` relative to its bound; over zero bounds, the norm over `scale`."""
    # Rounding is spread over the entries, if not evenly.
    excess = np.maximum(excess - rounding / min(np.sqrt(excess.size), 30), 0)
    if not excess.any():
        return 0.0
    at_zero = np.broadcast_to(bounds, excess.shape) == 0
    missed = np.atleast_1d(np.linalg.norm(excess[at_zero]))
    return max(largest_ratio(np.where(at_zero, 0, excess), bounds), largest_ratio(missed, scale))
