"""Ideal risks, exact risks, oracle inequalities, and simulation to compare them with.

A risk is the expected squared error, summed over all the entries.
"""

from sparse_recover.oracle.bounds import (
    frame_bound,
    james_stein_bound,
    selection_bound,
    selection_multiple,
    threshold_bound,
)
from sparse_recover.oracle.exact import hard_risk, linear_risk, pinsker_risk, soft_risk
from sparse_recover.oracle.ideal import (
    diagonal_risk,
    frame_risk,
    projection_risk,
    scalar_risk,
    subset_risk,
)
from sparse_recover.oracle.library import library_risk
from sparse_recover.oracle.simulation import Simulation, simulate
from sparse_recover.oracle.sparsity import approximation_error, weak_lp_norm

__all__ = [
    "Simulation",
    "approximation_error",
    "diagonal_risk",
    "frame_bound",
    "frame_risk",
    "hard_risk",
    "james_stein_bound",
    "library_risk",
    "linear_risk",
    "pinsker_risk",
    "projection_risk",
    "scalar_risk",
    "selection_bound",
    "selection_multiple",
    "simulate",
    "soft_risk",
    "subset_risk",
    "threshold_bound",
    "weak_lp_norm",
]
