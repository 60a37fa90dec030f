import numpy as np
import pytest
from matplotlib.figure import Figure

import sparse_recover as sr
from sparse_recover.plot import tiling


def drawn(basis, **options):
    ax = Figure().subplots()
    assert tiling(basis, ax, **options) is ax
    (polygons,) = ax.collections
    return np.array([path.vertices[:4] for path in polygons.get_paths()]), polygons.get_array()


@pytest.mark.parametrize(
    ("y", "library", "area"),
    [
        (sr.doppler(256), "wavelet-packets", 128),
        (sr.doppler(8192), "wavelet-packets", 4096),
        (sr.doppler(300), "cosine-packets", 150),
        (sr.doppler(5000), "cosine-packets", 2500),
        (sr.shepp_logan(64), "wavelet-packets", 0.25),
    ],
)
def test_tiles_cover_the_plane_once(y, library, area):
    corners, _ = drawn(sr.best_basis(y, library, sigma=0.01))
    assert 1 < len(corners) <= 4096
    assert np.ptp(corners, axis=1).prod(axis=1).sum() == pytest.approx(area)


def test_the_darkest_chirplet_slants_with_the_chirp():
    y = sr.chirp(256)
    corners, decibels = drawn(sr.chirplet_denoise(y, sigma=0.2)[1], y=y)
    run, rise = np.diff(corners[decibels.argmax(), :2], axis=0)[0]
    assert rise / run == pytest.approx(0.5 / 256, rel=0.1)


def test_other_operators_are_refused():
    with pytest.raises(ValueError, match="basis must be"):
        tiling(sr.Cosine(8))
