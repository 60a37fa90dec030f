import numpy as np
import pytest
from curvelets.numpy import UDCT

import sparse_recover as sr
from tests.dense import check_operator, dense, random_array

SHAPES = [(32, 32), (30, 30), (33, 47), (66, 66), (40, 101), (1, 9), (2, 3), (9, 10, 12)]


@pytest.mark.parametrize("complex_image", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_tight_with_an_exact_adjoint(shape, complex_image):
    C = sr.Curvelet(shape, complex=complex_image)
    assert C.column_gain == 1
    check_operator(C)
    check_operator(C.H)


@pytest.mark.parametrize("scales", [2, 3, 5, 6, 7])
def test_tight_at_every_depth(scales):
    check_operator(sr.Curvelet((70, 65), scales))


def test_matches_the_curvelets_package_where_that_is_tight():
    x, reference = random_array((32, 48)), UDCT((32, 48), num_scales=4)
    expected = reference.vect(reference.forward(x))
    np.testing.assert_allclose(sr.Curvelet(x.shape) @ x, expected, atol=1e-12)


@pytest.mark.parametrize("complex_image", [False, True])
@pytest.mark.parametrize("shape", [(16, 16), (18, 21)])
def test_every_atom_has_its_bands_norm(shape, complex_image):
    C = sr.Curvelet(shape, 3, complex_image)
    expected = np.concatenate([np.full(b.stop - b.start, b.atom_norm) for b in C.bands])
    np.testing.assert_allclose(np.linalg.norm(dense(C), axis=1), expected)
    assert len({(band.scale, band.direction) for band in C.bands}) == len(C.bands)


def test_constant_image_has_only_coarse_coefficients():
    C = sr.Curvelet((33, 46))
    assert C.scales == 4
    assert abs(C @ np.ones(C.dims))[C.bands[0].stop :].max() < 1e-13


def test_plane_wave_falls_in_few_bands():
    rows, columns = np.indices((67, 90))
    C = sr.Curvelet((67, 90))
    coefficients = C @ np.cos(2 * np.pi * (20 * rows / 67 + 7 * columns / 90))
    assert 1 <= sum(abs(band.of(coefficients)).max() > 1e-10 for band in C.bands) <= 4


def test_bad_arguments_are_refused():
    with pytest.raises(ValueError, match="two or three sides"):
        sr.Curvelet(64)
    with pytest.raises(ValueError, match="allows at most 5"):
        sr.Curvelet((16, 64), 6)
    with pytest.raises(ValueError, match="takes only real input"):
        sr.Curvelet((8, 8)) @ random_array((8, 8), complex=True)
