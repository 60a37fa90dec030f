import itertools

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg
from sklearn.linear_model import orthogonal_mp

import sparse_recover as sr
from sparse_recover.solvers.subset import (
    SubsetProblem,
    forward_selection,
    greedy,
    hard_thresholding_pursuit,
    orthogonal_matching_pursuit,
    swap_search,
)
from tests.dense import random_array
from tests.solvers.subset.cases import KINDS, check_point, correlated, last, posed, small

METHODS = [forward_selection, orthogonal_matching_pursuit, hard_thresholding_pursuit, swap_search]


def error(A, y, support):
    return np.linalg.norm(y - A[:, support] @ np.linalg.lstsq(A[:, support], y)[0]) ** 2


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", KINDS)
def test_every_point_is_feasible_and_none_claims_a_bound(method, kind):
    rising = {"factors": 1.2 ** np.arange(5), "costs": np.zeros(5)}
    goals = [{"k": 3}, {"lam": 0.3}, {"k": 0}, {"k": 4, "by_size": rising}]
    extras = [{}, {"keep": [0, 3]}, {"nonneg": True}, {"nonneg": True, "keep": [1, 4]}, {}]
    for seed in range(20):
        A, y = small(kind, seed, complex=seed % 5 > 2)
        problem = posed(A, y, **goals[seed % 4], **extras[seed % 5])
        points = list(method(problem))
        for point in {id(point): point for point in points}.values():
            check_point(problem, A, y, point)
            assert point.bound is None
            assert not point.proved
        values = np.array([point.value for point in points])
        assert (np.diff(values) <= 1e-11 * values[0]).all()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "wrap", [np.asarray, scipy.sparse.csr_array, scipy.sparse.linalg.aslinearoperator]
)
@pytest.mark.parametrize("goal", [{"k": 5}, {"lam": 1e-18}, {"k": 5, "nonneg": True}, {"k": 8}])
def test_recovers_a_sparse_signal_in_any_units(method, wrap, goal):
    A, _, x = correlated(80, 450, 5, correlation=0.2)
    units = np.logspace(-5, 5, 450)
    A, x = A * units, 1e-9 * abs(x) / units
    found = last(method(SubsetProblem.of(wrap(A), A @ x, **goal))).x
    np.testing.assert_allclose(found, x, rtol=1e-9)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("real", [False, True])
def test_recovers_through_a_wide_fast_operator(method, real):
    rng = np.random.default_rng(0)
    A = sr.Fourier((64, 80), mask=rng.random((64, 80)) < 0.06)
    x = np.zeros(5120, float if real else complex)
    x[rng.choice(5120, 10, replace=False)] = random_array(10, not real)
    found = last(method(SubsetProblem.of(A, A @ x, k=10, real=real))).x
    assert found.dtype == x.dtype
    np.testing.assert_allclose(found, x, rtol=1e-9)


@pytest.mark.parametrize("method", METHODS)
def test_a_penalty_just_above_the_noise_finds_the_support(method):
    rng = np.random.default_rng(2)
    A = sr.Cosine((5000,), mask=rng.random(5000) < 0.2)
    support = np.sort(rng.choice(5000, 30, replace=False))
    y = A @ np.isin(np.arange(5000), support) + 1e-3 * rng.standard_normal(A.shape[0])
    found = last(method(SubsetProblem.of(A, y, lam=1.5e-5))).x
    assert list(np.flatnonzero(found)) == list(support)


@pytest.mark.parametrize("method", METHODS)
def test_probed_columns_of_unequal_length(method):
    rng = np.random.default_rng(1)
    units = 10.0 ** rng.uniform(-3, 3, 5000)
    A = sr.Cosine((5000,), mask=rng.random(5000) < 0.1) @ sr.Diagonal(units)
    x = np.zeros(5000)
    x[rng.choice(5000, 8, replace=False)] = 1
    found = last(method(SubsetProblem.of(A, A @ (x / units), k=8))).x
    np.testing.assert_allclose(found * units, x, rtol=1e-9)


@pytest.mark.parametrize("complex", [False, True])
def test_forward_selection_follows_its_definition(complex):
    A = np.cumsum(random_array((30, 20), complex), axis=1)
    y, support = random_array(30, complex, seed=1), [7]
    for _ in range(6):
        others = sorted(set(range(20)) - set(support))
        support.append(min(others, key=lambda j: error(A, y, [*support, j])))
    point = last(forward_selection(SubsetProblem.of(A, y, k=6, keep=[7])))
    assert list(np.flatnonzero(point.x)) == sorted(support)


def test_matching_pursuit_agrees_with_scikit_learn():
    A, y, _ = correlated(40, 90, 10)
    A /= np.linalg.norm(A, axis=0)
    point = last(orthogonal_matching_pursuit(SubsetProblem.of(A, y, k=12)))
    np.testing.assert_allclose(point.x, orthogonal_mp(A, y, n_nonzero_coefs=12))


@pytest.mark.parametrize("complex", [False, True])
@pytest.mark.parametrize("goal", [{"k": 4}, {"k": 40, "lam": 12.0}])
def test_no_single_move_improves_the_swap_search(goal, complex):
    A, y, _ = correlated(50, 600, 6, correlation=0.9, noise=1, seed=3)
    if complex:
        A, y = A + 0.5j * np.roll(A, 3, axis=0), y + 0.5j * np.roll(y, 3)
    problem = SubsetProblem.of(A, y, keep=[0], **goal)
    point = last(swap_search(problem))
    support = list(np.flatnonzero(point.x))
    for rest in [support, *([j for j in support if j != i] for i in support[1:])]:
        size = len(rest) - 1
        values = [problem.objective(size, error(A, y, rest))]
        if size < problem.k:
            values += [problem.objective(size + 1, error(A, y, [*rest, j])) for j in range(600)]
        assert min(values) >= point.value * (1 - 1e-9)


def test_swap_search_undoes_a_greedy_mistake():
    problem = SubsetProblem.of([[1, 0, 2 / 3], [0, 1, 2 / 3], [0, 0, 1 / 3]], [1, 1, 0], k=2)
    assert last(forward_selection(problem)).x[2] != 0
    assert last(swap_search(problem)).x == pytest.approx([1, 1, 0])


def test_rounding_under_a_huge_signal_does_not_keep_the_swap_search_going():
    for seed in range(30):
        A, y = small("integers", seed)
        points = swap_search(SubsetProblem.of(A, y + 1e6 * A[:, 0], k=3))
        assert len(list(itertools.islice(points, 200))) < 200


def test_swap_search_on_100_000_columns():
    A, y, x = correlated(120, 100_000, 5, correlation=0.5)
    point = last(swap_search(SubsetProblem.of(A, y, k=5)))
    assert list(np.flatnonzero(point.x)) == list(np.flatnonzero(x))


@pytest.mark.parametrize("method", METHODS)
def test_zero_data_and_zero_columns(method):
    assert not last(method(SubsetProblem.of(np.eye(3), np.zeros(3), k=2))).x.any()
    assert not last(method(SubsetProblem.of(np.zeros((3, 500)), np.ones(3), k=2))).x.any()


def test_only_thresholding_takes_an_operator_that_is_linear_over_the_reals():
    A = sr.Fourier((64,)).on_real().H
    x = np.zeros(64, complex)
    x[[5, -5]] = 1 + 2j, 1 - 2j
    problem = SubsetProblem.of(A, A @ x, k=2)
    np.testing.assert_allclose(last(hard_thresholding_pursuit(problem)).x, x)
    with pytest.raises(ValueError, match="not linear over the complex numbers"):
        last(forward_selection(problem))


@pytest.mark.parametrize("search", [forward_selection, orthogonal_matching_pursuit])
@pytest.mark.parametrize("turn", [0, 0.5j])
def test_looking_ahead_changes_no_step(search, turn, monkeypatch):
    A, y, _ = correlated(120, 300, 15, correlation=0.99)
    problem = SubsetProblem.of(A + turn * A[::-1], y, k=30, keep=[7])
    expected = last(search(problem)).x
    monkeypatch.setattr(greedy, "_LEAST_AHEAD", 0)
    np.testing.assert_allclose(last(search(problem)).x, expected, atol=1e-9)
