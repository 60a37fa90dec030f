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
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression
from cvxpy.atoms.affine.sum import Sum
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.elementwise.huber import HuberAtom
from cvxpy.atoms.elementwise.power import Power
from cvxpy.atoms.pnorm import Pnorm

from sparse_recover.arrays import Array
from sparse_recover.modeling.affine_rules import (
    REARRANGING,
    UnknownAtomError,
    dense_value,
    matrix_factors,
    sources,
    split_weights,
    spread,
)
from sparse_recover.modeling.validation import nodes
from sparse_recover.solvers.functions import (
    Box,
    Function,
    Huber,
    Norm1,
    Norm2,
    NormInf,
    Poisson,
    SquaredHinge,
    SumSquares,
)
from sparse_recover.solvers.functions.base import Weights, compact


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
        logs = (node for node in nodes(e) if isinstance(node, cp.log | cp.kl_div))
        return (Piece(Box(0.0), n.args[-1]) for n in logs if not n.args[-1].is_constant())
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
        totals = np.bincount(sources(e).ravel(), _full(weights, e).ravel(), arg.size)
        weights = totals.reshape(arg.shape)
    return read(arg, weights)


rule = _read_atom.register


# Sums and multiples pass their weights down.


@rule(AddExpression)
def _(e: Any, weights: Any) -> Pieces:
    for arg in e.args:
        yield from read(_broadcast(arg, e), weights)


@rule(NegExpression)
def _(e: Any, weights: Any) -> Pieces:
    return read(e.args[0], -weights)


@rule(Sum)
def _(e: Any, weights: Any) -> Pieces:
    return read(e.args[0], _over_argument(e, weights))


@rule(cp.multiply)
@rule(DivExpression)
def _(e: Any, weights: Any) -> Pieces:
    varying, factors = split_weights(e)
    return read(_broadcast(varying, e), weights * factors)


@rule(MulExpression)
def _(e: Any, weights: Any) -> Pieces:
    left, right = matrix_factors(e)
    rows, columns = left.shape[0] if left.ndim == 2 else 1, right.shape[1] if right.ndim == 2 else 1
    outer = _full(weights, e).reshape(rows, columns)
    if left.is_constant():
        return read(right, (dense_value(left).reshape(rows, -1).T @ outer).reshape(right.shape))
    return read(left, (outer @ dense_value(right).reshape(-1, columns).T).reshape(left.shape))


# Norms.


@rule(cp.abs)
def _(e: Any, weights: Any) -> Pieces:
    return _magnitudes(e.args[0], weights)


@rule(cp.norm1)
def _(e: Any, weights: Any) -> Pieces:
    return _magnitudes(e.args[0], _over_argument(e, weights))


def _magnitudes(arg: cp.Expression, weights: Any) -> Pieces:
    if not arg.is_affine() and arg.is_nonneg():
        return read(arg, weights)
    if np.ndim(weights):
        return iter([Piece(Norm1(compact(weights)), arg)])
    return iter([Piece(Norm1(weights), unordered(arg))])


@rule(Pnorm)
def _(e: Any, weights: Any) -> Pieces:
    grouped, group = as_groups(e)
    if e.size == 1:
        yield Piece(Norm2(weights), unordered(grouped))
    else:
        yield Piece(Norm1(compact(weights), group), grouped)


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
        return read(arg, _over_argument(e, weights))
    if isinstance(arg, cp.norm1) and arg.size == arg.args[0].size:
        arg = cp.abs(arg.args[0])
    if not isinstance(arg, cp.abs | Pnorm) or e.size > 1:
        raise UnknownAtomError(e)
    return read(cp.norm_inf(arg), weights)


@rule(cp.maximum)
@rule(cp.minimum)
def _(e: Any, weights: Any) -> Pieces:
    sign = 1 if isinstance(e, cp.maximum) else -1
    sides = sorted((_broadcast(arg, e) for arg in e.args), key=lambda side: side.is_constant())
    weights = sign * _full(weights, e)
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


# Data terms.


@rule(cp.quad_over_lin)
def _(e: Any, weights: Any) -> Pieces:
    arg, divisor = e.args
    if not divisor.is_constant():
        raise UnknownAtomError(e)
    return _squares(arg, _over_argument(e, weights) / dense_value(divisor).item())


@rule(Power)
def _(e: Any, weights: Any) -> Pieces:
    (arg,) = e.args
    if e.p.value == 1:
        return read(arg, weights)
    if e.p.value != 2:
        raise UnknownAtomError(e)
    if isinstance(arg, Pnorm) and arg.p == 2:
        return _squares(arg.args[0], _over_argument(arg, weights))
    return _squares(arg, weights)


def _squares(arg: cp.Expression, weights: Any) -> Pieces:
    arg = arg.args[0] if isinstance(arg, cp.abs) else arg
    if (rise := _positive_part_of(arg)) is not None:
        rise, weights = _weighted_entries(rise, _full(weights, arg))
        yield Piece(SquaredHinge(compact(weights)), rise)
    elif np.ndim(common := compact(weights)):
        yield Piece(SumSquares(2.0), cp.multiply(np.sqrt(weights), arg))
    else:
        yield Piece(SumSquares(2 * float(common)), unordered(arg))


def _positive_part_of(e: cp.Expression) -> cp.Expression | None:
    """z, if `e` is pos(z), or its negative."""
    match e:
        case NegExpression(args=[inner]):
            return _positive_part_of(inner)
        case cp.maximum(args=[_, _]) | cp.minimum(args=[_, _]):
            z, zero = sorted(e.args, key=lambda side: side.is_constant())
            is_zero = zero.is_constant() and not dense_value(zero, finite=False).any()
            if is_zero and z.shape == e.shape:
                return z if isinstance(e, cp.maximum) else -z
    return None


@rule(HuberAtom)
def _(e: Any, weights: Any) -> Pieces:
    arg, weights = _weighted_entries(e.args[0], _full(weights, e))
    if knee := float(e.M.value):
        yield Piece(Huber(compact(weights), knee), arg)


@rule(cp.kl_div)
def _(e: Any, weights: Any) -> Pieces:
    if not e.args[0].is_constant():
        raise UnknownAtomError("kl_div with a variable first argument")
    counts, weights = _full(dense_value(e.args[0]), e), _full(weights, e)
    if (counts < 0).any():
        raise ValueError("The counts in kl_div must not be negative.")
    arg, kept = _weighted_entries(rates := _broadcast(e.args[1], e), weights)
    if not weights.all():
        yield Piece(Box(0.0), rates[weights == 0])
    yield Piece(Poisson(compact(kept), counts[weights > 0]), arg)


@rule(cp.log)
def _(e: Any, weights: Any) -> Pieces:
    # −d·log z is kl_div(d, z) − z, less a constant. Cancelling the z is left to the reader.
    counts = -_full(weights, e)
    yield Piece(Poisson(1.0, counts.flatten()), e.args[0])
    yield Linear(-1.0, e.args[0])
    logs = np.log(counts, out=np.zeros(e.shape), where=counts > 0)
    yield Linear(1.0, cp.Constant(np.sum(counts * (1 - logs))), is_inside=True)


# Helpers.


def as_groups(e: cp.Expression) -> tuple[cp.Expression, int]:
    """The argument of magnitudes or norms, with each group down a column, and the groups' size."""
    if isinstance(e, cp.abs):
        return e.args[0], 1
    if not isinstance(e, Pnorm) or e.p != 2:
        raise UnknownAtomError(f"pnorm with p = {e.p}" if isinstance(e, Pnorm) else e)
    (arg,) = e.args
    arg = arg.args[0] if isinstance(arg, cp.abs) else arg
    if e.size > 1:
        axes = np.lib.array_utils.normalize_axis_tuple(e.axis, arg.ndim)
        order = [*axes, *(axis for axis in range(arg.ndim) if axis not in axes)]
        arg = arg if order == sorted(order) else cp.transpose(arg, order)
    return arg, arg.size // e.size


def unordered(e: cp.Expression) -> cp.Expression:
    """`e` without the reshapes around it, for a function that ignores the order of entries."""
    while isinstance(e, cp.reshape | cp.transpose):
        e = e.args[0]
    return e


def _full(weights: Any, e: cp.Expression) -> Any:
    return np.broadcast_to(weights, e.shape)


def _over_argument(e: cp.Expression, weights: Any) -> Any:
    return spread(e, weights) if np.ndim(weights) else weights


def _broadcast(arg: cp.Expression, e: cp.Expression) -> cp.Expression:
    return arg if arg.shape == e.shape else cp.broadcast_to(arg, e.shape)


def _weighted_entries(arg: cp.Expression, weights: Any) -> tuple[cp.Expression, Any]:
    """The entries that have a positive weight, and those weights."""
    return (arg, weights) if weights.all() else (arg[weights > 0], weights[weights > 0])
