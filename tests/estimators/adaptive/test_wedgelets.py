import itertools

import numpy as np
import pytest

import sparse_recover as sr
from sparse_recover.estimators.adaptive.wedgelets import fit_wedgelets, normals
from tests.dense import random_array
from tests.estimators.adaptive.references import shapes, snr


def leaf_cost(square, side, penalty):
    def error(values):
        return values.var() * values.size

    costs = [error(square) + penalty]
    for normal in normals(side, 8):
        heights = np.tensordot(normal, np.indices(square.shape), 1)
        for cut in range(heights.min() + 512, heights.max() + 1, 512):
            costs.append(error(square[heights < cut]) + error(square[heights >= cut]) + 2 * penalty)
    return min(costs)


def costs_of_all_trees(y, top, left, side, penalty):
    square = y[max(top, 0) : max(top + side, 0), max(left, 0) : max(left + side, 0)]
    if not square.size:
        return np.zeros(1)
    costs = np.array([leaf_cost(square, side, penalty)])
    if side == 1:
        return costs
    half, below = side // 2, np.zeros(1)
    for i, j in itertools.product((top, top + half), (left, left + half)):
        below = np.add.outer(below, costs_of_all_trees(y, i, j, half, penalty)).ravel()
    return np.append(costs, below)


@pytest.mark.parametrize("penalty", [0.05, 0.5, 3])
@pytest.mark.parametrize(
    ("shape", "offset"), [((8, 8), (0, 0)), ((5, 7), (0, 0)), ((6, 5), (1, 3))]
)
def test_search_equals_brute_force(shape, offset, penalty):
    y = 3 * shapes(8)[: shape[0], : shape[1]] + 0.4 * random_array(shape)
    fit, total = fit_wedgelets(y, penalty, 8, offset)
    assert total == pytest.approx(costs_of_all_trees(y, -offset[0], -offset[1], 8, penalty).min())
    # Noise gives every piece a value of its own.
    assert np.sum((fit - y) ** 2) + penalty * np.unique(fit).size == pytest.approx(total)


def test_a_straight_edge_costs_two_pieces():
    rows, columns = np.indices((50, 61))
    edge = rows + columns < 47
    y = edge + 0.05 * random_array(edge.shape)
    expected = np.where(edge, y[edge].mean(), y[~edge].mean())
    np.testing.assert_allclose(sr.wedgelet_denoise(y, threshold="universal", shifts=1), expected)


def test_wedgelets_beat_wavelets_by_more_as_the_image_grows():
    gains = []
    for side in (64, 256):
        x = shapes(side)
        y = x + 0.5 * random_array(x.shape)
        gains.append(snr(sr.wedgelet_denoise(y), x) - snr(sr.denoise(y), x))
    assert 1 < gains[0] < gains[1] - 1


@pytest.mark.parametrize("shape", [(1, 1), (9,), (1, 9), (9, 1), (3, 200), (33, 47)])
def test_clean_data_of_any_shape_are_returned(shape):
    y = np.round(random_array(shape))
    np.testing.assert_allclose(sr.wedgelet_denoise(y, sigma=0), y, atol=1e-9)
    np.testing.assert_allclose(sr.wedgelet_denoise(np.full(shape, 3)), np.full(shape, 3))


def test_offset_units_and_form_do_not_matter():
    y = shapes(40) + 0.2 * random_array((40, 40))
    expected = sr.wedgelet_denoise(y)
    np.testing.assert_allclose(sr.wedgelet_denoise(np.asfortranarray(y)), expected)
    np.testing.assert_allclose(sr.wedgelet_denoise(y + 1e4) - 1e4, expected, atol=1e-8)
    for unit in (1e-9, 1e9):
        np.testing.assert_allclose(sr.wedgelet_denoise(unit * y) / unit, expected, atol=1e-8)
    assert sr.wedgelet_denoise(y.astype(np.float32)).dtype == np.float32


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (np.ones((4, 4, 3)), {}, "must be an image"),
        (np.ones((4, 4), complex), {}, "must be real"),
        (np.ones((4, 4)), {"shifts": 0}, "shifts"),
        (np.ones((4, 4)), {"angles": 0}, "angles"),
    ],
)
def test_bad_input_is_named(y, options, message):
    with pytest.raises(ValueError, match=message):
        sr.wedgelet_denoise(y, **options)
