"""Our own additions to CVXPY's vocabulary."""

from collections.abc import Sequence
from typing import Any

import cvxpy as cp

from sparse_recover.checks import as_array
from sparse_recover.operators.gradient import Gradient


def tv(x: Any, isotropic: bool = True, *, axes: Sequence[int] | None = None) -> cp.Expression:
    """Total variation: the sum over all samples of the norm of `Gradient @ x`.

    The norm is Euclidean if `isotropic`, and ℓ1 otherwise. `x` is an expression or an array, of
    any dimension, real or complex. Unlike `cp.tv`, it counts the last row and column. `axes` limits
    the differences to those axes, so that each colour or frame has its own variation.

    >>> float(tv([[0, 0], [0, 1]]).value)
    2.0
    """
    if not isinstance(x, cp.Expression):
        x = cp.Constant(as_array(x, "x"))
    if not x.shape:
        raise ValueError("x is a scalar; total variation needs a signal, an image or a volume.")
    chosen = Gradient(x.shape, axes).axes
    axes = [axis for axis in sorted(chosen) if x.shape[axis] > 1] or chosen[:1]
    differences = Gradient(x.shape, axes).reshaped(dimsd=(len(axes), x.size)) @ x
    if isotropic and len(axes) > 1:
        return cp.sum(cp.norm(differences, 2, axis=0))
    return cp.norm1(differences)
