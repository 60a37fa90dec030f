import itertools

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.sparse.linalg

import sparse_recover as sr
from sparse_recover.solvers.subset import SubsetProblem, branch_and_bound, every_size, exact, search
from tests.dense import dense, random_array
from tests.solvers.subset.cases import (
    KINDS,
    check_point,
    correlated,
    last,
    least_errors,
    posed,
    small,
)


def solve(A, y, **options):
    point = last(branch_and_bound(SubsetProblem.of(A, y, **options)))
    assert point.proved
    return point


@pytest.fixture(params=["swap start", "no start"])
def either_start(request, monkeypatch):
    """Small problems are usually solved by the start alone, so test the tree without it too."""
    if request.param == "no start":
        monkeypatch.setattr(exact.swaps, "search", lambda design, thorough: iter(()))


def assert_optimal(A, y, errors, rtol=1e-8, operator=None, **options):
    """Check each yield, with a limit, a penalty, both, a criterion, and for every size."""
    total = np.linalg.norm(y) ** 2
    sizes, k, lam = np.arange(errors.size), min(3, errors.size - 1), 0.02 * total
    most = errors.size - 1
    goals = [
        ({"k": k}, errors[k] / 2),
        ({"k": most, "lam": lam / 9}, min(errors / 2 + lam / 9 * sizes)),
        ({"k": k, "lam": lam}, min((errors / 2 + lam * sizes)[: k + 1])),
        (
            {"k": most, "by_size": {"factors": 1.3**sizes, "costs": lam * np.sqrt(sizes)}},
            min(1.3**sizes * errors / 2 + lam * np.sqrt(sizes)),
        ),
    ]
    operator = A if operator is None else operator
    for goal, optimum in goals:
        problem = posed(operator, y, **goal, **options)
        points = list(branch_and_bound(problem))
        assert points[-1].proved
        assert max(point.bound for point in points) <= optimum * (1 + rtol) + 1e-14 * total
        assert points[-1].value == pytest.approx(optimum, rel=rtol, abs=1e-14 * total)
        check_point(problem, A, y, points[-1])
    problem = SubsetProblem.of(operator, y, k=most, **options)
    points = last(every_size(problem))
    values = [point.value for point in points]
    np.testing.assert_allclose(values, errors / 2, rtol=rtol, atol=1e-14 * total)
    for size, point in enumerate(points):
        assert point.proved
        assert np.count_nonzero(point.x[problem.counted]) <= size
        check_point(problem, A, y, point)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("variant", ["plain", "complex", "keep", "nonneg", "signed keep", "mixed"])
def test_equals_brute_force(kind, variant, monkeypatch):
    for seed in range(6):
        A, y = small(kind, 10 * seed + len(variant), variant == "complex")
        A = A * 10.0 ** np.random.default_rng(seed).integers(-9, 10, A.shape[1])
        y = y * 10.0 ** (3 * seed - 9)
        options = {
            "keep": {"keep": [0, 3]},
            "nonneg": {"nonneg": True},
            "signed keep": {"keep": [0, 1, 4], "nonneg": True},
            "mixed": {"keep": [0, 4], "nonneg": np.arange(A.shape[1]) % 3 > 0},
        }.get(variant, {})
        if seed == 2:
            # The start alone solves most small problems, so the rest test the tree without it.
            monkeypatch.setattr(exact.swaps, "search", lambda design, thorough: iter(()))
        assert_optimal(A, y, least_errors(A, y, **options), **options)


@pytest.mark.parametrize("nonneg", [False, True])
def test_real_unknown_with_complex_data(nonneg):
    A, y = small("tall", 1, complex=True)
    errors = least_errors(np.vstack([A.real, A.imag]), np.append(y.real, y.imag), nonneg=nonneg)
    assert_optimal(A, y, errors, real=True, nonneg=nonneg)
    assert_optimal(A, y, errors, operator=scipy.sparse.csr_array(A), real=True, nonneg=nonneg)
    assert solve([[1 + 1j]], [2], real=True).x == pytest.approx([1])
    assert solve([[1 + 1j]], [2]).x == pytest.approx([1 - 1j])


@pytest.mark.parametrize("complex", [False, True])
@pytest.mark.parametrize(
    "wrap",
    [
        scipy.sparse.csr_array,
        scipy.sparse.linalg.aslinearoperator,
        np.asfortranarray,
        lambda A: 0.5 * sr.operator(2 * A),
    ],
)
def test_any_kind_of_operator(wrap, complex):
    A, y = small("duplicates", 3)
    y = y * (1 + 2j) + 1j if complex else y
    assert_optimal(A, y, least_errors(A, y), operator=wrap(A))


@pytest.mark.usefixtures("either_start")
@pytest.mark.parametrize("distance", [1e-4, 1e-6, 1e-8, 1e-10])
@pytest.mark.parametrize("rows", [6, 20])
def test_signal_in_the_difference_of_close_columns(distance, rows):
    A, hidden = random_array((rows, 8), seed=rows), random_array(rows, seed=1)
    A[:, 5] = A[:, 2] + distance * hidden
    y = 3 * hidden + A[:, 0] + 0.1 * random_array(rows, seed=2)
    point = solve(A, y, k=3)
    assert list(np.flatnonzero(point.x)) == [0, 2, 5]
    assert 2 * point.value == pytest.approx(least_errors(A, y, most=3)[3], rel=1e-3)


@pytest.mark.usefixtures("either_start")
def test_polynomials():
    t = np.linspace(0, 1, 30)
    A, y = np.vander(t, 11), np.sin(9 * t) + 0.01 * random_array(30)
    assert_optimal(A, y, least_errors(A, y), rtol=1e-6)


@pytest.mark.parametrize(("rows", "nonneg"), [(40, False), (40, True), (12, False)])
def test_bounds_are_true_and_rise_at_every_pause(rows, nonneg, monkeypatch):
    monkeypatch.setattr(exact, "_BUDGET", 800)
    A, y, x = correlated(rows, 18, 8, noise=2)
    y = y + A @ (abs(x) - x)
    errors = least_errors(A, y, nonneg=nonneg, most=4)
    assert_optimal(A, y, errors, nonneg=nonneg)
    problem = SubsetProblem.of(A, y, k=4, lam=1.0, nonneg=nonneg)
    bounds = [point.bound for point in branch_and_bound(problem)]
    assert bounds == sorted(bounds)
    assert len(set(bounds)) > 3
    for points in every_size(problem):
        assert all(2 * p.bound <= e * (1 + 1e-9) for p, e in zip(points, errors, strict=True))


@pytest.mark.usefixtures("either_start")
@pytest.mark.parametrize("threads", [2, 5])
@pytest.mark.parametrize("rows", [12, 40])
def test_threads_that_share_the_tree_miss_no_subset(rows, threads, monkeypatch):
    monkeypatch.setattr(exact, "_BUDGET", 3000)
    monkeypatch.setattr(search, "threads_for", lambda work: threads)
    for seed in range(3):
        A, y = random_array((rows, 14), seed=seed), random_array(rows, seed=seed + 9)
        assert_optimal(A, y, least_errors(A, y, most=5))


@pytest.mark.usefixtures("either_start")
@pytest.mark.parametrize("rows", [20, 50])
def test_more_columns_than_the_gram_cache_holds(rows, monkeypatch):
    monkeypatch.setattr(search, "_MOST_GRAM_ENTRIES", 200)
    A, y, _ = correlated(rows, 35, 6, correlation=0.9)
    assert_optimal(A, y, least_errors(A, y, most=3))


def test_signs_tighten_the_bound():
    A, y, _ = correlated(150, 80, 8, noise=1)
    assert solve(A, y, lam=np.log(80), nonneg=True).nodes < 1000


def test_hopeless_search_pauses_with_a_gap():
    A, y, x = correlated(60, 300, 8)
    for point in itertools.islice(branch_and_bound(SubsetProblem.of(A, y, lam=2.0)), 300):
        if point.nodes > 400_000:
            break
    assert 2 * 2.0 < point.bound < point.value <= np.sum((A @ x - y) ** 2) / 2 + 8 * 2.0


def test_small_sizes_are_proved_while_large_ones_are_open():
    A, y, _ = correlated(30, 60, 8)
    run = every_size(SubsetProblem.of(A, y, k=12))
    points = next(points for points in itertools.islice(run, 3000) if points[2].proved)
    assert not points[12].proved
    assert 2 * points[2].value == pytest.approx(least_errors(A, y, most=2)[2])


def test_correlated_design_takes_few_nodes():
    A, y, x = correlated(150, 80, 8, noise=1)
    point = solve(A, y, lam=np.log(80))
    assert point.value <= np.sum((A @ x - y) ** 2) / 2 + 8 * np.log(80)
    assert point.nodes < 30_000
    twice = solve(np.hstack([A, -3 * A, 0 * A]), y, lam=np.log(80))
    assert twice.value == pytest.approx(point.value)
    assert twice.nodes < 30_000


def test_exact_fit_is_proved_without_a_search():
    A, y, x = correlated(100, 1000, 6, correlation=0.3, noise=0)
    point = solve(A, y, k=10)
    assert list(np.flatnonzero(point.x)) == list(np.flatnonzero(x))
    assert point.nodes == 0


@pytest.mark.parametrize("A", [np.eye(3), sr.Identity((3,))])
def test_signs_are_not_clipped(A):
    assert solve(A, [-5, 3, 1], k=1, nonneg=True).x == pytest.approx([0, 3, 0])


@pytest.mark.parametrize(
    ("A", "y", "options", "x"),
    [
        (np.eye(2), [0, 0], {"k": 1}, [0, 0]),
        (np.zeros((2, 2)), [1, 2], {"k": 1}, [0, 0]),
        (np.eye(2), [1, 2], {"k": 0}, [0, 0]),
        (np.eye(2), [1, 2], {"k": 0, "keep": [0]}, [1, 0]),
        (np.eye(2), [1, 2], {"lam": 99, "keep": [True, True]}, [1, 2]),
        (np.eye(2), [1, 2], {"k": 7}, [1, 2]),
        (np.eye(2), [-1, -2], {"k": 1, "nonneg": True}, [0, 0]),
        ([[2]], [1], {"k": 1}, [0.5]),
    ],
)
def test_edges(A, y, options, x):
    assert solve(A, y, **options).x == pytest.approx(x)


@pytest.mark.parametrize(
    ("A", "options"),
    [
        (3 * sr.Cosine((8,)), {"keep": [2]}),
        (sr.Wavelet((8,), "haar"), {"nonneg": True, "keep": [0, 1]}),
        (sr.Fourier((8,)), {}),
        (sr.Fourier((8,)), {"real": True}),
        (sr.stack(sr.Identity((4,)), sr.Cosine((4,))), {}),
    ],
)
def test_orthonormal_columns_take_the_closed_form(A, options):
    matrix, y = dense(A), random_array(8, A.complex_output)
    (point,) = branch_and_bound(SubsetProblem.of(A, y, k=2, **options))
    assert point.proved
    if options.get("real"):
        errors = least_errors(np.vstack([matrix.real, matrix.imag]), np.append(y.real, y.imag))
    else:
        errors = least_errors(matrix, y, **options)
    assert_optimal(matrix, y, errors, operator=A, **options)


def test_large_operators_are_refused_at_once():
    A = sr.Cosine((20_000,), mask=np.arange(20_000) % 9 == 0)
    with pytest.raises(sr.TooLargeError, match="20,000 columns"):
        branch_and_bound(SubsetProblem.of(A, np.ones(A.shape[0]), k=2))
    with pytest.raises(sr.TooLargeError, match="20,000 × 20,000"):
        branch_and_bound(SubsetProblem.of(scipy.sparse.eye(20_000), np.ones(20_000), k=2))


def test_prostate(data_folder):
    table = pd.read_csv(data_folder / "prostate.csv")
    X, y, train = table.iloc[:, :8], table["lpsa"].to_numpy(), table["train"].to_numpy()
    A = np.column_stack([np.ones(97), (X - X.mean()) / X.std()])
    x = solve(A[train], y[train], k=2, keep=[0]).x
    assert x == pytest.approx([2.477, 0.740, 0.316, 0, 0, 0, 0, 0, 0], abs=5e-4)
    assert np.mean((A @ x - y)[~train] ** 2) == pytest.approx(0.492, abs=5e-4)


def test_every_size_on_hitters(data_folder):
    table = pd.read_csv(data_folder / "hitters.csv").to_numpy(float)
    A, y = np.column_stack([np.ones(len(table)), table[:, :19]]), table[:, 19]
    # All 2¹⁹ subsets: each column in turn is either left out of the Gram matrix or eliminated.
    grams, sizes = np.cov(table.T)[None] * (len(y) - 1), np.zeros(1, int)
    for _ in range(19):
        rest = grams[:, 1:, 1:]
        eliminated = rest - grams[:, 1:, :1] * grams[:, :1, 1:] / grams[:, :1, :1]
        grams, sizes = np.concatenate([rest, eliminated]), np.append(sizes, sizes + 1)
    points = last(every_size(SubsetProblem.of(A, y, keep=[0])))
    assert len(points) == 20
    for size, point in enumerate(points):
        assert point.proved
        assert np.count_nonzero(point.x[1:]) == size
        assert np.sum((A @ point.x - y) ** 2) == pytest.approx(grams[sizes == size].min(), rel=1e-9)
