"""Weights, frames and variants of TV do not slow the general algorithm."""

from functools import partial

import cvxpy as cp
import numpy as np
import pytest
import scipy.ndimage

import sparse_recover as sr
from tests.dense import random_array
from tests.plans import assert_agrees, solve, sparse_signal

WEIGHTED_FITS = {
    "squares": lambda r: (cp.sum_squares(r), []),
    "ball": lambda r: (0, [cp.norm(r, "fro") <= r.size**0.5]),
    "huber": lambda r: (cp.sum(cp.huber(r)), []),
    "l1": lambda r: (cp.norm1(r), []),
}


@pytest.mark.parametrize("name", WEIGHTED_FITS)
@pytest.mark.parametrize(
    "A",
    [
        sr.Blur((24, 24), np.outer([1, 2, 1], [1, 2, 1]) / 16),
        sr.Radon((24, 24), degrees=np.arange(0, 180, 20)) / 10,
    ],
)
def test_photon_weights_do_not_slow_a_blur_or_a_projection(A, name):
    mean, x = A @ (1e4 * sr.shepp_logan(24)), cp.Variable((24, 24))
    sigma = np.sqrt(np.maximum(mean, 1))
    weights = np.where(random_array(mean.shape, seed=1) > 2, 0, -1 / sigma)
    fit, limits = WEIGHTED_FITS[name](
        cp.multiply(weights, A @ x - mean - sigma * random_array(mean.shape))
    )
    result = solve(fit + 0.01 * sr.tv(x), limits, solver="matrix-free", max_iter=6000)
    assert_agrees(result, "")


def _generalised_variation(x):
    field = cp.Variable((2, *x.shape))
    return cp.norm1(sr.Gradient(x.shape) @ x - field) + 2 * (sr.tv(field[0]) + sr.tv(field[1]))


def _edge_aware_variation(x):
    weights = np.exp(-3 * sr.shepp_logan(x.shape[0])) * np.ones((2, 1, 1))
    field = cp.multiply(weights, sr.Gradient(x.shape) @ x)
    return cp.sum(cp.norm(cp.reshape(field, (2, -1), "C"), axis=0))


@pytest.mark.parametrize(
    "penalty",
    [
        _generalised_variation,
        _edge_aware_variation,
        lambda x: sr.tv(x) + 2 * cp.sum_squares(x - 0.3),
    ],
)
def test_usual_variants_of_tv_deblurring_are_certified_soon(penalty):
    bell = np.exp(-(np.arange(-4, 5) ** 2) / 4.5)
    blur = sr.Blur((96, 96), np.outer(bell, bell) / bell.sum() ** 2)
    x = cp.Variable((96, 96))
    fit = cp.sum_squares(blur @ x - blur @ sr.shepp_logan(96) - 0.02 * random_array((96, 96)))
    result = solve(fit + 0.01 * penalty(x), solver="matrix-free", max_iter=1000)
    assert result.status == "optimal"
    further = sr.solve(result.problem, solver="matrix-free", tol=2e-5)
    assert result.value == pytest.approx(further.value, rel=1e-4)


@pytest.mark.parametrize("background", [0.0, 1.0])
def test_counts_behind_attenuation_and_dead_detectors(background):
    R, truth = sr.Radon((16, 16), degrees=np.arange(0, 180, 20)), sr.shepp_logan(16)
    gains = np.exp(-(R @ truth) / 2) * (random_array(R.dimsd) < 1.5)
    counts = np.random.default_rng(0).poisson(30 * gains * (R @ truth) + background)
    x = cp.Variable((16, 16), nonneg=True)
    cost = cp.sum(cp.kl_div(counts, cp.multiply(gains, R @ x) + background)) + 0.2 * sr.tv(x)
    assert_agrees(solve(cost, solver="matrix-free"), "")


@pytest.mark.parametrize("gain", [0, 1e-6])
def test_noise_in_dead_pixels_is_not_taken_for_data(gain):
    blur, x = sr.Blur((64, 64), np.ones((5, 5)) / 25), cp.Variable((64, 64))
    gains = np.where(random_array((64, 64)) > 2, gain, np.linspace(0.5, 1, 64))
    y = gains * (blur @ sr.shepp_logan(64)) + 0.02 * random_array((64, 64), seed=1)
    result = solve(cp.sum_squares(cp.multiply(gains, blur @ x) - y) + 0.01 * sr.tv(x))
    assert result.status == "optimal"
    assert result.iterations < 400


@pytest.mark.parametrize(
    "formulation", [partial(sr.lasso, lam=0.02), partial(sr.basis_pursuit, epsilon=0.9)]
)
def test_synthesis_through_a_projection_is_as_quick_as_analysis(formulation):
    R, W = sr.Radon((64, 64), degrees=np.arange(0, 180, 9)) / 8, sr.Wavelet((64, 64))
    y = R @ sr.shepp_logan(64) + 0.02 * random_array(R.dimsd)
    analysis, synthesis = formulation(R, y, transform=W), formulation(R @ W.H, y)
    assert synthesis.status == "optimal"
    assert synthesis.value == pytest.approx(analysis.value, rel=1e-4)
    assert synthesis.iterations <= 1.25 * analysis.iterations


@pytest.mark.parametrize("complex", [False, True])
@pytest.mark.parametrize("gain", [1, -1.5, 1000])
@pytest.mark.parametrize("sampling", [sr.Identity(96), sr.Fourier(96, sr.uniform_mask(96, 0.6))])
def test_sparse_parts_in_like_frames_are_solved_as_one_dictionary(sampling, gain, complex):
    spikes, waves = (cp.Variable(96, complex=complex) for _ in range(2))
    y = sampling @ (sparse_signal(96, 5, complex) + sr.Cosine(96).H @ sparse_signal(96, 3))
    ball = cp.norm(sampling @ (spikes + gain * (sr.Cosine(96).H @ waves)) - y) <= 0.3
    result = solve(2 * abs(gain) * cp.norm1(waves) + cp.norm1(spikes), [ball], tol=1e-6)
    assert ("on the coefficients" in result.method) == (
        gain < 1000 and (complex or sampling.is_real)
    )
    assert np.count_nonzero(spikes.value) < 48
    multiplier = ball.dual_value
    assert sr.solve(result.problem).iterations <= result.iterations / 2
    assert_agrees(result, "")
    assert multiplier == pytest.approx(ball.dual_value, rel=1e-2)


def test_real_coefficients_of_a_complex_frame_behind_weights():
    image, C = sr.shepp_logan(32), sr.Curvelet((32, 32))
    weights, c = 10 ** np.tanh(random_array(image.shape)), cp.Variable(C.dimsd)
    result = solve(cp.sum_squares(cp.multiply(weights, C.H @ c - image)) + 0.1 * cp.norm1(c))
    assert result.status == "optimal"
    residual = weights**2 * (C.H @ c.value - image)
    assert abs(2 * (C @ residual).real).max() == pytest.approx(0.1, rel=1e-2)


def optical_flow():
    first = scipy.ndimage.gaussian_filter(sr.shepp_logan(64) + 0.1 * random_array((64, 64)), 1)
    second = scipy.ndimage.shift(first, (0.3, -0.4), mode="nearest")
    (down, across), (u, v) = np.gradient(first), (cp.Variable(first.shape) for _ in range(2))
    change = cp.multiply(across, u) + cp.multiply(down, v) + second - first
    return 40 * cp.norm1(change) + sr.tv(u) + sr.tv(v), []


def demosaicing():
    colours = sr.shepp_logan(64)[..., None] * [1, 0.8, 0.5] + 0.02 * random_array((64, 64, 3))
    seen = np.add.outer(*[np.arange(64) % 2] * 2)[..., None] == np.arange(3)
    x = cp.Variable(colours.shape)
    red, green, blue = (x[..., k] for k in range(3))
    chroma = sr.tv(red - green) + sr.tv(blue - green)
    return sr.tv(red + green + blue) + 6 * chroma, [x[seen] == colours[seen]]


def impedance_tied_to_a_well():
    layers, x = 80 + sr.shepp_logan(64), cp.Variable((64, 64))
    A = sr.Blur(x.shape, [[1], [2], [0], [-2], [-1]])
    fit = cp.sum_squares(A @ x - A @ layers - 0.02 * random_array(x.shape))
    return fit + 0.1 * sr.tv(x), [x[:, 30] == layers[:, 30]]


@pytest.mark.parametrize("model", [optical_flow, demosaicing, impedance_tied_to_a_well])
def test_models_of_several_channels_or_instruments_are_certified(model):
    assert_agrees(solve(*model(), solver="matrix-free", max_iter=5000), "splitting")


def test_narrow_bounds_on_faint_atoms_do_not_stall_tv_dantzig():
    A = sr.Blur((24, 24), np.outer(*[np.array([1, 4, 6, 4, 1]) / 16] * 2))
    y = A @ sr.shepp_logan(24) + 0.01 * random_array(A.dimsd)
    options = {"sigma": 0.01, "solver": "matrix-free", "max_iter": 4000}
    assert_agrees(sr.tv_dantzig(y, sr.Wavelet((24, 24)), A=A, **options), "splitting")
