"""Recover a multi-coil MRI scan from a quarter of its samples.

Three quarters of a full scan are discarded at random. The coils' sensitivities are estimated from
the centre of what remains, and the full scan serves as the truth.

A measured scan is an .npz file with fully sampled, centred `kspace`, of shape
(coils, rows, columns).
"""

import numpy as np

import sparse_recover as sr
from examples.running import run
from examples.simulation import coil_images, noisy, snr
from sparse_recover import plot


def simulated_kspace(side=96):
    F = sr.Fourier((side, side), centered=True)
    return noisy(np.array([F @ image for image in coil_images(side, coils=6)]), 0.005)


def root_sum_of_squares(kspace):
    F = sr.Fourier(kspace.shape[1:], centered=True)
    return np.linalg.norm([F.H @ coil for coil in kspace], axis=0)


def reconstruct(kspace):
    """The moduli of the full and the zero-filled image, and the `Result`."""
    mask = sr.uniform_mask(kspace.shape[1:], 0.25, calibration=24, centered=True)
    y = kspace[:, mask]
    A = sr.MultiCoil(sr.estimate_coil_maps(y, mask, centered=True), mask, centered=True)
    zero_filled = root_sum_of_squares(kspace * mask)
    result = sr.tv_recover(A, y, lam=0.002 * zero_filled.max())
    return root_sum_of_squares(kspace), zero_filled, result


def main(path=None):
    kspace = simulated_kspace() if path is None else np.load(path)["kspace"]
    truth, zero_filled, result = reconstruct(kspace)
    print(result)
    images = {"zero-filled": zero_filled, "total variation": np.abs(result.x)}
    titled = {f"{name}: {snr(image, truth):.1f} dB": image for name, image in images.items()}
    return plot.images(titled, truth=truth).flat[0].figure


if __name__ == "__main__":
    run(main)
