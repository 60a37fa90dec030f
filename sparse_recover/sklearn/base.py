"""What the linear estimators share: input checks, intercept, standardisation and prediction."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from sparse_recover.arrays import Array
from sparse_recover.solvers.restating.centring import centred_columns

# Centring fills a sparse matrix in; this many entries take 512 MiB.
_MOST_DENSIFIED = 2**26


@dataclass(frozen=True)
class Design:
    """Features and targets as an estimator fits them, with the way back to the user's units."""

    X: Any
    y: Array
    means: Array
    scales: Array
    y_mean: float

    def restore(self, coefficients: Array) -> tuple[Array, Any]:
        """The coefficients and intercept for the raw features, of one fit or of one per row."""
        coefficients = coefficients / self.scales
        return coefficients, self.y_mean - coefficients @ self.means


class LinearEstimator(RegressorMixin, BaseEstimator):
    """A subclass stores `fit_intercept` and `standardize`, and writes `_coefficients`."""

    fit_intercept: bool
    standardize: bool

    def _coefficients(self, X: Any, y: Array) -> Array:
        """The fit to centred and scaled data. X is sparse only if given so, with no intercept."""
        raise NotImplementedError

    def _row_weights(self, rows: int) -> Array:
        """How much each row's squared error counts."""
        return np.ones(rows)

    def fit(self, X: Any, y: Any) -> Self:
        design = self._design(*self._validated(X, y))
        self.coef_, self.intercept_ = design.restore(self._coefficients(design.X, design.y))
        return self

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", reset=False)
        return X @ self.coef_ + self.intercept_

    def _validated(self, X: Any, y: Any) -> tuple[Any, Array]:
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64, y_numeric=True)
        if scipy.sparse.issparse(X) and self.fit_intercept:
            if X.shape[0] * X.shape[1] > _MOST_DENSIFIED:
                raise ValueError(
                    f"X is sparse with shape {X.shape}, too large to centre for an intercept. "
                    "Pass fit_intercept=False."
                )
            X = X.toarray()
        return scipy.sparse.csr_array(X) if scipy.sparse.issparse(X) else X, y.astype(float)

    def _design(self, X: Any, y: Array) -> Design:
        """Centre if there is an intercept; with `standardize`, scale to a mean square of one."""
        means, scales, y_mean = np.zeros(X.shape[1]), np.ones(X.shape[1]), 0.0
        if self.fit_intercept:
            weights = self._row_weights(len(y))
            X, (means,) = centred_columns(X, np.ones((len(y), 1)), weights)
            y_mean = float(np.average(y, weights=weights))
        if self.standardize:
            scales = np.sqrt((X * X).mean(axis=0))
            scales[scales == 0] = 1
            X = X @ scipy.sparse.diags_array(1 / scales) if scipy.sparse.issparse(X) else X / scales
        return Design(X, y - y_mean, means, scales, y_mean)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
