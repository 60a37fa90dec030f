"""python -m benchmarks.trust [count] [--family F]: how often "optimal" is reached, and right."""

import argparse
import collections
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import sparse_recover as sr
from tests import random_images, random_models

# The tests use the first seeds.
FIRST_SEED = 10_000
FAMILIES = {
    "small": random_models.judge,
    "tv": random_images.judge,
    "robust": random_images.judge_robust,
}


def outcome_of(seed, verdict):
    if verdict is None:
        return "left out, as the reference was inaccurate"
    if not verdict.is_optimal or verdict.breaks_promise:
        print(seed, verdict.description, verdict.result, f"error {verdict.error:.2g} tol")
    return "optimal, but BROKE THE PROMISE" if verdict.breaks_promise else verdict.result.status


def judged(family, seed):
    return outcome_of(seed, FAMILIES[family](seed))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=2000)
    parser.add_argument("--family", choices=FAMILIES, default="small")
    arguments = parser.parse_args()
    seeds = range(FIRST_SEED, FIRST_SEED + arguments.count)
    with ProcessPoolExecutor(initializer=sr.set_threads, initargs=(1,)) as pool:
        outcomes = pool.map(partial(judged, arguments.family), seeds)
        for outcome, count in collections.Counter(outcomes).most_common():
            print(f"{count:5} {outcome}")
