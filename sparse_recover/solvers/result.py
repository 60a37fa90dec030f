"""What a solve returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sparse_recover.arrays import Array


class Check(NamedTuple):
    """One measurement of an iterate. The violation is the worst relative one."""

    iteration: int
    seconds: float
    value: float
    gap: float
    violation: float


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """The answer to a problem, and how far to trust it.

    Attributes:
        x: the value of the sole variable. None if there are several, or there is no answer.
        status: one of CVXPY's, or "running" in a callback. Only "optimal" promises accuracy.
        value: the objective at the answer.
        gap: the relative excess of `value` over the optimum, additive constants dropped.
        iterations: the iterations or rounds taken.
        history: each `Check` made on the way, by the certificate or by the algorithm itself.
        method: the plan and its reason, in words.
        problem: the CVXPY problem, with its variables and duals filled in.
        message: why the status is not "optimal".
        chosen: the values that a formulation chose or derived, such as "lam" and "sigma".
    """

    x: Array | None
    status: str
    value: float
    gap: float
    iterations: int
    history: Sequence[Check]
    method: str
    problem: Any
    message: str = ""
    chosen: Mapping[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        figures = [
            f"value {self.value:.6g}",
            f"gap {self.gap:.1e}",
            f"{self.iterations} iterations",
        ]
        figures += [f"{k} {v:.4g}" for k, v in self.chosen.items() if isinstance(v, float)]
        return f"<Result {self.status}: {', '.join(figures)}; {self.method}>"
