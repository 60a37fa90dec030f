"""Check the arguments that formulations share."""

from typing import Any

import numpy as np

from sparse_recover.arrays import Array, Shape, with_precision
from sparse_recover.checks import as_array, as_shaped
from sparse_recover.operators import Operator, operator


def is_per_measurement(sigma: Any) -> bool:
    return (
        sigma is not None and not is_auto(sigma) and as_array(sigma, "sigma", finite=False).size > 1
    )


def is_auto(sigma: Any) -> bool:
    return isinstance(sigma, str)


def as_transform(transform: Any) -> Operator | None:
    return None if transform is None else operator(transform, name="transform")


def as_weights(value: Any, name: str, shape: Shape, owner: str) -> float | Array:
    """One non-negative number, or one for each entry of an array of `shape`."""
    weights = with_precision(as_array(value, name, real=True), False)
    if weights.min() < 0:
        raise ValueError(f"{name} must not be negative, got {weights.min()}.")
    return float(weights.item()) if weights.size == 1 else as_shaped(weights, name, shape, owner)


def refuse_conflicts(sigma: Any, select: Any = None, **literals: Any) -> None:
    """A literal weight leaves nothing to choose, but `sigma` may still weight the measurements."""
    given = [name for name, value in literals.items() if value is not None]
    if given and sigma is not None and not is_per_measurement(sigma):
        given.append("sigma")
    if given and select is not None:
        given.append("select")
    if len(given) > 1:
        raise ValueError(f"{' and '.join(given)} each set the trade-off; pass only one of them.")


def noise_levels(sigma: Any, shape: Shape) -> Array:
    levels = with_precision(as_array(sigma, "sigma", real=True, finite=False), False)
    if not (levels > 0).all() or np.isinf(levels).all():
        raise ValueError(
            "sigma must be positive for each measurement, with infinity marking a bad one, "
            "and at least one must be finite."
        )
    if levels.ndim == len(shape) and all(
        a in (1, b) for a, b in zip(levels.shape, shape, strict=True)
    ):
        return np.broadcast_to(levels, shape)
    return as_shaped(levels, "sigma", shape, "y", finite=False)
