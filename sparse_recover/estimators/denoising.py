"""Denoising by shrinkage."""

from typing import Any

from sparse_recover.arrays import Array
from sparse_recover.checks import as_array, as_choice, as_number
from sparse_recover.estimators.frames import Frame
from sparse_recover.estimators.noise import estimate_sigma
from sparse_recover.estimators.rules import RULES
from sparse_recover.estimators.shrinkage import Shrinkage
from sparse_recover.estimators.thresholds import THRESHOLDS
from sparse_recover.operators.wavelet import Wavelet


def denoise(
    y: Any,
    transform: Any = None,
    *,
    sigma: float | None = None,
    threshold: str | float | None = None,
    rule: str | None = None,
) -> Array:
    """Remove white noise from a signal, image or volume, in a basis or tight frame."""
    y = as_array(y, "y")
    frame = Frame(Wavelet(y.shape, "haar", undecimated=True) if transform is None else transform)
    frame.check_signal(y, y.shape, "y")
    sigma = estimate_sigma(y) if sigma is None else as_number(sigma, "sigma")
    if isinstance(threshold, str):
        as_choice(threshold, "threshold", THRESHOLDS)
    elif threshold is not None:
        threshold = as_number(threshold, "threshold")
    elif frame.is_basis:
        threshold, rule = "sure", rule or "garrote"
    rule = as_choice(
        rule or ("soft" if threshold in ("sure", "minimax") else "hard"), "rule", RULES
    )
    if sigma == 0:
        return y.copy()
    coefficients = frame.analyse(y)
    details = [(atoms.band.of(coefficients), atoms) for atoms in frame.atoms if atoms.band.scale]
    Shrinkage(rule, threshold, sigma, y.size).apply(details)
    return frame.synthesise(coefficients, y)
