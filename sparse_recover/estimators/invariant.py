"""The default denoiser: thresholding in several translation-invariant frames at once.

Hard thresholding in each frame gives an estimate. Stein's estimate of the risk chooses how to
mix them. The mixture then stands in for the truth in each frame's ideal linear weights.
"""

import functools
import itertools
import math
from collections.abc import Sequence

import numpy as np

from sparse_recover.arrays import Array, Shape, inner, is_complex
from sparse_recover.estimators.rules import weigh_in_place
from sparse_recover.estimators.sliding import Levels, shrink_sliding
from sparse_recover.estimators.thresholds import equivalent_multiple, universal_multiple
from sparse_recover.kernels import kernel


def denoise_invariantly(y: Array, sigma: float) -> Array:
    """Denoise `y`, given a positive `sigma`, in a way that commutes with circular shifts."""
    # Filters run fastest with the longest axis last.
    order = np.argsort(y.shape, kind="stable")
    y = np.ascontiguousarray(y.transpose(order))
    frames = _frames(y.shape)
    weights, pilot = _mixture(y, sigma, frames)
    estimate = np.zeros_like(y)
    for weight, (levels, _) in zip(weights, frames, strict=True):
        if weight > 0:
            estimate += weight * shrink_sliding(y, levels, functools.partial(_weigh, sigma), pilot)
    return np.ascontiguousarray(estimate.transpose(np.argsort(order)))


def _frames(shape: Shape) -> list[tuple[Levels, float]]:
    """The frames to try, from jumps to oscillation, each with its threshold in units of σ."""
    if math.prod(shape) == max(shape):
        depth = max(max(shape).bit_length() - 3, 1)
        threshold = min(max(universal_multiple(max(shape), 1), 3.5), 4.5)
        wavelets: list[Levels] = [[name] * depth for name in ("haar", "db2", "sym8")]
        return [(levels, threshold) for levels in (*wavelets, [64] + [2] * (depth - 6))]
    if sum(side >= 8 for side in shape) <= 2:
        return [([2] * 5, 3.4), ([8, 2, 2], 2.9)]
    return [([2] * 4, 3.4), ([4, 2, 2], 2.9)]


def _mixture(
    y: Array, sigma: float, frames: Sequence[tuple[Levels, float]]
) -> tuple[list[float], Array]:
    """The convex weights of the frames' hard-threshold estimates, and their weighted sum."""
    changes, divergences = zip(*(_threshold(y, sigma, *frame) for frame in frames), strict=True)
    gram = np.array([[inner(a, b) for a in changes] for b in changes]) / sigma**2
    weights = _least_on_simplex(gram, np.array(divergences)).tolist()
    return weights, y + sum(w * change for w, change in zip(weights, changes, strict=True))


def _threshold(y: Array, sigma: float, levels: Levels, multiple: float) -> tuple[Array, float]:
    """What hard thresholding adds to `y`, and an estimate of that change's divergence."""
    freedom = 1 + is_complex(y)
    multiple = equivalent_multiple(multiple, freedom)
    # Magnitudes this near the threshold estimate their density there. Too wide overstates it.
    reach = 1.5 * y.size**-0.2
    divergence = 0.0

    def shrink(norm: float, values: Array) -> None:
        nonlocal divergence
        killed, near = _kill_small(values.reshape(-1), 1 / (sigma * norm), multiple, reach)
        divergence += norm**2 * (multiple * near / (2 * reach * freedom) - killed)

    change = shrink_sliding(y, levels, shrink)
    change -= y
    return change, divergence


def _weigh(sigma: float, norm: float, values: Array, pilot: Array) -> None:
    weigh_in_place(values, pilot, sigma * norm)


def _least_on_simplex(gram: Array, linear: Array) -> Array:
    """The convex weights w with the least w·gram·w + 2 linear·w, found by trying every face."""
    count = linear.size
    candidates = []
    for size in range(1, count + 1):
        for first, *others in itertools.combinations(range(count), size):
            corner = np.eye(count)[first]
            edges = np.eye(count)[others] - corner
            slope = edges @ (gram @ corner + linear)
            weights = corner - np.linalg.pinv(edges @ gram @ edges.T) @ slope @ edges
            if weights.min() >= 0:
                candidates.append(weights)
    return min(candidates, key=lambda weights: weights @ (gram @ weights + 2 * linear))


@kernel
def _kill_small(values: Array, scale: float, threshold: float, reach: float) -> tuple[int, int]:
    """Zero the values below `threshold` once scaled; count them, and those near it."""
    low, high = max(threshold - reach, 0.0) ** 2, (threshold + reach) ** 2
    killed = near = 0
    for j in range(values.size):
        energy = (scale * values[j].real) ** 2 + (scale * values[j].imag) ** 2
        small = energy < threshold**2
        killed += small
        near += (low <= energy) & (energy < high)
        values[j] = 0 if small else values[j]
    return killed, near
