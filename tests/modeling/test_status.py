"""Infeasible, unbounded and degenerate models get their status."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.optimize
import scipy.sparse.linalg

import sparse_recover as sr
from tests.plans import products_only, solve_short


@pytest.mark.parametrize("wrap", [sr.operator, products_only])
def test_nearly_feasible_point_is_not_the_answer(wrap):
    x = cp.Variable(2)
    problem = cp.Problem(cp.Minimize(cp.norm1(x)), [wrap(np.diag([1, 1e-6])) @ x == [1, 5e-6]])
    np.testing.assert_allclose(sr.solve(problem).x, [1, 5], rtol=1e-3)


@pytest.mark.parametrize("solver", ["auto", "matrix-free", "SCS", "ECOS"])
@pytest.mark.parametrize("wrap", [sr.operator, products_only])
def test_inconsistent_data_give_the_least_residual(wrap, solver):
    x = cp.Variable(2)
    problem = cp.Problem(cp.Minimize(cp.norm1(x)), [wrap(np.ones((2, 2))) @ x == [1, 2]])
    result = solve_short(problem, solver=solver)
    assert (result.status, result.value, result.x, x.value) == ("infeasible", np.inf, None, None)
    assert "0.7071" in result.message


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
@pytest.mark.parametrize(
    "contradiction",
    [
        lambda x, s: [x >= s, x <= 0.5 * s],
        lambda x, s: [cp.norm(x) <= -s],
        lambda x, s: [x >= 0, cp.sum(x) == -s],
        lambda x, s: [cp.norm1(x) <= s, cp.norm(sr.Cosine(5) @ x - s) <= s],
        lambda x, s: [cp.abs(sr.Wavelet(5, "haar") @ x) <= s, x >= 3 * s],
    ],
)
def test_contradictions_are_infeasible(contradiction, unit):
    x = cp.Variable(5)
    result = solve_short(cp.Problem(cp.Minimize(sr.tv(x)), contradiction(x, unit)))
    assert result.status == "infeasible"
    assert result.iterations < 2000


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
@pytest.mark.parametrize(
    "model",
    [
        lambda x, s: (cp.sum(x), []),
        lambda x, s: (cp.norm1(x) + 2 * x[0], [x <= s]),
        lambda x, s: (sr.tv(x) - cp.sum(x), [x >= 0]),
        lambda x, s: (cp.sum_squares(x[1:] - s) / s + x[0], []),
    ],
)
def test_descent_without_end_is_unbounded(model, unit):
    objective, constraints = model(cp.Variable(5), unit)
    result = solve_short(cp.Problem(cp.Minimize(objective), constraints))
    assert (result.status, result.value) == ("unbounded", -np.inf)
    assert result.iterations < 2000


@pytest.mark.parametrize("A", [sr.Cosine(8, np.arange(8) < 3), 0 * sr.Cosine(8), np.zeros((3, 8))])
@pytest.mark.parametrize("level", [0, 1])
def test_zero_data_and_zero_operators_end_cleanly(A, level):
    x, y = cp.Variable(8), np.full(A.shape[0], level)
    for penalty in (cp.norm1(x), sr.tv(x), 0):
        result = sr.solve(cp.Problem(cp.Minimize(cp.sum_squares(A @ x - y) + 9 * penalty)))
        assert result.status == "optimal"
        assert result.value <= y @ y + 1e-12


def test_an_optimum_of_zero_ends_cleanly():
    A, x = sr.Fourier((80, 80), sr.uniform_mask((80, 80), 0.2)), cp.Variable((80, 80))
    result = sr.solve(cp.Problem(cp.Minimize(sr.tv(x)), [A @ x == A @ np.full((80, 80), 3)]))
    np.testing.assert_allclose(result.x, 3)


@pytest.mark.parametrize(
    "bound",
    [
        lambda x: cp.Parameter(nonneg=True, value=0) * cp.norm1(x) <= 1,
        lambda x: cp.norm(x, "fro") <= np.inf,
        lambda x: cp.abs(x) <= np.inf,
    ],
)
def test_a_constraint_that_always_holds_is_idle(bound):
    x, y = cp.Variable((2, 3)), np.arange(6.0).reshape(2, 3)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(x - y) + cp.sum_squares(x)), [bound(x)])
    assert sr.solve(problem, tol=1e-10).x == pytest.approx(y / 2, abs=1e-4)
    assert not np.any(problem.constraints[0].dual_value)


def test_no_weight_can_meet_a_negative_bound():
    x, weight = cp.Variable(3), cp.Parameter(nonneg=True, value=0)
    with pytest.warns(sr.NotOptimalWarning):
        result = sr.solve(cp.Problem(cp.Minimize(cp.norm1(x)), [weight * cp.norm1(x) <= -1]))
    assert result.status == "infeasible"


@pytest.mark.parametrize("size", [cp.abs, lambda x: cp.norm(x, axis=0)])
@pytest.mark.parametrize("turn", [1, 1j])
def test_an_infinite_bound_leaves_its_entry_free(size, turn):
    x, y = cp.Variable((2, 3), complex=turn == 1j), np.array([[3.0, 3, 3], [0, 0, 0]])
    bound = size(x) <= np.array([0.5, np.inf, 0.2])
    result = sr.solve(cp.Problem(cp.Minimize(cp.sum_squares(x - turn * y)), [bound]), tol=1e-8)
    assert result.x[0] / turn == pytest.approx([0.5, 3, 0.2], abs=1e-3)
    assert np.atleast_2d(bound.dual_value)[0] == pytest.approx([5, 0, 5.6], abs=1e-2)


@pytest.mark.parametrize("slope", [0, 0.1, 1e-3])
def test_running_off_along_an_unseen_entry_does_not_hide_infeasibility(slope):
    A, x = sr.Mask(np.arange(20) % 3 > 0), cp.Variable(20)
    falling = -np.arange(1.0, A.shape[0] + 1)
    objective = slope * cp.sum(x) + 0.02 * cp.sum(cp.pos(x))
    constraints = [cp.norm(A @ x - falling) <= 1, cp.diff(x) >= 0]
    assert solve_short(cp.Problem(cp.Minimize(objective), constraints)).status == "infeasible"


@pytest.mark.parametrize("formulation", [sr.basis_pursuit, sr.tv_recover])
@pytest.mark.parametrize(
    "A", [sr.Blur((24, 24), np.ones((3, 3)) / 9), sr.Radon((24, 24), degrees=range(0, 180, 20))]
)
def test_a_ball_that_only_the_signs_put_out_of_reach_is_infeasible(A, formulation):
    y = A @ (sr.shepp_logan(24) - 0.03)
    least = scipy.optimize.nnls(A.todense(), y.ravel())[1]
    with pytest.warns(sr.NotOptimalWarning):
        result = formulation(A, y, epsilon=0.9 * least, nonneg=True, max_iter=1400)
    assert result.status == "infeasible"
    assert formulation(A, y, epsilon=1.1 * least, nonneg=True).status == "optimal"


def test_an_objective_of_zero_is_optimal_whatever_is_left_free():
    B, x = sr.Blur((64, 64), np.outer(*[np.hanning(11)[1:-1] / 5] * 2)), cp.Variable((64, 64))
    near = cp.norm(B @ x - B @ np.pad(np.ones((20, 30)), [(22, 22), (17, 17)]), "fro") <= 4
    result = sr.solve(cp.Problem(cp.Minimize(cp.norm1(x[:2])), [near]))
    assert (result.status, result.value) == ("optimal", 0)
