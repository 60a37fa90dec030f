"""The gap covers the excess, and easy answers are certified at once."""

import cvxpy as cp
import numpy as np
import pytest

import sparse_recover as sr
from sparse_recover.solvers.general.splitting import splitting
from tests.dense import random_array
from tests.plans import solve


@pytest.mark.parametrize(
    ("A", "method"),
    [
        (sr.Fourier((72, 72), sr.radial_mask((72, 72), 16)), "Fourier basis that meets"),
        (sr.Blur((72, 72), np.ones((3, 3)) / 9), "exact linear step in the cosine basis"),
        (sr.Radon((72, 72), degrees=np.arange(0, 180, 9)) / 9, "step in the Fourier basis"),
        (sr.Mask(sr.uniform_mask((72, 72), 0.5)), "entrywise"),
    ],
)
@pytest.mark.parametrize("general", [False, True])
def test_estimated_gap_of_a_large_model_covers_its_excess(A, method, general):
    x = cp.Variable((72, 72), nonneg=True)
    y = A @ sr.shepp_logan(72) + 0.02 * random_array(A.dimsd)
    solver = (lambda form: [splitting(form)]) if general else "auto"
    loose = solve(cp.sum_squares(A @ x - y) + 0.02 * sr.tv(x), tol=1e-3, solver=solver)
    assert (method if general else "batch of TV") in loose.method
    assert loose.iterations < 300
    assert loose.value / sr.solve(loose.problem, tol=1e-6).value - 1 <= loose.gap


@pytest.mark.parametrize("iterations", [5, 20, 60])
@pytest.mark.parametrize("fit", [cp.norm1, lambda r: cp.sum(cp.huber(r, 0.3))])
def test_gap_bounds_the_excess_of_robust_denoising(fit, iterations):
    x, y = cp.Variable((20, 24)), 7 + random_array((20, 24)) ** 3
    with pytest.warns(sr.NotOptimalWarning):
        result = solve(fit(x - y) + 0.4 * sr.tv(x), max_iter=iterations, tol=1e-9)
    assert 0 < result.value / result.problem.solve("CLARABEL") - 1 <= result.gap


@pytest.mark.parametrize("fit", [{"lam": 1e7}, {"epsilon": 14.0}])
@pytest.mark.parametrize("nonneg", [False, True])
def test_a_flat_answer_is_found_at_once(fit, nonneg):
    B = sr.Blur((64, 64), np.ones((5, 5)) / 25, "wrap")
    y = B @ sr.shepp_logan(64)
    result = sr.tv_recover(B, y, nonneg=nonneg, max_iter=300, **fit)
    assert result.status == "optimal"
    assert result.x == pytest.approx(np.full(y.shape, y.mean()))


def test_a_ball_that_holds_zero_gives_zero_in_a_redundant_frame():
    M = sr.Mask(sr.uniform_mask((16, 16), 0.5))
    y, C = M @ sr.shepp_logan(16), sr.Curvelet(M.dims)
    result = sr.basis_pursuit(M, y, epsilon=2 * np.linalg.norm(y), transform=C, max_iter=300)
    assert result.status == "optimal"
    assert not result.x.any()


@pytest.mark.parametrize("width", [1.5, 2])
def test_exact_deblurring_is_certified_although_some_gains_are_tiny(width):
    x, bell = sr.shepp_logan(64), np.exp(-((np.arange(-6, 7) / width) ** 2) / 2)
    B = sr.Blur(x.shape, np.outer(bell, bell))
    result = sr.tv_recover(B, B @ x, epsilon=0, max_iter=300)
    assert result.status == "optimal"
    assert abs(result.x - x).max() < 1e-6


@pytest.mark.filterwarnings("ignore::sparse_recover.NotOptimalWarning")
def test_a_faint_image_on_a_bright_level_is_not_taken_for_flat():
    R = sr.Radon((24, 24), degrees=np.arange(0, 180, 15))
    x = 1e5 + sr.shepp_logan(24)
    result = sr.tv_recover(R, R @ x, epsilon=0, max_iter=200)
    assert result.value > 0.1 * sr.tv(x).value


@pytest.mark.parametrize("seed", range(20))
def test_the_duals_of_bounds_beside_a_norm_have_their_closed_form(seed):
    y, x = 2 * random_array(12, seed=seed), cp.Variable(12)
    solve(4 * cp.norm(x - y), [under := x <= 1, over := x >= -0.5], tol=1e-8)
    miss = y - y.clip(-0.5, 1)
    expected = 4 * miss / np.linalg.norm(miss)
    np.testing.assert_allclose(under.dual_value - over.dual_value, expected, atol=1e-3)
