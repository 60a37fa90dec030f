"""Seeded problems that are awkward in different ways, and conic solutions of them."""

from collections import deque
from typing import NamedTuple

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse

KINDS = {
    "gaussian": lambda A, rng: A,
    "signs": lambda A, rng: np.sign(A),
    "binary": lambda A, rng: 1.0 * (A > 0.5),
    "mostly zero": lambda A, rng: 1.0 * (A > 1.6),
    "repeated": lambda A, rng: (
        A[:, rng.integers(A.shape[1], size=A.shape[1])] * rng.integers(-1, 3, A.shape[1])
    ),
    "low rank": lambda A, rng: A[:, :5] @ rng.standard_normal((5, A.shape[1])),
    "collinear": lambda A, rng: 0.03 * A + rng.standard_normal((len(A), 1)),
    "unequal": lambda A, rng: A * 10 ** rng.uniform(-1.5, 1.5, A.shape[1]),
}
# The last is large enough for the lasso to work from the Gram matrix.
SHAPES = [(12, 40), (30, 9), (25, 25), (30, 1400)]
LAYOUTS = [np.ascontiguousarray, np.asfortranarray, scipy.sparse.csr_array]


class Problem(NamedTuple):
    A: np.ndarray
    stored: object
    y: np.ndarray
    clean: np.ndarray
    weights: np.ndarray
    nonneg: bool


def make_problem(kind, shape, seed):
    rng = np.random.default_rng(seed)
    A = KINDS[kind](rng.standard_normal(shape), rng)
    nonneg = seed % 3 == 2
    x = np.zeros(shape[1])
    x[rng.choice(shape[1], min(shape) // 2, replace=False)] = 1
    clean = A @ (x if nonneg else x * rng.choice([-1, 1], shape[1]))
    # Whole numbers keep the ties of the discrete matrices.
    y = clean + rng.integers(-1, 2, shape[0])
    weights = np.ones(shape[1]) if rng.random() < 0.5 else rng.uniform(0.5, 2, shape[1])
    weights[0] *= rng.integers(2)
    for array in A, y, clean, weights:
        array.flags.writeable = False
    return Problem(A, LAYOUTS[rng.integers(3)](A), y, clean, weights, nonneg)


_CASES = [(kind, shape) for kind in KINDS for shape in SHAPES]
every_problem = pytest.mark.parametrize(
    "problem",
    [
        pytest.param(make_problem(kind, shape, seed), id=f"{kind}-{shape[0]}x{shape[1]}")
        for seed, (kind, shape) in enumerate(_CASES)
    ],
)


def final(iterates):
    return deque(iterates, maxlen=1)[0]


def conic_minimum(problem, loss=None, constraints=None, solver="CLARABEL"):
    """The least Σ weights·|x| + loss(Ax) subject to constraints(Ax)."""
    x = cp.Variable(problem.A.shape[1], nonneg=problem.nonneg)
    fit = cp.Variable(len(problem.A))
    objective = problem.weights @ cp.abs(x) + (loss(fit) if loss else 0)
    rules = [fit == problem.A @ x, *(constraints(fit) if constraints else [])]
    return cp.Problem(cp.Minimize(objective), rules).solve(solver)


def assert_subgradient(vector, x, weights, nonneg, tolerance=1e-8):
    """`vector` is a subgradient at x of Σ weights·|x|, with x ≥ 0 if `nonneg`."""
    slack = tolerance * weights.max()
    assert not nonneg or x.min() >= 0
    assert ((vector if nonneg else np.abs(vector)) <= weights + slack).all()
    np.testing.assert_allclose(vector[x != 0], (weights * np.sign(x))[x != 0], rtol=0, atol=slack)


def measured(data_folder, name):
    """A centred regression data set, with unit weights."""
    data = np.load(data_folder / f"{name}.npz")
    A, y = data["X"].astype(float), data["y"].astype(float)
    A, y = A - A.mean(axis=0), y - y.mean()
    return Problem(A, A, y, y, np.ones(A.shape[1]), False)
