"""Ideal risks: the squared error of estimators that an oracle has tuned to the truth."""

from collections import deque
from typing import Any

import numpy as np

from sparse_recover.arrays import inner
from sparse_recover.checks import as_array, as_number, as_shaped
from sparse_recover.estimators.frames import Frame
from sparse_recover.operators import operator
from sparse_recover.oracle.sparsity import energies
from sparse_recover.solvers.subset import SubsetProblem, branch_and_bound


def scalar_risk(theta: Any, sigma: float) -> float:
    """The risk of c·y for the best single factor c: ‖θ‖² nσ² / (‖θ‖² + nσ²).

    >>> scalar_risk([2, 0, 0, 0], sigma=1)
    2.0
    """
    theta = as_array(theta, "theta")
    signal, noise = inner(theta, theta), theta.size * as_number(sigma, "sigma", positive=True) ** 2
    return noise * (signal / (signal + noise))


def diagonal_risk(theta: Any, sigma: float) -> float:
    """The risk with the best factor for each coefficient: Σ |θ|²σ² / (|θ|² + σ²)."""
    signal, noise = energies(theta), as_number(sigma, "sigma", positive=True) ** 2
    return float(np.sum(signal / (signal + noise))) * noise


def projection_risk(theta: Any, sigma: float) -> float:
    """The risk of the best choice to keep or kill each coefficient: Σ min(|θ|², σ²).

    >>> projection_risk([3, 0.5, 0], sigma=1)
    1.25
    """
    return float(np.minimum(energies(theta), as_number(sigma, "sigma") ** 2).sum())


def frame_risk(x: Any, transform: Any, sigma: float) -> float:
    """Σ min(|⟨x, φ⟩|², σ²‖φ‖²) over the atoms φ of a basis or tight frame, scaled to Wᴴ W = I.

    In a basis this is the keep-or-kill risk. In a redundant frame it bounds that risk from above.
    """
    x, sigma, frame = as_array(x, "x"), as_number(sigma, "sigma"), Frame(transform)
    frame.check_signal(x, x.shape, "x")
    signal = energies(frame.analyse(x))
    risks = (np.minimum(a.band.of(signal), (sigma * a.norm) ** 2).sum() for a in frame.atoms)
    return float(sum(risks)) / frame.gain


def subset_risk(x: Any, A: Any, sigma: float) -> float:
    """The least ‖x − A a‖² + σ²‖a‖₀: the risk of least squares on the best columns of `A`.

    `x` is the noiseless signal, A θ. The search is exact, so it suits tens of columns, or more
    where few of them matter.

    >>> round(subset_risk([2, 2], [[1, 0, 1], [0, 1, 1]], sigma=1), 9)
    1.0
    """
    x = as_shaped(x, "x", (A := operator(A)).dimsd, "the output of A")
    problem = SubsetProblem.of(A, x, lam=as_number(sigma, "sigma") ** 2 / 2)
    return 2 * deque(branch_and_bound(problem), maxlen=1)[0].value
