"""Deblur a planet seen through a flawed telescope.

Before its repair, Hubble spread most of a point's light over a wide halo. Huber's loss keeps bad
pixels from ringing, and the sign constraint keeps the sky dark.

A measured exposure is an .npz file with an `image` that has dark sky all round its edge, and the
point spread function `psf`, whose peak is its middle pixel.
"""

import cvxpy as cp
import numpy as np

import sparse_recover as sr
from examples.running import run
from examples.simulation import noisy
from sparse_recover import plot


def simulated_exposure(side=160):
    """A banded globe and two rings, under a sharp core with a halo, and one bad pixel."""
    y, x = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    orbit = np.hypot(x, 2.8 * y)
    rings = 900 * (abs(orbit - 0.56) < 0.08) + 600 * (abs(orbit - 0.76) < 0.06)
    in_view = (np.hypot(x, y) < 0.38) & ((y < 0) | (rings == 0))
    planet = np.where(in_view, 650 + 60 * np.sin(40 * y), rings)
    psf = 1 / (1 + np.hypot(*np.mgrid[-10:11, -10:11]) ** 2)
    psf /= psf.sum()
    image = noisy(sr.Blur(planet.shape, psf) @ planet, 2.0)
    image[8, 80] = -400
    return {"image": image, "psf": psf}


def deblur(image, psf):
    peak = image.max()
    x = cp.Variable(image.shape, nonneg=True)
    residual = sr.Blur(image.shape, psf, "wrap") @ x - image
    cost = cp.sum(cp.huber(residual, 0.01 * peak)) + 1e-3 * peak * sr.tv(x)
    return sr.solve(cp.Problem(cp.Minimize(cost)))


def main(path=None):
    exposure = simulated_exposure() if path is None else np.load(path)
    result = deblur(exposure["image"], exposure["psf"])
    print(result)
    images = {"observed": exposure["image"], "deblurred": result.x}
    axes = plot.images(images, vmin=0, vmax=np.percentile(result.x, 99.9))
    figure = axes.flat[0].figure
    figure.set_size_inches(10, 5.3)
    return figure


if __name__ == "__main__":
    run(main)
