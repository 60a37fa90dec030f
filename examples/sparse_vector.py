"""Estimate a very sparse vector: two spikes that hold as much energy as all the noise.

Shrinking every entry by one factor, as James–Stein does, leaves a risk of n / 2. Hard
thresholding at √(2 log n) leaves about 2 + 1.13 √(log n), close to the oracle's 2.
"""

from functools import partial

import matplotlib.pyplot as plt
import numpy as np

import sparse_recover as sr
from examples.running import run
from sparse_recover import oracle


def spikes(n):
    theta = np.zeros(n)
    theta[[n // 4, 2 * n // 3]] = np.sqrt(n / 2)
    return theta


def estimators(n):
    threshold = sr.universal_threshold(n)
    return {
        "the data": lambda y: y,
        "James–Stein": partial(sr.james_stein, sigma=1),
        "soft": partial(sr.soft_threshold, threshold=threshold),
        "hard": partial(sr.hard_threshold, threshold=threshold),
    }


def main():
    figure, axes = plt.subplot_mosaic(
        [[name, "risk"] for name in estimators(2)], figsize=(11, 6), layout="constrained"
    )
    sizes, risks = 2 ** np.arange(6, 14), axes["risk"]
    y = spikes(512) + np.random.default_rng(0).standard_normal(512)
    for index, (name, estimator) in enumerate(estimators(512).items()):
        axes[name].plot(estimator(y), color=f"C{index}", linewidth=0.7)
        axes[name].set(ylabel=name, ylim=(-4, 19))
        runs = [oracle.simulate(estimators(n)[name], spikes(n), sigma=1) for n in sizes]
        errors = [2 * found.standard_error for found in runs]
        risks.errorbar(sizes, [found.risk for found in runs], errors, fmt="o-", label=name)
    exact = [oracle.hard_risk(spikes(n), sr.universal_threshold(n), 1) for n in sizes]
    risks.plot(sizes, exact, "k", linewidth=0.8, label="hard, exact")
    risks.plot(sizes, [oracle.threshold_bound(spikes(n), 1) for n in sizes], "k--", label="bound")
    risks.plot(sizes, [oracle.projection_risk(spikes(n), 1) for n in sizes], "k:", label="oracle")
    risks.set(xscale="log", yscale="log", xlabel="n", ylabel="risk, ± two standard errors")
    risks.legend()
    return figure


if __name__ == "__main__":
    run(main)
