"""Regression models beyond the lasso, written by hand, against the fastest specialist."""

from functools import partial

import celer
import cvxpy as cp
import numpy as np
import scipy.sparse
import scipy.stats
import skglm
import skglm.experimental
import sklearn.linear_model
import sortedl1

import sparse_recover as sr
from benchmarks import imaging
from benchmarks.regression import correlated_regression, sparse_signal
from benchmarks.timing import Outcome, seconds_when_accurate, timed

ACCURACY, GROUP, OUTPUTS = 1e-6, 5, 6
SKLEARN = sklearn.linear_model


def squares(residual):
    return cp.sum_squares(residual) / 2


def race(name, A, y, objective, peers):
    """`objective(residual, x)` is CVXPY's, and each peer maps a tolerance to an estimator."""
    shape = (A.shape[1], *y.shape[1:])
    # Each side gets the order in memory that spares it a slow copy.
    rows_first = A if scipy.sparse.issparse(A) else np.ascontiguousarray(A)

    def ours(tol):
        x = cp.Variable(shape)
        imaging.minimize(objective(rows_first @ x - y, x), tol=tol)
        return x.value

    def value(x):
        return objective(cp.Constant(A @ x - y), cp.Constant(x)).value

    optimum = value(ours(ACCURACY / 100))

    def error(x):
        return value(x) / optimum - 1

    def seconds(build):
        def solve(tolerance):
            return build(tolerance).fit(A, y).coef_.T.reshape(shape)

        return seconds_when_accurate(solve, lambda x: error(x) <= ACCURACY)

    peer_seconds, peer = min((seconds(build), peer) for peer, build in peers.items())
    our_seconds, x = timed(partial(ours, ACCURACY))
    case = f"{name}, {A.shape[0]:,}×{A.shape[1]:,}"
    return Outcome(case, peer, our_seconds, peer_seconds, 2, error(x), ACCURACY)


def estimators(name, *arguments, among=(skglm, celer, SKLEARN), **options):
    def build(library, tolerance):
        return getattr(library, name)(*arguments, tol=tolerance, fit_intercept=False, **options)

    return {library.__name__.split(".")[0]: partial(build, library) for library in among}


def dense(rows, columns, nonzeros, share):
    A, y = correlated_regression(rows, columns, nonzeros, 0.7, seed=5)
    lam, knee = share * abs(y @ A).max(), y.std() / 5
    alpha, root_lam = lam / rows, 6 * lam / np.linalg.norm(y)
    Y = imaging.noisy(np.outer(y, np.linspace(1, 2, OUTPUTS)), y.std() / 3)

    def by_groups(x):
        return cp.mixed_norm(cp.reshape(x, (columns // GROUP, GROUP), order="C"), 2, 1)

    def huber(tolerance):
        solver = skglm.solvers.AndersonCD(tol=tolerance, fit_intercept=False)
        parts = skglm.datafits.Huber(knee), skglm.penalties.L1(alpha), solver
        return skglm.GeneralizedLinearEstimator(*parts)

    yield race(
        "elastic net",
        A,
        y,
        lambda r, x: squares(r) + lam * (cp.norm1(x) + squares(x)),
        estimators("ElasticNet", 2 * alpha, l1_ratio=0.5),
    )
    yield race(
        "group lasso",
        A,
        y,
        lambda r, x: squares(r) + 2 * lam * by_groups(x),
        estimators("GroupLasso", GROUP, 2 * alpha, among=(skglm, celer)),
    )
    yield race(
        "multi-task lasso",
        A,
        Y,
        lambda r, x: squares(r) + 4 * lam * cp.mixed_norm(x, 2, 1),
        estimators("MultiTaskLasso", 4 * alpha, among=(skglm, SKLEARN)),
    )
    yield race(
        "Huber lasso",
        A,
        y,
        lambda r, x: cp.sum(cp.huber(r, knee)) / 2 + lam * cp.norm1(x),
        {"skglm": huber},
    )
    yield race(
        "square-root lasso",
        A,
        y,
        lambda r, x: cp.norm(r) + root_lam * cp.norm1(x),
        estimators("SqrtLasso", root_lam, among=[skglm.experimental]),
    )
    quantiles = scipy.stats.norm.isf(0.05 * np.arange(1, columns + 1) / columns)
    falling = lam * quantiles / quantiles[0]
    yield race(
        "SLOPE",
        A,
        y,
        lambda r, x: squares(r) + cp.dotsort(cp.abs(x), falling),
        estimators("Slope", falling, 1 / rows, among=[sortedl1]),
    )


def sparse(rows, columns, share):
    rng = np.random.default_rng(5)
    A = scipy.sparse.random(rows, columns, 20 / rows, "csc", rng=rng, data_rvs=rng.standard_normal)
    y = imaging.noisy(A @ sparse_signal(rng, columns, rows // 16), 0.1)
    lam = share * abs(y @ A).max()
    return race(
        f"sparse lasso at {share:g} of the largest weight",
        A,
        y,
        lambda r, x: squares(r) + lam * cp.norm1(x),
        estimators("Lasso", lam / rows),
    )


def shifted(rows, columns):
    A, y = correlated_regression(rows, columns, 40, 0.5, seed=7)
    lam = 0.03 * abs(y @ A).max()
    return with_intercept("lasso with an intercept", A + np.linspace(0, 9, columns), y + 20, lam)


def categories(rows, counts):
    rng = np.random.default_rng(2)
    labels = [rng.zipf(1.5, rows) % count for count in counts]
    A = scipy.sparse.hstack(
        [scipy.sparse.eye(n, format="csr")[k] for n, k in zip(counts, labels, strict=True)], "csc"
    )
    y = imaging.noisy(A @ sparse_signal(rng, A.shape[1], A.shape[1] // 10), 0.3) + 20
    lam = 0.003 * abs((y - y.mean()) @ A).max()
    return with_intercept("lasso on categories, with an intercept", A, y, lam)


def with_intercept(name, A, y, lam):
    rows, columns = A.shape
    rows_first = A if scipy.sparse.issparse(A) else np.ascontiguousarray(A)

    def ours(tol):
        x, intercept = cp.Variable(columns), cp.Variable()
        imaging.minimize(squares(rows_first @ x + intercept - y) + lam * cp.norm1(x), tol=tol)
        return x.value, intercept.value

    def value(x, intercept):
        return imaging.misfit(A @ x + intercept, y) + lam * abs(x).sum()

    optimum = value(*ours(ACCURACY / 100))

    def error(fit):
        return value(*fit) / optimum - 1

    def seconds(library):
        def solve(tolerance):
            model = library.Lasso(lam / rows, tol=tolerance).fit(A, y)
            return model.coef_, model.intercept_

        return seconds_when_accurate(solve, lambda fit: error(fit) <= ACCURACY)

    theirs, peer = min((seconds(p), p.__name__.split(".")[0]) for p in (celer, SKLEARN))
    our_seconds, fit = timed(partial(ours, ACCURACY))
    case = f"{name}, {rows:,}×{columns:,}"
    return Outcome(case, peer, our_seconds, theirs, 2, error(fit), ACCURACY)


def quantile(rows, columns, level):
    A, y = correlated_regression(rows, columns, 15, 0.5, seed=8)
    y = y + np.random.default_rng(8).standard_t(2, rows) * y.std() / 10
    alpha = 0.07 * abs(np.sign(y) @ A).max() / rows
    rows_first = np.ascontiguousarray(A)

    def objective(x, intercept):
        residual = y - rows_first @ x - intercept
        loss = cp.sum(level * cp.pos(residual) + (1 - level) * cp.neg(residual))
        return loss / rows + alpha * cp.norm1(x)

    def ours():
        x, intercept = cp.Variable(columns), cp.Variable()
        imaging.minimize(objective(x, intercept), tol=ACCURACY)
        return x.value, intercept.value

    def value(x, intercept):
        return objective(cp.Constant(x), intercept).value

    peer = SKLEARN.QuantileRegressor(quantile=level, alpha=alpha)
    (our_seconds, fit), (theirs, _) = timed(ours), timed(partial(peer.fit, A, y))
    error = value(*fit) / value(peer.coef_, peer.intercept_) - 1
    case = f"quantile lasso, {rows:,}×{columns:,}"
    return Outcome(case, "sklearn", our_seconds, theirs, 2, error, ACCURACY)


def simplex(rows, columns):
    """Index tracking, on returns with a common factor."""
    rng = np.random.default_rng(3)
    A = rng.standard_normal((rows, 1)) * rng.normal(1, 0.3, columns)
    A += rng.standard_t(4, (rows, columns))
    y = imaging.noisy(A[:, :25].mean(axis=1), 0.3)

    def tracked(solve):
        x = cp.Variable(columns, nonneg=True)
        solve(cp.Problem(cp.Minimize(squares(A @ x - y)), [cp.sum(x) == 1]))
        return x.value

    optimum = imaging.misfit(A @ tracked(partial(sr.solve, tol=ACCURACY / 100)), y)

    def error(x):
        return max(abs(imaging.misfit(A @ x, y) / optimum - 1), abs(x.sum() - 1))

    def peer(tolerance):
        return tracked(lambda p: p.solve("SCS", eps_abs=tolerance, eps_rel=tolerance))

    theirs = seconds_when_accurate(peer, lambda x: error(x) <= 1e-4)
    ours, x = timed(partial(tracked, sr.solve))
    case = f"least squares on a simplex, {rows:,}×{columns:,}"
    return Outcome(case, "CVXPY with SCS", ours, theirs, 2, error(x), 1e-4)


def cross_validation(rows, columns):
    """Both sides use ten folds and ten weights a decade. Their folds, and so answers, differ."""
    A, y = correlated_regression(rows, columns, 20, 0.7, seed=5)
    peer = SKLEARN.LassoCV(alphas=31, cv=10, fit_intercept=False, n_jobs=2)
    (ours, _), (theirs, _) = timed(partial(sr.lasso, A, y)), timed(partial(peer.fit, A, y))
    return Outcome(f"cross-validated lasso, {rows:,}×{columns:,}", "sklearn", ours, theirs, 2, None)


def run():
    yield from dense(400, 4000, 30, 0.05)
    yield from dense(1500, 12_000, 150, 0.03)
    yield shifted(800, 6000)
    yield categories(30_000, (3, 8, 40, 500, 2500))
    yield simplex(600, 2500)
    yield from (quantile(*case) for case in ((250, 1200, 0.5), (4000, 80, 0.9)))
    yield from (sparse(8000, 60_000, share) for share in (0.1, 0.01))
    yield from (cross_validation(*shape) for shape in ((100, 600), (450, 3000)))
