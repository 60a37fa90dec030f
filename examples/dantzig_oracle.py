"""The Dantzig selector beside an oracle that knows which coefficients stand above the noise.

With 200 measurements of 500 unknowns, the error stays within a multiple of log p times the
oracle's Σ min(θ², σ²) as the vector fills up. Refitting removes most of that factor.
"""

import matplotlib.pyplot as plt
import numpy as np

import sparse_recover as sr
from examples.running import run
from sparse_recover import oracle

ROWS, COLUMNS, SIGMA, DRAWS = 200, 500, 0.05, 12


def risks(sparsity, rng):
    """The squared errors of the selector, of its refit and of the oracle, on one problem."""
    A = rng.standard_normal((ROWS, COLUMNS))
    A /= np.linalg.norm(A, axis=0)
    theta = np.zeros(COLUMNS)
    theta[:sparsity] = rng.standard_normal(sparsity)
    y = A @ theta + SIGMA * rng.standard_normal(ROWS)
    fits = [sr.dantzig(A, y, sigma=SIGMA, refit=refit) for refit in (False, True)]
    return *(np.sum((fit.x - theta) ** 2) for fit in fits), oracle.projection_risk(theta, SIGMA)


def main():
    rng, sparsities = np.random.default_rng(0), np.array([1, 2, 3, 5, 8, 11, 14, 17, 20])
    means = np.array([np.mean([risks(k, rng) for _ in range(DRAWS)], axis=0) for k in sparsities])
    selector, refit, ideal = means.T / SIGMA**2
    figure, axes = plt.subplots(figsize=(7, 5), layout="constrained")
    axes.plot(sparsities, selector, "o-", label="Dantzig selector")
    axes.plot(sparsities, refit, "o-", label="Gauss–Dantzig selector")
    axes.plot(sparsities, 2 * np.log(COLUMNS) * (1 + ideal), "k--", label="2 log p · (σ² + oracle)")
    axes.plot(sparsities, ideal, "k:", label="oracle, Σ min(θ², σ²)")
    axes.set(xlabel="non-zero coefficients", ylabel="mean squared error / σ²", yscale="log")
    axes.set_xticks(sparsities)
    axes.legend()
    return figure


if __name__ == "__main__":
    run(main)
