"""Wavelet shrinkage against scikit-image, with the same basis, rule and threshold.

Both sides estimate the noise. Their boundaries differ, so the error is the excess of our squared
error over the peer's, as a fraction of the peer's.
"""

from functools import partial

import numpy as np
import skimage

import sparse_recover as sr
from benchmarks.timing import Outcome, timed

LEVELS = 4


def ours(y, wavelet, rule):
    return sr.denoise(y, sr.Wavelet(y.shape, wavelet, LEVELS), threshold="universal", rule=rule)


def run():
    photo = skimage.img_as_float(skimage.data.camera())
    ball = 1.0 * (np.linalg.norm(np.indices((96, 96, 96)) - 45.0, axis=0) < 30)
    for name, x, wavelet, rule in [
        ("512²", photo, "haar", "soft"),
        ("512²", photo, "db4", "hard"),
        ("96³", ball, "db2", "soft"),
    ]:
        y = x + 0.1 * np.random.default_rng(0).standard_normal(x.shape)
        options = {"wavelet": wavelet, "mode": rule, "wavelet_levels": LEVELS}
        peer = partial(skimage.restoration.denoise_wavelet, y, method="VisuShrink", **options)
        our_seconds, our_estimate = timed(partial(ours, y, wavelet, rule))
        peer_seconds, peer_estimate = timed(peer)
        excess = np.sum((our_estimate - x) ** 2) / np.sum((peer_estimate - x) ** 2) - 1
        case = f"shrinkage, {name}, {wavelet}, {rule}"
        yield Outcome(case, "scikit-image", our_seconds, peer_seconds, 2, max(excess, 0), 0.1)
