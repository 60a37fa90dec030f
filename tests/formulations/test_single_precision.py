import cvxpy as cp
import numpy as np
import pytest

import sparse_recover as sr
from tests.dense import random_array

SHAPE = (24, 20)
A = sr.Fourier(SHAPE, sr.uniform_mask(SHAPE, 0.5))
IMAGE = np.add.outer(np.arange(24) // 8, np.arange(20) // 5) + 0.1 * random_array(SHAPE)
MATRIX = random_array((15, 40)).astype(np.float32)
CASES = {
    "denoise": (IMAGE, lambda y, **o: sr.tv_denoise(y, lam=0.2, **o)),
    "radius": (IMAGE, lambda y, **o: sr.tv_denoise(y, radius=50, **o)),
    "ball": (A @ IMAGE, lambda y, **o: sr.tv_recover(A, y, epsilon=1, nonneg=True, **o)),
    "wavelets": (A @ IMAGE, lambda y, **o: sr.lasso(A, y, 0.1, transform=sr.Wavelet(SHAPE), **o)),
    "pursuit": (IMAGE[-1, :15], lambda y, **o: sr.basis_pursuit(MATRIX, y, **o)),
    "dantzig": (IMAGE[-1, :15], lambda y, **o: sr.dantzig(MATRIX, y, bound=2, **o)),
    "subset": (IMAGE[-1, :15], lambda y, **o: sr.best_subset(MATRIX, y, k=2, **o)),
}


def single(y):
    return y.astype(np.complex64 if np.iscomplexobj(y) else np.float32)


@pytest.mark.parametrize("name", CASES)
def test_single_data_give_a_single_answer_that_keeps_the_promise(name):
    y, solve = CASES[name]
    result, exact = solve(single(y)), solve(single(y).astype(y.dtype), tol=1e-8)
    assert result.status == exact.status == "optimal"
    assert result.x.dtype == single(exact.x).dtype != exact.x.dtype
    (variable,) = result.problem.variables()
    variable.value = result.x.astype(exact.x.dtype)
    assert result.problem.objective.value == pytest.approx(result.value, rel=1e-12)
    assert result.value <= exact.value * (1 + result.gap + 1e-12) <= exact.value * (1 + 1e-4)


def test_a_tolerance_beyond_single_precision_gives_a_double_answer():
    result = sr.tv_denoise(single(IMAGE + 1e4), lam=0.2, tol=1e-9)
    assert (result.status, result.x.dtype) == ("optimal", np.float64)
    assert result.gap <= 1e-9


def test_dtype_overrides_the_data():
    assert sr.tv_denoise(single(IMAGE), lam=0.2, dtype=float).x.dtype == np.float64
    assert sr.tv_denoise(IMAGE, dtype=np.float32).x.dtype == np.float32
    with pytest.raises(ValueError, match="dtype must be"):
        sr.tv_denoise(IMAGE, lam=0.2, dtype=int)


@pytest.mark.parametrize(("bound", "dtype"), [(0.5, np.float32), (0.1, np.float64)])
def test_rounding_never_crosses_a_bound(bound, dtype):
    x = cp.Variable(SHAPE)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(x - IMAGE) + sr.tv(x)), [x <= bound])
    assert sr.solve(problem, dtype=np.float32).status == "optimal"
    assert x.value.dtype == dtype
    assert float(x.value.max()) <= bound
