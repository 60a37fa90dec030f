"""A slope along a direction that no penalty sees carries the answer to a bound, or without end."""

import cvxpy as cp
import numpy as np
import pytest

import sparse_recover as sr
from sparse_recover.modeling.solving import solve_quietly
from tests.dense import random_array

SIDE = 16
IMAGE = np.pad(np.ones((6, 8)), [(4, 6), (3, 5)]) + 0.1 * random_array((SIDE, SIDE))
GRADIENT, MASK = sr.Gradient(IMAGE.shape), sr.uniform_mask(IMAGE.shape, 0.5)
TALL = random_array((400, 100))


def from_gradients(x):
    return cp.sum_squares(GRADIENT @ x - GRADIENT @ IMAGE) + 0.1 * sr.tv(x)


def denoising(x, level=0):
    return cp.sum_squares(x + level - IMAGE) + 0.2 * sr.tv(x)


def twice_a_column(x):
    return np.c_[TALL, TALL[:, 0]] @ x[:101] - random_array(400, seed=1)


def two_targets(x):
    return cp.sum_squares(TALL[:12, :60] @ x[:60] - 1) + cp.sum_squares(x[:3]) + cp.norm1(x[:3] - 1)


def endless_models(slope):
    x, t, v = cp.Variable(IMAGE.shape), cp.Variable(), cp.Variable(400)
    return {
        "constant": (from_gradients(x) - slope * cp.sum(x), [x >= 0]),
        "shared constant": (denoising(x, t) + slope * t, []),
        "ball": (sr.tv(x) + slope * t, [cp.norm(x + t - IMAGE, "fro") <= 1.6]),
        "unseen": (cp.sum_squares(x[MASK] - IMAGE[MASK]) - slope * cp.sum(x), [x >= 0]),
        "in no term": (denoising(x) - slope * t, []),
        "ceiling": (denoising(x) - slope * t, [x <= t]),
        "inside the signs": (two_targets(v) - slope * cp.sum(v[:60]), [v[:60] >= 0]),
        "beside a far bound": (two_targets(v) - slope * cp.sum(v[:60]), [v[:60] >= -1e6]),
        "squares": (cp.sum_squares(twice_a_column(v)) + slope * v[0], [v[1:5] >= -1]),
        "absolute values": (cp.norm1(twice_a_column(v)) + slope * v[0], []),
    }


@pytest.mark.parametrize("slope", [1e-3, 1e-7])
@pytest.mark.parametrize("name", endless_models(1))
def test_a_faint_slope_that_nothing_holds_is_unbounded(name, slope):
    objective, constraints = endless_models(slope)[name]
    with pytest.warns(sr.NotOptimalWarning, match="without end"):
        result = sr.solve(cp.Problem(cp.Minimize(objective), constraints), max_iter=2000)
    assert result.status == "unbounded"


def bounded_models():
    x, t = cp.Variable(IMAGE.shape), cp.Variable()
    brightest = from_gradients(x) - 4e-7 * cp.sum(x)
    return {
        "box": (brightest, [x >= 0, x <= 255]),
        "ball": (brightest, [cp.norm(x, "fro") <= 255 * SIDE]),
        "ridge": (brightest + 1e-9 * cp.sum_squares(x), []),
        "shared constant": (denoising(x, t) + 1e-4 * t, [t >= -10]),
    }


@pytest.mark.parametrize("solver", ["auto", "matrix-free"])
@pytest.mark.parametrize("name", bounded_models())
def test_a_faint_slope_is_followed_to_its_bound(name, solver):
    objective, constraints = bounded_models()[name]
    problem = cp.Problem(cp.Minimize(objective), constraints)
    result = sr.solve(problem, solver=solver)
    assert result.status == "optimal"
    assert result.value == pytest.approx(problem.solve("CLARABEL"), rel=1e-4)


@pytest.mark.parametrize("holder", ["box", "ridge"])
def test_a_huge_answer_is_not_taken_for_an_endless_one(holder):
    def problem(unit):
        x = cp.Variable(IMAGE.shape)
        objective = cp.sum(cp.multiply(0.5 - IMAGE, x)) + 0.3 * sr.tv(x)
        if holder == "box":
            return cp.Problem(cp.Minimize(objective), [x >= 0, x <= unit])
        return cp.Problem(cp.Minimize(objective + cp.sum_squares(x) / unit))

    result = sr.solve(problem(1e13))
    assert result.status == "optimal"
    assert result.value == pytest.approx(1e13 * problem(1).solve("CLARABEL"), rel=1e-4)


def test_a_bound_that_stands_for_infinity_costs_nothing_beside_a_slope():
    x, A = cp.Variable(IMAGE.shape), sr.Mask(MASK) @ sr.Blur(IMAGE.shape, np.ones((3, 3)) / 9)
    slope = cp.sum(cp.multiply(0.01 * random_array(IMAGE.shape, seed=2), x))
    objective = cp.Minimize(cp.sum_squares(A @ x - A @ IMAGE) + 0.3 * cp.norm1(x) + slope)
    far, none = (
        sr.solve(cp.Problem(objective, [x >= 0, x <= top]), warm_start=False)
        for top in (1e20, np.inf)
    )
    assert (far.status, far.iterations) == ("optimal", none.iterations)


@pytest.mark.parametrize("penalty", [0, 2])
def test_a_rising_slope_on_a_positive_variable_is_an_l1_norm(penalty):
    x, slopes = cp.Variable(400), np.linspace(1, 3, 400) - penalty
    objective = cp.sum_squares(TALL.T @ x - random_array(100)) + slopes @ x + penalty * cp.norm1(x)
    result = sr.solve(problem := cp.Problem(cp.Minimize(objective), [sign := x >= 0]))
    assert "the lasso on an explicit matrix" in result.method
    multipliers = sign.dual_value
    assert result.value == pytest.approx(problem.solve("CLARABEL"), rel=1e-6)
    if not penalty:
        np.testing.assert_allclose(multipliers, sign.dual_value, atol=1e-3)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("name", ["tie-break", "reward"])
def test_a_faint_slope_on_a_cone_agrees_with_a_conic_solver(name, seed):
    rng, x = np.random.default_rng(seed), cp.Variable(60, nonneg=name == "reward")
    A = rng.standard_normal((30 if name == "reward" else 120, 60)) / 8
    y = A @ ((rng.random(60) < 0.15) * rng.random(60)) + 0.01 * rng.standard_normal(len(A))
    if name == "reward":
        problem = cp.Problem(cp.Minimize(cp.norm1(A @ x - y) - 0.1 * x[0]))
    else:
        problem = cp.Problem(
            cp.Minimize(cp.norm_inf(A @ x - y) + cp.sum(x) / 1e7), [cp.diff(x) >= 0]
        )
    result = solve_quietly(problem)
    assert result.value == pytest.approx(problem.solve("CLARABEL"), rel=1e-4)
    assert result.status == problem.status


@pytest.mark.parametrize("seed", range(6))
def test_a_wide_linear_programme_is_soon_found_unbounded(seed):
    rng, x = np.random.default_rng(seed), cp.Variable(10)
    A = rng.standard_normal((2, 10)) * 10 ** rng.uniform(-1, 1, 10)
    problem = cp.Problem(cp.Minimize(rng.standard_normal(10) @ x), [A @ x >= rng.random(2)])
    assert solve_quietly(problem, max_iter=300).status == "unbounded"
