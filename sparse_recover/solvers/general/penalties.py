"""The penalty with which each term starts."""

import math
from collections.abc import Sequence

import numpy as np

from sparse_recover.arrays import Array, length, random_signs, rms
from sparse_recover.solvers.form import Form, Term
from sparse_recover.solvers.weights import is_soft

# Duals are at their limits from the start, while a first guess is only so wrong.
_FIRST_BIAS = 1.5


def first_penalties(form: Form, x: Sequence[Array]) -> list[float]:
    """For each term, a guess at ‖y‖ / ‖K x‖: the ratio that balances its primal and dual steps."""
    x = [_variation(block) for block in x]
    known = max(map(rms, x))
    noise = [(rms(v) or known or 1.0) * random_signs(v.size) for v in x]
    # The energy that each term sees in a step of typical size and random direction.
    energies = [_energy(term, noise) for term in form.terms]
    rhos = []
    for term, energy in zip(form.terms, energies, strict=True):
        magnitude = typical = math.sqrt(energy / term.size)
        if known and term.function.slope(typical, term.size):
            magnitude = min(max(float(np.abs(term.image(x)).mean()), 1e-3 * typical), typical)
        rhos.append(term.function.slope(magnitude, term.size) / magnitude if magnitude else 0.0)
    # A constraint has no slope of its own: it pushes back as hard as the rest pulls. So does a
    # penalty that leaves many directions free, as far as its slope allows.
    soft = {k for k, term in enumerate(form.terms) if is_soft(term)}
    work = sum(length(c) * length(noise[block]) for block, c in form.linear.items())
    work += sum(rhos[k] * energy for k, energy in enumerate(energies) if k not in soft)
    for k in soft if work else ():
        rhos[k] = min(rhos[k], work / (energies[k] or 1.0))
    work += sum(rhos[k] * energies[k] for k in soft)
    pairs = zip(rhos, energies, strict=True)
    return [_FIRST_BIAS * (rho or (work or 1.0) / (energy or 1.0)) for rho, energy in pairs]


def _variation(x: Array) -> Array:
    """x, less a level so far above its variation that it says nothing of how far x must move."""
    centred = x - x.mean()
    return centred if 1e-11 < rms(centred) / (rms(x) or 1) < 0.1 else x


def _energy(term: Term, noise: Sequence[Array]) -> float:
    total = 0.0
    for block, op in term.maps.items():
        if op.spectrum is not None and op.spectrum.is_complete:
            total += float(op.spectrum.values.mean()) * length(noise[block]) ** 2
        else:
            # A ramp breaks the ties that would hide a short vector of signs from a difference.
            total += length(op.apply(noise[block] * np.linspace(0.9, 1.1, op.shape[1]))) ** 2
    return total
