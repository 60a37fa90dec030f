"""The named problems."""

from typing import Any

import cvxpy as cp

from sparse_recover.checks import as_array, as_number
from sparse_recover.formulations.measurement import (
    Measurement,
    as_transform,
    as_weights,
    measure,
    one_of,
)
from sparse_recover.modeling import Result, solve, tv
from sparse_recover.operators import Identity, Operator


def _l1(x: cp.Variable, W: Operator | None, weights: Any) -> cp.Expression:
    c = x if W is None else W.reshaped(x.shape) @ x
    if weights is None:
        return cp.norm1(c)
    return cp.norm1(cp.multiply(as_weights(weights, "weights", c.shape, "the penalised array"), c))


def _within(data: Measurement, x: cp.Variable, epsilon: Any) -> cp.Constraint:
    if epsilon := as_number(epsilon, "epsilon"):
        return cp.pnorm(data.residual(x), 2) <= epsilon
    return data.A @ x == data.y


def basis_pursuit(
    A,
    y,
    *,
    epsilon=0,
    transform=None,
    weights=None,
    shape=None,
    real=False,
    nonneg=False,
    **options,
) -> Result:
    """min ‖x‖₁ subject to ‖Ax − y‖₂ ≤ epsilon."""
    data = measure(A, y, shape, real, nonneg, W := as_transform(transform))
    x = data.variable()
    return solve(
        cp.Problem(cp.Minimize(_l1(x, W, weights)), [_within(data, x, epsilon)]), **options
    )


def lasso(
    A, y, lam, *, transform=None, weights=None, shape=None, real=False, nonneg=False, **options
) -> Result:
    """min ½‖Ax − y‖² + lam‖x‖₁."""
    data = measure(A, y, shape, real, nonneg, W := as_transform(transform))
    x = data.variable()
    cost = cp.sum_squares(data.residual(x)) / 2 + as_number(lam, "lam") * _l1(x, W, weights)
    return solve(cp.Problem(cp.Minimize(cost)), **options)


def dantzig(A, y, *, bound, shape=None, real=False, nonneg=False, **options) -> Result:
    """min ‖x‖₁ subject to |Aᴴ(Ax − y)| ≤ bound."""
    data = measure(A, y, shape, real, nonneg)
    x = data.variable()
    fits = cp.abs(data.A.H @ data.residual(x)) <= as_weights(bound, "bound", x.shape, "x")
    return solve(cp.Problem(cp.Minimize(cp.norm1(x)), [fits]), **options)


def tv_recover(
    A, y, *, lam=None, epsilon=None, isotropic=True, shape=None, real=False, nonneg=False, **options
) -> Result:
    """min ½‖Ax − y‖² + lam·TV(x), or the least TV with ‖Ax − y‖₂ ≤ epsilon."""
    data = measure(A, y, shape, real, nonneg)
    x = data.variable()
    if one_of(lam=lam, epsilon=epsilon) == "epsilon":
        return solve(
            cp.Problem(cp.Minimize(tv(x, isotropic)), [_within(data, x, epsilon)]), **options
        )
    cost = cp.sum_squares(data.residual(x)) / 2 + as_number(lam, "lam") * tv(x, isotropic)
    return solve(cp.Problem(cp.Minimize(cost)), **options)


def tv_denoise(
    y, *, lam=None, epsilon=None, radius=None, isotropic=True, nonneg=False, **options
) -> Result:
    """`tv_recover` with A = I, or the nearest x with TV(x) ≤ radius."""
    y = as_array(y, "y")
    if one_of(lam=lam, epsilon=epsilon, radius=radius) != "radius":
        return tv_recover(
            Identity(y.shape),
            y,
            lam=lam,
            epsilon=epsilon,
            isotropic=isotropic,
            nonneg=nonneg,
            **options,
        )
    x = measure(Identity(y.shape), y, nonneg=nonneg).variable()
    smooth = tv(x, isotropic) <= as_number(radius, "radius")
    return solve(cp.Problem(cp.Minimize(cp.sum_squares(x - y) / 2), [smooth]), **options)


def tv_dantzig(
    y, transform, *, bound, A=None, isotropic=True, shape=None, real=False, nonneg=False, **options
) -> Result:
    """min TV(x) subject to |W Aᴴ(Ax − y)| ≤ bound."""
    W = as_transform(transform)
    data = measure(Identity(as_array(y, "y").shape) if A is None else A, y, shape, real, nonneg, W)
    x = data.variable()
    c = W.reshaped(x.shape) @ (data.A.H @ data.residual(x))
    fits = cp.abs(c) <= as_weights(bound, "bound", c.shape, "the transform's output")
    return solve(cp.Problem(cp.Minimize(tv(x, isotropic)), [fits]), **options)
