"""Run from beside an installed copy of the package: recover the phantom from radial lines."""

from pathlib import Path

import numpy as np

import sparse_recover as sr

assert Path(sr.__file__).parent.parent == Path(__file__).resolve().parent, sr.__file__
truth = sr.shepp_logan(64)
A = sr.Fourier(truth.shape, sr.radial_mask(truth.shape, lines=20))
result = sr.tv_recover(A, A @ truth, epsilon=0, real=True)
assert result.status == "optimal", result
assert np.allclose(result.x, truth, atol=0.01)
print(result)
