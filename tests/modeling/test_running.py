"""Limits, progress, warm starts, threads and handing over."""

import concurrent.futures
import multiprocessing
import sys

import cvxpy as cp
import ecos
import numpy as np
import pylops
import pytest
import scs

import sparse_recover as sr
from tests.dense import random_array
from tests.plans import solve_short


def deblurring(side=64):
    A, x = sr.Blur((side, side), np.ones((5, 5)) / 25), cp.Variable((side, side))
    y = A @ sr.shepp_logan(side) + 0.01 * random_array((side, side))
    return cp.Problem(cp.Minimize(cp.sum_squares(A @ x - y) + 0.01 * sr.tv(x)))


def solved_value(side):
    return sr.solve(deblurring(side)).value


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


def test_a_slow_sparse_model_of_middling_size_is_handed_over():
    y, x = np.sin(np.arange(2000) / 100) + 0.1 * random_array(2000), cp.Variable(2000)
    cost = cp.sum_squares(cp.pos(x - y)) + 0.01 * cp.sum_squares(cp.neg(x - y))
    problem = cp.Problem(cp.Minimize(cost + 1e3 * cp.norm(cp.diff(x, 2))))
    result = sr.solve(problem, max_iter=2500)
    assert result.status == "optimal"
    assert result.value == pytest.approx(problem.solve("CLARABEL"), rel=1e-4)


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
