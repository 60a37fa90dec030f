"""Each specialist is chosen from a hand-written model, and agrees with something independent."""

from functools import partial

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse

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


@pytest.mark.parametrize(
    ("A", "method"),
    [
        (sr.Fourier((72, 72), sr.radial_mask((72, 72), 16)), "Fourier basis that meets"),
        (sr.Blur((72, 72), np.ones((3, 3)) / 9), "exact linear step in the cosine basis"),
        (sr.Radon((72, 72), degrees=np.arange(0, 180, 9)) / 9, "step in the Fourier basis"),
        (sr.Mask(sr.uniform_mask((72, 72), 0.5)), "entrywise"),
    ],
)
@pytest.mark.parametrize("general", [False, True])
def test_estimated_gap_of_a_large_model_covers_its_excess(A, method, general):
    x = cp.Variable((72, 72), nonneg=True)
    y = A @ sr.shepp_logan(72) + 0.02 * random_array(A.dimsd)
    solver = (lambda form: [splitting(form)]) if general else "auto"
    loose = solve(cp.sum_squares(A @ x - y) + 0.02 * sr.tv(x), tol=1e-3, solver=solver)
    assert (method if general else "batch of TV") in loose.method
    assert loose.iterations < 300
    assert loose.value / sr.solve(loose.problem, tol=1e-6).value - 1 <= loose.gap


@pytest.mark.parametrize("iterations", [5, 20, 60])
@pytest.mark.parametrize("fit", [cp.norm1, lambda r: cp.sum(cp.huber(r, 0.3))])
def test_gap_bounds_the_excess_of_robust_denoising(fit, iterations):
    x, y = cp.Variable((20, 24)), 7 + random_array((20, 24)) ** 3
    with pytest.warns(sr.NotOptimalWarning):
        result = solve(fit(x - y) + 0.4 * sr.tv(x), max_iter=iterations, tol=1e-9)
    assert 0 < result.value / result.problem.solve("CLARABEL") - 1 <= result.gap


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


@pytest.mark.parametrize("fit", [{"lam": 1e7}, {"epsilon": 14.0}])
@pytest.mark.parametrize("nonneg", [False, True])
def test_a_flat_answer_is_found_at_once(fit, nonneg):
    B = sr.Blur((64, 64), np.ones((5, 5)) / 25, "wrap")
    y = B @ sr.shepp_logan(64)
    result = sr.tv_recover(B, y, nonneg=nonneg, max_iter=300, **fit)
    assert result.status == "optimal"
    assert result.x == pytest.approx(np.full(y.shape, y.mean()))


def test_a_ball_that_holds_zero_gives_zero_in_a_redundant_frame():
    M = sr.Mask(sr.uniform_mask((16, 16), 0.5))
    y, C = M @ sr.shepp_logan(16), sr.Curvelet(M.dims)
    result = sr.basis_pursuit(M, y, epsilon=2 * np.linalg.norm(y), transform=C, max_iter=300)
    assert result.status == "optimal"
    assert not result.x.any()


@pytest.mark.parametrize("width", [1.5, 2])
def test_exact_deblurring_is_certified_although_some_gains_are_tiny(width):
    x, bell = sr.shepp_logan(64), np.exp(-((np.arange(-6, 7) / width) ** 2) / 2)
    B = sr.Blur(x.shape, np.outer(bell, bell))
    result = sr.tv_recover(B, B @ x, epsilon=0, max_iter=300)
    assert result.status == "optimal"
    assert abs(result.x - x).max() < 1e-6


@pytest.mark.filterwarnings("ignore::sparse_recover.NotOptimalWarning")
def test_a_faint_image_on_a_bright_level_is_not_taken_for_flat():
    R = sr.Radon((24, 24), degrees=np.arange(0, 180, 15))
    x = 1e5 + sr.shepp_logan(24)
    result = sr.tv_recover(R, R @ x, epsilon=0, max_iter=200)
    assert result.value > 0.1 * sr.tv(x).value


WEIGHTED_FITS = {
    "squares": lambda r: (cp.sum_squares(r), []),
    "ball": lambda r: (0, [cp.norm(r, "fro") <= r.size**0.5]),
    "huber": lambda r: (cp.sum(cp.huber(r)), []),
    "l1": lambda r: (cp.norm1(r), []),
}


@pytest.mark.parametrize("name", WEIGHTED_FITS)
@pytest.mark.parametrize(
    "A",
    [
        sr.Blur((24, 24), np.outer([1, 2, 1], [1, 2, 1]) / 16),
        sr.Radon((24, 24), degrees=np.arange(0, 180, 20)) / 10,
    ],
)
def test_photon_weights_do_not_slow_a_blur_or_a_projection(A, name):
    mean, x = A @ (1e4 * sr.shepp_logan(24)), cp.Variable((24, 24))
    sigma = np.sqrt(np.maximum(mean, 1))
    weights = np.where(random_array(mean.shape, seed=1) > 2, 0, -1 / sigma)
    fit, limits = WEIGHTED_FITS[name](
        cp.multiply(weights, A @ x - mean - sigma * random_array(mean.shape))
    )
    result = solve(fit + 0.01 * sr.tv(x), limits, solver="matrix-free", max_iter=6000)
    assert_agrees(result, "")


def _generalised_variation(x):
    field = cp.Variable((2, *x.shape))
    return cp.norm1(sr.Gradient(x.shape) @ x - field) + 2 * (sr.tv(field[0]) + sr.tv(field[1]))


def _edge_aware_variation(x):
    weights = np.exp(-3 * sr.shepp_logan(x.shape[0])) * np.ones((2, 1, 1))
    field = cp.multiply(weights, sr.Gradient(x.shape) @ x)
    return cp.sum(cp.norm(cp.reshape(field, (2, -1), "C"), axis=0))


@pytest.mark.parametrize(
    "penalty",
    [
        _generalised_variation,
        _edge_aware_variation,
        lambda x: sr.tv(x) + 2 * cp.sum_squares(x - 0.3),
    ],
)
def test_usual_variants_of_tv_deblurring_are_certified_soon(penalty):
    bell = np.exp(-(np.arange(-4, 5) ** 2) / 4.5)
    blur = sr.Blur((96, 96), np.outer(bell, bell) / bell.sum() ** 2)
    x = cp.Variable((96, 96))
    fit = cp.sum_squares(blur @ x - blur @ sr.shepp_logan(96) - 0.02 * random_array((96, 96)))
    result = solve(fit + 0.01 * penalty(x), solver="matrix-free", max_iter=1000)
    assert result.status == "optimal"
    further = sr.solve(result.problem, solver="matrix-free", tol=2e-5)
    assert result.value == pytest.approx(further.value, rel=1e-4)


@pytest.mark.parametrize("background", [0.0, 1.0])
def test_counts_behind_attenuation_and_dead_detectors(background):
    R, truth = sr.Radon((16, 16), degrees=np.arange(0, 180, 20)), sr.shepp_logan(16)
    gains = np.exp(-(R @ truth) / 2) * (random_array(R.dimsd) < 1.5)
    counts = np.random.default_rng(0).poisson(30 * gains * (R @ truth) + background)
    x = cp.Variable((16, 16), nonneg=True)
    cost = cp.sum(cp.kl_div(counts, cp.multiply(gains, R @ x) + background)) + 0.2 * sr.tv(x)
    assert_agrees(solve(cost, solver="matrix-free"), "")


@pytest.mark.parametrize("gain", [0, 1e-6])
def test_noise_in_dead_pixels_is_not_taken_for_data(gain):
    blur, x = sr.Blur((64, 64), np.ones((5, 5)) / 25), cp.Variable((64, 64))
    gains = np.where(random_array((64, 64)) > 2, gain, np.linspace(0.5, 1, 64))
    y = gains * (blur @ sr.shepp_logan(64)) + 0.02 * random_array((64, 64), seed=1)
    result = solve(cp.sum_squares(cp.multiply(gains, blur @ x) - y) + 0.01 * sr.tv(x))
    assert result.status == "optimal"
    assert result.iterations < 400


@pytest.mark.parametrize(
    "formulation", [partial(sr.lasso, lam=0.02), partial(sr.basis_pursuit, epsilon=0.9)]
)
def test_synthesis_through_a_projection_is_as_quick_as_analysis(formulation):
    R, W = sr.Radon((64, 64), degrees=np.arange(0, 180, 9)) / 8, sr.Wavelet((64, 64))
    y = R @ sr.shepp_logan(64) + 0.02 * random_array(R.dimsd)
    analysis, synthesis = formulation(R, y, transform=W), formulation(R @ W.H, y)
    assert synthesis.status == "optimal"
    assert synthesis.value == pytest.approx(analysis.value, rel=1e-4)
    assert synthesis.iterations <= 1.25 * analysis.iterations


@pytest.mark.parametrize("complex", [False, True])
@pytest.mark.parametrize("gain", [1, -1.5, 1000])
@pytest.mark.parametrize("sampling", [sr.Identity(96), sr.Fourier(96, sr.uniform_mask(96, 0.6))])
def test_sparse_parts_in_like_frames_are_solved_as_one_dictionary(sampling, gain, complex):
    spikes, waves = (cp.Variable(96, complex=complex) for _ in range(2))
    y = sampling @ (sparse_signal(96, 5, complex) + sr.Cosine(96).H @ sparse_signal(96, 3))
    ball = cp.norm(sampling @ (spikes + gain * (sr.Cosine(96).H @ waves)) - y) <= 0.3
    result = solve(2 * abs(gain) * cp.norm1(waves) + cp.norm1(spikes), [ball], tol=1e-6)
    assert ("on the coefficients" in result.method) == (
        gain < 1000 and (complex or sampling.is_real)
    )
    assert np.count_nonzero(spikes.value) < 48
    multiplier = ball.dual_value
    assert sr.solve(result.problem).iterations <= result.iterations / 2
    assert_agrees(result, "")
    assert multiplier == pytest.approx(ball.dual_value, rel=1e-2)


def test_real_coefficients_of_a_complex_frame_behind_weights():
    image, C = sr.shepp_logan(32), sr.Curvelet((32, 32))
    weights, c = 10 ** np.tanh(random_array(image.shape)), cp.Variable(C.dimsd)
    result = solve(cp.sum_squares(cp.multiply(weights, C.H @ c - image)) + 0.1 * cp.norm1(c))
    assert result.status == "optimal"
    residual = weights**2 * (C.H @ c.value - image)
    assert abs(2 * (C @ residual).real).max() == pytest.approx(0.1, rel=1e-2)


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


@pytest.mark.parametrize("seed", range(20))
def test_the_duals_of_bounds_beside_a_norm_have_their_closed_form(seed):
    y, x = 2 * random_array(12, seed=seed), cp.Variable(12)
    solve(4 * cp.norm(x - y), [under := x <= 1, over := x >= -0.5], tol=1e-8)
    miss = y - y.clip(-0.5, 1)
    expected = 4 * miss / np.linalg.norm(miss)
    np.testing.assert_allclose(under.dual_value - over.dual_value, expected, atol=1e-3)
