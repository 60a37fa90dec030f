"""python -m benchmarks.trust [--images] [count]: how often "optimal" is reached, and is right."""

import argparse
import collections
from concurrent.futures import ProcessPoolExecutor

import sparse_recover as sr
from tests import random_images, random_models

# The tests use the first seeds.
FIRST_SEED = 10_000


def outcome_of(seed, verdict):
    if verdict is None:
        return "left out, as the reference was inaccurate"
    if not verdict.is_optimal or verdict.breaks_promise:
        print(seed, verdict.description, verdict.result, f"error {verdict.error:.2g} tol")
    return "optimal, but BROKE THE PROMISE" if verdict.breaks_promise else verdict.result.status


def small_model(seed):
    return outcome_of(seed, random_models.judge(seed))


def image(seed):
    return outcome_of(seed, random_images.judge(seed))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=2000)
    parser.add_argument("--images", action="store_true", help="TV recoveries, not small models")
    arguments = parser.parse_args()
    seeds = range(FIRST_SEED, FIRST_SEED + arguments.count)
    with ProcessPoolExecutor(initializer=sr.set_threads, initargs=(1,)) as pool:
        outcomes = pool.map(image if arguments.images else small_model, seeds)
        for outcome, count in collections.Counter(outcomes).most_common():
            print(f"{count:5} {outcome}")
