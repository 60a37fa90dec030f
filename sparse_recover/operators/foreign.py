"""Operators that are known only by their products."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from sparse_recover.arrays import (
    Array,
    gaussian,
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
        try:
            image = np.asarray(source.matvec(gaussian(columns, complex=False)))
            preimage = np.asarray(source.rmatvec(gaussian(rows, complex=is_complex(image))))
        except NotImplementedError as error:
            raise ValueError(f"{name} has no adjoint; give it an rmatvec.") from error
        if not (np.isfinite(image).all() and np.isfinite(preimage).all()):
            raise ValueError(f"{name} returns NaN or infinity for finite input; check its data.")
        # A complex dtype does not make an operator complex; nor does a real one make it real.
        self._complex_range = is_complex(image) and bool(image.imag.any())
        self._complex_domain = is_complex(preimage) and bool(preimage.imag.any())
        if self._complex_range and not self._complex_domain:
            real_input, real_output = True, False
        elif self._complex_domain and not is_complex(image):
            real_input, real_output = False, True
        else:
            real_input = real_output = False
            self._complex_domain = self._complex_range = self._complex_range or _conjugates(source)
        super().__init__(
            getattr(source, "dims", (columns,)),
            getattr(source, "dimsd", (rows,)),
            complex_output=self._complex_range or self._complex_domain,
            real_input=real_input,
            real_output=real_output,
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
            self.clinear = length(self.apply(1j * x) - 1j * image) <= 1e-4 * length(image)


def _conjugates(source: Any) -> bool:
    """Real probes cannot tell a conjugate from the identity, so its declaration counts."""
    if getattr(source, "clinear", True) or np.dtype(source.dtype).kind != "c":
        return False
    return bool(source.matvec(gaussian(source.shape[1], complex=True)).imag.any())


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
