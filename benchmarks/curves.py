"""python -m benchmarks.curves: draw time against accuracy, into docs/time_to_accuracy.png.

Each of our points is a whole solve at one `tol`. The peer's curve is one run, with the step that
reaches 1e-4 soonest.
"""

from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from benchmarks import imaging
from benchmarks.races import sweep
from benchmarks.timing import timed

PROBLEMS = {
    "wavelet MRI": partial(sweep.scanning, "wavelets"),
    "TV MRI": partial(sweep.scanning, "tv"),
    "TV denoising": sweep.denoising,
    "TV inpainting": sweep.inpainting,
    "lasso, partial DCT": sweep.cosine_spikes,
    "lasso, PyLops convolution": sweep.deconvolution,
}
TOLERANCES, FLOOR = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6), 1e-7


def draw(axes, problem):
    error = imaging.excess_over_optimum(problem.objective, problem.by_hand, FLOOR)
    step, count = sweep.best_step(problem, error, 1e-4)
    errors = []
    problem.peer(step, 4 * count, lambda x: errors.append(error(x)))
    seconds, _ = timed(partial(problem.peer, step, 4 * count, None))
    clock = seconds * np.arange(1, len(errors) + 1) / len(errors)
    axes.loglog(clock, np.minimum.accumulate(errors), color="C1", label="the peer's error")
    times, results = zip(*(timed(partial(problem.named, tol)) for tol in TOLERANCES), strict=True)
    reached = np.maximum([error(result.x) for result in results], FLOOR)
    axes.loglog(times, reached, "o-", color="C0", clip_on=False, label="our error")
    axes.loglog(times, TOLERANCES, ":", color="C0", label="the tol that we certify")
    axes.set_ylim(FLOOR, 1)


figure, panels = plt.subplots(2, 3, figsize=(11, 6.5), sharey=True, layout="constrained")
for axes, (name, build) in zip(panels.flat, PROBLEMS.items(), strict=True):
    draw(axes, problem := build())
    axes.set_title(f"{name}\nagainst {problem.peer_name}", fontsize=10)
panels[1, 0].legend(loc="lower left", fontsize=9)
figure.supxlabel("seconds")
figure.supylabel("relative excess of the objective")
figure.savefig(Path(__file__).parents[1] / "docs" / "time_to_accuracy.png", dpi=90)
