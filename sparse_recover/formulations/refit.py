"""Least squares on a chosen support, which removes the shrinkage of ℓ1."""

from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.linalg
import scipy.optimize
import scipy.sparse

from sparse_recover.arrays import Array
from sparse_recover.formulations.measurement import Measurement
from sparse_recover.formulations.models import L1
from sparse_recover.formulations.session import Session
from sparse_recover.modeling import Result
from sparse_recover.modeling.warning import warned
from sparse_recover.operators import Mask
from sparse_recover.operators.norms import orthogonal_gain

# Factorising more entries than this takes longer than iterating.
_MOST_FACTORISED = 2**22


def in_synthesis_form(data: Measurement, penalty: L1) -> Measurement:
    """The same problem with the penalised coefficients as its unknown, where zeros are exact."""
    W = penalty.transform
    if W is None:
        return data
    if not (W.is_real or data.is_complex):
        raise ValueError(
            "refit=True needs coefficients that are free of each other, and a real unknown's "
            "complex ones are not. Use a real transform, such as Cosine, or pass complex data."
        )
    if not (gain := orthogonal_gain(W)) or data.nonneg:
        raise ValueError(
            "refit=True needs coefficients that are free of each other: an orthonormal transform, "
            "and no nonneg. For a redundant frame W, pass A @ W.H as the operator instead."
        )
    return replace(data, A=data.A @ W.H * (1 / gain))


def refitted(session: Session, data: Measurement, first: Result, floor: Any = 0.0) -> Result:
    """`first`, with x refitted on the entries whose size exceeds `floor`."""
    if first.x is None or first.status == "user_limit":
        return first
    support = np.abs(first.x) > floor
    x, second = fit_support(session, data, support)
    result = replace(
        first,
        x=x.astype(first.x.dtype),
        method=f"{first.method}; then least squares on {np.count_nonzero(support)} columns",
        chosen={**first.chosen, "support": support},
    )
    if second is None or second.status == "optimal":
        return result
    return warned(replace(result, status=second.status, message=second.message))


def fit_support(session: Session, data: Measurement, support: Array) -> tuple[Array, Result | None]:
    """The best fit that is zero off `support`, and the solve that found it if one was needed."""
    x = np.zeros(data.A.dims, complex if data.is_complex else float)
    matrix = data.real_matrix
    if not support.any():
        return x, None
    if matrix is not None and data.size * np.count_nonzero(support) <= _MOST_FACTORISED:
        x[support] = fit_columns(matrix, data.y.ravel(), support.ravel(), data.nonneg)
        return x, None
    narrow = replace(data, A=data.A @ Mask(support).H)
    result = session.quietly(
        cp.Problem(cp.Minimize(cp.sum_squares(narrow.residual(narrow.variable())))), callback=None
    )
    x[support] = result.x
    return x, result


def fit_columns(A: Any, y: Array, support: Array, nonneg: bool) -> Array:
    """The least-squares coefficients of some columns of a real matrix."""
    columns = A[:, np.flatnonzero(support)]
    columns = columns.toarray() if scipy.sparse.issparse(columns) else columns
    # At unit length, a short column is not mistaken for a dependent one.
    norms = np.linalg.norm(columns, axis=0)
    norms[norms == 0] = 1
    if nonneg:
        return scipy.optimize.nnls(columns / norms, y)[0] / norms
    return scipy.linalg.lstsq(columns / norms, y, 1e-12, lapack_driver="gelsy")[0] / norms


def refit_rows(A: Any, y: Array, path: Array, nonneg: bool) -> Array:
    """Each solution along a path, refitted on its support."""
    refits = path.copy()
    for row in refits:
        if row.any() and np.isfinite(row).all():
            row[row != 0] = fit_columns(A, y, row != 0, nonneg)
    return refits
