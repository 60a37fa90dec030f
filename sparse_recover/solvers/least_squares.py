"""Conjugate gradients on the normal equations."""

import math
from collections.abc import Iterator

from sparse_recover.arrays import Array, Map, inner, length

# With up to this many unknowns it can run until it exhausts them, whatever the conditioning.
MOST_EXHAUSTED = 300


def conjugate_gradients(
    forward: Map, adjoint: Map, residual: Array
) -> Iterator[tuple[Array, Array, float]]:
    """Changes d from zero on, each with residual − forward(d) and its gradient's squared length.

    They end when only rounding is left to remove.
    """
    direction = adjoint(residual)
    change, square = 0 * direction, inner(direction, direction)
    while True:
        yield change, residual, square
        image = forward(direction)
        curvature = inner(image, image)
        if not square > 1e-14 * length(residual) * math.sqrt(curvature) > 0:
            return
        change += square / curvature * direction
        residual = residual - square / curvature * image
        slope = adjoint(residual)
        last, square = square, inner(slope, slope)
        direction = slope + square / last * direction


def least_squares(
    forward: Map, adjoint: Map, residual: Array, target: float, patience: int
) -> tuple[Array, Array]:
    """The least change d that minimises ‖residual − forward(d)‖, and the residual that it leaves.

    Stops once that is within `target`, or has not halved in `patience` steps.
    """
    milestone, waited = 4 * inner(residual, residual), 0
    for step in conjugate_gradients(forward, adjoint, residual):
        missed = inner(step[1], step[1])
        milestone, waited = (missed, 0) if missed <= milestone / 4 else (milestone, waited + 1)
        if not missed > target**2 or waited >= patience:
            break
    return step[:2]
