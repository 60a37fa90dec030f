"""The Dantzig selector as scikit-learn regressors."""

import warnings
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.model_selection import check_cv

from sparse_recover.arrays import Array
from sparse_recover.checks import as_array, as_count, as_number
from sparse_recover.formulations import dantzig, lam_max
from sparse_recover.formulations.arguments import is_per_measurement
from sparse_recover.formulations.cross_validation import FOLDS, cross_validate, filled_share, folds
from sparse_recover.formulations.refit import refit_rows
from sparse_recover.modeling import NotOptimalWarning, Result
from sparse_recover.sklearn.base import LinearEstimator
from sparse_recover.solvers.explicit import dantzig_path


class DantzigSelector(LinearEstimator):
    """Minimise ‖w‖₁ subject to |Xᵀ(y − Xw)| / n_samples ≤ alpha.

    Args:
        alpha: the bound, on the scale of scikit-learn's `Lasso`. If None, it follows from `sigma`
            or is chosen, as in `sparse_recover.dantzig`.
        sigma: the noise's standard deviation, or "auto", in place of `alpha`.
        refit: finish with least squares on the selected features.
        fit_intercept: centre X and y first.
        standardize: scale each feature to a mean square of one first. `coef_` is still for the
            features as given.
        positive: keep the coefficients non-negative.

    Attributes:
        coef_, intercept_: the linear model.
        bound_: the bound on each feature's correlation, on the scale of `alpha`.
    """

    def __init__(
        self,
        alpha: float | None = None,
        *,
        sigma: float | str | None = None,
        refit: bool = False,
        fit_intercept: bool = True,
        standardize: bool = True,
        positive: bool = False,
    ) -> None:
        self.alpha = alpha
        self.sigma = sigma
        self.refit = refit
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.positive = positive

    def _coefficients(self, X: Any, y: Array) -> Array:
        if self.alpha is not None and self.sigma is not None:
            raise ValueError("alpha and sigma each set the bound; pass only one of them.")
        if is_per_measurement(self.sigma):
            raise ValueError('sigma must be one number, "auto" or None.')
        bound = None if self.alpha is None else len(y) * as_number(self.alpha, "alpha")
        result = dantzig(
            X, y, bound=bound, sigma=self.sigma, refit=self.refit, nonneg=self.positive
        )
        self.bound_ = np.full(X.shape[1], result.chosen.get("bound", bound)) / len(y)
        return _solution(result)


class DantzigSelectorCV(LinearEstimator):
    """`DantzigSelector` with the `alpha` that predicts best under cross-validation.

    Args:
        alphas: the candidates, or an integer for that many over three decades, as in `LassoCV`.
            By default ten a decade, from the least that selects nothing until the error has
            clearly risen again.
        cv: a number of folds, a splitter or a list of splits. By default ten shuffled folds, the
            same on every fit. Each fold is centred and scaled on its own.

    Attributes:
        alpha_: the best candidate.
        alphas_: the candidates, decreasing.
        mse_path_: the mean squared error of each candidate (row) on each fold (column).
    """

    def __init__(
        self,
        *,
        alphas: Any = None,
        cv: Any = None,
        refit: bool = False,
        fit_intercept: bool = True,
        standardize: bool = True,
        positive: bool = False,
    ) -> None:
        self.alphas = alphas
        self.cv = cv
        self.refit = refit
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.positive = positive

    def fit(self, X: Any, y: Any, groups: Any = None, executor: Any = None) -> Self:
        """`groups` goes to the splitter. The folds run on `executor`, as in `solve_many`."""
        X, y = self._validated(X, y)
        splits, design = self._splits(X, y, groups), self._design(X, y)
        candidates: float | Array
        if self.alphas is None or isinstance(self.alphas, Integral):
            candidates = lam_max(design.X, design.y) / len(y)
            if self.alphas is not None:
                candidates *= np.geomspace(1, 1e-3, as_count(self.alphas, "alphas"))
        else:
            alphas = as_array(self.alphas, "alphas", real=True)
            candidates = np.sort(alphas.astype(float), None)[::-1]
            as_number(candidates[-1], "each of alphas")
        fold = partial(self._fold_errors, X, y)
        self.alphas_, self.mse_path_ = cross_validate(fold, splits, X.size, candidates, executor)
        if np.isinf(errors := self.mse_path_.mean(axis=1)).all():
            message = "No alpha is feasible in every fold; using the largest. Try positive=False."
            warnings.warn(message, NotOptimalWarning, stacklevel=2)
        self.alpha_ = float(self.alphas_[errors.argmin()])
        result = dantzig(
            design.X, design.y, bound=len(y) * self.alpha_, refit=self.refit, nonneg=self.positive
        )
        self.coef_, self.intercept_ = design.restore(_solution(result))
        return self

    def _splits(self, X: Any, y: Array, groups: Any) -> list[tuple[Array, Array]]:
        if self.cv is not None:
            return list(check_cv(self.cv).split(X, y, groups))
        if groups is not None:
            raise ValueError("groups needs a splitter that uses them, such as cv=GroupKFold().")
        if len(y) < 2:
            raise ValueError("Cannot cross-validate 1 sample; use DantzigSelector with an alpha.")
        return [(np.flatnonzero(~held), np.flatnonzero(held)) for held in folds(len(y), FOLDS)]

    def _fold_errors(
        self, X: Any, y: Array, trial: tuple[tuple[Array, Array], Array]
    ) -> tuple[Array, float]:
        (train, test), alphas = trial
        design = self._design(X[train], y[train])
        rows, columns = design.X.shape
        path = dantzig_path(design.X, design.y, np.ones(columns), rows * alphas, self.positive)
        if self.refit:
            path = refit_rows(design.X, design.y, path, self.positive)
        coefficients, intercepts = design.restore(path)
        errors = np.square(X[test] @ coefficients.T + intercepts - y[test, None]).mean(axis=0)
        return errors, filled_share(path[-1], rows)


def _solution(result: Result) -> Array:
    if result.x is None:
        raise ValueError(
            "No non-negative coefficients meet the bound. Raise alpha, or pass positive=False."
        )
    return result.x
