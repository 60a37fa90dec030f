"""Coils mixed so that their maps are orthogonal, which brings A Aᴴ close to diagonal."""

import copy
from typing import NamedTuple

import numpy as np
import scipy.ndimage

from sparse_recover.arrays import Array, BothPrecisions, is_single, with_precision
from sparse_recover.operators.algebra import OnReal, factors_of, product
from sparse_recover.operators.base import Operator
from sparse_recover.operators.fourier import Fourier
from sparse_recover.operators.multi_coil import MultiCoil
from sparse_recover.threads import serial_blas

_MOST_PIXELS = 5000
_MARGIN, _LEAST_SHARE = 1.15, 0.05


class VirtualCoils(NamedTuple):
    """`operator` is the given one followed by `mix`.

    Attributes:
        mixing: a unitary matrix, with a row for each virtual coil.
        shares: for each output, the share of ‖A‖² that is about enough to bound A Aᴴ there.
    """

    operator: Operator
    mixing: Array
    shares: Array

    def mix(self, samples: Array) -> Array:
        return _mixed(self.mixing, samples).reshape(-1)

    def unmix(self, samples: Array) -> Array:
        return _mixed(self.mixing.conj().T, samples).reshape(-1)


def virtual_coils(op: Operator) -> VirtualCoils | None:
    """None unless `op` ends with undersampling by several coils, on a grid."""
    last, *rest = factors_of(op)
    coils = last.inner if isinstance(last, OnReal) else last
    if not (isinstance(coils, MultiCoil) and isinstance(fourier := coils.encoding, Fourier)):
        return None
    maps = coils.maps.reshape(len(coils.maps), -1)
    if fourier.mask is None or len(maps) == 1:
        return None
    # An odd stride, so that the pixels do not fall into a few columns.
    pixels = with_precision(maps[:, :: maps.shape[1] // _MOST_PIXELS | 1], False) / coils.norm
    with serial_blas():
        energies, vectors = np.linalg.eigh(pixels @ pixels.conj().T / pixels.shape[1])
    virtual, mixing = copy.copy(coils), vectors.conj().T
    virtual.flat_maps = _MixedMaps(mixing, maps)
    factors = virtual if last is coils else virtual.on_real(), *rest
    return VirtualCoils(product(*factors), mixing, _shares(energies, fourier.mask))


def _shares(energies: Array, mask: Array) -> Array:
    """A sample's row of A Aᴴ holds its coil's energy; smooth maps put the rest on its neighbours.

    The diagonal that fits such rows best (Ong, Uecker and Lustig, 2020) is not above A Aᴴ. Its
    square root nearly is.
    """
    around = scipy.ndimage.uniform_filter(mask.astype(np.float32), 3, mode="wrap")[mask]
    neighbours = (3**mask.ndim * around - 1) / (3**mask.ndim - 1)
    own = energies.astype(np.float32)[:, None]
    shares = _MARGIN * np.sqrt(np.abs(own + (1 - own) * neighbours))
    return shares.clip(_LEAST_SHARE, 1, out=shares).reshape(-1)


class _MixedMaps(BothPrecisions):
    """Mixed in each precision anew, so that double precision is exact for single maps too."""

    def __init__(self, mixing: Array, maps: Array) -> None:
        self._mixing, self._original, self._copies = mixing, maps, {}

    def like(self, other: Array) -> Array:
        if (single := is_single(other)) not in self._copies:
            self._copies[single] = _mixed(self._mixing, with_precision(self._original, single))
        return self._copies[single]


def _mixed(mixing: Array, rows: Array) -> Array:
    with serial_blas():
        return with_precision(mixing, is_single(rows)) @ rows.reshape(len(mixing), -1)
