import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse

import sparse_recover as sr
from tests.solvers.subset.cases import correlated, least_errors, small

A, Y = small("correlated", 3)
P = A.shape[1]


def solved(objective, *constraints):
    result = sr.solve(cp.Problem(cp.Minimize(objective), list(constraints)))
    assert (result.status, result.gap) == ("optimal", 0)
    return result


def test_values():
    x = cp.Variable((2, 2), complex=True, value=np.array([[0, 1j], [1e-30, 0]]))
    assert sr.l0(x).value == 2
    assert sr.l0([0, 0]).value == 0


@pytest.mark.parametrize("complex", [False, True])
@pytest.mark.parametrize("kind", ["correlated", "wide", "duplicates"])
def test_a_penalty_a_bound_and_both_match_brute_force(kind, complex):
    A, y = small(kind, 1, complex)
    errors = least_errors(A, y)
    costs = 3 * errors + 0.2 * np.arange(errors.size)
    x = cp.Variable(A.shape[1], complex=complex)
    misfit = cp.sum_squares(A @ x - y)
    assert solved(misfit, sr.l0(x) <= 2).value == pytest.approx(errors[2], abs=1e-12)
    assert solved(3 * misfit + 0.2 * sr.l0(x)).value == pytest.approx(costs.min())
    assert solved(3 * misfit + sr.l0(x) / 5, sr.l0(x) <= 1).value == pytest.approx(costs[:2].min())


@pytest.mark.parametrize(
    "bound",
    [
        lambda x: sr.l0(x) <= 3.9,
        lambda x: 0.1 * sr.l0(x) <= 0.3,
        lambda x: sr.l0(x) - 1 <= 2,
        lambda x: sr.l0(cp.abs(x)) <= 3,
        lambda x: sr.l0(-2 * x[::-1]) <= 3,
        lambda x: sr.l0(cp.reshape(x, (P, 1), order="F")) <= 3,
    ],
)
def test_spellings_of_a_bound(bound):
    x = cp.Variable(P)
    assert solved(cp.norm(Y - A @ x), bound(x)).value ** 2 == pytest.approx(least_errors(A, Y)[3])


def test_a_parameter_and_the_registered_method():
    x, k = cp.Variable(P), cp.Parameter(nonneg=True)
    problem = cp.Problem(cp.Maximize(1 - cp.sum_squares(A @ x - Y)), [sr.l0(x) <= k])
    for k.value, error in enumerate(least_errors(A, Y)):
        assert problem.solve(method="sparse_recover") == pytest.approx(1 - error)
        assert np.count_nonzero(x.value) <= k.value


def test_signs_on_all_or_some_entries():
    x, free = cp.Variable(P, nonneg=True), cp.Variable(P)
    result = solved(cp.sum_squares(A @ x - Y), sr.l0(x) <= 3)
    assert result.value == pytest.approx(least_errors(A, Y, nonneg=True)[3])
    result = solved(cp.sum_squares(A @ free - Y), sr.l0(free[1:]) <= 3, free[2:] >= 0)
    assert result.value == pytest.approx(least_errors(A, Y, [0], np.arange(P) >= 2)[3])


@pytest.mark.parametrize(
    "stored", [A, scipy.sparse.csr_array(A), sr.Cosine(len(A)) @ sr.operator(A)]
)
def test_an_intercept_weights_and_a_ridge(stored):
    x, b, w = cp.Variable(P), cp.Variable(), np.linspace(1, 3, len(Y))
    misfit = cp.sum_squares(cp.multiply(w, stored @ x + b - Y))
    result = solved(misfit / 2 + 4 * cp.sum_squares(x), sr.l0(x) <= 2)
    top = w[:, None] * np.column_stack([np.ones(len(Y)), stored @ np.eye(P)])
    joined = np.vstack([top, 8**0.5 * np.eye(P + 1)[1:]])
    expected = least_errors(joined, np.append(w * Y, np.zeros(P)), [0])[2] / 2
    assert result.value == pytest.approx(expected)


def test_a_real_unknown_with_complex_data():
    A, y = small("tall", 2, complex=True)
    x = cp.Variable(A.shape[1])
    errors = least_errors(np.vstack([A.real, A.imag]), np.append(y.real, y.imag))
    assert solved(cp.sum_squares(A @ x - y), sr.l0(x) <= 2).value == pytest.approx(errors[2])


def test_an_orthonormal_operator_is_thresholded_at_any_size():
    y = np.random.default_rng(0).standard_normal((128, 128))
    C, x = sr.Cosine(y.shape), cp.Variable(y.shape)
    result = solved(cp.sum_squares(C @ x - y) + 4 * sr.l0(x))
    np.testing.assert_allclose(result.x, (C.H @ y) * (abs(C.H @ y) > 2), atol=1e-12)


def test_a_hopeless_search_stops_at_its_limit():
    A, y, _ = correlated(60, 200, 25)
    x = cp.Variable(200)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(A @ x - y)), [sr.l0(x) <= 25])
    with pytest.warns(sr.NotOptimalWarning, match="time limit"):
        assert sr.solve(problem, time_limit=0.1).status == problem.status == "user_limit"
    assert np.count_nonzero(x.value) <= 25


@pytest.mark.parametrize("complex", [False, True])
@pytest.mark.parametrize("solver", [None, "SCS"])
def test_plain_solve_points_to_ours(solver, complex):
    x = cp.Variable(P, complex=complex)
    misfit = cp.sum_squares(A @ x - Y)
    for parts in [(misfit + sr.l0(x), []), (misfit, [sr.l0(x) <= 1])]:
        with pytest.raises(ValueError, match=r"Only sr\.solve supports sr\.l0"):
            cp.Problem(cp.Minimize(parts[0]), parts[1]).solve(solver)


@pytest.mark.parametrize(
    "model",
    [
        lambda x, fit: (sr.l0(x), [A @ x == Y]),
        lambda x, fit: (sr.l0(x), [fit <= 1]),
        lambda x, fit: (cp.norm1(A @ x - Y), [sr.l0(x) <= 2]),
        lambda x, fit: (cp.norm(A @ x - Y) + sr.l0(x), []),
        lambda x, fit: (fit + sr.l0(x) + cp.norm1(x), [x >= 0]),
        lambda x, fit: (fit + sr.l0(x) + cp.sum(x), []),
        lambda x, fit: (fit + sr.l0(x), [x <= 1]),
        lambda x, fit: (fit + sr.l0(x), [A @ x >= 0]),
        lambda x, fit: (fit + sr.l0(A @ x), []),
        lambda x, fit: (fit + sr.l0(x - 1), []),
        lambda x, fit: (fit + sr.l0(x[[0, 0, 1]]), []),
        lambda x, fit: (fit + sr.l0(x[:2]) + 2 * sr.l0(x[2:]), []),
        lambda x, fit: (fit + sr.l0(cp.pos(x)), []),
        lambda x, fit: (fit + cp.square(sr.l0(x)), []),
        lambda x, fit: (fit + sr.l0(x) + cp.log_sum_exp(x), []),
        lambda x, fit: (fit, [sr.l0(x) <= cp.Variable()]),
        lambda x, fit: (fit - sr.l0(x), []),
        lambda x, fit: (fit, [sr.l0(x) >= 2]),
        lambda x, fit: (fit, [sr.l0(x) == 2]),
    ],
)
@pytest.mark.parametrize("solver", ["auto", "matrix-free"])
def test_other_uses_are_told_what_is_supported(model, solver):
    x = cp.Variable(P)
    objective, constraints = model(x, cp.sum_squares(A @ x - Y))
    with pytest.raises(ValueError, match=r"subject to sr\.l0\(x\) <= k"):
        sr.solve(cp.Problem(cp.Minimize(objective), constraints), solver=solver)
