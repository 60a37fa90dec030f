import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.linear_model import Lasso, LinearRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from sparse_recover.sklearn import DantzigSelector, DantzigSelectorCV


def regression(rows=60, columns=25):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, columns)) + rng.uniform(-3, 3, columns)
    return X, X[:, :3] @ [3, -2, 1.5] + 7 + 0.2 * rng.standard_normal(rows)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", [DantzigSelector(), DantzigSelectorCV(cv=3)], ids=str)
def test_passes_scikit_learns_checks(estimator):
    check_estimator(estimator)


def test_equals_the_lasso_on_orthogonal_features():
    X, y = regression()
    X = np.linalg.qr(X - X.mean(axis=0))[0] * np.sqrt(len(y)) + 2
    ours, lasso = DantzigSelector(0.3).fit(X, y), Lasso(0.3, tol=1e-12).fit(X, y)
    np.testing.assert_allclose(ours.coef_, lasso.coef_, atol=1e-9)
    assert ours.intercept_ == pytest.approx(lasso.intercept_)


@pytest.mark.parametrize(
    "estimator",
    [DantzigSelector(0.1), DantzigSelector(), DantzigSelector(sigma="auto"), DantzigSelectorCV()],
    ids=str,
)
def test_units_of_the_features_and_constant_ones_change_nothing(estimator):
    X, y = regression()
    X[:, -1] = 0.1
    scales = np.geomspace(1e-9, 1e9, X.shape[1])
    expected = estimator.fit(X, y).coef_
    np.testing.assert_allclose(expected[:3], [3, -2, 1.5], atol=0.2)
    np.testing.assert_allclose(estimator.fit(X * scales, y).coef_ * scales, expected, atol=1e-8)
    assert estimator.coef_[-1] == 0


def test_refit_is_least_squares_on_the_true_features():
    X, y = regression(50, 200)
    ours = DantzigSelector(sigma=0.2, refit=True).fit(X, y)
    exact = LinearRegression().fit(X[:, :3], y)
    np.testing.assert_allclose(ours.predict(X), exact.predict(X[:, :3]))
    np.testing.assert_allclose(ours.bound_, 0.2 * np.sqrt(2 * np.log(200) / 50))


@pytest.mark.parametrize("refit", [False, True])
def test_cross_validation_agrees_with_a_grid_search(refit):
    X, y = regression()
    alphas, groups = [1, 0.3, 0.1, 0.03, 0.01], np.arange(60) // 6
    grid = GridSearchCV(
        DantzigSelector(refit=refit),
        {"alpha": alphas},
        cv=GroupKFold(3),
        scoring="neg_mean_squared_error",
    ).fit(X, y, groups=groups)
    ours = DantzigSelectorCV(alphas=alphas[::-1], cv=GroupKFold(3), refit=refit).fit(X, y, groups)
    np.testing.assert_allclose(ours.mse_path_.mean(axis=1), -grid.cv_results_["mean_test_score"])
    np.testing.assert_allclose(ours.coef_, grid.best_estimator_.coef_)


def test_works_in_a_pipeline_and_keeps_feature_names():
    X, y = regression()
    frame = pd.DataFrame(X).add_prefix("f")
    scaler = StandardScaler().set_output(transform="pandas")
    model = make_pipeline(scaler, DantzigSelectorCV(cv=KFold(4), standardize=False)).fit(frame, y)
    assert model.score(frame, y) > 0.99
    assert model[-1].feature_names_in_[abs(model[-1].coef_) > 0.5].tolist() == ["f0", "f1", "f2"]


@pytest.mark.parametrize("fit_intercept", [False, True])
def test_sparse_features_give_the_dense_answer(fit_intercept):
    X, y = regression()
    X[X < 0] = 0
    estimator = DantzigSelectorCV(cv=3, fit_intercept=fit_intercept)
    expected = estimator.fit(X, y).coef_
    np.testing.assert_allclose(estimator.fit(scipy.sparse.coo_matrix(X), y).coef_, expected)


def test_positive_coefficients():
    X, y = regression()
    y = y + 2 * X[:, 1]
    coefficients = DantzigSelectorCV(positive=True).fit(X, y).coef_
    assert coefficients.min() == 0
    np.testing.assert_allclose(coefficients[:3], [3, 0, 1.5], atol=0.2)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (DantzigSelector(-1), "alpha must be"),
        (DantzigSelector(1, sigma=1), "only one"),
        (DantzigSelector(sigma=np.ones(60)), "one number"),
        (DantzigSelectorCV(alphas=[1, -1]), "each of alphas"),
    ],
)
def test_bad_parameters_are_named(estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(*regression())


def test_an_integer_counts_the_alphas():
    X = np.random.default_rng(0).standard_normal((40, 6))
    fitted = DantzigSelectorCV(alphas=12, cv=3).fit(X, X[:, 0])
    assert fitted.alphas_.size == 12
    assert fitted.score(X, X[:, 0]) > 0.99
