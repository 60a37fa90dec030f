"""Libraries of orthonormal bases, named or listed, behind one interface."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pywt

from sparse_recover.arrays import Array, with_precision
from sparse_recover.checks import as_array, as_choice, as_count, as_shaped
from sparse_recover.estimators.adaptive.cosine_packets import search_cosine_packets
from sparse_recover.estimators.adaptive.segments import SHORTEST
from sparse_recover.estimators.adaptive.trees import capped_energies
from sparse_recover.estimators.adaptive.wavelet_packets import search_wavelet_packets
from sparse_recover.estimators.frames import Frame
from sparse_recover.operators.base import Operator
from sparse_recover.operators.wavelet import orthogonal_filters

_NAMES = ("wavelet-packets", "cosine-packets")

Search = Callable[[float], tuple[Operator, float]]


@dataclass(frozen=True)
class Library:
    """The bases in which one signal may be written.

    Attributes:
        searches: for each part of the library, a function from a cap to its best basis and
            that basis's Σ min(|c|², cap).
        atoms: about how many distinct vectors the bases hold.
    """

    searches: list[Search]
    atoms: int

    def best(self, cap: float) -> tuple[Operator, float]:
        return min((search(cap) for search in self.searches), key=lambda found: found[1])


def as_signal(value: Any, name: str) -> Array:
    """`value` in double precision, which costs need to be told apart, without sides of one."""
    return np.atleast_1d(with_precision(as_array(value, name), single=False).squeeze())


def open_library(library: Any, y: Array, name: str, wavelet: Any, levels: Any) -> Library:
    """The library that a name, or a list of names and bases, stands for; `name` is `y`'s."""
    members = [library] if isinstance(library, str) else library
    if not isinstance(members, list | tuple) or not members:
        raise ValueError(
            f"library must be {_NAMES[0]!r}, {_NAMES[1]!r} or a list of orthonormal bases, "
            f"such as [Wavelet(n, 'haar'), Fourier(n)]; got {library!r}."
        )
    searches: list[Search] = []
    atoms = 0
    for index, member in enumerate(members):
        if not isinstance(member, str):
            basis = _as_basis(member, f"library[{index}]")
            # A matrix takes an image flat.
            signal = y.ravel() if len(basis.dims) == 1 else y
            shaped = as_shaped(signal, name, basis.dims, f"the input of library[{index}]")
            searches.append(partial(_price, basis, basis @ shaped))
            atoms += y.size
        elif as_choice(member, "library", _NAMES) == "wavelet-packets":
            filters = orthogonal_filters(wavelet)
            usual = max(1, pywt.dwt_max_level(min(y.shape), filters.shape[1]))
            depth = _depth(levels, usual, min(y.shape).bit_length() - 1)
            searches.append(partial(search_wavelet_packets, y, filters=filters, levels=depth))
            atoms += y.size * (depth + 1)
        else:
            require_one_dimension(y, name, "Cosine packets")
            deepest = segment_depth(y.size)
            depth = _depth(levels, max(deepest - 1, 0), deepest)
            searches.append(partial(search_cosine_packets, y, levels=depth))
            atoms += y.size * (depth + 1)
    return Library(searches, atoms)


def segment_depth(size: int) -> int:
    """How often `size` samples can be halved into segments with smooth windows."""
    return max((size // SHORTEST).bit_length() - 1, 0)


def require_one_dimension(y: Array, name: str, system: str) -> None:
    if y.ndim > 1:
        raise ValueError(
            f"{system} are for signals, but {name} has shape {y.shape}. "
            "Pass one channel at a time, or use 'wavelet-packets' for an image."
        )


def _depth(levels: Any, usual: int, deepest: int) -> int:
    if levels is None:
        return min(usual, deepest)
    if (depth := as_count(levels, "levels", least=0)) > deepest:
        raise ValueError(f"levels is {depth}, but this shape allows at most {deepest}.")
    return depth


def _as_basis(member: Any, name: str) -> Operator:
    message = (
        f"{name} must be an orthonormal basis: square, with B.H @ B = I. "
        "Use Wavelet (decimated), Cosine, Fourier or an orthogonal matrix."
    )
    try:
        frame = Frame(member)
    except ValueError as error:
        raise ValueError(message) from error
    if not (frame.is_basis and math.isclose(frame.gain, 1, rel_tol=1e-5)):
        raise ValueError(message)
    return frame.operator


def _price(basis: Operator, coefficients: Array, cap: float) -> tuple[Operator, float]:
    return basis, float(capped_energies(coefficients.reshape(1, -1), cap)[0])
