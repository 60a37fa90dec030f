"""Judge a model's value, feasibility and duals by a conic solver."""

import cvxpy as cp
import numpy as np
import pytest

import sparse_recover as sr

TOL = 1e-6


def conic_optimum(problem):
    return problem.solve("CLARABEL", tol_gap_abs=1e-9, tol_gap_rel=1e-9, tol_feas=1e-9)


def dual_function(problem):
    """The least of the Lagrangian near the answer: the optimum, if the duals are right."""
    lagrangian = problem.objective.expr
    for constraint in problem.constraints:
        priced = cp.sum(cp.multiply(np.conj(constraint.dual_value), constraint.expr))
        lagrangian += cp.real(priced) if priced.is_complex() else priced
    near = [cp.abs(v - v.value) <= 0.02 for v in problem.variables()]
    return cp.Problem(cp.Minimize(lagrangian), near).solve("CLARABEL")


def check(objective, constraints, solver="matrix-free"):
    problem = cp.Problem(cp.Minimize(objective), constraints)
    result = sr.solve(problem, solver=solver, tol=TOL)
    assert result.status == problem.status == "optimal"
    assert result.value == problem.value
    assert result.gap <= TOL
    for constraint in constraints:
        assert np.max(constraint.violation()) <= 10 * TOL
    if constraints:
        assert dual_function(problem) == pytest.approx(result.value, rel=1e-4)
    assert result.value == pytest.approx(conic_optimum(problem), rel=TOL)
