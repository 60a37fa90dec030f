"""Short ways to solve a model and judge its plan."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse.linalg

import sparse_recover as sr
from tests.dense import random_array


def solve(objective, constraints=(), **options):
    return sr.solve(cp.Problem(cp.Minimize(objective), constraints), **options)


def assert_agrees(result, method, tol=1e-4):
    assert method in result.method
    assert result.status == "optimal"
    assert result.value == pytest.approx(result.problem.solve("CLARABEL"), rel=tol)


def sparse_signal(size, count, complex=False):
    x = random_array(size, complex, seed=7)
    x[np.random.default_rng(8).permutation(size)[count:]] = 0
    return x


def products_only(matrix):
    return sr.operator(scipy.sparse.linalg.aslinearoperator(np.array(matrix, float)))


def solve_short(problem, **options):
    with pytest.warns(sr.NotOptimalWarning) as caught:
        result = sr.solve(problem, **options)
    assert result.message in str(caught[0].message)
    assert problem.status == result.status
    return result
