import numpy as np
import pytest
import pywt.data
import skimage.data

import sparse_recover as sr

SIGNALS = {
    "Blocks": sr.blocks,
    "Bumps": sr.bumps,
    "HeaviSine": sr.heavisine,
    "Doppler": sr.doppler,
    "LinChirp": sr.chirp,
}


@pytest.mark.parametrize("name", SIGNALS)
def test_signals_match_pywavelets(name):
    np.testing.assert_allclose(SIGNALS[name](1024), pywt.data.demo_signal(name, 1024), atol=1e-9)
    assert SIGNALS[name](49).shape == (49,)


def test_phantom_matches_scikit_image():
    np.testing.assert_allclose(
        sr.shepp_logan(400), skimage.data.shepp_logan_phantom(), atol=1 / 255
    )


def test_phantom_takes_any_two_sides():
    assert sr.shepp_logan((31, 47)).shape == (31, 47)
    with pytest.raises(ValueError, match="two sides"):
        sr.shepp_logan((8, 8, 8))
