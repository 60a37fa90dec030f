import numpy as np
import pylops
import pytest

import sparse_recover as sr
from tests.dense import random_array


@pytest.mark.parametrize("complex", [False, True])
@pytest.mark.parametrize("order", ["C", "F"])
def test_large_matrix_times_a_sparse_vector(order, complex):
    matrix, x = np.array(random_array((600, 2000)), order=order), random_array(2000, complex)
    x[5:-5] = 0
    np.testing.assert_allclose(sr.operator(matrix) @ x, matrix @ x, atol=1e-13)


def test_a_product_of_single_matrices_is_formed_in_double():
    a, b = (random_array(shape).astype(np.float32) for shape in ((20, 30), (30, 40)))
    x = 1.0 * (np.arange(40) < 3)
    result = sr.basis_pursuit(sr.operator(a) @ sr.operator(b), a.astype(float) @ b @ x)
    np.testing.assert_array_equal(result.x != 0, x != 0)


def test_the_transpose_of_a_complex_matrix_is_still_a_matrix():
    M = random_array((4, 6), complex=True)
    np.testing.assert_array_equal(sr.operator(M).T.sparse_matrix().toarray(), M.T)


@pytest.mark.parametrize("is_hidden", [False, True])
def test_a_few_unlike_columns_keep_their_norms(is_hidden):
    weights = np.append([3, 0.01], np.ones(16382))
    A = sr.Fourier(16384, sr.uniform_mask(16384, 0.25)) @ sr.Diagonal(weights)
    norms = sr.column_norms(
        pylops.FunctionOperator(A.matvec, A.rmatvec, *A.shape) if is_hidden else A
    )
    np.testing.assert_allclose(norms[:100], weights[:100] / 2, rtol=0.15)
