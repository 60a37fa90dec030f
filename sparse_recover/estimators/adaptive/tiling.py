"""Where the atoms of a transform lie in time and frequency."""

from dataclasses import dataclass

import numpy as np

from sparse_recover.arrays import Array, Shape


@dataclass(frozen=True, eq=False)
class Tiling:
    """The nominal tile of each coefficient; atoms spill a little past their tiles.

    Attributes:
        time: shape (coefficients, ndim, 2); where each tile starts and stops, in samples.
        frequency: the same shape; its lower and upper edge at mid-time, in cycles per sample.
        rate: shape (coefficients,); how fast its frequency rises, in cycles per sample².
    """

    time: Array
    frequency: Array
    rate: Array


def slices(bounds: Array, counts: Array) -> Array:
    """Cut each of the intervals `bounds` into its count of equal parts, and list them all."""
    owner = np.repeat(np.arange(counts.size), counts)
    place = np.arange(owner.size) - (np.cumsum(counts) - counts)[owner]
    fractions = np.stack([place, place + 1], axis=-1) / counts[owner, None]
    return bounds[owner, :1] + fractions * np.diff(bounds)[owner]


def grid_cells(extent: Shape, grid: Shape) -> Array:
    """The cells of a `grid` laid over a box of sides `extent`, in C order."""
    corners = np.indices(grid).reshape(len(grid), -1).T
    return np.stack([corners, corners + 1], axis=-1) * np.divide(extent, grid)[:, None]
