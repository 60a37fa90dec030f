"""Least squares on a subset of the columns, updated as they come and go."""

from collections.abc import Generator, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sparse_recover.arrays import Array, length
from sparse_recover.solvers.subset.design import Design, lengths
from sparse_recover.solvers.subset.problem import Incumbent

# A unit column this close to the span of the others depends on them.
DEPENDENT = 1e-13
# Squared distances to the span are found by subtraction, so below this they are rounding.
LEAST_REMAINDER = 1e-13
# How far a combination of Gram rows may amplify their rounding.
_MOST_AMPLIFIED = 10


@dataclass(frozen=True, eq=False)
class Fit:
    """The fit of y on the independent columns in `support`.

    Attributes:
        basis: orthonormal rows with the span of those columns.
        weights: row t combines the columns into basis vector t.
        projections: y in that basis.
        correlations: of every column with the residual.
        remainders: the squared distance of every column from the span.
        overlaps: if kept, row t holds the correlations of every column with basis vector t.
    """

    design: Design
    support: Array
    basis: Array
    weights: Array
    projections: Array
    residual: Array
    correlations: Array
    remainders: Array
    overlaps: Array | None

    @staticmethod
    def empty(design: Design, *, overlaps: bool = False) -> Fit:
        y = design.y
        return Fit(
            design,
            support=np.empty(0, int),
            basis=np.empty((0, y.size), y.dtype),
            weights=np.empty((0, 0), y.dtype),
            projections=np.empty(0, y.dtype),
            residual=y,
            correlations=design.correlate(y),
            remainders=(design.scales > 0).astype(float),
            overlaps=np.empty((0, design.scales.size), y.dtype) if overlaps else None,
        )

    def extended(self, support: Iterable[int] = ()) -> Generator[None, None, Fit]:
        """With the uncounted columns of either sign, then those of `support`, pausing at each."""
        fit = self
        always = np.flatnonzero(~self.design.counted & ~self.design.nonneg)
        for j in dict.fromkeys([*always, *support]):
            fit = fit.added(j)
            yield
        return fit.settled()

    def moved_to(self, pool: Design) -> Fit:
        """The same fit, with its overlaps, on another pool that holds its columns."""
        overlaps = pool.correlate(self.basis)
        return replace(
            self,
            design=pool,
            support=np.searchsorted(pool.indices, self.indices),
            correlations=pool.correlate(self.residual),
            remainders=(pool.scales > 0) - lengths(overlaps) ** 2,
            overlaps=overlaps,
        )

    @property
    def indices(self) -> Array:
        """The places in x of the support."""
        return self.design.indices[self.support]

    @cached_property
    def coefficients(self) -> Array:
        return self.projections @ self.weights

    @cached_property
    def squared_error(self) -> float:
        return length(self.residual) ** 2

    @cached_property
    def counted(self) -> Array:
        return self.design.counted[self.support]

    @cached_property
    def size(self) -> int:
        return int(self.counted.sum())

    @cached_property
    def value(self) -> float:
        return self.design.problem.objective(self.size, self.squared_error)

    def incumbent(self) -> Incumbent:
        return self.design.incumbent(self.support, self.coefficients, self.squared_error)

    def gains(self) -> Array:
        """How far adding each column would lower the squared error."""
        gains = gains_from(self.design, self.correlations, self.remainders)
        gains[self.support] = 0
        return gains

    @cached_property
    def losses(self) -> Array:
        """How far dropping each column of the support would raise the squared error."""
        return (abs(self.coefficients) / lengths(self.weights)) ** 2

    def added(self, j: int, gram: Array | None = None) -> Fit:
        """`gram`, the correlations with column j, spares a product if the overlaps are kept."""
        vector = self.design.column(j)
        inside = np.zeros_like(self.projections)
        for _ in range(2):  # the second pass restores orthogonality lost to cancellation
            step = (self.basis @ vector.conj()).conj()
            vector, inside = vector - step @ self.basis, inside + step
        distance = length(vector)
        if distance <= DEPENDENT:
            others = np.arange(self.remainders.size) != j
            return replace(self, remainders=self.remainders * others)
        vector /= distance
        count = self.support.size
        weights = np.zeros((count + 1, count + 1), vector.dtype)
        weights[:count, :count] = self.weights
        weights[count] = np.append(-inside @ self.weights, 1) / distance
        projection = np.vdot(vector, self.residual)
        if gram is None or self.overlaps is None or length(weights[-1]) > _MOST_AMPLIFIED:
            shares = self.design.correlate(vector)
        else:
            shares = (gram - inside @ self.overlaps) / distance
        return Fit(
            self.design,
            np.append(self.support, j),
            np.vstack([self.basis, vector]),
            weights,
            np.append(self.projections, projection),
            self.residual - projection * vector,
            self.correlations - projection * shares,
            self.remainders - abs(shares) ** 2,
            None if self.overlaps is None else np.vstack([self.overlaps, shares]),
        )

    def dropped(self, place: int) -> Fit:
        """The fit without the column at `place` in the support."""
        # Reflect the basis so that only its last vector involves that column.
        normal = self.weights[:, place] / length(self.weights[:, place])
        normal[-1] += np.sign(normal[-1]) or 1
        normal *= np.sqrt(2) / length(normal)

        def reflected(rows: Array) -> Array:
            return rows - np.outer(normal, normal.conj() @ rows)

        basis, weights = reflected(self.basis), reflected(self.weights)
        overlaps = None if self.overlaps is None else reflected(self.overlaps)
        projections = self.projections - normal.conj() * (normal @ self.projections)
        shares = self.design.correlate(basis[-1]) if overlaps is None else overlaps[-1]
        others = np.arange(self.support.size) != place
        return Fit(
            self.design,
            self.support[others],
            basis[:-1],
            weights[:-1, others],
            projections[:-1],
            self.residual + projections[-1] * basis[-1],
            self.correlations + projections[-1] * shares,
            self.remainders + abs(shares) ** 2,
            None if overlaps is None else overlaps[:-1],
        )

    def settled(self) -> Fit:
        """A nearby fit with the right signs, no idle column, and the uncounted ones that help."""
        fit, uncounted = self._pruned(), ~self.design.counted
        while uncounted.any() and (gains := fit.gains() * uncounted).any():
            following = fit.added(int(gains.argmax()))._pruned()
            if following.squared_error >= fit.squared_error:
                break
            fit = following
        return fit

    def _pruned(self) -> Fit:
        fit = self
        while True:
            unwanted = fit.design.nonneg[fit.support] & (fit.coefficients.real < 0)
            unwanted |= fit.counted & (fit.losses <= fit.design.problem.negligible)
            if not unwanted.any():
                return fit
            fit = fit.dropped(int(np.where(unwanted, fit.losses, np.inf).argmin()))


def gains_from(design: Design, correlations: Array, remainders: Array) -> Array:
    """The fall in squared error from adding each column; zero if it cannot usefully come in."""
    useful = (remainders > LEAST_REMAINDER) & (~design.nonneg | (correlations.real > 0))
    gains = abs(correlations) ** 2 / np.where(useful, remainders, np.inf)
    return gains * (gains > design.problem.negligible)
