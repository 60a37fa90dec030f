"""python -m benchmarks.weight_accuracy [regression|MRI|CT|deblurring|denoising ...]

The squared error at the automatic weight, over that at the best weight in hindsight: the tables
of docs/weights.md.
"""

import sys
from functools import cache, partial

import numpy as np
import scipy.ndimage
import skimage

import sparse_recover as sr
from benchmarks.regression import correlated_columns, sparse_signal

SHAPE = (72, 72)
# The rules were designed on others: camera, coins and the phantom, through other operators.
PHOTOS = ("astronaut", "text", "cell")
# The noise's size against the root mean square of the clean data.
LEVELS = {"low": 0.01, "high": 0.1}
# Smoothing white noise by these gives neighbours a correlation of 0.26.
TAPS = (0.135, 1, 0.135)


def noisy(clean, level, correlated, rng):
    noise = rng.standard_normal(clean.shape)
    if np.iscomplexobj(clean):
        noise = noise + 1j * rng.standard_normal(clean.shape)
    for axis in range(clean.ndim if correlated else 0):
        noise = scipy.ndimage.convolve1d(noise, TAPS, axis, mode="wrap")
    sigma = level * np.sqrt(np.mean(abs(clean) ** 2))
    return clean + sigma / noise.std() * noise, sigma


def images():
    for name in PHOTOS:
        x = skimage.img_as_float(getattr(skimage.data, name)())
        x = skimage.color.rgb2gray(x) if x.ndim == 3 else x
        yield skimage.transform.resize(x[: min(x.shape), : min(x.shape)], SHAPE)
    i, j = np.mgrid[-1 : 1 : SHAPE[0] * 1j, -1 : 1 : SHAPE[1] * 1j]
    yield 0.5 * (i + 0.4 * j > 0.2) * (abs(j) < 0.8) + 0.5 * (i**2 + 2 * j**2 < 0.5)


def by_tv(A, **options):
    return [(partial(sr.tv_recover, A, **options), A, x) for x in images()]


def by_wavelets(A):
    return [(partial(sr.lasso, A, transform=sr.Wavelet(SHAPE, "sym4", 3)), A, x) for x in images()]


def regressions(formulation):
    rng = np.random.default_rng(1)
    for rows, columns, used, correlation in [
        (80, 300, 8, 0),
        (150, 60, 20, 0.7),
        (120, 500, 10, 0.5),
    ]:
        for _ in range(4):
            A = correlated_columns(rng, rows, columns, correlation)
            x = sparse_signal(rng, columns, used)
            yield partial(formulation, A), A, x


def dantzig(A, y, lam=None, sigma=None):
    """The selector, with the multiple of the column norms as its weight."""
    if lam is not None:
        return sr.dantzig(A, y, bound=lam * sr.column_norms(A))
    return sr.dantzig(A, y, sigma=sigma, select=sigma and "sure")


def cases():
    """Each row's name and its (formulation, operator, truth) triples."""
    lines = sr.Fourier(SHAPE, sr.line_mask(SHAPE, 0.4))
    points = sr.Fourier(SHAPE, sr.poisson_disc_mask(SHAPE, 0.3))
    disc = skimage.morphology.disk(3)
    defocus, motion = sr.Blur(SHAPE, disc / disc.sum()), sr.Blur(SHAPE, np.eye(7) / 7, "wrap")
    yield "regression, lasso", list(regressions(sr.lasso))
    yield "regression, Dantzig", list(regressions(dantzig))
    yield "MRI, TV", by_tv(lines)
    yield "MRI, wavelets", by_wavelets(points)
    yield "CT, TV", by_tv(sr.Radon(SHAPE, degrees=np.arange(0, 180, 4.5)), nonneg=True)
    yield "deblurring, TV", by_tv(defocus)
    yield "deblurring, wavelets", by_wavelets(motion)
    yield "denoising, TV", by_tv(sr.Identity(SHAPE))


def excess(fit, x, y, sigma):
    """The ratios of squared error with the noise level unknown, and known."""
    results = [fit(y), fit(y, sigma=sigma)]
    errors = np.array([np.sum(abs(result.x - x) ** 2) for result in results])
    chosen = results[0].chosen.get("lam") or results[0].chosen["multiple"]

    @cache
    def error(rung):
        return np.sum(abs(fit(y, lam=chosen * 2 ** (rung / 2)).x - x) ** 2)

    # Walk to the best weight on a grid of ratio √2, looking a factor of four ahead.
    best = 0
    while error(step := min(best + np.array([-4, -2, 2, 4]), key=error)) < 0.995 * error(best):
        best = step
    return errors / min(*errors, error(best - 1), error(best), error(best + 1))


def main(names):
    print("| Problem | low | high | low, correlated | high, correlated | worst | σ known | worst |")
    for name, problems in cases():
        if names and name.split(",")[0] not in names:
            continue
        rng = np.random.default_rng(0)
        louder = 3 if name.startswith(("regression", "denoising")) else 1
        ratios = np.array(
            [
                [
                    excess(fit, x, *noisy(A @ x, louder * level, correlated, rng))
                    for fit, A, x in problems
                ]
                for correlated in (False, True)
                for level in LEVELS.values()
            ]
        )
        unknown, known = ratios[..., 0], ratios[..., 1]
        figures = [*unknown.mean(axis=1), unknown.max(), known.mean(), known.max()]
        print(f"| {name} | " + " | ".join(f"{figure:.2f}" for figure in figures) + " |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
