import numpy as np
import pytest

from sparse_recover.solvers.explicit import dantzig, dantzig_iterates, dantzig_path, working_set
from tests.solvers.explicit.problems import (
    LAYOUTS,
    assert_subgradient,
    conic_minimum,
    every_problem,
    final,
    make_problem,
    measured,
)


def bounds_at(problem, fraction):
    """Bounds in proportion to the columns' norms; at 1, zero is just feasible."""
    norms = np.linalg.norm(problem.A, axis=0)
    return fraction * norms * np.max(np.abs(problem.y @ problem.A)[norms > 0] / norms[norms > 0])


def linear_program(problem, bounds, solver="HIGHS"):
    def constraints(fit):
        correlations = (fit - problem.y) @ problem.A
        return [correlations <= bounds, -bounds <= correlations]

    return conic_minimum(problem, constraints=constraints, solver=solver)


def assert_feasible(problem, bounds, x):
    slack = bounds_at(problem, 1e-11) + 1e-9 * bounds
    assert (np.abs((problem.A @ x - problem.y) @ problem.A) <= bounds + slack).all()


def solve_and_certify(problem, bounds, start=None):
    """The optimal value, once feasibility and a zero duality gap are confirmed."""
    A, stored, y, _, weights, nonneg = problem
    x, u = final(dantzig_iterates(stored, y, bounds, weights, nonneg, start))
    assert_feasible(problem, bounds, x)
    assert_subgradient(-(A @ u) @ A, x, weights, nonneg, tolerance=1e-7)
    value = weights @ np.abs(x)
    assert value == pytest.approx(-(A @ u) @ y - bounds @ np.abs(u), rel=1e-8)
    return value


def feasible(problem):
    """Without noise, a sign constraint cannot conflict with the bounds."""
    return problem._replace(y=problem.clean) if problem.nonneg else problem


@every_problem
def test_agrees_with_a_linear_program(problem):
    problem = feasible(problem)
    bounds = bounds_at(problem, 0.1)
    expected = linear_program(problem, bounds)
    assert solve_and_certify(problem, bounds) == pytest.approx(expected, rel=1e-7, abs=1e-12)


@every_problem
@pytest.mark.parametrize("fraction", [1.5, 0.6, 1e-2, 1e-5, 0])
def test_is_optimal_at_any_bound(problem, fraction):
    problem = feasible(problem)
    solve_and_certify(problem, bounds_at(problem, fraction))


@every_problem
def test_one_whole_number_as_the_bound_makes_ties(problem):
    size = problem.A.shape[1]
    solve_and_certify(feasible(problem), np.full(size, 2.0), start=np.arange(size) % 7 - 1.0)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("a", "b"), [(1, 1), (1e-9, 1e9), (1e9, 1e-9), (1e9, 1e9)])
def test_known_answer_in_any_units(layout, a, b):
    A, y = np.array([[-1.0, 2, -1], [0, 1, 0], [-2, -2, 2]]), np.array([2.0, 3, 0])
    x, _ = final(dantzig_iterates(layout(a * A), b * y, np.full(3, a * b), np.ones(3), False))
    np.testing.assert_allclose(x * a / b, [-0.6, 0.8, 0], rtol=1e-13)


@pytest.mark.parametrize(("A", "y"), [(np.zeros((2, 2)), np.ones(2)), (np.eye(2), np.zeros(2))])
def test_nothing_to_explain(A, y):
    x, u = final(dantzig_iterates(A, y, np.zeros(2), np.ones(2), False))
    assert not x.any()
    assert not u.any()


@every_problem
def test_every_point_of_a_path_is_optimal(problem):
    problem = feasible(problem)._replace(weights=np.ones(problem.A.shape[1]))
    bounds, scales = bounds_at(problem, 1), np.geomspace(1, 1e-2, 8)
    path = dantzig_path(problem.stored, problem.y, bounds, scales, problem.nonneg)
    for scale, x in zip(scales, path, strict=True):
        assert_feasible(problem, scale * bounds, x)
        assert np.abs(x).sum() == pytest.approx(solve_and_certify(problem, scale * bounds))


@pytest.mark.parametrize("seed", range(3))
def test_a_path_ends_exactly_where_the_signs_cannot_be_met(seed):
    problem = make_problem("gaussian", (60, 70), 3 * seed)
    problem = problem._replace(weights=np.ones(70), nonneg=True)
    bounds, scales = bounds_at(problem, 1), np.geomspace(0.9, 0.05, 8)
    values = dantzig_path(problem.A, problem.y, bounds, scales, True).sum(axis=1)
    expected = np.array([linear_program(problem, scale * bounds) for scale in scales])
    assert np.isfinite(expected[0])
    assert np.isinf(expected[-1])
    np.testing.assert_allclose(values, np.where(np.isinf(expected), np.nan, expected), rtol=1e-7)


def test_long_solves_yield_on_the_way(monkeypatch):
    for module in dantzig, working_set:
        monkeypatch.setattr(module, "WORK_PER_ITERATE", 20_000)
    problem = make_problem("gaussian", (50, 200), 0)
    bounds = bounds_at(problem, 0.02)
    assert len(list(dantzig_iterates(problem.A, problem.y, bounds, problem.weights, False))) > 20
    solve_and_certify(problem, bounds)


@pytest.mark.parametrize("name", ["gasoline", "riboflavin"])
def test_measured_data(data_folder, name):
    problem = measured(data_folder, name)
    for fraction in 1e-2, 1e-4:
        solve_and_certify(problem, bounds_at(problem, fraction))
    bounds = bounds_at(problem, 0.05)
    # HiGHS takes most of a minute on riboflavin.
    expected = linear_program(problem, bounds, "ECOS")
    assert solve_and_certify(problem, bounds) == pytest.approx(expected, rel=1e-6)
