"""Conjugate gradients on the normal equations."""

from sparse_recover.arrays import Array, Map, inner

# With up to this many unknowns it can run until it exhausts them, whatever the conditioning.
MOST_EXHAUSTED = 300


def least_squares(
    forward: Map, adjoint: Map, residual: Array, target: float, patience: int
) -> tuple[Array, Array]:
    """The least change d that minimises ‖residual − forward(d)‖, and the residual that it leaves.

    Stops once that is within `target`, or has not halved in `patience` steps.
    """
    direction = adjoint(residual)
    change, square = 0 * direction, inner(direction, direction)
    missed = milestone = inner(residual, residual)
    waited = 0
    while missed > target**2 and waited < patience:
        image = forward(direction)
        curvature = inner(image, image)
        if not square**2 > 1e-28 * missed * curvature:
            break
        change += square / curvature * direction
        residual = residual - square / curvature * image
        missed, slope = inner(residual, residual), adjoint(residual)
        last, square = square, inner(slope, slope)
        direction = slope + square / last * direction
        milestone, waited = (missed, 0) if missed <= milestone / 4 else (milestone, waited + 1)
    return change, residual
