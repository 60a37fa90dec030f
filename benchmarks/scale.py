"""python -m benchmarks.scale: the time and memory of very large problems.

Memory is the peak of what the solve allocates, in copies of the unknown in double precision.
"""

import time
import tracemalloc
from functools import partial

import numpy as np

import sparse_recover as sr
from benchmarks import imaging
from benchmarks.regression import sparse_signal


def solids(shape):
    """A ball and a diamond, in any dimension."""
    grid = np.ogrid[tuple(slice(-1, 1, side * 1j) for side in shape)]
    return (sum(a * a for a in grid) < 0.6) + 0.5 * (sum(abs(a - 0.1) for a in grid) < 0.5)


def tv_denoising(shape):
    return partial(sr.tv_denoise, imaging.noisy(solids(shape), 0.1), lam=0.1)


def fourier_samples(shape):
    A = sr.Fourier(shape, sr.variable_density_mask(shape, 0.2))
    return A, imaging.noisy(A @ solids(shape), 0.01)


def tv_from_fourier_samples(shape):
    return partial(sr.tv_recover, *fourier_samples(shape), lam=0.01, real=True)


def wavelets_from_fourier_samples(shape):
    return partial(sr.lasso, *fourier_samples(shape), 0.01, transform=sr.Wavelet(shape))


def basis_pursuit(shape):
    A = sr.Cosine(shape, sr.uniform_mask(shape, 0.2))
    signal = sparse_signal(np.random.default_rng(0), shape[0], shape[0] // 50)
    return partial(sr.basis_pursuit, A, A @ signal)


def main():
    imaging_jobs = (tv_denoising, tv_from_fourier_samples, wavelets_from_fourier_samples)
    cases = [(job, shape) for job in imaging_jobs for shape in ((2048, 2048), (256, 256, 256))]
    print("| Problem | Shape | Status | Iterations | Time | Copies |\n|---|---|---|---|---|---|")
    for job, shape in [*cases, (basis_pursuit, (10_000_000,))]:
        job(tuple(side // 8 for side in shape))()
        solve = job(shape)
        tracemalloc.start()
        start = time.perf_counter()
        result = solve()
        seconds, (_, peak) = time.perf_counter() - start, tracemalloc.get_traced_memory()
        tracemalloc.stop()
        print(
            f"| {job.__name__.replace('_', ' ')} | {'×'.join(f'{n:,}' for n in shape)} "
            f"| {result.status} | {result.iterations} | {seconds:.0f} s "
            f"| {peak / result.x.nbytes:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
