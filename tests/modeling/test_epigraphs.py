"""A variable that only caps an expression is left out, and then filled in with its duals."""

import cvxpy as cp
import numpy as np
import pytest

import sparse_recover as sr
from tests.dense import random_array
from tests.plans import solve, sparse_signal

A, WEIGHTS = random_array((12, 30)), np.linspace(1, 2, 30)
Y = A @ sparse_signal(30, 3) + 0.05 * random_array(12, seed=1)


def models():
    x, u, s, t = cp.Variable(30), cp.Variable(30), cp.Variable(12), cp.Variable()
    signed, slack, rows = (
        cp.Variable(30, nonneg=True),
        cp.Variable(12, nonneg=True),
        cp.Variable(10),
    )
    r, ridge = A @ x - Y, cp.sum_squares(x)
    fit, groups = cp.sum_squares(r), cp.norm(cp.reshape(x, (3, 10), "C"), 2, axis=0)
    # At zero, two penalties could share the dual in any way.
    far = cp.sum_squares(x - WEIGHTS * (-1) ** np.arange(30))
    return {
        "magnitudes": (fit + WEIGHTS @ u, [cp.abs(x) <= u]),
        "two sides": (cp.sum(u), [-u <= x, x <= u, cp.norm(r) <= 0.1]),
        "two sides and a sign": (fit + cp.sum(signed), [x <= signed, -x <= signed]),
        "two sides of a residual": (cp.sum(s) + ridge, [s >= A @ x - Y, s >= Y - A @ x]),
        "uneven sides": (cp.sum(s) + 9 * ridge, [s >= 3 * r, s >= -r]),
        "slack with a sign": (cp.sum(slack) + 9 * ridge, [slack >= 1 - cp.multiply(Y, A @ x)]),
        "slack above zero": (cp.sum(s) + 9 * ridge, [s >= 0, s >= r]),
        "a norm": (2 * t + cp.norm1(x), [cp.norm(r) <= t]),
        "one entry": (2 * t + fit, [cp.square(x[:1] - 9) + cp.abs(x[:1]) <= t]),
        "a sum": (t, [t >= fit + cp.norm1(x) + 1]),
        "the largest": (t + 9 * ridge, [cp.abs(r) <= t]),
        "the largest group": (t + fit, [groups <= t]),
        "groups": (fit + cp.sum(rows), [groups <= rows]),
        "the negative side first": (fit + cp.sum(u), [-x <= u, x <= u]),
        "two sides beside a norm": (far + cp.sum(u) + 0.5 * cp.norm1(x), [-u <= x, x <= u]),
        "two sides beside a bound": (fit + cp.sum(u), [-u <= x, x <= u, x <= 0.3]),
        "a slack beside a norm": (far + cp.sum(u) + 0.5 * cp.norm1(x), [u >= 0, x <= u]),
        "the largest, transposed": (
            t + cp.sum_squares(x - WEIGHTS**3),
            [cp.abs(cp.reshape(x, (5, 6), "C").T) <= t],
        ),
        "two caps": (t + cp.sum(u), [fit <= t, cp.abs(x) <= u]),
    }


@pytest.mark.parametrize("name", models())
def test_values_and_duals_agree_with_a_conic_solver(name):
    objective, constraints = models()[name]
    result = solve(objective, constraints, solver="matrix-free", tol=1e-8)
    assert result.status == "optimal"
    assert max(np.max(constraint.violation()) for constraint in constraints) < 1e-8
    duals = [constraint.dual_value for constraint in constraints]
    assert result.value == pytest.approx(result.problem.solve("CLARABEL"), rel=1e-6)
    expected = [constraint.dual_value for constraint in constraints]
    if name == "two sides and a sign":
        # The sign can take any share that both sides have.
        duals, expected = [np.subtract(*duals)], [np.subtract(*expected)]
    for ours, theirs in zip(duals, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=3e-3)


def test_the_duals_under_a_cap_of_zero_add_up_to_its_weight():
    x, t = cp.Variable(30), cp.Variable()
    solve(9 * t + cp.sum_squares(x), [under := cp.abs(A @ x - Y) <= t], tol=1e-7)
    assert t.value < 1e-6
    assert under.dual_value.sum() == pytest.approx(9)


def held_otherwise():
    x, u = cp.Variable(30), cp.Variable(30)
    fit, sides = cp.sum_squares(A @ x - Y), [x <= u, -x <= u]
    return {
        "in a budget": (fit + cp.sum(u), [*sides, cp.sum(u) <= 0.3]),
        "in a term": (fit + cp.sum(u) + cp.sum_squares(u - 2), sides),
        "on both sides": (fit + cp.sum(u), [x + u[0] / 2 <= u, -x <= u]),
        "three floors": (fit + cp.sum(u), [*sides, u >= 0.1]),
        "a far floor": (cp.sum_squares(x - 1) + cp.sum(u), [x <= u, u >= -1e6]),
        "pulled up": (fit + (WEIGHTS - 1.1) @ u, [*sides, u <= 5]),
        "an infinite floor": (
            fit + cp.sum(u) + cp.norm1(x),
            [x <= u, np.where(WEIGHTS > 1.5, 0, -np.inf) <= u, x >= -1],
        ),
    }


@pytest.mark.parametrize("name", held_otherwise())
def test_a_variable_that_does_more_than_cap_stays(name):
    result = solve(*held_otherwise()[name])
    assert result.status == "optimal"
    assert result.value == pytest.approx(result.problem.solve("CLARABEL"), rel=1e-4)


@pytest.mark.parametrize("sides", [lambda x, u: [cp.abs(x) <= u], lambda x, u: [-u <= x, x <= u]])
def test_basis_pursuit_as_a_linear_programme_gets_the_named_plan(sides):
    C, signal = sr.Cosine(40_000, sr.uniform_mask(40_000, 0.25)), sparse_signal(40_000, 500)
    x, u = cp.Variable(40_000), cp.Variable(40_000)
    result = solve(cp.sum(u), [*sides(x, u), C @ x == C @ signal])
    named = sr.basis_pursuit(C, C @ signal)
    assert (result.status, result.method) == ("optimal", named.method)
    np.testing.assert_array_equal(x.value != 0, signal != 0)
    np.testing.assert_array_equal(u.value, abs(x.value))
