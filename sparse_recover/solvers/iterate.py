"""What algorithms hand to the driver."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from sparse_recover.solvers.form import Form, Point

# The objective, the relative gap and the worst relative violation.
Figures = tuple[float, float, float]
# Why a point may be more than this above the optimum, although it passed its check; or nothing.
Doubt = Callable[[Point, float], str]


@dataclass(frozen=True)
class Iterate:
    """An algorithm's state after some more work.

    Attributes:
        point: builds the candidate. It is valid until the algorithm resumes.
        steps: the iterations taken since the last yield.
        residual: a cheap figure that falls with the gap, from which the driver predicts when a
            check will pass. Without one, every iterate is checked.
        is_gap: whether `residual` is the algorithm's own reckoning of the relative gap.
        figures: the value, gap and violation, if it has just measured them. They join the history.
    """

    point: Callable[[], Point]
    steps: int = 1
    residual: float | None = None
    is_gap: bool = False
    figures: Figures | None = None

    @classmethod
    def reckoned(
        cls, point: Callable[[], Point], steps: int, figures: Figures, is_fresh: bool
    ) -> Iterate:
        """An iterate of an algorithm that measures its own `figures` now and then."""
        return cls(point, steps, max(figures[1:]), True, figures if is_fresh else None)

    def mapped(self, change: Callable[[Point], Point]) -> Iterate:
        return replace(self, point=lambda: change(self.point()))


@dataclass
class WarmStart:
    """What one solve passes to the next: where it got to, and the penalties that it had found."""

    point: Point | None = None
    rhos: dict[int, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Method:
    """An algorithm ready to run. If its iterates end short of the optimum, the next one starts.

    Attributes:
        tol: a stricter tolerance than the caller's, for a search that must prove its answer.
        time_limit: the limit in seconds when the caller gives none.
        shortfall: what to tell the caller if this is the last method and it ends short.
        first_check: the iteration at which to look first.
        is_exact: whether it ends with a linear solve, which leaves nothing to sharpen.
        form: an equivalent form in which the iterates are stated and checked, if not the caller's.
        restore: maps a point of that form to the caller's.
        is_delicate: whether that can amplify rounding, so that the answer must be valued again.
        doubt: a last test, of a point of `form`.
        is_astray: whether a restored point shows that `form` left out something that matters.
    """

    description: str
    iterates: Callable[[WarmStart], Iterator[Iterate]]
    tol: float = math.inf
    time_limit: float | None = None
    shortfall: str = "The solver ended without proving that its answer is within tol."
    first_check: int = 20
    is_exact: bool = False
    form: Form | None = None
    restore: Callable[[Point], Point] = lambda point: point
    is_delicate: bool = False
    doubt: Doubt = lambda point, allowed: ""
    is_astray: Callable[[Point], bool] = lambda point: False

    def after(self, words: str) -> Method:
        return replace(self, description=f"{words} {self.description}")

    def afresh(self, most_nonzeros: int) -> Method:
        """From the start, unless the last method ended with more non-zeros than these."""

        def iterates(warm: WarmStart) -> Iterator[Iterate]:
            if not warm.point or sum(map(np.count_nonzero, warm.point.x)) <= most_nonzeros:
                yield from self.iterates(WarmStart())

        return replace(self, iterates=iterates)

    def at_most(self, iterations: int | None) -> Method:
        return replace(self, iterates=lambda warm: islice(self.iterates(warm), iterations))


@dataclass(frozen=True)
class Restatement:
    """An equivalent form, with the maps of points into it and back. `words` end a description."""

    form: Form
    into: Callable[[Point], Point]
    back: Callable[[Point], Point]
    words: str = ""
    is_delicate: bool = False
    doubt: Doubt | None = None

    def around(self, method: Method) -> Method:
        """A method for `form`, as one for the form that it restates."""

        def iterates(warm: WarmStart) -> Iterator[Iterate]:
            return method.iterates(replace(warm, point=warm.point and self.into(warm.point)))

        def doubt(point: Point, allowed: float) -> str:
            if self.doubt is None:
                return method.doubt(point, allowed)
            return self.doubt(method.restore(point), allowed)

        return replace(
            method,
            description=method.description + self.words,
            iterates=iterates,
            form=method.form or self.form,
            restore=lambda point: self.back(method.restore(point)),
            is_delicate=method.is_delicate or self.is_delicate,
            doubt=doubt,
        )

    def steering(self, method: Method) -> Method:
        """Like `around`, but the iterates are checked in the form that this one restates."""
        inner = self.around(method)
        return replace(
            inner,
            iterates=lambda warm: (it.mapped(inner.restore) for it in inner.iterates(warm)),
            form=None,
            restore=lambda point: point,
        )
