"""Eight-coil MRI from a quarter of k-space, against SigPy's two reconstructions.

Both sides minimise the objective that SigPy states, from the same single-precision data.

- SigPy pads its wavelet transform with zeros and then shrinks as if it were orthonormal, so in
  general it converges to another point. The Haar transform of a side that is a power of two needs
  no padding: there the step is exact, and the transform is ours.
- SigPy's TV is anisotropic and periodic. We state it as the ℓ1 norm of two periodic differences.
"""

import warnings
from dataclasses import replace
from functools import partial

import cvxpy as cp
import numpy as np
import sigpy
import sigpy.mri

import sparse_recover as sr
from benchmarks import imaging
from benchmarks.timing import fewest_iterations, timed

COILS, SIGMA, LAM = 8, 0.01, 0.005
# The maps' squares sum to one, so the operator's norm is at most one. The best of 1, 1.1, ..., 1.4.
WAVELET_STEP = 1.2
# The best of a grid with ratio 2. With the differences, the squared norm is at most nine.
TV_STEP = 0.5


def haar(shape):
    return sr.Wavelet(shape, "haar")


def periodic_differences(shape):
    return sr.stack(sr.Blur(shape, [[1], [-1]], "wrap"), sr.Blur(shape, [[1, -1]], "wrap"))


def wavelet_app(kspace, maps, **options):
    return sigpy.mri.app.L1WaveletRecon(
        kspace, maps, LAM, wave_name="haar", alpha=WAVELET_STEP, **options
    )


def tv_app(kspace, maps, **options):
    return sigpy.mri.app.TotalVariationRecon(
        kspace, maps, LAM, tau=TV_STEP, sigma=1 / (9 * TV_STEP), **options
    )


def named(transform, maps, mask, y, tol, **options):
    A = sr.MultiCoil(maps, mask, centered=True)
    return sr.lasso(A, y, LAM, transform=transform(mask.shape), tol=tol, **options)


def by_hand(transform, maps, mask, y, tol):
    x = cp.Variable(mask.shape, complex=True)
    residual = sr.MultiCoil(maps, mask, centered=True) @ x - y
    penalty = cp.norm1(transform(mask.shape) @ x)
    return imaging.minimize(cp.sum_squares(residual) / 2 + LAM * penalty, tol=tol)


def peer(make_app, kspace, maps, count, callback):
    app = make_app(kspace, maps, max_iter=count, show_pbar=False)
    while not app.alg.done():
        app.alg.update()
        if callback:
            callback(app.x)
    return app.x


def coil_spectra(maps, x):
    return sigpy.fft(maps * x.astype(complex), axes=(1, 2))


def race(name, transform, make_app, their_transform):
    shape = tuple(their_transform.ishape)
    maps = sigpy.mri.birdcage_maps((COILS, *shape)).astype(np.complex64)
    mask = sr.poisson_disc_mask(shape, 0.25, calibration=16, centered=True)
    image = imaging.with_phase(imaging.photo(shape[0]))
    kspace = (mask * imaging.noisy(coil_spectra(maps, image), SIGMA)).astype(np.complex64)
    y = kspace[:, mask]
    problem = (transform, maps, mask, y)

    def objective(x):
        penalty = abs(their_transform(x.astype(complex))).sum()
        return imaging.misfit(coil_spectra(maps, x)[:, mask], y) + LAM * penalty

    error = imaging.excess_over_optimum(objective, partial(by_hand, *problem))
    case, ours = f"{COILS}-coil MRI, {shape[0]}²", partial(named, *problem)
    job = imaging.stopped_when_accurate(partial(peer, make_app, kspace, maps), error)
    ways = (ours, partial(by_hand, *problem))
    proved = imaging.outcome(case, f"SigPy {name}", job, *ways, error=error, target=3)
    yield proved

    # How much of our time goes on proof: the same, with both sides stopped from outside.
    def stopped(count):
        with warnings.catch_warnings(action="ignore", category=sr.NotOptimalWarning):
            return ours(imaging.OBJECTIVE_ACCURACY, max_iter=count).x

    count = fewest_iterations(stopped, lambda x: error(x) <= imaging.OBJECTIVE_ACCURACY)
    seconds, x = timed(partial(stopped, count))
    case += " (stopped like the peer, unproved)"
    yield replace(proved, case=case, our_seconds=seconds, our_error=error(x), by_hand_seconds=None)


def run():
    wavelet = sigpy.linop.Wavelet((256, 256), wave_name="haar")
    yield from race("L1WaveletRecon", haar, wavelet_app, wavelet)
    differences = sigpy.linop.FiniteDifference((256, 256))
    yield from race("TotalVariationRecon", periodic_differences, tv_app, differences)
