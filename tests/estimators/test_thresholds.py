import numpy as np
import pytest
import scipy.stats

import sparse_recover as sr
from sparse_recover import oracle
from tests.dense import random_array

RULES = {"hard": sr.hard_threshold, "soft": sr.soft_threshold, "garrote": sr.garrote_threshold}


def unit_noise(size, complex, seed=0):
    return random_array(size, complex, seed) / np.sqrt(1 + complex)


@pytest.mark.parametrize("complex", [False, True])
def test_noise_seldom_passes_the_universal_threshold(complex):
    peaks = abs(3 * unit_noise((400, 1000), complex)).max(axis=1)
    threshold = sr.universal_threshold(1000, 3, complex=complex)
    assert 0.9 * threshold < np.median(peaks) < 1.05 * threshold


@pytest.mark.parametrize(("rule", "risk"), [("soft", oracle.soft_risk), ("hard", oracle.hard_risk)])
def test_no_neighbour_of_the_minimax_threshold_has_a_smaller_worst_ratio(rule, risk):
    def worst(threshold):
        means = [*np.arange(0, 6, 0.05), 50]
        return max(risk([mean], threshold, 1) / (1 / 500 + min(mean**2, 1)) for mean in means)

    threshold = sr.minimax_threshold(500, rule=rule)
    assert worst(threshold) < min(worst(threshold - 0.01), worst(threshold + 0.01))


def test_complex_minimax_threshold_balances_the_risks_at_zero_and_infinity():
    threshold = sr.minimax_threshold(100, complex=True)
    at_zero = scipy.stats.expon.expect(lambda e: (e**0.5 - threshold) ** 2, lb=threshold**2)
    assert 100 * at_zero == pytest.approx((1 + threshold**2) / 1.01, rel=1e-2)


def test_plain_sure_on_a_small_vector():
    y = [0.1, -0.5, 1, 4]
    assert sr.sure_threshold(y, 1, hybrid=False) == 1
    assert sr.denoise(y, np.eye(4), sigma=1, threshold="sure", rule="soft").tolist() == [0, 0, 0, 3]


def test_sure_is_the_least_of_its_formula():
    y = 2 * random_array(200) * (np.arange(200) % 2) + random_array(200, seed=1)
    candidates = [t for t in abs(y) if t <= np.sqrt(2 * np.log(200))]
    best = min(candidates, key=lambda t: np.sum(np.minimum(y**2, t**2) - 2 * (abs(y) <= t)))
    assert 1e9 * sr.sure_threshold(1e-9 * y, 1e-9, hybrid=False) == pytest.approx(best)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("complex", [False, True])
def test_sure_comes_close_to_the_best_threshold(rule, complex):
    theta = 4 * unit_noise(40_000, complex) * (np.arange(40_000) % 8 == 0)
    y = theta + unit_noise(40_000, complex, seed=1)

    def loss(threshold):
        return np.sum(abs(RULES[rule](y, threshold) - theta) ** 2)

    assert loss(sr.sure_threshold(y, 1, rule=rule)) < 1.03 * min(map(loss, np.arange(0, 4, 0.1)))


def test_sure_switches_to_universal_on_a_very_sparse_vector():
    y = random_array(1024) + 6 * np.eye(1, 1024)[0]
    assert sr.sure_threshold(y, 1) == sr.universal_threshold(1024)
    assert sr.sure_threshold(y, 1, hybrid=False) < sr.universal_threshold(1024)


def test_fdr_keeps_the_boundary_coefficient():
    y = [4, 2.5, 2.1, 0.3]
    assert sr.denoise(y, np.eye(4), sigma=1, threshold="fdr").tolist() == [4, 2.5, 2.1, 0]


@pytest.mark.parametrize("complex", [False, True])
@pytest.mark.parametrize("signals", [0, 5, 150])
def test_fdr_rejects_what_benjamini_hochberg_does(complex, signals):
    y = 2 * (unit_noise(500, complex) + 3 * (np.arange(500) < signals))
    p_values = np.exp(-(abs(y / 2) ** 2)) if complex else 2 * scipy.stats.norm.sf(abs(y / 2))
    kept = sr.hard_threshold(y, sr.fdr_threshold(y, 2, q=0.1)) != 0
    np.testing.assert_array_equal(kept, scipy.stats.false_discovery_control(p_values) <= 0.1)


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="q is a rate"):
        sr.fdr_threshold([1, 2], 1, q=5)
    with pytest.raises(ValueError, match="sigma must be"):
        sr.sure_threshold([1, 2], 0)


def test_sure_kills_the_magnitude_that_it_counted_as_noise():
    y = [0.1, -0.5, 1, 4]
    threshold = sr.sure_threshold(y, 1, rule="hard", hybrid=False)
    assert sr.hard_threshold(y, threshold).tolist() == [0, 0, 0, 4]


@pytest.mark.parametrize("rule", ["hard", "garrote"])
def test_sure_on_integer_data(rule):
    x = 200 * sr.shepp_logan(256) + 20.3
    y, haar = x + random_array(x.shape), sr.Wavelet(x.shape, "haar")
    exact, rounded = (np.mean((sr.denoise(v, haar, rule=rule) - x) ** 2) for v in (y, y.round()))
    assert rounded < 1.4 * exact
