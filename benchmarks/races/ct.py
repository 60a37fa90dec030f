"""Non-negative TV tomography from few views, against ASTRA's CPU projector in PyProximal."""

import contextlib
from functools import partial

import astra
import cvxpy as cp
import numpy as np
import pylops
import pyproximal

import sparse_recover as sr
from benchmarks import imaging, primal_dual

SIGMA, LAM = 0.5, 5.0
# The peer's primal step, and the norm to which it scales the projector beside the gradient.
# The best of a grid: steps in ratio 2, and norms in ratio √2.
STEP, PROJECTOR_NORM = 0.0005, 2.8


def named(shape, radians, y, tol):
    return sr.tv_recover(sr.Radon(shape, radians=radians), y, lam=LAM, nonneg=True, tol=tol)


def by_hand(shape, radians, y, tol):
    x = cp.Variable(shape, nonneg=True)
    residual = sr.Radon(shape, radians=radians) @ x - y
    return imaging.minimize(cp.sum_squares(residual) / 2 + LAM * sr.tv(x), tol=tol)


@contextlib.contextmanager
def astra_projector(shape, radians, detectors):
    geometry = astra.create_proj_geom("parallel", 1.0, detectors, radians)
    projector = astra.create_projector("linear", geometry, astra.create_vol_geom(*shape))
    try:
        yield astra.OpTomo(projector)
    finally:
        astra.projector.delete(projector)


def peer(R, y, count, callback):
    shape = R.vshape
    # Close to the projector's norm, and above it. The gradient vanishes on the smooth images
    # that attain it, so the stack's norm is nearly the larger of the two.
    scale = PROJECTOR_NORM / np.sqrt(len(y) * max(shape))
    norm = 1.02 * max(PROJECTOR_NORM, primal_dual.GRADIENT_NORM)
    K = pylops.VStack([scale * pylops.aslinearoperator(R), primal_dual.gradient(shape)])
    g = pyproximal.VStack(
        [pyproximal.L2(b=scale * y.ravel(), sigma=scale**-2), pyproximal.L21(ndim=2, sigma=LAM)],
        nn=[y.size, K.shape[0] - y.size],
    )
    nonneg = pyproximal.Box(lower=0)
    return primal_dual.solve(nonneg, g, K, np.zeros(shape), STEP, norm, count, callback)


def objective(R, y, x):
    if x.min() < 0:
        return np.inf
    return imaging.misfit(R.FP(x.astype(np.float32)), y) + LAM * imaging.total_variation(x)


def race(side, views):
    phantom = sr.shepp_logan(side)
    radians = np.linspace(0, np.pi, views, endpoint=False)
    y = imaging.noisy(sr.Radon(phantom.shape, radians=radians) @ phantom, SIGMA)
    problem = (phantom.shape, radians, y)
    with astra_projector(phantom.shape, radians, y.shape[1]) as R:
        error = imaging.excess_over_optimum(partial(objective, R, y), partial(by_hand, *problem))
        yield imaging.outcome(
            f"CT, non-negative TV, {side}², {views} views",
            "ASTRA (CPU) in PrimalDual",
            imaging.stopped_when_accurate(partial(peer, R, y), error),
            partial(named, *problem),
            partial(by_hand, *problem),
            error=error,
            target=10,
        )


def run():
    yield from race(200, 50)
