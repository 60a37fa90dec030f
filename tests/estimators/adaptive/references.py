"""Trees, windows and measures for the adaptive searches, written out from their definitions."""

import itertools

import numpy as np


def capped(coefficients, cap):
    return np.minimum(np.abs(coefficients) ** 2, cap).sum()


def snr(estimate, truth):
    return 20 * np.log10(np.linalg.norm(truth) / np.linalg.norm(estimate - truth))


def trees(levels, level=0, index=0):
    """Every binary tree, as its leaves (level, index) from left to right."""
    found = [[(level, index)]]
    if level < levels:
        left, right = (trees(levels, level + 1, 2 * index + k) for k in range(2))
        found += [a + b for a, b in itertools.product(left, right)]
    return found


def partitions(size, levels):
    """Every tree with every overlap that suits both neighbours: (start, stop, left, right)."""
    found = []
    for leaves in trees(levels):
        edges = [index * size // 2**level for level, index in leaves] + [size]
        reaches = [{size // 2 ** (level + 1), size // 2 ** (level + 2)} for level, _ in leaves]
        for shared in itertools.product(*(a & b for a, b in itertools.pairwise(reaches))):
            found.append(list(zip(edges, edges[1:], [0, *shared], [*shared, 0], strict=False)))
    return found


def window(size, start, stop, left, right):
    def rise(t, reach):
        t = np.clip(t / reach, -1, 1) if reach else np.sign(t)
        return np.sin(np.pi / 4 * (1 + np.sin(np.pi * t / 2)))

    t = np.arange(size) + 0.5
    return rise(t - start, left) * rise(stop - t, right)


def shapes(side):
    """An ellipse above a wave."""
    v, u = (np.indices((side, side)) + 0.5) / side
    ellipse = np.hypot((u - 0.42) / 0.3, (v - 0.4) / 0.22) < 1
    return ellipse + 0.6 * (v > 0.78 + np.sin(7 * u) / 12)
