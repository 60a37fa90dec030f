import numpy as np
import pytest
import scipy.spatial

import sparse_recover as sr

POINTWISE = [sr.uniform_mask, sr.variable_density_mask, sr.poisson_disc_mask]


@pytest.mark.parametrize("make", POINTWISE)
@pytest.mark.parametrize("shape", [(101,), (33, 48), (1, 50), (7, 9, 12)])
@pytest.mark.parametrize("fraction", [0.001, 0.2, 0.9, 1])
def test_count_is_exact_and_includes_the_zero_frequency(make, shape, fraction):
    mask = make(shape, fraction)
    assert (mask.shape, mask.dtype) == (shape, bool)
    assert mask.sum() == max(1, round(fraction * mask.size))
    assert mask.flat[0]


@pytest.mark.parametrize("make", [*POINTWISE, sr.line_mask])
def test_seed_centring_and_calibration(make):
    shape = (61, 48)
    mask = make(shape, 0.3, calibration=8, centered=True)
    assert mask[26:34, 20:28].all()
    np.testing.assert_array_equal(np.fft.fftshift(make(shape, 0.3, calibration=8)), mask)
    assert (make(shape, 0.3, calibration=8, centered=True, seed=1) != mask).any()
    with pytest.raises(ValueError, match="Lower calibration"):
        make(shape, 0.1, calibration=30)
    with pytest.raises(ValueError, match="fraction must be at most 1"):
        make(shape, 25)


def test_density_follows_the_power_law():
    frequency = abs(np.fft.fftfreq(200_000))
    mask = sr.variable_density_mask(frequency.size, 0.1)
    near, far = (mask[abs(frequency - f) < 0.1 * f].mean() for f in (0.1, 0.2))
    assert near / far == pytest.approx(4, rel=0.15)
    assert sr.uniform_mask(frequency.size, 0.1)[frequency > 0.4].mean() == pytest.approx(0.1, 0.05)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_lines_are_whole(axis):
    mask = np.moveaxis(sr.line_mask((40, 40, 40), 0.25, axis=axis), axis, 0)
    assert mask.all(axis=(1, 2)).sum() == mask.any(axis=(1, 2)).sum() == 10


def test_poisson_disc_samples_keep_their_distance_and_leave_no_hole():
    mask = sr.poisson_disc_mask((100, 120), 0.04, growth=0, calibration=0, centered=True)
    tree = scipy.spatial.KDTree(np.argwhere(mask))
    # A square grid of this density has a spacing of 5.
    assert tree.query(tree.data, 2)[0][:, 1].min() > 3.5
    assert tree.query(np.argwhere(~mask))[0].max() < 5


@pytest.mark.parametrize("angles", ["even", "golden", "random"])
def test_radial_mask_is_symmetric_and_follows_the_trajectory(angles):
    shape = (40, 61)
    mask = sr.radial_mask(shape, 7, angles=angles, seed=3)
    np.testing.assert_array_equal(mask, np.roll(np.flip(mask), 1, (0, 1)))
    points = sr.radial_trajectory(7, 50, angles=angles, seed=3)
    inside = points[abs(points).max(axis=1) < 0.45] * shape
    samples = np.argwhere(np.fft.fftshift(mask)) - np.array(shape) // 2
    assert scipy.spatial.KDTree(samples).query(inside)[0].max() < 1.2


def test_radial_trajectory_runs_along_diameters():
    radii = [-0.5, -0.25, 0, 0.25]
    expected = [[0, r] for r in radii] + [[r, 0] for r in radii]
    np.testing.assert_allclose(sr.radial_trajectory(2, 4), expected, atol=1e-15)


def test_22_lines_are_the_published_ones(data_folder):
    published = np.load(data_folder / "radial22_mask.npz")["mask"]
    np.testing.assert_array_equal(sr.radial_mask((256, 256), 22, centered=True), published)
