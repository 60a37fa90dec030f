"""python -m benchmarks.trust [count]: how often "optimal" is reached, and if it is right."""

import argparse
import collections
from concurrent.futures import ProcessPoolExecutor

from tests.random_models import judge

# The tests use the first seeds.
FIRST_SEED = 10_000


def tally(seed):
    verdict = judge(seed)
    if verdict is None:
        return "left out, as the conic reference was inaccurate"
    if not verdict.is_optimal or verdict.breaks_promise:
        print(
            seed, verdict.description, verdict.result, f"error {verdict.error:.2g} tol", flush=True
        )
    return "optimal, but BROKE THE PROMISE" if verdict.breaks_promise else verdict.result.status


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=2000)
    seeds = range(FIRST_SEED, FIRST_SEED + parser.parse_args().count)
    with ProcessPoolExecutor() as pool:
        for outcome, count in collections.Counter(pool.map(tally, seeds)).most_common():
            print(f"{count:5} {outcome}")
