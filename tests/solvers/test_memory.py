import gc
import tracemalloc
import weakref

import numpy as np
import pytest
from scipy.sparse.linalg import LinearOperator

import sparse_recover as sr
from sparse_recover.operators.wavelet_samples import fused
from sparse_recover.solvers.structure import exact_spectrum
from tests.dense import random_array


@pytest.mark.parametrize("shape", [(384, 384), (48, 48, 48)])
def test_tv_from_fourier_samples_stays_within_25_copies(shape):
    grid = np.ogrid[tuple(slice(-1, 1, side * 1j) for side in shape)]
    A = sr.Fourier(shape, sr.variable_density_mask(shape, 0.2))
    y = A @ ((sum(a * a for a in grid) < 0.6) + 0.02 * random_array(shape))
    # Compiling allocates too.
    sr.tv_recover(A, y, lam=0.01, real=True)
    tracemalloc.start()
    result = sr.tv_recover(A, y, lam=0.01, real=True)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert result.status == "optimal"
    assert peak <= 25 * result.x.nbytes


@pytest.mark.parametrize("gain", [None, 1, 3])
def test_an_operator_with_orthonormal_rows_is_freed_without_a_collection(gain):
    F = sr.Fourier(32, sr.uniform_mask(32, 0.5))
    if gain is None:
        A = fused(F @ sr.Wavelet(32).H)
    else:
        A = sr.operator(gain * LinearOperator(F.shape, F.matvec, F.rmatvec, dtype=complex))
    assert exact_spectrum(A).rotation is not None
    gc.disable()
    try:
        kept = weakref.ref(A)
        del A
        assert kept() is None
    finally:
        gc.enable()
