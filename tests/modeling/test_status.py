"""Statuses, limits and refusals."""

import concurrent.futures
import multiprocessing
import sys

import cvxpy as cp
import ecos
import numpy as np
import pylops
import pytest
import scipy.optimize
import scipy.sparse.linalg
import scs

import sparse_recover as sr
from tests import random_images
from tests.dense import random_array
from tests.random_models import judge


def products_only(matrix):
    return sr.operator(scipy.sparse.linalg.aslinearoperator(np.array(matrix, float)))


def solve_short(problem, **options):
    with pytest.warns(sr.NotOptimalWarning) as caught:
        result = sr.solve(problem, **options)
    assert result.message in str(caught[0].message)
    assert problem.status == result.status
    return result


def deblurring(side=64):
    A, x = sr.Blur((side, side), np.ones((5, 5)) / 25), cp.Variable((side, side))
    y = A @ sr.shepp_logan(side) + 0.01 * random_array((side, side))
    return cp.Problem(cp.Minimize(cp.sum_squares(A @ x - y) + 0.01 * sr.tv(x)))


def solved_value(side):
    return sr.solve(deblurring(side)).value


# In the last two, the data see a constant only through rounding, or unlike their rough fit.
@pytest.mark.parametrize("seed", [*range(60), 13993, 15337])
def test_random_model_keeps_the_promise(seed):
    verdict = judge(seed)
    if verdict is None:
        pytest.skip("the conic reference is itself inaccurate")
    assert verdict.is_optimal, verdict.description
    assert not verdict.breaks_promise, verdict.description


# In the last three, eigenvalues cluster, or only a slack or a shared term holds the level.
@pytest.mark.parametrize("seed", [*range(60, 76), 470, 898, 1565])
def test_random_low_rank_or_huber_tv_model_keeps_the_promise(seed):
    verdict = judge(seed, penalty="huber tv" if seed % 2 else "nuclear")
    assert verdict is None or (verdict.is_optimal and not verdict.breaks_promise)


# The last is a strong blur under a tight ball, whose iterate drifts for thousands of steps.
@pytest.mark.parametrize("seed", [*range(6), 1677])
def test_random_image_keeps_the_promise(seed):
    verdict = random_images.judge(seed)
    assert verdict.is_optimal, verdict.description
    assert not verdict.breaks_promise, verdict.description


@pytest.mark.parametrize("seed", [1, 5, 15, 21, 26, 34, 48, 54])
def test_random_robust_fit_keeps_the_promise(seed):
    verdict = random_images.judge_robust(seed)
    assert verdict.result.iterations < 500, verdict.description
    assert not verdict.breaks_promise, verdict.description


@pytest.mark.parametrize("wrap", [sr.operator, products_only])
def test_nearly_feasible_point_is_not_the_answer(wrap):
    x = cp.Variable(2)
    problem = cp.Problem(cp.Minimize(cp.norm1(x)), [wrap(np.diag([1, 1e-6])) @ x == [1, 5e-6]])
    np.testing.assert_allclose(sr.solve(problem).x, [1, 5], rtol=1e-3)


@pytest.mark.parametrize("solver", ["auto", "matrix-free", "SCS", "ECOS"])
@pytest.mark.parametrize("wrap", [sr.operator, products_only])
def test_inconsistent_data_give_the_least_residual(wrap, solver):
    x = cp.Variable(2)
    problem = cp.Problem(cp.Minimize(cp.norm1(x)), [wrap(np.ones((2, 2))) @ x == [1, 2]])
    result = solve_short(problem, solver=solver)
    assert (result.status, result.value, result.x, x.value) == ("infeasible", np.inf, None, None)
    assert "0.7071" in result.message


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
@pytest.mark.parametrize(
    "contradiction",
    [
        lambda x, s: [x >= s, x <= 0.5 * s],
        lambda x, s: [cp.norm(x) <= -s],
        lambda x, s: [x >= 0, cp.sum(x) == -s],
        lambda x, s: [cp.norm1(x) <= s, cp.norm(sr.Cosine(5) @ x - s) <= s],
        lambda x, s: [cp.abs(sr.Wavelet(5, "haar") @ x) <= s, x >= 3 * s],
    ],
)
def test_contradictions_are_infeasible(contradiction, unit):
    x = cp.Variable(5)
    result = solve_short(cp.Problem(cp.Minimize(sr.tv(x)), contradiction(x, unit)))
    assert result.status == "infeasible"
    assert result.iterations < 2000


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
@pytest.mark.parametrize(
    "model",
    [
        lambda x, s: (cp.sum(x), []),
        lambda x, s: (cp.norm1(x) + 2 * x[0], [x <= s]),
        lambda x, s: (sr.tv(x) - cp.sum(x), [x >= 0]),
        lambda x, s: (cp.sum_squares(x[1:] - s) / s + x[0], []),
    ],
)
def test_descent_without_end_is_unbounded(model, unit):
    objective, constraints = model(cp.Variable(5), unit)
    result = solve_short(cp.Problem(cp.Minimize(objective), constraints))
    assert (result.status, result.value) == ("unbounded", -np.inf)
    assert result.iterations < 2000


@pytest.mark.parametrize("A", [sr.Cosine(8, np.arange(8) < 3), 0 * sr.Cosine(8), np.zeros((3, 8))])
@pytest.mark.parametrize("level", [0, 1])
def test_zero_data_and_zero_operators_end_cleanly(A, level):
    x, y = cp.Variable(8), np.full(A.shape[0], level)
    for penalty in (cp.norm1(x), sr.tv(x), 0):
        result = sr.solve(cp.Problem(cp.Minimize(cp.sum_squares(A @ x - y) + 9 * penalty)))
        assert result.status == "optimal"
        assert result.value <= y @ y + 1e-12


def test_an_optimum_of_zero_ends_cleanly():
    A, x = sr.Fourier((80, 80), sr.uniform_mask((80, 80), 0.2)), cp.Variable((80, 80))
    result = sr.solve(cp.Problem(cp.Minimize(sr.tv(x)), [A @ x == A @ np.full((80, 80), 3)]))
    np.testing.assert_allclose(result.x, 3)


def interrupt(_):
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    "limit",
    [
        {"max_iter": 3},
        {"time_limit": 0},
        {"callback": lambda r: r.iterations > 9},
        {"callback": interrupt},
    ],
)
def test_a_limit_leaves_the_latest_iterate(limit):
    problem = deblurring()
    result = solve_short(problem, **limit)
    assert result.status == "user_limit"
    assert result.iterations < 25
    np.testing.assert_array_equal(result.x, problem.variables()[0].value)
    assert result.value == pytest.approx(result.history[-1].value)


def test_progress_shows_only_when_asked_or_watched(capsys, monkeypatch):
    monkeypatch.setattr("sparse_recover.solvers.driving.progress._QUIET_SECONDS", 0)
    sr.solve(deblurring())
    assert capsys.readouterr() == ("", "")
    sr.solve(deblurring(), progress=True)
    assert "sparse_recover" in capsys.readouterr().err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    sr.solve(deblurring())
    assert "sparse_recover" in capsys.readouterr().err


def test_parameters_are_resolved_warm_and_without_probing_again():
    products = []

    def blur(x):
        products.append(1)
        return np.convolve(x, [0.25, 0.5, 0.25], "same")

    A = sr.operator(pylops.FunctionOperator(blur, blur, 400))
    x, y, lam = cp.Variable(400), cp.Parameter(400), cp.Parameter(nonneg=True, value=0.5)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(A @ x - y) + lam * sr.tv(x)))
    y.value = sr.blocks(400) + 0.1 * random_array(400)
    sr.solve(problem)
    cold = len(products)
    lam.value, y.value = 0.502, 1.001 * y.value
    warm = sr.solve(problem)
    assert len(products) - cold < 0.7 * cold
    assert warm.value == pytest.approx(problem.solve("CLARABEL"), rel=1e-4)


def test_a_parameter_written_in_place_is_read_afresh():
    matrix, x = random_array((6, 4), complex=True), cp.Variable(4, complex=True)
    A = cp.Parameter((6, 4), complex=True, value=matrix)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(A @ x - 1)))
    first = sr.solve(problem, tol=1e-10).x
    matrix *= 2
    A.value = matrix
    np.testing.assert_allclose(sr.solve(problem, tol=1e-10).x, first / 2, rtol=1e-4)


def test_threads_and_forked_workers_agree_with_a_plain_solve():
    sides = [40, 330, 330]
    expected = [solved_value(side) for side in sides]
    with concurrent.futures.ThreadPoolExecutor(3) as threads:
        assert list(threads.map(solved_value, sides)) == pytest.approx(expected)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(solved_value, [330]).get(120) == pytest.approx(expected[1])


@pytest.mark.parametrize("order", [2, 1, "inf"])
def test_operator_norms_are_refused(order):
    X = cp.Variable((3, 4))
    with pytest.raises(ValueError, match=r'cp.norm\(R, "fro"\).*problem.solve\(\)'):
        sr.solve(cp.Problem(cp.Minimize(cp.sum(cp.exp(X))), [cp.norm(X - 1, order) <= 1]))


@pytest.mark.parametrize("shape", [(4, 1), (1, 4)])
@pytest.mark.parametrize("order", [2, 1, "inf"])
def test_norms_of_one_row_or_column_keep_their_meaning(shape, order):
    X = cp.Variable(shape)
    problem = cp.Problem(cp.Minimize(cp.norm(X, order) + cp.sum_squares(X - random_array(shape))))
    value = sr.solve(problem, solver="matrix-free").value
    assert value == pytest.approx(problem.solve("CLARABEL"), rel=1e-4)


@pytest.mark.parametrize(
    ("objective", "options", "error", "message"),
    [
        (lambda x: cp.norm1(x - np.nan), {}, ValueError, "NaN"),
        (lambda x: -cp.norm1(x), {}, cp.error.DCPError, "sign of each weight"),
        (lambda x: cp.norm1(x - cp.Parameter(name="b")), {}, cp.error.ParameterError, "b has no"),
        (cp.norm1, {"tol": 0}, ValueError, "tol must be"),
        (cp.norm1, {"max_iter": 0.5}, ValueError, "max_iter must be"),
        (cp.norm1, {"solver": "fista"}, ValueError, "solver must be"),
    ],
)
def test_bad_models_and_options_are_named(objective, options, error, message):
    with pytest.raises(error, match=message):
        sr.solve(cp.Problem(cp.Minimize(objective(cp.Variable(3)))), **options)


@pytest.mark.parametrize("shape", [(150,), (10, 15)])
def test_a_level_in_the_data_does_not_loosen_a_hinge(shape):
    def build(level):
        x, y = cp.Variable(shape), level + np.random.default_rng(0).standard_normal(shape)
        return cp.Problem(cp.Minimize(cp.sum(cp.maximum(x - y, 3 * (y - x))) + sr.tv(x)))

    result = sr.solve(build(1e5))
    assert result.status == "optimal"
    assert result.value == pytest.approx(build(0).solve("CLARABEL"), rel=1e-4)


def test_a_hinge_that_reaches_zero_is_optimal():
    A, x = np.random.default_rng(0).standard_normal((20, 40)), cp.Variable(40)
    result = sr.solve(cp.Problem(cp.Minimize(cp.sum(cp.pos(1 - A @ x)))))
    assert result.status == "optimal"
    assert result.value <= 1e-9


@pytest.mark.parametrize(
    "bound",
    [
        lambda x: cp.Parameter(nonneg=True, value=0) * cp.norm1(x) <= 1,
        lambda x: cp.norm(x, "fro") <= np.inf,
        lambda x: cp.abs(x) <= np.inf,
    ],
)
def test_a_constraint_that_always_holds_is_idle(bound):
    x, y = cp.Variable((2, 3)), np.arange(6.0).reshape(2, 3)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(x - y) + cp.sum_squares(x)), [bound(x)])
    assert sr.solve(problem, tol=1e-10).x == pytest.approx(y / 2, abs=1e-4)
    assert not np.any(problem.constraints[0].dual_value)


def test_no_weight_can_meet_a_negative_bound():
    x, weight = cp.Variable(3), cp.Parameter(nonneg=True, value=0)
    with pytest.warns(sr.NotOptimalWarning):
        result = sr.solve(cp.Problem(cp.Minimize(cp.norm1(x)), [weight * cp.norm1(x) <= -1]))
    assert result.status == "infeasible"


@pytest.mark.parametrize("size", [cp.abs, lambda x: cp.norm(x, axis=0)])
@pytest.mark.parametrize("turn", [1, 1j])
def test_an_infinite_bound_leaves_its_entry_free(size, turn):
    x, y = cp.Variable((2, 3), complex=turn == 1j), np.array([[3.0, 3, 3], [0, 0, 0]])
    bound = size(x) <= np.array([0.5, np.inf, 0.2])
    result = sr.solve(cp.Problem(cp.Minimize(cp.sum_squares(x - turn * y)), [bound]), tol=1e-8)
    assert result.x[0] / turn == pytest.approx([0.5, 3, 0.2], abs=1e-3)
    assert np.atleast_2d(bound.dual_value)[0] == pytest.approx([5, 0, 5.6], abs=1e-2)


@pytest.mark.parametrize(
    "call",
    [
        lambda A, y: sr.tv_denoise(A, lam=1).problem.solve(method="sparse_recover", time_limit=0),
        lambda A, y: sr.best_subset(A, y, k=2, method="omp"),
        lambda A, y: sr.tv_denoise(A, lam=1, max_iter=1),
    ],
)
def test_warnings_point_at_the_caller(call):
    A = np.random.default_rng(0).standard_normal((20, 40))
    with pytest.warns(sr.NotOptimalWarning) as caught:
        call(A, A[:, :9].sum(axis=1))
    assert [warning.filename for warning in caught] == [__file__]


OUT_OF_REACH = {
    "hinge": lambda x, far: (cp.sum(cp.pos(x - far)), []),
    "floor": lambda x, far: (cp.sum(cp.maximum(x, -far) - x), []),
    "ceiling": lambda x, far: (cp.sum(x - cp.minimum(far, x)), []),
    "no threshold": lambda x, far: (cp.sum(cp.pos(x - np.resize([far, np.inf], 90))), []),
    "box": lambda x, far: (0, [cp.abs(x) <= far**2, cp.sum(x) <= far]),
    "ball": lambda x, far: (0, [cp.norm(x - 1) <= far]),
}


@pytest.mark.parametrize("name", OUT_OF_REACH)
@pytest.mark.parametrize("far", [1e9, 1e12])
def test_a_term_out_of_reach_changes_nothing(name, far):
    A, y, x = random_array((40, 90)), random_array(40, seed=1), cp.Variable(90)
    lasso = cp.sum_squares(A @ x - y) / 2 + cp.norm1(x)
    penalty, constraints = OUT_OF_REACH[name](x, far)
    result = sr.solve(cp.Problem(cp.Minimize(lasso + penalty), constraints), solver="matrix-free")
    assert result.status == "optimal"
    assert lasso.value == pytest.approx(cp.Problem(cp.Minimize(lasso)).solve("CLARABEL"), rel=1e-4)


def test_a_faint_penalty_beside_a_hinge_that_reaches_zero():
    A, x = random_array((40, 90)), cp.Variable(90)
    result = sr.solve(cp.Problem(cp.Minimize(cp.sum(cp.pos(1 - A @ x)) + 1e-6 * cp.norm1(x))))
    hard_margin = cp.Problem(cp.Minimize(cp.norm1(x)), [A @ x >= 1]).solve("CLARABEL")
    assert result.status == "optimal"
    assert result.value == pytest.approx(1e-6 * hard_margin, rel=1e-4)


@pytest.mark.parametrize("pull", [lambda u: -1e-5 * u, lambda u: cp.square(1e-8 * u - 1)])
def test_a_far_bound_still_holds(pull):
    A, y, x = random_array((40, 15)), random_array(40, seed=1), cp.Variable(15)
    A[:, 0] = 0
    cost = cp.sum_squares(A @ x - y) + pull(x[0])
    result = sr.solve(cp.Problem(cp.Minimize(cost), [cp.abs(x) <= 1e7]))
    assert result.status == "optimal"
    assert result.x[0] == pytest.approx(1e7, rel=1e-2)
    assert result.x[0] <= 1e7


def test_a_far_threshold_does_not_set_the_intercept():
    A, y, x, b = random_array((40, 15)), random_array(40, seed=1), cp.Variable(15), cp.Variable()
    cost = cp.norm1(A @ x + b - y) + cp.norm1(x)
    result = sr.solve(cp.Problem(cp.Minimize(cost + cp.sum(cp.pos(A @ x + b - 1e12)))))
    assert result.status == "optimal"
    assert result.value == pytest.approx(cp.Problem(cp.Minimize(cost)).solve("CLARABEL"), rel=1e-4)


def test_a_slow_sparse_model_of_middling_size_is_handed_over():
    y, x = np.sin(np.arange(2000) / 100) + 0.1 * random_array(2000), cp.Variable(2000)
    cost = cp.sum_squares(cp.pos(x - y)) + 0.01 * cp.sum_squares(cp.neg(x - y))
    problem = cp.Problem(cp.Minimize(cost + 1e3 * cp.norm(cp.diff(x, 2))))
    result = sr.solve(problem, max_iter=2500)
    assert result.status == "optimal"
    assert result.value == pytest.approx(problem.solve("CLARABEL"), rel=1e-4)


SOFT_LIMITS = {
    "support": lambda x, outside: cp.norm1(cp.multiply(outside, x)),
    "slice": lambda x, outside: cp.norm1(x[outside > 0]),
    "sign": lambda x, outside: cp.sum(cp.neg(x)),
    "sign outside": lambda x, outside: cp.sum(cp.multiply(outside, cp.neg(x))),
}


@pytest.mark.parametrize("name", SOFT_LIMITS)
@pytest.mark.parametrize("weight", [50, 5000])
def test_a_heavy_weight_does_not_vouch_for_the_entries_that_it_leaves_free(name, weight):
    blur, outside = sr.Blur((16, 16), np.ones((3, 3)) / 9), np.ones((16, 16))
    outside[4:11, 4:11] = 0
    y, x = blur @ sr.shepp_logan(16) + 0.02 * random_array((16, 16)), cp.Variable((16, 16))
    cost = cp.sum_squares(blur @ x - y) + 0.01 * sr.tv(x) + weight * SOFT_LIMITS[name](x, outside)
    result = sr.solve(problem := cp.Problem(cp.Minimize(cost)), max_iter=1400)
    assert result.status == "optimal"
    assert result.value == pytest.approx(problem.solve("CLARABEL"), rel=1e-4)


def test_uneven_slopes_on_a_variable_give_exact_zeros():
    y, x = random_array(50), cp.Variable(50)
    cost = cp.sum_squares(x - y) / 2 + cp.sum(cp.scalene(x, 0.2, 0.7)) + 0.1 * cp.norm1(x)
    expected = np.maximum(y - 0.3, 0) + np.minimum(y + 0.8, 0)
    np.testing.assert_allclose(sr.solve(cp.Problem(cp.Minimize(cost))).x, expected, rtol=0.05)


def test_reweighting_by_a_tiny_epsilon_does_not_make_the_objective_rounding():
    truth = 3 * abs(random_array((24, 24))) * (random_array((24, 24), seed=1) > 1.3)
    blur, x = sr.Blur((24, 24), np.ones((3, 3)) / 9), cp.Variable((24, 24))
    fit = cp.sum_squares(blur @ x - blur @ truth - 0.05 * random_array((24, 24), seed=2))
    result = sr.solve(cp.Problem(cp.Minimize(fit + cp.norm1(x / (100 * truth + 1e-14)))))
    on_support = cp.Minimize(fit + cp.norm1(x / np.where(truth, 100 * truth, 1)))
    best = cp.Problem(on_support, [x[truth == 0] == 0]).solve("CLARABEL")
    assert result.status == "optimal"
    assert result.value == pytest.approx(best, rel=1e-4)


def test_heavy_weights_on_faint_data_do_not_hide_a_bright_object():
    blur, truth = sr.Blur((32, 32), np.outer([1, 2, 1], [1, 2, 1]) / 16), np.full((32, 32), 0.01)
    truth[:, 6:10] = 1e4
    mean, x = blur @ truth, cp.Variable((32, 32))
    sigma = np.sqrt(mean * (mean > 1) + 1e-5)
    fit = cp.sum_squares((blur @ x - mean - sigma * random_array((32, 32))) / sigma)
    problem = cp.Problem(cp.Minimize(fit + 1e-3 * sr.tv(x) + 1e4 * cp.sum_squares(cp.diff(x))))
    result = sr.solve(problem, tol=0.02)
    assert result.status == "optimal"
    assert result.value == pytest.approx(problem.solve("CLARABEL"), rel=0.02)


@pytest.mark.parametrize("slope", [0, 0.1, 1e-3])
def test_running_off_along_an_unseen_entry_does_not_hide_infeasibility(slope):
    A, x = sr.Mask(np.arange(20) % 3 > 0), cp.Variable(20)
    falling = -np.arange(1.0, A.shape[0] + 1)
    objective = slope * cp.sum(x) + 0.02 * cp.sum(cp.pos(x))
    constraints = [cp.norm(A @ x - falling) <= 1, cp.diff(x) >= 0]
    assert solve_short(cp.Problem(cp.Minimize(objective), constraints)).status == "infeasible"


@pytest.mark.parametrize("formulation", [sr.basis_pursuit, sr.tv_recover])
@pytest.mark.parametrize(
    "A", [sr.Blur((24, 24), np.ones((3, 3)) / 9), sr.Radon((24, 24), degrees=range(0, 180, 20))]
)
def test_a_ball_that_only_the_signs_put_out_of_reach_is_infeasible(A, formulation):
    y = A @ (sr.shepp_logan(24) - 0.03)
    least = scipy.optimize.nnls(A.todense(), y.ravel())[1]
    with pytest.warns(sr.NotOptimalWarning):
        result = formulation(A, y, epsilon=0.9 * least, nonneg=True, max_iter=1400)
    assert result.status == "infeasible"
    assert formulation(A, y, epsilon=1.1 * least, nonneg=True).status == "optimal"


def test_the_root_of_squares_is_refused_with_its_convex_spelling():
    x = cp.Variable((2, 5))
    with pytest.raises(cp.error.DCPError, match=r"cp\.norm"):
        sr.solve(cp.Problem(cp.Minimize(cp.sum(cp.sqrt(x[0] ** 2 + x[1] ** 2)))))


def test_an_objective_of_zero_is_optimal_whatever_is_left_free():
    B, x = sr.Blur((64, 64), np.outer(*[np.hanning(11)[1:-1] / 5] * 2)), cp.Variable((64, 64))
    near = cp.norm(B @ x - B @ np.pad(np.ones((20, 30)), [(22, 22), (17, 17)]), "fro") <= 4
    result = sr.solve(cp.Problem(cp.Minimize(cp.norm1(x[:2])), [near]))
    assert (result.status, result.value) == ("optimal", 0)


@pytest.mark.parametrize(
    ("library", "report"), [(scs, {"status_val": -5}), (ecos, {"exitFlag": -4})]
)
def test_ctrl_c_that_a_conic_solver_caught_is_raised_again(library, report, monkeypatch):
    monkeypatch.setattr(library, "solve", lambda *_, **__: {"info": report | {"status": ""}})
    with pytest.raises(KeyboardInterrupt):
        sr.solve(deblurring(8), solver=library.__name__)


def test_a_conic_solver_that_is_cut_short_does_not_replace_a_better_point(monkeypatch):
    monkeypatch.setattr("sparse_recover.modeling.handover._LEAST_PATIENCE", 60)
    monkeypatch.setattr(
        "sparse_recover.modeling.conic.accuracy_options", lambda *_: {"max_iter": 1}
    )
    x, y = cp.Variable(300), np.cumsum(random_array(300))
    objective = cp.norm(x - y) + 30 * cp.norm_inf(cp.diff(x, 2))
    problem = cp.Problem(cp.Minimize(objective), [cp.diff(x) <= 0.3])
    result = solve_short(problem, max_iter=61)
    before, cut_short, kept = result.history[-3:]
    assert kept.value == before.value != cut_short.value
    assert result.value == pytest.approx(kept.value)
