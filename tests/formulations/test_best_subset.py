import math
import signal

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import sparse_recover as sr
from sparse_recover.solvers.subset import planning
from tests.dense import random_array
from tests.solvers.subset.cases import KINDS, correlated, least_errors, small

HOPELESS = correlated(60, 200, 25)[:2]


def size(result):
    return np.count_nonzero(result.x)


def test_greedy_is_not_passed_off_as_best():
    A, y = [[1, 0, 2 / 3], [0, 1, 2 / 3], [0, 0, 1 / 3]], [1, 1, 0]
    assert np.flatnonzero(sr.best_subset(A, y, k=1).x).tolist() == [2]
    assert np.flatnonzero(sr.best_subset(A, y, k=2).x).tolist() == [0, 1]


def test_coefficients_have_no_bound_and_signs_are_not_clipped():
    assert sr.best_subset([[1, 1], [0.1, -0.1]], [0, 1], k=2).x == pytest.approx([5, -5])
    assert sr.best_subset(np.eye(3), [-5, 3, 1], k=1, nonneg=True).x == pytest.approx([0, 3, 0])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("complex", "options"), [(False, {}), (True, {"keep": [1]}), (False, {"nonneg": True})]
)
def test_each_form_matches_brute_force(kind, complex, options):
    A, y = small(kind, 11, complex)
    halves = least_errors(A, y, **options) / 2
    penalised = (halves + 0.3 * np.arange(halves.size)).min()
    results = [sr.best_subset(A, y, k=2, **options), sr.best_subset(A, y, lam=0.3, **options)]
    results += sr.best_subsets(A, y, **options)
    assert [r.value for r in results] == pytest.approx([halves[2], penalised, *halves], abs=1e-9)
    assert {(r.status, r.gap) for r in results} == {("optimal", 0)}
    errors = [np.linalg.norm(A @ r.x - y) ** 2 / 2 for r in results[2:]]
    assert errors == pytest.approx(halves, abs=1e-9)


def test_extremes():
    A, y = small("tall", 0)
    full = np.linalg.lstsq(A, y)[0]
    assert not sr.best_subset(A, y, k=0).x.any()
    assert not sr.best_subset(A, 0 * y, criterion="bic").x.any()
    assert not sr.best_subset(0 * A, y, k=2).x.any()
    everything = range(A.shape[1])
    for options in [
        {"k": 99},
        {"lam": 0},
        {"k": 0, "keep": everything},
        {"sigma": 9, "keep": everything},
    ]:
        assert sr.best_subset(A, y, **options).x == pytest.approx(full)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("criterion", ["aic", "bic", "ric", "ebic", "donoho-johnstone"])
@pytest.mark.parametrize("known", [True, False])
def test_criteria_match_their_definitions(criterion, known, seed):
    n, p = 30, 8
    A = random_array((n, p), False, seed)
    y = A @ np.geomspace(5, 0.01, p) + 0.5 * random_array(n, False, seed + 9)
    errors, s = least_errors(A, y), np.arange(p + 1)
    variance = 0.25 if known else errors[p] / (n - p)
    penalty = {
        "aic": 2 * s,
        "bic": math.log(n) * s,
        "ric": 2 * math.log(p) * s,
        "ebic": math.log(n) * s + 2 * np.log([math.comb(p, min(t, p // 2)) for t in s]),
        "donoho-johnstone": sr.oracle.selection_multiple(p) ** 2 * s,
    }[criterion]
    result = sr.best_subset(A, y, criterion=criterion, sigma=0.5 if known else None)
    assert result.status == "optimal"
    assert result.chosen["sigma"] ** 2 == pytest.approx(variance)
    assert size(result) == np.argmin(errors + variance * penalty)
    assert np.sum((A @ result.x - y) ** 2) == pytest.approx(errors[size(result)])
    assert sr.solve(result.problem).value == pytest.approx(result.value)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_noise_is_estimated_with_more_columns_than_rows(scale):
    A, y, truth = correlated(36, 40, 2, correlation=0.5)
    result = sr.best_subset(A * np.geomspace(1e-6, 1e6, 40), scale * y, criterion="ebic")
    assert np.array_equal(result.x != 0, truth != 0)
    assert result.chosen["sigma"] == pytest.approx(0.3 * scale, rel=0.2)


@pytest.mark.parametrize("seed", range(6))
def test_noise_is_estimated_where_columns_pay_only_together(seed):
    A, y, _ = correlated(50, 200, 10, correlation=0.5, seed=seed)
    with pytest.warns(sr.NotOptimalWarning):
        result = sr.best_subset(A, y, criterion="ebic", method="forward")
    assert result.chosen["sigma"] == pytest.approx(0.3, rel=0.3)


@pytest.mark.parametrize("rows", [12, 60])
def test_noiseless_data_select_the_true_columns(rows):
    A, y, truth = correlated(rows, 20, 2, noise=0)
    assert np.array_equal(sr.best_subset(A, y, criterion="aic").x != 0, truth != 0)


def test_sigma_alone_thresholds_an_orthonormal_operator_universally():
    W, y = sr.Wavelet(4096), sr.doppler(4096) + 0.05 * random_array(4096, False, 0)
    expected = sr.hard_threshold(W @ y, 0.05 * math.sqrt(2 * math.log(4096)))
    np.testing.assert_allclose(sr.best_subset(W.H, y, sigma=0.05).x, expected, atol=1e-12)
    assert sr.best_subset(W.H, y, sigma="auto").chosen["sigma"] == pytest.approx(0.05, rel=0.1)


@pytest.mark.parametrize("real", [False, True])
def test_sigma_is_the_root_mean_square_of_complex_noise(real):
    A, noise = random_array((400, 6), True, 0), random_array(400, True, 1)
    result = sr.best_subset(A, A[:, 2] + noise, criterion="bic", real=real)
    assert result.chosen["sigma"] == pytest.approx(np.mean(abs(noise) ** 2) ** 0.5, rel=0.01)
    assert np.flatnonzero(result.x).tolist() == [2]
    assert np.isrealobj(result.x) == real


def test_each_measurement_can_have_its_own_sigma():
    A, y = small("tall", 4)
    sigma = np.append(np.inf, np.geomspace(0.1, 10, len(y) - 1))
    expected = sr.best_subset(A / sigma[:, None], y / sigma, k=3).x
    assert sr.best_subset(A, np.append(np.nan, y[1:]), k=3, sigma=sigma).x == pytest.approx(
        expected
    )


@pytest.mark.parametrize("convert", [pd.DataFrame, scipy.sparse.coo_array, np.asfortranarray])
def test_kinds_of_input(convert):
    A, y = small("correlated", 5)
    A = A[:, :6]
    result = sr.best_subset(convert(A), y[:, None].tolist(), k=2, keep=[4], shape=(2, 3))
    np.testing.assert_allclose(result.x, sr.best_subset(A, y, k=2, keep=[4]).x.reshape(2, 3))


@pytest.mark.parametrize("method", ["swap", "forward", "omp", "htp"])
def test_heuristics_recover_through_an_operator_and_never_claim_a_proof(method):
    rng = np.random.default_rng(0)
    A, truth = sr.Cosine(512, mask=rng.random(512) < 0.3), np.zeros(512)
    truth[[3, 100, 200, 411]] = 1, -2, 3, 1
    with pytest.warns(sr.NotOptimalWarning, match="heuristic"):
        result = sr.best_subset(A, A @ truth, k=4, method=method)
    assert (result.status, result.gap) == ("optimal_inaccurate", math.inf)
    np.testing.assert_allclose(result.x, truth, atol=1e-9)


def test_every_gap_on_the_way_is_a_true_bound():
    A, y, _ = correlated(100, 56, 12, correlation=0.9, noise=2)
    result = sr.best_subset(A, y, k=10)
    earlier = [check for check in result.history if 0 < check.gap < math.inf]
    assert earlier
    assert all(check.value <= result.value * (1 + check.gap) for check in earlier)


@pytest.mark.parametrize(
    "options", [{"k": 25, "time_limit": 0.2}, {"criterion": "aic", "time_limit": 0}, {"k": 25}]
)
def test_a_hopeless_search_stops_at_the_given_or_default_limit(options, monkeypatch):
    monkeypatch.setattr(planning, "DEFAULT_SECONDS", 0.2)
    with pytest.warns(sr.NotOptimalWarning, match="time limit"):
        result = sr.best_subset(*HOPELESS, **options)
    assert result.status == "user_limit"
    assert result.gap > 0
    assert size(result) <= 25


@pytest.mark.parametrize(
    ("stop", "words"),
    [(lambda: signal.raise_signal(signal.SIGINT), "Interrupted"), (lambda: True, "callback")],
)
def test_ctrl_c_and_callbacks_keep_the_best_subset_so_far(stop, words):
    A, y = HOPELESS
    seen = []

    def callback(so_far):
        seen.append(so_far.value)
        return len(seen) == 3 and stop()

    with pytest.warns(sr.NotOptimalWarning, match=words):
        result = sr.best_subset(A, y, k=25, callback=callback)
    assert result.status == "user_limit"
    assert result.value == pytest.approx(min(seen))
    assert result.value == pytest.approx(np.sum((A @ result.x - y) ** 2) / 2)


def test_small_sizes_are_proved_before_a_limit_stops_the_rest():
    with pytest.warns(sr.NotOptimalWarning):
        results = sr.best_subsets(*HOPELESS, k=12, callback=lambda so_far: len(so_far.history) > 25)
    assert [results[s].status for s in (1, 12)] == ["optimal", "user_limit"]
    assert results[1].value == pytest.approx(least_errors(*HOPELESS, most=1)[1] / 2)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "pass k, lam or criterion"),
        ({"k": 1, "lam": 1}, "k and lam"),
        ({"k": 1, "criterion": "aic"}, "k and criterion"),
        ({"lam": 1, "sigma": 1}, "lam and sigma"),
        ({"k": 1.5}, "k must be an integer"),
        ({"lam": -1}, "lam must be"),
        ({"criterion": "cp"}, "criterion must be one of"),
        ({"k": 1, "method": "lasso"}, "method must be one of"),
        ({"k": 1, "keep": [3]}, "keep must"),
        ({"k": 1, "solver": "SCS"}, "SCS cannot"),
        ({"sigma": "auto", "time_limit": -1}, "time_limit must"),
    ],
)
def test_bad_arguments_are_named(options, words):
    with pytest.raises(ValueError, match=words):
        sr.best_subset(np.eye(3), [1, 2, 3], **options)


def test_an_exact_search_of_a_huge_operator_is_refused():
    A = sr.Cosine(50_000, mask=np.arange(50_000) % 2)
    with pytest.raises(ValueError, match="heuristics"):
        sr.best_subset(A, np.ones(25_000), k=5)


def test_a_wide_complex_matrix_on_a_real_unknown_is_searched_as_a_matrix():
    A = random_array((10, 10_050), complex=True)
    assert list(np.flatnonzero(sr.best_subset(A, 2 * A[:, 77], k=1, real=True).x)) == [77]


def test_every_size_keeps_single_precision():
    A, y = random_array((20, 6)), random_array(20, seed=1).astype(np.float32)
    assert {result.x.dtype for result in sr.best_subsets(A, y)} == {np.dtype(np.float32)}
