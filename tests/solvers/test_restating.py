"""Free unknowns, variables that an equality defines, and rows written one at a time."""

import cvxpy as cp
import numpy as np
import pytest

import sparse_recover as sr
from sparse_recover.operators.complement import Complement
from tests.dense import check_operator, dense, random_array

SIZE = 64
RAMP = np.linspace(-1, 1, SIZE)
SPIKES = random_array(SIZE) * (random_array(SIZE, seed=1) > 1)
MASK = random_array(SIZE, seed=2) > -0.5
OPERATORS = {
    "matrix": sr.operator(random_array((40, SIZE)) / 6),
    "cosine": sr.Cosine(SIZE, MASK),
    "fourier": sr.Fourier(SIZE, MASK),
    "blur": sr.Blur(SIZE, [0.2, 0.5, 0.3]),
}


def measured(A, x=SPIKES):
    return A @ x + 0.05 * random_array(A.dimsd, A.complex_output, seed=3)


def assert_as_clarabel(problem, tol=1e-7, reference=None):
    result = sr.solve(problem, solver="matrix-free", tol=tol)
    duals = [np.ravel(constraint.dual_value) for constraint in problem.constraints]
    assert all(np.max(constraint.violation()) < 1e-6 for constraint in problem.constraints)
    reference = reference or problem
    assert result.value == pytest.approx(reference.solve("CLARABEL"), rel=max(tol, 1e-6))
    for dual, constraint in zip(duals, reference.constraints, strict=True):
        np.testing.assert_allclose(dual, np.ravel(constraint.dual_value), rtol=1e-2, atol=2e-3)
    return result


@pytest.mark.parametrize("complex", [False, True])
def test_a_complement_has_orthonormal_rows_that_miss_its_columns(complex):
    columns = random_array((11, 3), complex)
    check_operator(rest := Complement(columns))
    assert rest.shape == (8, 11)
    np.testing.assert_allclose(dense(rest) @ columns, 0, atol=1e-14)


@pytest.mark.parametrize("is_ball", [False, True])
@pytest.mark.parametrize("complex", [False, True])
@pytest.mark.parametrize("name", OPERATORS)
def test_a_polynomial_baseline_in_calendar_years(name, complex, is_ball):
    A = OPERATORS[name]
    time = np.linspace(-10, 10, A.shape[0])

    def model(origin):
        x, c = cp.Variable(SIZE, complex=complex), cp.Variable(3, complex=complex)
        r = A @ x + np.vander(origin + time, 3) @ c - measured(A) - time**2 / 50
        if is_ball:
            return cp.Problem(cp.Minimize(cp.norm1(x)), [cp.norm(r) <= 0.5])
        return cp.Problem(cp.Minimize(cp.sum_squares(r) + 0.1 * cp.norm1(x)))

    assert_as_clarabel(model(2010), reference=model(0))


def test_an_offset_costs_a_fast_operator_no_steps():
    A = sr.Cosine(4000, sr.uniform_mask(4000, 0.3))
    y, x = measured(A, 1.0 * (random_array(4000) > 2)), cp.Variable(4000)
    plain = sr.lasso(A, y, 0.05)
    fit = cp.sum_squares(A @ x + cp.Variable() - y - 3) / 2
    result = sr.solve(cp.Problem(cp.Minimize(fit + 0.05 * cp.norm1(x))))
    assert result.iterations < 1.5 * plain.iterations
    assert result.value == pytest.approx(plain.value, rel=1e-2)


def test_a_baseline_that_the_operator_cannot_see_stays_small():
    A = sr.Fourier(63, np.arange(63) % 3 > 0)
    x, level, slope = cp.Variable(63), cp.Variable(), cp.Variable()
    r = A @ (x + level + RAMP[1:] * slope) - measured(A, SPIKES[1:])
    result = sr.solve(cp.Problem(cp.Minimize(cp.sum_squares(r) + 0.1 * cp.norm1(x))))
    assert result.status == "optimal"
    assert abs(level.value) < 10


def lasso_with_a_free_band(side, levels, share):
    shape = (side, side)
    A, W = sr.Fourier(shape, random_array(shape) > share), sr.Wavelet(shape, levels=levels)
    y, weights = measured(A, sr.shepp_logan(side)), np.ones(side**2)
    W.bands[0].of(weights)[...] = 0
    return A @ W.H, y, weights, sr.lasso(A, y, 0.1, transform=W, weights=weights)


def test_a_free_band_that_is_hardly_sampled_is_fitted():
    B, y, weights, result = lasso_with_a_free_band(128, 4, 0.5)
    assert result.status == "optimal"
    columns = np.array([B @ (np.arange(B.shape[1]) == j) for j in np.flatnonzero(weights == 0)]).T
    c = sr.Wavelet((128, 128), levels=4) @ result.x
    residual = y - B @ c
    gain = np.linalg.norm(columns @ np.linalg.lstsq(columns, residual)[0]) ** 2 / 2
    assert gain <= 1e-6 * result.value


def test_a_free_band_too_large_to_check_is_not_called_optimal():
    shape = (192, 192)
    mask = np.ones(shape, bool)
    mask[30:70, 40:90] = False
    A, W, weights = sr.Mask(mask), sr.Wavelet(shape, levels=2), np.ones(mask.size)
    W.bands[0].of(weights)[...] = 0
    with pytest.warns(sr.NotOptimalWarning, match="some weight"):
        result = sr.lasso(A, measured(A, sr.shepp_logan(192)), 0.05, transform=W, weights=weights)
    assert result.status == "optimal_inaccurate"


@pytest.mark.parametrize("name", OPERATORS)
def test_a_named_residual_gets_the_plan_of_the_plain_model(name):
    A, x = OPERATORS[name], cp.Variable(SIZE)
    r = cp.Variable(A.dimsd, complex=A.complex_output)
    objective = cp.Minimize(cp.sum_squares(r) / 2 + 0.1 * cp.norm1(x))
    result = assert_as_clarabel(cp.Problem(objective, [2 * r == 2 * (A @ x - measured(A))]))
    assert result.method == sr.lasso(A, measured(A), 0.1, real=True).method


def test_named_coefficients_keep_their_zeros_through_a_chain_of_definitions():
    A, W = OPERATORS["cosine"], sr.Wavelet(SIZE, "db2")
    x, c, r = cp.Variable(SIZE), cp.Variable(SIZE), cp.Variable(A.dimsd)
    constraints = [c == W @ x, r == A @ x - measured(A, np.sin(3 * RAMP)), cp.norm(r) <= 0.4]
    result = assert_as_clarabel(cp.Problem(cp.Minimize(cp.norm1(c)), constraints))
    assert "Douglas" in result.method
    sr.solve(result.problem)
    assert np.count_nonzero(c.value) < SIZE / 2


def test_a_defined_variable_under_a_bound_and_a_penalty():
    A, x, z = OPERATORS["blur"], cp.Variable(SIZE), cp.Variable(SIZE)
    objective = cp.sum_squares(A @ z - measured(A)) + cp.sum_squares(x) + cp.norm1(cp.diff(z)) / 9
    problem = cp.Problem(cp.Minimize(objective), [z == -3 * x, cp.diff(z) >= -0.5])
    result = sr.solve(problem, solver="matrix-free")
    assert result.value == pytest.approx(problem.solve("CLARABEL"), rel=1e-4)


@pytest.mark.parametrize("name", OPERATORS)
def test_an_equality_for_each_row(name):
    A, x = OPERATORS[name], cp.Variable(SIZE, complex=name == "fourier")
    y = measured(A)
    rows = [row @ x for row in A.A] if name == "matrix" else [(A @ x)[k] for k in range(y.size)]
    equalities = [row == value for row, value in zip(rows[:30], y, strict=False)]
    result = assert_as_clarabel(cp.Problem(cp.Minimize(cp.norm1(x)), equalities))
    assert name != "matrix" or "exact finish" in result.method


def test_bounds_and_magnitudes_for_each_row_beside_an_intercept():
    X, x, b = random_array((24, 5)), cp.Variable(5), cp.Variable()
    y = X[:, 0] + random_array(24, seed=1)
    errors = [row @ x + b - value for row, value in zip(X, y, strict=True)]
    objective = sum((1 + k / 9) * cp.abs(e) for k, e in enumerate(errors[:12])) + cp.sum_squares(x)
    assert_as_clarabel(cp.Problem(cp.Minimize(objective), [e <= 0.5 for e in errors[12:]]))


def test_a_recurrence_is_not_unrolled():
    states, u = [cp.Variable() for _ in range(9)], cp.Variable(8)
    steps = [states[k + 1] == 100 * states[k] + u[k] for k in range(8)]
    objective = cp.sum_squares(cp.hstack(states) - RAMP[:9] * 3) + cp.norm1(u)
    problem = cp.Problem(cp.Minimize(objective), steps)
    assert sr.solve(problem).value == pytest.approx(problem.solve("CLARABEL"), rel=1e-4)


@pytest.mark.parametrize("weight", [0, 1])
@pytest.mark.parametrize("norm", [cp.norm, cp.norm_inf])
def test_a_ball_that_a_baseline_alone_meets_has_no_price(norm, weight):
    A, x = OPERATORS["blur"], cp.Variable(SIZE)
    ball = norm(A @ x + np.vander(RAMP, 3) @ cp.Variable(3) - 20 - SPIKES / 9) <= 3
    objective = cp.norm1(cp.multiply(np.full(SIZE, weight), x)) + cp.sum_squares(x)
    result = sr.solve(cp.Problem(cp.Minimize(objective), [ball]))
    assert (result.status, result.value, ball.dual_value) == ("optimal", pytest.approx(0), 0)


@pytest.mark.parametrize("level", [10, 1e8])
@pytest.mark.parametrize("name", ["ball", "budget", "blur", "selector", "complex"])
def test_a_background_changes_neither_the_answer_nor_the_work(name, level):
    y = sr.shepp_logan(32) + 0.02 * random_array((32, 32))
    blur = sr.Blur(y.shape, np.ones((3, 3)) / 9)
    solve = {
        "ball": lambda y: sr.tv_denoise(y, epsilon=0.64),
        "budget": lambda y: sr.tv_denoise(y, radius=90),
        "blur": lambda y: sr.tv_recover(blur, y, lam=0.01),
        "selector": lambda y: sr.tv_dantzig(y, sr.Wavelet(y.shape, "haar"), bound=0.04),
        "complex": lambda y: sr.tv_denoise((1 + 2j) * y, epsilon=1.4),
    }[name]
    plain, raised = solve(y), solve(y + level)
    assert (raised.status, raised.value) == ("optimal", pytest.approx(plain.value, rel=2e-4))
    assert raised.iterations <= 2 * plain.iterations


def test_bounds_under_a_background_hold_exactly():
    y, x = 1000 + sr.shepp_logan(16), cp.Variable((16, 16), bounds=[1000.1, 1000.7])
    problem = cp.Problem(cp.Minimize(cp.norm1(x - y) + 0.1 * sr.tv(x)))
    result = sr.solve(problem)
    assert (result.x.min(), result.x.max()) == (1000.1, 1000.7)
    assert result.value == pytest.approx(problem.solve("CLARABEL"), rel=1e-4)


def test_a_contrast_sets_no_background():
    x = cp.Variable(3)
    result = sr.solve(cp.Problem(cp.Minimize(cp.tv(x)), [np.array([0.1, 0.2, -0.3]) @ x == 1]))
    assert (result.status, result.value) == ("optimal", pytest.approx(1 / 0.3, rel=1e-4))


def test_a_parabola_within_bounds_on_a_background_costs_nothing():
    x = cp.Variable(12)
    near = cp.abs(x - 1000 - 0.1 * random_array(12)) <= 1
    result = sr.solve(cp.Problem(cp.Minimize(cp.norm1(cp.diff(x, 3))), [near]), max_iter=500)
    assert (result.status, result.value) == ("optimal", pytest.approx(0, abs=1e-9))


def test_a_known_total_sets_no_background():
    truth = np.repeat(random_array(10), 20) + 0.5
    A, x = sr.Cosine(200, sr.uniform_mask(200, 0.4)), cp.Variable(200)
    rules = [cp.sum(x) == truth.sum(), A @ x == A @ truth]
    result = sr.solve(cp.Problem(cp.Minimize(cp.tv(x)), rules), max_iter=5000)
    assert result.status == "optimal"
    np.testing.assert_allclose(result.x, truth, atol=1e-2)


def test_a_known_background_under_counts_stays():
    counts = np.random.default_rng(0).poisson(1e3 * (sr.shepp_logan(16) > 0.15))
    x = cp.Variable(counts.shape)
    problem = cp.Problem(cp.Minimize(cp.sum(cp.kl_div(counts, x + 0.5)) + 0.02 * sr.tv(x)))
    result = sr.solve(problem, solver="matrix-free")
    assert result.status == "optimal"
    assert result.x.min() >= -0.5 - 1e-4 * 0.5 * 16


def test_unweighted_entries_that_no_datum_sees_are_not_free_columns():
    A = sr.Mask(random_array((30, 40)) > 0)
    y = random_array(A.dimsd, seed=1)
    result = sr.lasso(A, y, 0.5, weights=sr.column_norms(A))
    assert "free unknowns" not in result.method
    assert result.value == pytest.approx(cp.sum(cp.huber(y, 0.5)).value / 2, rel=1e-4)
