"""Every term agrees with a conic solver, in value, feasibility and duals."""

import cvxpy as cp
import numpy as np
import pylops
import pytest

import sparse_recover as sr
from tests.conic import TOL, check, conic_optimum
from tests.dense import random_array
from tests.models import MODELS, OTHER_MODELS, REAL_MODELS, SHAPE, instruments, measure

INSTRUMENTS = instruments()


@pytest.mark.parametrize("instrument", ["fourier", "matrix", "blur"])
@pytest.mark.parametrize("name", [*MODELS, *REAL_MODELS])
def test_real_model(name, instrument):
    # First-order steps stall on this linear programme, which "auto" hands over.
    solver = "auto" if (name, instrument) == ("non-negative pursuit", "blur") else "matrix-free"
    check(*{**MODELS, **REAL_MODELS}[name](INSTRUMENTS[instrument], cp.Variable(SHAPE)), solver)


@pytest.mark.parametrize("name", MODELS)
def test_complex_model(name):
    check(*MODELS[name](INSTRUMENTS["fourier"], cp.Variable(SHAPE, complex=True)))


@pytest.mark.parametrize("name", OTHER_MODELS)
def test_losses_and_several_variables(name):
    check(*OTHER_MODELS[name](cp.Variable(SHAPE), cp.Variable(SHAPE)))


@pytest.mark.parametrize("name", [*MODELS, *REAL_MODELS])
def test_conic_route(name):
    objective, constraints = {**MODELS, **REAL_MODELS}[name](
        INSTRUMENTS["cosine"], cp.Variable(SHAPE)
    )
    check(objective, constraints, solver="ECOS")


def test_real_and_imaginary_parts():
    A, z = INSTRUMENTS["fourier"], cp.Variable(SHAPE, complex=True)
    objective = cp.sum_squares(A @ cp.conj(z) - measure(A)) + cp.norm1(cp.imag(z)) + sr.tv(z) / 9
    check(objective, [cp.real(z) >= 0.05])


def test_real_and_complex_variables_together():
    A, x, e = (
        INSTRUMENTS["fourier"],
        cp.Variable(SHAPE, nonneg=True),
        cp.Variable(SHAPE, complex=True),
    )
    check(sr.tv(x) + 2 * cp.norm1(e), [cp.norm(A @ (x + e) - measure(A)) <= 0.3])


def test_fortran_reshape_of_a_flat_variable():
    A, v = INSTRUMENTS["cosine"], cp.Variable(48)
    image = cp.reshape(v, SHAPE, order="F")
    check(cp.sum_squares(A @ image - measure(A)) + 0.1 * cp.tv(image), [])


def test_maximize_keeps_constants_and_the_sign_of_duals():
    x, c = cp.Variable(3), np.array([3.0, 0.0, -4.0])
    ball = cp.norm(x) <= 2
    problem = cp.Problem(cp.Maximize(c @ x + 7), [ball])
    assert problem.solve(method="sparse_recover", tol=1e-8) == pytest.approx(17)
    assert ball.dual_value == pytest.approx(5, rel=1e-4)
    assert problem.solver_stats.solver_name == "sparse_recover"


def test_bounds_on_a_variable_hold_exactly_and_zeros_are_exact():
    A, upper = INSTRUMENTS["blur"], cp.Parameter(value=0.3)
    x = cp.Variable(SHAPE, bounds=[-0.01, upper])
    objective = cp.sum_squares(A @ x - measure(A)) + 0.3 * cp.norm1(x) + 0.01 * sr.tv(x)
    sr.solve(cp.Problem(cp.Minimize(objective), [x[:, 0] >= 0.2]))
    assert x.value.min() >= -0.01
    assert x.value.max() == 0.3
    assert x.value[:, 0].min() == 0.2
    assert (x.value == 0).sum() > 10


@pytest.mark.parametrize("solver", ["auto", "matrix-free", "SCS", "ECOS"])
def test_known_answers_by_hand(solver):
    x = cp.Variable(2)
    objective = cp.sum_squares(x - [0, 6]) / 2 + cp.abs(x[1] - x[0]) + cp.norm1(x) / 2
    result = sr.solve(cp.Problem(cp.Minimize(objective)), solver=solver, tol=1e-8)
    np.testing.assert_allclose(result.x, [0.5, 4.5], atol=1e-3)
    assert result.value == pytest.approx(7.75, rel=1e-8)

    X = cp.Variable((2, 3))
    picked = sr.operator(pylops.Restriction(6, [1]), dims=(2, 3)) @ X
    problem = cp.Problem(cp.Minimize(cp.norm1(picked)), [np.arange(1, 7).reshape(2, 3) == X])
    assert sr.solve(problem, solver=solver, tol=1e-8).value == pytest.approx(2)


@pytest.mark.parametrize("image", [[[0, 0], [0, 1]], [[0, 1, 0]]])
def test_tv_counts_every_corner(image):
    assert sr.tv(image).value == 2


MATRIX, DATA = random_array((12, 6)), random_array(12, seed=1)


def misfit(x):
    return cp.sum_squares(MATRIX @ x - DATA)


@pytest.mark.parametrize(
    "model",
    [
        lambda x: (cp.sum(x), x >= 0),
        lambda x: (cp.norm(x), x >= 1),
        lambda x: (misfit(x) + 1e3 * cp.sum(x), x >= 0),
        lambda x: (np.arange(1.0, 7) @ x, cp.abs(x) <= 1),
    ],
)
def test_duals_are_right_where_the_answer_sits_on_its_bounds(model):
    objective, constraint = model(cp.Variable(6))
    problem = cp.Problem(cp.Minimize(objective), [constraint])
    sr.solve(problem, tol=TOL)
    ours = constraint.dual_value
    conic_optimum(problem)
    assert ours == pytest.approx(constraint.dual_value, rel=2e-3)


def through_cosines(x):
    K = sr.Cosine(6)
    B = sr.operator(MATRIX) @ K.H
    return cp.norm1(x), [cp.abs(K.H @ (B.H @ (B @ (K @ x) - DATA))) <= 0.7]


OPEN = np.array([np.inf, -1] * 3)
NO_WEIGHT = cp.Parameter(nonneg=True, value=0)
AWKWARD = {
    "bounds that meet": lambda x: (misfit(x), [x + 0.1 <= 0.3, x >= 0.2]),
    "a radius that rounds": lambda x: (misfit(x - 1), [cp.norm(x - 1) + 0.1 + 0.2 <= 0.3]),
    "no weight on a log": lambda x: (cp.sum_squares(x + 1) - NO_WEIGHT * cp.sum(cp.log(x)), []),
    "held-out counts": lambda x: (cp.sum_squares(x + 1) + np.arange(6.0) @ cp.kl_div(1, x), []),
    "a complex identity": lambda x: (misfit(x), [cp.abs((1 + 0j) * x) <= 0.01]),
    "a cancelled transform": through_cosines,
    "a scaled open bound": lambda x: (misfit(x), [2 * (x - OPEN) <= 0]),
    "a sliced open bound": lambda x: (misfit(x), [cp.hstack([(x - OPEN)[:4], x[5:]]) <= 0]),
}


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_spellings(name):
    objective, constraints = AWKWARD[name](x := cp.Variable(6))
    problem = cp.Problem(cp.Minimize(objective), constraints)
    result = sr.solve(problem, solver="matrix-free", tol=TOL)
    assert result.status == "optimal"
    assert x.value.dtype == float
    assert result.value == pytest.approx(problem.solve("CLARABEL"), rel=1e-5)


def test_a_sum_of_logarithms_near_zero_is_still_within_tol():
    x = cp.Variable(8)
    result = sr.solve(cp.Problem(cp.Maximize(cp.sum(cp.log(x))), [cp.sum(x) <= 8.1]))
    assert result.value == pytest.approx(8 * np.log(8.1 / 8), rel=1e-4)


def test_a_quantile_loss_with_a_linear_part_ignores_the_level_of_the_data():
    def value(level):
        x = cp.Variable(40)
        r = sr.blocks(40) + np.random.default_rng(0).standard_normal(40) + level - x
        return sr.solve(cp.Problem(cp.Minimize(cp.sum(0.5 * cp.abs(r) + 0.3 * r) + cp.tv(x)))).value

    assert value(1e6) == pytest.approx(value(0), rel=2e-4)


@pytest.mark.filterwarnings("ignore::RuntimeWarning:cvxpy")
@pytest.mark.parametrize("first", [0, 4])
def test_counts_that_are_mostly_or_wholly_zero(first):
    counts, x = np.r_[first, np.zeros(5)], cp.Variable(6, nonneg=True)
    by_logs = cp.Problem(cp.Minimize(cp.sum(x) - counts @ cp.log(x) + sr.tv(x)))
    by_divergence = cp.Problem(cp.Minimize(cp.sum(cp.kl_div(counts, x)) + sr.tv(x)))
    for problem in by_logs, by_divergence:
        result = sr.solve(problem, warm_start=False)
        assert result.x == pytest.approx(counts / 2, abs=0.05)
        assert problem.value == result.value


def test_slope_on_an_identity_has_its_closed_form_and_exact_zeros():
    x = cp.Variable(4)
    objective = cp.sum_squares(x - [8, -6, 0.5, 7.5]) / 2 + cp.dotsort(cp.abs(x), [1, 2, 3, 4])
    result = sr.solve(cp.Problem(cp.Minimize(objective)), solver="matrix-free", tol=1e-9)
    assert result.x == pytest.approx([4.25, -4, 0, 4.25], abs=1e-4)
    assert result.x[2] == 0


def test_tv_along_some_axes_is_the_sum_over_the_slices():
    film = random_array((5, 3, 4))
    each = sum(sr.tv(film[:, frame]).value for frame in range(3))
    assert sr.tv(film, axes=(2, 0)).value == pytest.approx(each)


@pytest.mark.parametrize("shape", [(5, 5), (5,)])
@pytest.mark.parametrize("product", [lambda M, x: x @ M, lambda M, x: M @ x])
def test_a_matrix_multiplies_each_slice_of_a_volume(product, shape):
    x = cp.Variable((3, 5, 5))
    seen = product(random_array(shape), x)
    check(cp.sum_squares(seen - random_array(seen.shape, seed=1)) + sr.tv(x, axes=(0, 1)), [])
