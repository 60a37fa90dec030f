"""Steps on the coefficients in an orthonormal basis W, for ℓ1 beside one Euclidean data term.

With B = K Wᴴ, this is Chambolle and Pock's method with the shrinkage as its primal step; where B
has orthonormal rows, that is Douglas–Rachford with the exact projection. Two things set it apart
from the general splitting. Each step yields Bᴴ ν, so the duality gap is known without a check.
And B is applied only to changes of the coefficients, so single precision carries much further.
"""

import math
from functools import partial

import numpy as np

from sparse_recover.arrays import (
    Array,
    inner,
    is_complex,
    length,
    rms,
    separation,
    squared,
    times,
    widened,
    with_precision,
)
from sparse_recover.kernels import kernel
from sparse_recover.operators.algebra import Identity, factors_of, product
from sparse_recover.operators.multi_coil import MultiCoil
from sparse_recover.operators.wavelet_samples import WaveletSamples
from sparse_recover.solvers.coefficients.ascent import Ascent
from sparse_recover.solvers.form import Form, Point, cast
from sparse_recover.solvers.functions import Norm1, Norm2Ball, SumSquares
from sparse_recover.solvers.iterate import Figures
from sparse_recover.solvers.precision import suits_single
from sparse_recover.threads import run_split

_RELAXATION = 1.75
# With no exact projection, a step·curvature·‖K‖² below this gains little, since over-relaxation
# limits the rate. So shorter estimates, which may just not have met the slow modes yet, are raised.
_USUAL_STEP, _EARLY_BIAS = 4.4, 1.6
_FLOOR_DECAY = 0.9
# A short step costs more than a long one, so both estimates are raised a little.
_STEP_BIAS = 1.15
# A step that falls faster swings c further out. For that reason too, a ball counts as having at
# least this share of the misfit for its radius.
_STEEPEST_FALL, _FAR_OUTSIDE = 5, 0.15
# A longer step swings c further, which can ask for a longer one still. So none may shrink by more
# than this multiple of the largest coefficient.
_FARTHEST_SHRINK = 100
_NORM_MARGIN = 1.05
_COARSE = 3000
_SAMPLE_SIZE = 10_000
# A maximum vectorises only when it is kept entry by entry, here over runs of this length.
_RUN = 256


class CoefficientSolver:
    """The latest coefficients are `c` + `change`, and the next step relaxes `c` towards them.

    Beside them is kept `slope` = Bᴴ dual. B Bᴴ is below norm²·shares.
    """

    def __init__(
        self, form: Form, norm: float, start: Point | None, shares: Array | float = 1.0
    ) -> None:
        penalty, data = form.terms
        assert isinstance(penalty.function, Norm1)
        assert data.offset is not None
        self._form, self._data, self._norm, self._shares = form, data, norm, shares
        self._y, self._given_weights = cast(data.offset, data.is_complex), penalty.function.weights
        weight, size = float(np.mean(self._given_weights)), rms(self._y)
        self._single = suits_single(form, [size, size / norm, weight, weight / norm])
        self._back_projection = self._back(with_precision(self._y * norm**-2, self._single))
        self._step = self._floor = float(np.abs(self._back_projection).mean()) / weight or 1.0
        self._usual_step = 0.0
        if isinstance(data.function, SumSquares):
            unit = 1 / (data.function.curvature * norm**2)
            if data.maps[0].row_gain:
                self._step = max(self._step, unit)
            else:
                self._step = self._floor = self._usual_step = _USUAL_STEP * unit
        reach = _FARTHEST_SHRINK * float(np.abs(self._back_projection).max()) / weight
        self._longest_step = max(reach, _FARTHEST_SHRINK * self._step)
        self._milestone: tuple[Array, Array] | None = None
        start = start or Point([penalty.function.prox(self._back_projection, self._step)], [])
        self._start(start.x[0], start.duals[1] if start.duals else data.zeros())

    def _start(self, c: Array, dual: Array) -> None:
        self._c, dual = with_precision(c, self._single).copy(), with_precision(dual, self._single)
        residual = self._data.image([self._c]) - with_precision(self._y, self._single)
        g = self._data.function
        assert isinstance(g, SumSquares | Norm2Ball)
        self._ascent = Ascent(g, residual, dual, self._shares)
        self._slope = self._back(dual).copy() if dual.any() else np.zeros_like(self._c)
        self._weights = np.full(c.size, self._given_weights, self._c.real.dtype)
        self._change, self._latest_slope = np.zeros_like(self._c), self._slope.copy()

    def _latest(self, where: slice = slice(None)) -> Array:
        return self._c[where] + self._change[where]

    def is_coarse(self) -> bool:
        """Whether single precision rounds the largest coefficient by a share of its shrinkage."""
        return self._single and (np.abs(self._c) > _COARSE * self._step * self._weights).any()

    def widen(self) -> None:
        if self._single:
            self._single = False
            self._start(self._latest(), self._ascent.latest)

    def _back(self, dual: Array) -> Array:
        return self._form.unknowns[0].cast(self._data.maps[0].apply_adjoint(dual))

    def advance(self) -> None:
        ascent = self._ascent
        ascent.step(self._step * self._norm**2, _RELAXATION)
        if isinstance(B := self._data.maps[0], WaveletSamples) and is_complex(self._c):
            ascent.seen = B.round_trip(ascent.latest, self._latest_slope, self._descend)
        else:
            self._latest_slope = self._back(ascent.latest)
            run_split(self._descend, self._c.size, self._c.nbytes / 4)
            ascent.seen = self._data.image([self._change])

    def _descend(self, start: int, stop: int) -> Array:
        number = self._weights.dtype.type
        arrays = (self._c, self._slope, self._latest_slope, self._weights, self._change)
        _shrink(start, stop, *arrays, number(self._step), number(_RELAXATION))
        return self._change[start:stop]

    def figures(self) -> Figures:
        """What the certificate will find, at a fraction of its cost."""
        g, (residual, dual), c = self._data.function, self._latest_data, self._c
        arrays = (c, self._change, self._latest_slope, self._weights)
        surveys = run_split(_survey, c.size, c.nbytes / 2, *arrays)
        norms, products, gauges = zip(*surveys, strict=True)
        stretch, misfit = max(*gauges, 1), length(residual)
        value = sum(norms) + g.value(residual)
        price = g.conjugate(dual * (1 / stretch))
        overlap = (sum(products) - inner(dual, residual)) / stretch
        violation = max(misfit / g.radius - 1, 0) if isinstance(g, Norm2Ball) else 0.0
        excess = max(value + price + overlap + 2 * violation * price, 0)
        return value, excess / value if value else float(price > 0), violation

    @property
    def _latest_data(self) -> tuple[Array, Array]:
        return self._ascent.residual + self._ascent.seen, self._ascent.latest

    def revise_norm(self) -> None:
        """An estimated norm can be too low. The mode that then grows soon shows the true one."""
        if (felt := self._ascent.felt()) > 1.001 * self._norm * (way := length(self._change)) > 0:
            self._norm = _NORM_MARGIN * felt / way

    def hasten(self, steps: int) -> None:
        if isinstance(self._data.function, Norm2Ball):
            self._ascent.hasten(length(self._latest_slope) / self._norm, steps)

    def revise_step(self, sets_floor: bool) -> None:
        """Move towards the step that damps the slowest mode critically.

        That mode shows in the way that c came over an epoch, but only after many. Until then the
        step is kept long enough to shrink a typical coefficient away at once, unless the support
        is too small for so slow a mode.
        """
        g, (residual, dual) = self._data.function, self._latest_data
        latest = self._latest()
        last, self._milestone = self._milestone, (latest, residual)
        if not (pull := self._norm * length(dual)):
            # Inside the ball, only shrinkage moves c.
            self._step *= 2
            return
        typical, share = self._support()
        if sets_floor and typical:
            self._floor = min(1.5 * typical, separation(latest, self._back_projection) / pull)
        else:
            self._floor *= _FLOOR_DECAY
        floor, wish = self._floor, 0.0
        if last is not None and (felt := separation(residual, last[1])):
            assert isinstance(g, SumSquares | Norm2Ball)
            if isinstance(g, SumSquares):
                curvature = self._norm * g.curvature
            else:
                # A short step makes the dual overshoot, which is no reason for a shorter one.
                pull /= max(rms(self._latest_slope / self._weights), 1)
                curvature = pull / max(g.radius, _FAR_OUTSIDE * length(residual))
            wish = separation(latest, last[0]) / (felt * curvature)
            if (filled := share * latest.nbytes / dual.nbytes) < 1:
                # Random columns that fill this share of the rows have singular values over 1 − √it.
                floor = min(floor, wish / (2 - 2 * math.sqrt(filled)))
            if self._data.maps[0].row_gain:
                # With no slow mode, the exact projection does best with half the step.
                wish = max(wish * min(0.5 + filled, 1), 1 / (curvature * self._norm))
            else:
                wish = max(wish, min(_EARLY_BIAS * wish, self._usual_step))
        aim = min(_STEP_BIAS * max(floor, wish), self._longest_step) or self._step
        self._step = max(math.sqrt(self._step * aim), self._step / _STEEPEST_FALL)

    def _support(self) -> tuple[float, float]:
        """The step that shrinks a typical non-zero coefficient away, and the share of non-zeros."""
        sample = slice(None, None, 1 + 2 * (self._c.size // (2 * _SAMPLE_SIZE)))
        sizes = widened(np.abs(self._latest(sample))) / self._weights[sample]
        used = sizes[sizes > 0]
        return math.exp(np.log(used).mean()) if used.size else 0.0, used.size / sizes.size

    def point(self) -> Point:
        duals = [widened(-self._latest_slope), widened(self._ascent.latest)]
        return Point([widened(self._latest())], duals)


class CoilSolver(CoefficientSolver):
    """The dual runs half a step ahead, so that each coil is encoded and decoded in one visit."""

    def _start(self, c: Array, dual: Array) -> None:
        super()._start(c, dual)
        self._ascent.step(self._step * self._norm**2, _RELAXATION)
        self._latest_slope = self._back(self._ascent.latest)
        coils, *rest = factors_of(self._data.maps[0])
        assert isinstance(coils, MultiCoil)
        self._factors = coils, product(Identity(coils.dims), *rest)

    def advance(self) -> None:
        coils, synthesis = self._factors
        run_split(self._descend, self._c.size, self._c.nbytes / 4)
        respond = partial(self._ascent.step_part, self._step * self._norm**2, _RELAXATION)
        back = coils.round_trip(synthesis.apply(self._change), self._ascent.seen, respond)
        self._latest_slope = synthesis.apply_adjoint(back)

    @property
    def _latest_data(self) -> tuple[Array, Array]:
        ascent = self._ascent
        return ascent.residual + (1 - _RELAXATION) * ascent.seen, ascent.latest


@kernel
def _shrink(
    start: int, stop: int, c: Array, slope: Array, new_slope: Array, weights: Array,
    change: Array, step: float, share: float,
) -> None:  # fmt: skip
    """Relax `c` and the slope, and write the way from there to the proximal point."""
    for j in range(np.uintp(start), np.uintp(stop)):
        slope[j] = relaxed = slope[j] + times(new_slope[j] - slope[j], share)
        c[j] = old = c[j] + times(change[j], share)
        push, limit = times(relaxed, step), step * weights[j]
        z = old - push
        size = np.sqrt(squared(z))
        # Formed from small numbers, the change stays accurate beside a large coefficient.
        change[j] = -push - times(z, limit / size) if size > limit else -old


@kernel
def _survey(
    start: int, stop: int, c: Array, change: Array, slope: Array, weights: Array
) -> tuple[float, float, float]:
    """For x = c + change: Σ weights·|x|, ⟨slope, x⟩ and the largest |slope| / weight."""
    norm = product = 0.0
    ratios = np.zeros(_RUN, weights.dtype)
    for first in range(start, stop, _RUN):
        for k in range(np.uintp(min(_RUN, stop - first))):
            j = np.uintp(first) + k
            x, s, weight = c[j] + change[j], slope[j], weights[j]
            norm += weight * np.sqrt(squared(x))
            product += s.real * x.real + s.imag * x.imag
            real, imaginary = s.real / weight, s.imag / weight
            ratios[k] = max(ratios[k], real * real + imaginary * imaginary)
    return norm, product, math.sqrt(ratios.max())
