"""The solves of one call to a formulation, under one time limit."""

import functools
import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import cvxpy as cp

from sparse_recover.checks import as_number
from sparse_recover.modeling import Result
from sparse_recover.modeling.solving import solve_quietly
from sparse_recover.modeling.warning import warned
from sparse_recover.solvers.driving.driver import INTERRUPTED, out_of_time

# The share of the time limit after which a search leaves the rest to the final solve.
_SEARCH_SHARE = 0.6


class InterruptedSearchError(Exception):
    """Ctrl-C ended a trial solve. Carries that trial's result."""


class Session:
    """Holds the options for `solve`, and gathers `Result.chosen` in `chosen`."""

    def __init__(self, options: dict[str, Any], dtype: Any = None) -> None:
        self.options = dict(options)
        # Only the answer is rounded: searches take differences of their trials.
        self._dtype = self.options.pop("dtype", dtype)
        self.executor = self.options.pop("executor", None)
        self.chosen: dict[str, Any] = {}
        limit = options.get("time_limit")
        self._limit = math.inf if limit in (None, math.inf) else as_number(limit, "time_limit")
        self._started = time.perf_counter()
        self._cut_short = False

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker's copy has the time that is left, and no callback or progress bar."""
        quiet = {"time_limit": self.remaining(), "callback": None, "progress": False}
        return Session, (self.options | quiet,)

    def remaining(self, share: float = 1.0) -> float:
        return max(share * self._limit - (time.perf_counter() - self._started), 0.0)

    def must_stop_searching(self) -> bool:
        self._cut_short = self.remaining(_SEARCH_SHARE) == 0
        return self._cut_short

    def quietly(self, problem: cp.Problem, **overrides: Any) -> Result:
        """Solve in the time that is left, and leave the status to the caller."""
        options = {**self.options, "time_limit": self.remaining(), **overrides}
        result = solve_quietly(problem, **options)
        if result.status == "user_limit" and not self.remaining():
            return replace(result, message=out_of_time(self._limit))
        return result

    def trial(self, problem: cp.Problem, tol: float, max_iter: int) -> Result:
        """A loose, warm solve within a search."""
        limits = {"tol": tol, "max_iter": max_iter, "time_limit": self.remaining(_SEARCH_SHARE)}
        result = self.quietly(problem, warm_start=True, callback=None, **limits)
        if result.message == INTERRUPTED:
            raise InterruptedSearchError(result)
        return result

    def finish(self, problem: cp.Problem, **chosen: Any) -> Result:
        """The solve whose answer the user gets."""
        self.chosen.update(chosen)
        result = self.quietly(problem, dtype=self._dtype)
        if self._cut_short and result.status == "optimal":
            message = "The time limit cut the choice of weight short; raise time_limit."
            result = replace(result, status="user_limit", message=message)
        return warned(replace(result, chosen=self.chosen) if self.chosen else result)


def interruptible[**P](formulation: Callable[P, Result]) -> Callable[P, Result]:
    """Make Ctrl-C during a search return the latest trial, as it would from `solve`."""

    @functools.wraps(formulation)
    def guarded(*arguments: P.args, **options: P.kwargs) -> Result:
        try:
            return formulation(*arguments, **options)
        except InterruptedSearchError as error:
            return warned(error.args[0])

    return guarded
