"""Read a convex inequality as bounds on an affine expression's entries, magnitudes or norms."""

from collections.abc import Callable
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import DivExpression
from cvxpy.atoms.affine.sum import Sum
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.elementwise.power import Power
from cvxpy.atoms.pnorm import Pnorm

from sparse_recover.arrays import Array
from sparse_recover.modeling.affine_rules import (
    REARRANGING,
    UnknownAtomError,
    dense_value,
    sources,
    split_weights,
    spread,
)
from sparse_recover.modeling.convex_rules import axes_first, broadcast
from sparse_recover.solvers.form import InfeasibleError
from sparse_recover.solvers.functions.base import ROUNDED


class Bound(NamedTuple):
    """`left` ≤ `upper`, entry by entry. `back` maps its multipliers to those of what was read."""

    left: cp.Expression
    upper: Array
    back: Callable[[Array], Array]


def read_bound(e: cp.Expression, upper: Any = 0.0, sign: float = 1.0) -> Bound:
    """sign·e ≤ upper, with a left side that is affine, a magnitude or a norm."""
    upper = np.broadcast_to(upper, e.shape)
    if e.is_affine() or isinstance(e, cp.abs | Pnorm):
        return Bound(e if sign > 0 else -e, upper, lambda y: y.reshape(e.shape))
    inner, limit, inner_sign, back = _unwrapped(e, upper, sign)
    found = read_bound(inner, limit, inner_sign)
    return found._replace(back=lambda y: np.reshape(back(found.back(y)), e.shape))


def _unwrapped(e: Any, upper: Array, sign: float) -> tuple[Any, Any, float, Callable[[Array], Any]]:
    """The same bound one atom further in: on what, at what, its sign, and the multipliers' map."""
    varying = [arg for arg in e.args if not arg.is_constant()]
    fixed = [dense_value(arg, finite=False) for arg in e.args if arg.is_constant()]
    if len(varying) > 1:
        raise UnknownAtomError("a bound on several convex terms, or by a variable,")
    (arg,) = varying
    match e:
        case NegExpression():
            return arg, upper, -sign, np.asarray
        case AddExpression():
            return broadcast(arg, e), _room(upper, sign, fixed), sign, np.asarray
        case cp.multiply() | DivExpression() if np.isfinite(fixed[0]).all():
            factors = split_weights(e)[1]
            if np.all(factors >= 0) or np.all(factors <= 0):
                require_reachable(np.where(factors, 0, upper))
                sizes = np.where(factors, np.abs(factors), 1)
                limit = np.where(factors, upper / sizes, np.inf)
                turn = np.sign(np.sum(factors)) or (sign if arg.is_convex() else -sign)
                return broadcast(arg, e), limit, sign * turn, lambda y: y / sizes
        case cp.maximum() | cp.minimum():
            for value in fixed:
                require_reachable(_room(upper, sign, [value]))
            return broadcast(arg, e), upper, sign, np.asarray
        case cp.max() | cp.min() | cp.norm_inf():
            inner = _magnitude(arg) if isinstance(e, cp.norm_inf) else arg
            return inner, spread(e, upper), sign, lambda y: y.sum(axis=e.axis)
        case Power() if e.p.value == 2:
            return _root(_magnitude(arg), upper, 1.0)
        case Sum(args=[Power(args=[z]) as power]) if power.p.value == 2:
            return _root(_lengths(z, e), upper, 1.0)
        case cp.quad_over_lin() if arg is e.args[0]:
            return _root(_lengths(arg, e), upper, fixed[0].item())
        case _ if isinstance(e, REARRANGING):
            return _tightest(e, upper, sign)
    raise UnknownAtomError(e)


def _room(upper: Array, sign: float, values: list[Array]) -> Array:
    """What is left of `upper` beside these constants. Those that cancel it were meant to."""
    room, size = upper - sign * sum(values), np.abs(upper) + sum(map(np.abs, values))
    return np.where(np.abs(room) < ROUNDED * size, 0.0, room)


def _magnitude(e: cp.Expression) -> cp.Expression:
    return cp.abs(e) if e.is_affine() else e if e.is_nonneg() else -e


def _lengths(z: cp.Expression, squares: Any) -> cp.Expression:
    """The roots of these sums of squares. CVXPY's norms take only one axis."""
    if not isinstance(squares.axis, tuple):
        return cp.pnorm(z, 2, squares.axis, squares.keepdims)
    return cp.pnorm(cp.reshape(axes_first(z, squares.axis), (-1, squares.size), "C"), 2, 0)


def _root(size: cp.Expression, upper: Array, divisor: float) -> Any:
    """For size² / divisor ≤ upper."""
    require_reachable(upper)
    root = np.sqrt(divisor * upper).reshape(size.shape)

    def back(y: Array) -> Array:
        return np.divide(divisor * y, 2 * root, out=np.where(y > 0, np.inf, 0.0), where=root > 0)

    return size, root, 1.0, back


def _tightest(e: cp.Expression, upper: Array, sign: float) -> Any:
    """An entry that stands several times gets the least of its bounds, which share its price."""
    (arg,), places = e.args, sources(e).reshape(-1)
    limit = np.full(arg.size, np.inf)
    np.minimum.at(limit, places, upper.reshape(-1))
    is_tight = upper.reshape(-1) == limit[places]
    shares = is_tight / np.bincount(places, is_tight)[places]
    return arg, limit.reshape(arg.shape), sign, lambda y: y.reshape(-1)[places] * shares


def require_reachable(room: Any) -> None:
    if np.any(room < 0):
        raise InfeasibleError(f"A bound lies {-np.min(room):.4g} below the least that it bounds.")
