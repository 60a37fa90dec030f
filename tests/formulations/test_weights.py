"""Noise levels, automatic weights and refitting."""

from unittest import mock

import numpy as np
import pytest
import scipy.ndimage
import scipy.sparse
import scipy.sparse.linalg

import sparse_recover as sr
from sparse_recover.formulations import selection
from sparse_recover.operators.norms import atom_norms
from sparse_recover.solvers.driving import driver
from tests.dense import dense, random_array

SHAPE = (32, 32)
IMAGE = scipy.ndimage.gaussian_filter(sr.shepp_logan(SHAPE), 0.6)
KERNEL = np.outer([1, 4, 6, 4, 1], [1, 4, 6, 4, 1]) / 256
BLUR = sr.Blur(SHAPE, KERNEL)
FOURIER = sr.Fourier(SHAPE, sr.variable_density_mask(SHAPE, 0.5))


def regression(rows=60, columns=150, sigma=0.5):
    A, x = random_array((rows, columns)), np.zeros(columns)
    x[[3, 17, 20, 33]] = [4, -3, 2, 2]
    return A, A @ x + sigma * random_array(rows, seed=1), x


def spikes(sigma=0.02):
    A, x = sr.Cosine(1024, sr.uniform_mask(1024, 0.4)), np.zeros(1024)
    x[::64] = np.linspace(1, 2, 16)
    return A, A @ x + sigma * random_array(A.dimsd), x


def error(result, x):
    return np.linalg.norm(result.x - x) ** 2


def excess(fit, result, x):
    """The error against that of the best weight within a factor of 16."""
    weights = result.chosen["lam"] * 2.0 ** np.arange(-4, 5)
    return error(result, x) / min(error(fit(lam), x) for lam in weights)


@pytest.mark.parametrize(
    "A",
    [
        sr.operator(random_array((5, 7), True)),
        sr.operator(scipy.sparse.random_array((9, 7), density=0.4, rng=0)),
        sr.Cosine((5, 6), random_array((5, 6)) > 0),
        sr.Fourier((5, 6), random_array((5, 6)) > 0).on_real(),
        sr.Mask([1, 0, 1]),
        sr.Blur((7, 8), KERNEL),
        sr.Radon((6, 6), degrees=[0, 30]),
        (sr.Fourier(300, np.arange(300) < 9) @ sr.Wavelet(300).H).on_real(),
    ],
    ids=repr,
)
def test_exact_column_norms(A):
    np.testing.assert_allclose(sr.column_norms(A).ravel(), np.linalg.norm(dense(A), axis=0))


def test_estimated_column_and_atom_norms():
    matrix = random_array((300, 400)) * np.geomspace(0.1, 10, 400)
    estimate = sr.column_norms(scipy.sparse.linalg.aslinearoperator(matrix))
    assert np.sqrt(np.mean((estimate / np.linalg.norm(matrix, axis=0) - 1) ** 2)) < 0.05
    A, W = sr.Blur((20, 20), KERNEL, "wrap"), sr.Wavelet((20, 20), "haar", 2, undecimated=True)
    exact = np.linalg.norm(dense(A) @ dense(W).T, axis=0)
    np.testing.assert_allclose(atom_norms(A, W), exact, rtol=0.02)


def test_documented_rules_for_sigma():
    A, y, _ = regression()
    A = A * np.geomspace(0.5, 2, 150)
    bounds = 0.5 * np.linalg.norm(A, axis=0) * np.sqrt(2 * np.log(150))
    result = sr.dantzig(A, y, sigma=0.5)
    np.testing.assert_allclose(result.chosen["bound"], bounds)
    assert (abs(A.T @ (y - A @ result.x)) / bounds).max() == pytest.approx(1)
    universal = sr.lasso(A, y, sigma=0.5, select="universal")
    assert universal.chosen["lam"] == pytest.approx(bounds.max())
    for result, squares in [
        (sr.basis_pursuit(A, y, sigma=0.5), 60 + 2 * 120**0.5),
        (sr.lasso(A, y, sigma=0.5, select="discrepancy"), 60),
        (sr.dantzig(A, y, sigma=0.5, select="discrepancy"), 60),
    ]:
        assert np.linalg.norm(A @ result.x - y) == pytest.approx(0.5 * squares**0.5, rel=3e-3)


def test_tv_dantzig_does_not_invert_the_noise_on_atoms_that_a_blur_erases():
    truth, bell = sr.shepp_logan(32), np.exp(-(np.arange(-3, 4) ** 2) / 4.5)
    A = sr.Blur(truth.shape, np.outer(bell, bell) / bell.sum() ** 2)
    y = A @ truth + 0.01 * random_array(truth.shape)
    result = sr.tv_dantzig(y, sr.Cosine(truth.shape), A=A, sigma=0.01)
    assert result.status == "optimal"
    assert result.value <= sr.tv(truth).value
    assert np.linalg.norm(result.x - truth) < np.linalg.norm(y - truth)


def test_tv_dantzig_bounds_each_atom_by_its_own_noise():
    y, W = IMAGE + 0.1 * random_array(SHAPE), sr.Wavelet(SHAPE, "haar", 2, undecimated=True)
    result = sr.tv_dantzig(y, W)
    assert result.chosen["sigma"] == pytest.approx(0.1, rel=0.15)
    atoms = np.linalg.norm(dense(W), axis=1)
    largest = (abs(W @ (result.x - y)) / atoms).max()
    assert largest == pytest.approx(result.chosen["multiple"], rel=1e-3)
    assert error(result, IMAGE) < 0.5 * np.sum((y - IMAGE) ** 2)


@pytest.mark.parametrize("wrap", [np.array, scipy.sparse.linalg.aslinearoperator])
def test_a_sigma_for_each_measurement_is_weighted_least_squares(wrap):
    A, y, _ = regression(30, 40)
    sigma = np.geomspace(0.1, 3, 30)
    sigma[4], y[4] = np.inf, np.nan
    good = np.isfinite(sigma)
    expected = sr.lasso((A / sigma[:, None])[good], (y / sigma)[good], sigma=1, select="universal")
    result = sr.lasso(wrap(A), y, sigma=sigma, select="universal", tol=1e-8)
    np.testing.assert_allclose(result.x, expected.x, atol=1e-3)


def test_a_bad_pixel_is_filled_in():
    y, sigma = IMAGE + 0.03 * random_array(SHAPE), np.full(SHAPE, 0.03)
    clean = sr.tv_denoise(y, sigma=sigma)
    y[16, 16], sigma[16, 16] = 1e6, np.inf
    assert error(sr.tv_denoise(y, sigma=sigma), IMAGE) < 1.2 * error(clean, IMAGE)
    assert abs(sr.tv_denoise(y, lam=0.02, sigma=sigma).x - IMAGE).max() < 0.2


@pytest.mark.parametrize("select", [None, "cv", "gcv", "sure"])
@pytest.mark.parametrize("problem", [regression, spikes])
def test_the_lasso_chooses_nearly_the_best_weight(problem, select):
    A, y, x = problem()
    result = sr.lasso(A, y, select=select)
    assert result.status == "optimal"
    assert result.value == pytest.approx(sr.lasso(A, y, result.chosen["lam"]).value, rel=2e-4)
    assert excess(lambda lam: sr.lasso(A, y, lam), result, x) < 1.5


@pytest.mark.parametrize(
    ("A", "sigma", "taps"),
    [
        (BLUR, 0.02, [1]),
        (BLUR, 0.02, [0.135, 1, 0.135]),
        (FOURIER, 0.03, [1]),
        (sr.Identity(SHAPE), 0.1, [0.135, 1, 0.135]),
        (sr.Radon(SHAPE, degrees=np.arange(0, 180, 9)), 0.3, [1]),
    ],
    ids=["blur", "blur, correlated", "MRI", "denoising, correlated", "CT"],
)
def test_tv_chooses_nearly_the_best_weight(A, sigma, taps):
    noise = random_array(A.dimsd, A.complex_output)
    for axis in range(noise.ndim):
        noise = scipy.ndimage.convolve1d(noise, taps, axis)
    y = A @ IMAGE + sigma * noise / noise.std()
    result = sr.tv_recover(A, y)
    assert excess(lambda lam: sr.tv_recover(A, y, lam=lam, tol=1e-2), result, IMAGE) < 1.5


@pytest.mark.parametrize(("problem", "sigma"), [(regression, 0.5), (spikes, 0.02)])
@pytest.mark.parametrize("formulation", [sr.basis_pursuit, sr.dantzig])
def test_sigma_is_estimated_with_more_unknowns_than_data(formulation, problem, sigma):
    A, y, _ = problem()
    assert formulation(A, y, sigma="auto").chosen["sigma"] == pytest.approx(sigma, rel=0.25)


@pytest.mark.parametrize(("gain", "scale"), [(1e-9, 1e9), (1e9, 1e-9)])
def test_the_choice_does_not_depend_on_units(gain, scale):
    A, y, _ = regression()
    blurred = BLUR @ IMAGE + 0.02 * random_array(SHAPE)
    for fit, op, data in [(sr.lasso, A, y), (sr.dantzig, A, y), (sr.tv_recover, BLUR, blurred)]:
        expected = fit(op, data).x
        found = fit(gain * op, scale * data).x * gain / scale
        assert np.linalg.norm(found - expected) < 0.01 * np.linalg.norm(expected)


@pytest.mark.parametrize("problem", [regression, spikes])
@pytest.mark.parametrize("sigma", [None, 0])
def test_clean_data_are_recovered(problem, sigma):
    A, y, x = problem(sigma=0)
    np.testing.assert_allclose(sr.lasso(A, y, sigma=sigma).x, x, atol=1e-3)


def test_photon_noise_is_not_taken_for_detail():
    x = np.pad(300 * IMAGE, 8)
    y = np.random.default_rng(0).poisson(x)
    assert excess(lambda lam: sr.tv_denoise(y, lam=lam), sr.tv_denoise(y), x) < 1.5


def test_data_with_nothing_to_remove():
    A, y, _ = regression()
    assert not sr.lasso(abs(A), -abs(y), nonneg=True).x.any()
    assert not sr.lasso(A, np.zeros(60)).x.any()
    assert not sr.dantzig(A, np.zeros(60), refit=True).x.any()
    np.testing.assert_allclose(sr.tv_denoise(np.full((20, 20), 3)).x, 3)
    np.testing.assert_allclose(sr.tv_denoise(sr.blocks(256)).x, sr.blocks(256), atol=1e-3)


def test_an_identity_matrix_is_not_cross_validated():
    x = 8.0 * (np.arange(200) < 10)
    y = x + random_array(200)
    assert excess(lambda lam: sr.lasso(np.eye(200), y, lam), sr.lasso(np.eye(200), y), x) < 1.5


def test_centring_does_not_make_noise_look_predictable():
    supports = []
    for seed in range(10):
        A, y = random_array((12, 200), seed=seed), random_array(12, seed=seed + 50)
        supports.append(np.count_nonzero(sr.lasso(A - A.mean(axis=0), y - y.mean()).x))
    assert np.median(supports) <= 4


@pytest.mark.parametrize(("problem", "sigma"), [(regression, 0.5), (spikes, 0.02)])
def test_gauss_dantzig_is_the_oracles_least_squares(problem, sigma):
    A, y, x = problem()
    result = sr.dantzig(A, y, sigma=sigma, refit=True, tol=1e-7)
    np.testing.assert_array_equal(result.chosen["support"], x != 0)
    expected = np.linalg.lstsq(dense(sr.operator(A))[:, x != 0], y)[0]
    np.testing.assert_allclose(result.x[x != 0], expected, atol=1e-4)


@pytest.mark.parametrize("problem", [regression, spikes])
@pytest.mark.parametrize("formulation", [sr.lasso, sr.dantzig])
def test_an_automatic_refit_beats_shrinkage(formulation, problem):
    A, y, x = problem()
    assert error(formulation(A, y, refit=True), x) < 0.6 * error(formulation(A, y), x)


def test_refit_in_an_orthonormal_basis_is_hard_thresholding():
    W, y = sr.Wavelet(SHAPE), IMAGE + 0.05 * random_array(SHAPE)
    expected = W.H @ np.where(abs(W @ y) > 0.15, W @ y, 0)
    result = sr.lasso(sr.Identity(SHAPE), y, 0.15, transform=W, refit=True, tol=1e-10)
    np.testing.assert_allclose(result.x, expected, atol=1e-5)


@pytest.mark.parametrize("A", [np.eye(200), sr.Cosine(200)], ids=["matrix", "operator"])
def test_a_chosen_bound_can_be_met_by_a_non_negative_answer(A):
    x = 8.0 * (np.arange(200) < 40)
    result = sr.dantzig(A, A @ x + random_array(200), nonneg=True)
    assert result.status == "optimal"
    assert error(result, x) < 0.2 * x @ x


def test_refit_keeps_signs():
    result = sr.basis_pursuit(np.eye(3), [3, -2, 0.1], epsilon=2.2, nonneg=True, refit=True)
    np.testing.assert_allclose(result.x, [3, 0, 0])


@pytest.mark.parametrize("formulation", [sr.lasso, sr.dantzig])
@pytest.mark.parametrize("problem", [regression, spikes])
def test_the_time_limit_covers_the_search(formulation, problem):
    A, y, x = problem()
    with pytest.warns(sr.NotOptimalWarning, match="time limit") as caught:
        result = formulation(A, y, time_limit=0)
    assert (result.status, result.x.shape) == ("user_limit", x.shape)
    assert [warning.filename for warning in caught] == [__file__]


def test_ctrl_c_ends_the_search(monkeypatch):
    def interrupt(*_):
        calls.append(None)
        raise KeyboardInterrupt

    calls = []
    monkeypatch.setattr(driver.Progress, "update", interrupt)
    with pytest.warns(sr.NotOptimalWarning, match="Interrupted"):
        result = sr.tv_recover(BLUR, BLUR @ IMAGE)
    assert (result.status, result.x.shape, len(calls)) == ("user_limit", SHAPE, 1)


@pytest.mark.parametrize("kind", ["counts", "integers", "heavy tails"])
def test_ties_and_tails_do_not_switch_denoising_off(kind):
    rng, x = np.random.default_rng(0), 1 + 4 * sr.shepp_logan(48).clip(0)
    y = {
        "counts": rng.poisson(x),
        "integers": np.round(x + 0.6 * rng.standard_normal(x.shape)),
        "heavy tails": x + 0.5 * rng.laplace(size=x.shape),
    }[kind]
    assert error(sr.tv_denoise(y), x) < 0.45 * np.sum((y - x) ** 2)


@pytest.mark.parametrize("kind", ["tones", "colours"])
def test_signal_that_a_mask_makes_look_like_noise_is_kept(kind):
    if kind == "tones":
        x, seen = np.sin(np.outer(np.arange(1024), [0.9, 2.7])).sum(1), random_array(1024) > -0.5
        W = sr.Cosine(1024)
    else:
        x = sr.shepp_logan(32)[..., None] + [0, 2, 1]
        seen = np.repeat(random_array((32, 32, 1)) > -1, 3, axis=2)
        W = sr.Wavelet(x.shape, "haar", axes=(0, 1))
    A = sr.Mask(seen)
    y = A @ (x + 0.01 * random_array(x.shape, seed=1))
    known = sr.lasso(A, y, sigma=0.01, transform=W)
    assert error(sr.lasso(A, y, transform=W), x) < 1.5 * error(known, x)


@pytest.mark.parametrize("precise", ["background", "row", "pixel"])
def test_precise_measurements_do_not_choose_the_weight_for_all(precise):
    x = sr.shepp_logan(48)
    sigma = 0.2 * abs(x) + 0.01 if precise == "background" else np.full(x.shape, 0.1)
    sigma[{"row": 0, "pixel": (24, 24), "background": slice(0)}[precise]] = 1e-5
    y = x + sigma * random_array(x.shape)
    result = sr.tv_denoise(y, sigma=sigma)
    assert error(result, x) < np.sum((y - x) ** 2)
    assert excess(lambda lam: sr.tv_denoise(y, sigma=sigma, lam=lam), result, x) < 1.6


@pytest.mark.parametrize("fit", [sr.lasso, sr.dantzig])
def test_one_precise_row_does_not_spoil_a_refit(fit):
    A, y, x = regression()
    y[0] = A[0] @ x
    assert error(fit(A, y, sigma=np.r_[1e-4, np.full(59, 0.5)], refit=True), x) < 0.1


def test_real_data_have_real_noise_whatever_the_matrix_is_stored_as():
    A, y, _ = regression()
    assert sr.lasso(A + 0j, y).chosen["sigma"] == pytest.approx(0.5, rel=0.4)


def test_a_large_sparse_matrix_is_searched_by_trials_and_well():
    rng = np.random.default_rng(0)
    A = scipy.sparse.random(1100, 3000, 0.02, "csc", rng=rng, data_rvs=rng.standard_normal)
    x = 1.0 * (np.arange(3000) < 40)
    y = A @ x + 0.1 * rng.standard_normal(1100)
    with mock.patch.object(selection, "choose_on_path") as on_path:
        result = sr.lasso(A, y)
    assert not on_path.called
    path = sr.lasso_path(A, y, result.chosen["lam"] * 2.0 ** np.arange(-1, 3))
    assert np.linalg.norm(result.x - x) < 1.2 * np.linalg.norm(path.x - x, axis=1).min()


@pytest.mark.parametrize("rotated", [False, True])
def test_gcv_does_not_interpolate_through_an_orthonormal_matrix(rotated):
    A = sr.Cosine(200).H.todense() if rotated else np.eye(200)
    y = A @ (8.0 * (np.arange(200) < 5))
    noises = np.random.default_rng(0).standard_normal((30, 200))
    assert min(sr.lasso(A, y + noise, select="gcv").chosen["sigma"] for noise in noises) > 0.65


@pytest.mark.parametrize("as_matrix", [False, True])
def test_tones_through_a_rotation_are_not_taken_for_noise(as_matrix):
    rng, C = np.random.default_rng(0), sr.Cosine(256)
    A = np.linalg.qr(rng.standard_normal((256, 256))).Q if as_matrix else sr.Wavelet(256).H
    x = C.H @ (1.0 * (rng.permutation(256) < 8))
    result = sr.lasso(A, A @ x + 0.002 * rng.standard_normal(256), transform=C)
    assert np.linalg.norm(result.x - x) < 0.02 * np.linalg.norm(x)
