"""Mistaken models and options are named, at the caller's line."""

import cvxpy as cp
import numpy as np
import pytest

import sparse_recover as sr
from tests.dense import random_array


@pytest.mark.parametrize("order", [2, 1, "inf"])
def test_operator_norms_are_refused(order):
    X = cp.Variable((3, 4))
    with pytest.raises(ValueError, match=r'cp.norm\(R, "fro"\).*problem.solve\(\)'):
        sr.solve(cp.Problem(cp.Minimize(cp.sum(cp.exp(X))), [cp.norm(X - 1, order) <= 1]))


@pytest.mark.parametrize("shape", [(4, 1), (1, 4)])
@pytest.mark.parametrize("order", [2, 1, "inf"])
def test_norms_of_one_row_or_column_keep_their_meaning(shape, order):
    X = cp.Variable(shape)
    problem = cp.Problem(cp.Minimize(cp.norm(X, order) + cp.sum_squares(X - random_array(shape))))
    value = sr.solve(problem, solver="matrix-free").value
    assert value == pytest.approx(problem.solve("CLARABEL"), rel=1e-4)


@pytest.mark.parametrize(
    ("objective", "options", "error", "message"),
    [
        (lambda x: cp.norm1(x - np.nan), {}, ValueError, "NaN"),
        (lambda x: -cp.norm1(x), {}, cp.error.DCPError, "sign of each weight"),
        (lambda x: cp.norm1(x - cp.Parameter(name="b")), {}, cp.error.ParameterError, "b has no"),
        (cp.norm1, {"tol": 0}, ValueError, "tol must be"),
        (cp.norm1, {"max_iter": 0.5}, ValueError, "max_iter must be"),
        (cp.norm1, {"solver": "fista"}, ValueError, "solver must be"),
    ],
)
def test_bad_models_and_options_are_named(objective, options, error, message):
    with pytest.raises(error, match=message):
        sr.solve(cp.Problem(cp.Minimize(objective(cp.Variable(3)))), **options)


@pytest.mark.parametrize(
    "call",
    [
        lambda A, y: sr.tv_denoise(A, lam=1).problem.solve(method="sparse_recover", time_limit=0),
        lambda A, y: sr.best_subset(A, y, k=2, method="omp"),
        lambda A, y: sr.tv_denoise(A, lam=1, max_iter=1),
    ],
)
def test_warnings_point_at_the_caller(call):
    A = np.random.default_rng(0).standard_normal((20, 40))
    with pytest.warns(sr.NotOptimalWarning) as caught:
        call(A, A[:, :9].sum(axis=1))
    assert [warning.filename for warning in caught] == [__file__]


def test_the_root_of_squares_is_refused_with_its_convex_spelling():
    x = cp.Variable((2, 5))
    with pytest.raises(cp.error.DCPError, match=r"cp\.norm"):
        sr.solve(cp.Problem(cp.Minimize(cp.sum(cp.sqrt(x[0] ** 2 + x[1] ** 2)))))
