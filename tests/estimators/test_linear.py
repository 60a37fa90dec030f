import cvxpy as cp
import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from numpy.testing import assert_allclose
from scipy.interpolate import make_smoothing_spline

import sparse_recover as sr
from tests.dense import random_array


def test_wiener_filter_is_the_conditional_mean():
    root, y = random_array((12, 5), complex=True), random_array((3, 4), complex=True, seed=1)
    covariance = root @ root.conj().T
    expected = covariance @ np.linalg.solve(covariance + 4 * np.eye(12), y.ravel())
    assert_allclose(sr.wiener_filter(y, covariance=covariance, sigma=2), expected.reshape(3, 4))


def test_a_spectrum_stands_for_a_circulant_covariance():
    lags, y = 0.8 ** np.minimum(np.arange(15), 15 - np.arange(15)), random_array(15)
    assert_allclose(
        sr.wiener_filter(y, spectrum=np.fft.fft(lags).real, sigma=0.5),
        sr.wiener_filter(y, covariance=scipy.linalg.circulant(lags), sigma=0.5),
    )


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_wiener_filter_finds_the_noise_under_a_white_signal(unit):
    y = unit * (random_array(20_000) + random_array(20_000, seed=1))
    assert_allclose(sr.wiener_filter(y, spectrum=np.full(y.size, unit**2)), y / 2, rtol=0.03)


def test_pinsker_weights_solve_the_linear_minimax_problem():
    a, w = np.arange(1.0, 13) ** 1.5, cp.Variable(12)
    problem = cp.Problem(cp.Minimize(9 * cp.max(cp.square((1 - w) / a)) + cp.sum_squares(w) / 25))
    problem.solve(solver="ECOS")
    assert_allclose(sr.pinsker_weights(a, radius=3, sigma=0.2), w.value, atol=1e-4)


def test_james_stein_factors():
    assert_allclose(sr.james_stein([1, 0, 0, 0], 1, positive=False), [-1, 0, 0, 0])
    assert_allclose(sr.james_stein([1, 0, 0, 0], 1), 0)
    assert_allclose(sr.james_stein([2j, 0], 1), [1.5j, 0])
    assert_allclose(sr.james_stein([3], 1), [3])
    assert_allclose(sr.james_stein([0, 0, 0], 1), 0)
    assert_allclose(sr.block_james_stein(np.ones(11), 1), [1] * 4 + [1 / 2] * 4 + [2 / 3] * 3)


@pytest.mark.parametrize("periodic", [False, True])
@pytest.mark.parametrize(
    ("kernel", "profile"),
    [
        ("gaussian", lambda t: np.exp(-(t**2) / 2)),
        ("epanechnikov", lambda t: np.maximum(1 - t**2, 0)),
        ("boxcar", lambda t: t <= 0.5),
    ],
)
def test_kernel_smoothing_is_a_weighted_average(kernel, profile, periodic):
    def averaging(side):
        distances = abs(np.arange(side) - np.arange(side)[:, None])
        weights = profile(
            (np.minimum(distances, side - distances) if periodic else distances) / 4.5
        )
        return weights / weights.sum(axis=1, keepdims=True)

    y = random_array((9, 14), complex=True)
    smooth = sr.kernel_smooth(y, 4.5, kernel=kernel, periodic=periodic)
    assert_allclose(smooth, averaging(9) @ y @ averaging(14).T, atol=1e-12)


def test_spline_equals_scipy_on_shuffled_and_repeated_times():
    t, y = np.sort(np.random.default_rng(0).uniform(0, 5, 40)), random_array((2, 40))
    expected = make_smoothing_spline(t, y.mean(axis=0), w=np.full(40, 2.0), lam=0.3)(t)
    fit = sr.smoothing_spline(np.append(y[0], y[1, ::-1]), 0.3, t=np.append(t, t[::-1]))
    assert_allclose(fit, np.append(expected, expected[::-1]), atol=1e-6)


def test_spline_chooses_as_dense_gcv_does_in_any_units():
    t = np.sort(np.random.default_rng(0).uniform(0, 1, 30))
    y = np.sin(6 * t) + 0.2 * random_array(30)
    hats = [make_smoothing_spline(t, np.eye(30), lam=lam)(t) for lam in np.geomspace(1e-5, 0.1, 80)]
    free = 30 - np.trace(hats, axis1=1, axis2=2)
    best = hats[np.argmin(np.sum((y - hats @ y) ** 2, axis=1) / (free - np.sqrt(free)) ** 2)]
    for unit in (1e-9, 1, 1e9):
        assert_allclose(sr.smoothing_spline(unit * y, t=t / unit) / unit, best @ y, atol=5e-3)


def test_a_stiff_spline_on_many_uneven_samples_is_the_regression_line():
    t = np.random.default_rng(0).uniform(0, 1, 20_000)
    y = t + random_array(t.size)
    assert_allclose(sr.smoothing_spline(y, 1e9, t=t), np.polyval(np.polyfit(t, y, 1), t), atol=1e-5)


@pytest.mark.parametrize("sigma", [None, 0.5])
@pytest.mark.parametrize(
    ("smoother", "grid"),
    [(sr.kernel_smooth, np.geomspace(1, 50, 25)), (sr.smoothing_spline, np.geomspace(1, 1e7, 25))],
)
def test_chosen_smoothing_is_close_to_the_best(smoother, grid, sigma):
    x = sr.heavisine(1000)
    y = x + 0.5 * random_array(1000)
    best = min(np.sum((smoother(y, parameter) - x) ** 2) for parameter in grid)
    assert np.sum((smoother(y, sigma=sigma) - x) ** 2) < 1.2 * best


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="either covariance or spectrum"):
        sr.wiener_filter([1, 2])
    with pytest.raises(ValueError, match="eigenvalues of covariance"):
        sr.wiener_filter([1, 2], covariance=[[1, 2], [2, 1]])
    with pytest.raises(ValueError, match="symmetric"):
        sr.wiener_filter([1, 2], covariance=[[1, 0.5], [0, 1]])
    with pytest.raises(ValueError, match="three or more distinct t"):
        sr.smoothing_spline([1, 2, 3], t=[0, 0, 1])


def test_a_spline_on_few_samples_rarely_interpolates():
    kept = []
    for seed in range(30):
        t = np.sort(np.random.default_rng(seed).random(20))
        noise = 0.3 * random_array(20, seed=seed + 100)
        fit = sr.smoothing_spline(np.sin(6 * t) + noise, t=t, sigma="auto")
        kept.append(np.linalg.norm(fit - np.sin(6 * t)) / np.linalg.norm(noise))
    assert np.count_nonzero(np.array(kept) > 0.97) <= 1


def test_a_spline_smooths_samples_that_come_in_bursts():
    steps = np.arange(256)
    x = 5 * np.sin(steps / 20)
    fit = sr.smoothing_spline(x + random_array(256), t=steps + 604_800 * (steps >= 128))
    assert np.mean((fit - x) ** 2) < 0.15


def test_kernel_smoothing_keeps_channels_apart():
    y = random_array((200, 2)) + np.array([0, 100])
    assert_allclose(sr.kernel_smooth(y, 3), np.transpose([sr.kernel_smooth(c, 3) for c in y.T]))
    assert_allclose(sr.kernel_smooth(y), sr.kernel_smooth(y.T, channel_axis=0).T)
    assert_allclose(sr.kernel_smooth(y).mean(axis=0), [0, 100], atol=0.3)


def test_shorter_blocks_follow_a_sudden_drop_better():
    theta = 30.0 * (np.arange(8192) < 2200)  # a dyadic block must keep the noise up to 4096
    y = theta + random_array(8192)
    dyadic, short = (sr.block_james_stein(y, 1, growth=growth) for growth in (2, 1.11))
    assert np.sum((short - theta) ** 2) < 0.8 * np.sum((dyadic - theta) ** 2)
    assert_allclose(sr.block_james_stein(y, 1, cutoff=4096), dyadic * (np.arange(8192) < 4096))


def test_a_huge_sparse_covariance_is_refused_before_it_is_made_dense():
    with pytest.raises(ValueError, match="up to 10,000 samples"):
        sr.wiener_filter(np.ones(200_000), covariance=scipy.sparse.eye_array(200_000), sigma=1)
