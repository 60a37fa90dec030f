import pytest
import threadpoolctl

import sparse_recover as sr
from sparse_recover import threads


def blas_threads():
    pools = threadpoolctl.threadpool_info()
    return {pool["num_threads"] for pool in pools if pool["user_api"] == "blas"}


@pytest.fixture
def two_threads(monkeypatch):
    monkeypatch.setattr(threads, "_threads", threads._threads)
    with threadpoolctl.threadpool_limits():
        sr.set_threads(2)
        yield


@pytest.mark.usefixtures("two_threads")
def test_a_task_that_splits_again_stays_on_its_thread():
    def task(start, stop):
        return threads.run_split(lambda a, b: (start + a, start + b), stop - start, 1e9)

    assert threads.run_split(task, 10, 1e9) == [[(0, 5)], [(5, 10)]]


@pytest.mark.usefixtures("two_threads")
def test_blas_is_serial_within_steps_and_restored_between_them():
    steps = threads.with_serial_blas(blas_threads() for _ in range(2))
    assert [(within == {1}, 2 in blas_threads()) for within in steps] == [(True, True)] * 2
