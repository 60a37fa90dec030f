"""Data as users hold them give the clean array's result, through every kind of entry point."""

import numpy as np
import pandas as pd
import pytest

import sparse_recover as sr
from tests.dense import read_only

IMAGE = np.random.default_rng(0).integers(0, 200, (16, 18)).astype(float)
BLUR, RADON = (
    sr.Blur((16, 18), [[1, 2, 1]]),
    sr.Radon((12, 12), degrees=range(0, 160, 10), detectors=18),
)

ENTRY_POINTS = {
    "operator": lambda a: sr.operator(a) @ np.arange(18),
    "product": lambda a: sr.Wavelet((16, 18)) @ a,
    "mask": lambda a: sr.Fourier((16, 18), a) @ IMAGE,
    "kernel": lambda a: sr.Blur((20, 20), a) @ np.eye(20),
    "tv": lambda a: sr.tv(a).value,
    "back-projection": lambda a: sr.filtered_back_projection(RADON, a),
    "lasso": lambda a: sr.lasso(a, IMAGE[:, 0], 100.0).x,
    "dantzig": lambda a: sr.dantzig(a, IMAGE[:, 0], bound=100.0).x,
    "best subset": lambda a: sr.best_subset(a, IMAGE[:, :2].sum(axis=1), k=2).x,
    "tv denoising": lambda a: sr.tv_denoise(a, lam=20).x,
    "tv recovery": lambda a: sr.tv_recover(BLUR, a, lam=20).x,
    "denoise": sr.denoise,
    "sigma": sr.estimate_sigma,
    "threshold": lambda a: sr.soft_threshold(a, 50),
    "best basis": lambda a: sr.best_basis(a, "wavelet-packets") @ IMAGE,
    "wedgelets": sr.wedgelet_denoise,
    "vaguelettes": lambda a: sr.vaguelette_recover(RADON, a),
    "oracle": lambda a: sr.oracle.projection_risk(a, 50),
}


HOLDERS = [
    np.ndarray.tolist,
    lambda a: a.astype(np.uint8),
    pd.DataFrame,
    np.asfortranarray,
    lambda a: a.astype(">f8"),
    lambda a: np.repeat(a, 2, axis=1)[:, ::2],
    read_only,
]


@pytest.mark.parametrize("name", ENTRY_POINTS)
def test_held_data_give_the_clean_result(name):
    clean = IMAGE.copy()
    expected = ENTRY_POINTS[name](clean)
    np.testing.assert_array_equal(clean, IMAGE)
    for hold in HOLDERS:
        np.testing.assert_allclose(ENTRY_POINTS[name](hold(IMAGE)), expected, rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize("name", ENTRY_POINTS)
def test_masked_and_empty_data_are_refused(name):
    with pytest.raises(ValueError, match="has masked entries"):
        ENTRY_POINTS[name](np.ma.masked_greater(IMAGE, 150))
    with pytest.raises(ValueError, match="is empty"):
        ENTRY_POINTS[name](IMAGE[:0])


# A product passes NaN through, as NumPy's does.
@pytest.mark.parametrize("name", sorted(set(ENTRY_POINTS) - {"product"}))
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_nan_and_infinity_are_refused(name, bad):
    with pytest.raises(ValueError, match="contains NaN or infinity"):
        ENTRY_POINTS[name](np.where(IMAGE > 190, bad, IMAGE))
