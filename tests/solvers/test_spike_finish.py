"""Spikes under a wide blur are finished exactly, on the few columns that they need."""

import cvxpy as cp
import numpy as np
import pytest
from scipy.sparse import csr_array

import sparse_recover as sr
from sparse_recover.solvers.explicit import spike_finish
from tests.dense import random_array
from tests.plans import solve, sparse_signal

PULSE = np.exp(-(np.arange(-16, 17) ** 2) / 40)
INSTRUMENTS = {
    "line": sr.Blur(800, PULSE, "constant"),
    "low-pass": 6 * sr.Fourier(600, abs(np.fft.fftfreq(600)) <= 0.04),
    "camera": sr.Mask(np.indices((32, 32)).prod(axis=0) % 2)
    @ sr.Blur((32, 32), np.outer(PULSE, PULSE)[8:25, 8:25]),
}
MODELS = {
    "lasso": lambda x, r, noise: (cp.sum_squares(r) + 0.3 * cp.norm1(x), []),
    "signs": lambda x, r, noise: (cp.sum_squares(r) + 0.3 * cp.sum(x), [x >= 0]),
    "ball": lambda x, r, noise: (cp.norm1(x), [cp.norm(r) <= noise]),
    "root": lambda x, r, noise: (cp.norm(r) + 0.15 / noise * cp.norm1(x), []),
    "budget": lambda x, r, noise: (cp.sum_squares(r), [cp.norm1(x) <= 4]),
}


def observed(A, unit=1.0):
    noise = 0.02 * random_array(A.dimsd, A.complex_output)
    return unit * (A @ abs(sparse_signal(A.shape[1], 6)).reshape(A.dims) + noise), np.linalg.norm(
        noise
    )


def counted(y, mean):
    return cp.sum(cp.kl_div(y, mean))


BESIDE_A_BACKGROUND = {
    "counts": lambda x, mean, y: (counted(y, mean + 3) + 0.05 * cp.sum(x), [x >= 0]),
    "dark counts": lambda x, mean, y: (counted(y * (y > 9), mean), [x >= 0]),
    "counts on an unknown level": lambda x, mean, y: (
        counted(y, mean + cp.Variable(nonneg=True)) + 0.05 * cp.sum(x),
        [x >= 0],
    ),
    "squares on a slope": lambda x, mean, y: (
        cp.sum_squares(mean + np.vander(np.linspace(0, 1, y.size), 2) @ cp.Variable(2) - y)
        + 40 * cp.norm1(x),
        [],
    ),
}


@pytest.mark.parametrize("model", BESIDE_A_BACKGROUND)
@pytest.mark.parametrize("name", ["line", "camera"])
def test_photon_counts_and_backgrounds_get_the_finish(name, model):
    A = INSTRUMENTS[name]
    counts = np.random.default_rng(0).poisson(A.matvec(90 * abs(sparse_signal(A.shape[1], 6))) + 3)
    x, flat = cp.Variable(A.dims), cp.Variable(A.shape[1])
    result = solve(*BESIDE_A_BACKGROUND[model](x, A @ x, counts), solver="matrix-free", tol=1e-6)
    objective, constraints = BESIDE_A_BACKGROUND[model](flat, A.todense() @ flat, counts)
    expected = cp.Problem(cp.Minimize(objective), constraints).solve("CLARABEL")
    assert (result.status, result.value) == ("optimal", pytest.approx(expected, rel=1e-5))
    assert result.iterations < 700


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("name", INSTRUMENTS)
def test_agrees_with_the_solver_for_the_dense_matrix(name, model):
    A = INSTRUMENTS[name]
    (y, noise), x, flat = observed(A), cp.Variable(A.dims), cp.Variable(A.shape[1])
    result = solve(*MODELS[model](x, A @ x - y, noise), solver="matrix-free", tol=1e-7)
    assert result.status == "optimal"
    assert result.iterations < 400
    assert np.count_nonzero(x.value) < 40
    matrix = A.todense()
    rows, data = (np.concatenate([a.real, a.imag]) for a in (matrix, y))
    objective, constraints = MODELS[model](flat, rows @ flat - data, noise)
    expected = cp.Problem(cp.Minimize(objective), constraints).solve("CLARABEL")
    assert result.value == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_do_not_matter(unit):
    A = INSTRUMENTS["line"]
    plain, scaled = (sr.lasso(u * A, observed(A, u**2)[0], 0.1 * u**3) for u in (1.0, unit))
    assert (scaled.status, scaled.iterations) == ("optimal", pytest.approx(plain.iterations, 0.2))
    np.testing.assert_allclose(scaled.x / unit, plain.x, atol=1e-6)


def test_noiseless_spikes_are_resolved_from_low_frequencies():
    A = INSTRUMENTS["low-pass"]
    spikes = np.zeros(600)
    spikes[[40, 130, 260, 410, 520]] = 1, -2, 0.5, 1.5, -1
    result = sr.basis_pursuit(A, A @ spikes, real=True, solver="matrix-free")
    assert result.iterations < 400
    np.testing.assert_allclose(result.x, spikes, atol=1e-8)


def test_the_steps_go_on_where_the_finish_gives_up(monkeypatch):
    A = INSTRUMENTS["line"]
    finished = sr.lasso(A, observed(A)[0], 0.1, solver="matrix-free")
    monkeypatch.setattr(spike_finish, "_PATIENCE", 0.1)
    plain = sr.lasso(A, observed(A)[0], 0.1, solver="matrix-free")
    assert plain.status == "optimal"
    assert plain.iterations > 3 * finished.iterations
    assert plain.value == pytest.approx(finished.value, rel=1e-4)


@pytest.mark.parametrize("nonneg", [False, True])
@pytest.mark.parametrize("name", INSTRUMENTS)
def test_dantzig_selector_agrees_with_a_conic_solver(name, nonneg):
    A = INSTRUMENTS[name]
    y, matrix = observed(A)[0].ravel(), A.todense()
    result = sr.dantzig(A, y, bound=0.2, real=True, nonneg=nonneg, solver="matrix-free", tol=1e-7)
    assert result.status == "optimal"
    assert result.iterations < 400
    x, rows = cp.Variable(A.shape[1], nonneg=nonneg), np.concatenate([matrix.real, matrix.imag])
    r = cp.Variable(len(rows))
    constraints = [r == rows @ x - np.concatenate([y.real, y.imag]), cp.abs(rows.T @ r) <= 0.2]
    expected = cp.Problem(cp.Minimize(cp.norm1(x)), constraints).solve("CLARABEL")
    assert result.value == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("model", ["lasso", "ball", "root"])
@pytest.mark.parametrize("name", ["line", "low-pass"])
def test_complex_spikes_agree_with_a_conic_solver(name, model):
    A = INSTRUMENTS[name]
    noise, x = 0.02 * random_array(A.dimsd, True), cp.Variable(A.dims, complex=True)
    y = A @ sparse_signal(A.shape[1], 6, True) + noise
    result = solve(
        *MODELS[model](x, A @ x - y, np.linalg.norm(noise)), solver="matrix-free", tol=1e-6
    )
    assert result.status == "optimal"
    assert result.iterations < 400
    assert np.count_nonzero(x.value) < 60
    matrix, r, z = A.todense(), cp.Variable(y.size, complex=True), cp.Variable(A.dims, complex=True)
    objective, constraints = MODELS[model](z, r, np.linalg.norm(noise))
    problem = cp.Problem(cp.Minimize(objective), [*constraints, r == csr_array(matrix) @ z - y])
    assert result.value == pytest.approx(problem.solve("CLARABEL"), rel=1e-5)
