"""Representations chosen from the data, and shrinkage for inverse problems."""

from sparse_recover.estimators.adaptive.inverse_problems import singular_recover, vaguelette_recover
from sparse_recover.estimators.adaptive.selection import (
    best_basis,
    chirplet_denoise,
    wedgelet_denoise,
)

__all__ = [
    "best_basis",
    "chirplet_denoise",
    "singular_recover",
    "vaguelette_recover",
    "wedgelet_denoise",
]
