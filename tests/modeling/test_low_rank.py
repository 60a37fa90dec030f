"""The nuclear norm agrees with closed forms and a conic solver, and recovers what theory says."""

import cvxpy as cp
import numpy as np
import pytest

import sparse_recover as sr
from tests.dense import random_array


def low_rank(shape, rank, complex=False):
    return random_array((shape[0], rank), complex) @ random_array((rank, shape[1]), complex, seed=1)


@pytest.mark.parametrize("complex", [False, True])
@pytest.mark.parametrize("unit", [1e-8, 1, 1e8])
@pytest.mark.parametrize("shape", [(7, 40), (130, 40)])
def test_denoising_shrinks_the_singular_values_to_an_exact_rank(shape, unit, complex):
    Y = unit * (low_rank(shape, 3, complex) + 0.01 * random_array(shape, complex, seed=2))
    X, lam = cp.Variable(shape, complex=complex), unit / 2
    result = sr.solve(cp.Problem(cp.Minimize(cp.sum_squares(X - Y) / 2 + lam * cp.normNuc(X))))
    values = np.linalg.svdvals(Y)
    cut = np.minimum(values, lam)
    assert result.value == pytest.approx(cut @ (values - cut / 2), rel=1e-4)
    assert np.linalg.matrix_rank(result.x, rtol=1e-9) == 3


@pytest.mark.parametrize("solver", ["matrix-free", "SCS"])
@pytest.mark.parametrize("complex", [False, True])
def test_low_rank_plus_sparse_agrees_with_a_conic_solver(complex, solver):
    shape = (7, 5)
    A = sr.Cosine(shape, sr.uniform_mask(shape, 0.7))
    y = A @ (low_rank(shape, 1, complex) + 3 * np.eye(*shape))
    L, S = (cp.Variable(shape, complex=complex) for _ in range(2))
    objective = cp.sum_squares(A @ (L + S) - y) + cp.normNuc(L) + 0.4 * cp.norm1(S)
    result = sr.solve(problem := cp.Problem(cp.Minimize(objective)), solver=solver)
    assert result.status == "optimal"
    assert result.value == pytest.approx(problem.solve("CLARABEL"), rel=1e-4)


def test_a_matrix_is_completed_from_half_its_entries():
    truth, X = low_rank((70, 90), 2), cp.Variable((70, 90))
    seen = sr.uniform_mask(truth.shape, 0.5)
    result = sr.solve(cp.Problem(cp.Minimize(cp.norm(X, "nuc")), [X[seen] == truth[seen]]))
    np.testing.assert_allclose(result.x, truth, atol=1e-2)


def test_robust_pca_finds_the_matrix_under_gross_errors():
    truth, L = low_rank((120, 60), 2), cp.Variable((120, 60))
    Y = truth + 50 * sr.uniform_mask(truth.shape, 0.05) * random_array(truth.shape, seed=3)
    result = sr.solve(cp.Problem(cp.Minimize(cp.normNuc(L) + cp.norm1(Y - L) / 11)))
    assert np.linalg.norm(result.x - truth) <= 1e-2 * np.linalg.norm(truth)


@pytest.mark.parametrize("solver", ["matrix-free", "SCS"])
def test_the_nearest_matrix_in_a_ball_has_evenly_shrunk_singular_values(solver):
    Y, X = random_array((6, 9)), cp.Variable((6, 9))
    left, values, right = np.linalg.svd(Y, full_matrices=False)
    shrunk = np.maximum(values - 2, 0)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(X - Y)), [cp.normNuc(X) <= shrunk.sum()])
    result = sr.solve(problem, solver=solver, tol=1e-8)
    np.testing.assert_allclose(result.x, left * shrunk @ right, atol=1e-3)


@pytest.mark.parametrize("complex", [False, True])
@pytest.mark.parametrize(("shape", "weight"), [((110, 140), 20), ((150, 100), 17), ((100, 100), 5)])
def test_tracked_singular_vectors_end_at_the_closed_form(shape, weight, complex):
    Y, X = random_array(shape, complex), cp.Variable(shape, complex=complex)
    left, values, right = np.linalg.svd(Y, full_matrices=False)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(X - Y) / 2 + weight * cp.normNuc(X)))
    result = sr.solve(problem, tol=1e-9, max_iter=400)
    np.testing.assert_allclose(result.x, left * np.maximum(values - weight, 0) @ right, atol=1e-3)
