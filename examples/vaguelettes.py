"""Invert a noisy scan and a noisy blur by shrinkage.

The singular basis of either operator is made of sinusoids, which suit edges badly. Wavelets suit
edges and nearly diagonalise the operator too.
"""

import matplotlib.pyplot as plt
import numpy as np

import sparse_recover as sr
from examples.running import run
from examples.simulation import snr


def title(name, estimate, truth):
    return f"{name}: {snr(estimate, truth):.1f} dB"


def main():
    rng = np.random.default_rng(0)
    figure, (top, bottom) = plt.subplots(
        2, 3, figsize=(11, 6.5), height_ratios=[3, 2], layout="constrained"
    )

    phantom = sr.shepp_logan(160)
    R = sr.Radon(phantom.shape, degrees=np.arange(180))
    sinogram = R @ phantom + 1.5 * rng.standard_normal(R.dimsd)
    images = {
        "back-projection, cosine filter": sr.filtered_back_projection(R, sinogram, "cosine"),
        "singular basis": sr.singular_recover(R, sinogram),
        "vaguelettes": sr.vaguelette_recover(R, sinogram),
    }
    for ax, (name, image) in zip(top, images.items(), strict=True):
        ax.imshow(image, cmap="gray", vmin=0, vmax=0.6)
        ax.set(title=title(name, image, phantom), xticks=[], yticks=[])

    blocks = sr.blocks(1024)
    A = sr.Blur(blocks.shape, np.ones(15) / 15)
    y = A @ blocks + 0.04 * rng.standard_normal(blocks.size)
    signals = {
        "blurred": y,
        "singular basis": sr.singular_recover(A, y),
        "vaguelettes": sr.vaguelette_recover(A, y),
    }
    for ax, (name, signal) in zip(bottom, signals.items(), strict=True):
        ax.plot(blocks, color="0.8")
        ax.plot(signal, linewidth=0.8)
        ax.set_title(title(name, signal, blocks))
    return figure


if __name__ == "__main__":
    run(main)
