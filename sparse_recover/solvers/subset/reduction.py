"""What the branch and bound works on: the distinct columns, in as few rows as they need."""

from collections.abc import Generator
from dataclasses import dataclass, replace

import numpy as np
import scipy.linalg

from sparse_recover.arrays import Array, gaussian, inner, length
from sparse_recover.solvers.subset.design import Design, lengths
from sparse_recover.solvers.subset.fit import DEPENDENT, Fit
from sparse_recover.solvers.subset.greedy import grow

# The bound from dropping columns needs an SVD, which cannot pause. Past this it is left out.
_MOST_BOUNDED = 1000
EPSILON = np.finfo(float).eps
_BLOCK_WORK, _PANEL = 2**28, 32
# Rounding in a Gram matrix grows by the square of this, and stays well under a tie.
_LARGEST_INVERSE = 100


@dataclass(frozen=True, eq=False)
class Reduced:
    """The columns left to choose from, with those that are always in projected out.

    Attributes:
        columns: one in each row, the uncounted ones first, and y last.
        places: where each lies in the design.
        floor: a lower bound on the squared error with all of them.
        inverse: the transposed inverse of their Gram matrix, or empty where not known.
        solution: the coefficients that go with `floor`.
    """

    columns: Array
    places: Array
    counted: Array
    nonneg: Array
    floor: float
    inverse: Array
    solution: Array


def reduce(start: Fit) -> Generator[None, None, Reduced]:
    """Reduce the dense design of `start`, the fit on its uncounted columns."""
    design = start.design
    always = ~design.counted & ~design.nonneg
    # Not the basis of `start`, which also spans uncounted columns that have a sign.
    basis = np.linalg.qr(_unit_rows(design, start.support[always[start.support]]).T)[0].T
    places = np.flatnonzero(~always)
    places = places[np.lexsort((-start.gains()[places], design.counted[places]))]
    columns = np.empty((places.size + 1, design.y.size), design.y.dtype)
    step = 1 + 2**21 // design.y.size
    for at in range(0, places.size, step):
        columns[:-1][at : at + step] = _outside(basis, _unit_rows(design, places[at : at + step]))
        yield
    columns[-1] = _outside(basis, design.y)
    distinct = yield from _distinct(columns[:-1], design.counted[places], design.nonneg[places])
    if not distinct.all():
        places, columns = places[distinct], columns[np.append(distinct, True)]
    floor, inverse, solution = 0.0, columns[:0], np.zeros(places.size, columns.dtype)
    if 0 < places.size <= min(design.y.size, _MOST_BOUNDED * 8 // columns.itemsize):
        columns = yield from _compressed(columns)
        multipliers = (yield from _multipliers(start))[places]
        floor, inverse, solution = _least_squares(columns, multipliers)
        # The search skips a leading run of columns that it has fixed, and fixes these first.
        losses = abs(solution) ** 2 / inverse.diagonal().real
        order = np.lexsort((-losses, design.counted[places]))
        places, columns = places[order], columns[np.append(order, -1)]
        inverse, solution = inverse[np.ix_(order, order)], solution[order]
    counted, nonneg = design.counted[places], design.nonneg[places]
    return Reduced(columns, places, counted, nonneg, floor, inverse, solution)


def _unit_rows(design: Design, places: Array) -> Array:
    return design.matrix.T[places] * design.scales[places, None]


def _outside(basis: Array, rows: Array) -> Array:
    """What is left of each row outside the span of `basis`; twice over, against cancellation."""
    for _ in range(2 if basis.size else 0):
        rows = rows - (rows @ basis.conj().T) @ basis
    return rows


def _distinct(columns: Array, counted: Array, nonneg: Array) -> Generator[None, None, Array]:
    """False for zero columns, and for multiples of another that can stand in for them."""
    norms = lengths(columns.T)
    distinct = norms > DEPENDENT
    probe = gaussian(columns.shape[1], complex=False)
    # Multiples of one column make the same angle with any vector.
    angles = abs(columns @ probe) / np.maximum(norms, DEPENDENT)
    order = np.flatnonzero(distinct)[np.argsort(angles[distinct], kind="stable")]
    close = np.flatnonzero(np.diff(angles[order]) < 1e-10)
    for run in np.split(close, np.flatnonzero(np.diff(close) > 1) + 1):
        kept: list[int] = []
        for j in np.union1d(order[run], order[run + 1]):
            for i in kept:
                ratio = np.vdot(columns[i], columns[j]) / norms[i] ** 2
                replaces = counted[i] <= counted[j] and (
                    not nonneg[i] or (nonneg[j] and ratio.real > 0)
                )
                if replaces and length(columns[j] - ratio * columns[i]) <= 16 * EPSILON:
                    distinct[j] = False
                    break
            else:
                kept.append(j)
            yield
    return distinct


def _compressed(columns: Array) -> Generator[None, None, Array]:
    """The same columns in an orthonormal basis of their span, from blocks of rows.

    Their Gram matrix gives it four times faster than QR, where its rounding does no harm.
    """
    count, rows = columns.shape
    triangle = np.zeros((count, count), columns.dtype, order="F")
    factor, update = scipy.linalg.get_lapack_funcs(["potrf", "tpqrt"], [triangle])
    blocks = np.split(columns.T, range(0, rows, max(count, _BLOCK_WORK // count**2))[1:])
    gram = np.zeros_like(triangle)
    for block in blocks:
        gram += block.conj().T @ block
        yield
    root, failed = factor(gram)
    if not failed and _tame_inverse(root / lengths(root)) is not None:
        return np.ascontiguousarray(root.T)
    for block in blocks:
        triangle = update(0, min(count, _PANEL), triangle, block)[0]
        yield
    return np.ascontiguousarray(triangle.T)


def _tame_inverse(triangle: Array) -> Array | None:
    """The inverse of an upper triangle with columns of at most unit length, unless it is large."""
    inverse, failed = scipy.linalg.get_lapack_funcs("trtri", [triangle])(triangle)
    return inverse if not failed and np.linalg.norm(inverse) <= _LARGEST_INVERSE else None


def _multipliers(start: Fit) -> Generator[None, None, Array]:
    """Lagrange multipliers μ ≥ 0 of the signs, from a greedy fit on as many columns as help.

    Any μ ≥ 0 makes ‖Ax − y‖² − 2μᵀx a lower bound, and the best makes it tight at the root.
    """
    design = start.design
    fit = replace(start, design=replace(design, problem=design.problem.limited(design.y.size)))
    if design.nonneg.any():
        for grown in grow(fit, Fit.gains):
            fit = grown
            yield
    return np.maximum(-fit.correlations.real, 0) * design.nonneg


def _least_squares(columns: Array, multipliers: Array) -> tuple[float, Array, Array]:
    """The least ‖Ax − y‖² − 2μᵀx, the inverse Gram matrix and the minimiser.

    All three are exact for columns within rounding of these. No direction is discarded, so the
    least is never too high. A column that depends on others gets a huge diagonal entry, which
    says that dropping it costs nothing.
    """
    count = len(columns) - 1
    triangle, inside = columns[:count, :count].T, columns[-1, :count]
    if (root := _tame_inverse(triangle)) is None:
        left, values, right = scipy.linalg.svd(triangle, check_finite=False)
        root, inside = right.conj().T / np.maximum(values, 16 * EPSILON), left.conj().T @ inside
    floor, shift = length(columns[-1, count:]) ** 2, root.conj().T @ multipliers
    rise = -inner(2 * inside + shift, shift)
    if rise > 0:  # rough multipliers can do worse than none
        floor, inside = floor + rise, inside + shift
    return floor, root.conj() @ root.T, root @ inside
