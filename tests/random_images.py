"""Seeded random recoveries of images, large enough for `gap` to rest on the iterate's travel.

No conic solver is quick at this size. The reference is the general algorithm, continued from the
answer at a fiftieth of the tolerance.
"""

import warnings

import cvxpy as cp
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
    return verdict(f"{A!r} {fit} {prior}", result, unit)


def robust_model(rng):
    """A fit other than least squares beside one penalty, its description, and the data's unit."""
    shape, unit = tuple(8 * rng.integers(7, 17, 2)), 10 ** rng.uniform(-4, 4)
    x, truth = cp.Variable(shape), unit * picture(rng, shape)
    kind = rng.choice(["identity", "identity", "mask", "blur"])
    A = sr.Identity(shape) if kind == "identity" else instrument(rng, kind, shape)
    clean, sigma = A @ truth, unit * 10 ** rng.uniform(-3, -1)
    is_outlier = rng.random(clean.shape) < 10 ** rng.uniform(-2.5, -0.5)
    y = clean + rng.standard_normal(clean.shape) * np.where(is_outlier, unit, sigma)
    r, step, gain = A @ x - y, 4 * sigma, 10 ** rng.uniform(0.5, 3) / unit
    counts, rounded = rng.poisson(gain * abs(clean) + 1), step * np.round(clean / step)
    fits = {
        "ℓ1": cp.norm1(r),
        "Huber": cp.sum(cp.huber(r, sigma)) / (2 * sigma),
        "quantile": cp.sum(cp.maximum(1.4 * r, -0.6 * r)),
        "ℓ2": y.size**0.5 * cp.norm(r, "fro" if y.ndim > 1 else 2),
        "Poisson": cp.sum(cp.kl_div(counts, gain * (A @ x) + 1)) * (unit / gain) ** 0.5,
        "ℓ1 ball": cp.norm1(r) <= rng.uniform(1, 1.3) * abs(y - clean).sum(),
        "rounding": cp.abs(A @ x - rounded) <= step / 2,
    }
    penalties = {
        "wavelets": cp.norm1(sr.Wavelet(shape, "db2", 3) @ x),
        "frame": cp.norm1(sr.Wavelet(shape, "haar", 2, undecimated=True) @ x) / 3,
        "cosines": cp.norm1(sr.Cosine(shape) @ x),
        "TV": sr.tv(x),
        "rank": x.size**0.25 * cp.normNuc(x),
    }
    fit, penalty = rng.choice(list(fits)), rng.choice(list(penalties))
    weight = 10 ** rng.uniform(-1, 0.3)
    if isinstance(fits[fit], cp.Constraint):
        problem = cp.Problem(cp.Minimize(penalties[penalty]), [fits[fit]])
    else:
        problem = cp.Problem(cp.Minimize(fits[fit] + weight * penalties[penalty]))
    return problem, f"{A!r} {fit} {weight:.2g} {penalty}", unit


def judge_robust(seed):
    problem, description, unit = robust_model(np.random.default_rng(seed))
    with warnings.catch_warnings(action="ignore", category=sr.NotOptimalWarning):
        result = sr.solve(problem, solver="matrix-free", tol=TOL, max_iter=5000)
    return verdict(description, result, unit)


def verdict(description, result, unit):
    if result.status != "optimal":
        return Verdict(description, result, np.nan)
    with warnings.catch_warnings(action="ignore", category=sr.NotOptimalWarning):
        further = {"tol": TOL / 50, "max_iter": 4000}
        reference = sr.solve(result.problem, solver=lambda form: [splitting(form)], **further)
    if reference.history[-1].violation > TOL:
        return None
    # A constant image can fit within the ball, and then both values are rounding.
    excess = (result.value - reference.value) / max(reference.value, 1e-9 * unit)
    return Verdict(description, result, excess / TOL)
