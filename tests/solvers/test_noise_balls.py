"""Noise balls on more data than unknowns: tiny, out of reach, and solved one after another."""

import cvxpy as cp
import numpy as np
import pytest

import sparse_recover as sr
from sparse_recover.solvers.form import Point
from sparse_recover.solvers.iterate import Iterate, Method
from tests.dense import dense, random_array


def scan(side=16, coils=4):
    """The image, its operator, a basis in which it is sparse, and unit noise."""
    u, v = np.meshgrid(*[np.linspace(-1, 1, side)] * 2)
    angles = 2 * np.pi * np.arange(coils)[:, None, None] / coils
    maps = np.exp(1j * angles - (u - np.cos(angles)) ** 2 - (v - np.sin(angles)) ** 2)
    A = sr.MultiCoil(maps / np.linalg.norm(maps, axis=0), sr.variable_density_mask(u.shape, 0.4))
    return sr.shepp_logan(side), A, sr.Wavelet(u.shape, "haar"), random_array(A.dimsd, True)


@pytest.mark.parametrize("sigma", [1e-2, 3e-4, 1e-5, 1e-7])
def test_a_tiny_ball_does_not_collapse_the_step(sigma):
    x, A, W, noise = scan(32, 8)
    y, radius = A @ x + sigma * noise, sigma * np.linalg.norm(noise)
    result = sr.basis_pursuit(A, y, epsilon=radius, transform=W)
    assert result.status == "optimal"
    assert result.iterations < 600
    assert result.value <= abs(W @ x).sum() * (1 + 1e-4)
    assert np.linalg.norm(A @ result.x - y) <= radius * (1 + 1e-4)


def test_a_huge_dual_does_not_pass_an_excess_off_as_rounding():
    x, A, W, noise = scan()
    y, radius = A @ x + 0.01 * noise, 0.02 * np.linalg.norm(noise)

    def offer_the_truth(form):
        duals = [1e30 * random_array(term.size, True) for term in form.terms]
        point = Point([x.ravel() + 0j], duals)
        return [Method("a feasible point", lambda warm: iter([Iterate(lambda: point)]))]

    assert sr.basis_pursuit(A, y, epsilon=radius, transform=W).value < 0.95 * abs(W @ x).sum()
    with pytest.warns(sr.NotOptimalWarning):
        result = sr.basis_pursuit(A, y, epsilon=radius, transform=W, solver=offer_the_truth)
    assert result.gap > 0.05


@pytest.mark.parametrize(("share", "gain"), [(0, 1), (0.5, 3), (0.999, 1)])
def test_a_ball_out_of_reach_is_infeasible_and_names_the_least_residual(share, gain):
    x, A, W, noise = scan()
    y = A @ x + 0.01 * noise
    least = np.linalg.lstsq(dense(A), y.ravel())[1].item() ** 0.5
    with pytest.warns(sr.NotOptimalWarning, match=f"least residual is {least:.4g}"):
        result = sr.basis_pursuit(gain * A, y, epsilon=share * least, transform=W)
    assert result.status == "infeasible"
    assert result.iterations < 10_000


def test_a_solve_that_went_astray_or_other_units_do_not_spoil_the_next():
    truth, A, W, noise = scan()
    data, size = A @ truth + 0.01 * noise, 0.01 * np.linalg.norm(noise)
    x, radius = cp.Variable(A.dims, complex=True), cp.Parameter(nonneg=True, value=0.3 * size)
    y = cp.Parameter(A.dimsd, complex=True, value=data)
    problem = cp.Problem(cp.Minimize(cp.norm1(W @ x)), [cp.norm(A @ x - y, "fro") <= radius])
    with pytest.warns(sr.NotOptimalWarning):
        sr.solve(problem, max_iter=400)
    cold = sr.basis_pursuit(A, data, epsilon=size, transform=W)
    for unit in (1, 1e-6, 1e3):
        y.value, radius.value = unit * data, unit * size
        result = sr.solve(problem)
        assert result.value == pytest.approx(unit * cold.value, rel=3e-4)
        assert result.iterations <= 3 * cold.iterations


def test_a_callback_may_write_to_what_it_is_given():
    x, A, W, noise = scan()
    given = {"epsilon": 0.01 * np.linalg.norm(noise), "transform": W}
    expected = sr.basis_pursuit(A, A @ x + 0.01 * noise, **given)
    result = sr.basis_pursuit(A, A @ x + 0.01 * noise, callback=lambda r: r.x.fill(0), **given)
    assert result.value == pytest.approx(expected.value, rel=3e-4)


def test_a_hot_pixel_after_a_clean_frame():
    mask = sr.uniform_mask(10_000, 0.4)
    x, y = cp.Variable(10_000), cp.Parameter(mask.sum())
    problem = cp.Problem(cp.Minimize(cp.norm1(x)), [cp.norm(sr.Mask(mask) @ x - y) <= 0.12])
    clean = (random_array(y.size) > 1.6) + 0.002 * random_array(y.size, seed=1)
    values = []
    for y.value in clean, clean + 1e6 * np.eye(1, clean.size)[0], clean:
        values.append(sr.solve(problem, max_iter=3000).value)
    assert values[1:] == pytest.approx([values[0] + 1e6, values[0]], rel=1e-4)


def test_a_budget_recovers_from_being_zero():
    x, radius = cp.Variable((64, 64)), cp.Parameter(nonneg=True)
    misfit = sr.Cosine(x.shape, sr.uniform_mask(x.shape, 0.4)) @ (x - sr.shepp_logan(64))
    within = cp.norm1(sr.Wavelet(x.shape, "db2") @ x) <= radius
    problem, values = cp.Problem(cp.Minimize(cp.sum_squares(misfit)), [within]), []
    for radius.value in [100, *[0] * 8, 100]:
        values.append(sr.solve(problem, max_iter=1000).value)
    assert values[-1] == pytest.approx(values[0], rel=2e-4)
