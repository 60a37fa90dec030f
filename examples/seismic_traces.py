"""Fill in the missing traces of a seismic gather with curvelets.

Reflections are smooth along their fronts and oscillate across them, as curvelets do. A gap cuts
the fronts and takes many more curvelets, so the sparsest fit closes it.

A measured gather is an .npz file with `gather` of shape (traces, samples). 40% of the traces are
removed at random. Of a long record, samples 600 to 1200 are used.
"""

import matplotlib.pyplot as plt
import numpy as np

import sparse_recover as sr
from examples.running import run
from examples.simulation import snr
from sparse_recover import plot

WINDOW = slice(600, 1200)


def simulated_gather(traces=64, samples=128):
    """Ricker pulses along hyperbolas."""
    offset, time = np.ogrid[:traces, :samples]
    gather = np.zeros((traces, samples))
    for depth, slowness, strength in [(20, 0.9, 1), (45, 0.9, -0.7), (70, 0.8, 0.8), (100, 0.7, 1)]:
        delay = (time - np.hypot(depth, slowness * offset)) / 3
        gather += strength * (1 - 2 * delay**2) * np.exp(-(delay**2))
    return gather


def measured_gather(path):
    gather = np.load(path)["gather"]
    return gather[:, WINDOW] if gather.shape[1] >= WINDOW.stop else gather


def fill_in(gather):
    """The gather with gaps, the gather filled in, and the `Result`."""
    kept = sr.line_mask(gather.shape, 0.6, decay=0)
    # Curvelets are periodic. Extra unknown traces keep the first and the last apart.
    M = sr.Mask(np.pad(kept, [(0, 16), (0, 0)]))
    y = gather[kept]
    result = sr.basis_pursuit(M, y, epsilon=0.02 * np.linalg.norm(y), transform=sr.Curvelet(M.dims))
    return kept * gather, result.x[: len(gather)], result


def main(path=None):
    gather = simulated_gather() if path is None else measured_gather(path)
    gapped, filled, result = fill_in(gather)
    print(result)
    images = {
        "recorded": gather.T,
        f"40% of traces removed: {snr(gapped, gather):.1f} dB": gapped.T,
        f"filled in: {snr(filled, gather):.1f} dB": filled.T,
        "difference": (filled - gather).T,
    }
    figure, axes = plt.subplots(1, 4, figsize=(13, 6.5), layout="constrained")
    clip = np.percentile(np.abs(gather), 99.5)
    plot.images(images, axes, vmin=-clip, vmax=clip, aspect="auto", interpolation="nearest")
    axes[0].set(xlabel="trace", ylabel="time")
    return figure


if __name__ == "__main__":
    run(main)
