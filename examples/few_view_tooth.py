"""Reconstruct a CT slice from 30 of its views.

Filtered back-projection fills the image with streaks. Total variation with a sign constraint comes
close to the back-projection of every view.

A measured scan is an .npz file with a parallel-beam `sinogram` of line integrals, of shape
(slices, views, bins), and the views' angles `theta_deg`. The first slice is used.
"""

import numpy as np

import sparse_recover as sr
from examples.running import run
from examples.simulation import noisy, snr
from sparse_recover import plot

VIEWS = 30


def simulated_scan(side=160):
    degrees = np.arange(180)
    R = sr.Radon((1, side, side), degrees=degrees, detectors=side + 20, center=side / 2 + 5)
    phantom = sr.shepp_logan(4 * side).reshape(1, side, 4, side, 4).mean(axis=(2, 4))
    return {"sinogram": noisy(R @ phantom, 0.1), "theta_deg": degrees}


def locate(sinogram, degrees):
    """The bin of the rotation axis, and the side of a square around it that holds the object."""
    shadow = np.where(sinogram > 0.05 * sinogram.max(), sinogram, 0)
    # The object's centre of mass circles the axis.
    centroids = shadow @ np.arange(shadow.shape[1]) / shadow.sum(axis=1)
    theta = np.radians(degrees)
    circle = np.column_stack([np.ones_like(theta), np.cos(theta), np.sin(theta)])
    center = np.linalg.lstsq(circle, centroids)[0][0]
    return center, round(2.1 * np.abs(np.flatnonzero(shadow.any(axis=0)) - center).max())


def reconstruct(scan):
    """The back-projections of all the views and of a few, and the `Result` from those few."""
    sinogram, degrees = scan["sinogram"][0], scan["theta_deg"]
    center, side = locate(sinogram, degrees)
    geometry = {"shape": (side, side), "detectors": sinogram.shape[1], "center": center}
    full = sr.filtered_back_projection(sr.Radon(degrees=degrees, **geometry), sinogram, "cosine")

    kept = np.arange(VIEWS) * len(degrees) // VIEWS
    R, y = sr.Radon(degrees=degrees[kept], **geometry), sinogram[kept]
    direct = sr.filtered_back_projection(R, y, "hann")
    return full, direct, sr.tv_recover(R, y, lam=0.05 * y.max(), nonneg=True)


def main(path=None):
    full, direct, result = reconstruct(simulated_scan() if path is None else np.load(path))
    print(result)
    images = {
        "back-projection, all views": full,
        f"back-projection, {VIEWS} views: {snr(direct, full):.1f} dB": direct,
        f"total variation, {VIEWS} views: {snr(result.x, full):.1f} dB": result.x,
    }
    figure = plot.images(images, vmin=0, vmax=np.percentile(full, 99.9)).flat[0].figure
    figure.set_size_inches(12, 4.4)
    return figure


if __name__ == "__main__":
    run(main)
