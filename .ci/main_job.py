"""Run on an installed wheel with no extras: recover the phantom, and reach each dependency."""

import sys
from pathlib import Path

import numpy as np

import sparse_recover as sr

assert Path(sr.__file__).is_relative_to(sys.prefix), sr.__file__
truth = sr.shepp_logan(64)
A = sr.Fourier(truth.shape, sr.radial_mask(truth.shape, lines=20))
result = sr.tv_recover(A, A @ truth, epsilon=0, real=True)
assert result.status == "optimal", result
assert np.allclose(result.x, truth, atol=0.01)
for transform in (sr.Wavelet(truth.shape), sr.Curvelet(truth.shape)):
    assert np.allclose(transform.H @ (transform @ truth), truth)
for solver in ("SCS", "ECOS"):
    assert np.allclose(sr.basis_pursuit([[1, 2]], [4], solver=solver).x, [0, 2])
print(result)
