"""Wrap arrays and other libraries' operators, alone or several together."""

import math
from typing import Any

import pylops
import scipy.sparse.linalg

from sparse_recover.checks import as_shape
from sparse_recover.operators.base import Operator
from sparse_recover.operators.blocks import Blocks
from sparse_recover.operators.foreign import Foreign
from sparse_recover.operators.matrix import Matrix
from sparse_recover.operators.stack import Stack
from sparse_recover.operators.translation import once_each, translate


def operator(obj: Any, dims: Any = None, *, name: str = "A") -> Operator:
    """Wrap an array, a SciPy sparse matrix or LinearOperator, or any PyLops operator.

    A foreign operator is probed once: a wrong adjoint is a ValueError, and orthonormal rows or
    columns are noticed. `dims` is the shape of the input, in C order; `name` is for messages.

    >>> operator([[1, 0, 0, 1]], dims=(2, 2)) @ [[1, 2], [3, 4]]
    array([5.])
    """
    op = _convert(obj, name)
    if dims is None:
        return op
    dims = as_shape(dims, "dims")
    if math.prod(dims) != op.shape[1]:
        raise ValueError(
            f"The unknown's shape {dims} has {math.prod(dims)} entries, "
            f"but {name} has {op.shape[1]} columns."
        )
    return op.reshaped(dims)


def stack(*operators: Any) -> Stack:
    """Apply several operators to one input. `split` cuts the flat output into their parts."""
    blocks = [operator(op) for op in operators]
    if any(block.real_input for block in blocks):
        blocks = [block.on_real() for block in blocks]
    return Stack(blocks)


def dictionary(*transforms: Any) -> Operator:
    """[T₁ᴴ, T₂ᴴ, …]: synthesis from the atoms of several transforms.

    `D.H.split(coefficients)` gives each transform's coefficients.
    """
    return stack(*transforms).H


def blockwise(*operators: Any) -> Operator:
    """Apply operator k to x[k]: to each frame of a film, say, or each colour.

    Outputs of one shape lie along the first axis; others are flat, end to end. So is the input.

    >>> blockwise(operator([[1, 1]]), operator([[1, -1]])) @ [[3, 1], [3, 1]]
    array([[4.],
           [2.]])
    """
    if not operators:
        raise ValueError("blockwise needs at least one operator.")
    return Blocks(once_each(operator, operators))


def _convert(obj: Any, name: str) -> Operator:
    if isinstance(obj, Operator):
        return obj
    if isinstance(obj, pylops.LinearOperator):
        ours = translate(obj, lambda part: _convert(part, name), name)
        return (ours or Foreign(obj, name)).reshaped(obj.dims, obj.dimsd)
    if isinstance(obj, scipy.sparse.linalg.LinearOperator):
        return Foreign(obj, name)
    if isinstance(obj, list | tuple) and any(isinstance(op, pylops.LinearOperator) for op in obj):
        raise TypeError(f"{name} is a list of operators. Unpack it, as in sr.stack(*operators).")
    return Matrix(obj, name)
