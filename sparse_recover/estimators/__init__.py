"""Closed-form estimators: shrinkage in a transform, and the linear baselines."""

from sparse_recover.estimators.denoising import denoise
from sparse_recover.estimators.noise import estimate_sigma
from sparse_recover.estimators.rules import (
    block_threshold,
    garrote_threshold,
    hard_threshold,
    soft_threshold,
)
from sparse_recover.estimators.thresholds import (
    fdr_threshold,
    minimax_threshold,
    sure_threshold,
    universal_threshold,
)

__all__ = [
    "block_threshold",
    "denoise",
    "estimate_sigma",
    "fdr_threshold",
    "garrote_threshold",
    "hard_threshold",
    "minimax_threshold",
    "soft_threshold",
    "sure_threshold",
    "universal_threshold",
]
