"""Seeded random models in awkward units, judged against the same model, dense and well scaled."""

import warnings
from dataclasses import dataclass

import cvxpy as cp
import numpy as np
import scipy.sparse.linalg

import sparse_recover as sr
from tests.dense import dense

SHAPES = [(1,), (2,), (7,), (24,), (1, 9), (5, 1), (4, 6), (7, 5), (3, 3, 3)]
INSTRUMENTS = ["identity", "mask", "cosine", "fourier", "blur", "matrix", "ill", "foreign"]
PENALTIES = ["l1", "weighted l1", "wavelet", "frame", "tv", "anisotropic", "ridge", "group", "linf"]
LOSSES = [
    "squares", "norm", "l1", "linf", "huber", "quantile", "poisson", "ball", "equality", "dantzig",
]  # fmt: skip
EXTRAS = [None, None, None, "nonneg", "box", "l1 ball", "linear", "outliers"]
# Penalties that stand in for constraints, on some of the entries.
SOFT = ["support", "wavelet support", "sign", "ceiling"]


@dataclass
class Verdict:
    """`error` is the worst of the objective's excess and the violations, as a multiple of tol."""

    description: str
    result: sr.Result
    error: float

    @property
    def is_optimal(self):
        return self.result.status == "optimal"

    @property
    def breaks_promise(self):
        return self.is_optimal and self.error > 1


class RandomModel:
    def __init__(self, seed, penalty=None):
        rng = self.rng = np.random.default_rng(seed)
        self.shape = SHAPES[rng.integers(len(SHAPES))]
        self.size = int(np.prod(self.shape))
        self.loss, self.instrument = rng.choice(LOSSES), rng.choice(INSTRUMENTS)
        self.extra = EXTRAS[rng.integers(len(EXTRAS))]
        self.penalties = list(rng.choice(PENALTIES, rng.integers(1, 3), replace=False))
        self.penalties[0] = penalty or self.penalties[0]
        self.soft = rng.choice(SOFT) if rng.random() < 0.3 else ""
        if self.loss == "poisson":
            self.instrument, self.extra = rng.choice(["identity", "blur"]), "nonneg"
        needs_real = self.loss in ("huber", "quantile", "poisson")
        if needs_real and self.instrument == "fourier":
            self.instrument = "cosine"
        is_ordered = needs_real or self.extra in ("nonneg", "box", "linear")
        is_ordered |= self.soft in ("sign", "ceiling")
        self.is_complex = not is_ordered and rng.random() < 0.3
        self.A = self._instrument()
        self.truth = np.abs(self._noise(self.size)) * (rng.random(self.size) < 0.4)
        self.truth[0] = 1
        self.y = dense(self.A) @ self.truth
        self.noise = 0.05 * self._noise(self.y.size, self.is_complex) * (self.loss != "equality")
        self.y = rng.poisson(5 * abs(self.y)) / 5 if self.loss == "poisson" else self.y + self.noise
        self.weights = 10 ** rng.uniform(-3, 0.5, 2)
        self.per_entry = rng.uniform(0.2, 2, self.size)
        self.heavy = 10 ** rng.uniform(-1, 4) * (rng.random(self.size) < 0.7)
        self.units = 10.0 ** rng.integers(-9, 10, 3) if rng.random() < 0.7 else np.ones(3)
        blind_to_level = set(self.penalties) <= {"tv", "anisotropic"} and not (
            self.extra or self.soft
        )
        self.level = 1e6 * (blind_to_level and self.loss != "poisson" and rng.random() < 0.7)

    def __str__(self):
        kind = "complex" if self.is_complex else "real"
        parts = [
            self.loss,
            self.instrument,
            *self.penalties,
            self.extra or "",
            self.soft,
            kind,
            self.shape,
        ]
        return " ".join(map(str, [*parts, self.units, self.level]))

    def _noise(self, size, complex=False):
        return self.rng.standard_normal(size) + (
            1j * self.rng.standard_normal(size) if complex else 0
        )

    def _instrument(self):
        rng, shape = self.rng, self.shape
        mask = rng.random(shape) < 0.6
        mask.flat[0] = True
        rows = int(rng.integers(1, 2 * self.size + 1))
        matrix = self._noise((rows, self.size), self.is_complex) / np.sqrt(rows)
        match self.instrument:
            case "identity":
                return sr.Identity(shape)
            case "mask":
                return sr.Mask(mask)
            case "cosine":
                return sr.Cosine(shape, mask)
            case "fourier":
                return sr.Fourier(shape, mask, centered=rng.random() < 0.5)
            case "blur":
                kernel = rng.random([min(side, 3) for side in shape])
                return sr.Blur(shape, kernel / kernel.sum(), rng.choice(["wrap", "reflect"]))
            case "ill":
                left, singular, right = np.linalg.svd(matrix, full_matrices=False)
                matrix = left * np.logspace(0, -4, singular.size) @ right
            case "foreign":
                matrix = scipy.sparse.linalg.aslinearoperator(matrix * self.per_column())
        return sr.operator(matrix, dims=shape)

    def per_column(self):
        return 10 ** self.rng.uniform(-1, 0, self.size)

    def build(self, is_reference):
        """The problem, and each constraint as (left, right, the scale of its tolerance)."""
        unit, gain, price = (1.0, 1.0, 1.0) if is_reference else self.units
        level = 0 if is_reference else self.level
        x = cp.Variable(self.size if is_reference else self.shape, complex=self.is_complex)
        flat = x if is_reference else cp.vec(x, order="C")

        def apply(op, e=x):
            return dense(op) @ e if is_reference else cp.vec(op @ e, order="C")

        data_unit = unit * gain
        A = self.A * gain
        y = data_unit * (self.y + level * dense(self.A).sum(axis=1))
        fitted, cost, limits = apply(A), 0, []
        for name, weight in zip(self.penalties, self.weights, strict=False):
            cost += weight * self._penalty(name, flat, apply, unit)
        if self.soft:
            cost += self.heavy @ self._soft_misses(flat, apply, unit) / unit
        match self.extra:
            case "nonneg":
                limits.append((-flat, 0, 0))
            case "box":
                limits += [(-flat, 0.1 * unit, 0), (flat, unit * self.truth.max(), 0)]
            case "l1 ball":
                limits.append((cp.norm1(flat), *[1.01 * unit * self.truth.sum()] * 2))
            case "linear":
                cost += self.per_entry @ flat / unit / 10
                limits.append((-flat, 0, 0))
            case "outliers":
                outliers = cp.Variable(y.size, complex=self.is_complex)
                fitted, cost = fitted + outliers, cost + cp.norm1(outliers) / data_unit / 2
        residual, equalities = fitted - y, []
        match self.loss:
            case "squares":
                cost += cp.sum_squares(residual) / data_unit**2
            case "norm" | "l1" | "linf":
                cost += {"norm": cp.norm, "l1": cp.norm1, "linf": cp.norm_inf}[self.loss](
                    residual
                ) / data_unit
            case "huber":
                cost += cp.sum(cp.huber(residual, 0.05 * data_unit)) / data_unit**2
            case "quantile":
                cost += cp.sum(cp.scalene(residual, 0.2, 0.8)) / data_unit
            case "poisson":
                cost += cp.sum(cp.kl_div(y, fitted + 0.01 * data_unit)) / data_unit
            case "ball":
                limits.append(
                    (cp.norm(residual), *[1.1 * data_unit * np.linalg.norm(self.noise)] * 2)
                )
            case "equality":
                equalities.append((residual, np.linalg.norm(y)))
            case "dantzig":
                adjoint = dense(self.A).conj().T
                bound = 1.1 * gain * data_unit * np.abs(adjoint @ self.noise).max()
                back = adjoint @ residual if is_reference else A.H @ residual
                limits.append((cp.norm_inf(back), bound, bound))
        constraints = [left <= right for left, right, _ in limits] + [e == 0 for e, _ in equalities]
        limits += [(cp.norm(e), 0, scale) for e, scale in equalities]
        return cp.Problem(cp.Minimize(price * cost), constraints), limits

    def _soft_misses(self, flat, apply, unit):
        match self.soft:
            case "support":
                return cp.abs(flat)
            case "wavelet support":
                return cp.abs(apply(sr.Wavelet(self.shape, "haar"))[: self.size])
            case "sign":
                return cp.neg(flat)
        return cp.pos(flat - unit * self.per_entry**8)

    def _penalty(self, name, flat, apply, unit):
        match name:
            case "l1":
                return cp.norm1(flat) / unit
            case "weighted l1":
                return self.per_entry @ cp.abs(flat) / unit
            case "wavelet" | "frame":
                return (
                    cp.norm1(apply(sr.Wavelet(self.shape, "haar", undecimated=name == "frame")))
                    / unit
                )
            case "tv" | "huber tv":
                field = cp.reshape(apply(sr.Gradient(self.shape)), (len(self.shape), -1), order="C")
                if name == "tv":
                    return cp.sum(cp.norm(field, 2, axis=0)) / unit
                return cp.sum(cp.huber(cp.norm(field, 2, axis=0), 0.1 * unit)) / unit**2
            case "sorted":
                return cp.dotsort(cp.abs(flat), np.linspace(2, 0.5, flat.size)) / unit
            case "nuclear":
                return cp.normNuc(cp.reshape(flat, (self.shape[0], -1), order="C")) / unit
            case "anisotropic":
                return cp.norm1(apply(sr.Gradient(self.shape))) / unit
            case "ridge":
                return cp.sum_squares(flat) / unit**2
            case "group":
                return cp.mixed_norm(cp.reshape(flat, (self.shape[0], -1), order="C"), 2, 1) / unit
        return cp.norm_inf(flat) / unit


def judge(seed, tol=1e-4, penalty=None, **options):
    """The verdict on one model, or None if the reference solve itself is in doubt.

    `penalty` takes the place of the first that the seed draws.
    """
    model = RandomModel(seed, penalty)
    reference, _ = model.build(is_reference=True)
    problem, limits = model.build(is_reference=False)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        try:
            reference.solve("CLARABEL", tol_gap_abs=1e-10, tol_gap_rel=1e-9, tol_feas=1e-9)
        except cp.SolverError:
            return None
        if reference.status != "optimal":
            return None
        result = sr.solve(problem, tol=tol, **options)
        best = reference.value
        # At these tolerances Clarabel now and then ends higher than at its own.
        if result.value / model.units[2] < (1 - tol) * best:
            best = min(best, model.build(is_reference=True)[0].solve("CLARABEL"))
    if result.status in ("infeasible", "unbounded"):
        return Verdict(str(model), result, np.inf)
    # The reference resolves no better than 1e-8, and near zero the data's rounding is allowed.
    floor = 1e-8 + 1e-11 * model.level * (best < 1e-8)
    excess = abs(result.value / model.units[2] - best) - floor
    errors = [excess / max(abs(best), 1e-300)]
    for left, right, scale in limits:
        miss = np.max(left.value - right)
        errors.append(miss / scale if scale else np.inf * (miss > 0) if miss > 0 else 0)
    return Verdict(str(model), result, max(errors) / tol)
