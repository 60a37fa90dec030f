"""The one loop. It owns checks, limits, history, callbacks, progress and the status."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from sparse_recover.solvers.certificate import Certificate, Certifier
from sparse_recover.solvers.divergence import infeasibility, unboundedness
from sparse_recover.solvers.form import Form, InfeasibleError, Point
from sparse_recover.solvers.iterate import Iterate, Method, WarmStart
from sparse_recover.solvers.lasso_finish import sharpen_lasso
from sparse_recover.solvers.polish import polish
from sparse_recover.solvers.progress import Progress
from sparse_recover.solvers.result import Check

_FIRST_CHECK = 8
_CALLBACK_SPACING = 10
_SHARP = 1e-13
# Within this multiple of tol, the error is too erratic to leave to prediction.
_NEAR = 20


@dataclass(frozen=True)
class Settings:
    tol: float = 1e-4
    max_iter: int | None = None
    time_limit: float | None = None
    progress: bool | None = None
    callback: Callable[[Point, Check], bool] | None = None
    started: float = field(default_factory=time.perf_counter)

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.started


@dataclass
class Outcome:
    status: str = "optimal_inaccurate"
    message: str = ""
    method: str = "no solver was needed"
    point: Point | None = None
    certificate: Certificate = field(default_factory=lambda: Certificate(math.nan, math.inf, 0))
    iterations: int = 0
    history: list[Check] = field(default_factory=list)


class _Finished(Exception):
    """Carries a status and a message out of the loop."""


def default_iterations(form: Form) -> int:
    """100,000 for small problems, falling to 5,000 from 400,000 unknowns on."""
    return min(100_000, max(5_000, 2_000_000_000 // sum(u.size for u in form.unknowns)))


def drive(form: Form, methods: Iterable[Method], settings: Settings, warm: WarmStart) -> Outcome:
    """Run each method in turn until an iterate is certified or a limit is reached."""
    run = _Run(form, settings, warm)
    try:
        for method in methods:
            run.follow(method)
    except _Finished as finish:
        run.outcome.status, run.outcome.message = finish.args
    except InfeasibleError as error:
        run.outcome.status, run.outcome.message = "infeasible", str(error)
    except KeyboardInterrupt:
        if run.latest is None:
            raise
        run.certify(run.latest.point())
        run.outcome.status, run.outcome.message = "user_limit", "Interrupted."
    finally:
        run.progress.close()
    return run.outcome


class _Run:
    def __init__(self, form: Form, settings: Settings, warm: WarmStart) -> None:
        self.form, self.settings, self.warm = form, settings, warm
        self.outcome = Outcome()
        self.progress = Progress(settings.progress, settings.tol)
        self.latest: Iterate | None = None
        self._certifier = Certifier(form)
        self._most = settings.max_iter or default_iterations(form)
        self._polish_below = settings.tol

    def follow(self, method: Method) -> None:
        outcome, settings = self.outcome, self.settings
        outcome.method, outcome.message = method.description, method.shortfall
        time_limit = method.time_limit if settings.time_limit is None else settings.time_limit
        settings = replace(settings, tol=min(settings.tol, method.tol), time_limit=time_limit)
        self.settings = settings
        first = checked = outcome.iterations
        # The error per unit of the algorithm's residual, as of the last check.
        rate = math.nan
        for self.latest in method.iterates(self.warm):
            iterate = self.latest
            outcome.iterations += iterate.steps
            since, taken = outcome.iterations - checked, checked - first
            predicted = outcome.certificate.error
            if iterate.residual is not None:
                predicted = iterate.residual * (1 if iterate.is_gap and not taken else rate)
            limit = self._limit_reached()
            if (
                limit
                or iterate.residual is None
                or (predicted <= settings.tol and since >= 0.05 * taken)
                or (outcome.certificate.error <= _NEAR * settings.tol and since >= 0.3 * taken > 0)
                or (since >= max(_FIRST_CHECK, 1.5 * taken) and not iterate.is_gap)
                or (since >= _CALLBACK_SPACING and settings.callback is not None)
            ):
                self._check(iterate.point(), limit)
                checked = outcome.iterations
                rate = (
                    outcome.certificate.error / iterate.residual if iterate.residual else math.inf
                )
            self.progress.update(outcome.iterations, predicted)
        if self.latest is not None and checked < outcome.iterations:
            self._check(self.latest.point(), None)

    def _limit_reached(self) -> str | None:
        time_limit = self.settings.time_limit
        if self.outcome.iterations >= self._most:
            return f"Stopped at {self._most:,} iterations; raise max_iter to go on."
        if time_limit is not None and self.settings.seconds >= time_limit:
            return f"Stopped at the time limit of {time_limit:g} s; raise time_limit to go on."
        return None

    def certify(self, point: Point) -> Certificate:
        certificate = self._certifier(point, self.outcome.iterations)
        if certificate.needs_polish and certificate.gap <= self._polish_below:
            point = polish(self.form, point)
            self._polish_below = certificate.gap / 2
            certificate = self._certifier(point, self.outcome.iterations)
        if _SHARP < certificate.gap <= self.settings.tol and (
            sharp := sharpen_lasso(self.form, point)
        ):
            sharper = self._certifier(sharp, self.outcome.iterations)
            if sharper.gap < certificate.gap:
                point, certificate = sharp, sharper
        outcome = self.outcome
        outcome.point = self.warm.point = point
        outcome.certificate = certificate
        figures = (certificate.value, certificate.gap, certificate.violation)
        outcome.history.append(Check(outcome.iterations, self.settings.seconds, *figures))
        return certificate

    def _check(self, point: Point, limit: str | None) -> None:
        """Certify the point, and end the run if it settles the problem or a limit has come."""
        certificate, outcome, settings = self.certify(point), self.outcome, self.settings
        assert outcome.point is not None
        if settings.callback is not None and settings.callback(outcome.point, outcome.history[-1]):
            limit = "Stopped by the callback."
        if certificate.error <= settings.tol and not certificate.needs_polish:
            raise _Finished("optimal", "")
        if point.duals and outcome.iterations > 4 * _FIRST_CHECK:
            natural = self._certifier.natural_sizes
            if certificate.violation and (reason := infeasibility(self.form, point, natural)):
                raise _Finished("infeasible", reason)
            if reason := unboundedness(self.form, point, certificate.value, natural):
                raise _Finished("unbounded", reason)
        if limit:
            raise _Finished("user_limit", limit)
