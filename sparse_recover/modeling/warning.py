"""The warning that goes with any status but "optimal"."""

import functools
import os
import warnings
from collections.abc import Callable

import cvxpy as cp

from sparse_recover import arrays
from sparse_recover.solvers.result import Result

_PACKAGES = tuple(os.path.dirname(str(module.__file__)) + os.sep for module in (arrays, cp))


class NotOptimalWarning(UserWarning):
    """A solve ended with a status other than "optimal"."""


def warn(message: str) -> None:
    """Warn at the caller's own line."""
    warnings.warn(message, NotOptimalWarning, skip_file_prefixes=_PACKAGES)


def warned(result: Result) -> Result:
    if result.status != "optimal":
        warn(f"Status {result.status}. {result.message}")
    return result


def warning[**P](solver: Callable[P, Result]) -> Callable[P, Result]:
    """`solver`, with its result `warned`."""
    return functools.wraps(solver)(lambda *given, **named: warned(solver(*given, **named)))
