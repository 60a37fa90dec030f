"""Recover smooth edges from heavy noise with wedgelets.

A wavelet needs a term for every step along an edge; a wedgelet follows the edge with a line.
"""

import matplotlib.pyplot as plt
import numpy as np

import sparse_recover as sr
from examples.running import run
from examples.simulation import snr


def main():
    v, u = (np.indices((256, 256)) + 0.5) / 256
    image = (np.hypot((u - 0.42) / 0.3, (v - 0.4) / 0.22) < 1) + 0.6 * (
        v > 0.78 + np.sin(7 * u) / 12
    )
    y = image + 0.5 * np.random.default_rng(0).standard_normal(image.shape)
    estimates = {
        "noisy": y,
        "wavelet shrinkage": sr.denoise(y),
        "one wedgelet tree": sr.wedgelet_denoise(y, shifts=1),
        "four shifted trees": sr.wedgelet_denoise(y),
    }
    figure, axes = plt.subplots(1, 4, figsize=(13, 3.6), layout="constrained")
    for ax, (name, estimate) in zip(axes, estimates.items(), strict=True):
        ax.imshow(estimate, cmap="gray", vmin=-0.2, vmax=1.2)
        ax.set(title=f"{name}: {snr(estimate, image):.1f} dB", xticks=[], yticks=[])
    return figure


if __name__ == "__main__":
    run(main)
