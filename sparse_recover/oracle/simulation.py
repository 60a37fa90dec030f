"""Any estimator's risk, by Monte Carlo."""

import functools
import math
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparse_recover.arrays import Array, inner, is_complex
from sparse_recover.checks import as_array, as_count, as_number, as_shaped
from sparse_recover.mapping import map_over
from sparse_recover.operators import operator
from sparse_recover.oracle.ideal import projection_risk
from sparse_recover.solvers.result import Result


@dataclass(frozen=True)
class Simulation:
    """What `simulate` found.

    Attributes:
        risk: the mean over the trials of the squared error, summed over the entries.
        standard_error: that of `risk`.
        ideal: the oracle's risk.
        ratio: risk / (σ² + ideal), the factor that oracle inequalities bound.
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
        ideal: the oracle's risk; `projection_risk(truth, sigma)` by default.
        executor: runs the trials. For processes, `estimator` must pickle.
    """
    truth, sigma = as_array(truth, "truth"), as_number(sigma, "sigma", positive=True)
    ideal = projection_risk(truth, sigma) if ideal is None else as_number(ideal, "ideal")
    clean = truth
    if A is not None:
        A = operator(A)
        clean = A @ as_shaped(truth, "truth", A.dims, "the input of A")
    seeds = np.random.SeedSequence(as_count(seed, "seed", least=0)).spawn(
        as_count(trials, "trials", least=2)
    )
    trial = functools.partial(_loss, estimator, truth, clean, sigma)
    losses = np.array(map_over(trial, seeds, executor))
    risk, error = float(losses.mean()), float(losses.std(ddof=1)) / math.sqrt(losses.size)
    return Simulation(risk, error, ideal, risk / (sigma**2 + ideal))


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
    estimate = estimate.x if isinstance(estimate, Result) else estimate
    error = as_shaped(estimate, "the estimator's output", truth.shape, "truth") - truth
    return inner(error, error)
