"""Chambolle and Pock's accelerated primal–dual method (2011, algorithm 2) for TV denoising.

Several iterations pass down the first axis together, each a slab behind the one before, so that
the data stay in cache. Each thread takes a strip, which narrows by a slab at both ends with
every iteration; the wedges left between the strips are filled in afterwards.
"""

import math

import numpy as np

from sparse_recover.arrays import Array, inner, with_precision
from sparse_recover.operators.gradient import Gradient
from sparse_recover.solvers.functions import Box, Norm1
from sparse_recover.threads import kernel, run_split, threads_for

# The share of the strong convexity that shrinks the steps; anything up to one converges.
_CONVEXITY = 0.35
_FIRST_STEP = 3.0
_BATCH = 16


class Denoiser:
    """Minimises ½‖x − y‖² + norm(gradient @ x) within `box`, in units where y is of order one."""

    def __init__(self, y: Array, gradient: Gradient, norm: Norm1, box: Box, single: bool) -> None:
        self._gradient = gradient
        self._middle = float(y.mean())
        centred = y - self._middle
        self._unit = math.sqrt(inner(centred, centred) / y.size) or 1.0
        self._y = with_precision(centred, single) * (1 / self._unit)
        self._norm = Norm1(norm.weights / self._unit, norm.group)
        self._box = Box(*((end - self._middle) / self._unit for end in (box.lower, box.upper)))
        self._x = self._box.project(self._y)
        self._extrapolated = self._x.copy()
        self._field = np.zeros(gradient.shape[0], self._y.dtype)
        shape = gradient.dims
        line = (
            np.full(shape[-1], self._norm.weights)
            if np.ndim(norm.weights) == 0
            else self._norm.weights
        )
        self._limits = with_precision(line, single)
        self._axes = np.array([[math.prod(shape[a + 1 :]), shape[a]] for a in gradient.axes])
        self._tau = _FIRST_STEP
        self.iterations = 0

    def advance(self) -> int:
        """Take a batch of iterations, and say how many."""
        shape, size = self._gradient.dims, self._y.size
        count = max(1, min(_BATCH, 50_000_000 // size))
        steps = np.empty((count, 5), self._y.dtype)
        for row in steps:
            theta = 1 / math.sqrt(1 + 2 * _CONVEXITY * self._tau)
            sigma = 1 / (4 * len(self._axes) * self._tau)
            row[:] = sigma, self._tau / (1 + self._tau), theta, self._box.lower, self._box.upper
            self._tau *= theta
        strips = max(1, min(threads_for(count * size), shape[0] // (2 * count + 2)))
        edges = np.arange(strips + 1) * shape[0] // strips
        arrays = (self._y, self._x, self._extrapolated, self._field, self._limits)
        layout = (self._axes, shape[0], shape[-1], self._norm.group > 1)
        run_split(_sweep, strips, count * size, edges, False, steps, *arrays, *layout)
        _sweep(1, strips, edges, True, steps, *arrays, *layout)
        self.iterations += count
        return count

    def value_and_gap(self) -> tuple[float, float]:
        """The objective and the relative duality gap, in the working precision."""
        change = self._x - self._y
        value = inner(change, change) / 2 + self._norm.value(self._gradient.apply(self._x))
        push = self._gradient.apply_adjoint(self._field)
        best = self._box.project(self._y - push)
        change = best - self._y
        bound = inner(change, change) / 2 + inner(push, best)
        gap = max(value - bound, 0.0) / bound if bound > 0 else math.inf if value else 0.0
        return value * self._unit**2, gap

    def answer(self) -> tuple[Array, Array]:
        """x and the dual field, in the caller's units."""
        x = np.multiply(self._x, self._unit, dtype=float)
        x += self._middle
        return x, np.multiply(self._field, self._unit, dtype=float)


@kernel
def _sweep(
    start: int, stop: int, edges: Array, wedges: bool, steps: Array,
    y: Array, x: Array, extrapolated: Array, field: Array, limits: Array,
    axes: Array, slabs: int, width: int, isotropic: bool,
) -> None:  # fmt: skip
    count, slab_size = len(steps), y.size // slabs
    work = np.empty(width, y.dtype)
    for strip in range(start, stop):
        first, last = edges[strip], edges[strip + 1]
        for front in range(first - 1, (first + 2 * count) if wedges else (last + count)):
            for t in range(count):
                slab = front - t
                if wedges:
                    has_dual, has_primal = (
                        first - t - 1 <= slab < first + t,
                        first - t - 1 <= slab <= first + t,
                    )
                else:
                    inside = 0 <= slab < (last - t - 1 if last < slabs else last)
                    has_dual = inside and (first == 0 or slab >= first + t)
                    has_primal = inside and (first == 0 or slab > first + t)
                for at in range(slab * slab_size, (slab + 1) * slab_size, width):
                    if has_dual:
                        _ascend(at, steps[t, 0], extrapolated, field, limits, axes, isotropic, work)
                    if has_primal:
                        _descend(at, steps[t], y, x, extrapolated, field, axes, work)


@kernel
def _ascend(
    at: int, sigma: float, x: Array, field: Array, limits: Array,
    axes: Array, isotropic: bool, squares: Array,
) -> None:  # fmt: skip
    """Update the dual field on the line that starts at `at`."""
    width, here = np.uintp(squares.size), np.uintp(at)
    uniform = limits.size == squares.size
    for j in range(width):
        squares[j] = 0
    for axis in range(len(axes)):
        stride, side = axes[axis, 0], axes[axis, 1]
        if stride > 1 and at // stride % side == side - 1:
            continue
        p, ahead = np.uintp(axis * x.size + at), np.uintp(at + stride)
        count = np.uintp(squares.size - (stride == 1))
        if isotropic:
            for j in range(count):
                value = field[p + j] + sigma * (x[ahead + j] - x[here + j])
                field[p + j] = value
                squares[j] += value * value
        else:
            w = np.uintp(0) if uniform else p
            for j in range(count):
                value, limit = field[p + j] + sigma * (x[ahead + j] - x[here + j]), limits[w + j]
                value = value if value < limit else limit
                field[p + j] = value if value > -limit else -limit
    if isotropic:
        w, one = np.uintp(0) if uniform else here, squares.dtype.type(1)
        for j in range(width):
            norm = np.sqrt(squares[j])
            squares[j] = limits[w + j] / norm if norm > limits[w + j] else one
        for axis in range(len(axes)):
            p = np.uintp(axis * x.size + at)
            for j in range(width):
                field[p + j] *= squares[j]


@kernel
def _descend(
    at: int, step: Array, y: Array, x: Array, extrapolated: Array, field: Array,
    axes: Array, target: Array,
) -> None:  # fmt: skip
    """Update x on the line that starts at `at`."""
    width, here = np.uintp(target.size), np.uintp(at)
    for j in range(width):
        target[j] = y[here + j]
    for axis in range(len(axes)):
        stride, side = axes[axis, 0], axes[axis, 1]
        p = np.uintp(axis * x.size + at)
        # These first entries have no neighbour behind them.
        first = np.uintp(1 if stride == 1 else target.size if at // stride % side == 0 else 0)
        for j in range(first):
            target[j] += field[p + j]
        behind = p + first - np.uintp(stride)
        for j in range(width - first):
            target[first + j] += field[p + first + j] - field[behind + j]
    pull, theta, lower, upper = step[1], step[2], step[3], step[4]
    for j in range(width):
        old = x[here + j]
        new = old + pull * (target[j] - old)
        new = new if new > lower else lower
        new = new if new < upper else upper
        x[here + j] = new
        extrapolated[here + j] = new + theta * (new - old)
