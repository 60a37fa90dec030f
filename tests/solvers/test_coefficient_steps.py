"""ℓ1 in an orthonormal basis gets steps on its coefficients, and their gap stays true."""

import cvxpy as cp
import numpy as np
import pytest
from scipy.sparse.linalg import aslinearoperator

import sparse_recover as sr
from sparse_recover.solvers.general.splitting import splitting
from tests.dense import random_array
from tests.plans import assert_agrees, solve, sparse_signal


def coils(shape):
    return sr.MultiCoil(random_array((3, *shape), True), sr.uniform_mask(shape, 0.3))


def samples(shape):
    return 3 * sr.Fourier(shape, sr.variable_density_mask(shape, 0.4, centered=True), True)


def wavelet_model(make, shape, in_ball, unit=1.0):
    A, W, x = make(shape), sr.Wavelet(shape, "db2", 2), cp.Variable(shape, complex=True)
    y = unit * (A @ sr.shepp_logan(shape) + 0.02 * random_array(A.dimsd, True))
    penalty = cp.norm1(cp.multiply(np.linspace(0.5, 2, W.shape[0]), W @ x))
    if in_ball:
        return penalty, [cp.norm(A @ x - y) <= 0.03 * np.linalg.norm(y)]
    return cp.sum_squares(A @ x - y) + 0.05 * unit * penalty, []


COEFFICIENT_MODELS = [(samples, False), (samples, True), (coils, False)]


@pytest.mark.parametrize("shape", [(8, 12), (9, 11)])
@pytest.mark.parametrize(("make", "in_ball"), COEFFICIENT_MODELS)
def test_orthonormal_basis_is_solved_on_its_coefficients(make, in_ball, shape):
    objective, constraints = wavelet_model(make, shape, in_ball)
    result = solve(objective, constraints, tol=1e-7)
    duals = [constraint.dual_value for constraint in constraints]
    assert_agrees(result, "on the coefficients", 1e-6)
    np.testing.assert_allclose(duals, [c.dual_value for c in constraints], rtol=1e-3)


@pytest.mark.parametrize(("tol", "unit"), [(1e-2, 1e7), (1e-4, 1e-7), (1e-9, 1)])
@pytest.mark.parametrize(("make", "in_ball"), COEFFICIENT_MODELS)
def test_single_precision_steps_keep_the_gap_true(make, in_ball, tol, unit):
    model = wavelet_model(make, (64, 80), in_ball, unit)
    result = solve(*model, tol=tol)
    assert "on the coefficients" in result.method
    assert len(result.history) > 2
    general = solve(*model, solver=lambda form: [splitting(form)], tol=1e-10, warm_start=False)
    assert result.value / general.value - 1 <= result.gap <= tol


@pytest.mark.parametrize("in_a_ball", [False, True])
def test_a_small_support_gets_short_steps_however_large_its_entries(in_a_ball):
    rng = np.random.default_rng(0)
    A = sr.Cosine(12_000, sr.uniform_mask(12_000, 0.5))
    signal = rng.standard_normal(12_000) * (rng.random(12_000) < 0.05)
    y = A @ signal + 0.005 * rng.standard_normal(A.shape[0])
    result = sr.basis_pursuit(A, y, sigma=0.005) if in_a_ball else sr.lasso(A, y, 0.01)
    assert result.status == "optimal"
    assert result.iterations <= 50


@pytest.mark.parametrize("shortfall", [0.95, 0.8, 0.4])
@pytest.mark.parametrize("options", [{}, {"nonneg": True}])
def test_a_norm_estimated_too_low_is_corrected(shortfall, options):
    matrix = random_array((40, 90))
    A, y = sr.operator(aslinearoperator(matrix)), matrix @ abs(sparse_signal(90, 6))
    A.norm = shortfall * np.linalg.norm(matrix, 2)
    result = sr.lasso(A, y, 0.1, max_iter=3000, **options)
    assert result.status == "optimal"
    assert result.value == pytest.approx(sr.lasso(matrix, y, 0.1, **options).value, rel=1e-4)


def coil_scan(shape, rough):
    """Smooth maps, or rough ones of uneven strength, which defeat the guess at the dual's steps."""
    position = np.indices(shape).sum(axis=0) / sum(shape)
    maps = np.array([np.exp((4j * k - 3) * (position - k / 3) ** 2) for k in range(4)])
    maps = maps * 30 * random_array(maps.shape, True) if rough else maps
    A = sr.MultiCoil(maps, sr.uniform_mask(shape, 0.6), centered=True)
    clean = A @ np.sign(position - 0.4)
    return A, clean + 0.05 * clean.std() * random_array(A.dimsd, True)


@pytest.mark.parametrize("shape", [(64,), (8, 12), (4, 4, 6)])
@pytest.mark.parametrize("rough", [False, True])
@pytest.mark.parametrize("real", [False, True])
def test_coils_are_mixed_without_changing_the_answer(shape, rough, real):
    (A, y), W = coil_scan(shape, rough), sr.Wavelet(shape, "haar", 1)
    result = sr.lasso(A, y, 0.02 * abs(A.H @ y).max(), transform=W, real=real)
    radius = np.linalg.norm(A @ result.x - y)
    assert_agrees(result, "steps on the coefficients")
    ball = sr.basis_pursuit(A, y, epsilon=radius, transform=W, real=real)
    (constraint,) = ball.problem.constraints
    multiplier = constraint.dual_value
    assert_agrees(ball, "steps on the coefficients", 3e-4)
    assert multiplier == pytest.approx(constraint.dual_value, rel=0.02)


def test_a_warm_start_carries_through_mixed_coils():
    A, y = coil_scan((16, 16), rough=False)
    cold = sr.lasso(A, y, 0.01, transform=sr.Wavelet(A.dims, "haar"))
    assert sr.solve(cold.problem).iterations <= cold.iterations / 4


def test_a_ball_that_is_mostly_noise_is_met_quickly():
    A = sr.operator(random_array((3000, 100), True)) @ sr.Fourier(100)
    y = A @ sparse_signal(100, 20) + 3 * random_array(3000, True, seed=1)
    penalised = sr.lasso(A, y, 0.004 * abs(A.H @ y).max(), tol=1e-8)
    result = sr.basis_pursuit(A, y, epsilon=np.linalg.norm(A @ penalised.x - y))
    assert result.status == "optimal"
    assert result.value == pytest.approx(abs(penalised.x).sum(), rel=2e-4)
    assert result.iterations < 150
