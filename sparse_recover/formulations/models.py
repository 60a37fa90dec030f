"""The CVXPY models behind the named formulations. A weight may be a number or a Parameter."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from sparse_recover.arrays import Array
from sparse_recover.formulations.arguments import as_weights
from sparse_recover.formulations.measurement import Measurement
from sparse_recover.operators import Operator

Penalty = Callable[[cp.Expression], cp.Expression]


@dataclass(frozen=True)
class L1:
    """The penalty Σ weights·|transform @ x|."""

    transform: Operator | None = None
    weights: float | Array = 1.0

    def __call__(self, x: cp.Expression) -> cp.Expression:
        values = x if self.transform is None else self.transform @ x
        if isinstance(self.weights, float) and self.weights == 1:
            return cp.norm1(values)
        return cp.norm1(cp.multiply(self.weights, values))


def l1_penalty(data: Measurement, transform: Operator | None, weights: Any) -> L1:
    if transform is not None:
        transform = transform.reshaped(data.A.dims)
    if weights is None:
        return L1(transform)
    if transform is None:
        return L1(None, as_weights(weights, "weights", data.A.dims, "the unknown"))
    return L1(transform, as_weights(weights, "weights", transform.dimsd, "the transform's output"))


def penalised(data: Measurement, penalty: Penalty, lam: Any) -> cp.Problem:
    x = data.variable()
    misfit = 0.5 * cp.sum_squares(data.residual(x))
    is_zero = isinstance(lam, float) and lam == 0
    return cp.Problem(cp.Minimize(misfit if is_zero else misfit + lam * penalty(x)))


def within_radius(data: Measurement, penalty: Penalty, epsilon: float) -> cp.Problem:
    x = data.variable()
    fits = cp.pnorm(data.residual(x), 2) <= epsilon if epsilon else data.A @ x == data.y
    return cp.Problem(cp.Minimize(penalty(x)), [fits])


def within_budget(data: Measurement, penalty: Penalty, radius: float) -> cp.Problem:
    x = data.variable()
    return cp.Problem(cp.Minimize(0.5 * cp.sum_squares(data.residual(x))), [penalty(x) <= radius])


def uncorrelated(
    data: Measurement, penalty: Penalty, bound: Any, frame: Operator | None = None
) -> cp.Problem:
    """The least penalty whose residual correlates with no column, or no atom, beyond `bound`."""
    x = data.variable()
    correlations = data.A.H @ data.residual(x)
    if frame is not None:
        correlations = frame @ correlations
    return cp.Problem(cp.Minimize(penalty(x)), [cp.abs(correlations) <= bound])


@dataclass(frozen=True)
class Family:
    """The problems that one weight runs through: penalised fits, or else Dantzig selectors.

    A selector's bounds are the weight times `penalty.weights`, so that it shares its constraint
    with the lasso's conditions of optimality.
    """

    data: Measurement
    penalty: Penalty
    dantzig: bool = False

    @property
    def is_plain_l1(self) -> bool:
        return isinstance(self.penalty, L1) and self.penalty.transform is None

    @property
    def weights(self) -> Array:
        """One for each entry of x, flat."""
        assert isinstance(self.penalty, L1)
        return np.full(self.data.A.dims, self.penalty.weights).ravel()

    def problem(self, weight: Any) -> cp.Problem:
        if self.dantzig:
            return uncorrelated(self.data, L1(), weight * self.weights.reshape(self.data.A.dims))
        return penalised(self.data, self.penalty, weight)


@dataclass(frozen=True)
class Choice:
    """A weight, the noise level given or seen at it, and its problem if that is already warm."""

    weight: float
    sigma: float
    select: str
    problem: cp.Problem | None = None
