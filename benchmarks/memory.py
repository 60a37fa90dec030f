"""python -m benchmarks.memory: the time and peak memory of a megapixel reconstruction.

The model is TV plus wavelet ℓ1 under a noise ball, written by hand. The peak is the whole
process's, imports and data included, and should stay under 1 GiB.
"""

import resource
import sys
import time

import cvxpy as cp
import numpy as np

import sparse_recover as sr
from benchmarks import imaging

SIDE, SIGMA = 1024, 0.01


def peak_mebibytes():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def main():
    image = imaging.with_phase(imaging.photo(SIDE))
    mask = sr.variable_density_mask(image.shape, 0.2)
    y = imaging.noisy(np.fft.fft2(image, norm="ortho")[mask], SIGMA)

    start = time.perf_counter()
    A, W = sr.Fourier(image.shape, mask), sr.Wavelet(image.shape)
    x = cp.Variable(image.shape, complex=True)
    ball = cp.norm(A @ x - y) <= SIGMA * np.sqrt(y.size)
    result = sr.solve(cp.Problem(cp.Minimize(cp.norm1(W @ x) + 0.5 * sr.tv(x)), [ball]))
    seconds = time.perf_counter() - start

    print(f"Complex {SIDE}² image: {result.status} after {result.iterations} iterations")
    print(f"Error against the truth: {imaging.distance_from(image)(result.x):.1%}")
    print(f"Time: {seconds:.1f} s")
    print(f"Peak memory: {peak_mebibytes():.0f} MiB")


if __name__ == "__main__":
    main()
