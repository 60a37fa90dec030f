"""Operators inside CVXPY's own solvers."""

import cvxpy as cp
import numpy as np
import pylops
import pytest

import sparse_recover as sr
from tests.dense import dense, random_array


@pytest.mark.parametrize("solver", ["SCS", "ECOS"])
@pytest.mark.parametrize("complex_unknown", [False, True])
def test_plain_solve_equals_the_dense_model(solver, complex_unknown):
    shape = (4, 6)
    A, W = sr.Fourier(shape, random_array(shape) > 0), sr.Wavelet(shape, "haar")
    y = A @ random_array(shape, complex_unknown)
    x, v = cp.Variable(shape, complex=complex_unknown), cp.Variable(24, complex=complex_unknown)
    lazy = cp.Problem(cp.Minimize(cp.norm1(W @ x)), [cp.norm(A @ x - y) <= 0.5])
    explicit = cp.Problem(cp.Minimize(cp.norm1(dense(W) @ v)), [cp.norm(dense(A) @ v - y) <= 0.5])
    assert lazy.solve(solver) == pytest.approx(explicit.solve("CLARABEL"), rel=1e-3)


@pytest.mark.parametrize("solver", ["SCS", "ECOS"])
def test_operators_flatten_in_c_order(solver):
    X = cp.Variable((2, 3))
    picked = sr.operator(pylops.Restriction(6, [1]), dims=(2, 3)) @ X
    problem = cp.Problem(cp.Minimize(cp.sum(picked)), [np.arange(1, 7).reshape(2, 3) == X])
    assert problem.solve(solver) == pytest.approx(2, abs=1e-4)


def test_large_model_is_lazy_and_its_lowering_is_refused():
    x = cp.Variable((1024, 1024))
    residual = sr.Cosine(x.shape) @ x
    assert residual.shape == x.shape
    with pytest.raises(sr.TooLargeError, match="sparse_recover"):
        cp.Problem(cp.Minimize(cp.norm1(residual))).solve("SCS")
