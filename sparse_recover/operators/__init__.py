"""PyLops operators that know their structure and act on CVXPY expressions."""

from sparse_recover.operators.algebra import Identity
from sparse_recover.operators.back_projection import filtered_back_projection
from sparse_recover.operators.bands import Band
from sparse_recover.operators.base import Operator
from sparse_recover.operators.blur import Blur
from sparse_recover.operators.coil_maps import estimate_coil_maps, whiten_coils
from sparse_recover.operators.curvelet import Curvelet
from sparse_recover.operators.fourier import Cosine, Fourier
from sparse_recover.operators.gradient import Gradient
from sparse_recover.operators.lowering import TooLargeError
from sparse_recover.operators.multi_coil import MultiCoil
from sparse_recover.operators.nonuniform import NonuniformFourier
from sparse_recover.operators.norms import column_norms
from sparse_recover.operators.pointwise import Diagonal, Mask
from sparse_recover.operators.radon import Radon
from sparse_recover.operators.wavelet import Wavelet
from sparse_recover.operators.wrap import blockwise, dictionary, operator, stack

__all__ = [
    "Band",
    "Blur",
    "Cosine",
    "Curvelet",
    "Diagonal",
    "Fourier",
    "Gradient",
    "Identity",
    "Mask",
    "MultiCoil",
    "NonuniformFourier",
    "Operator",
    "Radon",
    "TooLargeError",
    "Wavelet",
    "blockwise",
    "column_norms",
    "dictionary",
    "estimate_coil_maps",
    "filtered_back_projection",
    "operator",
    "stack",
    "whiten_coils",
]
