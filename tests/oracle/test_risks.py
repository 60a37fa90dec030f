import itertools
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

import sparse_recover as sr
from sparse_recover import oracle
from tests.dense import dense, random_array

SIGMA = 0.5
VECTORS = {
    "zero": np.zeros(64),
    "sparse": 20.0 * (np.arange(64) < 3),
    "dense": random_array(64),
    "at the noise": np.full(64, SIGMA),
    "at the threshold": np.full(64, 2.5 * SIGMA),
}
each_vector = pytest.mark.parametrize("theta", VECTORS.values(), ids=VECTORS)


def assert_risk(estimator, theta, expected):
    found = oracle.simulate(estimator, theta, SIGMA, trials=400)
    assert abs(found.risk - expected) <= 4 * found.standard_error <= 0.2 * expected


def assert_below(estimator, theta, bound, trials=200):
    found = oracle.simulate(estimator, theta, SIGMA, trials=trials)
    assert found.risk - 3 * found.standard_error <= bound


@each_vector
@pytest.mark.parametrize(
    ("rule", "risk"), [(sr.hard_threshold, oracle.hard_risk), (sr.soft_threshold, oracle.soft_risk)]
)
def test_exact_thresholding_risks_match_simulation(theta, rule, risk):
    assert_risk(partial(rule, threshold=0.7), theta, risk(theta, 0.7, SIGMA))


@pytest.mark.parametrize("theta", [VECTORS["dense"], random_array(64, complex=True) / 2])
def test_ideal_risks_are_those_of_the_ideal_weights(theta):
    energy = abs(theta) ** 2
    for risk, weights in [
        (oracle.scalar_risk, np.full(64, energy.sum() / (energy.sum() + 64 * SIGMA**2))),
        (oracle.diagonal_risk, energy / (energy + SIGMA**2)),
        (oracle.projection_risk, energy > SIGMA**2),
    ]:
        assert oracle.linear_risk(theta, weights, SIGMA) == pytest.approx(risk(theta, SIGMA))
        assert_risk(partial(np.multiply, weights), theta, risk(theta, SIGMA))


def test_frame_risk_equals_dense_algebra():
    x, frame = sr.blocks(32), sr.stack(sr.Wavelet(32, "haar", 3, undecimated=True), sr.Fourier(32))
    atoms = dense(frame) / np.sqrt(2)
    expected = np.minimum(abs(atoms @ x), SIGMA * np.linalg.norm(atoms, axis=1)) ** 2
    assert oracle.frame_risk(x, frame, SIGMA) == pytest.approx(expected.sum())


def test_subset_risk_equals_enumeration():
    A = random_array((6, 8)) + 1
    x = A @ (random_array(8, seed=1) / np.arange(1, 9))
    subsets = [A[:, list(s)] for k in range(1, 7) for s in itertools.combinations(range(8), k)]
    risks = [np.sum((x - B @ np.linalg.pinv(B) @ x) ** 2) + SIGMA**2 * B.shape[1] for B in subsets]
    assert oracle.subset_risk(x, A, SIGMA) == pytest.approx(min(x @ x, *risks))


def test_ideal_risk_trades_terms_against_approximation_error():
    theta, terms = VECTORS["dense"], np.arange(70)
    tradeoff = oracle.approximation_error(theta, terms) ** 2 + terms * SIGMA**2
    assert oracle.projection_risk(theta, SIGMA) == pytest.approx(tradeoff.min())


def test_weak_norm_of_a_power_law():
    theta = np.random.default_rng(0).permutation(3j * np.arange(1, 100) ** -1.5)
    assert oracle.weak_lp_norm(theta, 2 / 3) == pytest.approx(3)


@each_vector
@pytest.mark.parametrize("positive", [False, True])
def test_james_stein_inequality(theta, positive):
    estimator = partial(sr.james_stein, sigma=SIGMA, positive=positive)
    assert_below(estimator, theta, oracle.james_stein_bound(theta, SIGMA))


def test_james_stein_inequality_is_an_equality_at_zero():
    estimator = partial(sr.james_stein, sigma=SIGMA, positive=False)
    found = oracle.simulate(estimator, np.zeros(20), SIGMA, trials=2000)
    assert found.risk == pytest.approx(oracle.james_stein_bound(np.zeros(20), SIGMA), rel=0.1)


@each_vector
@pytest.mark.parametrize("rule", [sr.hard_threshold, sr.soft_threshold])
def test_thresholding_inequality(theta, rule):
    estimator = partial(rule, threshold=sr.universal_threshold(64, SIGMA))
    assert_below(estimator, theta, oracle.threshold_bound(theta, SIGMA))


def test_thresholding_inequality_is_nearly_sharp_for_large_entries():
    theta = np.full(64, 1e3)
    risk = oracle.soft_risk(theta, sr.universal_threshold(64, SIGMA), SIGMA)
    assert oracle.threshold_bound(theta, SIGMA) == pytest.approx(risk * 65 / 64)


@each_vector
@pytest.mark.parametrize("rule", ["hard", "soft"])
def test_frame_inequality(theta, rule):
    frame = sr.stack(sr.Identity((64,)), sr.Cosine(64))
    estimator = partial(sr.denoise, transform=frame, sigma=SIGMA, threshold="universal", rule=rule)
    assert_below(estimator, theta, oracle.frame_bound(theta, frame, SIGMA), trials=60)


@pytest.mark.parametrize("theta", [[40, 0, 0, 0, 0, 0], [3, -3, 3, 3, -3, 3], [0] * 6])
def test_selection_inequality(theta):
    A, penalty = random_array((10, 6)), (SIGMA * oracle.selection_multiple(6)) ** 2
    subsets = [A[:, list(s)] for k in range(7) for s in itertools.combinations(range(6), k)]
    projections = np.array([B @ np.linalg.pinv(B) for B in subsets])
    costs = penalty * np.array([B.shape[1] for B in subsets])

    def estimator(y):
        fits = projections @ y
        return fits[np.argmin(np.sum((fits - y) ** 2, axis=1) + costs)]

    x = A @ theta
    assert_below(estimator, x, oracle.selection_bound(oracle.subset_risk(x, A, SIGMA), 6, SIGMA))


def test_pinsker_risk_is_reached_on_the_ellipsoid_and_block_james_stein_is_near():
    a = np.arange(256.0)
    weights, risk = sr.pinsker_weights(a, 200, SIGMA), oracle.pinsker_risk(a, 200, SIGMA)
    worst = SIGMA * np.sqrt(weights / np.maximum(1 - weights, 1e-9))
    assert np.linalg.norm(a * worst) == pytest.approx(200)
    assert_risk(partial(np.multiply, weights), worst, risk)
    assert_below(partial(sr.block_james_stein, sigma=SIGMA), worst, 4 * risk)


def test_simulation_of_least_squares_is_seeded_on_any_executor():
    A = random_array((20, 3), complex=True)
    run = partial(oracle.simulate, np.linalg.pinv(A).dot, [1, 2, 3], SIGMA, A=A, trials=300)
    found = run()
    expected = (SIGMA * np.linalg.norm(np.linalg.pinv(A))) ** 2
    assert found.risk == pytest.approx(expected, abs=3 * found.standard_error)
    squares = np.linalg.norm(A, axis=0) ** 2
    assert found.ideal == pytest.approx(np.sum(SIGMA**2 / squares))
    assert found.ratio == pytest.approx(found.risk / (SIGMA**2 / squares.mean() + found.ideal))
    with ThreadPoolExecutor(2) as pool:
        assert run(executor=pool) == found != run(seed=1)


def test_standard_error_of_a_chi_square():
    found = oracle.simulate(lambda y: y, np.zeros(50), 1, trials=900)
    assert found.standard_error == pytest.approx(np.sqrt(2 * 50 / 900), rel=0.1)


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="the estimator's output has shape"):
        oracle.simulate(lambda y: y[:2], np.zeros(5), 1)
    with pytest.raises(ValueError, match="constant must exceed 8"):
        oracle.selection_bound(1, 10, 1, constant=8)
    with pytest.raises(ValueError, match="terms must be whole"):
        oracle.approximation_error([1, 2], 0.5)


@pytest.mark.parametrize("unit", [1e-90, 1e90])
def test_risks_and_ratios_in_any_units(unit):
    A, theta = random_array((20, 3)), np.array([0.01, 2, 0])

    def figures(u):
        found = oracle.simulate(np.linalg.pinv(A / u).dot, u * theta, 1, A=A / u, trials=5)
        risks = oracle.scalar_risk(u * theta, u), oracle.diagonal_risk(u * theta, u)
        return found.ratio, *np.array([found.standard_error, *risks]) / u**2

    assert figures(unit) == pytest.approx(figures(1.0))


def test_corners_of_the_closed_forms():
    assert oracle.pinsker_risk(np.float32([1, 2, 3]), 1e-9, 1) == pytest.approx(1e-18, abs=0)
    assert oracle.weak_lp_norm(np.r_[1.0, np.zeros(10_000)], 0.01) == 1
    assert oracle.linear_risk([2, 0], 0.5, 1) == 1.5
