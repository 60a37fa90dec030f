"""Primal–dual iterations for TV denoising, fused into one pass over memory.

Several iterations pass down the first axis together, each a slab behind the one before, so that
the data stay in cache. Each thread takes a strip, which narrows by a slab at both ends with
every iteration; the wedges left between the strips are filled in afterwards.
"""

from collections.abc import Sequence

import numpy as np

from sparse_recover.arrays import Array, real_view
from sparse_recover.kernels import kernel
from sparse_recover.operators.gradient import Gradient
from sparse_recover.solvers.functions import Box, Norm1
from sparse_recover.threads import run_split, threads_for

_MOST_CHANNELS = 4


def line_of(gradient: Gradient) -> tuple[int, int]:
    """The length of the lines that the kernels run along, and the channels interleaved on them."""
    *others, last = gradient.dims
    has_colours = len(others) > 1 and last <= _MOST_CHANNELS and len(others) not in gradient.axes
    return (others[-1], last) if has_colours else (last, 1)


class Sweeps:
    """Iterates `x` and the dual `field` of ½‖x − y‖² + norm(gradient @ x) within `box`."""

    def __init__(self, gradient: Gradient, norm: Norm1, box: Box, x: Array, field: Array) -> None:
        self.x, self.field, self._extrapolated = x, field, x.copy()
        self._box, self._slabs = box, gradient.dims[0]
        parts = x.itemsize // x.real.itemsize
        strides, periods = gradient.layout(x)
        self._axes = np.stack([strides, periods // strides], axis=1)
        side, channels = line_of(gradient)
        self._line = (side * channels * parts, channels * parts, parts, norm.group)
        # A single weight is stored for one line, which stays in cache.
        repeats = parts if np.ndim(norm.weights) else self._line[0]
        self._limits = np.repeat(np.asarray(norm.weights, x.real.dtype), repeats)

    def run(self, y: Array, taus: Sequence[float], thetas: Sequence[float], pull: float) -> None:
        """An iteration for each primal step τ and extrapolation θ, with ‖x − y‖² times `pull`."""
        count, box = len(taus), self._box
        rows = [
            (pull / (4 * len(self._axes) * tau), 1 / pull, tau / (1 + tau), theta)
            for tau, theta in zip(taus, thetas, strict=True)
        ]
        steps = np.array([(*row, box.lower, box.upper) for row in rows], self._limits.dtype)
        arrays = [real_view(a) for a in (y, self.x, self._extrapolated, self.field)]
        work = count * arrays[0].size
        strips = max(1, min(threads_for(work), self._slabs // (2 * count + 2)))
        edges = np.arange(strips + 1) * self._slabs // strips
        arguments = (steps, *arrays, self._limits, self._axes, self._slabs, *self._line)
        run_split(_sweep, strips, work, edges, False, *arguments)
        _sweep(1, strips, edges, True, *arguments)


@kernel
def _sweep(
    start: int, stop: int, edges: Array, wedges: bool, steps: Array,
    y: Array, x: Array, extrapolated: Array, field: Array, limits: Array,
    axes: Array, slabs: int, width: int, pitch: int, parts: int, group: int,
) -> None:  # fmt: skip
    count, slab_size = len(steps), y.size // slabs
    work = np.empty(width, y.dtype)
    for strip in range(start, stop):
        first, last = edges[strip], edges[strip + 1]
        for front in range(first - 1, (first + 2 * count) if wedges else (last + count)):
            for t in range(count):
                slab = front - t
                if wedges:
                    has_dual = first - t - 1 <= slab < first + t
                    has_primal = first - t - 1 <= slab <= first + t
                else:
                    inside = 0 <= slab < (last - t - 1 if last < slabs else last)
                    has_dual = inside and (first == 0 or slab >= first + t)
                    has_primal = inside and (first == 0 or slab > first + t)
                for at in range(slab * slab_size, (slab + 1) * slab_size, width):
                    if has_dual:
                        _ascend(
                            at, steps[t, 0], extrapolated, field, limits,
                            axes, pitch, parts, group, work,
                        )  # fmt: skip
                    if has_primal:
                        _descend(at, steps, t, y, x, extrapolated, field, axes, work)


@kernel
def _ascend(
    at: int, sigma: float, x: Array, field: Array, limits: Array,
    axes: Array, pitch: int, parts: int, group: int, squares: Array,
) -> None:  # fmt: skip
    """Update the dual field on the line that starts at `at`, for each `group` of axes in turn."""
    width, here, one = np.uintp(squares.size), np.uintp(at), squares.dtype.type(1)
    for lead in range(0, len(axes), group):
        w = np.uintp(0 if limits.size == squares.size else lead * x.size + at)
        for j in range(width):
            squares[j] = 0
        for axis in range(lead, lead + group):
            stride, side = axes[axis, 0], axes[axis, 1]
            if stride > pitch and at // stride % side == side - 1:
                continue
            p, ahead = np.uintp(axis * x.size + at), np.uintp(at + stride)
            count = np.uintp(squares.size - pitch * (stride == pitch))
            if group == parts == 1:
                for j in range(count):
                    value = field[p + j] + sigma * (x[ahead + j] - x[here + j])
                    limit = limits[w + j]
                    value = value if value < limit else limit
                    field[p + j] = value if value > -limit else -limit
            else:
                for j in range(count):
                    field[p + j] = value = field[p + j] + sigma * (x[ahead + j] - x[here + j])
                    squares[j] += value * value
        if group == parts == 1:
            continue
        if parts == 2:
            for j in range(squares.size // 2):
                squares[2 * j] = squares[2 * j + 1] = squares[2 * j] + squares[2 * j + 1]
        for j in range(width):
            norm = np.sqrt(squares[j])
            squares[j] = limits[w + j] / norm if norm > limits[w + j] else one
        for axis in range(lead, lead + group):
            p = np.uintp(axis * x.size + at)
            for j in range(width):
                field[p + j] *= squares[j]


@kernel
def _descend(
    at: int, steps: Array, t: int, y: Array, x: Array, extrapolated: Array, field: Array,
    axes: Array, push: Array,
) -> None:  # fmt: skip
    """Update x on the line that starts at `at`."""
    width, here = np.uintp(push.size), np.uintp(at)
    for j in range(width):
        push[j] = 0
    for axis in range(len(axes)):
        stride, p = axes[axis, 0], np.uintp(axis * x.size + at)
        # Behind the first entry along an axis lies a last one, whose field is always zero.
        first = np.uintp(min(max(stride - at, 0), push.size))
        for j in range(first):
            push[j] += field[p + j]
        behind = p + first - np.uintp(stride)
        for j in range(width - first):
            push[first + j] += field[p + first + j] - field[behind + j]
    give, share, theta = steps[t, 1], steps[t, 2], steps[t, 3]
    lower, upper = steps[t, 4], steps[t, 5]
    for j in range(width):
        old = x[here + j]
        new = old + share * (y[here + j] - old + give * push[j])
        new = new if new > lower else lower
        new = new if new < upper else upper
        x[here + j] = new
        extrapolated[here + j] = new + theta * (new - old)
