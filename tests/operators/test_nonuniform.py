import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import sparse_recover as sr
from tests.dense import check_operator, dense, random_array


def random_points(*shape):
    return np.random.default_rng(0).uniform(-0.5, 0.5, shape)


@pytest.mark.parametrize("shape", [(16,), (1001,), (7, 10), (1, 5), (4, 5, 3)])
def test_matches_the_sum(shape):
    points = random_points(37, len(shape))
    offsets = np.indices(shape).reshape(len(shape), -1) - np.array(shape)[:, None] // 2
    matrix = np.exp(-2j * np.pi * points @ offsets) / np.sqrt(offsets.shape[1])
    F, x = sr.NonuniformFourier(shape, points), random_array(shape, complex=True)
    np.testing.assert_allclose(F @ x, matrix @ x.ravel(), atol=2e-8)
    check_operator(F, 1e-11)
    check_operator(F.on_real(), 1e-11)


def test_grid_points_give_the_centred_transform():
    points = np.stack(np.meshgrid(np.arange(-3, 3) / 6, np.arange(-2, 3) / 5, indexing="ij"), -1)
    F = sr.NonuniformFourier((6, 5), points, accuracy=1e-13)
    assert F.dimsd == (6, 5)
    np.testing.assert_allclose(dense(F), dense(sr.Fourier((6, 5), centered=True)), atol=1e-12)


@pytest.mark.parametrize("shape", [(512, 512), (100_000,)])
def test_single_precision_holds_on_long_sides(shape):
    F, x = sr.NonuniformFourier(shape, random_points(500, len(shape))), random_array(shape)
    expected = F @ x
    assert np.linalg.norm(F @ x.astype(np.float32) - expected) < 1e-4 * np.linalg.norm(expected)


def test_threads_can_share_an_operator():
    F = sr.NonuniformFourier((40, 40), random_points(3000, 2))
    images = random_array((24, 40, 40))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda x: F.H @ (F @ x), images))
    np.testing.assert_allclose(results, [F.H @ (F @ x) for x in images])


def test_bad_arguments_are_refused(monkeypatch):
    with pytest.raises(ValueError, match=r"must be \(samples, 2\)"):
        sr.NonuniformFourier((8, 8), random_points(2, 20))
    with pytest.raises(ValueError, match="cycles per sample"):
        sr.NonuniformFourier((8, 8), 2 * np.pi * random_points(20, 2))
    monkeypatch.setitem(sys.modules, "finufft", None)
    with pytest.raises(ImportError, match=r"pip install finufft"):
        sr.NonuniformFourier(8, [0.1])
