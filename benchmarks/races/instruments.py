"""Operators and tools with no race of their own. Their methods differ, so only time is compared."""

from functools import partial

import numpy as np
import pywt
import sigpy
import sigpy.mri
import skimage.restoration
import skimage.transform
from curvelets.numpy import UDCT

import sparse_recover as sr
from benchmarks import imaging
from benchmarks.timing import Outcome, timed

SIDE = 288


def there_and_back(A, x):
    return A.H @ (A @ x)


def cases():
    """Each case's name, its peer's, our job and the peer's job."""
    shape, image = (SIDE, SIDE), imaging.noisy(imaging.photo(SIDE), 0.05)
    swt = partial(pywt.swt2, image, "db2", 3, trim_approx=True, norm=True)
    yield (
        "undecimated wavelet and adjoint",
        "PyWavelets",
        lambda: there_and_back(sr.Wavelet(shape, "db2", 3, undecimated=True), image),
        lambda: pywt.iswt2(swt(), "db2", norm=True),
    )
    curvelet, udct = sr.Curvelet(shape, 4), UDCT(shape, num_scales=4)
    yield (
        "curvelet and adjoint, both prebuilt",
        "curvelets",
        partial(there_and_back, curvelet, image),
        lambda: udct.backward(udct.forward(image)),
    )
    points, single = sr.radial_trajectory(64, 2 * SIDE), image.astype(np.complex64)
    yield (
        "non-uniform FFT and adjoint",
        "SigPy",
        lambda: there_and_back(sr.NonuniformFourier(shape, points), single),
        lambda: sigpy.nufft_adjoint(sigpy.nufft(single, SIDE * points), SIDE * points, shape),
    )
    degrees = np.arange(180.0)
    sinogram = sr.Radon(shape, degrees=degrees) @ image
    yield (
        "filtered back-projection",
        "scikit-image",
        lambda: sr.filtered_back_projection(sr.Radon(shape, degrees=degrees), sinogram),
        partial(skimage.transform.iradon, sinogram.T, degrees, SIDE, circle=False),
    )
    kspace = sigpy.fft(sigpy.mri.birdcage_maps((8, *shape)) * image, axes=(1, 2)).astype("F")
    yield (
        "coil maps",
        "SigPy",
        partial(sr.estimate_coil_maps, kspace, centered=True),
        lambda: sigpy.mri.app.EspiritCalib(kspace, show_pbar=False).run(),
    )
    yield (
        "Poisson disc mask",
        "SigPy",
        partial(sr.poisson_disc_mask, shape, 0.25, calibration=16),
        partial(sigpy.mri.poisson, shape, 4, calib=(16, 16)),
    )
    yield (
        "noise level",
        "scikit-image",
        partial(sr.estimate_sigma, image),
        partial(skimage.restoration.estimate_sigma, image),
    )


def run():
    for name, peer, ours, theirs in cases():
        yield Outcome(f"{name}, {SIDE}²", peer, timed(ours)[0], timed(theirs)[0], 2, None)
