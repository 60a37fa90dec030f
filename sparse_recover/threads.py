"""The one pool of threads, which runs parts of kernels.

Kernels are serial and release the GIL. Numba's own parallel layers are avoided: without
TBB they are either not thread-safe or not fork-safe, and they compile slowly.
"""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from numbers import Real
from typing import Any

import numba
from threadpoolctl import ThreadpoolController

# Waking a thread takes as long as a pass over this many numbers.
_LEAST_WORK_PER_THREAD = 400_000

_threads: int = numba.config.NUMBA_NUM_THREADS
_in_task = ContextVar("in_task", default=False)
_blas_lock = threading.Lock()


def set_threads(count: int) -> None:
    """Use at most `count` threads in FFTs, kernels and BLAS. The default is NUMBA_NUM_THREADS."""
    global _threads
    if not isinstance(count, Real) or count % 1 or count < 1:
        raise ValueError(f"count must be a positive integer, got {count!r}.")
    _threads = int(count)
    _pool.cache_clear()
    _blas().limit(limits=_threads)


def threads_for(work: float) -> int:
    """How many threads pay off on `work`, counted in numbers passed over."""
    return 1 if _in_task.get() else max(1, min(_threads, int(work // _LEAST_WORK_PER_THREAD)))


def run_split(task: Callable[..., Any], count: int, work: float, *args: Any) -> list[Any]:
    """Call `task(start, stop, *args)` on ranges that cover `range(count)`; list the results.

    Whatever a task itself splits runs on the task's own thread.
    """
    if work < 2 * _LEAST_WORK_PER_THREAD or (parts := min(threads_for(work), count)) <= 1:
        return [task(0, count, *args)]
    edges = [count * part // parts for part in range(parts + 1)]

    def run(part: int) -> Any:
        token = _in_task.set(True)
        try:
            return task(edges[part], edges[part + 1], *args)
        finally:
            _in_task.reset(token)

    others = [_pool().submit(run, part) for part in range(1, parts)]
    return [run(0), *(other.result() for other in others)]


@contextmanager
def if_free(lock: threading.Lock) -> Iterator[bool]:
    """Hold `lock` if nobody does, and say whether: only its holder may change a global setting."""
    is_ours = lock.acquire(blocking=False)
    try:
        yield is_ours
    finally:
        if is_ours:
            lock.release()


@contextmanager
def serial_blas() -> Iterator[None]:
    """BLAS's threads spin for a tenth of a second after even a small call, which starves ours."""
    with if_free(_blas_lock) as is_ours, _blas().limit(limits=1) if is_ours else nullcontext():
        yield


def with_serial_blas(steps: Iterator[Any]) -> Iterator[Any]:
    """`steps`, each taken with BLAS on one thread."""
    while True:
        with serial_blas():
            step = next(steps, steps)
        if step is steps:
            return
        yield step


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(1, _threads - 1), thread_name_prefix="sparse_recover")


if os.name == "posix":
    # A forked child inherits the pool but not its threads.
    os.register_at_fork(after_in_child=_pool.cache_clear)
