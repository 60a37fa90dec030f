import numpy as np
import pytest

import sparse_recover as sr
from sparse_recover.estimators.adaptive.inversion import invert
from sparse_recover.estimators.adaptive.power_spectrum import fit_power_law
from tests.dense import random_array
from tests.estimators.adaptive.references import shapes, snr

ESTIMATORS = [sr.vaguelette_recover, sr.singular_recover]
BELL = np.exp(-(np.arange(-12, 13) ** 2) / 18)
# The box's spectrum has exact zeros on 2,048 samples.
KERNELS = {"bell": BELL / BELL.sum(), "box": np.ones(16) / 16}
FILTERS = ["ramp", "shepp-logan", "cosine", "hamming", "hann"]


def piecewise_smooth(size):
    t = np.arange(size) / size
    return np.sin(5 * t) + 1.5 * t * (t > 0.3) - (t > 0.55) + 0.7 * (np.abs(t - 0.8) < 0.05)


def best_linear_filter(A, x, y, sigma):
    """Wiener's filter, told the spectrum of the truth."""
    response = np.fft.fftn(A @ np.eye(1, x.size).reshape(x.shape))
    power = np.abs(np.fft.fftn(x)) ** 2 / x.size
    gain = response.conj() * power / (np.abs(response) ** 2 * power + sigma**2)
    return np.fft.ifftn(gain * np.fft.fftn(y)).real


@pytest.mark.parametrize("noise", [0.01, 0.1])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("signal", [sr.blocks, piecewise_smooth])
def test_vaguelettes_beat_the_best_linear_filter(signal, kernel, noise):
    x, A = signal(2048), sr.Blur(2048, KERNELS[kernel], "wrap")
    sigma = noise * x.std()
    y = A @ x + sigma * random_array(x.size)
    linear = snr(best_linear_filter(A, x, y, sigma), x)
    assert snr(sr.vaguelette_recover(A, y), x) > linear + 0.5
    assert snr(sr.singular_recover(A, y), x) > linear - 2.5


@pytest.mark.parametrize("noise", [0.01, 0.05])
def test_shrinkage_beats_back_projection_with_its_best_filter(noise):
    x = sr.shepp_logan(128)
    R = sr.Radon(x.shape, degrees=np.arange(180))
    clean = R @ x
    y = clean + noise * clean.max() * random_array(R.dimsd)
    best = max(snr(sr.filtered_back_projection(R, y, name), x) for name in FILTERS)
    assert snr(sr.vaguelette_recover(R, y), x) > best + 3
    assert snr(sr.vaguelette_recover(R, y, sr.Curvelet(x.shape)), x) > best + 1.5
    assert snr(sr.singular_recover(R, y), x) > best - 1


def test_corrections_stay_stable_with_few_views():
    x = sr.shepp_logan(96)
    R = sr.Radon(x.shape, degrees=np.arange(0, 180, 12))
    best = max(snr(sr.filtered_back_projection(R, R @ x, name), x) for name in FILTERS)
    assert snr(sr.vaguelette_recover(R, R @ x), x) > best + 1


@pytest.mark.parametrize("recover", ESTIMATORS)
@pytest.mark.parametrize("sigma", [0, 0.01])
@pytest.mark.parametrize("mode", ["wrap", "reflect", "constant", "valid"])
def test_zeros_of_the_blur_do_not_blow_up(mode, sigma, recover):
    x = piecewise_smooth(512) + 3
    A = sr.Blur(x.size, KERNELS["box"], mode)
    y = A @ x + sigma * random_array(A.dimsd)
    assert snr(recover(A, y), x) > snr(sr.Blur(x.size, KERNELS["box"]) @ x, x) + 3


@pytest.mark.parametrize(("curvelets", "gain"), [(False, 0.5), (True, 0)])
@pytest.mark.parametrize("kernel", [np.eye(7) / 7, np.ones((5, 5)) / 25])
def test_smooth_edges_come_back_better_than_by_the_best_linear_filter(kernel, curvelets, gain):
    x = shapes(128)
    A = sr.Blur(x.shape, kernel, "wrap")
    y = A @ x + 0.05 * random_array(x.shape)
    estimate = sr.vaguelette_recover(A, y, sr.Curvelet(x.shape) if curvelets else None)
    assert snr(estimate, x) > snr(best_linear_filter(A, x, y, 0.05), x) + gain


@pytest.mark.parametrize("mode", ["wrap", "reflect", "valid"])
def test_a_random_walk_gets_its_power_law(mode):
    steps = random_array(4096, seed=1)
    A = sr.Blur(steps.size, KERNELS["bell"], mode)
    y = A @ np.cumsum(steps - steps.mean()) + 0.1 * random_array(A.dimsd)
    law = fit_power_law(A, y, None)
    assert law.decay == 2
    assert law.sigma == pytest.approx(0.1, rel=0.1)
    assert law.sigma**2 / law.weight == pytest.approx(1, rel=0.25)


@pytest.mark.parametrize("recover", ESTIMATORS)
def test_photon_noise_is_not_mistaken_for_detail(recover):
    x = 2 + 2000 * sr.shepp_logan(96)
    A = sr.Blur(x.shape, np.outer(KERNELS["bell"][::2], KERNELS["bell"][::2]) * 4)
    y = np.random.default_rng(0).poisson(A @ x)
    assert snr(recover(A, y), x) > snr(y, x) + 1


def test_the_noise_draw_has_the_level_of_the_propagated_noise():
    A = sr.Blur(4096, KERNELS["box"], "wrap")
    clean = A @ sr.blocks(4096)
    first, second = (invert(A, clean + 0.05 * random_array(4096, seed=k), 0.05) for k in (1, 2))
    assert first.noise.std() == pytest.approx((first.x - second.x).std() / 2**0.5, rel=0.1)


@pytest.mark.parametrize("recover", ESTIMATORS)
@pytest.mark.parametrize("mode", ["wrap", "reflect", "valid"])
def test_units_and_form_do_not_matter(mode, recover):
    A = sr.Blur(300, KERNELS["bell"], mode)
    y = A @ sr.blocks(300) + 0.1 * random_array(A.dimsd)
    expected = recover(A, y)
    np.testing.assert_allclose(recover(A, y[:, None].tolist()), expected)
    for unit in (1e-9, 1e9):
        np.testing.assert_allclose(recover(A, unit * y) / unit, expected, atol=0.01)
        scaled = sr.Blur(300, unit * KERNELS["bell"], mode)
        np.testing.assert_allclose(recover(scaled, y) * unit, expected, atol=0.01)
    assert recover(A, y.astype(np.float32)).dtype == np.float32
    for value in (0, 5):
        np.testing.assert_allclose(recover(A, np.full(A.dimsd, value)), value, atol=1e-3)


@pytest.mark.parametrize("recover", ESTIMATORS)
@pytest.mark.parametrize("mode", ["wrap", "reflect", "constant"])
def test_complex_data_keep_their_phase(mode, recover):
    x = sr.blocks(512) + 2j * piecewise_smooth(512)
    A = sr.Blur(512, np.ones(9) / 9, mode)
    y = A @ x + 0.01 * random_array(512, complex=True)
    assert snr(recover(A, y), x) > snr(y, x) + 5


def test_bad_input_is_named():
    A = sr.Blur(16, [1, 1])
    with pytest.raises(TypeError, match="Blur or a Radon"):
        sr.singular_recover(np.eye(16), np.ones(16))
    with pytest.raises(ValueError, match="y has shape"):
        sr.vaguelette_recover(A, np.ones(15))
    with pytest.raises(ValueError, match="must be multiscale"):
        sr.vaguelette_recover(A, np.ones(16), sr.Cosine(16))
    with pytest.raises(ValueError, match="transform takes shape"):
        sr.vaguelette_recover(A, np.ones(16), sr.Wavelet(32))


@pytest.mark.parametrize("recover", [sr.vaguelette_recover, sr.singular_recover])
def test_real_values_held_as_complex_have_real_noise(recover):
    B = sr.Blur(256, np.hanning(9) / 4, "wrap")
    y = B @ sr.blocks(256) + 0.1 * np.random.default_rng(0).standard_normal(256)
    np.testing.assert_array_equal(recover(B, y + 0j), recover(B, y) + 0j, strict=True)
