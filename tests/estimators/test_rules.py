import numpy as np
import pytest

import sparse_recover as sr
from tests.dense import random_array

RULES = [sr.hard_threshold, sr.soft_threshold, sr.garrote_threshold, sr.block_threshold]


@pytest.mark.parametrize(
    ("rule", "penalty"),
    [(sr.hard_threshold, lambda t: 1.3**2 * (t != 0)), (sr.soft_threshold, lambda t: 2.6 * abs(t))],
)
def test_rules_minimise_their_penalised_squares(rule, penalty):
    y, grid = 2 * random_array(50), np.arange(-8000, 8000)[:, None] / 1000
    best = grid[np.argmin((y - grid) ** 2 + penalty(grid), axis=0), 0]
    np.testing.assert_allclose(rule(y, 1.3), best, atol=1e-3)


def test_complex_entries_keep_their_phase():
    y = [3 + 4j, 0.5j]
    np.testing.assert_allclose(sr.hard_threshold(y, 1), [3 + 4j, 0])
    np.testing.assert_allclose(sr.soft_threshold(y, 1), [2.4 + 3.2j, 0])
    np.testing.assert_allclose(sr.garrote_threshold(y, 1), [2.88 + 3.84j, 0])


def test_block_rule_matches_a_loop_over_blocks():
    y = random_array((5, 6), complex=True)
    padded = np.pad(abs(y) ** 2, 1, mode="wrap")
    energy = np.array([[padded[i : i + 3, j : j + 3].mean() for j in range(6)] for i in range(5)])
    np.testing.assert_allclose(sr.block_threshold(y, 1.4), y * np.maximum(1 - 1.96 / energy, 0))
    np.testing.assert_allclose(sr.block_threshold(y, 1.4, width=1), sr.garrote_threshold(y, 1.4))


@pytest.mark.parametrize("rule", RULES)
def test_edges_of_a_rule(rule):
    assert rule([0, 1, -2], 0).tolist() == [0, 1, -2]
    assert rule([0, 1, -2], np.inf).tolist() == [0, 0, 0]
    assert rule(0.5, 1) == 0


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_precision_and_layout(rule, unit):
    y = random_array((4, 5))
    given = np.asfortranarray(unit * y, dtype=">f4")
    given.flags.writeable = False
    result = rule(given, 0.7 * unit)
    assert result.dtype == np.float32
    np.testing.assert_allclose(result / unit, rule(y, 0.7), atol=1e-5)


def test_a_threshold_for_each_entry():
    assert sr.soft_threshold([[3, 3], [5, 5]], [1, 2]).tolist() == [[2, 1], [4, 3]]
    assert sr.soft_threshold([3, 3], [[1], [2]]).tolist() == [2, 1]


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="threshold must not be negative"):
        sr.soft_threshold([1, 2], -1)
    with pytest.raises(ValueError, match="threshold has shape"):
        sr.hard_threshold([1, 2], [1, 2, 3])
    with pytest.raises(ValueError, match="width must be odd"):
        sr.block_threshold([1, 2], 1, width=2)


@pytest.mark.parametrize("unit", [1e-24, 1e20])
def test_blocks_in_single_precision_take_any_units(unit):
    x = np.random.default_rng(0).standard_normal(50)
    shrunk = sr.block_threshold(np.float32(unit * x), 0.9 * unit)
    np.testing.assert_allclose(shrunk / unit, sr.block_threshold(x, 0.9), atol=1e-5)
