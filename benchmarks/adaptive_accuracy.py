"""Print the accuracy tables of docs/adaptive.md: `python -m benchmarks.adaptive_accuracy`."""

import numpy as np

import sparse_recover as sr
from sparse_recover.operators.back_projection import FILTERS

DRAWS = 3


def row(name, truth, clean, sigma, estimate):
    """The mean SNR in dB of each of the arrays `estimate(y)`, over noisy copies y of `clean`."""
    rng = np.random.default_rng(0)
    draws = [estimate(clean + sigma * rng.standard_normal(clean.shape)) for _ in range(DRAWS)]
    errors = [[np.linalg.norm(x - truth) for x in draw] for draw in draws]
    decibels = np.mean(20 * np.log10(np.linalg.norm(truth) / np.array(errors)), axis=0)
    print(f"| {name} | " + " | ".join(f"{value:.1f}" for value in decibels) + " |")


def chirps():
    print("\nsym8 wavelets, wavelet packets, cosine packets, chirplets")
    t = np.arange(4096) / 4096

    def estimate(y):
        bases = [sr.best_basis(y, name) for name in ("wavelet-packets", "cosine-packets")]
        wavelets = sr.denoise(y, sr.Wavelet(y.size, "sym8"), sigma=0.3)
        return [wavelets, *(sr.denoise(y, basis) for basis in bases), sr.chirplet_denoise(y)[0]]

    for name, x in {
        "`sr.chirp`": sr.chirp(t.size),
        "hyperbolic chirp": np.cos(2 * np.pi * t.size * 0.07 * np.log(1.2 - t)),
        "vibrato": np.cos(2 * np.pi * t.size * (0.22 * t + 0.012 * np.sin(4 * np.pi * t))),
        "`sr.blocks`": sr.blocks(t.size),
    }.items():
        row(name, x, x, 0.3, estimate)


def edges():
    print("\nHaar basis, undecimated Haar, default denoise, one wedgelet tree, four")

    def estimate(y):
        frames = [sr.Wavelet(y.shape, "haar", undecimated=flag) for flag in (False, True)]
        wavelets = [sr.denoise(y, frame) for frame in (*frames, None)]
        return [*wavelets, sr.wedgelet_denoise(y, shifts=1), sr.wedgelet_denoise(y)]

    for side in (64, 128, 256, 512):
        v, u = (np.indices((side, side)) + 0.5) / side
        ellipse = np.hypot((u - 0.42) / 0.3, (v - 0.4) / 0.22) < 1
        x = ellipse + 0.6 * (v > 0.78 + np.sin(7 * u) / 12)
        row(f"{side}²", x, x, 0.3, estimate)


def scans():
    print("\nbest back-projection, singular basis, curvelets, wavelets")
    x = sr.shepp_logan(256)
    R, C = sr.Radon(x.shape, degrees=np.arange(180)), sr.Curvelet(x.shape)

    def estimate(y):
        filtered = (sr.filtered_back_projection(R, y, name) for name in FILTERS)
        best = min(filtered, key=lambda image: np.linalg.norm(image - x))
        shrunk = [sr.vaguelette_recover(R, y, transform) for transform in (C, None)]
        return [best, sr.singular_recover(R, y), *shrunk]

    for share in (0.01, 0.03, 0.1):
        row(f"{share:.0%}", x, R @ x, share * (R @ x).max(), estimate)


def blur(name, x, kernel, sigma):
    A = sr.Blur(x.size, kernel / kernel.sum(), "wrap")
    response, power = np.fft.rfft(A @ np.eye(1, x.size)[0]), np.abs(np.fft.rfft(x)) ** 2 / x.size
    wiener = response.conj() * power / (np.abs(response) ** 2 * power + sigma**2)

    def estimate(y):
        ideal = np.fft.irfft(wiener * np.fft.rfft(y))
        return [ideal, sr.singular_recover(A, y), sr.vaguelette_recover(A, y)]

    row(name, x, A @ x, sigma, estimate)


def blurs():
    print("\nideal Wiener filter, singular basis, vaguelettes")
    kernels = {"box": np.ones(16), "Gaussian": np.exp(-(np.arange(-12, 13) ** 2) / 18)}
    for signal in (sr.blocks, sr.heavisine):
        for name, kernel in kernels.items():
            blur(f"`sr.{signal.__name__}`, {name}", signal(2048), kernel, 0.05)


if __name__ == "__main__":
    for table in (chirps, edges, scans, blurs):
        table()
