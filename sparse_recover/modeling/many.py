"""`solve_many`: one problem at many values of its parameters."""

import copy
import io
import math
import pickle
import threading
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.lin_ops.lin_utils import get_id

from sparse_recover.arrays import is_single
from sparse_recover.checks import as_shaped
from sparse_recover.mapping import map_over
from sparse_recover.modeling.solving import solve_quietly
from sparse_recover.modeling.warning import warn
from sparse_recover.modeling.writing import write
from sparse_recover.operators.base import Operator
from sparse_recover.solvers.driving.driver import INTERRUPTED
from sparse_recover.solvers.result import Result

_MOST_LISTED = 10


def solve_many(
    problem: cp.Problem,
    values: Mapping[cp.Parameter, Any],
    executor: Any = None,
    *,
    progress: bool | None = None,
    **options: Any,
) -> list[Result]:
    """Solve `problem` at each value of its parameters, and list the results in order.

    `problem` is left as it was: each result's `problem` is a solved copy that shares its
    operators. A problem that raises an error gets the status "solver_error", unless all do.
    After Ctrl-C the unfinished ones get "user_limit". One warning covers the whole batch.

    Args:
        values: for each Parameter to vary, a sequence of values, or an array with one per row.
            Several sequences advance together.
        executor: any `concurrent.futures.Executor`, or a Dask `Client`. None solves them here.
        progress: show a bar. By default long batches do, on a terminal or in a notebook.
        options: for each `solve`. `warm_start` is on by default only if all the parameters
            that vary are scalars, as in a sweep. `dtype` follows the arrays in `values`.

    >>> x, y = cp.Variable(), cp.Parameter()
    >>> problem = cp.Problem(cp.Minimize(cp.square(x - y)), [x >= 3])
    >>> [round(float(result.x), 3) for result in solve_many(problem, {y: [1, 5]})]
    [3.0, 5.0]
    """
    rows = _rows(problem, values)
    is_sweep = all(parameter.size == 1 for parameter in values)
    single = rows and any(np.ndim(v) and hasattr(v, "dtype") and is_single(v) for v in rows[0])
    defaults = {"warm_start": is_sweep, "dtype": np.float32 if single else None}
    options = defaults | options | {"progress": False}
    batch = _Batch(problem.objective, problem.constraints, list(values), options)
    answers = map_over(batch.solve, rows, executor, progress=progress, keep_going=True)
    if answers and all(isinstance(answer, Exception) for answer in answers):
        raise answers[0]
    results = [batch.result(row, answer) for row, answer in zip(rows, answers, strict=True)]
    if short := [index for index, result in enumerate(results) if result.status != "optimal"]:
        first = results[short[0]]
        warn(
            f"{len(short)} of {len(results)} results are not optimal, starting with those at "
            f"{short[:_MOST_LISTED]}. The first has status {first.status}. {first.message}"
        )
    return results


@dataclass(frozen=True)
class _Answer:
    """What a worker sends back: values by id, and no operators."""

    result: Result
    primal: dict[int, Any]
    duals: dict[int, Any]
    seconds: float


@dataclass(frozen=True, eq=False)
class _Batch:
    """A problem's parts, without the solver caches that do not pickle."""

    objective: Any
    constraints: list[cp.Constraint]
    parameters: list[cp.Parameter]
    options: dict[str, Any]
    newest_id: int = field(default_factory=get_id)
    # Each thread reuses one copy, with all that its solves learn of the operators.
    copies: dict[int, tuple[cp.Problem, list[cp.Parameter]]] = field(default_factory=dict)

    def solve(self, row: Sequence[Any]) -> _Answer:
        if (thread := threading.get_ident()) not in self.copies:
            self.copies[thread] = self._copy()
            # In another process, CVXPY would give new variables the ids of this problem's.
            while get_id() < self.newest_id:
                pass
        problem, parameters = self.copies[thread]
        _assign(parameters, row)
        result = solve_quietly(problem, **self.options)
        if result.message == INTERRUPTED:
            raise KeyboardInterrupt
        return _Answer(
            replace(result, problem=None),
            {variable.id: variable.value for variable in problem.variables()},
            problem.solution.dual_vars,
            problem.solver_stats.solve_time,
        )

    def result(self, row: Sequence[Any], answer: _Answer | BaseException) -> Result:
        if isinstance(answer, BaseException):
            status, message = "solver_error", f"{type(answer).__name__}: {answer}"
            if isinstance(answer, KeyboardInterrupt):
                status, message = "user_limit", INTERRUPTED
            return Result(None, status, math.nan, math.inf, 0, [], "no answer", None, message)
        problem, parameters = self._copy()
        _assign(parameters, row)
        found, values = answer.result, (answer.primal, answer.duals)
        write(problem, found.status, found.value, *values, found.iterations, answer.seconds)
        return replace(found, problem=problem)

    def _copy(self) -> tuple[cp.Problem, list[cp.Parameter]]:
        """A problem with its own variables and parameters, but the same data and operators."""
        # CVXPY's deepcopy alters the original while it works, so threads cannot use it.
        shared: dict[int, Any] = {}

        class Writer(pickle.Pickler):
            def persistent_id(self, part: Any) -> int | None:
                if not isinstance(part, Operator | cp.Constant | np.ndarray | type):
                    return None
                shared[id(part)] = part
                return id(part)

        class Reader(pickle.Unpickler):
            def persistent_load(self, key: int) -> Any:
                return shared[key]

        Writer(buffer := io.BytesIO()).dump((self.objective, self.constraints, self.parameters))
        objective, constraints, parameters = Reader(io.BytesIO(buffer.getvalue())).load()
        return cp.Problem(objective, constraints), parameters


def _rows(problem: Any, values: Any) -> list[tuple[Any, ...]]:
    if not isinstance(problem, cp.Problem):
        raise TypeError(f"problem must be a cvxpy.Problem, got {type(problem).__name__}.")
    if any(isinstance(parameter, cp.CallbackParam) for parameter in problem.parameters()):
        raise ValueError("A CallbackParam cannot follow copies of problem; use a plain Parameter.")
    known = {id(parameter) for parameter in problem.parameters()}
    if not isinstance(values, Mapping) or not values or not known.issuperset(map(id, values)):
        raise ValueError("values must map Parameters of this problem to sequences of their values.")
    columns = []
    for parameter, column in values.items():
        column = np.asanyarray(column) if hasattr(column, "__array__") else column
        if not np.iterable(column) or isinstance(column, Mapping | Set):
            raise ValueError(f"values must give {parameter.name()} a sequence, got {column!r}.")
        # A reader may refill one buffer.
        columns.append(list(map(copy.copy, column) if isinstance(column, Iterator) else column))
    if len(set(counts := [len(column) for column in columns])) > 1:
        raise ValueError(f"values must give each Parameter as many values; got {counts}.")
    return list(zip(*columns, strict=True))


def _assign(parameters: Sequence[cp.Parameter], row: Sequence[Any]) -> None:
    for parameter, value in zip(parameters, row, strict=True):
        name = f"the value of {parameter.name()}"
        value = as_shaped(value, name, parameter.shape, "the Parameter", finite=False)
        if np.isnan(value).any():
            raise ValueError(f"{name} contains NaN. Replace those entries, or leave them out.")
        parameter.value = value
