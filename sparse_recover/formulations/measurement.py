"""The data, the operator and the unknown that every formulation starts from."""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp

from sparse_recover.arrays import Array, is_complex
from sparse_recover.checks import as_array, as_shape, as_shaped
from sparse_recover.operators.base import Operator
from sparse_recover.operators.wrap import operator


@dataclass(frozen=True)
class Measurement:
    """y = A x + noise, where x has shape `A.dims` and y has shape `A.dimsd`."""

    A: Operator
    y: Array
    is_complex: bool
    nonneg: bool

    def variable(self) -> cp.Variable:
        return cp.Variable(self.A.dims, name="x", complex=self.is_complex, nonneg=self.nonneg)

    def residual(self, x: cp.Expression) -> cp.Expression:
        return self.A @ x - self.y


def measure(
    A: Any,
    y: Any,
    shape: Any = None,
    real: bool = False,
    nonneg: bool = False,
    transform: Operator | None = None,
) -> Measurement:
    """Wrap and check `A` and `y`, and settle the unknown's shape and whether it is complex."""
    A = operator(A, None if shape is None else as_shape(shape))
    if transform is not None:
        if transform.shape[1] != A.shape[1]:
            raise ValueError(
                f"transform takes {transform.shape[1]} values, but the unknown has shape {A.dims}. "
                "Build the transform for that shape."
            )
        if shape is None and len(A.dims) == 1:
            A = A.reshaped(transform.dims)
    y = as_shaped(y, "y", A.dimsd, "the output of A")
    real = real or nonneg or A.real_input or (transform is not None and transform.real_input)
    complex_data = A.dtype.kind == "c" or is_complex(y)
    if real and complex_data:
        A = A.on_real()
    return Measurement(A, y, complex_data and not real, bool(nonneg))


def as_transform(transform: Any) -> Operator | None:
    return None if transform is None else operator(transform, name="transform")


def as_weights(value: Any, name: str, shape: tuple[int, ...], owner: str) -> float | Array:
    """One non-negative number, or one for each entry of an array of `shape`."""
    weights = as_array(value, name, real=True)
    if weights.min() < 0:
        raise ValueError(f"{name} must not be negative, got {weights.min()}.")
    return float(weights.item()) if weights.size == 1 else as_shaped(weights, name, shape, owner)


def one_of(**arguments: Any) -> str | None:
    """The name of the argument that was given, if any."""
    given = [name for name, value in arguments.items() if value is not None]
    if len(given) > 1:
        raise ValueError(f"Pass only one of {', '.join(arguments)}; got {' and '.join(given)}.")
    return given[0] if given else None
