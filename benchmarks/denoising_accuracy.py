"""python -m benchmarks.denoising_accuracy: the tables of docs/shrinkage.md."""

from functools import partial

import numpy as np
import skimage

import sparse_recover as sr

SIGMAS = (0.05, 0.1, 0.2)
# The defaults were chosen on others: camera, coins, brick, chelsea, moon, gravel, retina.
PHOTOS = [
    "astronaut", "cell", "clock", "coffee", "grass", "hubble_deep_field",
    "immunohistochemistry", "page", "rocket", "text",
]  # fmt: skip


def photo(name):
    """The middle of a bundled photograph, grey and at most 384 pixels square."""
    x = skimage.img_as_float(getattr(skimage.data, name)())
    x = skimage.color.rgb2gray(x) if x.ndim == 3 else x
    top, left = (max(side - 384, 0) // 2 for side in x.shape)
    return x[top : top + 384, left : left + 384]


def gain(estimator, x, sigma):
    """Decibels above scikit-image's default wavelet denoiser."""
    y = x + sigma * np.random.default_rng(0).standard_normal(x.shape)
    peer = skimage.restoration.denoise_wavelet(y)
    return 20 * np.log10(np.linalg.norm(peer - x) / np.linalg.norm(estimator(y) - x))


def within(transform, **options):
    return lambda y: sr.denoise(y, transform(y.shape), **options)


def show(label, values):
    print(f"| {label} | " + " | ".join(f"{value:.1f}" for value in values) + " |", flush=True)


def main():
    photos = list(map(photo, PHOTOS))
    gains = np.array([[gain(sr.denoise, x, sigma) for sigma in SIGMAS] for x in photos])
    for name, row in zip([*PHOTOS, "mean"], [*gains, gains.mean(axis=0)], strict=True):
        show(name, row)
    i, j = np.mgrid[-1:1:256j, -1:1:256j]
    cartoons = [0.5 * (i + 0.4 * j > 0) + 0.5 * (i**2 + 2 * j**2 < 0.6), sr.shepp_logan(256)]
    undecimated = partial(sr.Wavelet, undecimated=True)
    for name, transform in [
        ("db4", sr.Wavelet),
        ("undecimated", undecimated),
        ("curvelet", sr.Curvelet),
    ]:
        for threshold in (None, "sure", 3, "universal"):
            estimator = within(transform, threshold=threshold)
            row = [gain(estimator, x, 0.1) for x in photos + cartoons]
            show(f"{name}, {threshold}", [np.mean(row[:-2]), *row[-2:]])


if __name__ == "__main__":
    main()
