"""Blurs and mixing matrices with faint modes, which little or no penalty holds."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.ndimage
import scipy.optimize

import sparse_recover as sr
from tests.dense import dense, random_array
from tests.plans import assert_agrees, solve

BELL = np.exp(-(np.arange(-7, 8) ** 2) / 8)
KERNEL = np.outer(BELL, BELL) / BELL.sum() ** 2


def blurred(side):
    B = sr.Blur((side, side), KERNEL)
    return B, B @ sr.shepp_logan(side) + 0.01 * random_array(B.dimsd)


def test_non_negative_deconvolution_is_certified():
    B, y = blurred(32)
    result = solve(cp.sum_squares(B @ cp.Variable(B.dims, nonneg=True) - y), max_iter=20_000)
    assert result.value == pytest.approx(scipy.optimize.nnls(dense(B), y.ravel())[1] ** 2, rel=1e-4)


@pytest.mark.parametrize("is_own_variable", [False, True])
def test_a_patch_that_no_penalty_holds_is_fitted(is_own_variable):
    (B, y), x, patch = blurred(64), cp.Variable((64, 64)), np.zeros((64, 64), bool)
    patch[31:36, 31:36] = True
    if is_own_variable:
        image, penalty = x + cp.multiply(patch, cp.Variable(x.shape)), sr.tv(x)
    else:
        image, weights = x, 1.0 * ~scipy.ndimage.binary_dilation(patch)
        penalty = cp.sum(cp.multiply(weights, cp.abs(sr.Gradient(x.shape) @ x)))
    result = solve(cp.sum_squares(B @ image - y) + 0.005 * penalty)
    units = (np.arange(patch.size) == j for j in np.flatnonzero(patch))
    columns, residual = np.array([B @ unit for unit in units]).T, (y - B @ image.value).ravel()
    gain = np.linalg.norm(columns @ np.linalg.lstsq(columns, residual)[0]) ** 2
    assert gain <= 1e-4 * result.value


def test_unmixing_takes_its_basis_from_the_spectra_and_not_from_the_sums():
    spectra = 0.3 + scipy.ndimage.gaussian_filter1d(random_array((60, 6)), 6, axis=0)
    shares = np.random.default_rng(0).dirichlet(np.full(6, 0.2), 40).T
    x, y = cp.Variable((6, 40), nonneg=True), spectra @ shares + 0.002 * random_array((60, 40))
    fit, whole = cp.sum_squares(spectra @ x - y), cp.sum(x, axis=0) == 1
    assert_agrees(solve(fit, [whole], max_iter=1000), "meets one term exactly")


@pytest.mark.parametrize("complex", [False, True])
@pytest.mark.parametrize("rows", [(5, 14), (12, 4), (9, 7)])
def test_matrices_on_both_sides_get_an_exact_step(rows, complex):
    left, right = random_array((rows[0], 9), complex), random_array((7, rows[1]), complex, seed=1)
    x, y = cp.Variable((9, 7), complex=complex), random_array(rows, complex, seed=2)
    assert_agrees(solve(cp.sum_squares(left @ x @ right / 3 - y) + cp.norm1(x)), "ADMM")


def test_a_patch_that_only_signs_hold_is_not_called_optimal_early():
    (B, y), x, weights = blurred(128), cp.Variable((128, 128), nonneg=True), np.ones((128, 128))
    weights[60:76, 60:76] = 0
    penalty = cp.sum(cp.multiply(weights, cp.abs(sr.Gradient(x.shape) @ x)))
    with pytest.warns(sr.NotOptimalWarning, match="some weight"):
        solve(cp.sum_squares(B @ x - y - 1) + 0.005 * penalty)


def test_a_budget_beside_a_nearly_singular_blur_is_certified():
    image, taps = sr.shepp_logan(64), np.array([1, 4, 6, 4, 1]) / 16
    A, x = sr.Blur(image.shape, np.outer(taps, taps)), cp.Variable(image.shape)
    y = A @ image + 0.02 * np.random.default_rng(0).standard_normal(image.shape)
    within = sr.tv(x) <= 250
    result = sr.solve(
        cp.Problem(cp.Minimize(cp.sum_squares(A @ x - y) / 2), [within]), max_iter=800
    )
    assert result.status == "optimal"
    lam = within.dual_value
    bound = sr.tv_recover(A, y, lam=lam, tol=1e-6).value - 250 * lam
    assert result.value == pytest.approx(bound, rel=2e-4)


def test_poisson_denoising_with_zero_counts_is_certified_soon():
    counts = np.random.default_rng(0).poisson(20 * sr.shepp_logan(40).clip(0) + 1)
    x = cp.Variable(counts.shape)
    problem = cp.Problem(cp.Minimize(cp.sum(cp.kl_div(counts, x)) + 0.5 * sr.tv(x)))
    result = sr.solve(problem, max_iter=400)
    assert result.status == "optimal"
    assert result.value == pytest.approx(problem.solve("CLARABEL"), rel=1e-4)


def test_counts_that_can_be_fitted_exactly():
    A, x = sr.Mask(sr.uniform_mask((72, 72), 0.5)), cp.Variable((72, 72))
    counts = np.random.default_rng(0).poisson(50, A.shape[0])
    problem = cp.Problem(cp.Minimize(cp.sum(cp.kl_div(counts, A @ x))), [sr.tv(x) <= 1e7])
    assert sr.solve(problem, max_iter=1000).status == "optimal"
    np.testing.assert_allclose(A @ x.value, counts)
