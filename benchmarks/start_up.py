"""python -m benchmarks.start_up: what the package and a first small solve add to a new process."""

import os
import statistics
import subprocess
import sys
import tempfile

SOLVES = {
    "lasso on a matrix": "sr.lasso(x[:20], x[:20, 0], 1.0)",
    "TV denoising": "sr.tv_denoise(x, lam=0.3)",
    "wavelet MRI": "sr.lasso(sr.Fourier(x.shape, x > 0) @ sr.Wavelet(x.shape).H, x[x > 0], 1)",
}
PROGRAM = """
from time import perf_counter
start = perf_counter()
import cvxpy, numpy, pylops
middle = perf_counter()
import sparse_recover as sr
x = numpy.random.default_rng(0).standard_normal((32, 32))
{}
print(middle - start, perf_counter() - middle)
"""


def seconds(solve, cache):
    command = [sys.executable, "-c", PROGRAM.format(solve)]
    # An installed package has its bytecode.
    settings = {"NUMBA_CACHE_DIR": cache, "PYTHONDONTWRITEBYTECODE": ""}
    printed = subprocess.check_output(command, env=os.environ | settings)
    return [float(word) for word in printed.split()]


print("| First solve | CVXPY and PyLops | We add, cold | We add, warm | Share, warm |")
print("|---|---|---|---|---|")
for name, solve in SOLVES.items():
    with tempfile.TemporaryDirectory() as cache:
        (_, cold), *runs = (seconds(solve, cache) for _ in range(6))
    base, warm = map(statistics.median, zip(*runs, strict=True))
    print(f"| {name} | {base:.2f} s | {cold:.1f} s | {warm:.2f} s | {warm / base:.0%} |")
