"""Where basis pursuit recovers a sparse vector exactly, and where it abruptly stops.

Each cell is the share of exact recoveries from Gaussian measurements of 120 unknowns. The curve
is Donoho and Tanner's limit for many unknowns.
"""

import matplotlib.pyplot as plt
import numpy as np
import scipy.special

import sparse_recover as sr
from examples.running import run

COLUMNS, CELLS, DRAWS = 120, 12, 5


def recovers(undersampling, density, rng):
    A = rng.standard_normal((round(undersampling * COLUMNS), COLUMNS))
    x = np.zeros(COLUMNS)
    used = max(round(density * len(A)), 1)
    x[:used] = rng.standard_normal(used)
    return np.allclose(sr.basis_pursuit(A, A @ x).x, x, atol=1e-6)


def donoho_tanner():
    """The curve, traced by the threshold z at which soft thresholding has its minimax risk."""
    z = np.linspace(0, 4, 200)
    density = np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
    excess = density - z * scipy.special.ndtr(-z)
    return 2 * density / (z + 2 * excess), excess / density


def main():
    rng, middles = np.random.default_rng(0), (np.arange(CELLS) + 0.5) / CELLS
    shares = [
        [np.mean([recovers(across, up, rng) for _ in range(DRAWS)]) for across in middles]
        for up in middles
    ]
    figure, axes = plt.subplots(figsize=(6.5, 5.2), layout="constrained")
    picture = axes.imshow(shares, origin="lower", extent=(0, 1, 0, 1), cmap="Blues")
    axes.plot(*donoho_tanner(), "C1", linewidth=2.5, label="Donoho–Tanner")
    axes.set(xlabel="measurements / unknowns", ylabel="non-zeros / measurements")
    axes.legend(loc="upper left")
    figure.colorbar(picture, label="share recovered exactly")
    return figure


if __name__ == "__main__":
    run(main)
