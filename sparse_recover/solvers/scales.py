"""The units of a problem: a first guess at the unknown, and the size of each term's dual."""

import math
from collections.abc import Sequence

import numpy as np

from sparse_recover.arrays import Array, gaussian, inner, length
from sparse_recover.solvers.form import Form, Term, cast, rms


def first_guess(form: Form) -> list[Array]:
    """For each block, its share of the best multiple of Kᴴ b, from the first term that has data."""
    guess = [unknown.zeros() for unknown in form.unknowns]
    for term in sorted(form.terms, key=lambda term: term.offset is None):
        unset = [block for block in term.maps if not guess[block].any()]
        target = _target(term) if unset else None
        for block in unset if target is not None else ():
            op = term.maps[block]
            back = form.unknowns[block].cast(op.apply_adjoint(target))
            if square := length(op.apply(back)) ** 2:
                guess[block] = back * (inner(back, back) / square / len(term.maps))
    return guess


def _target(term: Term) -> Array | None:
    target = term.function.anchor() + (0.0 if term.offset is None else term.offset)
    return cast(target + term.zeros(), term.is_complex) if np.any(target) else None


def first_penalties(form: Form, x: Sequence[Array]) -> list[float]:
    """For each term, a guess at ‖y‖ / ‖K x‖: the ratio that balances its primal and dual steps."""
    probes = [gaussian(u.size, complex=u.is_complex) for u in form.unknowns]
    known = [rms(block) for block in x if block.any()]
    sizes = [rms(block) or (max(known) if known else 1.0) for block in x]
    noise = [size * probe / rms(probe) for size, probe in zip(sizes, probes, strict=True)]
    # The energy that each term sees in a step of typical size and random direction.
    energies = [length(term.image(noise)) ** 2 for term in form.terms]
    rhos = []
    for term, energy in zip(form.terms, energies, strict=True):
        typical = math.sqrt(energy / term.size)
        magnitude = max(min(rms(term.image(x)), typical), 1e-6 * typical) if known else typical
        rhos.append(term.function.slope(magnitude, term.size) / magnitude if magnitude else 0.0)
    # A constraint has no slope of its own: it pushes back as hard as the rest pulls.
    work = sum(length(c) * length(noise[block]) for block, c in form.linear.items())
    work += sum(rho * energy for rho, energy in zip(rhos, energies, strict=True))
    return [
        rho or (work or 1.0) / (energy or 1.0) for rho, energy in zip(rhos, energies, strict=True)
    ]
