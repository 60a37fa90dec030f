"""The one loop. It owns checks, limits, history, callbacks, progress and the status."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from sparse_recover.arrays import length
from sparse_recover.heap import reusing_memory
from sparse_recover.solvers.certifying.certificate import Certifier
from sparse_recover.solvers.certifying.divergence import MisfitSearch, infeasibility, unboundedness
from sparse_recover.solvers.certifying.readings import Certificate, revalued
from sparse_recover.solvers.certifying.sliding import Slide
from sparse_recover.solvers.driving.flat_finish import flattened
from sparse_recover.solvers.driving.lasso_finish import sharpen_lasso
from sparse_recover.solvers.driving.polish import polish
from sparse_recover.solvers.driving.progress import Progress
from sparse_recover.solvers.driving.schedule import Schedule
from sparse_recover.solvers.form import Form, InfeasibleError, Point
from sparse_recover.solvers.iterate import Iterate, Method, WarmStart
from sparse_recover.solvers.result import Check
from sparse_recover.solvers.scales import natural_sizes

INTERRUPTED, STOPPED_BY_CALLBACK = "Interrupted.", "Stopped by the callback."
_CANCELLED = (
    "The optimum cannot be held to tol in double precision, since huge coefficients cancel. "
    "Centre and rescale the features, or penalise the free unknowns."
)
_CALLBACK_SPACING = 10
_FIRST_FLAT = 40
# From this iteration on, a violation that persists gets a third as many steps of least squares.
_FIRST_DOUBT = 500
# A smaller gap than this is an exact answer already.
_SHARP = 1e-13
# An infeasible point this many times larger than the data suggest is no start.
_RUN_OFF = 100
# A second point is kept only up to this size.
_SPARE = 100_000


@dataclass(frozen=True)
class Settings:
    tol: float = 1e-4
    max_iter: int | None = None
    time_limit: float | None = None
    progress: bool | None = None
    callback: Callable[[Point, Check], bool] | None = None
    single: bool = False
    started: float = field(default_factory=time.perf_counter)

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.started

    def limit_reached(self, iterations: int) -> str | None:
        if self.max_iter is not None and iterations >= self.max_iter:
            return f"Stopped at {iterations:,} iterations; raise max_iter to go on."
        if self.time_limit is not None and self.seconds >= self.time_limit:
            return out_of_time(self.time_limit)
        return None


def out_of_time(limit: float) -> str:
    return f"Stopped at the time limit of {limit:g} s; raise time_limit to go on."


@dataclass
class Outcome:
    status: str = "optimal_inaccurate"
    message: str = ""
    method: str = "no solver was needed"
    point: Point | None = None
    certificate: Certificate = field(
        default_factory=lambda: Certificate(math.nan, math.inf, math.inf)
    )
    iterations: int = 0
    history: list[Check] = field(default_factory=list)


class _Finished(Exception):
    """Carries a status and a message out of the loop."""


def default_iterations(form: Form) -> int:
    """100,000 for small problems, falling to 5,000 from 400,000 unknowns on."""
    return min(100_000, max(5_000, 2_000_000_000 // form.size))


def drive(form: Form, methods: Iterable[Method], settings: Settings, warm: WarmStart) -> Outcome:
    """Run each method in turn until an iterate is certified or a limit is reached."""
    run = _Run(form, settings, warm)
    try:
        with reusing_memory(16 * sum(term.size for term in form.terms)):
            for method in methods:
                run.follow(method)
            while run.has_slid:
                run.follow(method)
    except _Finished as finish:
        run.outcome.status, run.outcome.message = finish.args
    except InfeasibleError as error:
        run.outcome.status, run.outcome.message = "infeasible", str(error)
    except KeyboardInterrupt:
        if run.latest is not None:
            run.certify(run.latest)
        elif run.outcome.point is None:
            raise
        run.outcome.status, run.outcome.message = "user_limit", INTERRUPTED
    finally:
        run.progress.close()
    if run.outcome.status == "user_limit":
        run.fall_back()
    return run.outcome


class _Run:
    def __init__(self, form: Form, settings: Settings, warm: WarmStart) -> None:
        self.settings = replace(settings, max_iter=settings.max_iter or default_iterations(form))
        self.warm = warm
        self.outcome = Outcome()
        self.progress = Progress(settings.progress, settings.tol)
        self.latest: Iterate | None = None
        # Whether the last method was cut short for a point far below its own.
        self.has_slid = False
        self._given, self._has_ended = form, False
        # The method that made `latest`.
        self._method: Method
        self._best: Outcome | None = None
        self._polish_below = settings.tol
        self._judge_in(form)

    def _judge_in(self, form: Form) -> None:
        self.form, self._certifier, self._misfit = form, Certifier(form), MisfitSearch(form)
        self._slide = Slide(form)

    def follow(self, method: Method) -> None:
        outcome, asked = self.outcome, self.settings
        outcome.method, outcome.message = method.description, method.shortfall
        time_limit = method.time_limit if asked.time_limit is None else asked.time_limit
        self.settings = replace(asked, tol=min(asked.tol, method.tol), time_limit=time_limit)
        longest_wait = _CALLBACK_SPACING if asked.callback else math.inf
        schedule = Schedule(self.settings.tol, method.first_check, longest_wait)
        # The last method's state goes before the next one's is built.
        suspect = self.latest = None
        self.has_slid = self._has_ended = False
        for iterate in method.iterates(self.warm):
            if self.form is not (form := method.form or self._given):
                self._judge_in(form)
            self.latest, self._method = iterate, method
            outcome.iterations += iterate.steps
            if suspect is not None:
                self._look_for_divergence(suspect, iterate.point())
                suspect = None
            limit = self._limit_reached()
            if schedule.is_due(iterate) or limit:
                suspect = self._check(iterate, limit)
                if self.has_slid:
                    return
                if math.isnan(outcome.certificate.value):
                    break
                sharper_in = self._certifier.iterations_to_sharpen(outcome.iterations)
                schedule.record(iterate, outcome.certificate.error, sharper_in)
            elif iterate.figures is not None:
                outcome.history.append(Check(outcome.iterations, asked.seconds, *iterate.figures))
            self.progress.update(outcome.iterations, schedule.predict(iterate))
        self._has_ended = True
        is_rough = method.is_exact and outcome.certificate.needs_polish
        if self.latest is not None and (schedule.waiting or is_rough):
            self._check(self.latest, None)
        if outcome.certificate.violation > self.settings.tol and self._has_run_off():
            self.warm.point = None
        self.fall_back()
        if outcome.point and sum(term.size for term in self._given.terms) <= _SPARE:
            self._best = replace(outcome)

    def _has_run_off(self) -> bool:
        """A zero bound is judged against ‖x‖, so the next method must not inherit such a point."""
        point, furthest = self.warm.point, _RUN_OFF * max(natural_sizes(self._given))
        return point is not None and max(map(length, point.x)) > furthest

    def fall_back(self) -> None:
        """Return to the end of an earlier method, if that was better."""
        now, best = self.outcome, self._best
        if best and _is_better(best.certificate, now.certificate):
            now.point, now.certificate, now.method = best.point, best.certificate, best.method
            self._record()

    def _record(self) -> None:
        outcome, found = self.outcome, self.outcome.certificate
        figures = (found.value, found.gap, found.violation)
        if not math.isnan(found.value):
            outcome.history.append(Check(outcome.iterations, self.settings.seconds, *figures))

    def _limit_reached(self) -> str | None:
        return self.settings.limit_reached(self.outcome.iterations)

    def certify(self, iterate: Iterate) -> Point:
        # The last point goes first, so that two are never in memory.
        self.outcome.point = self.warm.point = None
        point = self.form.admissible(iterate.point())
        certificate = self._certifier(point, self.outcome.iterations)
        # Polish fills in zeros, which an exact method keeps if it is left to finish.
        may_polish = self._has_ended or not self._method.is_exact
        if certificate.needs_polish and certificate.gap <= self._polish_below and may_polish:
            point = polish(self.form, point)
            self._polish_below = certificate.gap / 2
            certificate = self._certifier(point, self.outcome.iterations)
        is_slow = certificate.error > self.settings.tol and self.outcome.iterations >= _FIRST_FLAT
        if is_slow and (flat := flattened(self.form, point)):
            flatter = self._certifier(flat, self.outcome.iterations)
            # It has no dual to price a violation with, so it may have none.
            if flatter.gap <= self.settings.tol and not (flatter.violation or flatter.needs_polish):
                point, certificate = flat, flatter
        tol, taken = self.settings.tol, self.outcome.iterations
        if lower := self._slide.lower(point, certificate, tol, taken):
            point, self.has_slid = lower, True
            certificate = replace(self._certifier(point, taken), gap=math.inf)
        if certificate.error <= self.settings.tol:
            point = self._certifier.with_balanced_duals(point)
        is_blunt = not self._method.is_exact and _SHARP < certificate.gap <= self.settings.tol
        if is_blunt and (sharp := sharpen_lasso(self.form, point)):
            sharper = self._certifier(sharp := self.form.admissible(sharp), self.outcome.iterations)
            if sharper.gap < certificate.gap:
                point, certificate = sharp, sharper
        outcome = self.outcome
        outcome.point = self.warm.point = self._method.restore(point)
        if self._method.is_astray(outcome.point):
            certificate = Certificate(math.nan, math.inf, math.inf)
        if math.isnan(certificate.value):
            # The next method, or the next solve, starts afresh.
            self.warm.point = None
            self.warm.rhos.clear()
        outcome.certificate = certificate
        self._record()
        return point

    def _check(self, iterate: Iterate, limit: str | None) -> Point | None:
        """End the run if the iterate settles the problem or a limit has come.

        Returns its point if that may be diverging.
        """
        outcome, settings, before = self.outcome, self.settings, self.outcome.certificate
        point, certificate = self.certify(iterate), outcome.certificate
        assert outcome.point is not None
        is_shown = not math.isnan(certificate.value)
        if is_shown and settings.callback and settings.callback(outcome.point, outcome.history[-1]):
            limit = STOPPED_BY_CALLBACK
        if certificate.error <= settings.tol and not certificate.needs_polish:
            if self._method.is_delicate:
                outcome.certificate = revalued(self._given, outcome.point, certificate)
                if outcome.certificate.error > settings.tol:
                    raise _Finished("optimal_inaccurate", _CANCELLED)
            may_fall = outcome.certificate.value or self._given.linear
            allowed = settings.tol * abs(certificate.value)
            doubt = self._method.doubt(point, allowed) if may_fall else ""
            raise _Finished("optimal_inaccurate" if doubt else "optimal", doubt)
        if is_shown and (reason := unboundedness(self._given, outcome.point)):
            raise _Finished("unbounded", reason)
        if limit:
            raise _Finished("user_limit", limit)
        return point if self._may_diverge(before, point) else None

    def _may_diverge(self, before: Certificate, point: Point) -> bool:
        """Whether a violation persists."""
        now = self.outcome.certificate
        persists = now.violation > max(before.violation / 2, self.settings.tol)
        return persists and bool(point.duals)

    def _look_for_divergence(self, point: Point, following: Point) -> None:
        natural = natural_sizes(self.form)
        reason = infeasibility(self.form, point, following, natural)
        if not reason and (taken := self.outcome.iterations) >= _FIRST_DOUBT:
            reason = self._misfit.advance(point, taken // 3, natural, self._limit_reached)
        if reason:
            raise _Finished("infeasible", reason)


def _is_better(one: Certificate, other: Certificate) -> bool:
    """Of two feasible points the lower; otherwise the one that is nearer to being certified."""
    if one.violation or other.violation:
        return one.error < other.error
    return one.value < other.value or math.isnan(other.value)
