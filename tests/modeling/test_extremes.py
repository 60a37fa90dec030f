"""Far bounds, high levels and heavy weights leave the answer right."""

import cvxpy as cp
import numpy as np
import pytest

import sparse_recover as sr
from tests.dense import random_array


@pytest.mark.parametrize("shape", [(150,), (10, 15)])
def test_a_level_in_the_data_does_not_loosen_a_hinge(shape):
    def build(level):
        x, y = cp.Variable(shape), level + np.random.default_rng(0).standard_normal(shape)
        return cp.Problem(cp.Minimize(cp.sum(cp.maximum(x - y, 3 * (y - x))) + sr.tv(x)))

    result = sr.solve(build(1e5))
    assert result.status == "optimal"
    assert result.value == pytest.approx(build(0).solve("CLARABEL"), rel=1e-4)


def test_a_hinge_that_reaches_zero_is_optimal():
    A, x = np.random.default_rng(0).standard_normal((20, 40)), cp.Variable(40)
    result = sr.solve(cp.Problem(cp.Minimize(cp.sum(cp.pos(1 - A @ x)))))
    assert result.status == "optimal"
    assert result.value <= 1e-9


OUT_OF_REACH = {
    "hinge": lambda x, far: (cp.sum(cp.pos(x - far)), []),
    "floor": lambda x, far: (cp.sum(cp.maximum(x, -far) - x), []),
    "ceiling": lambda x, far: (cp.sum(x - cp.minimum(far, x)), []),
    "no threshold": lambda x, far: (cp.sum(cp.pos(x - np.resize([far, np.inf], 90))), []),
    "box": lambda x, far: (0, [cp.abs(x) <= far**2, cp.sum(x) <= far]),
    "ball": lambda x, far: (0, [cp.norm(x - 1) <= far]),
}


@pytest.mark.parametrize("name", OUT_OF_REACH)
@pytest.mark.parametrize("far", [1e9, 1e12])
def test_a_term_out_of_reach_changes_nothing(name, far):
    A, y, x = random_array((40, 90)), random_array(40, seed=1), cp.Variable(90)
    lasso = cp.sum_squares(A @ x - y) / 2 + cp.norm1(x)
    penalty, constraints = OUT_OF_REACH[name](x, far)
    result = sr.solve(cp.Problem(cp.Minimize(lasso + penalty), constraints), solver="matrix-free")
    assert result.status == "optimal"
    assert lasso.value == pytest.approx(cp.Problem(cp.Minimize(lasso)).solve("CLARABEL"), rel=1e-4)


def test_a_faint_penalty_beside_a_hinge_that_reaches_zero():
    A, x = random_array((40, 90)), cp.Variable(90)
    result = sr.solve(cp.Problem(cp.Minimize(cp.sum(cp.pos(1 - A @ x)) + 1e-6 * cp.norm1(x))))
    hard_margin = cp.Problem(cp.Minimize(cp.norm1(x)), [A @ x >= 1]).solve("CLARABEL")
    assert result.status == "optimal"
    assert result.value == pytest.approx(1e-6 * hard_margin, rel=1e-4)


@pytest.mark.parametrize("pull", [lambda u: -1e-5 * u, lambda u: cp.square(1e-8 * u - 1)])
def test_a_far_bound_still_holds(pull):
    A, y, x = random_array((40, 15)), random_array(40, seed=1), cp.Variable(15)
    A[:, 0] = 0
    cost = cp.sum_squares(A @ x - y) + pull(x[0])
    result = sr.solve(cp.Problem(cp.Minimize(cost), [cp.abs(x) <= 1e7]))
    assert result.status == "optimal"
    assert result.x[0] == pytest.approx(1e7, rel=1e-2)
    assert result.x[0] <= 1e7


def test_a_far_threshold_does_not_set_the_intercept():
    A, y, x, b = random_array((40, 15)), random_array(40, seed=1), cp.Variable(15), cp.Variable()
    cost = cp.norm1(A @ x + b - y) + cp.norm1(x)
    result = sr.solve(cp.Problem(cp.Minimize(cost + cp.sum(cp.pos(A @ x + b - 1e12)))))
    assert result.status == "optimal"
    assert result.value == pytest.approx(cp.Problem(cp.Minimize(cost)).solve("CLARABEL"), rel=1e-4)


SOFT_LIMITS = {
    "support": lambda x, outside: cp.norm1(cp.multiply(outside, x)),
    "slice": lambda x, outside: cp.norm1(x[outside > 0]),
    "sign": lambda x, outside: cp.sum(cp.neg(x)),
    "sign outside": lambda x, outside: cp.sum(cp.multiply(outside, cp.neg(x))),
}


@pytest.mark.parametrize("name", SOFT_LIMITS)
@pytest.mark.parametrize("weight", [50, 5000])
def test_a_heavy_weight_does_not_vouch_for_the_entries_that_it_leaves_free(name, weight):
    blur, outside = sr.Blur((16, 16), np.ones((3, 3)) / 9), np.ones((16, 16))
    outside[4:11, 4:11] = 0
    y, x = blur @ sr.shepp_logan(16) + 0.02 * random_array((16, 16)), cp.Variable((16, 16))
    cost = cp.sum_squares(blur @ x - y) + 0.01 * sr.tv(x) + weight * SOFT_LIMITS[name](x, outside)
    result = sr.solve(problem := cp.Problem(cp.Minimize(cost)), max_iter=1400)
    assert result.status == "optimal"
    assert result.value == pytest.approx(problem.solve("CLARABEL"), rel=1e-4)


def test_uneven_slopes_on_a_variable_give_exact_zeros():
    y, x = random_array(50), cp.Variable(50)
    cost = cp.sum_squares(x - y) / 2 + cp.sum(cp.scalene(x, 0.2, 0.7)) + 0.1 * cp.norm1(x)
    expected = np.maximum(y - 0.3, 0) + np.minimum(y + 0.8, 0)
    np.testing.assert_allclose(sr.solve(cp.Problem(cp.Minimize(cost))).x, expected, rtol=0.05)


def test_reweighting_by_a_tiny_epsilon_does_not_make_the_objective_rounding():
    truth = 3 * abs(random_array((24, 24))) * (random_array((24, 24), seed=1) > 1.3)
    blur, x = sr.Blur((24, 24), np.ones((3, 3)) / 9), cp.Variable((24, 24))
    fit = cp.sum_squares(blur @ x - blur @ truth - 0.05 * random_array((24, 24), seed=2))
    result = sr.solve(cp.Problem(cp.Minimize(fit + cp.norm1(x / (100 * truth + 1e-14)))))
    on_support = cp.Minimize(fit + cp.norm1(x / np.where(truth, 100 * truth, 1)))
    best = cp.Problem(on_support, [x[truth == 0] == 0]).solve("CLARABEL")
    assert result.status == "optimal"
    assert result.value == pytest.approx(best, rel=1e-4)


def test_heavy_weights_on_faint_data_do_not_hide_a_bright_object():
    blur, truth = sr.Blur((32, 32), np.outer([1, 2, 1], [1, 2, 1]) / 16), np.full((32, 32), 0.01)
    truth[:, 6:10] = 1e4
    mean, x = blur @ truth, cp.Variable((32, 32))
    sigma = np.sqrt(mean * (mean > 1) + 1e-5)
    fit = cp.sum_squares((blur @ x - mean - sigma * random_array((32, 32))) / sigma)
    problem = cp.Problem(cp.Minimize(fit + 1e-3 * sr.tv(x) + 1e4 * cp.sum_squares(cp.diff(x))))
    result = sr.solve(problem, tol=0.02)
    assert result.status == "optimal"
    assert result.value == pytest.approx(problem.solve("CLARABEL"), rel=0.02)
