"""Joseph's projector, as running sums of whole lines of pixels.

In one view, ray d crosses line l of the image at t[d] + s[l] and interpolates linearly there.
Write t = m + ψ and s = k + φ with whole m and k, and let u be line l shifted by k. The ray takes

    u[m] + (ψ + φ)(u[m+1] − u[m]) + max(0, ψ + φ − 1)(u[m] − 2 u[m+1] + u[m+2])

from that line. Summed over lines, this needs only Σ u and Σ φ u: over all lines for the first two
terms, and over the lines with φ > 1 − ψ for the third. So lines are added up in order of falling
φ, and each ray reads the two sums as its turn comes. The result is exact, and the work per pixel
is two multiply-adds on contiguous memory, with no index to compute and nothing to gather.
"""

from typing import NamedTuple

import numpy as np

from sparse_recover.arrays import Array
from sparse_recover.kernels import kernel

# Cells of the sums that no line reaches. Rays that miss the image point there.
_IDLE_CELLS = 3


class Crossings(NamedTuple):
    """Lines or rays, a row per view, in the order that the kernels meet them."""

    number: Array
    cell: Array
    fraction: Array


class Sweep(NamedTuple):
    """The views whose rays cross the same lines: the rows of the image, or its columns."""

    views: Array
    lengths: Array
    lines: Crossings
    rays: Crossings
    cells: int


def plan_sweep(
    views: Array, major: Array, slope: Array, offsets: Array, count: int, side: int
) -> Sweep:
    """Plan `views` across `count` lines of `side` pixels.

    The ray at distance offsets[d] from the axis crosses the middle line offsets[d] / major from
    its middle, and moves along by `slope`, at most 1, from each line to the next.
    """
    shifts = slope[:, None] * (np.arange(count) - (count - 1) / 2)
    positions = offsets / major[:, None]
    hits = abs(positions) < (side + 1) / 2 + abs(shifts[:, :1])
    origin = count // 2 + 1 + _IDLE_CELLS
    positions = np.where(hits, positions + (side - 1) / 2, -origin)
    whole_shifts, whole_positions = np.floor(shifts), np.floor(positions)
    lines = _in_order(origin - whole_shifts, shifts - whole_shifts, -1)
    rays = _in_order(origin + whole_positions, positions - whole_positions, 1)
    return Sweep(views, 1 / abs(major), lines, rays, side + 2 * origin)


def _in_order(cells: Array, fractions: Array, direction: int) -> Crossings:
    order = np.argsort(direction * fractions, axis=1)
    flat = order + order.shape[1] * np.arange(len(order))[:, None]
    return Crossings(
        order.astype(np.uint32), cells.astype(np.uint32).take(flat), fractions.take(flat)
    )


@kernel
def project(start: int, stop: int, sweep: Sweep, image: Array, sinogram: Array) -> None:
    """Fill in views `start` to `stop` of the sweep. The rows of `image` are the lines."""
    views, lengths, (line, line_cell, phi), (ray, ray_cell, psi), cells = sweep
    count, side = image.shape
    bins = sinogram.shape[1]
    total, moment, bends = (
        np.empty(cells, image.dtype),
        np.empty(cells, image.dtype),
        np.empty(bins),
    )
    for view in range(start, stop):
        for m in range(cells):
            total[m] = moment[m] = 0
        added = 0
        for d in range(bins + 1):
            threshold = 1 - psi[view, d] if d < bins else -1.0
            while added < count and phi[view, added] > threshold:
                row, first = line[view, added], np.uintp(line_cell[view, added])
                weight = image.dtype.type(phi[view, added])
                for j in range(np.uintp(side)):
                    value = image[row, j]
                    total[first + j] += value
                    moment[first + j] += weight * value
                added += 1
            if d < bins:
                m = ray_cell[view, d]
                bends[d] = _bend(moment, m) - threshold * _bend(total, m)
        for d in range(bins):
            m = ray_cell[view, d]
            rise = psi[view, d] * (total[m + 1] - total[m]) + (moment[m + 1] - moment[m])
            sinogram[views[view], ray[view, d]] = lengths[view] * (total[m] + rise + bends[d])


@kernel
def back_project(start: int, stop: int, sweep: Sweep, image: Array, sinogram: Array) -> None:
    """Add the adjoint of `project` to `image`: the same steps, transposed and in reverse."""
    views, lengths, (line, line_cell, phi), (ray, ray_cell, psi), cells = sweep
    count, side = image.shape
    bins = sinogram.shape[1]
    total, moment, data = np.empty(cells, image.dtype), np.empty(cells, image.dtype), np.empty(bins)
    for view in range(start, stop):
        for m in range(cells):
            total[m] = moment[m] = 0
        for d in range(bins):
            m = ray_cell[view, d]
            data[d] = value = lengths[view] * sinogram[views[view], ray[view, d]]
            total[m] += (1 - psi[view, d]) * value
            total[m + 1] += psi[view, d] * value
            moment[m] -= value
            moment[m + 1] += value
        left = count
        for d in range(bins - 1, -2, -1):
            threshold = 1 - psi[view, d] if d >= 0 else 2.0
            while left > 0 and phi[view, left - 1] <= threshold:
                left -= 1
                row, first = line[view, left], np.uintp(line_cell[view, left])
                weight = image.dtype.type(phi[view, left])
                for j in range(np.uintp(side)):
                    image[row, j] += total[first + j] + weight * moment[first + j]
            if d >= 0:
                _add_bend(moment, ray_cell[view, d], data[d])
                _add_bend(total, ray_cell[view, d], -threshold * data[d])


@kernel
def _bend(sums: Array, m: int) -> float:
    return sums[m] - 2 * sums[m + 1] + sums[m + 2]


@kernel
def _add_bend(sums: Array, m: int, value: float) -> None:
    sums[m] += value
    sums[m + 1] -= 2 * value
    sums[m + 2] += value
