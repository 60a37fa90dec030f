"""Models of a signal's differences get the interior-point method, and a conic solver's answer."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.optimize
import scipy.sparse

import sparse_recover as sr
from tests.dense import random_array

SIZE = 200
SIGNAL = sr.doppler(SIZE) + 0.1 * random_array(SIZE)
SECOND = scipy.sparse.diags_array([1.0, -2, 1], offsets=[0, 1, 2], shape=(SIZE - 2, SIZE))
SEEN = np.flatnonzero(random_array(SIZE, seed=1) > 0.5)

# Each takes x, the data and their unit.
MODELS = {
    "trend": lambda x, y, u: (cp.sum_squares(x - y) / u + 3 * cp.norm1(cp.diff(x, 2)), []),
    "cubic trend": lambda x, y, u: (cp.sum_squares(x - y) / u + 90 * cp.norm1(cp.diff(x, 4)), []),
    "trend by matrix": lambda x, y, u: (cp.sum_squares(x - y) / u + cp.norm1(SECOND @ x), []),
    "robust steps": lambda x, y, u: (cp.norm1(x - y) + 2 * cp.tv(x), []),
    "huber": lambda x, y, u: (cp.sum(cp.huber(x - y, 0.1 * u)) / u + cp.tv(x), [x >= 0]),
    "fused lasso": lambda x, y, u: (cp.sum_squares(x - y) / u + cp.tv(x) + cp.norm1(x) / 4, []),
    "quantile": lambda x, y, u: (cp.sum(cp.maximum(x - y, 3 * (y - x))) + cp.tv(x), []),
    "convex": lambda x, y, u: (cp.sum_squares(x - y) / u, [cp.diff(x, 2) >= 0]),
    "lipschitz": lambda x, y, u: (cp.norm1(x - y), [cp.abs(cp.diff(x)) <= 0.02 * u]),
    "spline": lambda x, y, u: (cp.norm1(cp.diff(x, 2)), [x[SEEN] == y[SEEN]]),
}


def build(name, unit):
    objective, constraints = MODELS[name](cp.Variable(SIZE), unit * SIGNAL, unit)
    return cp.Problem(cp.Minimize(objective), constraints)


@pytest.mark.parametrize("unit", [1e-7, 1, 1e8])
@pytest.mark.parametrize("name", MODELS)
def test_value_agrees_with_a_conic_solver_in_any_units(name, unit):
    result = sr.solve(build(name, unit), tol=1e-6)
    assert "banded" in result.method
    assert result.status == "optimal"
    assert result.value / unit == pytest.approx(build(name, 1).solve("CLARABEL"), rel=2e-6)


def test_isotonic_fit_and_its_duals_are_those_of_pooled_violators():
    x, y = cp.Variable(SIZE), np.linspace(0, 3, SIZE) + SIGNAL
    rising = cp.diff(x) >= 0
    result = sr.solve(cp.Problem(cp.Minimize(cp.sum_squares(x - y) / 2), [rising]), tol=1e-10)
    pooled = scipy.optimize.isotonic_regression(y).x
    np.testing.assert_allclose(result.x, pooled, atol=1e-5)
    np.testing.assert_allclose(rising.dual_value, np.cumsum(y - pooled)[:-1], atol=1e-5)


def test_fused_lasso_has_the_zeros_of_thresholded_steps():
    steps = sr.tv_denoise(SIGNAL, lam=0.5).x
    assert np.array_equal(sr.solve(build("fused lasso", 1)).x == 0, abs(steps) <= 1 / 8)


def test_infeasible_model_is_reported():
    x = cp.Variable(SIZE)
    problem = cp.Problem(cp.Minimize(cp.norm1(x - SIGNAL)), [cp.diff(x) >= 1, x >= 0, x <= 5])
    with pytest.warns(sr.NotOptimalWarning, match="infeasible"):
        assert sr.solve(problem).status == "infeasible"


def test_a_mean_in_a_long_signal_forms_no_dense_matrix():
    x, y = cp.Variable(200_000), random_array(200_000)
    result = sr.solve(cp.Problem(cp.Minimize(cp.sum_squares(x - y) + cp.norm1(x - cp.mean(x)))))
    assert result.status == "optimal"
    assert "banded" not in result.method


@pytest.mark.parametrize("order", [2, 3, 4])
@pytest.mark.parametrize("slope", [0, 2])
def test_a_trend_filter_returns_data_that_it_does_not_penalise(order, slope):
    y = 3.3 + slope * np.linspace(0, 1, 3000)
    x = cp.Variable(y.size)
    objective = cp.sum_squares(x - y) / 2 + 50 * cp.norm1(cp.diff(x, order))
    result = sr.solve(cp.Problem(cp.Minimize(objective)), max_iter=100)
    assert result.status == "optimal"
    np.testing.assert_allclose(result.x, y, rtol=1e-6)


@pytest.mark.parametrize("nonneg", [False, True])
@pytest.mark.parametrize("name", ["ball", "budget", "unsquared"])
def test_a_signal_under_a_constraint_is_denoised_exactly(name, nonneg):
    y, x = sr.blocks(200) + 2 + 0.3 * random_array(200), cp.Variable(200, nonneg=nonneg)
    objective, rules = {
        "ball": (2 * cp.tv(x), [cp.norm(x - y) <= 5]),
        "budget": (3 * cp.sum_squares(x - y), [cp.tv(x) <= 30]),
        "unsquared": (4 * cp.norm(x - y) + cp.tv(x), []),
    }[name]
    problem = cp.Problem(cp.Minimize(objective), rules)
    result = sr.solve(problem)
    found = [result.value, *(rule.dual_value for rule in rules)]
    assert (result.status, result.iterations) == ("optimal", 1)
    expected = [problem.solve("CLARABEL"), *(rule.dual_value for rule in rules)]
    assert found == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("nonneg", [False, True])
@pytest.mark.parametrize("option", [{"lam": 1}, {"epsilon": 1.2}])
def test_a_blurred_signal_takes_few_steps(option, nonneg):
    A = sr.Blur(500, np.hanning(9) / 4)
    y = A @ (sr.blocks(500) + 2) + 0.05 * random_array(500)
    result = sr.tv_recover(A, y, nonneg=nonneg, max_iter=120, **option)
    assert result.status == "optimal"
    assert result.value == pytest.approx(result.problem.solve("CLARABEL"), rel=1e-4)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
@pytest.mark.parametrize("radius", [2, 5])
def test_a_trend_within_a_noise_ball(radius, unit):
    def model(unit):
        x, y = cp.Variable(200), unit * (sr.heavisine(200) + 0.3 * random_array(200))
        near = cp.norm(x[::2] - y[::2]) <= unit * radius
        return cp.Problem(cp.Minimize(cp.norm1(cp.diff(x, 2))), [near]), near

    (problem, near), (reference, rule) = model(unit), model(1)
    result = sr.solve(problem, max_iter=40)
    assert result.status == "optimal"
    assert result.value / unit == pytest.approx(reference.solve("CLARABEL"), rel=1e-4)
    assert near.dual_value == pytest.approx(rule.dual_value, rel=1e-2)
