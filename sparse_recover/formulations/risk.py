"""Estimates of a fit's error from its residual and from how it follows a probe."""

import functools
import math
from dataclasses import dataclass

import numpy as np
import scipy.fft
import scipy.ndimage

from sparse_recover.arrays import Array, inner
from sparse_recover.formulations.measurement import Measurement
from sparse_recover.formulations.models import L1, Family

# Less than this says too little about the noise's spectrum.
_LEAST_SAMPLES, _LEAST_SIDE = 256, 16
# About a correlation of 0.5 between neighbours. Beyond it, smooth signal is the likelier cause.
_MOST_SLOPE = 1.2
# As an undersampled ℓ1 fit nears interpolation, GCV is nearly flat while the error in x rises.
_TILT = 0.5


@dataclass(frozen=True)
class Trial:
    """A fit's residual, and the change in its A x per unit of each probe added to y."""

    residual: Array
    responses: list[Array]

    @functools.cached_property
    def misfit(self) -> float:
        return inner(self.residual, self.residual)

    def freedom(self, probes: list[Array]) -> float:
        """The trace of the fit's Jacobian, or of its product with the probes' covariance."""
        return sum(map(inner, probes, self.responses)) / len(probes)


def white_probes(data: Measurement, count: int) -> list[Array]:
    """Random signs or phases, which give traces with less scatter than Gaussians do."""
    # Not a small seed, which simulated noise is likely to share.
    turns = np.random.default_rng(31415).random((count, *data.A.dimsd))
    return list(np.exp(2j * np.pi * turns) if data.has_complex_noise else np.sign(turns - 0.5))


def score(family: Family, trial: Trial, probes: list[Array], select: str) -> float:
    """SURE or GCV, up to a constant. `probes` have the noise's spectrum."""
    data, freedom = family.data, trial.freedom(probes)
    if select == "sure" and data.sigma is not None:
        return trial.misfit + 2 * data.sigma**2 * max(freedom, 0)
    share = freedom / data.size
    tilt = _TILT if isinstance(family.penalty, L1) and data.size < data.A.shape[1] else 0
    return trial.misfit * (1 + tilt * share**2) / (1 - share) ** 2 if share < 1 else math.inf


def noise_level(data: Measurement, trial: Trial, probes: list[Array]) -> float:
    return math.sqrt(trial.misfit / max(data.size - trial.freedom(probes), 1))


def coloured(data: Measurement, trial: Trial, probes: list[Array]) -> list[Array]:
    """The probes, filtered by the noise's power spectrum as `trial` shows it.

    The spectrum is modelled as exp(Σ slope·cos ω) over the axes of y. The residual is what the
    fit leaves of the noise, so it is compared with what the fit leaves of a white probe.
    """
    left, reference = (_power(data, r) for r in (trial.residual, probes[0] - trial.responses[0]))
    grids = np.meshgrid(*map(np.fft.fftfreq, left.shape), indexing="ij", sparse=True)
    cosines = [np.cos(2 * np.pi * grid) for grid in grids if grid.size >= _LEAST_SIDE]
    if data.size < _LEAST_SAMPLES or not (cosines and left.any() and reference.any()):
        return probes
    # Frequencies count as far as the fit leaves them alone: the others hold signal.
    trust = scipy.ndimage.uniform_filter(reference, 5, mode="wrap") / reference.mean()
    ratios = np.log(left / left.mean() + 1e-9) - np.log(reference / reference.mean() + 1e-9)
    design = np.stack([(trust * term).ravel() for term in (1, *cosines)], axis=1)
    slopes = np.linalg.lstsq(design, (trust * ratios).ravel())[0][1:].clip(0, _MOST_SLOPE)
    spectrum = np.exp(sum(slope * cosine for slope, cosine in zip(slopes, cosines, strict=True)))
    spectrum /= spectrum.mean()
    filtered = [scipy.fft.ifftn(spectrum * scipy.fft.fftn(_laid_out(data, b))) for b in probes]
    if data.grid is not None:
        filtered = [b[data.grid] for b in filtered]
    # A fit that interpolates must be seen to use exactly all the degrees of freedom.
    return [b * (data.size / inner(b, white)) for b, white in zip(filtered, probes, strict=True)]


def _power(data: Measurement, values: Array) -> Array:
    return np.abs(scipy.fft.fftn(_laid_out(data, values))) ** 2


def _laid_out(data: Measurement, values: Array) -> Array:
    if data.grid is None:
        return values
    full = np.zeros(data.grid.shape, values.dtype)
    full[data.grid] = values
    return full
