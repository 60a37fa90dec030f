"""Set the best subset, its convex stand-ins and the greedy methods beside the ideal risk.

Every method knows σ. The lasso tunes its weight to the data; the others threshold at σ√(2 log p).
With little noise the subset methods come close to the oracle, while the ℓ1 methods pay for
shrinking large coefficients. Once coefficients sink towards the noise, shrinking is the safer bet.
Each point averages only ten draws, so it can dip below the ideal.
"""

import warnings
from functools import partial

import matplotlib.pyplot as plt
import numpy as np

import sparse_recover as sr
from examples.running import run
from sparse_recover import oracle

ROWS, COLUMNS, TRIALS = 40, 24, 10
METHODS = {
    "best subset": sr.best_subset,
    "forward selection": partial(sr.best_subset, method="forward"),
    "orthogonal matching pursuit": partial(sr.best_subset, method="omp"),
    "lasso": sr.lasso,
    "Dantzig selector": sr.dantzig,
}


def design(correlation):
    """Unit columns, each correlated with its neighbours."""
    A = np.random.default_rng(0).standard_normal((ROWS, COLUMNS))
    for j in range(1, COLUMNS):
        A[:, j] = correlation * A[:, j - 1] + np.sqrt(1 - correlation**2) * A[:, j]
    return A / np.linalg.norm(A, axis=0)


def risks(correlation, sigma):
    """Each method's E‖Aθ − fit‖² / σ², and the oracle's."""
    A = design(correlation)
    signal = A[:, [2, 4, 10, 12, 18, 20]] @ [1, 1, -1, -1, 1, -1]

    def risk(method):
        fit = oracle.simulate(
            lambda y: A @ method(A, y, sigma=sigma).x, signal, sigma, trials=TRIALS
        )
        return fit.risk

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* is a heuristic", sr.NotOptimalWarning)
        found = [risk(method) for method in METHODS.values()]
    return np.array([*found, oracle.subset_risk(signal, A, sigma)]) / sigma**2


def main():
    figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.5), sharey=True, layout="constrained")
    sigmas, correlations = [0.02, 0.06, 0.2, 0.6], [0, 0.6, 0.8, 0.95]
    for ax, across, table in [
        (left, sigmas, [risks(0.8, sigma) for sigma in sigmas]),
        (right, correlations, [risks(correlation, 0.04) for correlation in correlations]),
    ]:
        *curves, ideal = np.transpose(table)
        for name, curve, marker in zip(METHODS, curves, "osd^v", strict=True):
            ax.plot(across, curve, marker=marker, fillstyle="none", label=name)
        ax.plot(across, ideal, "k--", label="ideal risk")
    left.set(xscale="log", yscale="log", xlabel="σ", ylabel="risk / σ²", title="correlation 0.8")
    left.set_xticks(sigmas, map(str, sigmas))
    left.set_xticks([], minor=True)
    right.set(xlabel="correlation of neighbouring columns", title="σ = 0.04")
    figure.legend(*left.get_legend_handles_labels(), loc="outside lower center", ncols=6)
    return figure


if __name__ == "__main__":
    run(main)
