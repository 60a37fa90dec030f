"""Regression problems for the races on explicit matrices, and how answers are judged."""

import numpy as np


def sparse_signal(rng, size, nonzeros):
    x = np.zeros(size)
    x[rng.choice(size, nonzeros, replace=False)] = rng.standard_normal(nonzeros)
    return x


def correlated_columns(rng, rows, columns, correlation):
    """Neighbouring columns are correlated. In Fortran order, which peers need to avoid a copy."""
    transposed = rng.standard_normal((columns, rows))
    for j in range(1, columns):
        transposed[j] *= np.sqrt(1 - correlation**2)
        transposed[j] += correlation * transposed[j - 1]
    return transposed.T


def correlated_regression(rows, columns, nonzeros, correlation, seed):
    """(A, y), where the noise is a tenth of the signal."""
    rng = np.random.default_rng(seed)
    A = correlated_columns(rng, rows, columns, correlation)
    clean = A @ sparse_signal(rng, columns, nonzeros)
    return A, clean + 0.1 * clean.std() * rng.standard_normal(rows)


def lasso_gap(A, y, lam, x):
    """The duality gap over the objective, from the residual scaled into the dual's domain."""
    residual = y - A @ x
    value = residual @ residual / 2 + lam * np.abs(x).sum()
    dual = residual * min(1, lam / np.abs(residual @ A).max())
    return (value - dual @ y + dual @ dual / 2) / value
