"""Error against the number of samples, beside the minimax rates.

Over functions of bounded variation, the best error falls as n^(−2/3), and the best linear one
only as n^(−1/2). Thresholding comes within a logarithm of the first. The test function is on
the border of the class: its k-th largest jump has size 1 / k.
"""

from functools import partial

import matplotlib.pyplot as plt
import numpy as np

import sparse_recover as sr
from examples.running import run
from sparse_recover import oracle

SIGMA = 0.1


def staircase(n, jumps=20_000):
    rng = np.random.default_rng(0)
    places = (n * rng.random(jumps)).astype(int)
    return np.cumsum(np.bincount(places, rng.choice([-1, 1], jumps) / np.arange(1, jumps + 1), n))


def errors(n):
    """The mean squared error per sample of each estimator."""
    x, haar = staircase(n), sr.Wavelet(n, "haar")
    estimators = {
        "Haar, universal hard": partial(sr.denoise, transform=haar, threshold="universal"),
        "denoise(y)": sr.denoise,
    }
    risks = {name: oracle.simulate(f, x, SIGMA, trials=4).risk for name, f in estimators.items()}
    risks["oracle linear filter"] = oracle.diagonal_risk(sr.Cosine(n) @ x, SIGMA)
    risks["oracle in Haar"] = oracle.frame_risk(x, haar, SIGMA)
    return {name: risk / n for name, risk in risks.items()}


def main():
    sizes = 2 ** np.arange(9, 17)
    rows = [errors(n) for n in sizes]
    figure, ax = plt.subplots(figsize=(8, 6), layout="constrained")
    for name in rows[0]:
        values = [row[name] for row in rows]
        slope = np.polyfit(np.log(sizes), np.log(values), 1)[0]
        ax.loglog(sizes, values, "o-", label=f"{name}: slope {slope:.2f}")
    for name, rate, start, style in [
        ("linear minimax rate, −1/2", 1 / 2, 1.3 * rows[0]["oracle linear filter"], "k--"),
        ("minimax rate, −2/3", 2 / 3, 0.7 * rows[0]["oracle in Haar"], "k:"),
    ]:
        ax.loglog(sizes, start * (sizes / sizes[0]) ** -rate, style, label=name)
    ax.set(xlabel="samples, n", ylabel="mean squared error")
    ax.legend()
    return figure


if __name__ == "__main__":
    run(main)
