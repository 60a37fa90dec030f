"""Seeded random TV recoveries, large enough for `gap` to rest on the iterate's travel.

No conic solver is quick at this size. The reference is the general algorithm, continued from the
answer at a fiftieth of the tolerance.
"""

import warnings

import numpy as np
import skimage

import sparse_recover as sr
from sparse_recover.solvers.general.splitting import splitting
from tests.random_models import Verdict

TOL = 1e-4


def picture(rng, shape):
    pictures = [
        skimage.transform.resize(skimage.data.camera(), shape),
        skimage.transform.resize(skimage.data.coins(), shape),
        sr.shepp_logan(170)[: shape[0], : shape[1]],
        1.0 * (np.hypot(*np.indices(shape)) < 60),
    ]
    return pictures[rng.integers(len(pictures))]


def instrument(rng, kind, shape):
    width = rng.integers(3, 14)
    window = np.ones(width) if rng.random() < 0.5 else np.hanning(width + 2)
    if kind == "blur":
        mode = rng.choice(["wrap", "reflect", "valid", "constant"])
        return sr.Blur(shape, np.outer(window, window) / window.sum() ** 2, mode)
    if kind == "fourier":
        return sr.Fourier(shape, sr.variable_density_mask(shape, rng.uniform(0.05, 0.4)))
    if kind == "radon":
        return sr.Radon(shape, degrees=np.linspace(0, 170, rng.integers(8, 40))) / 30
    return sr.Mask(rng.random(shape) < rng.uniform(0.1, 0.9))


def judge(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(66, 170, 2))
    kind = rng.choice(["blur", "blur", "fourier", "radon", "mask"])
    truth = picture(rng, shape)
    A = instrument(rng, kind, shape)
    sigma, unit = 10 ** rng.uniform(-3, -1), 10 ** rng.uniform(-6, 6)
    y = unit * (A @ truth + sigma * np.random.default_rng(seed).standard_normal(A.dimsd))
    if rng.random() < 0.5:
        fit = {"lam": unit * sigma * 10 ** rng.uniform(-1.5, 1.5)}
    else:
        fit = {"epsilon": unit * sigma * np.sqrt(y.size) * rng.uniform(1, 2)}
    prior = {"nonneg": rng.random() < 0.3, "isotropic": rng.random() < 0.7}
    with warnings.catch_warnings(action="ignore", category=sr.NotOptimalWarning):
        result = sr.tv_recover(A, y, real=True, tol=TOL, **fit, **prior)
        further = {"tol": TOL / 50, "max_iter": 4000}
        reference = sr.solve(result.problem, solver=lambda form: [splitting(form)], **further)
    if reference.history[-1].violation > TOL:
        return None
    # A constant image can fit within the ball, and then both values are rounding.
    excess = (result.value - reference.value) / max(reference.value, 1e-9 * unit)
    return Verdict(f"{A!r} {fit} {prior}", result, excess / TOL)
