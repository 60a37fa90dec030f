"""Refuse models that cannot mean what their author meant."""

from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.elementwise.power import Power
from scipy.sparse import issparse

from sparse_recover.modeling.tree import nodes


def validate(problem: Any) -> None:
    if not isinstance(problem, cp.Problem):
        raise TypeError(f"problem must be a cvxpy.Problem, got {type(problem).__name__}.")
    for parameter in problem.parameters():
        if parameter.value is None:
            raise cp.error.ParameterError(
                f"Parameter {parameter.name()} has no value; set its .value."
            )
    for node in nodes(problem):
        if isinstance(node, cp.Constant) and node.is_complex() and issparse(node.value):
            # With unsorted indices, CVXPY scrambles its own copy when it looks for a sign.
            node.value.sum_duplicates()
        is_divided = isinstance(node, cp.quad_over_lin) and node.args[1].is_constant()
        if is_divided and not np.all(node.args[1].value > 0):
            raise ValueError(f"quad_over_lin needs a positive divisor, got {node.args[1].value}.")
        if _is_operator_norm(node):
            raise ValueError(
                "On a 2-D expression R, cp.norm(R), cp.norm(R, 1) and cp.norm(R, 'inf') are "
                'operator norms. For the entrywise ones write cp.norm(R, "fro"), cp.norm1(R) or '
                "cp.norm_inf(R). If you did mean an operator norm, call plain problem.solve()."
            )


def refuse_nonconvex(problem: cp.Problem) -> None:
    for part in (problem.objective, *problem.constraints):
        if not part.is_dcp():
            broken = (node for node in nodes(part) if not node.is_dcp())
            culprit = next(node for node in broken if all(arg.is_dcp() for arg in node.args))
            remedy = "Check the sign of each weight, and declare Parameters nonneg=True."
            if isinstance(culprit, Power) and culprit.p.value == 0.5:
                remedy = "Write the root of a sum of squares as cp.norm, with an axis, or as sr.tv."
            raise cp.error.DCPError(
                f"This does not follow CVXPY's rules for convexity: {str(culprit)[:300]}. {remedy}"
            )


def _is_operator_norm(node: Any) -> bool:
    if isinstance(node, cp.max) and isinstance(node.args[0], cp.norm1) and node.axis is None:
        node = node.args[0]
        if node.axis is None:
            return False
    elif not isinstance(node, cp.sigma_max):
        return False
    (matrix,) = node.args
    return matrix.ndim == 2 and min(matrix.shape) > 1 and not matrix.is_constant()
