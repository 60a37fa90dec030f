"""Estimates of a fit's error from its residual and from how it follows a probe."""

import functools
import math
from dataclasses import dataclass

import numpy as np
import scipy.fft
import scipy.ndimage

from sparse_recover.arrays import Array, inner, rms
from sparse_recover.estimators.noise import estimate_sigma, flat_areas, median_sigma
from sparse_recover.formulations.measurement import Measurement
from sparse_recover.formulations.models import L1, Family
from sparse_recover.operators import Identity
from sparse_recover.operators.norms import orthogonal_gain

# Less than this says too little about the noise's spectrum.
_LEAST_SAMPLES, _LEAST_SIDE = 256, 16
# About a correlation of 0.5 between neighbours. Beyond it, smooth signal is the likelier cause.
_MOST_SLOPE = 1.2
# A local variance is a mean over this many samples, and within this logarithm counts as typical.
_NEIGHBOURS, _EVEN = 225, 0.3
# As an undersampled ℓ1 fit nears interpolation, GCV is nearly flat while the error in x rises.
_TILT = 0.5
_SURELY_NOISE = 0.9


@dataclass(frozen=True)
class Trial:
    """A fit's residual, and the change in its A x per unit of each probe added to y."""

    residual: Array
    responses: list[Array]

    @functools.cached_property
    def misfit(self) -> float:
        return inner(self.residual, self.residual)

    def scaled(self, factors: Array | float) -> Trial:
        """The figures of errors that are multiplied by `factors`."""
        if np.ndim(factors) == 0 and factors == 1:
            return self
        return Trial(factors * self.residual, [factors**2 * r for r in self.responses])

    def freedom(self, probes: list[Array]) -> float:
        """The trace of the fit's Jacobian, or of its product with the probes' covariance."""
        return sum(map(inner, probes, self.responses, strict=True)) / len(probes)


def white_probes(data: Measurement, count: int) -> list[Array]:
    """Random signs or phases, which give traces with less scatter than Gaussians do."""
    # Not a small seed, which simulated noise is likely to share.
    turns = np.random.default_rng(31415).random((count, *data.A.dimsd))
    return list(np.exp(2j * np.pi * turns) if data.has_complex_noise else np.sign(turns - 0.5))


def score(family: Family, trial: Trial, probes: list[Array], select: str, least: float) -> float:
    """SURE or GCV, up to a constant. `probes` come from `like_the_noise`.

    GCV trades misfit for freedom as SURE would with the noise level that the residual implies.
    Ties and heavy tails drive that level to zero, so it is held above `least`.
    """
    data = family.data
    if select == "sure" and data.sigma is not None:
        trial = trial.scaled(data.emphasis)
        return trial.misfit + 2 * data.sigma**2 * max(trial.freedom(probes), 0)
    share = trial.freedom(probes) / data.size
    tilt = _TILT if isinstance(family.penalty, L1) and data.size < data.A.shape[1] else 0
    misfit, free, floor = trial.misfit * (1 + tilt * share**2), 1 - share, data.size * least**2
    if not floor or misfit >= floor * free:
        return misfit / free**2 if free > 0 else math.inf
    # Along a line of equal SURE, to where GCV holds again or no freedom is used.
    free = 2 * free - misfit / floor
    return math.inf if free <= 0 else floor / free if free < 1 else floor * (2 - free)


def least_sigma(family: Family) -> float:
    """A floor under the noise level, where y is the samples or a rotation of them; else zero.

    Signal only ever passes for more noise, so it comes from the domain that shows the least.
    """
    A, y, penalty = family.data.A, family.data.y, family.penalty
    views, levels = [y] if A.row_gain and A.spectrum and A.spectrum.is_diagonal else [], []
    if gain := orthogonal_gain(A):
        samples = A.H @ y / math.sqrt(gain)
        if not any(np.array_equal(samples, view) for view in views):
            views.append(samples)
        if isinstance(penalty, L1):
            W = penalty.transform or Identity(A.dims)
            if scale := orthogonal_gain(W):
                levels.append(median_sigma(W.apply(samples)) / math.sqrt(scale) or math.inf)
    for view in views:
        flat = flat_areas(view, margin=0)
        levels.append(estimate_sigma(view) * (1 if flat is None else rms(1.0 * ~flat)))
    return _SURELY_NOISE * min(levels, default=0.0)


def noise_level(data: Measurement, trial: Trial, probes: list[Array]) -> float:
    return math.sqrt(trial.misfit / max(data.size - trial.freedom(probes), 1))


def like_the_noise(data: Measurement, trial: Trial, probes: list[Array]) -> list[Array]:
    """The probes times the noise's covariance, as `trial` shows it, with a mean variance of one.

    The residual is what the fit leaves of the noise, so it is compared with what the fit leaves
    of a white probe.
    """
    left, reference = (_laid_out(data, r) for r in (trial.residual, probes[0] - trial.responses[0]))
    if data.size < _LEAST_SAMPLES or not (left.any() and reference.any()):
        return probes
    # In k-space a residual that varies from place to place is signal, not photon noise.
    levels = 1.0 if data.has_complex_noise else _levels(left, reference)
    spectrum = _spectrum(left / levels, reference)
    shaped = [
        levels * scipy.fft.ifftn(spectrum * scipy.fft.fftn(levels * _laid_out(data, probe)))
        for probe in probes
    ]
    if data.grid is not None:
        shaped = [probe[data.grid] for probe in shaped]
    # A fit that interpolates must be seen to use exactly all the degrees of freedom.
    return [b * (data.size / inner(b, white)) for b, white in zip(shaped, probes, strict=True)]


def _levels(left: Array, reference: Array) -> Array:
    """The noise's local standard deviation against its median, where they clearly differ."""
    width = round(_NEIGHBOURS ** (1 / max(left.squeeze().ndim, 1)))
    ours, theirs = (scipy.ndimage.uniform_filter(np.abs(r) ** 2, width) for r in (left, reference))
    logs = _log_ratios(ours.clip(0), theirs.clip(0))
    logs -= np.median(logs)
    return np.exp((logs - logs.clip(-_EVEN, _EVEN)) / 2)


def _spectrum(left: Array, reference: Array) -> Array:
    """The noise's power at each frequency, modelled as exp(Σ slope·cos ω) over the axes."""
    ours, theirs = (np.abs(scipy.fft.fftn(r)) ** 2 for r in (left, reference))
    grids = np.meshgrid(*map(np.fft.fftfreq, left.shape), indexing="ij", sparse=True)
    cosines = [np.cos(2 * np.pi * grid) for grid in grids if grid.size >= _LEAST_SIDE]
    # Frequencies count as far as the fit leaves them alone: the others hold signal.
    trust = scipy.ndimage.uniform_filter(theirs, 5, mode="wrap") / theirs.mean()
    design = np.stack([(trust * term).ravel() for term in (1, *cosines)], axis=1)
    fitted = np.linalg.lstsq(design, (trust * _log_ratios(ours, theirs)).ravel())[0]
    slopes = fitted[1:].clip(0, _MOST_SLOPE)
    return np.exp(sum(slope * cosine for slope, cosine in zip(slopes, cosines, strict=True)))


def _log_ratios(ours: Array, theirs: Array) -> Array:
    return np.log(ours / ours.mean() + 1e-9) - np.log(theirs / theirs.mean() + 1e-9)


def _laid_out(data: Measurement, values: Array) -> Array:
    if data.grid is None:
        return values
    full = np.zeros(data.grid.shape, values.dtype)
    full[data.grid] = values
    return full
