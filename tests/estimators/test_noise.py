import numpy as np
import pytest
import skimage.data

import sparse_recover as sr
from tests.dense import random_array

CLEAN = {
    "nothing": np.zeros(20_000),
    "steep": 1e3 * np.sin(np.linspace(0, 2 * np.pi, 20_000)),
    "phantom": sr.shepp_logan(128),
    "chessboard": 5.0 * ((np.indices((126, 126)) // 7).sum(axis=0) % 2),
    "photo": skimage.data.camera()[:200, :200] / 255,
    "volume": np.indices((21, 30, 33)).sum(axis=0) > 40,
    "colour": np.zeros((90, 90, 3)),
}


@pytest.mark.parametrize("name", CLEAN)
@pytest.mark.parametrize("complex", [False, True])
def test_edges_and_slopes_hardly_count(name, complex):
    noise = 0.05 * random_array(CLEAN[name].shape, complex) / np.sqrt(1 + complex)
    assert sr.estimate_sigma(CLEAN[name] + noise) == pytest.approx(0.05, rel=0.06)


def test_integer_data_with_little_noise():
    y = np.round(100 + 1.5 * random_array((128, 128))).astype(np.uint8)
    assert sr.estimate_sigma(y) == pytest.approx(y.std(), rel=0.05)


def test_a_masked_background_is_left_out():
    y = np.pad(3 + random_array((80, 80)), 60)
    assert sr.estimate_sigma(y) == pytest.approx(1, rel=0.06)


@pytest.mark.parametrize("y", [7, [2, 2], np.ones((9, 9)), sr.shepp_logan(64), sr.blocks(512)])
def test_clean_piecewise_constant_data_have_no_noise(y):
    assert sr.estimate_sigma(y) < 1e-12


def test_each_channel_has_its_own_level():
    y = random_array((90, 90, 3)) * [1e-9, 1, 1e9]
    np.testing.assert_allclose(sr.estimate_sigma(y, channel_axis=-1), [1e-9, 1, 1e9], rtol=0.06)
    with pytest.raises(ValueError, match="channel_axis is 3"):
        sr.estimate_sigma(y, channel_axis=3)


def test_a_thin_strip_in_a_masked_background():
    y = np.zeros((128, 128))
    y[40:48] = 1 + 0.1 * random_array((8, 128))
    assert sr.estimate_sigma(y) == pytest.approx(0.1, rel=0.15)


@pytest.mark.parametrize("alpha", [[], [np.ones((64, 64))]])
def test_colours_are_found_without_being_named(alpha):
    y = np.dstack([0.1 * random_array((64, 64))] * 3 + alpha)
    assert sr.estimate_sigma(y) == pytest.approx(0.1, rel=0.1)
    assert sr.denoise(y)[..., :3].std() < 0.02


def test_a_high_tone_is_not_taken_for_noise():
    x = 10 * np.sin(2.5 * np.arange(1000))
    assert np.std(sr.denoise(x + random_array(1000)) - x) < 0.7


@pytest.mark.parametrize("radius", [5, 8, 12])
def test_a_small_clean_object_in_a_masked_background(radius):
    i, j = np.indices((64, 64))
    y = (1 + np.sin(i / 3) * np.cos(j / 2)) * (np.hypot(i - 32, j - 32) < radius)
    assert sr.estimate_sigma(y) < 0.002


def test_a_long_record_of_doubled_samples_gives_one_level_at_either_parity():
    doubled = np.repeat(np.random.default_rng(0).standard_normal(40_000), 2)
    assert sr.estimate_sigma(doubled[1:]) == pytest.approx(sr.estimate_sigma(doubled), rel=0.1)
