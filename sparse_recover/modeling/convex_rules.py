"""Read a convex CVXPY expression as functions of affine ones, an atom at a time.

`read(e, weights)` lists the pieces of Σ weights·e. The weights are one number, or an array of
e's shape. To teach it an atom, register a rule for the atom's class with `rule`.
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression
from cvxpy.atoms.affine.concatenate import Concatenate
from cvxpy.atoms.affine.hstack import Hstack
from cvxpy.atoms.affine.sum import Sum
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.affine.vstack import Vstack
from cvxpy.atoms.pnorm import Pnorm

from sparse_recover.arrays import Array
from sparse_recover.checks import require_finite
from sparse_recover.modeling.affine_rules import (
    REARRANGING,
    UnknownAtomError,
    constant_value,
    dense_value,
    matrix_factors,
    sources,
    split_weights,
    spread,
)
from sparse_recover.modeling.tree import nodes
from sparse_recover.solvers.form import split_by
from sparse_recover.solvers.functions import (
    Box,
    Function,
    Norm1,
    Norm2,
    NormInf,
    NuclearNorm,
    SortedNorm1,
)
from sparse_recover.solvers.functions.base import Weights, compact

# Each becomes a term. CVXPY writes a Frobenius norm along axes as a stack, with one for each pixel.
_MOST_STACKED = 64


@dataclass(frozen=True)
class Piece:
    """`function` of the entries of the affine `argument`, in C order."""

    function: Function
    argument: cp.Expression


@dataclass(frozen=True)
class Linear:
    """Σ weights·argument, for an affine or constant `argument`.

    A constant that `is_inside` an atom is not one that the user added.
    """

    weights: Weights
    argument: cp.Expression
    is_inside: bool = False


@dataclass(frozen=True)
class Larger:
    """Σ weights·max(first, second), for two affine or constant arguments."""

    weights: Array
    first: cp.Expression
    second: cp.Expression


Pieces = Iterator[Piece | Linear | Larger]


def read(e: cp.Expression, weights: Any) -> Pieces:
    if not np.any(weights):
        # No weight lifts the domain of a logarithm.
        logs = (node for node in nodes(e) if isinstance(node, cp.log | cp.kl_div | cp.rel_entr))
        return (Piece(Box(0.0), arg) for n in logs for arg in n.args if not arg.is_constant())
    # CVXPY calls a convex function affine once it is multiplied by zero.
    if e.is_affine() and (e.is_constant() or not _hides_atom(e)):
        return iter([Linear(weights, e)])
    return _read_atom(e, np.asarray(weights).item() if np.size(weights) == 1 else weights)


def _hides_atom(e: cp.Expression) -> bool:
    return not all(node.is_affine() for node in nodes(e))


@functools.singledispatch
def _read_atom(e: cp.Expression, weights: Any) -> Pieces:
    if not isinstance(e, REARRANGING):
        raise UnknownAtomError(e)
    (arg,) = e.args
    if not isinstance(e, cp.reshape | cp.transpose) or np.ndim(weights):
        totals = np.bincount(sources(e).ravel(), in_full(weights, e).ravel(), arg.size)
        weights = totals.reshape(arg.shape)
    return read(arg, weights)


rule = _read_atom.register


# Sums and multiples pass their weights down.


@rule(AddExpression)
def _(e: Any, weights: Any) -> Pieces:
    for arg in e.args:
        yield from read(broadcast(arg, e), weights)


@rule(NegExpression)
def _(e: Any, weights: Any) -> Pieces:
    return read(e.args[0], -weights)


@rule(Sum)
def _(e: Any, weights: Any) -> Pieces:
    return read(e.args[0], over_argument(e, weights))


@rule(cp.multiply)
@rule(DivExpression)
def _(e: Any, weights: Any) -> Pieces:
    varying, factors = split_weights(e)
    return read(broadcast(varying, e), weights * factors)


@rule(MulExpression)
def _(e: Any, weights: Any) -> Pieces:
    left, right = matrix_factors(e)
    rows, columns = left.shape[0] if left.ndim == 2 else 1, right.shape[1] if right.ndim == 2 else 1
    outer = in_full(weights, e).reshape(rows, columns)
    fixed = left if left.is_constant() else right
    matrix = constant_value(fixed)
    require_finite(
        matrix.data if scipy.sparse.issparse(matrix) else matrix, "A matrix in the model"
    )
    if fixed is left:
        return read(right, (matrix.reshape(rows, -1).T @ outer).reshape(right.shape))
    return read(left, (outer @ matrix.reshape(-1, columns).T).reshape(left.shape))


@rule(Hstack)
@rule(Vstack)
@rule(Concatenate)
def _(e: Any, weights: Any) -> Pieces:
    if len(e.args) > _MOST_STACKED:
        raise UnknownAtomError(f"a stack of more than {_MOST_STACKED} convex terms")
    totals = np.bincount(sources(e).ravel(), in_full(weights, e).ravel())
    parts = split_by(totals, e.args)
    for arg, part in zip(e.args, parts, strict=True):
        yield from read(arg, part.reshape(arg.shape))


# Norms.


@rule(cp.abs)
def _(e: Any, weights: Any) -> Pieces:
    return _magnitudes(e.args[0], weights)


@rule(cp.norm1)
def _(e: Any, weights: Any) -> Pieces:
    return _magnitudes(e.args[0], over_argument(e, weights))


def _magnitudes(arg: cp.Expression, weights: Any) -> Pieces:
    if not arg.is_affine() and arg.is_nonneg():
        return read(arg, weights)
    if np.ndim(weights):
        return iter([Piece(Norm1(compact(weights)), arg)])
    return iter([Piece(Norm1(weights), unordered(arg))])


@rule(Pnorm)
def _(e: Any, weights: Any) -> Pieces:
    grouped, group = as_groups(e)
    while e.size == 1 and isinstance(inner := unordered(grouped), Pnorm):
        grouped = as_groups(inner)[0]
    if e.size == 1:
        yield Piece(Norm2(weights), unordered(grouped))
    else:
        yield Piece(Norm1(compact(weights), group), grouped)


@rule(cp.normNuc)
def _(e: Any, weights: Any) -> Pieces:
    yield Piece(NuclearNorm(weights, e.args[0].shape[0]), e.args[0])


@rule(cp.sum_largest)
@rule(cp.dotsort)
def _(e: Any, weights: Any) -> Pieces:
    if e.size > 1 or not isinstance(sizes := unordered(e.args[0]), cp.abs | Pnorm):
        raise UnknownAtomError(e)
    grouped, group = as_groups(sizes)
    if isinstance(e, cp.dotsort):
        given = dense_value(e.args[1]).ravel()
        falling = -np.sort(-np.pad(given, (0, sizes.size - given.size)))
    else:
        falling = np.clip(e.k - np.arange(sizes.size), 0.0, 1.0)
    if (falling == falling[0]).all():
        return read(sizes, weights * falling[0])
    return iter([Piece(SortedNorm1(weights * falling, group), grouped)])


@rule(cp.norm_inf)
def _(e: Any, weights: Any) -> Pieces:
    if e.size > 1:
        raise UnknownAtomError("norm_inf along an axis")
    grouped, group = (e.args[0], 1) if e.args[0].is_affine() else as_groups(e.args[0])
    yield Piece(NormInf(weights, group), grouped if group > 1 else unordered(grouped))


@rule(cp.max)
def _(e: Any, weights: Any) -> Pieces:
    (arg,) = e.args
    if arg.size == e.size:
        return read(arg, over_argument(e, weights))
    if isinstance(arg, cp.norm1) and arg.size == arg.args[0].size:
        arg = cp.abs(arg.args[0])
    if isinstance(arg, cp.multiply | DivExpression) and arg.is_nonneg():
        varying, factors = split_weights(arg)
        if isinstance(varying, cp.abs):
            arg = cp.abs(cp.multiply(factors, broadcast(varying.args[0], arg)))
    if not isinstance(arg, cp.abs | Pnorm) or e.size > 1:
        raise UnknownAtomError(e)
    return read(cp.norm_inf(arg), weights)


@rule(cp.maximum)
@rule(cp.minimum)
def _(e: Any, weights: Any) -> Pieces:
    sign = 1 if isinstance(e, cp.maximum) else -1
    sides = sorted((broadcast(arg, e) for arg in e.args), key=lambda side: side.is_constant())
    weights = sign * in_full(weights, e)
    if len(sides) > 2:
        raise UnknownAtomError("a maximum or minimum of more than two terms")
    if all(side.is_affine() for side in sides):
        yield Larger(weights, *(sides if sign > 0 else (-side for side in sides)))
        return
    match sides:
        case [AddExpression(args=[cp.abs(args=[z]), shift]), floor] if _is_tube(z, shift, floor):
            # Outside the tube, only one of its two hinges is above the floor.
            yield from (Larger(weights, side + shift, floor) for side in (z, -z))
            yield Linear(-weights, floor, is_inside=True)
        case _:
            raise UnknownAtomError("pos, neg, maximum or minimum of terms that are not affine")


def _is_tube(z: cp.Expression, shift: cp.Expression, floor: cp.Expression) -> bool:
    is_fixed = floor.is_constant() and shift.is_constant() and z.shape == floor.shape
    return is_fixed and z.is_real() and bool(np.all(dense_value(shift) <= dense_value(floor)))


# Helpers.


def as_groups(e: cp.Expression) -> tuple[cp.Expression, int]:
    """The argument of magnitudes or norms, with each group down a column, and the groups' size."""
    if isinstance(e, cp.abs):
        return e.args[0], 1
    if not isinstance(e, Pnorm) or e.p != 2:
        raise UnknownAtomError(f"pnorm with p = {e.p}" if isinstance(e, Pnorm) else e)
    (arg,) = e.args
    arg = arg.args[0] if isinstance(arg, cp.abs) else arg
    return axes_first(arg, e.axis) if e.size > 1 else arg, arg.size // e.size


def axes_first(e: cp.Expression, axis: Any) -> cp.Expression:
    axes = np.lib.array_utils.normalize_axis_tuple(axis, e.ndim)
    order = [*axes, *(other for other in range(e.ndim) if other not in axes)]
    return e if order == sorted(order) else cp.transpose(e, order)


def unordered(e: cp.Expression) -> cp.Expression:
    """`e` without the reshapes around it, for a function that ignores the order of entries."""
    while isinstance(e, cp.reshape | cp.transpose):
        e = e.args[0]
    return e


def places_in_unordered(e: cp.Expression) -> Array:
    """Where each entry of `e` stands in `unordered(e)`."""
    if unordered(e) is e:
        return np.arange(e.size)
    return places_in_unordered(e.args[0])[sources(e).reshape(-1)]


def in_full(weights: Any, e: cp.Expression) -> Any:
    return np.broadcast_to(weights, e.shape)


def over_argument(e: cp.Expression, weights: Any) -> Any:
    return spread(e, weights) if np.ndim(weights) else weights


def broadcast(arg: cp.Expression, e: cp.Expression) -> cp.Expression:
    return arg if arg.shape == e.shape else cp.broadcast_to(arg, e.shape)
