"""The wavelet transform and its adjoint, against PyWavelets.

The peer keeps its coefficients as a list of bands, which spares it flattening them.
"""

import numpy as np
import pywt

import sparse_recover as sr
from benchmarks.imaging import distance_from
from benchmarks.timing import Outcome, timed

WAVELET, MODE = "db4", "periodization"


def race(shape, levels, target):
    x = np.random.default_rng(0).standard_normal(shape)

    def ours():
        W = sr.Wavelet(shape, WAVELET, levels)
        coefficients = W @ x
        return coefficients, W.H @ coefficients

    def theirs():
        bands = pywt.wavedecn(x, WAVELET, MODE, levels)
        return bands, pywt.waverecn(bands, WAVELET, MODE)

    our_seconds, (coefficients, back) = timed(ours)
    peer_seconds, (bands, _) = timed(theirs)
    error = max(distance_from(pywt.ravel_coeffs(bands)[0])(coefficients), distance_from(x)(back))
    case = f"wavelet and adjoint, {'×'.join(map(str, shape))}"
    return Outcome(case, "PyWavelets", our_seconds, peer_seconds, target, error, 1e-12)


def run():
    yield race((1 << 16,), 8, target=2)
    yield race((1 << 20,), 10, target=2)
    yield race((64, 64), 2, target=5)
    yield race((128, 128), 3, target=5)
    yield race((192, 224), 3, target=5)
    yield race((256, 256), 4, target=5)
    yield race((384, 448), 4, target=5)
    yield race((512, 512), 5, target=5)
    yield race((640, 384), 4, target=5)
    yield race((1536, 2048), 5, target=5)
    yield race((72, 56, 88), 3, target=5)
    yield race((64, 96, 80), 3, target=5)
    yield race((96, 128, 128), 3, target=5)
