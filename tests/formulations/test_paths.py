import numpy as np
import pytest
import scipy.sparse.linalg
import sklearn.linear_model

import sparse_recover as sr
from tests.dense import random_array

A, y = random_array((20, 30)), random_array(20, seed=1)
OPERATOR = scipy.sparse.linalg.aslinearoperator(A)


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (y, {}),
        (y, {"nonneg": True}),
        (y, {"weights": np.arange(30) / 10}),
        (random_array(20, True), {}),
        (random_array(20, True), {"real": True}),
    ],
)
def test_lam_max_is_where_the_answer_becomes_zero(data, options):
    top = sr.lam_max(A, data, **options)
    above, below = (
        sr.lasso(A, data, top * k, tol=1e-9, **options).x * options.get("weights", 1)
        for k in (1.01, 0.99)
    )
    assert not above.any()
    assert below.any()


@pytest.mark.parametrize("operator", [A, OPERATOR], ids=["matrix", "operator"])
def test_lasso_path_agrees_with_scikit_learn(operator):
    path = sr.lasso_path(operator, y, count=6, ratio=0.05, tol=1e-9)
    alphas, expected, _ = sklearn.linear_model.lasso_path(A, y, alphas=path.values / 20, tol=1e-12)
    assert alphas[0] == pytest.approx(abs(A.T @ y).max() / 20)
    assert path.statuses == ("optimal",) * 6
    np.testing.assert_allclose(path.x, expected.T, atol=1e-4)


@pytest.mark.parametrize("operator", [A, OPERATOR], ids=["matrix", "operator"])
def test_dantzig_path_keeps_the_order_given(operator):
    norms, bounds = np.linalg.norm(A, axis=0), [0.5, 2, 1]
    path = sr.dantzig_path(operator, y, bounds, weights=norms, shape=(5, 6))
    assert path.x.shape == (3, 5, 6)
    expected = [sr.dantzig(A, y, bound=bound * norms, solver="ECOS").value for bound in bounds]
    np.testing.assert_allclose(abs(path.x).sum(axis=(1, 2)), expected, rtol=1e-3)


def test_a_path_marks_bounds_that_cannot_be_met():
    with pytest.warns(sr.NotOptimalWarning):
        path = sr.dantzig_path(np.eye(2), [3, -1], [2, 0.5], nonneg=True)
    assert path.statuses == ("optimal", "infeasible")
    np.testing.assert_allclose(path.x, [[1, 0], [np.nan, np.nan]])


def test_a_path_stops_at_the_time_limit():
    with pytest.warns(sr.NotOptimalWarning, match="time limit"):
        path = sr.lasso_path(OPERATOR, y, time_limit=0)
    assert np.isnan(path.x[1:]).all()


def test_published_order_of_entry_on_the_diabetes_data(data_folder):
    data = np.load(data_folder / "diabetes64.npz")
    active = sr.lasso_path(data["X10"], data["y"] - data["y"].mean(), count=600).x[1:] != 0
    assert (np.argsort(active.argmax(axis=0)) + 1).tolist() == [3, 9, 4, 7, 2, 10, 5, 8, 6, 1]
    assert np.diff(active[:, 6].astype(int)).tolist().count(-1) == 1
    assert active[-1].all()
