"""Coordinates in which a spectrum is diagonal."""

import math

import numpy as np
import scipy.fft

from sparse_recover.arrays import Array
from sparse_recover.operators.fourier import fft_options
from sparse_recover.operators.spectrum import Spectrum
from sparse_recover.solvers.form import Unknown


class Basis:
    """The change of coordinates that diagonalises `spectrum`, on flat values of `unknown`.

    It keeps lengths, once each coefficient is counted `multiplicity` times: a real unknown has
    only half of its Fourier coefficients stored. Where the spectrum's rotation does not span the
    space, the part of the unknown outside it follows the coefficients.
    """

    def __init__(self, spectrum: Spectrum, unknown: Unknown) -> None:
        self.spectrum = spectrum
        self.unknown = unknown
        self._rotation = spectrum.rotation
        self._inside = unknown.size if self._rotation is None else self._rotation.shape[0]
        self._shape = (self._inside,) if spectrum.basis == "identity" else spectrum.values.shape
        self._halved = spectrum.basis == "fft" and not unknown.is_complex
        self._outside = 0 if spectrum.is_complete else unknown.size
        counts = np.ones(self._shape)
        if self._halved:
            counts[..., 1 : (self._shape[-1] + 1) // 2] = 2
        self.multiplicity = self._lay_out(counts, outside=1.0)
        self._stored = self.multiplicity.size - self._outside

    def diagonal(self, spectrum: Spectrum) -> Array:
        """The value of `spectrum`, which is scalar or shares this basis, at each coefficient."""
        outside = float(spectrum.values) if spectrum.is_scalar else 0.0
        return self._lay_out(spectrum.shaped(self._shape), outside)

    def _lay_out(self, values: Array, outside: float) -> Array:
        stored = values[..., : self._shape[-1] // 2 + 1] if self._halved else values
        return np.concatenate([stored.reshape(-1), np.full(self._outside, outside)])

    def forward(self, x: Array) -> Array:
        """The coefficients of `x`, in a fresh array."""
        inside = x if self._rotation is None else self._rotation.apply(x)
        if self.spectrum.basis == "identity":
            coefficients = self.unknown.cast(inside).copy()
        else:
            transform = _TRANSFORMS[self.spectrum.basis, self._halved][0]
            coefficients = transform(inside.reshape(self._shape), **fft_options(x)).reshape(-1)
        if not self._outside:
            return coefficients
        return np.concatenate([coefficients, x - self._rotate_back(inside)])

    def inverse(self, coefficients: Array) -> Array:
        """The unknown with these coefficients, which may be overwritten or returned."""
        x = coefficients[: self._stored]
        if self.spectrum.basis != "identity":
            transform = _TRANSFORMS[self.spectrum.basis, self._halved][1]
            stored = x.reshape(*self._shape[:-1], -1)
            x = transform(stored, s=self._shape, overwrite_x=True, **fft_options(x)).reshape(-1)
        x = self._rotate_back(x)
        return x + self.unknown.cast(coefficients[self._stored :]) if self._outside else x

    def _rotate_back(self, inside: Array) -> Array:
        rotated = inside if self._rotation is None else self._rotation.apply_adjoint(inside)
        return self.unknown.cast(rotated)

    def length(self, coefficients: Array, weights: Array | float = 1.0) -> float:
        """√(xᴴ M x), where M has the diagonal `weights`."""
        squares = np.square(np.abs(coefficients), dtype=float)
        return math.sqrt(np.sum(self.multiplicity * weights * squares))


_TRANSFORMS = {
    ("fft", False): (scipy.fft.fftn, scipy.fft.ifftn),
    ("fft", True): (scipy.fft.rfftn, scipy.fft.irfftn),
    ("dct", False): (scipy.fft.dctn, scipy.fft.idctn),
}
