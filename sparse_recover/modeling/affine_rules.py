"""Read an affine CVXPY expression, an atom at a time."""

import functools
import math
from collections.abc import Mapping
from typing import Any

import cvxpy as cp
import numpy as np
import pylops
import scipy.sparse
from cvxpy.atoms.affine import binary_operators, concatenate, diag, hstack, index, promote, vstack
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.sum import Sum
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.affine.wraps import Wrap

from sparse_recover.arrays import Array, is_complex, with_precision
from sparse_recover.modeling.affine import Affine
from sparse_recover.modeling.affine import concatenate as join
from sparse_recover.operators.algebra import Conjugate, Identity, product
from sparse_recover.operators.atom import match_applied
from sparse_recover.operators.base import Operator
from sparse_recover.operators.blur import Blur
from sparse_recover.operators.matrix import AlongAxis, Matrix
from sparse_recover.operators.pointwise import Diagonal, Gather
from sparse_recover.operators.wrap import operator

# Atoms that only move entries about.
REARRANGING = (
    index.index,
    index.special_index,
    cp.reshape,
    cp.transpose,
    promote.Promote,
    cp.broadcast_to,
    diag.diag_mat,
)
_STACKING = (hstack.Hstack, vstack.Vstack, concatenate.Concatenate)
_MOST_IN_BAND, _FEW_TAPS = 4_000_000, 25


class UnknownAtomError(Exception):
    """The model holds something that the matrix-free solvers have no rule for."""

    def __init__(self, culprit: Any) -> None:
        name = (
            culprit if isinstance(culprit, str) else type(culprit).__name__.removesuffix("Approx")
        )
        super().__init__(name)


def constant_value(expression: cp.Expression) -> Any:
    """The value of a constant, unchecked, and dense unless it was given sparse."""
    if isinstance(expression, promote.Promote):
        return np.broadcast_to(constant_value(expression.args[0]), expression.shape)
    value = expression.value
    if not scipy.sparse.issparse(value):
        # A Parameter's array is the user's, who may write to it before the next solve.
        value = np.array(value) if expression.parameters() else np.asarray(value)
    return with_precision(value, False)


def dense_value(expression: cp.Expression, *, finite: bool = True) -> Array:
    value = constant_value(expression)
    value = value.toarray() if scipy.sparse.issparse(value) else value
    if not (np.isfinite(value) if finite else ~np.isnan(value)).all():
        raise ValueError(
            f"A constant of shape {expression.shape} in the model contains NaN or infinity. "
            "Replace those entries, or leave them out."
        )
    return value


def sources(expression: cp.Expression) -> Array:
    """For each entry of a rearranging or stacking atom, its place among the arguments' entries."""
    edges = np.cumsum([0, *(arg.size for arg in expression.args)])
    places = [
        np.arange(edges[k], edges[k + 1]).reshape(a.shape) for k, a in enumerate(expression.args)
    ]
    return np.asarray(expression.numeric(places)).astype(np.intp).reshape(expression.shape)


def spread(expression: Any, values: Array) -> Array:
    """`values`, one per entry of an atom that reduces an axis, over its argument's entries."""
    (arg,) = expression.args[:1]
    axis = tuple(range(arg.ndim)) if expression.axis is None else expression.axis
    kept = values if expression.keepdims else np.expand_dims(values, axis)
    return np.broadcast_to(kept, arg.shape)


class AffineReader:
    """Reads expressions in the variables whose blocks are `blocks[variable.id]`."""

    def __init__(self, blocks: Mapping[int, int]) -> None:
        self._blocks = blocks

    def __call__(self, e: cp.Expression, *, finite: bool = True) -> Affine:
        """`finite=False` lets an added constant be infinite, as a bound may be."""
        if e.is_constant():
            value = dense_value(e, finite=finite)
            return Affine(
                {}, np.ascontiguousarray(value).reshape(-1) if value.any() else None, e.size
            )
        if isinstance(e, cp.Variable):
            return Affine({self._blocks[e.id]: Identity(e.shape or (1,))}, None, e.size)
        if applied := match_applied(e):
            return self(applied[1]).then(applied[0])
        match e:
            case AddExpression():
                parts = (self._broadcast(arg, e.shape, finite) for arg in e.args)
                return functools.reduce(Affine.plus, parts)
            case NegExpression():
                return self(e.args[0], finite=finite).times(-1.0)
            case cp.multiply() | binary_operators.DivExpression():
                return self._weighted(e, finite)
            case binary_operators.MulExpression():
                return self._multiplied(e)
            case cp.reshape() if e.order == "C":
                return self(e.args[0], finite=finite)
            case Wrap():
                return self(e.args[0])
            case Sum():
                places = spread(e, np.arange(e.size).reshape(e.shape))
                return self(e.args[0]).then(Gather((e.size,), places).H)
            case cp.cumsum() if e.axis is not None:
                return self(e.args[0]).then(operator(pylops.CausalIntegration(e.shape, e.axis)))
            case cp.convolve():
                kernel = dense_value(e.args[0]).reshape(-1)
                return self(e.args[1]).then(_full_convolution(kernel, e.args[1].size))
            case cp.conj() | cp.real() if not e.args[0].is_complex():
                return self(e.args[0])
            case cp.conj():
                return self(e.args[0]).then(Conjugate((e.size,)))
            case cp.real() | cp.imag():
                turned = self(e.args[0]).times(1.0 if isinstance(e, cp.real) else -1j)
                return turned.then(Identity((e.size,)).on_real().H)
        if isinstance(e, REARRANGING):
            return self(e.args[0], finite=finite).gathered(e.args[0].shape or (1,), sources(e))
        if isinstance(e, _STACKING):
            joined = join([self(arg, finite=finite) for arg in e.args])
            return joined.gathered((joined.size,), sources(e))
        raise UnknownAtomError(e)

    def _broadcast(self, e: cp.Expression, shape: tuple[int, ...], finite: bool) -> Affine:
        if e.size == math.prod(shape):
            return self(e, finite=finite)
        places = np.broadcast_to(np.arange(e.size).reshape(e.shape), shape)
        return self(e, finite=finite).gathered(e.shape or (1,), places)

    def _weighted(self, e: cp.Expression, finite: bool) -> Affine:
        varying, weights = split_weights(e)
        affine = self._broadcast(varying, e.shape, finite or not np.all(weights))
        return affine.then(Diagonal(weights)) if np.ndim(weights) else affine.times(weights)

    def _multiplied(self, e: cp.Expression) -> Affine:
        if e.ndim > 2:
            return self(_unstacked(e))
        left, right = matrix_factors(e)
        on_left = left.is_constant()
        varying = right if on_left else left
        matrix = constant_value(left if on_left else right)
        matrix = matrix.reshape(1, -1) if matrix.ndim < 2 else matrix if on_left else matrix.T
        op = Matrix(matrix, "A matrix in the model")
        if varying.size == op.shape[1]:
            return self(varying).then(op)
        along = AlongAxis(op, varying.shape, axis=0 if on_left else 1)
        return self(varying).then(along)


def _unstacked(e: cp.Expression) -> cp.Expression:
    """One matrix times each of a stack, as a single product."""
    left, right = e.args
    if left.is_constant():
        return cp.swapaxes(cp.swapaxes(right, -1, -2) @ _repeated_matrix(left).T, -1, -2)
    rows = cp.reshape(left, (-1, left.shape[-1]), order="C")
    return cp.reshape(rows @ _repeated_matrix(right), e.shape, order="C")


def _repeated_matrix(stack: cp.Expression) -> Array:
    is_broadcast = isinstance(stack, cp.broadcast_to) and stack.args[0].ndim == 2
    matrices = dense_value(stack.args[0] if is_broadcast else stack).reshape(-1, *stack.shape[-2:])
    if (matrices != matrices[0]).any():
        raise UnknownAtomError("a product with a stack of different matrices")
    return matrices[0]


def _full_convolution(kernel: Array, size: int) -> Operator:
    """A short kernel's band is explicit, which the exact methods need."""
    rows = size + kernel.size - 1
    if kernel.size * size <= _MOST_IN_BAND or kernel.size <= _FEW_TAPS or not kernel.any():
        offsets = -np.arange(kernel.size)
        return Matrix(scipy.sparse.diags_array(kernel, offsets=offsets, shape=(rows, size)))
    padded = Gather((rows,), np.arange(size) + kernel.size // 2).H
    return product(Blur(rows, kernel, "wrap"), padded)


def matrix_factors(e: cp.Expression) -> tuple[cp.Expression, cp.Expression]:
    left, right = e.args
    if max(left.ndim, right.ndim) > 2:
        raise UnknownAtomError("a matrix product in three dimensions")
    return left, right


def split_weights(e: cp.Expression) -> tuple[cp.Expression, Any]:
    """The varying factor of an entrywise product or quotient, and its weight or weights."""
    left, right = e.args
    varying, fixed = (left, right) if right.is_constant() else (right, left)
    weights = np.broadcast_to(dense_value(fixed), e.shape)
    if isinstance(e, binary_operators.DivExpression):
        if not weights.all():
            raise ValueError("The model divides by a constant that is zero.")
        weights = 1 / weights
    first = weights.flat[0]
    uniform = not any(weights.strides) or (weights == first).all()
    return varying, (
        complex(first) if is_complex(weights) else float(first)
    ) if uniform else weights
