"""Regression models on explicit matrices get their own solvers, and a conic solver's answer."""

import tracemalloc
from itertools import pairwise

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse

import sparse_recover as sr
from sparse_recover.solvers.explicit import descent

ROWS, COLUMNS = 30, 48
EDGES = np.cumsum([0] + [1, 2, 5] * 6).tolist()
DESCENT, EXACT = "block descent", "exact finish"


def squares(residual):
    return cp.sum_squares(residual) / 2


def groups_of(x, size, order="C"):
    return cp.mixed_norm(cp.reshape(x, (x.size // size, size), order=order), 2, 1)


def uneven_groups(x):
    return cp.norm(x[:5]) + 2 * cp.norm(x[5:30]) + cp.norm(x[[31, 47, 40]])


def vector(objective, **attributes):
    def build(A, Y, lam):
        x = cp.Variable(COLUMNS, **attributes)
        return objective(A @ x - Y[:, 0], x, lam), []

    return build


def several_outputs(penalty, transposed=False, intercept=False):
    def build(A, Y, lam):
        X = cp.Variable((3, COLUMNS) if transposed else (COLUMNS, 3))
        residual = X @ A.T - Y.T if transposed else A @ X - Y
        if intercept:
            residual += np.ones((ROWS, 1)) @ cp.Variable((1, 3))
        return squares(residual) + lam * penalty(X), []

    return build


def complex_lasso(turn):
    def build(A, Y, lam):
        x, A = cp.Variable(COLUMNS, complex=True), A + turn * A[::-1]
        return cp.square(cp.norm(A @ x - Y[:, 0] - 1j * Y[:, 1])) / 2 + lam * cp.norm1(x), []

    return build


def with_outliers(A, Y, lam):
    x, errors = cp.Variable(COLUMNS), cp.Variable(ROWS)
    return squares(A @ x + errors - Y[:, 0]) + lam * (cp.norm1(x) + cp.norm1(errors) / 8), []


def within_budget(A, Y, lam):
    x = cp.Variable(COLUMNS)
    return squares(A @ x - Y[:, 0]), [cp.norm1(cp.multiply(np.arange(COLUMNS), x)) <= 300 / lam]


MODELS = {
    "elastic net": vector(lambda r, x, lam: squares(r) + lam * (cp.norm1(x) + squares(x))),
    "boxed elastic net": vector(
        lambda r, x, lam: squares(r) + lam * (cp.norm1(x) + squares(x[3:])), bounds=[-0.2, 0.4]
    ),
    "box away from zero": vector(
        lambda r, x, lam: squares(r) + lam * cp.norm1(x), bounds=[0.01, 0.4]
    ),
    "intercept": vector(lambda r, x, lam: squares(r + cp.Variable() - 40) + lam * cp.norm1(x)),
    "huber": vector(lambda r, x, lam: cp.sum(cp.huber(r, 0.7)) + lam * cp.norm1(x) / 4),
    "groups": vector(lambda r, x, lam: squares(r) + lam * groups_of(x, 4)),
    "strided groups": vector(lambda r, x, lam: squares(r) + lam * groups_of(x, 3, "F")),
    "uneven groups": vector(lambda r, x, lam: squares(r) + lam * uneven_groups(x)),
    "slices": vector(
        lambda r, x, lam: (
            squares(r) + lam * sum(cp.norm(-k / 20 * x[k : k + 4]) for k in range(4, 48, 4))
        )
    ),
    "slices of three lengths": vector(
        lambda r, x, lam: squares(r) + lam * sum(cp.norm(x[a:b]) for a, b in pairwise(EDGES))
    ),
    "sparse groups": vector(
        lambda r, x, lam: squares(r) + lam * (groups_of(x, 4) + cp.norm1(x) / 3), nonneg=True
    ),
    "shared support": several_outputs(lambda X: cp.mixed_norm(X, 2, 1)),
    "shared support in rows": several_outputs(lambda X: cp.sum(cp.norm(X, 2, axis=0)), True),
    "several outputs with intercepts": several_outputs(cp.norm1, intercept=True),
    "complex data": complex_lasso(0),
    "complex matrix": complex_lasso(1j),
    "outliers": with_outliers,
    "root": vector(lambda r, x, lam: 9 * cp.norm(r) + lam * cp.norm1(x)),
    "non-negative root": vector(
        lambda r, x, lam: 9 * cp.norm(r) + lam * cp.sum(cp.abs(x)), nonneg=True
    ),
    "budget": within_budget,
}


def data(storage):
    rng = np.random.default_rng(0)
    A = rng.standard_normal((ROWS, COLUMNS)) * (rng.random((ROWS, COLUMNS)) < 0.7)
    A[:, 1:] += A[:, :-1] / 2
    A[:, 9] = 0
    return storage(A), A[:, :4] @ rng.standard_normal((4, 3)) + rng.standard_normal((ROWS, 3))


@pytest.mark.parametrize("lam", [1.0, 8.0, 1e3])
@pytest.mark.parametrize("storage", [np.array, scipy.sparse.csc_array])
@pytest.mark.parametrize("name", MODELS)
def test_value_agrees_with_a_conic_solver(name, storage, lam):
    objective, constraints = MODELS[name](*data(storage), lam)
    problem = cp.Problem(cp.Minimize(objective), constraints)
    result = sr.solve(problem, tol=1e-7)
    is_exact = "root" in name or name == "budget" or (name, storage) == ("intercept", np.array)
    assert (EXACT if is_exact else DESCENT) in result.method
    assert result.status == "optimal"
    duals = [constraint.dual_value for constraint in constraints]
    assert result.value == pytest.approx(problem.solve("CLARABEL"), rel=5e-7, abs=1e-8)
    assert duals == pytest.approx([c.dual_value for c in constraints], rel=1e-3, abs=1e-6)


@pytest.mark.parametrize("share", [0.1, 0.5, 0.7, 2])
@pytest.mark.parametrize("is_ball", [False, True])
@pytest.mark.parametrize("kind", ["groups", "shared support", "complex"])
def test_descent_meets_a_noise_ball_or_an_unsquared_fit(kind, is_ball, share):
    A, Y = data(np.array)
    if kind == "shared support":
        x = cp.Variable((COLUMNS, 3))
        penalty, y = cp.mixed_norm(x, 2, 1), Y
    elif kind == "groups":
        x = cp.Variable(COLUMNS)
        penalty, y = groups_of(x, 4), Y[:, 0]
    else:
        x = cp.Variable(COLUMNS, complex=True)
        penalty, y = cp.norm1(x), Y[:, 0] + 1j * Y[:, 1]
    misfit = cp.norm(cp.vec(A @ x - y, "C"))
    ball = [misfit <= share * np.linalg.norm(y)] * is_ball
    problem = cp.Problem(cp.Minimize(penalty + (0 if is_ball else misfit / (6 * share))), ball)
    result = sr.solve(problem, tol=1e-7)
    assert result.status == "optimal"
    assert DESCENT in result.method or share not in (0.5, 0.7)
    duals = [constraint.dual_value for constraint in ball]
    assert result.value == pytest.approx(problem.solve("CLARABEL"), rel=5e-7, abs=1e-7)
    assert duals == pytest.approx([c.dual_value for c in ball], rel=1e-3, abs=1e-6)


@pytest.mark.parametrize("budget", [0.5, 4, 1e3])
@pytest.mark.parametrize("is_grouped", [False, True])
def test_descent_meets_a_budget(is_grouped, budget):
    A, Y = data(scipy.sparse.csr_array)
    x = cp.Variable(COLUMNS)
    limit = (groups_of(x, 4) if is_grouped else cp.norm1(x)) <= budget
    misfit = A[:, : COLUMNS // 2] @ x[::2] if budget > 100 else A @ x
    problem = cp.Problem(cp.Minimize(3 * squares(misfit + cp.Variable() - Y[:, 0])), [limit])
    result = sr.solve(problem, tol=1e-7)
    dual = limit.dual_value
    assert result.status == "optimal"
    assert DESCENT in result.method or budget > 100
    assert result.value == pytest.approx(problem.solve("CLARABEL"), rel=5e-7)
    assert dual == pytest.approx(limit.dual_value, rel=1e-3, abs=1e-4)


@pytest.mark.parametrize("outputs", [1, 3])
def test_an_intercept_does_not_slow_sparse_categories(outputs, monkeypatch):
    monkeypatch.setattr(descent, "_PATIENCE", 300)
    rng = np.random.default_rng(0)
    labels = [np.minimum(rng.geometric(0.7, 400), count) - 1 for count in (2, 3, 6)]
    A = scipy.sparse.csr_array(np.hstack([np.eye(k.max() + 1)[k] for k in labels] * 2))
    Y = 50 + A @ rng.standard_normal((A.shape[1], outputs)) + rng.standard_normal((400, outputs))
    X, level = cp.Variable((A.shape[1], outputs)), cp.Variable((1, outputs))
    misfit = A @ X + np.ones((400, 1)) @ level - Y
    problem = cp.Problem(cp.Minimize(squares(misfit) + cp.mixed_norm(X, 2, 1)))
    result = sr.solve(problem)
    assert DESCENT in result.method
    assert result.value == pytest.approx(problem.solve("CLARABEL"), rel=1e-4)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("mean", [1e2, 1e9])
def test_a_sparse_matrix_with_a_timestamp_beside_an_intercept(mean):
    A, Y = data(np.array)
    values = []
    for shift, solve in (mean, lambda problem: sr.solve(problem).value), (0, cp.Problem.solve):
        x, matrix = cp.Variable(COLUMNS), scipy.sparse.csr_array(A + shift * np.eye(1, COLUMNS))
        ball = cp.norm(matrix @ x + cp.Variable() - Y[:, 0]) <= 5
        values.append(solve(cp.Problem(cp.Minimize(cp.norm1(x)), [ball])))
    assert values[0] == pytest.approx(values[1], rel=2e-4)


@pytest.mark.parametrize("is_band", [False, True])
def test_a_large_sparse_matrix_under_a_noise_ball(is_band):
    rng, lags = np.random.default_rng(0), np.arange(-9, 10)
    if is_band:
        A = scipy.sparse.diags_array(np.exp(-(lags**2) / 18), offsets=lags, shape=(1500, 1500))
    else:
        A = scipy.sparse.random_array((1500, 6000), density=0.01, rng=0, data_sampler=rng.normal)
    noise = 0.01 * rng.standard_normal(1500)
    y = A @ (rng.standard_normal(A.shape[1]) * (rng.random(A.shape[1]) < 150 / A.shape[1])) + noise
    result = sr.basis_pursuit(A, y, epsilon=np.linalg.norm(noise), tol=1e-6)
    residual = y - A @ result.x
    dual = residual / abs(residual @ A).max()
    assert ("banded" if is_band else DESCENT) in result.method
    assert np.linalg.norm(residual) == pytest.approx(np.linalg.norm(noise), rel=1e-6)
    assert result.value == pytest.approx(
        dual @ y - np.linalg.norm(noise) * np.linalg.norm(dual), 1e-2
    )


@pytest.mark.parametrize("solver", ["auto", "ECOS"])
@pytest.mark.parametrize("is_exact", [False, True])
@pytest.mark.parametrize("wrap", [np.asarray, scipy.sparse.linalg.aslinearoperator])
def test_groups_are_exactly_zero(wrap, is_exact, solver):
    A, x = data(np.array)[0], cp.Variable(COLUMNS)
    residual = sr.operator(wrap(A)) @ x - A[:, :8].sum(axis=1)
    objective = groups_of(x, 4) + (0 if is_exact else squares(residual) / 15)
    problem = cp.Problem(cp.Minimize(objective), [residual == 0] * is_exact)
    is_zero = sr.solve(problem, solver=solver, tol=1e-7).x == 0
    problem.solve("CLARABEL")
    assert is_zero.any()
    assert np.array_equal(is_zero, abs(x.value) < 1e-6)


def test_large_sparse_lasso_meets_the_conditions_of_optimality():
    rng = np.random.default_rng(0)
    A = scipy.sparse.random_array((1200, 6000), density=0.01, rng=0, data_sampler=rng.normal)
    y = rng.standard_normal(1200)
    lam = 0.2 * abs(y @ A).max()
    result = sr.lasso(A, y, lam, tol=1e-8)
    pull, used = (y - A @ result.x) @ A, result.x != 0
    assert DESCENT in result.method
    assert abs(pull).max() <= lam * (1 + 1e-6)
    np.testing.assert_allclose(pull[used], lam * np.sign(result.x[used]), rtol=1e-6)


def test_a_slow_descent_pauses_for_limits():
    rng = np.random.default_rng(0)
    A, x = np.cumsum(rng.standard_normal((300, 3000)), axis=1), cp.Variable(3000)
    objective = squares(A @ x - rng.standard_normal(300)) + 1e-3 * groups_of(x, 3)
    with pytest.warns(sr.NotOptimalWarning, match="iterations"):
        result = sr.solve(cp.Problem(cp.Minimize(objective)), max_iter=1)
    assert DESCENT in result.method
    assert result.iterations == 1


@pytest.mark.parametrize("order", "CF")
def test_a_large_single_matrix_is_not_copied_and_loses_no_digits(order):
    A = np.asarray(np.random.default_rng(0).standard_normal((301, 9001)), np.float32, order)
    y = A[:, :9].sum(axis=1, dtype=float)
    expected = sr.lasso(A.astype(float), y, 30.0, tol=1e-10).x
    sr.lasso(A, y, 30.0)
    tracemalloc.start()
    result = sr.lasso(A, y, 30.0, tol=1e-10)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * A.nbytes
    np.testing.assert_allclose(result.x, expected, atol=1e-11)
    np.testing.assert_allclose(sr.operator(A) @ (y @ A), A.astype(float) @ (y @ A), rtol=1e-11)


def test_overlapping_slices():
    A, Y = data(np.array)
    x = cp.Variable(COLUMNS)
    overlapping = sum(cp.norm(x[k : k + 6]) for k in range(0, 45, 3))
    problem = cp.Problem(cp.Minimize(squares(A @ x - Y[:, 0]) + 2 * overlapping))
    assert sr.solve(problem).value == pytest.approx(problem.solve("CLARABEL"), rel=1e-4)
