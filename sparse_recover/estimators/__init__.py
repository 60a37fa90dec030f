"""Closed-form estimators: shrinkage in a transform, and the linear baselines."""

from sparse_recover.estimators.denoising import denoise
from sparse_recover.estimators.linear import (
    block_james_stein,
    james_stein,
    pinsker_weights,
    wiener_filter,
)
from sparse_recover.estimators.noise import estimate_sigma
from sparse_recover.estimators.rules import (
    block_threshold,
    garrote_threshold,
    hard_threshold,
    soft_threshold,
)
from sparse_recover.estimators.smoothing import kernel_smooth, smoothing_spline
from sparse_recover.estimators.thresholds import (
    fdr_threshold,
    minimax_threshold,
    sure_threshold,
    universal_threshold,
)

__all__ = [
    "block_james_stein",
    "block_threshold",
    "denoise",
    "estimate_sigma",
    "fdr_threshold",
    "garrote_threshold",
    "hard_threshold",
    "james_stein",
    "kernel_smooth",
    "minimax_threshold",
    "pinsker_weights",
    "smoothing_spline",
    "soft_threshold",
    "sure_threshold",
    "universal_threshold",
    "wiener_filter",
]
