"""Tolerances, weights, dimensions and precisions that no method was tuned on. The target is 2×.

The peer gets the best of a grid of steps for each case.
"""

from functools import partial

import numpy as np
import skimage.color
import skimage.data
import skimage.transform

import sparse_recover as sr
from benchmarks import imaging, inverse_problems
from benchmarks.inverse_problems import Problem
from benchmarks.regression import sparse_signal

# A peer that is not accurate by then is timed as if it were, so the ratio is a lower bound.
MOST_ITERATIONS = 2500


def scene(shape):
    """A signal, a photo, or a photo that drifts through a volume."""
    if len(shape) == 1:
        return sr.heavisine(shape[0]) / 5
    photo = skimage.transform.resize(skimage.color.rgb2gray(skimage.data.coffee()), shape[-2:])
    return np.stack([np.roll(photo, k, 1) for k in range(shape[0])]) if shape[2:] else photo


def denoising(shape=(301, 403), lam=0.06, dtype=float):
    x = scene(shape).astype(dtype)
    return Problem.observing(x, inverse_problems.identity(shape), 0.07, lam, "tv")


def inpainting(shape=(181, 233), lam=0.02):
    return Problem.observing(scene(shape), inverse_problems.pixels(shape, 0.4), 0.02, lam, "tv")


def scanning(penalty, shape=(208, 176), lam=0.008, dtype=complex):
    x = (scene(shape) * np.exp(1j * np.linspace(0, 2, shape[-1]))).astype(dtype)
    return Problem.observing(x, inverse_problems.fourier(shape, 0.3), 0.015, lam, penalty)


def spikes(A, shape, lam):
    size = np.prod(shape)
    x = sparse_signal(np.random.default_rng(3), size, size // 30).reshape(shape)
    return Problem.observing(x, A, 0.01, lam, "spikes")


def cosine_spikes(size=50_000, lam=0.01):
    return spikes(inverse_problems.cosine((size,), 0.25), (size,), lam)


def deconvolution(shape=(60, 500), lam=0.005):
    return spikes(inverse_problems.seismic(shape), shape, lam)


def point_sources(shape, width, count):
    A, rng = inverse_problems.defocus(shape, width), np.random.default_rng(4)
    x = sparse_signal(rng, np.prod(shape), count).reshape(shape)
    sigma = 0.02 * abs(A.forward(x)).max()
    return Problem.observing(
        x, A, sigma, 4 * sigma / (4 * np.pi * width**2) ** (len(shape) / 4), "spikes"
    )


def cases():
    """Each case's name, problem and accuracy."""
    for name, build, weights, accuracies in [
        ("wavelet MRI", partial(scanning, "wavelets"), (2e-4, 0.3), (1e-2, 1e-4, 1e-6, 1e-8)),
        ("TV MRI", partial(scanning, "tv"), (2e-4, 0.1), (1e-2, 1e-4, 1e-6)),
        ("TV denoising", denoising, (0.005, 1), (1e-2, 1e-4, 1e-6)),
        ("TV inpainting", inpainting, (), (1e-2, 1e-4)),
        ("lasso, partial DCT", cosine_spikes, (1e-4, 0.3), (1e-2, 1e-4, 1e-8)),
        ("lasso, PyLops convolution", deconvolution, (0.1,), (1e-2, 1e-4)),
    ]:
        yield from ((f"{name}, tol {tol:.0e}", build(), tol) for tol in accuracies)
        yield from ((f"{name}, weight {lam:g}", build(lam=lam), 1e-4) for lam in weights)
    yield "40 spikes under a wide blur, 6,000 samples", point_sources((6000,), 10, 40), 1e-4
    yield "70 point sources under a wide blur, 150×180", point_sources((150, 180), 4, 70), 1e-4
    yield "wavelet MRI, 1-D", scanning("wavelets", (60_000,)), 1e-4
    for name, penalty in (("wavelet MRI", "wavelets"), ("TV MRI", "tv")):
        yield f"{name}, 3-D", scanning(penalty, (56, 64, 72)), 1e-4
        yield f"{name}, float32", scanning(penalty, dtype=np.complex64), 1e-4
    yield "TV denoising, 3-D", denoising((37, 51, 67)), 1e-4
    yield "TV denoising, float32", denoising(dtype=np.float32), 1e-4


def best_step(problem, error, accuracy):
    steps = problem.peer_steps
    return imaging.with_best_step(problem.peer, steps, error, accuracy, MOST_ITERATIONS)


def race(name, problem, accuracy):
    error = imaging.excess_over_optimum(problem.objective, problem.by_hand, accuracy)
    step, count = best_step(problem, error, accuracy)
    yield imaging.outcome(
        name,
        problem.peer_name + (", cut short" if count == MOST_ITERATIONS else ""),
        partial(problem.peer, step, count, None),
        problem.named,
        problem.by_hand,
        error=error,
        target=2,
        allowed=accuracy,
    )


def run():
    for case in cases():
        yield from race(*case)
