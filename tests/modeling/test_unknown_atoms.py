"""Atoms with no rule of ours go to a conic solver, and still keep the promise."""

import itertools
import warnings

import cvxpy as cp
import numpy as np
import pytest

import sparse_recover as sr
from tests.dense import random_array


@pytest.mark.parametrize("price", [1e-9, 1])
def test_unknown_atom_goes_to_a_conic_solver(price):
    x = cp.Variable(4)
    problem = cp.Problem(
        cp.Minimize(price * cp.sum(cp.exp(sr.Cosine(4) @ x))), [x[0] == 0, x >= -1]
    )
    result = sr.solve(problem)
    assert "exp" in result.method
    reference = cp.Problem(problem.objective / price, problem.constraints).solve("ECOS")
    assert result.value == pytest.approx(price * reference, rel=1e-6)
    with pytest.raises(ValueError, match="exp has no matrix-free rule"):
        sr.solve(problem, solver="matrix-free")


@pytest.mark.parametrize("solver", ["auto", "ECOS"])
@pytest.mark.parametrize(("unit", "gain"), [(1, 1), (1e-9, 1), (1e9, 1), (1, 1e-6), (1e-6, 1e-6)])
@pytest.mark.parametrize("kind", ["p-norm", "p-ball", "zero", "power"])
def test_unknown_atom_is_right_in_any_units_or_says_that_it_is_not(kind, unit, gain, solver):
    def model(unit, gain):
        x = cp.Variable(40)
        residual = sr.operator(gain * random_array((20, 40))) @ x - unit * random_array(20, seed=1)
        size, ball = gain * cp.norm1(x), cp.pnorm(residual, 3) <= unit / 2
        objective = {
            "p-norm": cp.pnorm(residual, 1.5) + size / 2,
            "p-ball": size,
            "zero": cp.pnorm(residual, 1.5) + unit,
            "power": cp.sum(cp.abs(residual) ** 1.5) / unit**0.5 + size,
        }[kind]
        return cp.Problem(cp.Minimize(objective), [ball] * (kind == "p-ball"))

    must_succeed = unit == gain == 1 or (solver == "auto" and kind != "power")
    with warnings.catch_warnings(action="ignore", category=sr.NotOptimalWarning):
        try:
            result = sr.solve(model(unit, gain), solver=solver)
        except cp.error.SolverError:
            assert not must_succeed
            return
    assert result.status not in ("infeasible", "unbounded")
    if must_succeed or result.status == "optimal":
        assert result.status == "optimal"
        assert result.value == pytest.approx(unit * model(1, 1).solve("CLARABEL"), rel=1e-4, abs=0)


def test_unknown_atom_beside_rows_that_are_only_rounding():
    F, x = sr.Fourier((10, 10), sr.variable_density_mask((10, 10), 0.7)), cp.Variable((10, 10))
    truth = np.outer(random_array(10), random_array(10, seed=1))
    result = sr.solve(cp.Problem(cp.Minimize(cp.pos(cp.normNuc(x))), [F @ x == F @ truth + 1e-17j]))
    assert result.status == "optimal"
    np.testing.assert_allclose(result.x, truth, atol=1e-4)


@pytest.mark.parametrize("objective", [cp.norm1, lambda x: 0])
def test_unknown_atom_with_an_optimum_of_zero(objective):
    x = cp.Variable(5)
    result = sr.solve(cp.Problem(cp.Minimize(objective(x)), [cp.pnorm(x - 1, 3) <= 10]))
    assert result.status == "optimal"
    assert result.value == pytest.approx(0, abs=1e-7)


def test_unknown_atom_gets_its_duals_back_in_the_callers_units():
    def dual(solve, unit):
        x = cp.Variable(3, complex=True)
        fixed = cp.sum(x) == unit * (3 + 4j)
        solve(cp.Problem(cp.Minimize(cp.pnorm(cp.abs(x), 3) / unit**0.5), [fixed]))
        return fixed.dual_value * unit**0.5

    assert dual(sr.solve, 1e-8) == pytest.approx(dual(cp.Problem.solve, 1), rel=1e-3)


def test_unknown_atom_in_a_large_model_is_refused():
    x = cp.Variable((512, 512))
    with pytest.raises(sr.TooLargeError, match=r"exp has no.*non-zeros"):
        sr.solve(cp.Problem(cp.Minimize(cp.sum(cp.exp(sr.Cosine(x.shape) @ x)))))


def test_the_conic_solver_keeps_to_max_iter():
    x = cp.Variable(5)
    problem = cp.Problem(cp.Minimize(cp.log_sum_exp(x) + cp.sum_squares(x - random_array(5))))
    with pytest.warns(sr.NotOptimalWarning):
        result = sr.solve(problem, max_iter=2)
    assert (result.status, result.iterations) == ("user_limit", 2)


@pytest.mark.filterwarnings("ignore:The problem has an expression with dimension")
def test_weights_by_a_product_in_three_dimensions():
    Z = cp.Variable((2, 3, 4))
    problem = cp.Problem(cp.Minimize(cp.sum_squares(Z - 1) + cp.sum(cp.abs(Z) @ np.arange(4.0))))
    assert sr.solve(problem).value == pytest.approx(16.5, rel=1e-4)


@pytest.mark.parametrize("solver", ["auto", "SCIPY"])
def test_an_integer_model_with_a_scaled_product_beats_every_rounding(solver):
    A, signs = random_array((60, 8)), np.sign(random_array(60, seed=1))
    x = cp.Variable(8)

    def hinge(b):
        return cp.Minimize(cp.sum(cp.pos(1 - cp.multiply(signs, A @ x + b))) + cp.norm1(x))

    best = min(cp.Problem(hinge(b)).solve("CLARABEL") for b in range(-3, 4))
    result = sr.solve(cp.Problem(hinge(cp.Variable(integer=True))), solver=solver)
    assert (result.status, result.value) == ("optimal", pytest.approx(best, rel=1e-4))


@pytest.mark.parametrize("level", [1e6, 1e8])
@pytest.mark.parametrize("name", ["quadratic", "p-norm", "logistic"])
def test_an_intercept_takes_up_a_large_level(name, level):
    A, y = random_array((20, 8)), random_array(20, seed=1)

    def model(level):
        x, b = cp.Variable(8), cp.Variable()
        loss = {
            "quadratic": cp.quad_form(A @ x + b - (y + level), np.eye(20) + 0.1),
            "p-norm": 5 * cp.pnorm(A @ x + b - (y + level), 1.5),
            "logistic": cp.sum(cp.logistic(-cp.multiply(np.sign(y), (A + level) @ x + b))),
        }[name]
        return cp.Problem(cp.Minimize(loss + cp.norm1(x)))

    result = sr.solve(model(level))
    assert result.status == "optimal"
    assert result.value == pytest.approx(model(0).solve("CLARABEL"), rel=1e-4)


def test_a_small_objective_is_not_taken_for_zero():
    X = cp.Variable((4, 5))
    misfit = random_array((8, 20)) @ cp.vec(X, "C") - random_array(8, seed=1)
    unknown = cp.pos(cp.normNuc(X))
    result = sr.solve(cp.Problem(cp.Minimize(cp.sum_squares(misfit) + 1e-12 * unknown)))
    expected = cp.Problem(cp.Minimize(cp.normNuc(X)), [misfit == 0]).solve("CLARABEL")
    assert (result.status, result.value / 1e-12) == ("optimal", pytest.approx(expected, rel=1e-4))


@pytest.mark.parametrize("unit", [1e-5, 1, 1e5])
def test_a_squared_hinge_that_reaches_zero(unit):
    misfit = random_array((10, 20)) @ cp.Variable(20) - unit * random_array(10, seed=1)
    result = sr.solve(cp.Problem(cp.Minimize(cp.sum_squares(cp.pos(misfit)))))
    assert (result.status, result.value) == ("optimal", 0)


def test_each_row_of_an_inequality_holds_in_its_own_units():
    loads, worth = abs(random_array((2, 10))), abs(random_array(10, seed=1))
    units, z = np.array([1, 1e-7]), cp.Variable(10, boolean=True)
    fits = (units[:, None] * loads) @ z <= 2 * units
    choices = np.array([*itertools.product([0, 1], repeat=10)])
    best = (choices @ worth)[(choices @ loads.T <= 2).all(axis=1)].max()
    result = sr.solve(cp.Problem(cp.Maximize(worth @ z), [fits]))
    assert (result.status, result.value) == ("optimal", pytest.approx(best))


def test_integer_least_squares_needs_a_named_solver():
    problem = cp.Problem(cp.Minimize(cp.sum_squares(cp.Variable(3, integer=True) - 0.8)))
    with pytest.raises(ValueError, match="solver= naming"):
        sr.solve(problem)
    assert sr.solve(problem, solver="ECOS_BB").x == pytest.approx(1)


def test_an_unbounded_integer_model_has_no_answer():
    z = cp.Variable(8, integer=True)
    with pytest.warns(sr.NotOptimalWarning):
        result = sr.solve(cp.Problem(cp.Minimize(cp.sum(z)), [z <= 1]))
    assert (result.status, result.x) == ("infeasible_or_unbounded", None)


@pytest.mark.parametrize("weight", [3, 100])
@pytest.mark.parametrize("spelling", ["norm", "bounds", "ordered"])
def test_a_logistic_lasso_has_exact_zeros(spelling, weight):
    A, x, u = random_array((40, 10)), cp.Variable(10), cp.Variable(10)
    loss = cp.sum(cp.logistic(-cp.multiply(np.sign(A[:, 0] + A[:, 1]), A @ x)))
    penalty, rules = {
        "norm": (cp.norm1(x), []),
        "bounds": (cp.sum(u), [cp.abs(x) <= u]),
        "ordered": (cp.sum(x), [x >= 0, x[1:] <= x[:-1]]),
    }[spelling]
    problem = cp.Problem(cp.Minimize(loss + weight * penalty), rules)
    result, found = sr.solve(problem), x.value
    assert (result.status, result.value) == ("optimal", pytest.approx(problem.solve("CLARABEL")))
    np.testing.assert_array_equal(found == 0, abs(x.value) < 1e-6)


def test_an_optimum_that_cancels_to_zero():
    x = cp.Variable(8)
    result = sr.solve(
        cp.Problem(cp.Maximize(cp.sum(cp.log(x))), [cp.sum(x) <= 8, cp.pnorm(x, 3) <= 5])
    )
    assert (result.status, result.value) == ("optimal", pytest.approx(0, abs=1e-7))


def test_a_tiny_entry_that_an_equality_needs_is_kept():
    x = cp.Variable(2)
    rule = np.array([[1, 1], [1, -1]]) @ x == [1 + 5e-7, 1 - 5e-7]
    result = sr.solve(cp.Problem(cp.Minimize(cp.pnorm(x, 3)), [rule]))
    assert result.x == pytest.approx([1, 5e-7], rel=1e-3)


@pytest.mark.parametrize(
    "product",
    [
        lambda: np.ones((300, 300)) @ cp.Variable((300, 300)),
        lambda: cp.Variable((300, 300)) @ np.ones((300, 300)),
        lambda: cp.convolve(np.ones(4000), cp.Variable(4000)),
    ],
)
def test_the_size_limit_counts_cvxpys_own_products(product):
    with pytest.raises(sr.TooLargeError, match=r"logistic has no.*non-zeros"):
        sr.solve(cp.Problem(cp.Minimize(cp.sum(cp.logistic(product())))))


def test_scs_at_its_limit_says_so():
    x = cp.Variable(5)
    problem = cp.Problem(cp.Minimize(cp.log_sum_exp(x) + cp.sum_squares(x - random_array(5))))
    with pytest.warns(sr.NotOptimalWarning, match="max_iter"):
        assert sr.solve(problem, solver="SCS", max_iter=10).status == "user_limit"
