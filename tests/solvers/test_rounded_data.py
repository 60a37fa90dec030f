"""Equalities on noiseless data that were rounded to single precision."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.optimize
import scipy.sparse.linalg

import sparse_recover as sr
from tests.dense import random_array

WIDE = random_array((40, 100))
SPARSE = np.r_[3, -2, 1, 0.5, np.zeros(96)]
MATRICES = {
    "wide": WIDE,
    "centred": WIDE - WIDE.mean(axis=0),
    "low rank": random_array((60, 40), seed=1) @ WIDE,
    "tall": random_array((200, 100)),
}


@pytest.mark.parametrize("unit", [1e-9, 1, 1e12])
@pytest.mark.parametrize("wrap", [np.asarray, scipy.sparse.linalg.aslinearoperator])
@pytest.mark.parametrize("name", MATRICES)
def test_rounding_is_not_fitted(name, wrap, unit):
    A = np.float32(MATRICES[name])
    y, x = A @ np.float32(unit * SPARSE), cp.Variable(100)
    by_hand = cp.Problem(cp.Minimize(cp.norm1(x)), [sr.operator(wrap(A)) @ x == y])
    for result in sr.basis_pursuit(wrap(A), y), sr.solve(by_hand):
        assert result.status == "optimal"
        assert result.x / unit == pytest.approx(SPARSE, rel=1e-5, abs=0)


def test_a_transform_keeps_the_support():
    A, x = sr.Cosine(1024, sr.uniform_mask(1024, 0.3)), np.zeros(1024, np.float32)
    x[::60] = random_array(18)
    assert sr.basis_pursuit(A, A @ x).x == pytest.approx(x, rel=1e-4, abs=0)


@pytest.mark.parametrize("name", ["Fourier", "blur", "Radon"])
def test_redundant_measurements_do_not_contradict_each_other(name):
    image = sr.shepp_logan(16)
    A = {
        "Fourier": sr.Fourier(image.shape, sr.radial_mask(image.shape, 14)),
        "blur": sr.Blur(image.shape, np.outer(*2 * [np.exp(-(np.arange(-4, 5) ** 2) / 2)])),
        "Radon": sr.Radon(image.shape, degrees=np.arange(0, 180, 9)),
    }[name]
    result = sr.tv_recover(A, np.complex64(A @ image), epsilon=0, real=True, max_iter=3000)
    assert result.status == "optimal"
    np.testing.assert_allclose(result.x, image, atol=1e-3)


def test_each_row_of_a_matrix_has_its_own_rounding():
    A, x = np.float32(np.diag([1, 1, 1, 1, 1e-8, 1e-8])), np.float32(random_array(6))
    assert sr.basis_pursuit(A, A @ x).x == pytest.approx(x, rel=1e-4)


def test_whole_numbers_are_exact():
    A = np.vstack([np.eye(6), np.ones(6)])
    with pytest.warns(sr.NotOptimalWarning):
        assert sr.basis_pursuit(A, np.r_[[2_500_001] * 6, 15_000_007]).status == "infeasible"


def test_small_entries_that_the_objective_needs_are_not_rounding():
    x, b = cp.Variable(9), np.float32(np.geomspace(1.1e-7, 1.3, 9))
    result = sr.solve(cp.Problem(cp.Minimize(cp.norm1(x / b)), [x == b]))
    assert (result.status, result.value) == ("optimal", pytest.approx(9, rel=1e-4))


def test_a_long_column_does_not_hide_the_others():
    A = np.float32(WIDE * np.r_[1e5, np.ones(99)])
    y = A @ np.float32(np.r_[1, [0.02] * 6, np.zeros(93)])
    literal = scipy.optimize.linprog(np.ones(200), A_eq=np.c_[A, -A], b_eq=y).fun
    assert sr.basis_pursuit(A, y).value == pytest.approx(literal, rel=1e-4)


@pytest.mark.parametrize("spelling", ["rows", "scaled"])
def test_any_spelling_of_redundant_equalities(spelling):
    A, x = np.float32(MATRICES["tall"]), cp.Variable(100)
    y = A @ np.float32(SPARSE)
    rules = {
        "rows": [row @ x == value for row, value in zip(A, y, strict=True)],
        "scaled": [(A @ x - y) / 3 == 0],
    }[spelling]
    result = sr.solve(cp.Problem(cp.Minimize(cp.norm1(x)), rules), max_iter=3000)
    assert (result.status, result.value) == ("optimal", pytest.approx(6.5, rel=1e-4))
