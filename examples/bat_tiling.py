"""Tile the time–frequency plane to fit a bat's call.

Wavelet packets, cosine packets and chirplets each adapt to the same noisy call. Only chirplets
can slant their tiles, so they need the fewest. A measured call is an .npz file with samples `x`.
"""

import matplotlib.pyplot as plt
import numpy as np

import sparse_recover as sr
from examples.running import run
from examples.simulation import snr
from sparse_recover.plot import tiling


def simulated_call(size=400):
    """A falling chirp and two harmonics."""
    t = np.arange(size) / size
    phase = 2 * np.pi * size * (0.07 * t - 0.06 * np.exp(-2 * t))
    return sum(
        strength * np.exp(-(((t - middle) / 0.2) ** 2)) * np.cos(harmonic * phase)
        for harmonic, strength, middle in [(1, 0.6, 0.3), (2, 1, 0.5), (3, 0.4, 0.7)]
    )


def main(path=None):
    call = simulated_call() if path is None else np.load(path)["x"]
    sigma = 0.3 * call.std()
    y = call + sigma * np.random.default_rng(0).standard_normal(call.size)

    fits = {}
    for library in ("wavelet-packets", "cosine-packets"):
        basis = sr.best_basis(y, library, sigma=sigma)
        fits[library.replace("-", " ")] = sr.denoise(y, basis, sigma=sigma), basis
    fits["chirplets"] = sr.chirplet_denoise(y, sigma=sigma)

    figure, axes = plt.subplots(
        2, 3, figsize=(12, 6), height_ratios=[1, 3], sharex=True, sharey="row", layout="constrained"
    )
    for (top, bottom), (name, (estimate, basis)) in zip(axes.T, fits.items(), strict=True):
        top.plot(y, color="0.8", linewidth=0.6)
        top.plot(estimate, linewidth=0.6)
        top.set_title(f"{name}: {snr(estimate, call):.1f} dB")
        tiling(basis, bottom, y=estimate).label_outer()
    return figure


if __name__ == "__main__":
    run(main)
