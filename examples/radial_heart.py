"""Reconstruct one frame of a heartbeat from 25 radial spokes.

The heart moves and the gradients lag, so the spokes disagree where they cross at the centre of
k-space. No image fits them to within the noise, which is why the misfit is a penalty and not a
constraint. Needs the `nufft` extra.

A measured scan is an .npz file with `kspace` of shape (coils, spokes, samples) and `traj` of shape
(spokes, samples, 2), in cycles per pixel. The image's side is the number of samples on a spoke.
"""

import numpy as np

import sparse_recover as sr
from examples.running import run
from examples.simulation import coil_images, noisy
from sparse_recover import plot


def simulated_scan(side=80, spokes=25):
    traj = sr.radial_trajectory(spokes, side).reshape(spokes, side, 2)
    F = sr.NonuniformFourier((side, side), traj)
    kspace = np.array([F @ image for image in coil_images(side, coils=4)])
    return {"kspace": noisy(kspace, 0.01), "traj": traj}


def reconstruct(scan):
    """The gridded image and the `Result`."""
    kspace, traj = scan["kspace"], scan["traj"]
    _, spokes, side = kspace.shape
    y, points = kspace.reshape(len(kspace), -1), traj.reshape(-1, 2)
    A = sr.MultiCoil(sr.estimate_coil_maps(y, points, shape=(side, side)), points)
    # The area of k-space that each sample stands for, in grid cells.
    area = np.pi * np.maximum(side * np.linalg.norm(points, axis=1), 0.25) / spokes
    gridded = A.H @ (area * y)
    return gridded, sr.tv_recover(A, y, lam=0.002 * np.abs(gridded).max())


def main(path=None):
    gridded, result = reconstruct(simulated_scan() if path is None else np.load(path))
    print(result)
    brightest = np.percentile(np.abs(result.x), 99.8)
    axes = plot.images({"gridding": gridded, "total variation": result.x}, vmax=brightest)
    figure = axes.flat[0].figure
    figure.set_size_inches(10, 5.3)
    return figure


if __name__ == "__main__":
    run(main)
