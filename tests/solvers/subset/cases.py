"""Seeded problems, and their answers by trying every subset."""

import itertools
from dataclasses import replace

import numpy as np
import scipy.optimize

from sparse_recover.solvers.subset.problem import SubsetProblem
from tests.dense import random_array

KINDS = ["tall", "wide", "correlated", "low rank", "duplicates", "dummies", "integers", "exact"]


def posed(A, y, by_size=None, **options):
    """`by_size` replaces the costs or the factors, as a criterion does."""
    return replace(SubsetProblem.of(A, y, **options), **by_size or {})


def last(iterator):
    *_, item = iterator
    return item


def correlated(rows, columns, size, correlation=0.8, noise=0.3, seed=0):
    """Autoregressive columns, y, and the truth behind it."""
    rng = np.random.default_rng(seed)
    A = rng.standard_normal((rows, columns))
    for j in range(1, columns):
        A[:, j] = correlation * A[:, j - 1] + np.sqrt(1 - correlation**2) * A[:, j]
    x = np.zeros(columns)
    x[rng.choice(columns, size, replace=False)] = rng.choice([-1.0, 1.0], size)
    return A, A @ x + noise * rng.standard_normal(rows), x


def small(kind, seed, complex=False):
    """A and y with at most eight columns."""
    rng = np.random.default_rng(seed)
    columns = rng.integers(6, 9)
    rows = rng.integers(2, 6) if kind == "wide" else rng.integers(10, 16)
    A = random_array((rows, columns), complex, seed)
    if kind == "correlated":
        A = 0.05 * A + np.cumsum(A, axis=1)
    elif kind == "low rank":
        A = A[:, :4] @ random_array((4, columns), complex, seed + 1)
    elif kind == "duplicates":
        A[:, 1], A[:, 2], A[:, 3], A[:, 5] = -2 * A[:, 0], 0, A[:, 4], 3 * A[:, 0]
    elif kind == "dummies":
        A[:, 0], A[:, 1:4] = 1, np.eye(3)[np.arange(rows) % 3]
    elif kind == "integers":
        A = np.round(A[:6] * 0.7)
    x = random_array(columns, complex, seed + 2) * (rng.random(columns) < 0.5)
    noise = 0.0 if kind == "exact" else rng.choice([0.01, 0.5, 3])
    return A, A @ x + noise * random_array(len(A), complex, seed + 3)


def least_errors(A, y, keep=(), nonneg=False, most=None):
    """The least squared error with at most s columns outside `keep`, for each s."""
    norms = np.linalg.norm(A, axis=0)
    A = A / np.where(norms > 0, norms, 1)
    nonneg = np.broadcast_to(nonneg, A.shape[1])
    others = [j for j in range(A.shape[1]) if j not in keep]
    errors = [
        min(_error(A, y, [*keep, *subset], nonneg) for subset in itertools.combinations(others, s))
        for s in range(1 + (len(others) if most is None else most))
    ]
    return np.minimum.accumulate(errors)


def _error(A, y, subset, nonneg):
    if not subset:
        return np.linalg.norm(y) ** 2
    B = A[:, subset]
    if not nonneg[subset].any():
        return np.linalg.norm(y - B @ np.linalg.lstsq(B, y, rcond=1e-13)[0]) ** 2
    # A trace of ridge keeps NNLS from fitting the rounding between dependent columns.
    B = np.hstack([B, -B[:, ~nonneg[subset]]])
    ridged = np.vstack([B, 1e-9 * np.eye(B.shape[1])])
    x, _ = scipy.optimize.nnls(ridged, np.append(y, np.zeros(B.shape[1])), maxiter=1000)
    return np.linalg.norm(y - B @ x) ** 2


def check_point(problem, A, y, point):
    """Assert that the point is feasible and that its value is its objective."""
    size = np.count_nonzero(point.x[problem.counted])
    assert size <= problem.k
    assert (point.x[problem.nonneg].real >= 0).all()
    error = np.linalg.norm(A @ point.x - y) ** 2
    value = problem.factors[size] * error / 2 + problem.costs[size]
    np.testing.assert_allclose(point.value, value, rtol=1e-6, atol=1e-16 * np.linalg.norm(y) ** 2)
