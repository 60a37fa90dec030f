"""What the races on fast operators share: the data, the judging and the timing of both sides.

Errors are computed in NumPy, from nothing but the image that a solver returns.
"""

import contextlib
from functools import partial

import cvxpy as cp
import numpy as np
import scipy.fft
import skimage.color
import skimage.data
import skimage.transform

import sparse_recover as sr
from benchmarks.timing import Outcome, timed

OBJECTIVE_ACCURACY = 1e-4


def photo(side, name="camera"):
    image = getattr(skimage.data, name)()
    grey = skimage.color.rgb2gray(image) if image.ndim == 3 else image
    return skimage.transform.resize(grey, (side, side))


def with_phase(image):
    """The image under a smooth phase, as a scanner sees it."""
    rows, columns = np.meshgrid(*(np.linspace(-1, 1, n) for n in image.shape), indexing="ij")
    return image * np.exp(1j * (rows + columns**2))


def noisy(clean, sigma, seed=0):
    rng = np.random.default_rng(seed)
    noise = rng.standard_normal(clean.shape)
    if np.iscomplexobj(clean):
        noise = (noise + 1j * rng.standard_normal(clean.shape)) / np.sqrt(2)
    return clean + sigma * noise


def cosine_samples(x, mask):
    return scipy.fft.dct(x, norm="ortho")[mask]


def from_cosine_samples(y, mask):
    spectrum = np.zeros(mask.size)
    spectrum[mask] = y
    return scipy.fft.idct(spectrum, norm="ortho", overwrite_x=True)


def misfit(predicted, y):
    return np.linalg.norm(predicted - y) ** 2 / 2


def total_variation(x, isotropic=True):
    steps = abs(np.array([np.diff(x, axis=k, append=x.take([-1], k)) for k in range(x.ndim)]))
    return (np.sqrt((steps**2).sum(axis=0)) if isotropic else steps).sum()


def distance_from(truth):
    return lambda x: np.linalg.norm(x - truth) / np.linalg.norm(truth)


def excess_over_optimum(objective, solve, accuracy=OBJECTIVE_ACCURACY):
    """The relative excess of `objective`, as a function of x.

    The optimum is its value at `solve(tol)`, ten times more accurate than the race asks.
    """
    optimum = objective(solve(accuracy / 10).x)
    return lambda x: objective(x) / optimum - 1


def minimize(objective, constraints=(), *, tol):
    return sr.solve(cp.Problem(cp.Minimize(objective), list(constraints)), tol=tol)


class _AccurateError(Exception):
    """Ends a peer's run from inside its callback."""


def stopped_when_accurate(peer, error, allowed=OBJECTIVE_ACCURACY, most=20_000):
    """`peer(count, callback)` as a job that stops at its first accurate iterate."""
    return partial(peer, _first_accurate(peer, error, allowed, most), None)


def _first_accurate(peer, error, allowed, most):
    errors = []

    def watch(x):
        errors.append(error(x))
        if errors[-1] <= allowed:
            raise _AccurateError

    with contextlib.suppress(_AccurateError):
        peer(most, watch)
        raise RuntimeError(f"The peer's error is {errors[-1]:.1e} after {most} iterations.")
    return len(errors)


def with_best_step(peer, steps, error, allowed=OBJECTIVE_ACCURACY, most=20_000):
    """The step with which `peer(step, count, callback)` is accurate soonest, and its count."""
    best = steps[0]
    for step in steps:
        with contextlib.suppress(RuntimeError):
            best, most = step, _first_accurate(partial(peer, step), error, allowed, most)
    return best, most


def outcome(case, peer, job, named, by_hand, *, error, target, allowed=OBJECTIVE_ACCURACY):
    """Time the peer's `job()` against `named(tol)` and `by_hand(tol)`, which give a Result."""
    peer_seconds, _ = timed(job)
    runs = [timed(partial(solve, allowed)) for solve in (named, by_hand)]
    worst = max(error(result.x) if result.status == "optimal" else np.inf for _, result in runs)
    return Outcome(case, peer, runs[0][0], peer_seconds, target, worst, allowed, runs[1][0])
