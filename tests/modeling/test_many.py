import multiprocessing
import os
import pickle
import signal
import warnings
from concurrent.futures import (
    BrokenExecutor,
    Executor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
)

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import scipy.sparse.linalg

import sparse_recover as sr
from sparse_recover.mapping import map_over
from sparse_recover.sklearn import DantzigSelectorCV
from tests.workers import Recorded, crash_once, fail_oddly_at_zero

SIGNALS = np.random.default_rng(0).standard_normal((12, 16))
C = sr.Cosine(16)


class Inline(Executor):
    """A kind of executor that the library does not know."""

    def submit(self, function, *arguments):
        future = Future()
        try:
            future.set_result(function(*arguments))
        except ValueError as error:
            future.set_exception(error)
        return future


@pytest.fixture(scope="module")
def processes():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        yield pool


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture(params=["here", "unknown", "threads", "processes", "client"])
def executor(request):
    if request.param in ("processes", "client"):
        yield request.getfixturevalue(request.param)
        return
    with ThreadPoolExecutor(3) as threads:
        yield {"here": None, "unknown": Inline(), "threads": threads}[request.param]


def lasso(A=C):
    x, y, lam = cp.Variable(16), cp.Parameter(16, name="y"), cp.Parameter(nonneg=True, value=0.5)
    return cp.Problem(cp.Minimize(cp.sum_squares(A @ x - y) / 2 + lam * cp.norm1(x))), y, lam


def shrunk(signal, lam=0.5):
    return pytest.approx(sr.soft_threshold(C.H @ signal, lam), abs=1e-4)


def test_results_come_in_order_and_leave_the_problem_alone(executor):
    problem, y, lam = lasso()
    lams = np.linspace(0.1, 1, len(SIGNALS))
    results = sr.solve_many(problem, {y: SIGNALS, lam: lams}, executor, tol=1e-10)
    assert [r.x for r in results] == list(map(shrunk, SIGNALS, lams, strict=True))
    assert [r.problem.value for r in results] == pytest.approx([r.value for r in results])
    assert (y.value, lam.value, problem.status, problem.variables()[0].value) == (
        None,
        0.5,
        None,
        None,
    )


def test_a_failed_problem_does_not_lose_the_others(executor):
    problem, y, _ = lasso()
    signals = [SIGNALS[0], np.full(16, np.nan), SIGNALS[2], [1, 2]]
    with pytest.warns(sr.NotOptimalWarning, match=r"2 of 4 .* \[1, 3\]"):
        results = sr.solve_many(problem, {y: signals}, executor, tol=1e-10)
    assert [r.status for r in results] == ["optimal", "solver_error"] * 2
    assert results[2].x == shrunk(SIGNALS[2])
    assert "value of y has shape (2,)" in results[3].message


def test_copies_hold_every_variable_and_dual_and_one_warning_covers_the_batch(executor):
    a, b, total = cp.Variable(name="a"), cp.Variable(name="b"), cp.Parameter()
    problem = cp.Problem(cp.Minimize(cp.exp(a) + cp.exp(b)), [a + b >= total, a <= 2, b <= 2])
    total.value = 0
    problem.solve()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", sr.NotOptimalWarning)
        first, second, third = sr.solve_many(problem, {total: [-2, 2, 5]}, executor)
    assert [warning.category for warning in caught] == [sr.NotOptimalWarning]
    assert first.problem.var_dict["b"].value == pytest.approx(-1, abs=1e-3)
    assert second.problem.constraints[0].dual_value == pytest.approx(np.e, rel=1e-3)
    assert third.status == third.problem.status == "infeasible"


@pytest.mark.parametrize("kind", ["processes", "client"])
def test_the_operator_goes_to_each_worker_once(kind, request, tmp_path):
    pool = request.getfixturevalue(kind)
    problem, y, _ = lasso(sr.operator(Recorded(C, tmp_path)))
    results = sr.solve_many(
        problem, {y: SIGNALS}, pool.get_executor() if kind == "client" else pool
    )
    assert {r.status for r in results} == {"optimal"}
    arrivals = [int(path.name.split()[0]) for path in tmp_path.iterdir()]
    assert 1 <= len(arrivals) == len(set(arrivals)) <= 2
    assert os.getpid() not in arrivals


def noisy_regression():
    rng = np.random.default_rng(1)
    A = rng.standard_normal((40, 70))
    return A, A[:, :4].sum(axis=1) + 0.3 * rng.standard_normal(40)


@pytest.mark.parametrize("wrap", [np.array, scipy.sparse.linalg.aslinearoperator])
def test_cross_validation_chooses_the_same_weight_on_any_executor(executor, wrap):
    A, y = noisy_regression()
    here, there = (sr.lasso(wrap(A), y, select="cv", executor=e) for e in (None, executor))
    assert there.status == "optimal"
    assert there.chosen["lam"] == pytest.approx(here.chosen["lam"], rel=0.05)


def test_an_estimators_folds_run_on_any_executor(executor):
    here, there = (DantzigSelectorCV().fit(*noisy_regression(), None, e) for e in (None, executor))
    np.testing.assert_allclose(there.mse_path_, here.mse_path_)


def test_cross_validation_sends_its_operator_to_each_worker_once(processes, tmp_path):
    A = Recorded(sr.Cosine(64, sr.uniform_mask(64, 0.7)), tmp_path)
    sr.lasso(A, A @ (np.arange(64) < 4) + 0.05, select="cv", executor=processes)
    arrivals = [int(path.name.split()[0]) for path in tmp_path.iterdir()]
    assert 1 <= len(arrivals) == len(set(arrivals)) <= 2


def test_a_search_on_workers_warns_of_its_time_limit(processes):
    with pytest.warns(sr.NotOptimalWarning, match="time limit"):
        sr.lasso(*noisy_regression(), select="cv", executor=processes, time_limit=1e-4)


def test_a_killed_dask_workers_tasks_are_rerun(client, tmp_path):
    problem, y, _ = lasso()
    crash = crash_once(tmp_path / "crashed")
    results = sr.solve_many(problem, {y: SIGNALS}, client, tol=1e-10, callback=crash)
    assert (tmp_path / "crashed").exists()
    assert [r.x for r in results] == list(map(shrunk, SIGNALS))


def test_threads_need_no_pickling_and_processes_say_that_they_do(processes):
    A = scipy.sparse.linalg.LinearOperator((16, 16), lambda x: C @ x, lambda y: C.H @ y)
    problem, y, _ = lasso(sr.operator(A))
    with ThreadPoolExecutor(2) as threads:
        assert sr.solve_many(problem, {y: SIGNALS}, threads, tol=1e-10)[5].x == shrunk(SIGNALS[5])
    with pytest.raises(TypeError, match="work that pickles"):
        sr.solve_many(problem, {y: SIGNALS}, processes)


def test_ctrl_c_keeps_what_is_finished():
    problem, y, _ = lasso()

    def interrupt(so_far):
        if np.array_equal(so_far.problem.param_dict["y"].value, SIGNALS[2]):
            signal.raise_signal(signal.SIGINT)

    with pytest.warns(sr.NotOptimalWarning, match="Interrupted"):
        results = sr.solve_many(problem, {y: SIGNALS[:4]}, callback=interrupt)
    assert [r.status for r in results] == ["optimal"] * 2 + ["user_limit"] * 2


@pytest.mark.parametrize("convert", [pd.DataFrame, iter, np.ndarray.tolist, lambda a: a[..., None]])
def test_kinds_of_sequence(convert):
    problem, y, _ = lasso()
    results = sr.solve_many(problem, {y: convert(SIGNALS[:2])}, tol=1e-10)
    assert [r.x for r in results] == list(map(shrunk, SIGNALS[:2]))
    assert sr.solve_many(problem, {y: []}) == []


def test_progress_counts_problems(capsys):
    problem, y, _ = lasso()
    sr.solve_many(problem, {y: SIGNALS[:3]}, progress=True)
    assert "3/3" in capsys.readouterr().err


def test_faults_of_the_whole_batch_are_raised():
    problem, y, lam = lasso()
    for values, options, words in [
        ({y: SIGNALS, lam: [1]}, {}, "as many values"),
        ({cp.Parameter(): [1]}, {}, "Parameters of this problem"),
        ({lam: 1.0}, {}, "a sequence"),
        ({y: SIGNALS.T}, {}, "has shape"),
        ({y: SIGNALS}, {"tol": -1}, "tol must be"),
        ({y: SIGNALS}, {"executor": 2}, "executor must be"),
    ]:
        with pytest.raises((TypeError, ValueError), match=words):
            sr.solve_many(problem, values, **options)


def test_mapping_raises_the_first_error_unless_told_to_keep_going(executor):
    with pytest.raises(ValueError, match="invalid literal"):
        map_over(int, ["1", "x"], executor)
    assert map_over(int, ["x", "2"], executor, keep_going=True)[1] == 2


@pytest.mark.parametrize(
    "cone", [lambda t, r: cp.SOC(t[0], r), lambda t, r: cp.ExpCone(r, 1 + 0 * t, t)]
)
def test_cones_have_the_duals_of_a_single_solve(cone):
    x, t, y = cp.Variable(), cp.Variable(2, bounds=[0, 9]), cp.Parameter(2, value=[1.0, 2.0])
    problem = cp.Problem(cp.Minimize(cp.sum(t) + cp.square(x)), [cone(t, x - y)])
    (copy,) = sr.solve_many(problem, {y: [y.value]})
    single = pickle.loads(pickle.dumps(sr.solve(problem)))
    duals = (np.hstack(r.problem.constraints[0].dual_value) for r in (copy, single))
    np.testing.assert_allclose(*duals, atol=1e-6)


def refilled(rows):
    buffer = np.empty_like(rows[0])
    for buffer[:] in rows:
        yield buffer


def test_a_reused_buffer_in_single_precision():
    problem, y, _ = lasso()
    results = sr.solve_many(problem, {y: refilled(SIGNALS[:3].astype(np.float32))})
    assert results[0].x.dtype == np.float32
    assert [result.x for result in results] == list(map(shrunk, SIGNALS[:3]))
    with pytest.raises(ValueError, match="a sequence"):
        sr.solve_many(problem, {y: dict(enumerate(SIGNALS))})


def test_an_error_that_does_not_unpickle_leaves_the_pool_whole(processes):
    odd, *others = map_over(fail_oddly_at_zero, range(6), processes, keep_going=True)
    assert "OddError: 1 2" in str(odd)
    assert others == [1, 2, 3, 4, 5]


def test_a_pool_that_breaks_during_submission_keeps_what_it_finished():
    class Breaking(Inline):
        def submit(self, function, *arguments):
            if arguments[-1] > 1:
                raise BrokenExecutor
            return super().submit(function, *arguments)

    *done, lost = map_over(abs, range(3), Breaking(), keep_going=True)
    assert done == [0, 1]
    assert isinstance(lost, BrokenExecutor)
