"""Any estimator's risk, by Monte Carlo."""

import functools
import math
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparse_recover.arrays import Array, inner, is_complex, rms
from sparse_recover.checks import as_array, as_count, as_number, as_shaped
from sparse_recover.mapping import map_over
from sparse_recover.operators import operator
from sparse_recover.operators.norms import column_norms
from sparse_recover.oracle.sparsity import energies
from sparse_recover.solvers.result import Result


@dataclass(frozen=True)
class Simulation:
    """What `simulate` found.

    Attributes:
        risk: the mean over the trials of the squared error, summed over the entries.
        standard_error: that of `risk`.
        ideal: the oracle's risk.
        ratio: risk / (σ² + ideal), the factor that oracle inequalities bound. With `A`, σ² is
            divided by the mean squared norm of its columns.
    """

    risk: float
    standard_error: float
    ideal: float
    ratio: float


def simulate(
    estimator: Callable[[Array], Any],
    truth: Any,
    sigma: float,
    *,
    A: Any = None,
    ideal: float | None = None,
    trials: int = 100,
    seed: int = 0,
    executor: Executor | None = None,
) -> Simulation:
    """The risk of `estimator(truth + noise)`, or of `estimator(A @ truth + noise)`.

    The noise is white and Gaussian, and complex if the data are, with E|noise|² = σ². A seed
    gives every estimator the same noise, on any executor. An estimator may return a `Result`.

    Args:
        ideal: the oracle's risk; by default Σ min(|θ|², σ² / ‖a‖²), over the columns a of `A`.
        executor: runs the trials. For processes, `estimator` must pickle.
    """
    truth, sigma = as_array(truth, "truth"), as_number(sigma, "sigma", positive=True)
    clean, norms = truth, np.ones(truth.shape)
    if A is not None:
        A = operator(A)
        clean = A @ as_shaped(truth, "truth", A.dims, "the input of A")
        norms = column_norms(A).reshape(truth.shape)
    if ideal is None:
        # A coefficient is seen through its column, or not at all.
        visible = np.abs(truth) * norms / sigma
        ideal = float(np.sum(energies(truth) / np.maximum(visible, 1) ** 2))
    ideal, least = as_number(ideal, "ideal"), (sigma / (rms(norms) or 1)) ** 2
    seeds = np.random.SeedSequence(as_count(seed, "seed", least=0)).spawn(
        as_count(trials, "trials", least=2)
    )
    trial = functools.partial(_loss, estimator, truth, clean, sigma)
    losses = np.array(map_over(trial, seeds, executor))
    risk = float(losses.mean())
    error = least * float(np.std(losses / least, ddof=1)) / math.sqrt(losses.size)
    return Simulation(risk, error, ideal, risk / (least + ideal))


def _loss(
    estimator: Callable[[Array], Any],
    truth: Array,
    clean: Array,
    sigma: float,
    seed: np.random.SeedSequence,
) -> float:
    rng = np.random.default_rng(seed)
    noise: Array = rng.standard_normal(clean.shape)
    if is_complex(clean):
        noise = (noise + 1j * rng.standard_normal(clean.shape)) / math.sqrt(2)
    estimate = estimator((clean + sigma * noise).astype(clean.dtype))
    if isinstance(estimate, Result):
        if estimate.status in ("infeasible", "unbounded"):
            raise ValueError(f"The estimator has no answer in one trial: {estimate.status}.")
        estimate = estimate.x
    error = as_shaped(estimate, "the estimator's output", truth.shape, "truth") - truth
    return inner(error, error)
