"""Other ways to write a term or a bound are solved matrix-free, with a conic solver's figures."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse

import sparse_recover as sr
from tests.conic import check
from tests.dense import random_array
from tests.models import BLUR, COUNTS, SHAPE, WEIGHTS

TARGET, SEEN = random_array(SHAPE, seed=7), WEIGHTS > 1
LOGS = float(np.sum(COUNTS - COUNTS * np.log(COUNTS + (COUNTS == 0))))


def rates(x):
    return BLUR @ x + 6


def flat(e):
    return cp.vec(e, "C")


BOUNDS = {
    "largest": lambda x: cp.max(x) <= 0.5,
    "least": lambda x: 2 * cp.min(x) >= -1,
    "largest in each column": lambda x: cp.max(x, axis=0) <= WEIGHTS[0] / 2,
    "largest magnitude in each row": lambda x: cp.norm(x, "inf", axis=1) <= WEIGHTS[:, 0] / 2,
    "negative part": lambda x: cp.neg(x) <= 0,
    "positive part": lambda x: cp.pos(x - 0.1) <= 0.2,
    "weighted": lambda x: cp.abs(x) / WEIGHTS - 0.3 <= 0,
    "partly weighted": lambda x: cp.multiply(SEEN, cp.abs(x)) <= 0.3,
    "negated": lambda x: -2 * cp.abs(x) >= -WEIGHTS,
    "indexed": lambda x: cp.abs(x)[SEEN] <= 0.3,
    "broadcast": lambda x: cp.abs(x[0]) <= WEIGHTS / 4,
    "squared": lambda x: cp.square(x) <= 0.2,
    "largest square": lambda x: cp.max(cp.square(x)) <= 0.2,
    "columns' squares": lambda x: cp.sum(x**2, axis=0) <= WEIGHTS[0],
    "rows' squares": lambda x: cp.sum_squares(x, axis=1) / 3 <= 0.5,
    "squared norms": lambda x: cp.norm(x, 2, axis=0) ** 2 <= 1.5,
    "two sums of squares": lambda x: cp.sum_squares(x[0]) + 3 * cp.norm(x[1]) ** 2 <= 1,
    "constants that round": lambda x: cp.maximum(x, 1.0) + 0.4 <= 1.4,
    "one entry summed": lambda x: cp.sum(x[0, 0]) <= -4,
    "hinges": lambda x: cp.sum(cp.pos(BLUR @ x)) <= 0.5,
    "logarithms": lambda x: cp.sum(rates(x) - cp.multiply(COUNTS, cp.log(rates(x)))) <= LOGS + 90,
    "held-out counts": lambda x: SEEN.ravel() @ flat(cp.kl_div(COUNTS, rates(x))) <= 50,
}
TERMS = {
    "relative entropy": lambda x: cp.sum(cp.rel_entr(COUNTS, rates(x)) + rates(x)),
    "a scaled norm, squared": lambda x: (cp.norm(x[0]) / 3) ** 2,
    "weighted magnitudes, squared": lambda x: cp.sum_squares(cp.multiply(WEIGHTS, cp.abs(x))),
    "a norm of norms": lambda x: cp.mixed_norm(x, 2, 2),
    "stacked norms": lambda x: np.arange(3.0) @ cp.hstack([cp.norm(row) for row in x[:3]]),
    "weighted largest magnitude": lambda x: 5 * cp.max(cp.abs(x) / WEIGHTS),
    "sparse weights": lambda x: cp.sum(scipy.sparse.diags_array(WEIGHTS.ravel()) @ cp.abs(flat(x))),
}


@pytest.mark.parametrize("name", BOUNDS)
def test_an_active_bound_has_the_right_value_and_duals(name):
    x = cp.Variable(SHAPE)
    objective = cp.sum_squares(x - TARGET)
    check(objective, [BOUNDS[name](x)])
    assert objective.value > 0.1


@pytest.mark.parametrize("name", TERMS)
def test_a_term_has_the_right_value(name):
    x = cp.Variable(SHAPE)
    check(cp.sum_squares(x - TARGET) + TERMS[name](x), [])


@pytest.mark.parametrize(
    "bound", [lambda x: cp.pos(x) <= -1, lambda x: x**2 <= -WEIGHTS, lambda x: cp.abs(x) + 2 <= 1]
)
def test_a_bound_below_the_least_value_is_infeasible(bound):
    x = cp.Variable(SHAPE)
    with pytest.warns(sr.NotOptimalWarning, match="below the least"):
        assert sr.solve(cp.Problem(cp.Minimize(sr.tv(x)), [bound(x)])).status == "infeasible"


def test_a_real_part_stacks_with_a_real_variable():
    z, x = cp.Variable(SHAPE, complex=True), cp.Variable(SHAPE)
    objective = cp.sum_squares(z - TARGET - 1j) + cp.sum_squares(x)
    check(objective, [cp.sum_squares(cp.real(z)) + cp.sum_squares(x - 1) <= 1])


def test_an_infinite_level_keeps_the_domain_and_an_infinite_floor_is_infeasible():
    x = cp.Variable(SHAPE)
    nearest = cp.Minimize(cp.sum_squares(x - TARGET))
    result = sr.solve(cp.Problem(nearest, [cp.sum(cp.kl_div(WEIGHTS, x)) <= np.inf]))
    assert result.value == pytest.approx(np.sum(np.minimum(TARGET, 0) ** 2), rel=1e-4)
    with pytest.warns(sr.NotOptimalWarning):
        assert sr.solve(cp.Problem(nearest, [x >= np.inf])).status == "infeasible"


def test_zero_does_not_pass_within_a_level_that_an_outlier_inflates():
    B, x = sr.Blur(64, np.hanning(9) / 4), cp.Variable(64, nonneg=True)
    truth = 500.0 * np.isin(np.arange(64), [10, 30, 33])
    y = B @ truth + random_array(64) + 1e8 * (np.arange(64) == 50)
    fit = cp.sum(cp.huber(B @ x - y)) <= cp.sum(cp.huber(B @ truth - y)).value
    assert sr.solve(cp.Problem(cp.Minimize(cp.sum(x)), [fit])).value == pytest.approx(
        1500, rel=0.03
    )


@pytest.mark.parametrize("keepdims", [False, True])
def test_the_energy_of_each_frame_is_bounded(keepdims):
    x, y = cp.Variable((3, 4, 5)), random_array((3, 4, 5))
    energies = cp.sum_squares(x, axis=(0, 2), keepdims=keepdims)
    limits = np.array([1.0, 2, 3, 4])
    bound = energies <= limits.reshape(energies.shape)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(x - y)), [bound])
    shrinkage = np.sqrt((y**2).sum(axis=(0, 2)) / limits)
    result = sr.solve(problem, solver="matrix-free", tol=1e-8)
    np.testing.assert_allclose(result.x, y / shrinkage[:, None], atol=1e-4)
    np.testing.assert_allclose(bound.dual_value.ravel(), shrinkage - 1, atol=1e-3)


def test_a_zero_weight_in_a_bound_leaves_it_slack():
    x, weight = cp.Variable(SHAPE), cp.Parameter(nonneg=True, value=0)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(x - TARGET)), [weight * cp.abs(x) <= 0.1])
    np.testing.assert_allclose(sr.solve(problem, solver="matrix-free").x, TARGET, atol=1e-6)


@pytest.mark.parametrize("divisor", [0, -1])
def test_squares_need_a_positive_divisor(divisor):
    with pytest.raises(ValueError, match="positive divisor"):
        sr.solve(cp.Problem(cp.Minimize(cp.quad_over_lin(cp.Variable(SHAPE) - TARGET, divisor))))


@pytest.mark.parametrize("taps", [1400, 1401])
def test_a_long_convolution_forms_no_band(taps):
    kernel, signal = random_array(taps), random_array(3000, seed=1)
    misfit = cp.convolve(kernel, cp.Variable(3000)) - np.convolve(kernel, signal)
    result = sr.solve(cp.Problem(cp.Minimize(cp.sum_squares(misfit))))
    assert "Fourier basis" in result.method
    np.testing.assert_allclose(result.x, signal, atol=1e-5)


@pytest.mark.parametrize("part", [cp.imag, lambda z: cp.real(np.exp(0.7j) * z)])
def test_one_part_of_fourier_samples_is_met(part):
    F, x = sr.Fourier(8, np.arange(8) % 3 > 0), cp.Variable(8, complex=True)
    check(cp.norm1(x), [part(F @ x) == random_array(5)])


@pytest.mark.parametrize(
    "op", [sr.Gradient(8), sr.Blur(7, [1, 3, 0.5], "wrap") @ sr.Fourier(8, np.arange(8) != 1)]
)
def test_a_fit_to_the_real_part_of_a_complex_unknown(op):
    x = cp.Variable(8, complex=True)
    check(cp.sum_squares(op @ cp.real(x) - op @ random_array(8)) + 0.3 * cp.norm1(x), [])


def test_a_reshape_may_stand_between_operators_of_transposed_shapes():
    F, W = sr.Cosine((8, 16), sr.uniform_mask((8, 16), 0.5)), sr.Wavelet((16, 8), "haar")
    x, y = cp.Variable((8, 16)), random_array(F.shape[0])
    turned = cp.reshape(x, (16, 8), order="C")
    problem = cp.Problem(cp.Minimize(cp.sum_squares(F @ x - y) + cp.norm1(W @ turned)))
    assert sr.solve(problem).value == pytest.approx(problem.solve("CLARABEL"), rel=1e-4)
