"""TV denoising of a photo: isotropic against PyProximal, anisotropic against prox_tv.

Neither peer has a step size to choose. prox_tv compiles against LAPACKE and OpenBLAS.
"""

from functools import partial

import cvxpy as cp
import prox_tv
import pyproximal

import sparse_recover as sr
from benchmarks import imaging
from benchmarks.timing import fewest_iterations

SIGMA = LAM = 0.1


def named(y, isotropic, tol):
    return sr.tv_denoise(y, lam=LAM, isotropic=isotropic, tol=tol)


def by_hand(y, isotropic, tol):
    x = cp.Variable(y.shape)
    return imaging.minimize(cp.sum_squares(x - y) / 2 + LAM * sr.tv(x, isotropic), tol=tol)


def isotropic_peer(y, count):
    return pyproximal.TV(y.shape, LAM, niter=count, rtol=0).prox(y.ravel(), 1).reshape(y.shape)


def anisotropic_peer(y, count):
    # Of its methods only "kolmogorov" comes close, and that one runs on a single thread.
    return prox_tv.tv1_2d(y, LAM, n_threads=2, max_iters=count, method="dr")


def objective(y, isotropic, x):
    return imaging.misfit(x, y) + LAM * imaging.total_variation(x, isotropic)


def race(y, isotropic, name, peer, target):
    error = imaging.excess_over_optimum(
        partial(objective, y, isotropic), partial(by_hand, y, isotropic)
    )
    count = fewest_iterations(partial(peer, y), lambda x: error(x) <= imaging.OBJECTIVE_ACCURACY)
    yield imaging.outcome(
        f"{'isotropic' if isotropic else 'anisotropic'} TV denoising, {len(y)}²",
        name,
        partial(peer, y, count),
        partial(named, y, isotropic),
        partial(by_hand, y, isotropic),
        error=error,
        target=target,
    )


def run():
    y = imaging.noisy(imaging.photo(512), SIGMA)
    yield from race(y, True, "PyProximal TV", isotropic_peer, target=30)
    yield from race(y, False, "prox_tv", anisotropic_peer, target=3)
