"""Choose the basis in which a block takes its steps, and how each term enters them."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from sparse_recover.operators.spectrum import Spectrum
from sparse_recover.solvers import structure
from sparse_recover.solvers.basis import Basis
from sparse_recover.solvers.form import Form, Term, Unknown
from sparse_recover.solvers.functions import Norm2Ball
from sparse_recover.solvers.general.fitting import can_fit, is_onto

_FEW = 16
_BASIS_NAMES = {
    "identity": "entrywise",
    "fft": "in the Fourier basis",
    "dct": "in the cosine basis",
}


@dataclass(frozen=True)
class Layout:
    """How one block's step treats each of its terms.

    Attributes:
        basis: what the metric is diagonal in.
        fitted: the term that the step meets exactly, if any.
        bounds: for each other term, a spectrum that is nowhere below its Kᴴ K.
        is_exact: whether all of those equal Kᴴ K, which makes the splitting ADMM.
    """

    basis: Basis
    fitted: int | None
    bounds: Mapping[int, Spectrum]
    is_exact: bool

    @property
    def is_plain(self) -> bool:
        """Whether no structure was found, so that the step rests on norms alone."""
        return self.basis.spectrum.is_scalar and not self.is_exact

    def __str__(self) -> str:
        spectrum = self.basis.spectrum
        where = _BASIS_NAMES[spectrum.basis]
        if spectrum.basis == "identity" and spectrum.rotation is not None:
            where = "in the operator's own basis"
        kind = "an exact linear step" if self.is_exact else "a preconditioned step"
        return f"{kind} {where}" + ("" if self.fitted is None else " that meets one term exactly")


def lay_out(form: Form, block: int, apart: Container[int] = ()) -> Layout:
    """The terms that are `apart` take their steps in a way of their own."""
    unknown = form.unknowns[block]
    terms = {index: term for index, term in enumerate(form.terms) if block in term.maps}
    given = (term for term in terms.values() if _is_data(term) and term.maps[block].is_explicit)
    most = max((term.size for term in given), default=0)
    ranked = sorted(terms, key=lambda index: _rank(terms[index], most))
    exact = {index: structure.exact_spectrum(terms[index].maps[block]) for index in ranked}

    def circulant(index: int) -> Spectrum | None:
        return structure.circulant_bound(terms[index].maps[block], unknown)

    # The data's operator is the worst conditioned, so it has the first choice of basis.
    def basis_for(indices: Iterable[int]) -> Spectrum:
        wishes = (exact[index] or circulant(index) for index in indices)
        return next((s for s in wishes if s is not None and not s.is_scalar), Spectrum.scalar(1))

    chosen = basis_for(ranked)

    def fits(spectrum: Spectrum | None) -> bool:
        return spectrum is not None and (spectrum.is_scalar or spectrum.shares_basis(chosen))

    def is_met(index: int) -> bool:
        # A step meets a term only within the basis, and a multiple of the identity sees outside it.
        spectrum = exact[index]
        is_within = spectrum is not None and (chosen.is_complete or not spectrum.is_scalar)
        return can_fit(terms[index]) and fits(spectrum) and is_within

    fitted = next(filter(is_met, ranked), None)
    if fitted is None and len(terms) > 1:
        # If the others leave the metric a single number, the step can be any one term's own.
        for index in (k for k in ranked if k not in apart and _has_own_step(terms[k], unknown)):
            if (rest := basis_for(k for k in ranked if k != index)).is_scalar:
                fitted, chosen = index, rest
                break
    bounds = {}
    for index in ranked:
        bound = known = exact[index]
        if not fits(bound) and chosen.basis == "fft":
            bound = circulant(index)
        if bound is None or not fits(bound):
            op = terms[index].maps[block]
            bound = Spectrum.scalar(op.norm**2 if known is None else known.values.max())
        if index != fitted:
            # By Cauchy–Schwarz, blocks that share a term can step apart at this price.
            bounds[index] = bound.scaled(len(terms[index].maps))
    is_exact = all(fits(exact[index]) and terms[index].sole for index in ranked)
    return Layout(Basis(chosen, unknown), fitted, bounds, is_exact)


def _has_own_step(term: Term, unknown: Unknown) -> bool:
    if term.sole is None or can_fit(term):
        return False
    return is_onto(term.sole[1], unknown.is_complex, term.is_complex)


def _is_data(term: Term) -> bool:
    return term.offset is not None or bool(np.any(term.function.anchor()))


def _rank(term: Term, most_data: int) -> tuple[bool, ...]:
    """A few sums, as of the shares in a mixture, come after `most_data` rows of a matrix."""
    is_aside = term.size * _FEW < most_data and all(op.row_gain for op in term.maps.values())
    return not _is_data(term), is_aside, not can_fit(term), not isinstance(term.function, Norm2Ball)
