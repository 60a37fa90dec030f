import numpy as np
import pytest
import scipy.sparse.linalg

import sparse_recover as sr
from tests.dense import check_operator, dense, random_array


def smooth_maps(shape, coils=6):
    """Coils around the field of view, with squared moduli that sum to one."""
    grid = np.stack(np.meshgrid(*(np.linspace(-1, 1, n) for n in shape), indexing="ij"), -1)
    places = random_array((coils, len(shape)))
    places /= np.linalg.norm(places, axis=1, keepdims=True)
    maps = np.array([np.exp((1 + 1j) * grid @ place + 1j * c) for c, place in enumerate(places)])
    return maps / np.linalg.norm(maps, axis=0)


def least_squares(A, y, steps):
    return scipy.sparse.linalg.lsqr(A, y.ravel(), iter_lim=steps)[0].reshape(A.dims)


def relative_error(x, expected):
    return np.linalg.norm(x - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("shape", [(9,), (6, 9), (3, 4, 5), (120, 101)])
@pytest.mark.parametrize("centered", [False, True])
@pytest.mark.parametrize("sampling", ["all", "points", "rows", "columns"])
def test_matches_numpy(shape, centered, sampling):
    maps, x = random_array((3, *shape), complex=True), random_array(shape, complex=True, seed=1)
    mask = {
        "all": None,
        "points": random_array(shape, seed=2) > 0,
        "rows": sr.line_mask(shape, 0.4, decay=0),
        "columns": sr.line_mask(shape, 0.4, decay=0, axis=-1) & (random_array(shape) > -1),
    }[sampling]
    before, after = (np.fft.ifftshift, np.fft.fftshift) if centered else (np.asarray, np.asarray)
    kspace = np.array([after(np.fft.fftn(before(m * x), norm="ortho")) for m in maps])
    A = sr.MultiCoil(maps, mask, centered)
    np.testing.assert_allclose(A @ x, kspace if mask is None else kspace[:, mask], atol=1e-12)
    check_operator(A)


def test_trajectory_in_place_of_a_mask():
    maps, x = smooth_maps((70, 75)), random_array((70, 75))
    points = sr.radial_trajectory(5, 8).reshape(5, 8, 2)
    A, F = sr.MultiCoil(maps, points), sr.NonuniformFourier(x.shape, points)
    np.testing.assert_allclose(A @ x, [F @ (m * x) for m in maps])
    check_operator(A, 1e-11)


def test_norm_is_a_close_bound_for_smooth_maps():
    A = sr.MultiCoil(3 * smooth_maps((12, 13)), sr.variable_density_mask((12, 13), 0.3))
    assert 1 <= A.norm / np.linalg.norm(dense(A), 2) <= 1.03


@pytest.mark.parametrize("centered", [False, True])
@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_estimated_maps_match_the_true_ones_inside_the_object(centered, scale):
    image = sr.shepp_logan((63, 72))
    maps, mask = (
        smooth_maps(image.shape),
        sr.uniform_mask(image.shape, 0.3, calibration=20, centered=centered),
    )
    samples = scale * (sr.MultiCoil(maps, mask, centered) @ image)
    estimate = sr.estimate_coil_maps(samples, mask, centered)
    np.testing.assert_allclose(np.linalg.norm(estimate, axis=0), 1)
    assert relative_error(estimate * image, maps * image) < 0.03
    filled = np.zeros(maps.shape, np.complex64)
    filled[:, mask] = samples
    single = sr.estimate_coil_maps(filled, centered=centered)
    assert single.dtype == np.complex64
    assert relative_error(single * image, estimate * image) < 1e-4


def test_maps_from_a_trajectory():
    image = sr.shepp_logan((63, 72))
    maps, points = smooth_maps(image.shape), sr.radial_trajectory(30, 128)
    estimate = sr.estimate_coil_maps(sr.MultiCoil(maps, points) @ image, points, shape=image.shape)
    assert relative_error(estimate * image, maps * image) < 0.03


def test_maps_of_a_volume():
    ball = np.linalg.norm(np.indices((16, 18, 20)) - 8, axis=0) < 6
    maps = smooth_maps(ball.shape, 3)
    estimate = sr.estimate_coil_maps(sr.MultiCoil(maps) @ ball, calibration=10)
    assert relative_error(estimate * ball, maps * ball) < 0.05


def test_measured_brain_is_unfolded_from_every_other_line(data_folder):
    kspace = np.load(data_folder / "brain_8coil_full.npz")["kspace"]
    mask = np.zeros(kspace.shape[1:], bool)
    mask[:, ::2] = mask[:, 80:100] = True
    F = sr.Fourier(mask.shape, centered=True)
    truth, folded = (np.linalg.norm([F.H @ k for k in m * kspace], axis=0) for m in (1, mask))
    A = sr.MultiCoil(sr.estimate_coil_maps(mask * kspace, centered=True), mask, centered=True)
    image = abs(least_squares(A, kspace[:, mask], 8))
    assert relative_error(image, truth) < 0.5 * relative_error(folded, truth)


def test_whitened_noise_is_white():
    noise = random_array((4, 4), complex=True) @ random_array((4, 500), complex=True, seed=1)
    white = sr.whiten_coils(noise.reshape(4, 20, 25), np.cov(noise))
    np.testing.assert_allclose(np.cov(white.reshape(4, -1)), np.eye(4), atol=1e-12)


def test_bad_arguments_are_refused():
    maps, image = smooth_maps((32, 32)), sr.shepp_logan(32)
    kspace = sr.MultiCoil(maps, centered=True) @ image
    points = sr.radial_trajectory(4, 32)
    with pytest.raises(ValueError, match="Coils go along the first axis"):
        sr.MultiCoil(maps.T, np.ones((32, 32)))
    with pytest.raises(ValueError, match="Pass centered=True"):
        sr.estimate_coil_maps(kspace)
    with pytest.raises(ValueError, match="is fully sampled"):
        sr.estimate_coil_maps(kspace, sr.uniform_mask((32, 32), 0.3, centered=True), True)
    with pytest.raises(ValueError, match="shape="):
        sr.estimate_coil_maps(sr.MultiCoil(maps, points) @ image, points)
    with pytest.raises(ValueError, match="positive definite"):
        sr.whiten_coils(kspace, np.ones((6, 6)))
    with pytest.raises(ValueError, match="for each coil"):
        sr.whiten_coils(kspace, np.eye(3))
