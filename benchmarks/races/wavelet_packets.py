"""The best wavelet packet basis, against PyWavelets' full packet tree.

The peer only builds its tree; our time includes estimating the noise and choosing the basis.
The error is how far our basis's coefficients are from those of the same packets in that tree.
"""

import functools

import numpy as np
import pywt

import sparse_recover as sr
from benchmarks.timing import Outcome, timed

WAVELET = "db4"


def full_tree(y):
    kind = pywt.WaveletPacket if y.ndim == 1 else pywt.WaveletPacket2D
    tree = kind(y, WAVELET, "periodization")
    tree.get_level(tree.maxlevel)
    return tree


def leaf_coefficients(node, leaves, level=0, number=0):
    if leaves[level][number]:
        return [node.data.ravel()]
    # The peer's "v" is high-pass along the last axis, which comes first in our order.
    children = "ad" if node.data.ndim == 1 else "avhd"
    return [
        values
        for k, name in enumerate(children)
        for values in leaf_coefficients(node[name], leaves, level + 1, len(children) * number + k)
    ]


def run():
    rng = np.random.default_rng(0)
    for clean in (sr.chirp(1 << 14), sr.chirp(1 << 18), sr.shepp_logan(512)):
        y = clean + 0.1 * rng.standard_normal(clean.shape)
        ours, basis = timed(functools.partial(sr.best_basis, y, "wavelet-packets", wavelet=WAVELET))
        theirs, tree = timed(functools.partial(full_tree, y))
        expected = np.concatenate(leaf_coefficients(tree, basis.leaves))
        yield Outcome(
            f"wavelet packets, {'×'.join(map(str, y.shape))}",
            "PyWavelets",
            ours,
            theirs,
            target=5,
            our_error=np.linalg.norm(basis @ y - expected) / np.linalg.norm(y),
            allowed_error=1e-10,
        )
