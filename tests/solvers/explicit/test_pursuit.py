import cvxpy as cp
import numpy as np
import pytest
import scipy.optimize

import sparse_recover as sr
from sparse_recover.solvers.explicit import pursuit_iterates
from tests.solvers.explicit.problems import (
    LAYOUTS,
    assert_subgradient,
    conic_minimum,
    every_problem,
    final,
    make_problem,
    measured,
)

M = np.array([[1.0, 0, 1], [0, 1, 1]])


def pursue(A, y, radius=0.0, nonneg=False):
    return final(pursuit_iterates(A, np.array(y, float), radius, np.ones(A.shape[1]), nonneg))[0]


def solve_and_certify(problem, y, radius):
    """The optimal value, once feasibility and a zero duality gap are confirmed."""
    A, stored, _, _, weights, nonneg = problem
    x, multiplier = final(pursuit_iterates(stored, y, radius, weights, nonneg))
    assert np.linalg.norm(A @ x - y) <= radius + 1e-12 * np.linalg.norm(y)
    assert_subgradient(-multiplier @ A, x, weights, nonneg)
    value = weights @ np.abs(x)
    assert value == pytest.approx(-multiplier @ y - radius * np.linalg.norm(multiplier), rel=1e-9)
    return value


@every_problem
def test_equality_agrees_with_a_linear_program(problem):
    y = problem.clean
    expected = conic_minimum(problem, constraints=lambda fit: [fit == y], solver="HIGHS")
    assert solve_and_certify(problem, y, 0.0) == pytest.approx(expected, rel=1e-7)


@every_problem
def test_ball_agrees_with_a_conic_solver(problem):
    y = problem.y
    radius = 1.01 * np.linalg.norm(y - problem.clean)
    expected = conic_minimum(problem, constraints=lambda fit: [cp.norm(fit - y) <= radius])
    assert solve_and_certify(problem, y, radius) == pytest.approx(expected, rel=1e-6, abs=1e-7)


@every_problem
@pytest.mark.parametrize("fraction", [1e-7, 0.02, 0.9, 1.0])
def test_is_optimal_at_any_radius(problem, fraction):
    solve_and_certify(problem, problem.clean, fraction * np.linalg.norm(problem.clean))


@every_problem
def test_noisy_data_are_fitted_as_well_as_they_can_be(problem):
    A, stored, y, _, weights, nonneg = problem
    x, _ = final(pursuit_iterates(stored, y, 0.0, weights, nonneg))
    best = scipy.optimize.nnls(A, y)[0] if nonneg else np.linalg.lstsq(A, y)[0]
    np.testing.assert_allclose(A @ x, A @ best, rtol=0, atol=1e-9 * np.linalg.norm(y))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("scale", [1e-9, 1e-5, 1, 1e9])
def test_known_answers_in_any_units(layout, scale):
    np.testing.assert_allclose(pursue(layout(M), [scale, scale]), [0, 0, scale], rtol=1e-14)
    x = pursue(layout(np.eye(2)), [3 * scale, 4 * scale], scale * np.sqrt(2))
    np.testing.assert_allclose(x, [2 * scale, 3 * scale], rtol=1e-14)


def test_inconsistent_data_end_at_the_least_residual():
    A = np.ones((2, 2))
    assert np.linalg.norm(A @ pursue(A, [1, 2]) - [1, 2]) == pytest.approx(np.sqrt(0.5))
    assert not pursue(np.zeros((2, 2)), [1, 2]).any()
    assert not pursue(np.eye(2), [-1, -2], nonneg=True).any()


def test_a_nearly_feasible_point_is_not_enough():
    np.testing.assert_allclose(pursue(np.diag([1, 1e-6]), [1, 5e-6]), [1, 5], rtol=1e-12)
    A = np.array([[1, 1], [1, 1 + 2.0**-30]])
    np.testing.assert_allclose(pursue(A, A @ [3, -2]), [3, -2], rtol=1e-5)


@pytest.mark.parametrize("shape", [(64, 200), (150, 500)])
@pytest.mark.parametrize("decades", [0, 7])
def test_recovers_exactly_whatever_the_units_of_each_row(shape, decades):
    rng = np.random.default_rng(0)
    A = rng.standard_normal(shape) * np.logspace(0, -decades, shape[0])[:, None]
    expected = np.zeros(shape[1])
    expected[:10] = rng.standard_normal(10) * np.logspace(0, -5, 10)
    np.testing.assert_allclose(pursue(A, A @ expected), expected, rtol=1e-7)


@pytest.mark.parametrize("shape", [(40, 120), (120, 400)])
def test_the_slightest_noise_fills_the_basis(shape):
    problem = make_problem("gaussian", shape, 0)
    y = problem.A[:, :5].sum(axis=1).astype(np.float32).astype(float)
    solve_and_certify(problem, y, 0.0)
    assert np.count_nonzero(pursue(problem.A, y)) == shape[0]


@pytest.mark.parametrize("name", ["gasoline", "riboflavin"])
@pytest.mark.parametrize("fraction", [0, 0.05])
def test_measured_data(data_folder, name, fraction):
    problem = measured(data_folder, name)
    solve_and_certify(problem, problem.y, fraction * np.linalg.norm(problem.y))


@pytest.mark.parametrize(
    ("name", "expected"), [("bp", 85.4106689), ("bp_nonneg", 153.7303556), ("bpdn", 83.0555860)]
)
def test_published_tfocs_answers(data_folder, name, expected):
    data = np.load(data_folder / "tfocs_l1.npz")
    radius = data["bpdn_EPS"].item() if name == "bpdn" else 0.0
    x = pursue(data["A"], data[f"{name}_b"].ravel(), radius, nonneg=name == "bp_nonneg")
    assert np.abs(x).sum() == pytest.approx(expected, abs=1e-6)


def test_a_long_exact_solve_is_not_polished_before_its_zeros_are_found(monkeypatch):
    monkeypatch.setattr("sparse_recover.solvers.explicit.working_set.WORK_PER_ITERATE", 1)
    rng = np.random.default_rng(0)
    A, x = rng.standard_normal((60, 150)), np.append(10.0 ** -np.arange(8), np.zeros(142))
    np.testing.assert_array_equal(sr.basis_pursuit(A, A @ x).x != 0, x != 0)
