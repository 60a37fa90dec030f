"""Each specialist is chosen from a hand-written model, and agrees with something independent."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse
from scipy.sparse.linalg import aslinearoperator

import sparse_recover as sr
from sparse_recover.solvers import planner
from sparse_recover.solvers.denoising import nested_variation
from sparse_recover.solvers.general.splitting import splitting
from tests.dense import random_array
from tests.plans import assert_agrees, solve, sparse_signal


@pytest.mark.parametrize("convert", [np.array, scipy.sparse.csr_array, sr.operator])
@pytest.mark.parametrize("nonneg", [False, True])
def test_explicit_matrices_get_working_sets(convert, nonneg):
    matrix = random_array((20, 50))
    A, y, x = convert(matrix), matrix @ abs(sparse_signal(50, 4)), cp.Variable(50, nonneg=nonneg)
    assert_agrees(solve(cp.norm1(x), [y == A @ x]), "basis pursuit on", 1e-7)
    assert_agrees(solve(cp.norm1(x), [cp.sum_squares(A @ x - y) <= 1]), "basis pursuit on", 1e-7)
    assert_agrees(solve(cp.sum(cp.abs(x)) + cp.norm(y - A @ x) ** 2), "the lasso on", 1e-7)
    assert_agrees(solve(cp.norm1(x), [cp.norm_inf(A.T @ (y - A @ x)) <= 2]), "Dantzig", 1e-7)


@pytest.mark.parametrize("weights", [0.05, 3.0, 1e4, np.abs(random_array(299))])
def test_one_dimensional_denoising_is_exact(weights):
    x, y = cp.Variable(300), sr.blocks(300) + random_array(300)
    result = solve(cp.sum_squares(x - y) + cp.norm1(cp.multiply(weights, cp.diff(x))), tol=1e-10)
    assert_agrees(result, "dynamic programming", 1e-7)


@pytest.mark.parametrize("shape", [(9, 17), (3, 4, 16)])
@pytest.mark.parametrize("bounds", [None, [-0.3, 0.5]])
@pytest.mark.parametrize(
    "variation", [sr.tv, lambda x: sr.tv(x, False), lambda x: cp.norm1(x[1:] - x[:-1])]
)
def test_denoising_gets_the_fused_kernel(shape, bounds, variation):
    x = cp.Variable(shape, bounds=bounds)
    assert_agrees(solve(cp.sum_squares(x - random_array(shape)) + variation(x)), "fused")


@pytest.mark.parametrize("variation", [sr.tv, lambda x: sr.tv(x, False)])
def test_complex_denoising_gets_the_fused_kernel(variation):
    x = cp.Variable((9, 17), complex=True)
    assert_agrees(solve(cp.sum_squares(x - random_array(x.shape, True)) + variation(x)), "fused")


@pytest.mark.parametrize("fit", [{"lam": 0.1}, {"epsilon": 2.0}])
def test_curvelet_synthesis_is_solved_on_its_coefficients(fit):
    M = sr.Mask(sr.uniform_mask((12, 14), 0.6))
    A, y = M @ sr.Curvelet(M.dims).H, random_array(M.dimsd)
    result = (sr.lasso if "lam" in fit else sr.basis_pursuit)(A, y, **fit)
    assert_agrees(result, "Douglas–Rachford steps on the coefficients")


def blurred_blocks(mode, complex=False):
    bell = np.array([1, 4, 6, 4, 1]) / 16
    B = sr.Blur((64, 66), np.outer(bell, bell), mode)
    truth = np.kron(random_array((8, 6), complex), np.ones((8, 11)))
    return B, B @ truth + 0.05 * random_array(B.dimsd, complex, seed=1)


def test_deblurring_nests_the_denoiser():
    B, y = blurred_blocks("reflect")
    x = cp.Variable(B.dims, bounds=[-1, 1.5])
    assert_agrees(solve(cp.sum_squares(B @ x - y) + 0.1 * sr.tv(x)), "batch of TV")


@pytest.mark.parametrize("mode", ["wrap", "valid"])
@pytest.mark.parametrize(("complex", "isotropic"), [(False, False), (True, True), (True, False)])
@pytest.mark.parametrize("ball", [False, True])
def test_nested_denoiser_agrees_with_the_general_algorithm(mode, complex, isotropic, ball):
    B, y = blurred_blocks(mode, complex)
    fit = {"epsilon": 0.08 * np.sqrt(y.size)} if ball else {"lam": 0.03}
    nested = sr.tv_recover(B, y, isotropic=isotropic, **fit)
    assert "batch of TV" in nested.method
    assert nested.status == "optimal"
    general = sr.solve(nested.problem, solver=lambda form: [splitting(form)], tol=1e-5)
    assert nested.value == pytest.approx(general.value, rel=1e-4)


def test_nested_denoiser_takes_volumes():
    x = cp.Variable((15, 17, 18), nonneg=True)
    A = sr.Fourier(x.shape, sr.variable_density_mask(x.shape, 0.4))
    y = A @ np.kron(abs(random_array((3, 1, 3))), np.ones((5, 17, 6))) + 0.1 * random_array(A.dimsd)
    objective = cp.sum_squares(A @ x - y) + 0.1 * sr.tv(x)
    nested = solve(objective, solver=lambda form: list(nested_variation(form))[-1:])
    assert "batch of TV" in nested.method
    general = solve(objective, solver=lambda form: [splitting(form)], tol=1e-5)
    assert nested.value == pytest.approx(general.value, rel=1e-4)


@pytest.mark.parametrize("variation", [sr.tv, cp.tv])
def test_denoising_in_strips_agrees_with_the_general_algorithm(variation):
    y = 1e5 + np.kron(random_array((15, 13)), np.ones((10, 10))) + random_array((150, 130))
    x = cp.Variable(y.shape)
    fused = solve(cp.sum_squares(x - y) + variation(x))
    assert "fused" in fused.method
    x.value = None
    general = solve(fused.problem.objective.expr, solver=lambda form: [splitting(form)], tol=1e-6)
    assert 0 <= fused.value / general.value - 1 <= fused.gap <= 1e-4


@pytest.mark.parametrize("complex", [False, True])
@pytest.mark.parametrize("synthesis", [False, True])
def test_sparse_signal_is_recovered_to_rounding(complex, synthesis):
    size, truth = 8000, sparse_signal(8000, 200, complex)
    A = (sr.Fourier if complex else sr.Cosine)(size, sr.uniform_mask(size, 0.2))
    x = cp.Variable(size, complex=complex)
    W = sr.Diagonal(np.sign(random_array(size))) if not synthesis else sr.Identity((size,))
    result = solve(cp.norm1(W @ x), [A @ x == A @ truth], tol=1e-8)
    np.testing.assert_allclose(result.x, truth, atol=1e-10)
    assert np.count_nonzero(result.x) == 200
    assert result.iterations < 250


@pytest.mark.parametrize("kind", ["real", "complex", "nonneg"])
def test_large_dantzig_keeps_the_gap_true(kind):
    size, complex = 6000, kind == "complex"
    A = (sr.Fourier if complex else sr.Cosine)(size, sr.uniform_mask(size, 0.25))
    y = A @ abs(sparse_signal(size, 30)) + 0.01 * random_array(A.dimsd, complex)
    x = cp.Variable(size, complex=complex, nonneg=kind == "nonneg")
    result = solve(cp.norm1(x), [cp.norm_inf(A.H @ (y - A @ x)) <= 0.025])
    assert "orthonormal rows" in result.method
    assert result.iterations < 400
    assert abs(A.H @ (y - A @ result.x)).max() <= 0.025 * (1 + 1e-4)
    assert result.value / sr.solve(result.problem, tol=1e-7).value - 1 <= result.gap


@pytest.mark.parametrize("gain", [1, 3])
def test_dantzig_with_orthonormal_rows(gain):
    A, x = gain * sr.Cosine(120, sr.uniform_mask(120, 0.4)), cp.Variable(120)
    y = A @ sparse_signal(120, 5) + 0.02 * random_array(48)
    result = solve(cp.norm1(x), [cp.norm_inf(A.H @ (y - A @ x)) <= 0.04 * gain])
    assert_agrees(result, "orthonormal rows")


@pytest.mark.parametrize("is_robust", [False, True])
def test_entrywise_fits_get_the_nested_denoiser(is_robust):
    x, y = cp.Variable((64, 66)), sr.shepp_logan(66)[:64] + 0.1 * random_array((64, 66))
    seen = random_array(y.shape, seed=1) > 0
    fit = cp.sum(cp.huber(x - y, 0.1)) if is_robust else cp.sum_squares((x - y)[seen])
    assert_agrees(solve(fit + 0.1 * sr.tv(x)), "batch of TV denoising")


@pytest.mark.parametrize("radius", [0, 0.5])
@pytest.mark.parametrize("weak_rows", [0, 40])
def test_a_random_matrix_is_decomposed_only_if_plain_steps_fall_short(
    radius, weak_rows, monkeypatch
):
    # A matrix small enough for the conic reference would otherwise be solved exactly.
    monkeypatch.setattr(planner, "working_sets_in_basis", lambda form: None)
    A, W, x = random_array((160, 256)), sr.Wavelet(256), cp.Variable(256)
    A[:weak_rows] *= 1e-5
    y = A @ (W.H @ sparse_signal(256, 90 if weak_rows else 12))
    fits = cp.norm(A @ x - y) <= radius if radius else A @ x == y
    result = solve(cp.norm1(W @ x), [fits])

    assert "working set" not in result.method
    assert weak_rows or "own basis" not in result.method
    assert result.status == "optimal"
    assert result.value == pytest.approx(result.problem.solve("CLARABEL"), rel=1e-4)


@pytest.mark.parametrize("is_foreign", [False, True])
@pytest.mark.parametrize("penalty", ["tv", "wavelets", "synthesis"])
def test_patterns_of_zeros_and_ones_are_as_quick_as_signs(is_foreign, penalty, monkeypatch):
    monkeypatch.setattr(planner, "working_sets_in_basis", lambda form: None)
    image, signs = sr.shepp_logan(24), np.sign(random_array((200, 576)))
    W, x, results = sr.Wavelet(image.shape, "haar"), cp.Variable(image.shape), []
    for matrix in signs / 2, (signs + 1) / 2:
        A = sr.operator(aslinearoperator(matrix) if is_foreign else matrix, image.shape)
        y = A @ image + 0.1 * random_array(200, seed=1)
        if penalty == "synthesis":
            A = A @ W.H.reshaped(image.shape)
        cost = sr.tv(x) if penalty == "tv" else cp.norm1(x if penalty == "synthesis" else W @ x)
        results.append(solve(cp.sum_squares(A @ x - y) + 4 * cost, solver="matrix-free"))

    assert results[1].iterations < 3 * results[0].iterations
    assert_agrees(results[1], "Fourier basis")


@pytest.mark.parametrize("synthesis", [False, True])
@pytest.mark.parametrize("fit", ["squares", "norm", "ball", "equality"])
def test_a_matrix_beside_a_basis_is_solved_exactly(synthesis, fit):
    matrix, W, x = np.asfortranarray(random_array((24, 64))), sr.Wavelet(64, "db2"), cp.Variable(64)
    y = matrix @ (W.H @ sparse_signal(64, 5)) + 0.05 * random_array(24, seed=3)
    residual = 2 * matrix @ (W.H @ x if synthesis else x) - y
    constraints = {"ball": [cp.norm(residual) <= 0.3], "equality": [residual == 0]}.get(fit, [])
    loss = {"squares": cp.sum_squares(residual), "norm": 0.3 * cp.norm(residual)}.get(fit, 0)
    result = solve(loss + cp.norm1(x if synthesis else W @ x), constraints)
    duals = [np.copy(constraint.dual_value) for constraint in constraints]
    assert_agrees(result, "working set", 1e-7)
    for dual, constraint in zip(duals, constraints, strict=True):
        np.testing.assert_allclose(dual, constraint.dual_value, atol=1e-4)


@pytest.mark.parametrize("shape", [(20, 50), (50, 20), (20, 20)])
def test_dantzig_written_with_a_gram_operator(shape):
    A, x = sr.operator(random_array(shape)), cp.Variable(shape[1])
    correlations = (A.H @ A) @ (x - sparse_signal(shape[1], 4))
    assert_agrees(solve(cp.norm1(x), [cp.abs(correlations) <= 1]), "Dantzig", 1e-7)


def two_steps():
    """Models in which one term is met in the primal step."""
    y = sr.shepp_logan(24) + (random_array((24, 24)) > 1.2)
    x, z, W = cp.Variable(y.shape), cp.Variable(y.shape, complex=True), sr.Wavelet(y.shape, "haar")
    F, seen = sr.Fourier(y.shape, sr.uniform_mask(y.shape, 0.5)), random_array(y.shape, seed=1) < 1
    coils = sr.MultiCoil(random_array((2, *y.shape), True) / 2, F.mask)
    return {
        "counts": cp.sum(cp.kl_div(np.round(20 * y), x)) + 0.2 * cp.norm1(W @ x),
        "masked outliers": cp.sum(cp.huber((y - x)[seen], 0.1)) + 0.05 * cp.norm1(W @ x),
        "complex samples": cp.norm(F @ z - F @ y) + 0.03 * cp.norm1(z),
        "a penalty": cp.norm(coils @ z - coils @ y, "fro") + 0.02 * cp.norm1(z),
    }


@pytest.mark.parametrize("name", two_steps())
def test_a_term_with_orthonormal_rows_is_met_in_the_primal_step(name):
    assert_agrees(solve(two_steps()[name]), "meets one term exactly")
