"""Operators that are known only by their products."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from sparse_recover.arrays import (
    Array,
    gaussian,
    has_imaginary_part,
    inner,
    is_complex,
    is_single,
    length,
    positive_multiple,
    with_precision,
)
from sparse_recover.operators.base import Operator

# Loose enough for operators that compute in single precision, or to a set accuracy.
_ADJOINT_TOLERANCE = 1e-4
_STRUCTURE_TOLERANCE = 1e-13


class Foreign(Operator):
    """Declared types are unreliable, so the operator is probed."""

    def __init__(self, source: Any, name: str) -> None:
        self.source = source
        rows, columns = source.shape
        x = gaussian(columns, complex=False)
        image = np.asarray(source.matvec(x.copy()))
        # A complex dtype does not make an operator complex; nor does a real one make it real.
        self._complex_range = has_imaginary_part(image)
        probe = gaussian(rows, complex=self._complex_range)
        try:
            preimage = np.asarray(source.rmatvec(probe + 0j if is_complex(image) else probe))
        except NotImplementedError as error:
            raise ValueError(f"{name} has no adjoint; give it an rmatvec.") from error
        if not (np.isfinite(image).all() and np.isfinite(preimage).all()):
            raise ValueError(f"{name} returns NaN or infinity for finite input; check its data.")
        self._complex_domain = has_imaginary_part(preimage)
        if not self._complex_range and (self._complex_domain or is_complex(source)):
            # Real input does not show whether the map conjugates, or is a real FFT's inverse.
            turned = np.asarray(source.matvec(1j * x))
            if has_imaginary_part(turned) and not _is_near(turned, 1j * image):
                self._complex_domain = self._complex_range = True
        super().__init__(
            getattr(source, "dims", (columns,)),
            getattr(source, "dimsd", (rows,)),
            complex_output=self._complex_range or self._complex_domain,
            real_input=self._complex_range and not self._complex_domain,
            real_output=self._complex_domain and not self._complex_range,
        )
        self._probe(name)

    def _forward(self, x: Array) -> Array:
        return _call(self.source.matvec, x, self._complex_domain, self._complex_range)

    def _backward(self, y: Array) -> Array:
        return _call(self.source.rmatvec, y, self._complex_range, self._complex_domain)

    def _probe(self, name: str) -> None:
        x = gaussian(self.shape[1], complex=self._complex_domain, seed=1)
        noise = gaussian(self.shape[0], complex=self._complex_range, seed=2)
        image, preimage = self.apply(x), self.apply_adjoint(noise)
        back = self.apply_adjoint(image)
        # Random vectors catch a wrong shape of adjoint; y = A x catches a slightly wrong scale.
        spread = math.hypot(length(image), length(preimage))
        for left, right, scale in (
            (inner(image, noise), inner(x, preimage), 10 * spread),
            (inner(image, image), inner(x, back), inner(image, image)),
        ):
            if not abs(left - right) <= _ADJOINT_TOLERANCE * scale:
                raise ValueError(
                    f"The adjoint of {name} is wrong: ⟨Ax, y⟩ = {left:.6g} but "
                    f"⟨x, Aᴴy⟩ = {right:.6g}. Its rmatvec must be the conjugate transpose of its "
                    "matvec, not its inverse."
                )
        self.column_gain = _multiple(back, x)
        self.row_gain = _multiple(self.apply(preimage), noise)
        if self.clinear and self._complex_domain:
            self.clinear = _is_near(self.apply(1j * x), 1j * image)


def _is_near(a: Array, b: Array) -> bool:
    return length(a - b) <= _ADJOINT_TOLERANCE * length(b)


def _call(
    product: Callable[[Array], Array], x: Array, takes_complex: bool, gives_complex: bool
) -> Array:
    if is_complex(x) and not takes_complex:
        real, imaginary = (_call(product, part, False, gives_complex) for part in (x.real, x.imag))
        return real + 1j * imaginary
    # A copy in double precision, in case the operator writes to its input.
    argument = x.astype(complex if takes_complex else float).reshape(-1)
    y = np.array(product(argument))
    return with_precision(y if gives_complex else y.real, is_single(x))


def _multiple(image: Array, x: Array) -> float | None:
    """c where image = c x to rounding."""
    gain = positive_multiple(image, x, _STRUCTURE_TOLERANCE)
    return 1.0 if gain and abs(gain - 1) <= _STRUCTURE_TOLERANCE else gain
