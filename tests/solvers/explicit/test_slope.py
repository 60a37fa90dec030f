"""SLOPE on a working set agrees with a conic solver."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse

import sparse_recover as sr
from tests.dense import random_array
from tests.plans import assert_agrees, solve, sparse_signal

A = random_array((40, 130)) * np.geomspace(0.3, 3, 130)
Y = A @ sparse_signal(130, 6) + 0.1 * random_array(40, seed=1)
FALLING = np.abs(Y @ A).max() * np.repeat(np.linspace(1, 0.4, 13), 10)


def slope(A, y, weights, intercept=0):
    x = cp.Variable(A.shape[1])
    return cp.sum_squares(A @ x + intercept - y) / 2 + cp.dotsort(cp.abs(x), weights)


@pytest.mark.parametrize("share", [0.02, 0.1, 1.5])
@pytest.mark.parametrize("hold", [np.array, np.asfortranarray, scipy.sparse.csr_array])
def test_value_agrees_with_a_conic_solver(hold, share):
    assert_agrees(solve(slope(hold(A), Y, share * FALLING), tol=1e-7), "SLOPE", tol=1e-6)


def test_a_tiny_weight_goes_on_to_the_general_algorithm():
    assert_agrees(solve(slope(A, Y, 1e-3 * FALLING), tol=1e-7), "ADMM", tol=1e-6)


def test_an_intercept_keeps_the_plan():
    assert_agrees(solve(slope(A + 3, Y + 50, 0.1 * FALLING, cp.Variable())), "SLOPE")


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_leave_the_support_alone(unit):
    plain = solve(slope(A, Y, 0.1 * FALLING), tol=1e-8).x
    scaled = solve(slope(unit * A, Y, 0.1 * unit * FALLING), tol=1e-8).x
    assert 0 < np.count_nonzero(plain) < 40
    assert np.array_equal(plain != 0, scaled != 0)


def test_a_new_weight_is_solved_from_the_last_answer():
    share = cp.Parameter(nonneg=True, value=0.02)
    problem = solve(slope(A, Y, share * FALLING)).problem
    for share.value in (0.3, 2.0, 0.01):
        assert_agrees(sr.solve(problem), "SLOPE")


def test_sums_of_the_largest_entries_are_one_sorted_norm():
    x, steps = cp.Variable(130), -0.1 * np.diff(FALLING)
    sums = sum(steps[k] * cp.sum_largest(cp.abs(x), k + 1) for k in np.flatnonzero(steps))
    result = solve(cp.sum_squares(A @ x - Y) / 2 + sums + 0.1 * FALLING[-1] * cp.norm1(x))
    assert_agrees(result, "SLOPE")
    assert result.value == pytest.approx(solve(slope(A, Y, 0.1 * FALLING)).value, rel=1e-4)


def test_a_conic_solver_is_refused_the_square_of_many_weights():
    with pytest.raises(sr.TooLargeError, match="sorted norm"):
        solve(slope(random_array((3, 5000)), Y[:3], np.linspace(2, 1, 5000)), solver="SCS")
