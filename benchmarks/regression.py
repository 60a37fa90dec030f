"""Regression problems for the races on explicit matrices, and how answers are judged."""

import numpy as np


def sparse_signal(rng, size, nonzeros):
    x = np.zeros(size)
    x[rng.choice(size, nonzeros, replace=False)] = rng.standard_normal(nonzeros)
    return x


def correlated_regression(rows, columns, nonzeros, correlation, seed):
    """(A, y): neighbouring columns are correlated, and the noise is a tenth of the signal.

    A is in Fortran order, which the peers need to avoid a copy.
    """
    rng = np.random.default_rng(seed)
    transposed = rng.standard_normal((columns, rows))
    for j in range(1, columns):
        transposed[j] *= np.sqrt(1 - correlation**2)
        transposed[j] += correlation * transposed[j - 1]
    clean = sparse_signal(rng, columns, nonzeros) @ transposed
    return transposed.T, clean + 0.1 * clean.std() * rng.standard_normal(rows)


def lasso_gap(A, y, lam, x):
    """The duality gap over the objective, from the residual scaled into the dual's domain."""
    residual = y - A @ x
    value = residual @ residual / 2 + lam * np.abs(x).sum()
    dual = residual * min(1, lam / np.abs(residual @ A).max())
    return (value - dual @ y + dual @ dual / 2) / value


def loosest_tolerance(solve, is_accurate):
    """The largest tolerance, to a factor of about three, at which a peer is accurate."""
    for tolerance in np.logspace(-2, -12, 21):
        if is_accurate(solve(tolerance)):
            return tolerance
    raise RuntimeError("The peer is not accurate at any tolerance.")
