"""A sparse answer under a kinked loss or a side constraint is found on a few columns."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse

import sparse_recover as sr
from sparse_recover.solvers.interior import few_columns
from tests.conic import conic_optimum
from tests.dense import random_array

ROWS, COLUMNS = 50, 600
MODELS = {
    "simplex": lambda x, r: (cp.sum_squares(r), [x >= 0, cp.sum(x) == 1]),
    "caps that the first columns cannot meet": lambda x, r: (
        cp.sum_squares(r),
        [x >= 0, x <= 0.02, cp.sum(x) == 1],
    ),
    "zero sum": lambda x, r: (cp.sum_squares(r) + 20 * cp.norm1(x), [cp.sum(x) == 0]),
    "quantile": lambda x, r: (cp.sum(cp.maximum(r, -3 * r)) + 9 * cp.norm1(x), []),
    "sloped": lambda x, r: (cp.norm1(r) + 9 * cp.norm1(x) + np.cos(np.arange(COLUMNS)) @ x, []),
}


@pytest.mark.parametrize("has_intercept", [False, True])
@pytest.mark.parametrize("storage", [np.array, scipy.sparse.csr_array])
@pytest.mark.parametrize("name", MODELS)
def test_agrees_with_a_conic_solver(name, storage, has_intercept, monkeypatch):
    # A matrix small enough for the reference would otherwise be solved whole.
    monkeypatch.setattr(few_columns, "_LEAST_WORK", 0)
    A = (random_array((ROWS, COLUMNS)) + 1).clip(0)
    y, x = A[:, :5].sum(axis=1) / 3 + random_array(ROWS, seed=1), cp.Variable(COLUMNS)
    residual = storage(A) @ x - y + (cp.Variable() if has_intercept else 0)
    objective, constraints = MODELS[name](x, residual)
    problem = cp.Problem(cp.Minimize(objective), constraints)
    result = sr.solve(problem, tol=1e-6)

    assert result.status == "optimal"
    assert "growing set" in result.method or name.startswith("caps")
    assert np.count_nonzero(x.value) < 2 * ROWS
    assert all(np.max(constraint.violation()) < 1e-9 for constraint in constraints)
    assert result.value == pytest.approx(conic_optimum(problem), rel=2e-6)
