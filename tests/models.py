"""Small models that cover the vocabulary. Each takes the operator that it measures with."""

import cvxpy as cp
import numpy as np

import sparse_recover as sr
from tests.dense import random_array

SHAPE = (6, 8)
W = sr.Wavelet(SHAPE, "haar")
FRAME = sr.Wavelet(SHAPE, "haar", levels=1, undecimated=True)
TRUTH = np.kron(np.abs(random_array((3, 2))) * [[1, 0], [1, 1], [0, 1]], np.ones((2, 4)))
WEIGHTS = 0.5 + np.abs(random_array(SHAPE, seed=2))


def instruments():
    mask = random_array(SHAPE, seed=3) > -0.3
    mask[0, 0] = True
    return {
        "cosine": sr.Cosine(SHAPE, mask),
        "fourier": sr.Fourier(SHAPE, mask),
        "matrix": sr.operator(random_array((30, 48), seed=4) / 5, dims=SHAPE),
        "blur": sr.Blur(SHAPE, [[0.1, 0.2], [0.6, 0.1]], mode="valid"),
    }


def measure(A, noise=0.05):
    y = A @ TRUTH
    return y + noise * random_array(y.shape, np.iscomplexobj(y), seed=5)


def least_squares(A, x):
    return cp.sum_squares(A @ x - measure(A)) / 2


def ball(A, x):
    return cp.norm(A @ x - measure(A), "fro") <= 0.5


def steepness(x):
    return cp.norm(cp.reshape(sr.Gradient(SHAPE) @ x, (2, x.size), "C"), 2, axis=0)


# Each model maps an operator and a real or complex variable to an objective and constraints.
MODELS = {
    "basis pursuit": lambda A, x: (cp.norm1(x), [measure(A, 0) == A @ x]),
    "noise ball": lambda A, x: (cp.sum(cp.abs(W @ x)), [ball(A, x)]),
    "squared ball": lambda A, x: (cp.norm1(x), [cp.sum_squares(measure(A) - A @ x) <= 0.25]),
    "lasso": lambda A, x: (least_squares(A, x) + 0.1 * cp.norm1(x), []),
    "weighted lasso": lambda A, x: (
        cp.norm(cp.vec(A @ x - measure(A), "F")) ** 2 + cp.norm1(cp.multiply(WEIGHTS, x)) / 5,
        [],
    ),
    "sorted l1": lambda A, x: (least_squares(A, x) + cp.dotsort(cp.abs(x), WEIGHTS / 20), []),
    "largest groups": lambda A, x: (cp.sum_largest(cp.norm(x, 2, axis=0), 2.5), [ball(A, x)]),
    "sorted l1 ball": lambda A, x: (least_squares(A, x), [cp.sum_largest(cp.abs(W @ x), 4) <= 3]),
    "tv along rows": lambda A, x: (least_squares(A, x) + 0.1 * sr.tv(x, axes=[-1]), []),
    "frame": lambda A, x: (least_squares(A, x) + 0.05 * cp.norm1(FRAME @ x), []),
    "free coarse band": lambda A, x: (least_squares(A, x) + 0.1 * cp.norm1((W @ x)[3:]), []),
    "elastic net": lambda A, x: (least_squares(A, x) + 0.1 * cp.norm1(x) + cp.sum_squares(x), []),
    "l1 ball": lambda A, x: (least_squares(A, x), [2 * cp.norm1(W @ x) <= 5]),
    "tv": lambda A, x: (least_squares(A, x) + 0.1 * sr.tv(x), []),
    "anisotropic tv": lambda A, x: (sr.tv(x, isotropic=False), [ball(A, x)]),
    "huber tv": lambda A, x: (least_squares(A, x) + cp.sum(cp.huber(steepness(x), 0.05)), []),
    "huber tv with free pixels": lambda A, x: (
        least_squares(A, x) + np.maximum(WEIGHTS.ravel() - 0.6, 0) @ cp.huber(steepness(x), 0.05),
        [],
    ),
    "huber of moduli": lambda A, x: (
        cp.sum(cp.huber(cp.abs(A @ x - measure(A)), 0.03)) + 0.01 * cp.norm1(x),
        [],
    ),
    "diagonal quadratic form": lambda A, x: (
        least_squares(A, x) + cp.quad_form(W @ x, np.diag(WEIGHTS.ravel())) + sr.tv(x) / 9,
        [],
    ),
    "tv equality": lambda A, x: (sr.tv(x), [A @ x == measure(A, 0)]),
    "tv ball": lambda A, x: (least_squares(A, x), [sr.tv(x) <= 3]),
    "tv and wavelets": lambda A, x: (cp.norm1(W @ x) + 0.5 * sr.tv(x), [ball(A, x)]),
    "cvxpy's tv": lambda A, x: (least_squares(A, x) + 0.1 * cp.tv(x), []),
    "differences": lambda A, x: (
        least_squares(A, x) + 0.1 * cp.norm1(cp.diff(x, axis=1)) + cp.sum_squares(x[1:] - x[:-1]),
        [],
    ),
    "l1 data": lambda A, x: (cp.norm1(A @ x - measure(A)) + 0.3 * sr.tv(x), []),
    "square-root lasso": lambda A, x: (cp.norm(A @ x - measure(A), "fro") + 0.2 * cp.norm1(x), []),
    "group lasso": lambda A, x: (least_squares(A, x) + 0.2 * cp.mixed_norm(x, 2, 1), []),
    "dantzig": lambda A, x: (cp.norm1(x), [cp.norm_inf(A.H @ (measure(A) - A @ x)) <= 0.1]),
    "linf data": lambda A, x: (cp.norm_inf(A @ x - measure(A)) + 0.01 * cp.norm1(x), []),
    "magnitude bounds": lambda A, x: (least_squares(A, x), [cp.abs(x) <= WEIGHTS / 5]),
    "group bounds": lambda A, x: (least_squares(A, x), [cp.norm(x, 2, axis=0) <= 0.4]),
    "stacked": lambda A, x: (
        least_squares(A, x) + 0.1 * cp.norm1(cp.hstack([x.T[1], 2 * cp.vec(x, "C") - 1, x[0]])),
        [],
    ),
}

# These need a real variable, and the last ones real measurements too.
REAL_MODELS = {
    "non-negative pursuit": lambda A, x: (cp.norm1(x), [A @ x == measure(A, 0), x >= 0]),
    "non-negative tv": lambda A, x: (least_squares(A, x) + 0.1 * sr.tv(x), [x >= 0]),
    "box": lambda A, x: (
        least_squares(A, x) + 0.1 * cp.norm1(x),
        [x >= 0.02, x <= WEIGHTS / 3, x[0] <= 0.1],
    ),
    "inequality": lambda A, x: (least_squares(A, x) + 0.1 * cp.norm1(x), [W @ x <= 0.2]),
    "linear": lambda A, x: (cp.sum(cp.multiply(WEIGHTS, x)) + 7, [ball(A, x), x >= 0]),
    "simplex": lambda A, x: (least_squares(A, x), [x >= 0, cp.sum(x, axis=0) == 1]),
    "hinge": lambda A, x: (least_squares(A, x) + cp.sum(cp.pos(0.1 - x)) + 0.1 * sr.tv(x), []),
    "squared hinge": lambda A, x: (
        least_squares(A, x) + 9 * cp.sum_squares(cp.neg(x)) + cp.sum(cp.square(cp.pos(x - 0.3))),
        [],
    ),
    "tube": lambda A, x: (least_squares(A, x) + cp.sum(cp.pos(cp.abs(W @ x) - 0.1)), []),
    "sum of l1 norms bounded": lambda A, x: (
        least_squares(A, x),
        [cp.norm1(cp.diff(x, axis=0)) + cp.norm1(cp.diff(x, axis=1)) <= 3],
    ),
}

BLUR = sr.Blur(SHAPE, np.ones((3, 3)) / 9)
COUNTS = np.random.default_rng(0).poisson(20 * (BLUR @ TRUTH) + 0.5)

OTHER_MODELS = {
    "huber": lambda x, v: (cp.sum(cp.huber(BLUR @ x - COUNTS, 0.7)) + sr.tv(x), []),
    "poisson": lambda x, v: (cp.sum(cp.kl_div(COUNTS, BLUR @ x + 0.5)) + 0.1 * sr.tv(x), [x >= 0]),
    "poisson by logarithms": lambda x, v: (
        cp.sum(BLUR @ x + 0.5 - cp.multiply(COUNTS, cp.log(BLUR @ x + 0.5))) + 0.1 * sr.tv(x),
        [x >= 0],
    ),
    "poisson discrepancy": lambda x, v: (
        sr.tv(x),
        [cp.sum(cp.kl_div(COUNTS, BLUR @ x + 0.5)) <= 25, x >= 0],
    ),
    "huber discrepancy": lambda x, v: (sr.tv(x), [cp.sum(cp.huber(BLUR @ x - COUNTS, 0.7)) <= 20]),
    "nuclear ball": lambda x, v: (cp.sum_squares(BLUR @ x - COUNTS), [cp.normNuc(x) <= 12]),
    "signal and outliers": lambda x, v: (sr.tv(x) + cp.norm1(v), [BLUR @ x + v == COUNTS]),
    "cartoon and texture": lambda x, v: (
        cp.sum_squares(x + v - COUNTS) + sr.tv(x) + 2 * cp.norm1(sr.Cosine(SHAPE) @ v),
        [],
    ),
    "matrix products": lambda x, v: (
        cp.sum_squares(WEIGHTS.T @ x @ WEIGHTS.T - 5) + cp.norm1(x) + cp.norm1(cp.cumsum(v[0]) - 1),
        [v[1:] == 0],
    ),
    "convolution": lambda x, v: (
        cp.sum_squares(cp.convolve([1, 2], x[0]) - np.arange(9)) + cp.sum(WEIGHTS.T @ cp.abs(x)),
        [],
    ),
}
