"""A stack of CT slices on two Dask workers, against one. Needs the `dask` extra and two cores.

Each worker has one thread. Starting the workers and compiling are not timed.
"""

import cvxpy as cp
import numpy as np
from distributed import Client, LocalCluster

import sparse_recover as sr
from benchmarks.timing import Outcome, timed

TOL = 1e-4


def race(side, views, slices):
    rng = np.random.default_rng(0)
    degrees = np.linspace(0, 180, views, endpoint=False)
    scanner, phantom = sr.Radon((side, side), degrees=degrees), sr.shepp_logan(side)
    sinograms = np.array([scanner @ np.roll(phantom, shift, axis=1) for shift in range(slices)])
    sinograms += 0.5 * rng.standard_normal(sinograms.shape)

    def reconstruct(client):
        R = sr.Radon((side, side), degrees=degrees)
        x, y = cp.Variable(R.dims, nonneg=True), cp.Parameter(R.dimsd)
        problem = cp.Problem(cp.Minimize(cp.sum_squares(R @ x - y) / 2 + 3 * sr.tv(x)))
        return sr.solve_many(problem, {y: sinograms}, client, tol=TOL)

    def on(workers):
        with (
            LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            ) as cluster,
            Client(cluster) as client,
        ):
            seconds, results = timed(lambda: reconstruct(client))
        return seconds, np.array(
            [objective(r.x, y) for r, y in zip(results, sinograms, strict=True)]
        )

    def objective(x, y):
        return np.sum((scanner @ x - y) ** 2) / 2 + 3 * sr.tv(x).value

    (two, ours), (one, theirs) = on(2), on(1)
    case = f"{slices} CT slices on two workers, {side}², {views} views, TV"
    return Outcome(case, "one worker", two, one, 1.6, np.abs(ours / theirs - 1).max(), TOL)


def run():
    yield race(96, 40, 12)
