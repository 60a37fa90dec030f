"""What the terms see of the unknowns that no penalty holds, and how clearly."""

import math
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np

from sparse_recover.arrays import Array, gaussian, inner, length, real_view, separation
from sparse_recover.operators.given import FEW_COLUMNS
from sparse_recover.solvers.form import Form, cast
from sparse_recover.solvers.functions import SumSquares
from sparse_recover.solvers.least_squares import conjugate_gradients
from sparse_recover.solvers.restating.free_parts import Free

# A decomposition of this many multiplications takes about two seconds.
_MOST_ENTRIES, _MOST_WORK = 2**24, 10**10
_PROBE_STEPS, _PROBE_MISS, _MOST_CONDITION = (20, 300), 1e-3, 100
_REFIT_STEPS = 1000
# Weaker directions count as unseen: relative to a column itself, and to the operator's gain for a
# transform's coefficients, where the rounding of a huge one would swamp all the others.
_DEPENDENT, FAINT = 1e-13, 1e-8


class FreeMap:
    """The map from the free numbers to all the terms that see them, end to end.

    Unless everything is linear over the complex numbers, real and imaginary parts stand apart.
    """

    def __init__(self, form: Form, parts: list[Free]) -> None:
        self.form, self.parts = form, parts
        self.terms = {
            index: term
            for index, term in enumerate(form.terms)
            if any(part.block in term.maps and term not in part.penalties for part in parts)
        }
        self._maps = [
            [term.maps[part.block] for term in self.terms.values() if part.block in term.maps]
            for part in parts
        ]
        unknowns = [form.unknowns[part.block] for part in parts]
        sides = [u.is_complex for u in unknowns] + [t.is_complex for t in self.terms.values()]
        self.is_complex = all(sides) and all(op.clinear for maps in self._maps for op in maps)
        self._widths = [
            part.embedding.shape[1] * (1 + (unknown.is_complex and not self.is_complex))
            for part, unknown in zip(parts, unknowns, strict=True)
        ]
        self._ends = np.cumsum(self._widths)
        self.heights = np.cumsum([self._rows(term.zeros()).size for term in self.terms.values()])

    @property
    def can_be_formed(self) -> bool:
        count, doubling = int(self._ends[-1]), 1 + self.is_complex
        entries = count * int(self.heights[-1]) * doubling
        is_cheap = entries <= _MOST_ENTRIES and count * entries * doubling <= _MOST_WORK
        return count <= FEW_COLUMNS or is_cheap

    @property
    def is_band(self) -> bool:
        """Whether these are some entries or coefficients of one block, under a transform."""
        return len(self.parts) == 1 and self._is_band(0)

    def _is_band(self, index: int) -> bool:
        part = self.parts[index]
        is_explicit = all(op.is_explicit for op in (part.embedding, *self._maps[index]))
        return not (part.is_whole or is_explicit)

    def blocks(self, numbers: Array) -> list[Array]:
        x = [unknown.zeros() for unknown in self.form.unknowns]
        for part, values in zip(self.parts, np.split(numbers, self._ends[:-1]), strict=True):
            x[part.block] = self._embedded(part, values)
        return x

    def numbers(self, x: Any) -> Array:
        """The free numbers of `x`, which is indexed by block."""
        found = (
            self.form.unknowns[part.block].cast(part.embedding.apply_adjoint(x[part.block]))
            for part in self.parts
        )
        return np.concatenate([self._rows(values) for values in found])

    def _embedded(self, part: Free, values: Array) -> Array:
        if values.size > part.embedding.shape[1]:
            values = values.view(complex)
        return self.form.unknowns[part.block].cast(part.embedding.apply(values))

    def _rows(self, image: Array) -> Array:
        return image if self.is_complex else real_view(image)

    def _image(self, block: int, x: Array) -> Array:
        images = (
            cast(term.maps[block].apply(x), term.is_complex) if block in term.maps else term.zeros()
            for term in self.terms.values()
        )
        return np.concatenate([self._rows(image) for image in images])

    def _column(self, part: Free, values: Array) -> Array:
        return self._image(part.block, self._embedded(part, values))

    def _forward(self, numbers: Array) -> Array:
        shares = np.split(numbers, self._ends[:-1])
        return np.sum([*map(self._column, self.parts, shares, strict=True)], axis=0)

    def _adjoint(self, rows: Array) -> Array:
        parts = zip(self.terms.items(), np.split(rows, self.heights[:-1]), strict=True)
        duals = {k: part.view(complex) if term.is_complex else part for (k, term), part in parts}
        return self.numbers({p.block: self.form.adjoint(p.block, duals) for p in self.parts})

    def _gain(self, part: Free) -> float:
        """The typical length of a column of the part's whole block."""
        probe = gaussian(part.embedding.shape[0], complex=self.form.unknowns[part.block].is_complex)
        return length(self._image(part.block, probe)) / length(probe)

    def is_well_conditioned(self) -> bool:
        """Whether conjugate gradients soon meet a random target, and by no huge move."""
        match self.parts, self._maps:
            case [part], [maps] if part.is_whole and (self._widths == [1] or maps[0].column_gain):
                return True
        # The certificate serves only one free block, and so gains from joining even tame ones.
        if (count := self._ends[-1]) <= FEW_COLUMNS and any(p.is_whole for p in self.parts):
            return False
        target = gaussian(count, complex=self.is_complex)
        gain = max(map(self._gain, self.parts))
        steps = conjugate_gradients(self._adjoint, self._forward, target)
        for move, missed, square in islice(steps, np.clip(count // 3, *_PROBE_STEPS)):
            if gain * length(move) > _MOST_CONDITION + 5 * length(target):
                break
            is_rest_unseen = self.is_band and math.sqrt(square) <= FAINT * gain
            if is_rest_unseen or length(missed) <= _PROBE_MISS:
                return True
        return False

    def is_settled(self, x: Sequence[Array], allowed: float) -> bool:
        """Whether conjugate gradients on the free numbers, which go much further along faint
        directions than a first-order method, lower a sum of squares by less than `allowed`.
        """
        fit, *others = self.terms.values()
        if others or self.form.linear or not isinstance(fit.function, SumSquares):
            return False
        residual = self._rows(fit.residual(x))
        least = inner(residual, residual) - 2 * allowed / fit.function.curvature
        steps = islice(conjugate_gradients(self._forward, self._adjoint, residual), _REFIT_STEPS)
        return all(inner(left, left) > least for _, left, _ in steps)

    def formed(self) -> tuple[Array, Array]:
        """The columns, and for each the length below which it says nothing."""
        columns, noise = [], []
        for index, part in enumerate(self.parts):
            floor = FAINT * self._gain(part) if self._is_band(index) else 0.0
            is_transformed = not (floor or all(op.is_explicit for op in self._maps[index]))
            for unit in np.eye(self._widths[index]):
                columns.append(column := self._column(part, unit))
                rounding = 0.0
                if is_transformed:
                    # A fast transform leaves noise where it should leave zeros; it does not scale.
                    rounding = separation(self._column(part, math.e * unit), math.e * column)
                noise.append(max(_DEPENDENT * length(column), floor, 30 * rounding) or 1.0)
        return np.array(columns).T, np.array(noise)
