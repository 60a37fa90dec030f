"""The standard form that every algorithm solves: Σ f_i(K_i x − b_i) + ⟨c, x⟩."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from sparse_recover.arrays import Array, float_dtype, is_complex, is_single, length
from sparse_recover.operators.algebra import Scalar, factors_of
from sparse_recover.operators.base import Operator
from sparse_recover.operators.pointwise import Gather
from sparse_recover.solvers.functions import (
    Bounded,
    Box,
    Budget,
    Function,
    Hinge,
    Norm1,
    Norm1Ball,
    Norm2Ball,
    NuclearNorm,
    SortedNorm1,
)


@dataclass(frozen=True)
class Unknown:
    """One block of x, flat."""

    size: int
    is_complex: bool

    def zeros(self) -> Array:
        return np.zeros(self.size, complex if self.is_complex else float)

    def cast(self, values: Array) -> Array:
        return cast(values, self.is_complex)


@dataclass(frozen=True, eq=False)
class Term:
    """function(Σ maps[block] @ x[block] − offset). No offset is a zero one.

    Where the offset is known as the sole map's outer factor times a vector, as Aᵀy is in the
    Dantzig selector, that vector is `offset_source`. The argument that the user wrote is `unit`
    times as long. An equality may be missed by the share `rounding` of its offset, which was never
    known any better.
    """

    function: Function
    maps: Mapping[int, Operator]
    offset: Array | None = None
    is_complex: bool = False
    offset_source: Array | None = None
    unit: float = 1.0
    rounding: float = 0.0

    @property
    def size(self) -> int:
        return next(iter(self.maps.values())).shape[0]

    @property
    def is_equality(self) -> bool:
        return isinstance(self.function, Norm2Ball) and self.function.radius == 0

    @property
    def sole(self) -> tuple[int, Operator] | None:
        """The block and its map, if the term involves only one."""
        return next(iter(self.maps.items())) if len(self.maps) == 1 else None

    @property
    def is_direct(self) -> bool:
        """Whether the function acts on one block itself, perhaps shifted."""
        return self.sole is not None and isinstance(op := self.sole[1], Scalar) and op.factor == 1

    @property
    def is_shaping(self) -> bool:
        """Whether the term bounds a block's own entries, or makes them sparse."""
        kinds = Box | Norm1 | Norm1Ball | Bounded | Hinge
        return self.is_direct and self.offset is None and isinstance(self.function, kinds)

    @property
    def is_grouping(self) -> bool:
        """Whether the term makes groups of a block's own entries sparse, once it reorders them."""
        if not (self.sole and self.offset is None and isinstance(self.function, Norm1 | Norm1Ball)):
            return False
        return all(
            isinstance(op, Gather) and op.column_gain == 1 for op in factors_of(self.sole[1])
        )

    @property
    def cuts_by_rank(self) -> bool:
        """Whether it zeroes a block's own least entries or singular values."""
        is_ranked = isinstance(self.loss, NuclearNorm | SortedNorm1)
        return is_ranked and self.is_direct and self.offset is None

    @property
    def loss(self) -> Function:
        """The function, or the one that it bounds."""
        return self.function.loss if isinstance(self.function, Budget) else self.function

    @property
    def has_cost(self) -> bool:
        """Whether the function is more than a constraint."""
        return bool(self.function.slope(1.0, self.size))

    @property
    def data(self) -> Array:
        """The offset in full, of the term's own kind."""
        return self.zeros() if self.offset is None else cast(self.offset, self.is_complex)

    @cached_property
    def offset_norm(self) -> float:
        return 0.0 if self.offset is None else length(self.offset)

    @property
    def leeway(self) -> float:
        return self.rounding and self.rounding * self.offset_norm

    def with_offset(self, rest: Array, noise: float = 0.0) -> Term:
        """With what is left of the offset, which keeps the whole's rounding and gains `noise`."""
        size = length(rest)
        offset, rounding = rest if size > noise else None, (self.leeway + noise) / (size or 1)
        return replace(self, offset=offset, offset_source=None, rounding=rounding)

    def reach(self, sizes: Sequence[float]) -> float:
        """‖K‖‖x‖, from the norm of each block."""
        return sum(op.norm * sizes[block] for block, op in self.maps.items())

    def image(self, x: Sequence[Array]) -> Array:
        """K x, which may be a view of `x`."""
        first, *others = (op.apply(x[block]) for block, op in self.maps.items())
        return cast(sum(others, start=first), self.is_complex)

    def residual(self, x: Sequence[Array]) -> Array:
        return self.image(x) if self.offset is None else self.image(x) - self.offset

    def zeros(self) -> Array:
        return np.zeros(self.size, complex if self.is_complex else float)


@dataclass(frozen=True, eq=False)
class Form:
    """`inner_constant` came out of atoms or linear terms, so it counts in the optimum's size."""

    unknowns: tuple[Unknown, ...]
    terms: tuple[Term, ...]
    linear: Mapping[int, Array] = field(default_factory=dict)
    inner_constant: float = 0.0

    @property
    def size(self) -> int:
        return sum(unknown.size for unknown in self.unknowns)

    def adjoint(self, block: int, duals: Mapping[int, Array]) -> Array | None:
        """Σ K_iᴴ y_i on `block` over the terms that `duals` names; None if none involves it."""
        unknown = self.unknowns[block]
        parts = (
            unknown.cast(self.terms[index].maps[block].apply_adjoint(y))
            for index, y in duals.items()
            if block in self.terms[index].maps
        )
        return None if (first := next(parts, None)) is None else sum(parts, start=first)

    def admissible(self, point: Point) -> Point:
        """The point, with each dual moved to where its term's conjugate is finite."""
        pairs = zip(self.terms, point.duals, strict=False)
        return replace(point, duals=[term.function.clip_dual(y) for term, y in pairs])

    def on_blocks(self, kept: Sequence[int]) -> Form:
        """The form with its other blocks at zero."""

        def renumbered[T](by_block: Mapping[int, T]) -> dict[int, T]:
            return {kept.index(k): value for k, value in by_block.items() if k in kept}

        terms = tuple(replace(term, maps=renumbered(term.maps)) for term in self.terms)
        unknowns = tuple(self.unknowns[k] for k in kept)
        return replace(self, unknowns=unknowns, terms=terms, linear=renumbered(self.linear))

    def shaping_term(self, block: int) -> int | None:
        """The term whose exact zeros, bounds or rank the answer for `block` must have.

        Its map is the identity, or only reorders the entries into groups.
        """
        own = [(k, term) for k, term in enumerate(self.terms) if block in term.maps]
        shaping = (k for k, term in own if term.is_shaping)
        grouping = (k for k, term in own if term.is_grouping)
        # Meeting an equality exactly would spoil a low rank anyway.
        ranked = own if not any(term.is_equality for _, term in own) else ()
        return next(chain(shaping, grouping, (k for k, t in ranked if t.cuts_by_rank)), None)

    @property
    def is_penalised_fit(self) -> bool:
        """Whether this is a term that shapes the one unknown, and then one other."""
        is_pair = len(self.unknowns) == 1 and len(self.terms) == 2 and not self.linear
        return is_pair and self.terms[0].is_shaping


@dataclass(frozen=True, eq=False)
class Point:
    """A candidate answer in double precision: each block of x, and each term's dual.

    A search that has no duals gives the relative `gap` that it has proved instead.
    """

    x: Sequence[Array]
    duals: Sequence[Array]
    gap: float = math.inf


class InfeasibleError(Exception):
    """No point meets the constraints. The message says why."""


def cast(values: Array, complex: bool) -> Array:
    """`values` as a contiguous complex array, or their real part, in the same precision."""
    if is_complex(values) == complex:
        return values
    dtype = float_dtype(single=is_single(values), complex=complex)
    return np.ascontiguousarray(values if complex else values.real, dtype)


def split_by(flat: Array, parts: Iterable[Any]) -> list[Array]:
    """A piece of `flat` for each part, of that part's `size`."""
    return np.split(flat, np.cumsum([part.size for part in parts])[:-1])
