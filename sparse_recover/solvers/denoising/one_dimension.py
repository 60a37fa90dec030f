"""Exact TV denoising of a signal in linear time, by N. A. Johnson's dynamic programme (2013)."""

from collections.abc import Sequence

import numpy as np

from sparse_recover.arrays import Array, widened
from sparse_recover.kernels import kernel
from sparse_recover.solvers.functions import Box
from sparse_recover.solvers.functions.base import Weights


def denoise_line(y: Array, weights: Weights) -> Array:
    """The minimiser of ½‖x − y‖² + Σ weights[k]·|x[k + 1] − x[k]|."""
    middle = y.mean()
    x = y - middle
    _denoise(x, np.full(y.size, weights), np.empty((2 * y.size + 1, 3)), np.empty((y.size, 2)))
    return x + middle


def line_field(x: Array, y: Array) -> Array:
    """The differences' dual at that minimiser."""
    field = np.cumsum(x - y)
    field[-1] = 0
    return field


class Line:
    """What `Sweeps` approach in an image, exactly and at once."""

    def __init__(self, weights: Weights, box: Box, x: Array, field: Array) -> None:
        self._weights, self._box, self.x, self.field = weights, box, x, field

    def run(self, y: Array, taus: Sequence[float], thetas: Sequence[float], pull: float) -> None:
        free = denoise_line(wide := widened(y), self._weights / pull)
        self.x[:], self.field[:] = self._box.project(free), pull * line_field(free, wide)


@kernel
def _denoise(x: Array, weights: Array, knots: Array, ranges: Array) -> None:
    # The least cost of the samples so far, given the latest, has a piecewise-linear derivative.
    # Each knot holds its position, and the jumps there in that derivative's slope and intercept.
    left, right, before = x.size, x.size - 1, 0.0
    for k in range(x.size):
        weight = weights[k] if k < x.size - 1 else 0.0
        slope, intercept = 1.0, -before - x[k]
        while left <= right and slope * knots[left, 0] + intercept < -weight:
            slope, intercept, left = slope + knots[left, 1], intercept + knots[left, 2], left + 1
        last_slope, last_intercept = 1.0, before - x[k]
        while left <= right and last_slope * knots[right, 0] + last_intercept > weight:
            last_slope -= knots[right, 1]
            last_intercept -= knots[right, 2]
            right -= 1
        left, right, before = left - 1, right + 1, weight
        ranges[k, 0] = knots[left, 0] = (-weight - intercept) / slope
        ranges[k, 1] = knots[right, 0] = (weight - last_intercept) / last_slope
        knots[left, 1], knots[left, 2] = slope, intercept + weight
        knots[right, 1], knots[right, 2] = -last_slope, weight - last_intercept
    following = ranges[x.size - 1, 0]
    for k in range(x.size - 1, -1, -1):
        following = x[k] = min(max(following, ranges[k, 0]), ranges[k, 1])
