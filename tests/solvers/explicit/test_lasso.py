import cvxpy as cp
import numpy as np
import pytest
import scipy.optimize

from sparse_recover.solvers.explicit import lasso, lasso_iterates, lasso_path, working_set
from tests.solvers.explicit.problems import (
    LAYOUTS,
    assert_subgradient,
    conic_minimum,
    every_problem,
    final,
    make_problem,
    measured,
)


def solve_and_certify(problem, fraction, start=None, tolerance=1e-8):
    A, stored, y, _, weights, nonneg = problem
    weights = weights * fraction * np.abs(y @ A).max()
    x, multiplier = final(lasso_iterates(stored, y, weights, nonneg, start))
    np.testing.assert_allclose(multiplier, A @ x - y, rtol=0, atol=1e-11 * np.linalg.norm(y))
    assert_subgradient(-multiplier @ A, x, weights, nonneg, tolerance)
    return x, weights


@every_problem
def test_agrees_with_a_conic_solver(problem):
    x, weights = solve_and_certify(problem, 0.03)
    value = np.sum((problem.A @ x - problem.y) ** 2) / 2 + weights @ np.abs(x)
    expected = conic_minimum(
        problem._replace(weights=weights), loss=lambda fit: cp.sum_squares(fit - problem.y) / 2
    )
    assert value == pytest.approx(expected, rel=1e-6)


@every_problem
@pytest.mark.parametrize("fraction", [1.5, 0.5, 1e-3, 1e-7])
def test_is_optimal_at_any_weight(problem, fraction):
    solve_and_certify(problem, fraction)


@every_problem
def test_any_start_leads_to_an_optimum(problem):
    solve_and_certify(problem, 0.03, np.random.default_rng(0).standard_normal(problem.A.shape[1]))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("A", "y", "expected"),
    [
        (np.tri(3), [0, 2, 2], [0, 1.5, 0]),
        (np.eye(3), [3, -1, 0.5], [2, 0, 0]),
        (np.diag([1.0, 1000]), [3, 2000], [2, 1.999999]),
        (np.zeros((2, 3)), [1, 2], [0, 0, 0]),
        (np.zeros((300, 300)), np.ones(300), np.zeros(300)),
        (np.eye(2), [0, 0], [0, 0]),
    ],
)
def test_known_answers_with_exact_zeros(A, y, expected, layout):
    x, _ = final(lasso_iterates(layout(A), np.array(y, float), np.ones(A.shape[1]), False))
    np.testing.assert_allclose(x, expected, rtol=1e-13)


@pytest.mark.parametrize("shape", [(20, 50), (100, 600)])
@pytest.mark.parametrize(("a", "b"), [(1e-9, 1e9), (1e9, 1e-9), (1e-9, 1e-9)])
def test_units_do_not_matter(shape, a, b):
    problem = make_problem("gaussian", shape, 0)
    x, weights = solve_and_certify(problem, 0.05)
    scaled, _ = final(lasso_iterates(a * problem.A, b * problem.y, a * b * weights, False))
    np.testing.assert_allclose(scaled * a / b, x, rtol=1e-8)


@pytest.mark.parametrize("shape", [(40, 15), (400, 150)])
def test_zero_weights_give_least_squares(shape):
    A, _, y, *_ = make_problem("collinear", shape, 0)
    for nonneg, expected in (False, np.linalg.lstsq(A, y)[0]), (True, scipy.optimize.nnls(A, y)[0]):
        x, _ = final(lasso_iterates(A, y, np.zeros(shape[1]), nonneg))
        np.testing.assert_allclose(x, expected, atol=1e-8)


def test_outlasts_the_accuracy_of_the_gram_matrix():
    rng = np.random.default_rng(0)
    U, V = (np.linalg.qr(rng.standard_normal((rows, 120)))[0] for rows in (400, 120))
    A = U * np.logspace(0, -8, 120) @ V.T
    expected = rng.standard_normal(120)
    x, _ = final(lasso_iterates(A, A @ expected, np.zeros(120), False))
    np.testing.assert_allclose(x, expected, atol=1e-6)


def test_long_solves_yield_on_the_way(monkeypatch):
    for module in lasso, working_set:
        monkeypatch.setattr(module, "WORK_PER_ITERATE", 20_000)
    A, _, y, *_ = make_problem("gaussian", (80, 600), 0)
    weights = np.full(600, 1e-3 * np.abs(y @ A).max())
    iterates = list(lasso_iterates(A, y, weights, False))
    assert len(iterates) > 20
    for x, multiplier in iterates:
        np.testing.assert_allclose(multiplier, A @ x - y, atol=1e-10)
    assert_subgradient(-multiplier @ A, x, weights, False)


def test_a_path_stops_where_memory_runs_out(monkeypatch):
    monkeypatch.setattr(lasso, "MOST_ENTRIES", 110**2)
    A, _, y, *_ = make_problem("gaussian", (150, 700), 0)
    path = lasso_path(A, y, np.ones(700), np.abs(y @ A).max() * np.array([0.9, 0.01]), False)
    assert np.isfinite(path[0]).all()
    assert np.isnan(path[1]).all()


@every_problem
def test_every_point_of_a_path_is_optimal(problem):
    A, stored, y, _, weights, nonneg = problem
    lams = np.abs(y @ A).max() * np.geomspace(1, 1e-3, 15)
    for lam, x in zip(lams, lasso_path(stored, y, weights, lams, nonneg), strict=True):
        assert_subgradient((y - A @ x) @ A, x, lam * weights, nonneg)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("seed", [0, 2])
def test_a_long_path_stays_optimal_while_seldom_reading_the_matrix(monkeypatch, order, seed):
    A, _, y, _, weights, nonneg = make_problem("gaussian", (200, 5000), seed)
    passes = []
    read = working_set.WorkingSet.correlations
    monkeypatch.setattr(
        working_set.WorkingSet, "correlations", lambda *args: passes.append(1) or read(*args)
    )
    lams = np.abs(y @ A).max() * np.geomspace(1, 1e-3, 150)
    path = lasso_path(np.asarray(A, order=order), y, weights, lams, nonneg)
    for lam, x, correlations in zip(lams, path, (y - path @ A.T) @ A, strict=True):
        assert_subgradient(correlations, x, lam * weights, nonneg)
    assert len(passes) < len(lams) * 2 / 3


@pytest.mark.parametrize("name", ["gasoline", "riboflavin"])
@pytest.mark.parametrize("fraction", [0.1, 1e-3, 1e-6])
def test_measured_data(data_folder, name, fraction):
    solve_and_certify(measured(data_folder, name), fraction)


def test_published_order_of_entry_on_the_diabetes_path(data_folder):
    data = np.load(data_folder / "diabetes64.npz")
    A, y = data["X10"], data["y"] - data["y"].mean()
    lams = np.abs(y @ A).max() * np.geomspace(1.01, 1e-4, 1000)
    changes = np.diff(1 * (lasso_path(A, y, np.ones(10), lams, False) != 0), axis=0)
    points, columns = np.nonzero(changes)
    events = (columns + 1) * changes[points, columns]
    assert events.tolist() == [3, 9, 4, 7, 2, 10, 5, 8, 6, 1, -7, 7]


def test_published_tfocs_answer(data_folder):
    data = np.load(data_folder / "tfocs_l1.npz")
    A, y = data["A"] / np.linalg.norm(data["A"], axis=0), data["lasso_b"].ravel()
    lam = data["lasso_lambda"].item()
    x, misfit = final(lasso_iterates(A, y, np.full(A.shape[1], lam), False))
    assert misfit @ misfit / 2 + lam * np.abs(x).sum() == pytest.approx(6.5037690, abs=1e-6)
