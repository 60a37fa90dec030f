"""Each function's prox, conjugate and domains fit its definition."""

import numpy as np
import pytest

from sparse_recover.solvers import functions as fn
from tests.dense import random_array

WEIGHTS = np.abs(random_array(12, seed=1)) + 0.1
ANY = [
    fn.Norm1(0.7),
    fn.Norm1(np.append(WEIGHTS[:3], 0), group=3),
    fn.Norm1Ball(fn.Norm1(WEIGHTS), 2.0),
    fn.Norm1Ball(fn.Norm1(1.0, group=2), 1.0),
    fn.NormInf(2.0),
    fn.SortedNorm1(-np.sort(-WEIGHTS)),
    fn.SortedNorm1(np.array([2.0, 2.0, 0.5, 0.0]), group=3),
    fn.SortedNorm1(-np.sort(-WEIGHTS)).sublevel(3.0),
    fn.Bounded(WEIGHTS[:6], group=2),
    fn.NuclearNorm(1.5, rows=3),
    fn.NuclearNorm(0.5, rows=6),
    fn.NuclearNorm(1.5, rows=3).sublevel(4.0),
    fn.Budget(fn.Huber(WEIGHTS, 0.4), 1.0),
    fn.SumSquares(3.0),
    fn.Huber(WEIGHTS[:4], 0.9, group=3),
    fn.Huber(WEIGHTS, 0.4),
    fn.Norm2(1.5),
    fn.Norm2Ball(1.0),
    fn.Norm2Ball(0.0),
]
REAL = [
    fn.Box(lower=0.0, weights=WEIGHTS),
    fn.Box(-WEIGHTS, 0.3),
    fn.Box(0.2, 1.0, 0.5),
    fn.Hinge(0.0, WEIGHTS),
    fn.Hinge(0.3, 2.0),
    fn.SquaredHinge(WEIGHTS),
    fn.Budget(fn.SquaredHinge(WEIGHTS), 0.5),
    fn.Budget(fn.Poisson(2.0, np.arange(12.0) % 4), 3.0),
    fn.Poisson(2.0, np.arange(12.0) % 4),
]
CASES = [(f, complex) for f in ANY for complex in (False, True)] + [(f, False) for f in REAL]


@pytest.mark.parametrize(("f", "complex"), CASES)
@pytest.mark.parametrize("step", [0.1, 3.0])
def test_no_candidate_beats_the_prox(f, complex, step):
    v = 2 * random_array(12, complex)
    v.flags.writeable = False
    z = f.prox(v, step)

    def cost(u):
        return step * f.value(u) + np.linalg.norm(u - v) ** 2 / 2

    assert f.violation(z, 1.0, 1e-12) == 0
    for seed in range(100):
        candidate = f.project(z + 10.0 ** -(seed % 4) * random_array(12, complex, seed))
        assert cost(z) <= cost(candidate) + 1e-12


@pytest.mark.parametrize(("f", "complex"), CASES)
def test_fenchel_gap_vanishes_at_a_subgradient_and_nowhere_goes_below(f, complex):
    v = 2 * random_array(12, complex)
    z, y = f.project(f.prox(v, 0.5)), f.dual_prox(2 * v, 2.0)
    assert f.value(z) + f.conjugate(y) == pytest.approx(np.vdot(y, z).real, abs=1e-10)
    for seed in range(20):
        y = f.clip_dual(3 * random_array(12, complex, seed))
        assert f.dual_gauge(y) <= 1 + 1e-12
        assert f.value(z) + f.conjugate(y) >= np.vdot(y, z).real - 1e-10
