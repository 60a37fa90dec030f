"""Random models are optimal only within tol of an independent optimum."""

import pytest

from tests import random_images
from tests.random_models import judge


# In the last two, the data see a constant only through rounding, or unlike their rough fit.
@pytest.mark.parametrize("seed", [*range(60), 13993, 15337])
def test_random_model_keeps_the_promise(seed):
    verdict = judge(seed)
    if verdict is None:
        pytest.skip("the conic reference is itself inaccurate")
    assert verdict.is_optimal, verdict.description
    assert not verdict.breaks_promise, verdict.description


# In the last three, eigenvalues cluster, or only a slack or a shared term holds the level.
@pytest.mark.parametrize("seed", [*range(60, 76), 470, 898, 1565])
def test_random_low_rank_or_huber_tv_model_keeps_the_promise(seed):
    verdict = judge(seed, penalty="huber tv" if seed % 2 else "nuclear")
    assert verdict is None or (verdict.is_optimal and not verdict.breaks_promise)


@pytest.mark.parametrize("seed", range(76, 84))
def test_random_model_with_a_sorted_norm_keeps_the_promise(seed):
    verdict = judge(seed, penalty="sorted")
    assert verdict is None or (verdict.is_optimal and not verdict.breaks_promise)


# The last is a strong blur under a tight ball, whose iterate drifts for thousands of steps.
@pytest.mark.parametrize("seed", [*range(6), 1677])
def test_random_image_keeps_the_promise(seed):
    verdict = random_images.judge(seed)
    assert verdict.is_optimal, verdict.description
    assert not verdict.breaks_promise, verdict.description


@pytest.mark.parametrize("seed", [1, 5, 15, 21, 26, 34, 48, 54])
def test_random_robust_fit_keeps_the_promise(seed):
    verdict = random_images.judge_robust(seed)
    assert verdict.result.iterations < 500, verdict.description
    assert not verdict.breaks_promise, verdict.description
