"""Piecewise linear models on dense matrices get the interior-point method."""

import cvxpy as cp
import numpy as np
import pytest

import sparse_recover as sr
from tests.dense import random_array

# Each takes the prediction, the data and the coefficients.
MODELS = {
    "absolute": lambda p, y, x: (cp.norm1(p - y) + 3 * cp.norm1(x), []),
    "quantile": lambda p, y, x: (cp.sum(cp.pos(p - y) + 4 * cp.neg(p - y)) + 6 * cp.norm1(x), []),
    "hinge": lambda p, y, x: (
        cp.sum(cp.pos(abs(y).mean() - cp.multiply(np.sign(y), p))) + 3 * cp.norm1(x),
        [],
    ),
    "largest": lambda p, y, x: (cp.norm_inf(p - y) + cp.norm1(x) / 9, []),
    "tube": lambda p, y, x: (cp.norm1(x), [cp.abs(p - y) <= 0.6 * abs(y).max()]),
    "simplex": lambda p, y, x: (cp.norm1(p - y), [x >= 0, cp.sum(x) == abs(y).mean()]),
    "fused": lambda p, y, x: (cp.norm1(p - y) + 3 * cp.norm1(x) + cp.norm1(cp.diff(x)), []),
}


def clarabel(problem):
    return problem.solve("CLARABEL", tol_gap_abs=1e-10, tol_gap_rel=1e-10, tol_feas=1e-10)


def build(name, shape, unit=1.0, columns=1.0):
    A, x = random_array(shape) + 2, cp.Variable(shape[1])
    y = A[:, :4] @ [2, -1, 1, -2] + random_array(shape[0], seed=1) ** 3 / 4
    objective, constraints = MODELS[name](A * columns @ x + cp.Variable(), unit * y, x)
    return cp.Problem(cp.Minimize(objective), constraints), x


@pytest.mark.parametrize("unit", [1e-7, 1, 1e8])
@pytest.mark.parametrize("shape", [(30, 70), (90, 12)])
@pytest.mark.parametrize("name", MODELS)
def test_value_and_support_agree_with_a_conic_solver_in_any_units(name, shape, unit):
    (problem, x), (reference, expected) = build(name, shape, unit), build(name, shape)
    result = sr.solve(problem, tol=1e-7, max_iter=40)
    assert "dense linear steps" in result.method
    assert result.value / unit == pytest.approx(clarabel(reference), rel=2e-7)
    np.testing.assert_array_equal(x.value != 0, abs(expected.value) > 1e-6)


@pytest.mark.parametrize("name", ["absolute", "quantile", "tube"])
def test_columns_may_have_their_own_units(name):
    problem, _ = build(name, (60, 25), columns=np.geomspace(1e-3, 1e3, 25))
    assert sr.solve(problem, max_iter=60).value == pytest.approx(clarabel(problem), rel=1e-4)


def test_duals_of_two_sided_bounds():
    A, y, x = random_array((20, 40)), random_array(20, seed=1), cp.Variable(40)
    bounds = [A @ x <= y + 0.2, A @ x >= y - 0.1]
    problem = cp.Problem(cp.Minimize(cp.norm1(x)), bounds)
    sr.solve(problem, tol=1e-8)
    duals = [bound.dual_value for bound in bounds]
    clarabel(problem)
    np.testing.assert_allclose(duals, [bound.dual_value for bound in bounds], atol=1e-6)


def test_a_tube_too_narrow_is_infeasible():
    A, x = random_array((60, 5)), cp.Variable(5)
    problem = cp.Problem(
        cp.Minimize(cp.norm1(x)), [cp.abs(A @ x - random_array(60, seed=1)) <= 0.1]
    )
    with pytest.warns(sr.NotOptimalWarning):
        assert sr.solve(problem).status == "infeasible"
