"""Find variables that only cap other expressions, as t does in `abs(x) <= t`.

Where the objective presses one down, it rests on the highest of its floors. So it can be left out,
and the model is then the one that was meant, with its plan and its exact zeros.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.constraints import Inequality
from scipy.sparse import issparse


@dataclass(frozen=True, eq=False)
class Cap:
    """`variable` lies above one convex floor, or two affine ones of its own shape.

    The `constraints` state the floors in order. A last floor with none is the variable's sign.
    """

    variable: cp.Variable
    floors: list[cp.Expression]
    constraints: list[cp.Constraint]

    @property
    def lowest(self) -> cp.Expression:
        if len(self.floors) == 2:
            return cp.maximum(*self.floors)
        (floor,) = self.floors
        return floor if floor.shape == self.variable.shape else cp.max(floor)


def caps(problem: cp.Problem) -> Iterator[Cap]:
    """Those that no other constraint mentions. The objective has yet to be looked at."""
    stated = defaultdict(list)
    for constraint in problem.constraints:
        for variable, floor in _as_floors(constraint):
            stated[variable.id].append((variable, floor, constraint))
    if not stated:
        return
    mentions = Counter(v.id for c in problem.constraints for arg in c.args for v in arg.variables())
    for number, entries in stated.items():
        (variable, *_), floors, constraints = map(list, zip(*entries, strict=True))
        settings = {name for name, value in variable.attributes.items() if value}
        if mentions[number] > len(entries) or settings - {"nonneg"}:
            continue
        if settings and not _are_nonneg_together(floors):
            floors.append(cp.Constant(np.zeros(variable.shape)))
        if _are_readable(variable, floors):
            yield Cap(variable, floors, constraints)


def _as_floors(constraint: cp.Constraint) -> Iterator[tuple[cp.Variable, cp.Expression]]:
    """−x ≤ t puts a floor under either variable."""
    if isinstance(constraint, Inequality):
        low, high = constraint.args
        if isinstance(low, NegExpression) and isinstance(low.args[0], cp.Variable):
            yield low.args[0], -high
        if isinstance(high, cp.Variable):
            yield high, low


def _are_nonneg_together(floors: list[cp.Expression]) -> bool:
    negated = [floor.args[0] for floor in floors if isinstance(floor, NegExpression)]
    return any(floor.is_nonneg() or any(floor is other for other in negated) for floor in floors)


def _are_readable(variable: cp.Variable, floors: list[cp.Expression]) -> bool:
    varying = [floor for floor in floors if not floor.is_constant()]
    if len(floors) == 1:
        fits = floors[0].shape == variable.shape or not variable.shape
        return fits and not floors[0].is_affine()
    is_pair = len(floors) == 2 and all(floor.is_affine() for floor in floors)
    # Any other constant may stand for no floor at all, and would then drown the rest.
    is_pair &= not any(floor.is_constant() and np.any(floor.value) for floor in floors)
    shapes = {floor.shape for floor in floors if floor.shape or not floor.is_constant()}
    # An infinite constant drops entries, which would leave them no dual.
    constants = (node for floor in floors for node in floor.constants() + floor.parameters())
    is_finite = all(issparse(node.value) or np.isfinite(node.value).all() for node in constants)
    return is_pair and bool(varying) and shapes == {variable.shape} and is_finite
