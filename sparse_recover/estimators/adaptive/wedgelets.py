"""Wedgelets: a quadtree of squares, each constant or cut in two by a line."""

import itertools
from typing import Self

import numpy as np

from sparse_recover.arrays import Array, Shape
from sparse_recover.estimators.adaptive.trees import prune
from sparse_recover.kernels import kernel
from sparse_recover.threads import run_split

# Normals are integers of about this length, so that a pixel's side of a line is exact.
_NORMAL_LENGTH = 1 << 10
# Parallel lines lie 2**_OFFSET_BITS of those units apart: half a pixel.
_OFFSET_BITS = 9


def fit_wedgelets(
    y: Array, penalty: float, angles: int, offset: tuple[int, int] = (0, 0)
) -> tuple[Array, float]:
    """The fit with the least squared error plus `penalty` per flat piece; and that sum.

    The quadtree's corner lies `offset` above and left of the image's, and its squares are clipped
    to the image. They are cut in at most `angles` directions.
    """
    depth = int(max(np.add(y.shape, offset)) - 1).bit_length()
    grids = [_Grid(y.shape, offset, 1 << level) for level in range(depth, -1, -1)]
    fits = [_fit_squares(y, grid, penalty, angles) for grid in grids]
    parents = [below.numbers_in(above) for above, below in itertools.pairwise(grids)]
    leaves = prune([costs for costs, _ in fits], parents)
    fit, total = np.empty_like(y), 0.0
    for grid, (costs, lines), chosen in zip(grids, fits, leaves, strict=True):
        _paint(fit, y, grid.rows, grid.columns, np.flatnonzero(chosen), lines)
        total += costs[chosen].sum()
    return fit, float(total)


def normals(side: int, angles: int) -> Array:
    """The directions across a square's lines: four per pixel of its side, or `angles`."""
    turns = np.linspace(0, np.pi, min(4 * side, angles), endpoint=False)
    return np.rint(_NORMAL_LENGTH * np.stack([np.sin(turns), np.cos(turns)], 1)).astype(np.intp)


class _Grid:
    """The squares of one `side` that meet the image, by the edges of their rows and columns."""

    def __init__(self, shape: Shape, offset: tuple[int, int], side: int) -> None:
        self.side = side
        self.rows, self.columns = (
            np.arange(-(shift % side), size + side, side).clip(0, size)
            for size, shift in zip(shape, offset, strict=True)
        )

    def numbers_in(self, coarser: Self) -> Array:
        """For each square, in C order, the square of `coarser` that holds it."""
        row = np.searchsorted(coarser.rows, self.rows[:-1], "right") - 1
        column = np.searchsorted(coarser.columns, self.columns[:-1], "right") - 1
        return np.add.outer(row * (coarser.columns.size - 1), column).ravel()


def _fit_squares(y: Array, grid: _Grid, penalty: float, angles: int) -> tuple[Array, Array]:
    count, directions = (grid.rows.size - 1) * (grid.columns.size - 1), normals(grid.side, angles)
    costs, lines = np.empty(count), np.zeros((count, 3), np.intp)
    arguments = (y, grid.rows, grid.columns, directions, penalty, costs, lines)
    run_split(_price, count, y.size * len(directions), *arguments)
    return costs, lines


@kernel
def _square(rows: Array, columns: Array, number: int) -> tuple[int, int, int, int]:
    """The top, left, height and width of a square."""
    i, j = divmod(number, columns.size - 1)
    return rows[i], columns[j], rows[i + 1] - rows[i], columns[j + 1] - columns[j]


@kernel
def _price(
    start: int, stop: int, y: Array, rows: Array, columns: Array, directions: Array,
    penalty: float, costs: Array, lines: Array,
) -> None:  # fmt: skip
    """Each square's least cost, and its line (a, b, c): the wedge is a·row + b·column < c.

    Pixels are summed into strips along each direction. Running sums over the strips then give
    the moments of every wedge in that direction, so a direction costs one pass.
    """
    strips = (_NORMAL_LENGTH * (y.shape[0] + y.shape[1]) >> _OFFSET_BITS) + 1
    sums, counts = np.zeros(strips), np.zeros(strips)
    for number in range(start, stop):
        top, left, height, width = _square(rows, columns, number)
        size, mean, error = height * width, 0.0, 0.0
        for i in range(top, top + height):
            for j in range(left, left + width):
                mean += y[i, j]
        mean /= size
        for i in range(top, top + height):
            for j in range(left, left + width):
                error += (y[i, j] - mean) ** 2
        # A cut must gain more than the penalty, and cannot gain more than the error.
        best = penalty
        for k in range(len(directions) if error > penalty else 0):
            a, b = directions[k, 0], directions[k, 1]
            least = min(0, b * (width - 1))
            for i in range(height):
                row, across = y[top + i], a * i - least
                for j in range(np.uintp(left), np.uintp(left + width)):
                    strip = np.uintp(across >> _OFFSET_BITS)
                    sums[strip] += row[j] - mean
                    counts[strip] += 1.0
                    across += b
            total, count = 0.0, 0.0
            for s in range((a * (height - 1) + abs(b) * (width - 1) >> _OFFSET_BITS) + 1):
                total, count = total + sums[s], count + counts[s]
                sums[s] = counts[s] = 0.0
                spread = count * (size - count)
                if total * total * size > best * spread and spread > 0:
                    best = total * total * size / spread
                    lines[number, 0], lines[number, 1] = a, b
                    lines[number, 2] = (s + 1 << _OFFSET_BITS) + least
        costs[number] = max(error - best + penalty, 0.0) + penalty


@kernel
def _paint(fit: Array, y: Array, rows: Array, columns: Array, numbers: Array, lines: Array) -> None:
    """Fill each of these squares with the mean of `y` on either side of its line."""
    sums, counts = np.empty(2), np.empty(2)
    for number in numbers:
        top, left, height, width = _square(rows, columns, number)
        a, b, c = lines[number, 0], lines[number, 1], lines[number, 2]
        sums[0] = sums[1] = counts[0] = counts[1] = 0.0
        for i in range(height):
            for j in range(width):
                piece = np.intp(a * i + b * j < c)
                sums[piece] += y[top + i, left + j]
                counts[piece] += 1.0
        for i in range(height):
            for j in range(width):
                piece = np.intp(a * i + b * j < c)
                fit[top + i, left + j] = sums[piece] / counts[piece]
