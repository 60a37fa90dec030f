"""Reconstruct an undersampled MRI scan, by hand-written CVXPY.

The model and its weights are those of SparseMRI, by Lustig, Donoho and Pauly: a complex image
under both total variation and wavelet sparsity.

A measured scan is an .npz file with three arrays of one shape: centred `kspace`, the `mask` of
measured samples, and `pdf`, the probability with which each sample was drawn.
"""

import cvxpy as cp
import numpy as np

import sparse_recover as sr
from examples.running import run
from examples.simulation import noisy
from sparse_recover import plot


def simulated_scan(side=128):
    """Whole columns of the head phantom's k-space, most of them near the centre."""
    frequencies = np.abs(np.linspace(-1, 1, side, endpoint=False))
    pdf = np.minimum(1, 0.15 + 1.4 * (1 - frequencies) ** 5) * np.ones((side, 1))
    mask = np.random.default_rng(0).random(side) < pdf
    kspace = noisy(sr.Fourier(mask.shape, centered=True) @ sr.shepp_logan(side), 0.005)
    return {"kspace": mask * kspace, "mask": mask, "pdf": pdf}


def reconstruct(scan):
    """The zero-filled image with density compensation, and the `Result`, on one scale."""
    mask = scan["mask"].astype(bool)
    F = sr.Fourier(mask.shape, mask, centered=True)
    y = scan["kspace"][mask]
    zero_filled = F.H @ (y / scan["pdf"][mask])
    # The weights are meant for an image whose peak is one.
    peak = np.abs(zero_filled).max()

    W = sr.Wavelet(mask.shape)
    x = cp.Variable(mask.shape, complex=True)
    cost = cp.sum_squares(F @ x - y / peak) + 0.002 * sr.tv(x) + 0.005 * cp.norm1(W @ x)
    return zero_filled / peak, sr.solve(cp.Problem(cp.Minimize(cost)))


def main(path=None):
    zero_filled, result = reconstruct(simulated_scan() if path is None else np.load(path))
    print(result)
    axes = plot.images({"zero-filled": zero_filled, "TV and wavelets": result.x}, vmax=0.8)
    figure = axes.flat[0].figure
    figure.set_size_inches(10, 5.3)
    return figure


if __name__ == "__main__":
    run(main)
