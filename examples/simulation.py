"""Stand-ins for measured data, and the figure of merit that the examples quote."""

import numpy as np

import sparse_recover as sr


def noisy(clean, sigma):
    real, imaginary = np.random.default_rng(0).standard_normal((2, *clean.shape))
    noise = (real + 1j * imaginary) / np.sqrt(2) if np.iscomplexobj(clean) else real
    return clean + sigma * noise


def coil_images(side, coils):
    """The head phantom as seen by each of a ring of receiver coils."""
    y, x = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    positions = 1.5 * np.exp(2j * np.pi * np.arange(coils) / coils)
    return sr.shepp_logan(side) / (x + 1j * y - positions[:, None, None])


def snr(estimate, truth):
    """In decibels."""
    return 20 * np.log10(np.linalg.norm(truth) / np.linalg.norm(estimate - truth))
