"""Map one task over many items on any executor, sending the task to each worker once."""

import os
import pickle
import sys
import tempfile
import threading
import uuid
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import (
    BrokenExecutor,
    Executor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
    as_completed,
)
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from sparse_recover.threads import set_threads

Task = Callable[[Any], Any]
Submit = Callable[[Any], Future[Any]]
# Each item's index, with a function that returns its result or raises its error.
Arrivals = Generator[tuple[int, Callable[[], Any]]]

# A worker keeps the task that it last unpickled.
_loaded: dict[str, Task] = {}
_loading = threading.Lock()


def map_over(
    task: Task,
    items: Sequence[Any],
    executor: Any = None,
    *,
    progress: bool | None = None,
    keep_going: bool = False,
) -> list[Any]:
    """`task(item)` for each item, in order.

    Args:
        executor: a `concurrent.futures.Executor` or a Dask `Client`; None runs them here.
        progress: show a bar. By default long runs do, on a terminal or in a notebook.
        keep_going: put an item's exception in its place instead of raising it. After Ctrl-C,
            the KeyboardInterrupt stands for every unfinished item.
    """
    from tqdm import tqdm

    show = True if progress is None and "ipykernel" in sys.modules else progress
    hide = None if show is None else not show
    results: dict[int, Any] = {}
    try:
        with _submitter(task, executor) as submit, closing(_arrivals(submit, task, items)) as come:
            style = {"disable": hide, "delay": 0 if progress else 1, "leave": bool(progress)}
            for index, fetch in tqdm(come, "sparse_recover", len(items), **style):
                try:
                    results[index] = fetch()
                except Exception as error:
                    if not keep_going:
                        raise
                    results[index] = error
    except KeyboardInterrupt as interrupt:
        if not keep_going:
            raise
        results = dict.fromkeys(range(len(items)), interrupt) | results
    return [results[index] for index in range(len(items))]


@contextmanager
def mapper(task: Task, executor: Any) -> Iterator[Callable[[Sequence[Any]], list[Any]]]:
    """A quiet `map_over` for several rounds of items, which all share one sending of the task."""
    with _submitter(task, executor) as submit:

        def map_round(items: Sequence[Any]) -> list[Any]:
            with closing(_arrivals(submit, task, items)) as come:
                results = {index: fetch() for index, fetch in come}
            return [results[index] for index in range(len(items))]

        yield map_round


def _arrivals(submit: Submit | None, task: Task, items: Sequence[Any]) -> Arrivals:
    if submit is None:
        yield from enumerate(partial(task, item) for item in items)
        return
    places: dict[Future[Any], int] = {}
    try:
        for index, item in enumerate(items):
            try:
                future = submit(item)
            except BrokenExecutor as error:
                future = Future()
                future.set_exception(error)
            places[future] = index
        for future in as_completed(places):
            yield places[future], future.result
    finally:
        for future in places:
            future.cancel()


@contextmanager
def _submitter(task: Task, executor: Any) -> Iterator[Submit | None]:
    """A function that submits one item, with the task where this kind of worker can fetch it."""
    run = partial(_run, uuid.uuid4().hex, os.getpid())
    if executor is None:
        yield None
    elif isinstance(executor, ThreadPoolExecutor):
        yield lambda item: executor.submit(task, item)
    elif isinstance(executor, ProcessPoolExecutor):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "task")
            path.write_bytes(_pickled(task, pickle))
            yield lambda item: executor.submit(run, path, item)
    elif type(executor).__module__.startswith("distributed."):
        import cloudpickle

        dask: Any = executor if isinstance(executor, Executor) else executor.get_executor()
        with warnings.catch_warnings():
            # Unlike scattered data, a result that the scheduler can rebuild outlives any worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            shared = dask._client.submit(bytes, _pickled(task, cloudpickle), pure=False)
        yield lambda item: dask.submit(run, shared, item, pure=False)
    elif isinstance(executor, Executor):
        yield partial(executor.submit, run, _pickled(task, pickle))
    else:
        raise TypeError(
            f"executor must be a concurrent.futures.Executor or a Dask Client; got {executor!r}."
        )


def _pickled(task: Task, pickler: Any) -> bytes:
    try:
        return bytes(pickler.dumps(task, pickle.HIGHEST_PROTOCOL))
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise TypeError(
            f"This executor needs work that pickles: {error}. Define functions at the top level "
            "of a module, or use a ThreadPoolExecutor."
        ) from error


def _run(key: str, sender: int, source: bytes | Path, item: Any) -> Any:
    with _loading:
        if key not in _loaded:
            _loaded.clear()
            _loaded[key] = pickle.loads(source.read_bytes() if isinstance(source, Path) else source)
            if os.getpid() != sender:
                # The workers already fill the cores.
                set_threads(1)
        task = _loaded[key]
    try:
        return task(item)
    except Exception as error:
        try:
            pickle.loads(pickle.dumps(error))
        except Exception:
            # Sent as it is, it would break the whole pool.
            raise RuntimeError(f"{type(error).__name__}: {error}") from None
        raise
