"""The right-hand sides of the oracle inequalities."""

import math
from typing import Any

from sparse_recover.checks import as_array, as_count, as_number
from sparse_recover.estimators.thresholds import theorem_multiple, universal_multiple
from sparse_recover.oracle.ideal import frame_risk, projection_risk, scalar_risk


def james_stein_bound(theta: Any, sigma: float) -> float:
    """2σ² + `scalar_risk`, which the risk of `james_stein` never exceeds."""
    return 2 * as_number(sigma, "sigma") ** 2 + scalar_risk(theta, sigma)


def threshold_bound(theta: Any, sigma: float) -> float:
    """(2 log n + 1)(σ² + `projection_risk`): for hard or soft thresholding at σ√(2 log n)."""
    theta = as_array(theta, "theta")
    return _inflated(projection_risk(theta, sigma), theta.size, sigma)


def frame_bound(x: Any, transform: Any, sigma: float) -> float:
    """(2 log n + 1)(σ² + `frame_risk`): for thresholds σ‖φ‖√(2 log n) on all the atoms φ."""
    x = as_array(x, "x")
    return _inflated(frame_risk(x, transform, sigma), x.size, sigma)


def selection_multiple(atoms: int, *, constant: float = 16) -> float:
    """λ = √A (1 + √(2 log atoms)), for which `selection_bound` holds; A is `constant`.

    It serves the proof. In practice it discards most of a signal.
    """
    if (constant := as_number(constant, "constant")) <= 8:
        raise ValueError(f"constant must exceed 8 for the inequality to hold; got {constant}.")
    return theorem_multiple(universal_multiple(as_count(atoms, "atoms"), 1), constant)


def selection_bound(ideal: float, atoms: int, sigma: float, *, constant: float = 16) -> float:
    """6λ²(σ² + ideal) / (1 − 8/A): for the fit that minimises ‖y − fit‖² + λ²σ²·(atoms used).

    `ideal` is `subset_risk` over `atoms` columns, or `library_risk` over that many distinct
    vectors, and λ is `selection_multiple`.
    """
    constant = as_number(constant, "constant")
    factor = 6 * selection_multiple(atoms, constant=constant) ** 2 / (1 - 8 / constant)
    return factor * (as_number(sigma, "sigma") ** 2 + as_number(ideal, "ideal"))


def _inflated(ideal: float, n: int, sigma: float) -> float:
    return (2 * math.log(n) + 1) * (as_number(sigma, "sigma") ** 2 + ideal)
