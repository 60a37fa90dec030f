"""Linear against non-linear estimation on Blocks, Bumps, HeaviSine and Doppler.

A linear estimator smooths everywhere alike, so it must blur the jumps or keep the noise, even
when an oracle gives it the signal's spectrum. Thresholding adapts from place to place.
"""

import matplotlib.pyplot as plt
import numpy as np

import sparse_recover as sr
from examples.running import run

SIGNALS = {"Blocks": sr.blocks, "Bumps": sr.bumps, "HeaviSine": sr.heavisine, "Doppler": sr.doppler}


def main():
    n, rng = 2048, np.random.default_rng(0)
    t = np.arange(n) / n
    figure, axes = plt.subplots(5, 4, figsize=(13, 9), sharex=True, sharey="col")
    for column, (name, signal) in zip(axes.T, SIGNALS.items(), strict=True):
        x = 7 * signal(n) / signal(n).std()
        y = x + rng.standard_normal(n)
        spectrum = abs(np.fft.fft(x, norm="ortho")) ** 2
        estimates = {
            name: y,
            "spline, by GCV": sr.smoothing_spline(y),
            "Wiener, true spectrum": sr.wiener_filter(y, spectrum=spectrum, sigma=1),
            "db4, universal hard": sr.denoise(y, sr.Wavelet(n), threshold="universal"),
            "denoise(y)": sr.denoise(y),
        }
        for ax, (label, estimate) in zip(column, estimates.items(), strict=True):
            ax.plot(t, estimate, linewidth=0.6)
            ax.set_title(f"{label}: MSE {np.mean((estimate - x) ** 2):.3f}", fontsize=10)
    figure.subplots_adjust(left=0.04, right=0.99, bottom=0.04, top=0.96, hspace=0.3)
    return figure


if __name__ == "__main__":
    run(main)
