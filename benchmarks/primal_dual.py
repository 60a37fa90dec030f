"""PyProximal's primal–dual method, set up as a peer for total variation."""

import numpy as np
import pylops
import pyproximal

NAME = "PyProximal PrimalDual"
GRADIENT_NORM = np.sqrt(8)


class Prox(pyproximal.ProxOperator):
    """A function of images, given by its `prox(image, step)`."""

    def __init__(self, prox, shape):
        super().__init__()
        self._prox, self._shape = prox, shape

    def __call__(self, x):
        return np.nan  # The solver only logs the value.

    def prox(self, x, tau):
        return self._prox(x.reshape(self._shape), tau).ravel()


def gradient(shape):
    return pylops.Gradient(shape, edge=False, kind="forward")


def solve(f, g, K, start, step, norm, count, callback):
    """Minimise f(x) + g(Kx), with the longest dual step that `step` and K's `norm` allow."""
    watch = callback and (lambda x: callback(x.reshape(start.shape)))
    x = pyproximal.optimization.primaldual.PrimalDual(
        f, g, K, start.ravel(), step, 1 / (step * norm**2), niter=count, callback=watch
    )
    return x.reshape(start.shape)


def solve_tv(prox, lam, start, step, count, callback):
    """Minimise lam TV(x) plus the function whose prox is given."""
    f, g = Prox(prox, start.shape), pyproximal.L21(ndim=2, sigma=lam)
    return solve(f, g, gradient(start.shape), start, step, GRADIENT_NORM, count, callback)
