"""Models written a channel, an axis or a coil at a time get the plan of the whole."""

import cvxpy as cp
import numpy as np
import pylops
import pytest
import scipy.sparse

import sparse_recover as sr
from sparse_recover.modeling.reader import read_problem
from tests.dense import random_array

SHAPE = (3, 6, 16)
Y = random_array(SHAPE)
VIEWS = {
    "channels": lambda x: [x[k] for k in range(3)],
    "one channel": lambda x: [x[1]],
    "last axis": lambda x: [x[:, :, 2], x[:, :, 5]],
    "transposes": lambda x: [x[k].T for k in range(3)],
    "aligned crop": lambda x: [x[:, 3:, :8]],
    "other crop": lambda x: [x[1, 1:4, 3:11]],
    "strides": lambda x: [x[0, ::2, 1::4], x[2, ::-1]],
    "column-major": lambda x: [cp.reshape(cp.vec(x, "C"), (16, 18), "F")],
}


def squares(residual):
    return cp.sum_squares(residual) / 2


@pytest.mark.filterwarnings("ignore:The problem has an expression with dimension")
@pytest.mark.parametrize("isotropic", [True, False])
@pytest.mark.parametrize("name", VIEWS)
def test_the_variation_of_any_view(name, isotropic):
    x = cp.Variable(SHAPE)
    penalty = sum(sr.tv(view, isotropic) for view in VIEWS[name](x))
    problem = cp.Problem(cp.Minimize(sum(squares(x[k] - Y[k]) for k in range(3)) + 0.4 * penalty))
    result = sr.solve(problem, solver="matrix-free")
    assert result.value == pytest.approx(problem.solve("CLARABEL"), rel=1e-4)
    assert "fused" in result.method or name not in ("channels", "transposes", "column-major")


@pytest.mark.parametrize("kind", ["forward", "backward"])
def test_derivatives_along_each_axis_are_total_variation(kind):
    x, y = cp.Variable((6, 16)), Y[0]
    parts = (sr.operator(pylops.FirstDerivative(y.shape, axis, kind=kind)) for axis in (0, 1))
    penalty = sum(cp.norm1(D @ x) for D in parts)
    result = sr.solve(cp.Problem(cp.Minimize(squares(x - y) + 0.4 * penalty)))
    assert "fused" in result.method
    assert result.value == pytest.approx(sr.tv_denoise(y, lam=0.4, isotropic=False).value, rel=2e-4)


def test_a_fit_for_each_trace_takes_the_steps_of_one_fit():
    pulse, x, y = np.array([1, 3, -2, 0.5]), cp.Variable((48, 6)), Y.reshape(48, 6)
    fits = sum(squares(sr.Blur(6, pulse, "constant") @ x[k] - y[k]) for k in range(48))
    whole = sr.lasso(sr.Blur(x.shape, pulse[None], "constant"), y, 1.0)
    result = sr.solve(cp.Problem(cp.Minimize(fits + cp.norm1(x))), max_iter=3 * whole.iterations)
    assert result.value == pytest.approx(whole.value, rel=2e-4)


def test_deblurring_with_difference_matrices_is_certified_soon():
    truth, x = sr.shepp_logan(64), cp.Variable((64, 64))
    bell = np.exp(-(np.arange(-4, 5) ** 2) / 4.5)
    B = sr.Blur(truth.shape, np.outer(bell, bell) / bell.sum() ** 2)
    y = B @ truth + 0.01 * random_array(truth.shape)
    D = scipy.sparse.diags_array([-1.0, 1.0], offsets=[0, 1], shape=(63, 64))
    penalty = cp.norm1(D @ x) + cp.norm1(x @ D.T)
    result = sr.solve(cp.Problem(cp.Minimize(squares(B @ x - y) + 0.002 * penalty)), max_iter=2000)
    assert result.status == "optimal"
    expected = sr.tv_recover(B, y, lam=0.002, isotropic=False, tol=1e-6).value
    assert result.value == pytest.approx(expected, rel=1e-4)


def test_a_bound_on_each_entry_has_its_own_dual():
    x, y = cp.Variable(16), Y[0, 0]
    bounds = [x[k] >= 0 for k in range(16)]
    sr.solve(cp.Problem(cp.Minimize(squares(x - y)), bounds), tol=1e-8)
    assert [bound.dual_value for bound in bounds] == pytest.approx(np.maximum(-y, 0), abs=1e-4)


@pytest.mark.parametrize("isotropic", [True, False])
@pytest.mark.parametrize("turn", [0, 1j])
def test_colours_on_the_last_axis(turn, isotropic):
    y = np.moveaxis(Y + turn * Y[::-1], 0, -1)
    x = cp.Variable(y.shape, complex=bool(turn))
    penalty = sum(sr.tv(x[:, :, k], isotropic) for k in range(3))
    result = sr.solve(cp.Problem(cp.Minimize(squares(cp.abs(x - y)) + 0.4 * penalty)))
    assert "fused" in result.method
    apart = [sr.tv_denoise(y[..., k], lam=0.4, isotropic=isotropic).value for k in range(3)]
    assert result.value == pytest.approx(sum(apart), rel=2e-4)


def test_a_weight_of_zero_drops_its_term():
    x, y = cp.Variable(16), Y[0, 0]
    problem = cp.Problem(cp.Minimize(squares(x - y) + 0.4 * sr.tv(x) + 0 * cp.norm1(x)))
    assert sr.solve(problem, solver="matrix-free").value == pytest.approx(
        sr.tv_denoise(y, lam=0.4).value
    )


@pytest.mark.filterwarnings("ignore:The problem has an expression with dimension")
@pytest.mark.parametrize("axis", [0, 2])
def test_cvxpys_own_variation_of_each_colour(axis):
    y = np.moveaxis(random_array((3, 16, 17)), 0, axis)
    x = cp.Variable(y.shape)
    penalty = sum(cp.tv(x[k] if axis == 0 else x[:, :, k]) for k in range(3))
    problem = cp.Problem(cp.Minimize(squares(x - y) + 0.4 * penalty))
    result = sr.solve(problem)
    assert "fused" in result.method
    assert result.value == pytest.approx(problem.solve("CLARABEL"), rel=1e-4)


@pytest.mark.parametrize("isotropic", [True, False])
@pytest.mark.parametrize("axis", [0, 2])
def test_the_variation_of_many_frames_is_one_term(axis, isotropic):
    frames, weights = random_array((20, 5, 6)), np.linspace(0.2, 0.6, 20)
    x = cp.Variable((y := np.moveaxis(frames, 0, axis)).shape)
    views = (x[:, :, k] if axis else x[k] for k in range(20))
    penalty = sum(w * sr.tv(view, isotropic) for w, view in zip(weights, views, strict=True))
    problem = cp.Problem(cp.Minimize(squares(x - y) + penalty))
    assert len(read_problem(problem).form.terms) == 2
    alone = (
        sr.tv_denoise(f, lam=w, isotropic=isotropic) for f, w in zip(frames, weights, strict=True)
    )
    assert sr.solve(problem).value == pytest.approx(sum(r.value for r in alone), rel=2e-4)


def test_frames_with_their_own_masks_take_the_steps_of_one_frame():
    image, W = sr.shepp_logan(16), sr.Wavelet((16, 16), "haar")
    scans = [sr.Fourier(W.dims, sr.uniform_mask(W.dims, 0.5, seed=k)) for k in range(9)]
    x = cp.Variable((9, *W.dims), complex=True)
    terms = (squares(F @ x[k] - F @ image) + 0.02 * cp.norm1(W @ x[k]) for k, F in enumerate(scans))
    result = sr.solve(cp.Problem(cp.Minimize(sum(terms))))
    assert "Douglas" in result.method
    alone = sum(sr.lasso(F, F @ image, 0.02, transform=W).value for F in scans)
    assert result.value == pytest.approx(alone, rel=2e-4)
