"""TV beside a fit: the general splitting, with TV's whole proximal step as one term.

Settling wide flat regions takes the general algorithm hundreds of steps. Fused denoising
iterations do that work at a fraction of the cost of an FFT pair each, so every outer step runs
a batch of them, continued from the last batch. On a signal the step is exact.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from sparse_recover.arrays import Array, gaussian, is_single, length, widened, with_precision
from sparse_recover.operators.algebra import Identity
from sparse_recover.operators.base import Operator
from sparse_recover.operators.spectrum import Spectrum
from sparse_recover.solvers.denoising.variation import Variation, find_variation
from sparse_recover.solvers.form import Form, Point, Term
from sparse_recover.solvers.functions import Huber
from sparse_recover.solvers.general.dual import Dual, relax
from sparse_recover.solvers.general.fitting import can_fit
from sparse_recover.solvers.general.penalties import first_penalties
from sparse_recover.solvers.general.splitting import splitting
from sparse_recover.solvers.iterate import Iterate, Method, WarmStart
from sparse_recover.solvers.restating.unweighting import Weighted
from sparse_recover.solvers.scales import first_guess
from sparse_recover.solvers.structure import circulant_bound, exact_spectrum

_BATCH, _INNER_STEP = 16, 0.07
# TV as a whole pulls only where the gradient's dual diverges, so its penalty starts lower.
_BLUR_SHARE, _ENTRYWISE_SHARE, _OTHER_SHARE = 0.035, 0.06, 0.3
# Where the data hold the fine detail, the general algorithm often ends within this many steps.
_HEAD_START = 50
# In a volume a batch costs twice as much.
_VOLUME_HEAD_START = 125
# An operator blurs if it passes less than this share of the power at half of the frequencies.
_BLURRED = 1e-3
# Below this size, calls cost more than arithmetic.
_LEAST_UNKNOWNS = 4096
_FIRST_CHECK, _PATIENCE = 14, 300
# On a long signal the general algorithm is far slower still.
_LINE_SHARE, _LINE_PATIENCE = 0.015, 1500
_LINE_HEAD_START, _SLOW_WAVES, _FAINT = 600, 4, 0.1


def nested_variation(form: Form) -> Iterator[Method]:
    """The methods to try before the general one, if the form is TV beside a fit."""
    unknown, variation = form.unknowns[0], find_variation(form)
    if variation is None:
        return
    fits = [term for term in variation.others if term.offset is not None and _suits(term)]
    # With uneven weights or a slope, the exact step can settle while the optimum is still far off.
    if fits and variation.is_line and np.ndim(variation.norm.weights) == 0 and not form.linear:
        if _misses_slow_waves(max(fits, key=lambda term: term.size).maps[0]):
            yield splitting(form).at_most(_LINE_HEAD_START)
        words = "ADMM with exact TV denoising inside each step"
        yield replace(_nested(form, variation, _LINE_SHARE, _LINE_PATIENCE), description=words)
    is_large = variation.suits_sweeps and unknown.size >= _LEAST_UNKNOWNS
    if not (fits and is_large) or any(term.is_equality for term in form.terms):
        return
    spectra = [exact_spectrum(t.maps[0]) or circulant_bound(t.maps[0], unknown) for t in fits]
    is_flat = len(variation.gradient.axes) <= 2
    if is_flat and any(map(_blurs, spectra)):
        yield _nested(form, variation, _BLUR_SHARE)
    elif not all(spectrum is not None and spectrum.is_diagonal for spectrum in spectra):
        yield splitting(form).at_most(_HEAD_START if is_flat else _VOLUME_HEAD_START)
        yield _nested(form, variation, _OTHER_SHARE)
    elif is_flat:
        yield _nested(form, variation, _ENTRYWISE_SHARE)


def _suits(fit: Term) -> bool:
    f = fit.function
    if isinstance(f, Weighted):
        return can_fit(replace(fit, function=f.plain))
    return can_fit(fit) or (fit.is_direct and isinstance(f, Huber))


def _nested(form: Form, variation: Variation, share: float, patience: int = _PATIENCE) -> Method:
    unknown, others = form.unknowns[0], variation.others
    stand_in = Term(variation.box, {0: Identity(variation.gradient.dims)}, None, unknown.is_complex)
    outer = replace(form, terms=(stand_in, *others))

    def resume(start: Point | None) -> tuple[_NestedDual, WarmStart]:
        guess = first_guess(form)
        rhos = dict(zip(form.terms, first_penalties(form, guess), strict=True))
        start = start or Point(guess, [])
        duals = dict(zip(form.terms, start.duals or map(Term.zeros, form.terms), strict=True))
        rho = share * rhos[variation.term]
        nested = _NestedDual(stand_in, variation, start.x[0], duals[variation.term], rho)
        point = Point(start.x, [nested.state, *(duals[term] for term in others)])
        return nested, WarmStart(point, dict(enumerate([rho, *(rhos[term] for term in others)])))

    def iterates(warm: WarmStart) -> Iterator[Iterate]:
        nested, resumed = resume(warm.point)

        def restore(point: Point) -> Point:
            duals = dict(zip(others, point.duals[1:], strict=True)) | nested.duals()
            return Point(point.x, [duals[term] for term in form.terms])

        for iterate in splitting(outer, {0: nested}).iterates(resumed):
            yield iterate.mapped(restore)

    description = "ADMM with a batch of TV denoising steps inside each step"
    return Method(description, iterates, first_check=_FIRST_CHECK).at_most(patience)


def _misses_slow_waves(op: Operator) -> bool:
    """Only the general algorithm's metric, which holds the gradient, moves those quickly."""
    phases = np.linspace(0, 2 * np.pi, op.shape[1], endpoint=False)
    waves = (np.cos(cycles * (phases + phases[1] / 2)) for cycles in range(1, _SLOW_WAVES + 1))
    usual = length(op.apply(gaussian(phases.size, complex=False)))
    return any(length(op.apply(wave)) < _FAINT * usual for wave in waves)


def _blurs(spectrum: Spectrum | None) -> bool:
    if spectrum is None or spectrum.basis == "identity":
        return False
    # Samples of a spectrum miss frequencies too, but entirely.
    values = spectrum.values
    return np.mean((values > 0) & (values < _BLURRED * values.max())) > 0.5


class _NestedDual(Dual):
    """The dual of TV within its box, as a function of x itself."""

    def __init__(
        self, term: Term, variation: Variation, x: Array, field: Array, rho: float
    ) -> None:
        super().__init__(term, variation.gradient.apply_adjoint(field), rho)
        self._variation = variation
        # The sweeps need zeros where there is no difference.
        kept, live = np.zeros_like(field), variation.gradient.live
        for target, source in zip(live(kept), live(field), strict=True):
            target[:] = source
        self._sweeps = variation.sweeps(x.copy(), kept)

    def set_precision(self, single: bool) -> None:
        super().set_precision(single)
        if is_single(self._sweeps.x) != single:
            arrays = (with_precision(a, single) for a in (self._sweeps.x, self._sweeps.field))
            self._sweeps = self._variation.sweeps(*arrays)

    def step(self, x: Sequence[Array], relaxation: float) -> float:
        self._latest_rho, noisy = self.rho, self._argument
        np.multiply(self.state, 1 / self.rho, out=noisy)
        noisy += x[0]
        self._sweeps.run(noisy, [_INNER_STEP] * _BATCH, [1.0] * _BATCH, self.rho)
        return relax(self.state, self.rho * (noisy - self._sweeps.x), relaxation) / self.rho

    def value(self) -> Array:
        return self.state

    def primal(self) -> Array:
        return self._variation.box.project(widened(self._sweeps.x))

    def duals(self) -> dict[Term, Array]:
        """The duals of the terms that this one stands for."""
        return self._variation.duals(self._argument, widened(self._sweeps.field), self._latest_rho)
