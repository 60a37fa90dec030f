"""Recover an image from 8% of its Fourier coefficients.

The samples lie on 22 lines through the origin. Setting the others to zero smears the image; the
image of least total variation that has the same samples is the original.
"""

import cvxpy as cp

import sparse_recover as sr
from examples.running import run
from sparse_recover import plot


def main():
    truth = sr.shepp_logan(256)
    A = sr.Fourier(truth.shape, sr.radial_mask(truth.shape, lines=22))
    y = A @ truth

    x = cp.Variable(truth.shape)
    problem = cp.Problem(cp.Minimize(sr.tv(x)), [A @ x == y])
    print(sr.solve(problem))

    axes = plot.images({"zero-filled": (A.H @ y).real, "recovered": x.value}, truth=truth)
    return axes.flat[0].figure


if __name__ == "__main__":
    run(main)
