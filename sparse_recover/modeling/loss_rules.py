"""The rules that read squares, Huber's loss and Poisson's."""

from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse
from cvxpy.atoms.affine.binary_operators import DivExpression
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.elementwise.huber import HuberAtom
from cvxpy.atoms.elementwise.power import Power
from cvxpy.atoms.pnorm import Pnorm
from cvxpy.atoms.quad_form import QuadForm

from sparse_recover.modeling.affine_rules import (
    UnknownAtomError,
    constant_value,
    dense_value,
    split_weights,
)
from sparse_recover.modeling.convex_rules import (
    Linear,
    Piece,
    Pieces,
    as_groups,
    broadcast,
    in_full,
    over_argument,
    read,
    rule,
    unordered,
)
from sparse_recover.modeling.tree import holds_operator
from sparse_recover.solvers.functions import (
    Box,
    Huber,
    Poisson,
    SquaredHinge,
    SumSquares,
)
from sparse_recover.solvers.functions.base import compact


@rule(cp.quad_over_lin)
def _(e: Any, weights: Any) -> Pieces:
    arg, divisor = e.args
    if not divisor.is_constant():
        raise UnknownAtomError(e)
    return _squares(arg, over_argument(e, weights) / dense_value(divisor).item())


@rule(QuadForm)
def _(e: Any, weights: Any) -> Pieces:
    arg, matrix = e.args[0], constant_value(e.args[1])
    diagonal = dense_value(cp.Constant(matrix.diagonal())).real
    nonzeros = matrix.count_nonzero() if scipy.sparse.issparse(matrix) else np.count_nonzero(matrix)
    if nonzeros > np.count_nonzero(diagonal) or np.any(weights * diagonal < 0):
        raise UnknownAtomError("quad_form with a matrix other than a diagonal of weights")
    # Conic solvers are better at general quadratic programmes, where they can be used.
    if not holds_operator(arg):
        raise UnknownAtomError("quad_form of an expression with no operator")
    return _squares(arg, (weights * diagonal).reshape(arg.shape))


@rule(Power)
def _(e: Any, weights: Any) -> Pieces:
    (arg,) = e.args
    if e.p.value == 1:
        return read(arg, weights)
    if e.p.value != 2:
        raise UnknownAtomError(e)
    return _squares(arg, weights)


def _squares(arg: cp.Expression, weights: Any) -> Pieces:
    if isinstance(arg, cp.abs):
        yield from _squares(arg.args[0], weights)
    elif isinstance(arg, Pnorm) and arg.p == 2:
        yield from _squares(arg.args[0], over_argument(arg, weights))
    elif isinstance(arg, cp.multiply | DivExpression) and not arg.is_affine():
        varying, factors = split_weights(arg)
        yield from _squares(broadcast(varying, arg), weights * factors**2)
    elif (rise := _positive_part_of(arg)) is not None:
        rise, weights = _weighted_entries(rise, in_full(weights, arg))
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
    (arg,), weights = e.args, in_full(weights, e)
    arg, group = (arg, 1) if arg.is_affine() else as_groups(arg)
    if not (kept := weights > 0).all():
        arg = cp.reshape(arg, (group, e.size), "C")[:, kept.reshape(-1)]
    if knee := float(e.M.value):
        yield Piece(Huber(compact(weights[kept]), knee, group), arg)


@rule(cp.kl_div)
def _(e: Any, weights: Any) -> Pieces:
    if not e.args[0].is_constant():
        raise UnknownAtomError("kl_div with a variable first argument")
    counts, weights = in_full(dense_value(e.args[0]), e), in_full(weights, e)
    if (counts < 0).any():
        raise ValueError("The counts in kl_div must not be negative.")
    arg, kept = _weighted_entries(rates := broadcast(e.args[1], e), weights)
    if not weights.all():
        yield Piece(Box(0.0), rates[weights == 0])
    yield Piece(Poisson(compact(kept), counts[weights > 0]), arg)


@rule(cp.rel_entr)
def _(e: Any, weights: Any) -> Pieces:
    yield from read(cp.kl_div(*e.args), weights)
    yield Linear(weights, broadcast(e.args[0], e), is_inside=True)
    yield Linear(-weights, broadcast(e.args[1], e))


@rule(cp.log)
def _(e: Any, weights: Any) -> Pieces:
    # −d·log z is kl_div(d, z) − z, less a constant. Cancelling the z is left to the reader.
    counts = -in_full(weights, e)
    yield Piece(Poisson(1.0, counts.flatten()), e.args[0])
    yield Linear(-1.0, e.args[0])
    logs = np.log(counts, out=np.zeros(e.shape), where=counts > 0)
    yield Linear(1.0, cp.Constant(np.sum(counts * (1 - logs))), is_inside=True)


def _weighted_entries(arg: cp.Expression, weights: Any) -> tuple[cp.Expression, Any]:
    """The entries that have a positive weight, and those weights."""
    return (arg, weights) if weights.all() else (arg[weights > 0], weights[weights > 0])
