"""The Dantzig selector when A has orthonormal rows, so that P = Aᴴ A is a projection.

ADMM on the pair (x, P x) has a closed linear step. The bound's block is weighted far above the
other, because the bound must be met entry by entry. Plain steps would circle the answer, so each
epoch draws its reflections back to where it began (Halpern's iteration). An epoch works on the
change of x from there, which single precision holds well.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from sparse_recover.arrays import Array, inner, real_view, widened, with_precision
from sparse_recover.kernels import kernel
from sparse_recover.operators.fourier import FFT_PASSES
from sparse_recover.solvers.form import Form, Point, cast
from sparse_recover.solvers.functions import Bounded, Box, Norm1
from sparse_recover.solvers.iterate import Iterate, Method, WarmStart
from sparse_recover.solvers.precision import LEAST_SINGLE_TOL, suits_single
from sparse_recover.solvers.structure import gram_root
from sparse_recover.threads import run_split

_WEIGHT = 100.0
# The longest shrinkage of a step, as a multiple of the bound, and the shortest as a share of that.
_SHRINKAGE, _LEAST_SHARE = 3.0, 0.03
_EPOCH, _MOST_EPOCHS = 14, 150
# Below this gap the support has settled.
_LATE_GAP = 3e-3
# An error that does not halve in this many epochs is left to the general algorithm's long ones.
_PATIENCE = 8


def projected_dantzig(form: Form, tol: float) -> Method | None:
    if not form.is_penalised_fit:
        return None
    penalty, bound = form.terms
    f, g, gram = penalty.function, bound.function, bound.maps[0]
    if not (isinstance(f, Norm1 | Box) and np.any(f.weights) and isinstance(g, Bounded)):
        return None
    gain = A.row_gain if gram.clinear and (A := gram_root(gram)) else None
    if gain is None or bound.offset is None or bound.is_complex != penalty.is_complex:
        return None
    centre = cast(bound.offset, bound.is_complex) / gain
    limit = Bounded(g.bounds / gain, g.group)
    # A bound far below the signal gives basis pursuit, whose steps follow the signal.
    reach = max(float(np.mean(limit.bounds)), 0.01 * float(np.abs(centre).max()))
    longest = _SHRINKAGE * reach / float(np.mean(f.weights))

    def project(v: Array) -> Array:
        return gram.apply(v) if gain == 1 else gram.apply(v) / gain

    def project_each(start: int, stop: int, vectors: list[Array]) -> None:
        vectors[start:stop] = map(project, vectors[start:stop])

    def iterates(warm: WarmStart) -> Iterator[Iterate]:
        single = tol >= LEAST_SINGLE_TOL and suits_single(form, [reach, longest])
        x, misfit = np.zeros_like(centre), -centre
        s, t = (np.zeros_like(with_precision(x, single)) for _ in range(2))
        step, figures = longest, (0.0, math.inf, math.inf)
        errors: list[float] = []
        while len(errors) < _MOST_EPOCHS and not _has_stalled(errors, tol):
            base, offset = with_precision(x, single), with_precision(misfit, single)
            origins = s.copy(), t.copy()
            for count in range(1, _EPOCH + 1):
                pull, r = pull_of(base + s, step), limit.project(t)
                if count == _EPOCH:
                    break
                yield Iterate.reckoned(partial(point, x, s, t, step), 1, figures, False)
                seen = [s + 2 * pull, 2 * r - t - offset]
                run_split(project_each, 2, 2 * FFT_PASSES * s.size, seen)
                # The epoch's last step is a plain one.
                shares = (1, 0) if count == _EPOCH - 1 else (2, 1 / (count + 1))
                arrays = map(real_view, (s, t, *origins, pull, r, offset, *seen))
                _reflect(*arrays, *np.array([*shares, _WEIGHT / (1 + _WEIGHT)], s.real.dtype))
            reached, last_violation = point(x, s, t, step), figures[2]
            x, misfit = reached.x[0], project(reached.x[0]) - centre
            _, gap, violation = figures = (*value_and_gap(reached), limit.violation(misfit, 1, 0))
            yield Iterate.reckoned(partial(replace, reached), 0, figures, True)
            errors.append(max(gap, violation))
            # A violation that stands still waits for a multiplier to grow; short steps hasten that.
            is_stuck = gap < min(violation, _LATE_GAP) and violation > 0.7 * last_violation
            share = min(max((0.4 if is_stuck else 1.6) * step / longest, _LEAST_SHARE), 1)
            factor, step = share * longest / step, share * longest
            s, t = -factor * pull, r + factor * (t - r)

    def pull_of(v: Array, step: float) -> Array:
        return -step * f.dual_prox(v / step, 1 / step)

    def point(base: Array, s: Array, t: Array, step: float) -> Point:
        multiplier = widened(t - limit.project(t)) * (_WEIGHT / step / gain)
        return Point([f.prox(base + s, step)], [-gram.apply(multiplier), multiplier])

    def value_and_gap(at: Point) -> tuple[float, float]:
        stretch = max(f.dual_gauge(at.duals[0]), 1)
        slope, multiplier = (y / stretch for y in at.duals)
        least = -f.conjugate(slope) - g.conjugate(multiplier) - gain * inner(multiplier, centre)
        value = f.value(at.x[0])
        return value, max(1 - least / value, 0) if value else 0.0

    return Method("ADMM on (x, AᴴA x), for the Dantzig selector with orthonormal rows", iterates)


def _has_stalled(errors: list[float], tol: float) -> bool:
    earlier = min(errors[:-_PATIENCE], default=math.inf)
    return min(errors[-_PATIENCE:], default=0) > earlier / 2 > 10 * tol


@kernel
def _reflect(
    s: Array, t: Array, first_s: Array, first_t: Array, pull: Array, r: Array, offset: Array,
    from_s: Array, from_t: Array, stride: float, anchor: float, share: float,
) -> None:  # fmt: skip
    """Take `stride` times ADMM's step, then go `anchor` of the way back to the epoch's start."""
    for j in range(s.size):
        shift = share * (from_t[j] - from_s[j])
        new_s = s[j] + stride * (pull[j] + shift)
        new_t = t[j] + stride * (from_s[j] + offset[j] + shift - r[j])
        s[j] = new_s + anchor * (first_s[j] - new_s)
        t[j] = new_t + anchor * (first_t[j] - new_t)
