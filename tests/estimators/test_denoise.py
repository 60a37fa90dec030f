import tracemalloc

import numpy as np
import pandas as pd
import pylops
import pytest
import pywt
import scipy.fft
import scipy.stats
import skimage
from numpy.testing import assert_allclose

import sparse_recover as sr
from sparse_recover.estimators.frames import Frame
from sparse_recover.estimators.sliding import shrink_sliding
from tests.dense import dense, random_array


def noisy(x, sigma, seed=0):
    complex = np.iscomplexobj(x)
    return x + sigma * random_array(x.shape, complex, seed) / np.sqrt(1 + complex)


def psnr(estimate, x):
    return -10 * np.log10(np.mean(abs(estimate - x) ** 2))


def photo(name, step=2):
    image = skimage.img_as_float(getattr(skimage.data, name)())[::step, ::step]
    return skimage.color.rgb2gray(image) if image.ndim == 3 else image


def test_default_is_two_decibels_above_scikit_image():
    gains = []
    for name in ("astronaut", "coffee", "rocket"):
        x = photo(name, step=1)[100:292, 150:406]
        for sigma in (0.05, 0.1, 0.2):
            y = noisy(x, sigma)
            gains.append(psnr(sr.denoise(y), x) - psnr(skimage.restoration.denoise_wavelet(y), x))
    assert np.mean(gains) > 2


@pytest.mark.parametrize("signal", [sr.blocks, sr.bumps, sr.heavisine, sr.doppler])
def test_default_is_close_to_the_best_wavelet_for_each_signal(signal):
    x = signal(2048) / signal(2048).std() * 7

    def risk(estimator):
        return np.mean([np.sum((estimator(noisy(x, 1, seed)) - x) ** 2) for seed in range(4)])

    frames = [sr.Wavelet(2048, name, 7, undecimated=True) for name in ("haar", "db2", "sym8")]
    best = min(risk(lambda y, W=W: sr.denoise(y, W, sigma=1, threshold=3.5)) for W in frames)
    assert risk(sr.denoise) < 1.25 * best


@pytest.mark.parametrize("shape", [(301,), (33, 47), (70, 1), (40, 30, 3), (17, 12, 19), (9,) * 4])
@pytest.mark.parametrize("phase", [1, 1j])
def test_default_takes_any_shape_and_commutes_with_shifts(shape, phase):
    x = phase * (np.indices(shape).sum(axis=0) > sum(shape) / 2)
    y, axes = noisy(x, 0.2), tuple(range(len(shape)))
    estimate = sr.denoise(y)
    assert (estimate.shape, estimate.dtype) == (y.shape, y.dtype)
    assert psnr(estimate, x) > psnr(y, x) + 4
    assert_allclose(sr.denoise(np.roll(y, 5, axes)), np.roll(estimate, 5, axes), atol=1e-9)


@pytest.mark.parametrize("options", [{}, {"rule": "block"}, {"threshold": "sure"}])
@pytest.mark.parametrize("shape", [(), (1,), (2,), (3,), (2, 2), (1, 5), (2, 9, 1)])
def test_tiny_arrays_keep_their_shape_and_mean(shape, options):
    y = random_array(shape)
    estimate = sr.denoise(y, **options)
    assert estimate.shape == shape
    assert estimate.mean() == pytest.approx(y.mean())


@pytest.mark.parametrize("levels", [[8, 2], ["sym8", "db2"], [3, 3, 3]])
def test_sliding_frames_are_tight(levels):
    y = random_array((11, 20, 7), complex=True)
    assert_allclose(shrink_sliding(y, levels, lambda norm, values: None), y, atol=1e-10)


def test_sliding_haar_equals_the_undecimated_transform():
    def shrink(norm, values):
        values[...] = sr.soft_threshold(values, norm)

    y = random_array((300, 200))
    W = sr.Wavelet(y.shape, "haar", 3, undecimated=True)
    expected = sr.denoise(y, W, sigma=1, threshold=1, rule="soft")
    assert_allclose(shrink_sliding(y, [2, 2, 2], shrink), expected, atol=1e-12)


def test_a_volume_needs_few_copies_of_itself():
    y = noisy(np.indices((64, 64, 64)).sum(axis=0) % 50 / 50, 0.2).astype(np.float32)
    sr.denoise(y[:8, :8, :8])
    tracemalloc.start()
    sr.denoise(y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 14 * y.nbytes


@pytest.mark.parametrize("transform", [None, sr.Wavelet((24, 40)), sr.Cosine((24, 40))])
def test_units_and_containers_do_not_matter(transform):
    y = np.round(noisy(200 * sr.shepp_logan((24, 40)), 9)).clip(0, 255)
    y.flags.writeable = False
    expected = sr.denoise(y, transform)
    for given in (y.astype(np.uint8), y.tolist(), pd.DataFrame(y), np.asfortranarray(y, ">c16")):
        assert_allclose(sr.denoise(given, transform), expected, atol=1e-9)
    for unit in (1e-9, 1e9):
        assert_allclose(sr.denoise(unit * y, transform) / unit, expected, atol=1e-6)
        single = sr.denoise((unit * y).astype(np.float32), transform)
        assert single.dtype == np.float32
        assert np.linalg.norm(single / unit - expected) < 1e-2 * np.linalg.norm(expected)


@pytest.mark.parametrize("transform", [None, sr.Wavelet((32, 32)), sr.Fourier((32, 32))])
@pytest.mark.parametrize("y", [np.zeros((32, 32)), np.full((32, 32), 0.3), sr.shepp_logan(32)])
def test_clean_images_come_back_unchanged(y, transform):
    estimate = sr.denoise(y, transform)
    assert_allclose(estimate, y, atol=1e-12)
    assert not np.may_share_memory(estimate, y)


def test_colours_share_their_edges_and_alpha_is_untouched():
    x = skimage.data.astronaut()[40:168, 160:288] / 255
    y = noisy(x, 0.1)
    estimate = sr.denoise(np.dstack([y, np.ones((128, 128))]), channel_axis=-1)
    separately = np.dstack([sr.denoise(y[..., k]) for k in range(3)])
    assert psnr(estimate[..., :3], x) > psnr(separately, x) + 1
    assert (estimate[..., 3] == 1).all()
    assert psnr(sr.denoise(y, sigma=0.1, channel_axis=2), x) > psnr(separately, x) + 1


def test_grey_noise_in_three_channels():
    y = noisy(sr.shepp_logan(64), 0.1)
    assert_allclose(sr.denoise([y, y, y], channel_axis=0), [sr.denoise(y)] * 3, atol=1e-8)


def test_a_transform_sees_each_channel_alone():
    y, W = random_array((2, 64)), sr.Wavelet(64)
    expected = [sr.denoise(y[0], W, sigma=0.2), sr.denoise(y[1], W, sigma=0.5)]
    assert_allclose(sr.denoise(y, W, sigma=[0.2, 0.5], channel_axis=0), expected)


@pytest.mark.parametrize("rule", ["hard", "soft", "garrote"])
def test_wavelet_shrinkage_equals_pywavelets(rule):
    y = noisy(sr.shepp_logan(64), 0.1)
    coarse, *levels = pywt.wavedec2(y, "db2", "periodization", 3)
    threshold = 0.1 * np.sqrt(2 * np.log(y.size))
    levels = [tuple(pywt.threshold(band, threshold, rule) for band in bands) for bands in levels]
    W = sr.Wavelet(y.shape, "db2", 3)
    for transform in (W, -3 * W, W.reshaped(dims=(y.size,)), sr.stack(W, 2 * W)):
        estimate = sr.denoise(y, transform, sigma=0.1, threshold="universal", rule=rule)
        assert_allclose(
            estimate, pywt.waverec2([coarse, *levels], "db2", "periodization"), atol=1e-9
        )


def test_cycle_spinning_equals_the_undecimated_transform():
    y, options = noisy(sr.shepp_logan(32), 0.1), {"sigma": 0.1, "threshold": 2.5}
    spun = sr.denoise(y, sr.Wavelet(y.shape, "db2", 2), shifts=4, **options)
    expected = sr.denoise(y, sr.Wavelet(y.shape, "db2", 2, undecimated=True), **options)
    assert_allclose(spun, expected, atol=1e-10)


ROTATION = scipy.stats.ortho_group.rvs(64, random_state=0)
UNEVEN = np.linalg.qr(random_array((150, 64)) * np.linspace(0, 1, 150)[:, None])[0]


@pytest.mark.parametrize(
    "transform",
    [
        sr.Cosine(64),
        sr.Fourier(64),
        sr.Identity((64,)),
        2 * ROTATION,
        ROTATION.astype(np.float32),
        UNEVEN,
        scipy.sparse.csr_array(UNEVEN),
        scipy.sparse.linalg.aslinearoperator(UNEVEN),
        pylops.signalprocessing.DCT(64),
        pylops.signalprocessing.FFT(64, real=True),
        sr.stack(np.eye(64), 3 * sr.Fourier(64)),
    ],
    ids=lambda transform: type(transform).__name__,
)
def test_any_tight_frame_equals_dense_algebra(transform):
    y, matrix = 3 * random_array(64), dense(sr.operator(transform))
    kept = sr.soft_threshold(matrix @ y, 2 * np.linalg.norm(matrix, axis=1))
    expected = (matrix.conj().T @ kept).real / np.linalg.norm(matrix[:, 0]) ** 2
    assert_allclose(
        sr.denoise(y, transform, sigma=1, threshold=2, rule="soft"), expected, atol=1e-5
    )


def test_a_large_foreign_frame_has_its_norms_probed():
    padded = pylops.signalprocessing.DWT(300, wavelet="haar", level=6)
    matrix = dense(sr.operator(padded))
    norms = np.linalg.norm(matrix, axis=1)
    assert_allclose(Frame(padded).atoms[0].norm, norms, rtol=0.15, atol=1e-12)
    y = noisy(sr.blocks(300), 0.3)
    probed, exact = (sr.denoise(y, frame, rule="soft") for frame in (padded, matrix))
    assert np.linalg.norm(probed - exact) < 0.05 * np.linalg.norm(y - exact)


def test_noise_is_found_where_the_signal_is_sparse_but_not_smooth():
    x = scipy.fft.idct(300.0 * (np.arange(1024) % 200 == 199), norm="ortho")
    assert np.sum((sr.denoise(noisy(x, 1), sr.Cosine(1024)) - x) ** 2) < 40


@pytest.mark.parametrize("threshold", [None, "universal", "minimax", "sure", "fdr"])
@pytest.mark.parametrize("rule", [None, "hard", "soft", "garrote", "block"])
@pytest.mark.parametrize("phase", [1, 1j])
def test_every_rule_and_threshold_removes_noise(threshold, rule, phase):
    x = phase * sr.heavisine(1000)
    y = noisy(x, 0.5)
    for W in (sr.Wavelet(1000, levels=4), sr.Wavelet(1000, levels=4, undecimated=True)):
        assert psnr(sr.denoise(y, W, threshold=threshold, rule=rule), x) > psnr(y, x) + 7


def test_defaults_in_a_transform_beat_the_classical_choices():
    x = photo("astronaut")
    y = noisy(x, 0.1)
    basis, frame = sr.Wavelet(x.shape), sr.Wavelet(x.shape, undecimated=True)
    default, three, universal = (
        psnr(sr.denoise(y, frame, threshold=threshold), x) for threshold in (None, 3, "universal")
    )
    assert default > three > universal + 1.5
    assert psnr(sr.denoise(y, basis), x) > psnr(sr.denoise(y, basis, threshold="sure"), x) + 0.5


@pytest.mark.parametrize("options", [{}, {"threshold": 3}, {"threshold": "sure"}])
def test_curvelets_beat_decimated_wavelets_on_long_edges(options):
    i, j = np.mgrid[-1:1:192j, -1:1:192j]
    x = 0.5 * (i + 0.4 * j > 0) + 0.5 * (i**2 + 2 * j**2 < 0.6)
    y = noisy(x, 0.15)
    curvelets = psnr(sr.denoise(y, sr.Curvelet(x.shape), **options), x)
    assert curvelets > psnr(sr.denoise(y, sr.Wavelet(x.shape), **options), x) + 0.5


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (np.ones(8), {"transform": sr.Gradient(8)}, "tight frame"),
        (np.ones(8), {"transform": sr.Cosine(8, mask=[1, 0] * 4)}, "tight frame"),
        (np.ones(2), {"transform": [[1, 0], [0, 1.01]]}, "tight frame"),
        (np.ones((4, 8)), {"transform": sr.Wavelet((8, 4))}, "transform takes shape"),
        (1j * np.ones(8), {"transform": sr.Fourier(8).on_real()}, "only real input"),
        ([1, np.nan], {}, "y contains NaN"),
        (np.ones(8), {"sigma": -1}, "sigma must be"),
        (np.ones(8), {"rule": "firm"}, "rule must be one of"),
        (np.ones(8), {"threshold": "visu"}, "threshold must be one of"),
        (np.ones(8), {"channel_axis": 0}, "channel_axis is 0"),
        (np.ones((8, 3)), {"channel_axis": 1, "sigma": [1, 2]}, "sigma has shape"),
    ],
)
def test_bad_arguments_are_named(y, options, message):
    with pytest.raises(ValueError, match=message):
        sr.denoise(y, **options)
