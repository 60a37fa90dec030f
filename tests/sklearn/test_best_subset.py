import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

from sparse_recover.sklearn import BestSubset
from tests.solvers.subset.cases import correlated, least_errors


@pytest.mark.parametrize("estimator", [BestSubset(), BestSubset(2, fit_intercept=False)], ids=str)
def test_scikit_learns_checks(estimator):
    check_estimator(estimator, on_skip=None)


def test_the_intercept_and_kept_features_are_not_counted():
    X, y, _ = correlated(40, 7, 4)
    X, y = X + 100 * np.arange(7), y + 50
    model = BestSubset(2, keep=[6]).fit(X, y)
    expected = least_errors(np.column_stack([X, np.ones(40)]), y, keep=[6, 7])[2]
    assert np.sum((model.predict(X) - y) ** 2) == pytest.approx(expected)
    assert (model.support_.sum(), model.status_, model.gap_) == (3, "optimal", 0)


def test_the_default_criterion_and_a_grid_search_find_the_true_features():
    X, y, truth = correlated(100, 12, 3)
    assert np.array_equal(BestSubset().fit(X, y + 5).support_, truth != 0)
    search = GridSearchCV(BestSubset(), {"k": [1, 2, 3, 12]}).fit(X, y)
    assert search.best_params_ == {"k": 3}


def test_the_published_prostate_subset(data_folder):
    table = pd.read_csv(data_folder / "prostate.csv")
    X, y, train = table.iloc[:, :8], table["lpsa"], table["train"].astype(bool)
    X = (X - X.mean()) / X.std()
    model = BestSubset(2).fit(X[train], y[train])
    assert list(model.feature_names_in_[model.support_]) == ["lcavol", "lweight"]
    assert [model.intercept_, *model.coef_[:2]] == pytest.approx([2.477, 0.740, 0.316], abs=5e-4)
    assert np.mean((model.predict(X) - y)[~train] ** 2) == pytest.approx(0.492, abs=5e-4)


def test_noise_levels_weight_the_intercept_too():
    rng = np.random.default_rng(0)
    X, sigma = rng.standard_normal((60, 12)), np.r_[np.inf, np.full(9, 100), np.full(50, 0.3)]
    y = 5 + X[:, :3] @ [3, -2, 1] + np.minimum(sigma, 1000) * rng.standard_normal(60)
    fitted = BestSubset(3, sigma=sigma).fit(X, y)
    expected = np.linalg.lstsq(np.c_[X[:, :3], np.ones(60)] / sigma[:, None], y / sigma)[0]
    np.testing.assert_allclose([*fitted.coef_[:3], fitted.intercept_], expected)


def test_the_intercept_costs_the_noise_level_a_degree_of_freedom():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((12, 5)), 3 + rng.standard_normal(12)
    (error,) = np.linalg.lstsq(np.column_stack([X, np.ones(12)]), y)[1]
    assert BestSubset().fit(X, y).sigma_ == pytest.approx(np.sqrt(error / 6))
