import numpy as np
import pandas as pd
import pytest

from sparse_recover.solvers.subset import SubsetProblem, branch_and_bound
from tests.dense import read_only
from tests.solvers.subset.cases import last

A = np.array([[3, 0, 1, 2], [1, 4, 1, 0], [0, 1, 5, 2], [2, 2, 0, 1], [1, 0, 0, 3]], float)
Y = np.array([4, 1, 7, 2, 5], float)


@pytest.mark.parametrize(
    "form",
    [np.ndarray.tolist, pd.DataFrame, np.asfortranarray, read_only]
    + [lambda array, dtype=dtype: array.astype(dtype) for dtype in ("u1", ">f8", "f4")],
)
def test_the_form_of_the_input_does_not_matter(form):
    expected = last(branch_and_bound(SubsetProblem.of(A, Y, k=2))).x
    found = last(branch_and_bound(SubsetProblem.of(form(A), form(Y[:, None]), k=2))).x
    np.testing.assert_allclose(found, expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": -1}, "k must be"),
        ({"k": 1.5}, "k must be an integer"),
        ({"lam": -1}, "lam must be"),
        ({"keep": [4]}, "keep must hold column indices below 4"),
        ({"keep": [0.5]}, "keep must hold"),
        ({"keep": [True, False]}, "keep must hold"),
        ({"nonneg": [True, False]}, "nonneg has shape"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        SubsetProblem.of(A, Y, **options)
