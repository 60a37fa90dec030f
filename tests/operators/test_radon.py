import numpy as np
import pytest

import sparse_recover as sr
from tests.dense import check_operator, dense, random_array

DEGREES = [0, 17, 45, 63.4, 90, 91, 135, 180, 200, 270, 333, -30, 1e-9, 725]
EVEN = np.arange(180.0)


def joseph_matrix(R):
    """Each pixel's weight on each ray: a triangle around the bin that its centre falls on."""
    rows, columns = R.dims
    y, x = np.meshgrid(np.arange(rows)[::-1], np.arange(columns), indexing="ij")
    x, y = x.ravel() - (columns - 1) / 2, y.ravel() - (rows - 1) / 2
    cos, sin = np.cos(R.radians)[:, None, None], np.sin(R.radians)[:, None, None]
    offsets = (np.arange(R.detectors)[:, None] - R.center) * R.spacing
    width = np.maximum(abs(cos), abs(sin))
    weights = np.maximum(0, 1 - abs(x * cos + y * sin - offsets) / width) / width
    return weights.reshape(R.shape)


def blob(R):
    """An off-centre Gaussian and its exact line integrals."""
    rows, columns = R.dims
    x, y = np.arange(columns) - (columns - 1) / 2, (rows - 1) / 2 - np.arange(rows)[:, None]
    middle = 7 * np.cos(R.radians) - 4 * np.sin(R.radians)
    distances = (np.arange(R.detectors) - R.center) * R.spacing - middle[:, None]
    image = np.exp(-((x - 7) ** 2 + (y + 4) ** 2) / 50)
    return image, np.sqrt(50 * np.pi) * np.exp(-(distances**2) / 50)


@pytest.mark.parametrize("shape", [(8, 8), (7, 13), (12, 5), (1, 6), (1, 1)])
@pytest.mark.parametrize(
    "geometry",
    [{}, {"detectors": 5}, {"detectors": 40, "center": 11.3}, {"spacing": 0.37}, {"spacing": 2.5}],
)
def test_matches_the_definition(shape, geometry):
    R = sr.Radon(shape, degrees=DEGREES, **geometry)
    matrix = joseph_matrix(R)
    np.testing.assert_allclose(dense(R), matrix, atol=1e-13)
    assert 1 - 1e-12 <= R.norm / np.linalg.norm(matrix, 2) <= 1.03
    check_operator(R)


@pytest.mark.parametrize("angles", [{"degrees": [0, 90, 180]}, {"radians": [0, np.pi / 2, np.pi]}])
def test_axis_is_in_the_middle(angles):
    sinogram = sr.Radon((4, 4), **angles) @ np.ones((4, 4))
    np.testing.assert_array_equal(sinogram, [[0, 4, 4, 4, 4, 0]] * 3)


def test_matches_exact_line_integrals_when_threaded():
    R = sr.Radon((131, 150), degrees=np.arange(0, 360, 5), center=90.25)
    image, sinogram = blob(R)
    np.testing.assert_allclose(R @ image, sinogram, atol=0.006 * sinogram.max())
    check_operator(R)


@pytest.mark.parametrize("degrees", [[10], [80], DEGREES])
def test_stack_of_slices(degrees):
    x = random_array((3, 6, 7))
    stack, single = sr.Radon(x.shape, degrees=degrees), sr.Radon((6, 7), degrees=degrees)
    np.testing.assert_allclose(stack @ x, [single @ plane for plane in x])
    images = [sr.filtered_back_projection(single, views) for views in stack @ x]
    np.testing.assert_allclose(sr.filtered_back_projection(stack, stack @ x), images)
    check_operator(stack)


def test_intensities_stay_nonnegative():
    assert (sr.Radon((64, 64), degrees=EVEN) @ sr.shepp_logan(64)).min() == 0


@pytest.mark.parametrize(
    "geometry",
    [
        {"degrees": EVEN},
        {"degrees": 2 * EVEN},
        {"degrees": np.delete(EVEN, range(40, 47))},
        {"degrees": np.linspace(-90, 180, 100)},
        {"degrees": np.r_[0:60:0.5, 60:180:3]},
        {"degrees": np.random.default_rng(0).uniform(0, 360, 400)},
        {"degrees": EVEN, "center": 30.7, "detectors": 58},
        {"degrees": EVEN, "spacing": 0.5},
        {"degrees": EVEN, "spacing": 1.3},
    ],
)
def test_back_projection_inverts_exact_line_integrals(geometry):
    R = sr.Radon((60, 71), **geometry)
    image, sinogram = blob(R)
    np.testing.assert_allclose(sr.filtered_back_projection(R, sinogram), image, atol=0.012)


def test_smoother_filters_pass_less_noise_and_keep_the_scale():
    R = sr.Radon((60, 71), degrees=EVEN)
    image, sinogram = blob(R)
    noise = []
    for name in ["ramp", "shepp-logan", "cosine", "hamming", "hann"]:
        recovered = sr.filtered_back_projection(R, sinogram.astype(np.float32), name)
        assert recovered.dtype == np.float32
        assert recovered.sum() == pytest.approx(image.sum(), rel=2e-3)
        noise.append(sr.filtered_back_projection(R, random_array(R.dimsd), name).std())
    assert noise == sorted(noise, reverse=True)


def test_missing_wedge_is_left_empty():
    full, limited = (sr.Radon((60, 71), degrees=EVEN[:n]) for n in (180, 120))
    sinogram = blob(full)[1] * (EVEN < 120)[:, None]
    expected = sr.filtered_back_projection(full, sinogram)
    np.testing.assert_allclose(sr.filtered_back_projection(limited, sinogram[:120]), expected)


def test_back_projection_explains_the_measured_tooth(data_folder):
    data = np.load(data_folder / "tooth.npz")
    R = sr.Radon((640, 640), degrees=data["theta_deg"], detectors=640, center=296)
    sinogram = data["sinogram"][0]
    inside = np.hypot(*np.ogrid[-319.5:320, -319.5:320]) < 290
    residual = R @ (inside * sr.filtered_back_projection(R, sinogram)) - sinogram
    assert np.linalg.norm(residual) < 0.03 * np.linalg.norm(sinogram)


def test_bad_arguments_are_refused():
    with pytest.raises(ValueError, match="either degrees= or radians="):
        sr.Radon((4, 4))
    with pytest.raises(ValueError, match=r"\(rows, columns\)"):
        sr.Radon(4, degrees=[0])
    R = sr.Radon((4, 4), degrees=[0, 90])
    with pytest.raises(ValueError, match=r"sinogram has shape \(6, 2\)"):
        sr.filtered_back_projection(R, np.ones((6, 2)))
    with pytest.raises(ValueError, match="filter must be one of"):
        sr.filtered_back_projection(R, np.ones((2, 6)), "sharp")
