"""The number of non-zeros. It is not convex, so only the subset search takes it."""

import math
from dataclasses import dataclass

import numpy as np

from sparse_recover.arrays import Array
from sparse_recover.solvers.functions.base import Function

_SUPPORTED = (
    "Only sr.solve supports sr.l0, in best subset selection: minimise sums of squares of affine "
    "expressions, plus lam * sr.l0(x) or subject to sr.l0(x) <= k or both, where x is a variable "
    "or some of its entries. The only other constraints may be that entries are >= 0."
)


class UnsupportedCountError(ValueError):
    """`l0` stands where no solver can take it."""

    def __str__(self) -> str:
        return f"{super().__str__()}. {_SUPPORTED}"


@dataclass(frozen=True)
class Count(Function):
    """weight·‖z‖₀, for ‖z‖₀ ≤ most."""

    weight: float = 0.0
    most: float = math.inf
    is_convex = False

    def value(self, z: Array) -> float:
        return self.weight * int(np.count_nonzero(z))

    def sublevel(self, level: float) -> Count:
        # So that 0.1·‖z‖₀ ≤ 0.3 allows three.
        return Count(most=math.floor(level / self.weight * (1 + 1e-12)))
