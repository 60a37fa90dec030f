"""Best subset selection as a scikit-learn estimator."""

from typing import Any

from sparse_recover.arrays import Array
from sparse_recover.formulations.arguments import is_per_measurement, noise_levels
from sparse_recover.formulations.best_subset import best_subset
from sparse_recover.formulations.path_search import without_centring
from sparse_recover.sklearn.base import LinearEstimator

__all__ = ["BestSubset"]


class BestSubset(LinearEstimator):
    """Least squares on the best few features. The arguments are those of `sr.best_subset`.

    Give at most one of `k`, `lam` and `criterion`; with none, the criterion is "ebic". `lam`
    is in the units of half the sum of squares, not of the mean. The intercept is never counted.

    Attributes:
        coef_, intercept_: the fit, in the units of the features.
        support_: the mask of the selected features.
        status_: "optimal" if the subset is proved best.
        gap_: a bound on the relative excess of the objective.
        sigma_: the noise level that a criterion used, or None.
    """

    # The best subset does not depend on the features' units.
    standardize = False

    def __init__(
        self,
        k: int | None = None,
        *,
        lam: float | None = None,
        criterion: str | None = None,
        sigma: Any = None,
        method: str = "exact",
        keep: Any = None,
        nonneg: bool = False,
        fit_intercept: bool = True,
        time_limit: float | None = None,
    ) -> None:
        self.k = k
        self.lam = lam
        self.criterion = criterion
        self.sigma = sigma
        self.method = method
        self.keep = keep
        self.nonneg = nonneg
        self.fit_intercept = fit_intercept
        self.time_limit = time_limit

    def _row_weights(self, rows: int) -> Array:
        if not is_per_measurement(self.sigma):
            return super()._row_weights(rows)
        levels = noise_levels(self.sigma, (rows,))
        return (levels.min() / levels) ** 2

    def _coefficients(self, X: Any, y: Array) -> Array:
        options = self.get_params()
        del options["fit_intercept"]
        if self.k is None and self.lam is None and self.criterion is None:
            options["criterion"] = "ebic"
        if options["criterion"] and self.sigma is None and self.fit_intercept:
            # The intercept has used one of the degrees of freedom from which σ is estimated.
            X, y = without_centring(X, y)
        result = best_subset(X, y, **options)
        assert result.x is not None
        self.support_, self.status_, self.gap_ = result.x != 0, result.status, result.gap
        self.sigma_ = result.chosen.get("sigma")
        return result.x
