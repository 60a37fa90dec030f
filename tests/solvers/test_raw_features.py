"""Regressions on features as they come: uncentred, and each in its own units."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.optimize
import scipy.sparse

import sparse_recover as sr
from tests.dense import random_array

X = random_array((60, 6))
Y = X @ [1, 2, 0, 0, -1, 0] + 0.3 * random_array(60, seed=1)
LOSSES = {
    "squares": cp.sum_squares,
    "weighted": lambda r: cp.sum_squares(cp.multiply(np.arange(60) / 30, r)),
    "root": lambda r: 5 * cp.norm(r),
    "huber": lambda r: cp.sum(cp.huber(r, 0.5)),
    "absolute": cp.norm1,
    "outliers": lambda r: cp.sum_squares(r + (e := cp.Variable(60))) + cp.norm1(e),
}


def with_intercept(loss, features, y, gain=1):
    x, b = cp.Variable(6), cp.Variable()
    return cp.Problem(cp.Minimize(loss(features @ x + gain * b - y) + 3 * cp.norm1(x)))


@pytest.mark.parametrize("solver", ["auto", "ECOS"])
@pytest.mark.parametrize("level", [0, 1e8])
@pytest.mark.parametrize("name", LOSSES)
def test_an_intercept_takes_up_any_means(name, level, solver):
    y, means = Y - Y.mean(), level * np.array([1, 0, 0.01, 0, -1e-5, 0])
    result = sr.solve(with_intercept(LOSSES[name], X + means, y + level, -2), solver=solver)
    assert result.status == "optimal"
    expected = with_intercept(LOSSES[name], X, y).solve("CLARABEL")
    assert result.value == pytest.approx(expected, rel=1e-4)


def test_each_output_has_its_own_intercept_and_a_ball_its_dual():
    B, b = cp.Variable((6, 2)), cp.Variable((1, 2))
    fits = cp.norm((X + 7) @ B + np.ones((60, 1)) @ b - np.c_[Y, 9 - Y[::-1]], "fro") <= 20
    problem = cp.Problem(cp.Minimize(cp.mixed_norm(B, 2, 1)), [fits])
    result = sr.solve(problem, tol=1e-7)
    assert "centred" in result.method
    found = result.value, fits.dual_value, *b.value.flat
    expected = problem.solve("CLARABEL"), fits.dual_value, *b.value.flat
    assert found == pytest.approx(expected, rel=2e-3)


def test_a_sweep_with_an_intercept_starts_warm():
    x, b, lam = cp.Variable(6), cp.Variable(), cp.Parameter(nonneg=True)
    loss = cp.sum(cp.huber((X + 50) @ x + b - Y, 0.5))
    problem = cp.Problem(cp.Minimize(loss + lam * cp.norm1(x)))
    for lam.value in 10, 3, 1:
        assert sr.solve(problem).value == pytest.approx(problem.solve("CLARABEL"), rel=1e-4)


@pytest.mark.parametrize("total", [cp.norm1, cp.sum])
def test_a_short_column_is_not_overlooked_under_signs_and_a_budget(total):
    A, x = np.array([[1e5, 0], [0, 1], [0, 0]]), cp.Variable(2, nonneg=True)
    result = sr.solve(cp.Problem(cp.Minimize(cp.sum_squares(A @ x - 1)), [total(x) <= 1]))
    assert result.status == "optimal"
    assert result.value == pytest.approx(1, rel=1e-4)


def test_a_limit_leaves_the_best_answer_of_any_method():
    A, x = X * [1e9, 1, 1, 1e4, 1, 1] + [1e12, 0, 0, 0, 0, 0], cp.Variable(6)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(A @ x - Y)), [cp.norm1(x) <= 1.5])
    with pytest.warns(sr.NotOptimalWarning):
        result = sr.solve(problem, tol=1e-13, max_iter=50)
    assert result.value == pytest.approx(min(check.value for check in result.history), rel=1e-6)


def test_a_negative_target_is_infeasible_for_a_non_negative_pursuit():
    with pytest.warns(sr.NotOptimalWarning):
        result = sr.basis_pursuit(1e3 + X[:7, :1], -1e3 - X[:7, 0], nonneg=True)
    assert result.status == "infeasible"


def test_unsorted_sparse_indices_are_read_right_and_left_alone():
    A = scipy.sparse.csc_array(X) + 1j * scipy.sparse.csc_array(X)[::-1]
    before, x = A.indices.copy(), cp.Variable(6, complex=True)
    assert not A.has_canonical_format
    expected = sr.lasso(A.toarray(), Y, 1.0, tol=1e-8).value
    by_hand = cp.Problem(cp.Minimize(cp.square(cp.norm(A @ x - Y)) / 2 + cp.norm1(x)))
    assert sr.solve(by_hand).value == pytest.approx(expected, rel=1e-4)
    np.testing.assert_allclose(sr.column_norms(A), np.linalg.norm(A.toarray(), axis=0))
    np.testing.assert_array_equal(A.indices, before)


@pytest.mark.parametrize("solver", ["SCS", "CLARABEL"])
def test_a_penalised_short_column_does_not_upset_a_conic_solver(solver):
    x = cp.Variable(6)
    problem = cp.Problem(cp.Minimize(cp.norm1(X * [1e-12, 1, 1, 1, 1, 1] @ x - Y) + cp.norm1(x)))
    result = sr.solve(problem, solver=solver, max_iter=200)
    assert result.status == "optimal"
    assert result.value == pytest.approx(problem.solve("HIGHS"), rel=1e-4)


def test_a_fit_of_every_entry_beside_a_wide_matrix():
    x = cp.Variable(60)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(x - Y) + cp.norm1(X.T @ x) + cp.norm1(x)))
    result = sr.solve(problem, solver="matrix-free", max_iter=500)
    assert result.value == pytest.approx(problem.solve("CLARABEL"), rel=1e-4)


@pytest.mark.parametrize("sign", [{}, {"nonneg": True}])
@pytest.mark.parametrize("name", [*LOSSES, "quantile"])
def test_a_free_slope_on_a_timestamp(name, sign):
    loss = LOSSES.get(name, lambda r: cp.sum(0.3 * cp.pos(r)) + cp.sum(0.7 * cp.pos(-r)))
    hours = np.linspace(-12, 12, 60)

    def with_drift(time):
        drift = time * cp.Variable(**sign)
        return with_intercept(lambda r: loss(r + drift), X, Y + hours / 4)

    result = sr.solve(with_drift(1.7e9 + 3600 * hours))
    assert result.status == "optimal"
    assert result.value == pytest.approx(with_drift(hours).solve("CLARABEL"), rel=1e-4)


@pytest.mark.parametrize("loss", [cp.sum_squares, cp.norm1])
@pytest.mark.parametrize("complex_level", [True, False])
@pytest.mark.parametrize("gain", [1, 1 + 2j])
def test_a_rising_slope_on_a_timestamp_in_complex_data(gain, complex_level, loss):
    hours, A = np.linspace(-12, 12, 60), random_array((60, 6), complex=True)

    def with_drift(time):
        x, level = cp.Variable(6, complex=True), cp.Variable(complex=complex_level)
        drift = gain * (level + time * cp.Variable(nonneg=True))
        return cp.Problem(cp.Minimize(loss(A @ x + drift - gain * (Y + hours)) + cp.norm1(x)))

    result = sr.solve(with_drift(1.7e9 + 3600 * hours))
    assert result.status == "optimal"
    assert result.value == pytest.approx(with_drift(hours).solve("CLARABEL"), rel=1e-4)


def test_an_answer_that_cancels_past_double_precision_is_not_called_optimal():
    A = np.round(4 * X) + 2.0**46 * np.eye(6)[0]
    with pytest.warns(sr.NotOptimalWarning, match="cancel"):
        result = sr.solve(with_intercept(cp.sum_squares, A, Y), tol=1e-6)
    assert result.status == "optimal_inaccurate"


@pytest.mark.parametrize("weights", [(1, 1, 1), (1, 2, 3)])
def test_fits_in_a_loop_with_their_own_units(weights):
    A, y, x = (
        random_array((3, 8, 4)),
        random_array((3, 8), seed=1),
        cp.Variable((3, 4), nonneg=True),
    )
    fits = (w * cp.sum_squares(1e-3**k * A[k] @ x[k] - y[k]) for k, w in enumerate(weights))
    result = sr.solve(cp.Problem(cp.Minimize(sum(fits))))
    expected = sum(w * scipy.optimize.nnls(A[k], y[k])[1] ** 2 for k, w in enumerate(weights))
    assert result.value == pytest.approx(expected, rel=1e-4)
