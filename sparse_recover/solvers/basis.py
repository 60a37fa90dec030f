"""Coordinates in which a spectrum is diagonal."""

import numpy as np
import scipy.fft

from sparse_recover.arrays import Array
from sparse_recover.operators.fourier import fft_options
from sparse_recover.operators.spectrum import Spectrum
from sparse_recover.solvers.form import Unknown


class Basis:
    """The change of coordinates that diagonalises `spectrum`, on flat values of `unknown`.

    Where the spectrum is complete it keeps lengths, once each coefficient is counted
    `multiplicity` times: a real unknown has only half of its Fourier coefficients stored.
    """

    def __init__(self, spectrum: Spectrum, unknown: Unknown) -> None:
        self.spectrum, self.unknown = spectrum, unknown
        self._rotation = spectrum.rotation
        size = unknown.size if self._rotation is None else self._rotation.shape[0]
        self._shape = (size,) if spectrum.basis == "identity" else spectrum.values.shape
        self._halved = spectrum.basis == "fft" and not unknown.is_complex
        self.dtype = complex if unknown.is_complex or self._halved else float
        counts = np.ones(self._shape, np.uint8)
        if self._halved:
            counts[..., 1 : (self._shape[-1] + 1) // 2] = 2
        self.multiplicity = self._stored(counts)

    def diagonal(self, spectrum: Spectrum) -> Array:
        """The value of `spectrum`, which is scalar or shares this basis, at each coefficient."""
        return self._stored(spectrum.shaped(self._shape))

    def _stored(self, values: Array) -> Array:
        kept = values[..., : self._shape[-1] // 2 + 1] if self._halved else values
        return np.ascontiguousarray(kept).reshape(-1)

    def forward(self, x: Array) -> Array:
        """The coefficients of `x`, in a fresh array."""
        rotated = self.unknown.cast(x if self._rotation is None else self._rotation.apply(x))
        if self.spectrum.basis == "identity":
            return rotated.copy()
        transform = _TRANSFORMS[self.spectrum.basis, self._halved][0]
        return transform(rotated.reshape(self._shape), **fft_options(x)).reshape(-1)

    def inverse(self, coefficients: Array) -> Array:
        """The shortest unknown with these coefficients, which may be overwritten or returned."""
        x = coefficients
        if self.spectrum.basis != "identity":
            transform = _TRANSFORMS[self.spectrum.basis, self._halved][1]
            stored = x.reshape(*self._shape[:-1], -1)
            x = transform(stored, s=self._shape, overwrite_x=True, **fft_options(x)).reshape(-1)
        return self.unknown.cast(x if self._rotation is None else self._rotation.apply_adjoint(x))


_TRANSFORMS = {
    ("fft", False): (scipy.fft.fftn, scipy.fft.ifftn),
    ("fft", True): (scipy.fft.rfftn, scipy.fft.irfftn),
    ("dct", False): (scipy.fft.dctn, scipy.fft.idctn),
}
