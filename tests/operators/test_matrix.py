import numpy as np
import pytest

import sparse_recover as sr
from tests.dense import random_array


@pytest.mark.parametrize("complex", [False, True])
@pytest.mark.parametrize("order", ["C", "F"])
def test_large_matrix_times_a_sparse_vector(order, complex):
    matrix, x = np.array(random_array((600, 2000)), order=order), random_array(2000, complex)
    x[5:-5] = 0
    np.testing.assert_allclose(sr.operator(matrix) @ x, matrix @ x, atol=1e-13)
