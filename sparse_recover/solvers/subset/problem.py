"""Least squares with a cost for the number of non-zeros, and what its solvers yield."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from sparse_recover.arrays import Array, is_complex, length, with_precision
from sparse_recover.checks import as_count, as_number, as_shaped
from sparse_recover.operators import Operator, operator

# A residual below this fraction of ‖y‖ is rounding, so the fit counts as exact.
_EXACT_FIT = 1e-13


@dataclass(frozen=True, eq=False)
class SubsetProblem:
    """Minimise factors[s]·½‖Ax − y‖² + costs[s], where s counts the non-zeros of x[counted].

    Sizes past the end of `costs` are not allowed. Build one with `SubsetProblem.of`.

    Attributes:
        A: an operator that takes only real input if x is real.
        y: flat, in double precision.
        costs, factors: one for each size from zero, neither ever falling. The criterion
            n log ‖Ax − y‖² + c[s], for unknown noise, has the factors exp(c / n).
        counted: false for the columns that are always in the model, at no cost.
        nonneg: true where x must not be negative.
    """

    A: Operator
    y: Array
    costs: Array
    factors: Array
    counted: Array
    nonneg: Array

    @staticmethod
    def of(
        A: Any,
        y: Any,
        *,
        k: Any = None,
        lam: Any = 0.0,
        curvature: float = 1.0,
        keep: Any = (),
        nonneg: Any = False,
        real: bool = False,
    ) -> SubsetProblem:
        """Check and clean the arguments.

        Args:
            k: the most non-zeros outside `keep`.
            lam: the cost of each non-zero outside `keep`.
            curvature: what multiplies the squared error.
            keep: the flat indices, or a mask, of the columns that are always in the model.
                They do not count towards `k` and cost nothing.
            nonneg: whether x ≥ 0, `keep` included; or a mask of the entries that are.
            real: whether x is real even though `A` or `y` is complex.
        """
        A = operator(A)
        y = with_precision(as_shaped(y, "y", A.dimsd, "the output of A"), False).reshape(-1)
        counted = ~_as_selection(keep, A.shape[1])
        if np.ndim(nonneg) == 0:
            nonneg = np.full(counted.size, bool(nonneg))
        else:
            nonneg = as_shaped(nonneg, "nonneg", A.dims, "x").reshape(-1) != 0
        if (real or nonneg.any()) and (is_complex(y) or not A.is_real):
            A = A.on_real()
        most = int(counted.sum())
        k = most if k is None else as_count(k, "k", least=0)
        sizes = np.arange(min(k, most) + 1)
        costs, factors = as_number(lam, "lam") * sizes, np.full(sizes.size, curvature)
        return SubsetProblem(A, y, costs, factors, counted, nonneg)

    @property
    def k(self) -> int:
        return self.costs.size - 1

    @property
    def is_complex(self) -> bool:
        """Whether x is complex."""
        return not self.A.real_input and (is_complex(self.y) or not self.A.is_real)

    @cached_property
    def negligible(self) -> float:
        """The squared error that rounding alone can leave."""
        return (_EXACT_FIT * length(self.y)) ** 2

    def objective(self, size: Any, squared_error: Any) -> Any:
        """The objective at an allowed size. Either argument may be an array."""
        return self.factors[size] * squared_error / 2 + self.costs[size]

    def limited(self, k: int) -> SubsetProblem:
        """Plain least squares with at most k counted columns."""
        return replace(self, costs=np.zeros(k + 1), factors=np.ones(k + 1))

    def zero(self) -> Incumbent:
        """The point x = 0."""
        x = np.zeros(self.A.shape[1], complex if self.is_complex else float)
        return Incumbent(x, float(self.objective(0, length(self.y) ** 2)))


@dataclass(frozen=True, eq=False)
class Incumbent:
    """The best point so far.

    Attributes:
        x: flat and feasible.
        value: the objective at `x`.
        bound: a lower bound on the optimum, or None from a heuristic.
        nodes: how many nodes of the tree have been searched.
    """

    x: Array
    value: float
    bound: float | None = None
    nodes: int = 0

    @property
    def proved(self) -> bool:
        return self.bound is not None and self.bound >= self.value


def best_so_far(problem: SubsetProblem, steps: Iterator[Incumbent | None]) -> Iterator[Incumbent]:
    """x = 0, then the best point after each step. A step that is None only marks a pause."""
    best = problem.zero()
    yield best
    for step in steps:
        # Within rounding, the later point is the sparser or the more accurate.
        if step is not None and step.value <= best.value * (1 + 1e-12) + problem.negligible:
            best = step
        yield best


def _as_selection(keep: Any, columns: int) -> Array:
    keep = np.asarray(keep).reshape(-1)
    if keep.dtype == bool and keep.size == columns:
        return keep
    selected = np.zeros(columns, bool)
    if keep.size:
        if keep.dtype.kind not in "iu" or keep.min() < -columns or keep.max() >= columns:
            raise ValueError(
                f"keep must hold column indices below {columns}, or be a mask of that length; "
                f"got {keep}."
            )
        selected[keep] = True
    return selected
