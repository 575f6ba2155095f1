"""The linear model as a scikit-learn estimator."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array, validate_data

from ordinate.arrays import Array
from ordinate.checks import finite_vector
from ordinate.distribution import OrdinalDistribution
from ordinate.errors import InputError
from ordinate.estimator import OrdinalEstimator
from ordinate.frames import as_frame, is_all_numbers, is_frame, is_table, named_frame
from ordinate.lazy import is_lazy, partitioned
from ordinate.linear.design import Design
from ordinate.linear.estimates import ColumnNames, non_finite_error, warn_of_problems
from ordinate.linear.estimation import estimate
from ordinate.linear.results import LinearResults
from ordinate.linear.rows import Rows
from ordinate.linear.settings import Settings
from ordinate.linear.terms import Factor
from ordinate.model import Schema


class OrdinalRegression(LinearResults, OrdinalEstimator):
    """The classical ordinal model (McCullagh 1980), by exact maximum likelihood.

    Parameters
    ----------
    link : {"logit", "probit", "cloglog", "loglog", "cauchit"}
    family : {"cumulative", "sequential", "adjacent"}
    alpha : float
        The penalty on the slopes of standardised columns, against the mean negative log-likelihood:
        alpha * (l1_ratio * sum(|b|) + (1 - l1_ratio) * sum(b^2) / 2). Thresholds are not penalised.
    l1_ratio : float
        0 is ridge and 1 is lasso.
    thresholds : {"flexible", "equidistant", "symmetric"}
    levels : sequence of labels, optional
        Lowest first. Needed where `y` does not carry its order.
    decode : "median", "mode", "mean", a quantile or a cost matrix
    class_weight : "balanced" or dict, optional

    Attributes
    ----------
    coef_ : ndarray of shape (P,)
    thresholds_ : ndarray of shape (K-1,)
    levels_, classes_ : ndarrays of shape (K,), in rank order and sorted
    loglik_, aic_, bic_ : float

    Examples
    --------
    >>> X, y = np.arange(1, 13)[:, None], [0, 0, 1, 0, 1, 2, 0, 1, 2, 1, 2, 2]
    >>> model = OrdinalRegression().fit(X, y)
    >>> model.coef_.round(3), model.thresholds_.round(3)
    (array([0.533]), array([2.284, 4.651]))
    >>> model.predict([[2], [6], [11]])
    array([0, 1, 2])
    """

    def __init__(
        self,
        link: str = "logit",
        family: str = "cumulative",
        alpha: float = 0.0,
        *,
        l1_ratio: float = 0.0,
        thresholds: str = "flexible",
        levels: Any = None,
        decode: Any = "median",
        class_weight: Any = None,
    ) -> None:
        self.link = link
        self.family = family
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.thresholds = thresholds
        self.levels = levels
        self.decode = decode
        self.class_weight = class_weight

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """Fit features (N, P) to labels (N,) or to rows of probabilities (N, K).

        `X` is an array, a sparse matrix or a frame, whose text columns become dummies. A row of weight 2
        counts twice. `offset` (N,) is added to the score.
        """
        settings = Settings(self.family, self.link, self.thresholds, self.alpha, self.l1_ratio)
        self._design: Design | None = None
        if is_lazy(X):
            return self._fit_partitions(X, y, sample_weight, offset, settings)
        X = as_frame(X) if is_table(X) else X
        is_raw = is_frame(X) and not is_all_numbers(X)
        features = _complete_frame(self, X, reset=True) if is_raw else self._numeric_features(X, reset=True)
        rows = features.shape[0]
        outcome = self._outcome(y, rows, sample_weight)
        offset = outcome.for_entries(None if offset is None else finite_vector("offset", offset, rows))
        index = outcome.index
        if is_raw:
            if index is not None:
                # A category seen only at weight 0 was not seen.
                kept, index = np.unique(index, return_inverse=True)
                features = features.iloc[kept]
            self._design, features = Design.learn(
                [(Factor(name, False),) for name in features.columns], features
            )
        source = Rows(features, outcome.ranks, len(outcome.observed), outcome.weight, offset, index=index)
        names = ColumnNames(self._design_names(), [], [])
        errors = "model" if self.class_weight is None else "sandwich"
        estimates = estimate(source, settings, outcome.scale, outcome.observed, names, errors)[0]
        used = rows if outcome.index is None else np.count_nonzero(np.diff(outcome.index)) + 1
        self._estimates = replace(estimates, rows=int(used), has_sampling_weights=errors == "sandwich")
        self._has_offset, self._weightless, self.scale_ = offset is not None, int(rows - used), outcome.scale
        warn_of_problems(self._estimates)
        return self

    @property
    def schema_(self) -> Schema:
        if not hasattr(self, "feature_names_in_"):
            return Schema(None, target=self.target_)
        design, names = self._design, self._column_names()
        inputs = {
            name: design.categories.get(name, design.kinds[name]) if design else "number" for name in names
        }
        return Schema(inputs, tuple(names), self.target_)

    def _distribution(self, X: Any, offset: Any = None) -> OrdinalDistribution:
        score = self._score(X, offset)
        return self._estimates.distribution(score)

    def _labels(self, X: Any, rule: Any, **options: Any) -> np.ndarray:
        score = self._score(X, options.get("offset"))
        return self._estimates.decode(rule, score)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _fit_partitions(self, X: Any, y: Any, sample_weight: Any, offset: Any, settings: Settings) -> Self:
        if self.class_weight is not None:
            raise InputError("class_weight cannot run on partitions. Pass the same weights as sample_weight.")
        self._begin_fit(y)
        model = partitioned("fitting").fit_arrays(X, y, sample_weight, offset, self.levels, settings)
        validate_data(self, X._meta if is_frame(X) else np.empty((0, X.shape[1])), skip_check_array=True)
        if is_frame(X) and not is_all_numbers(X._meta):
            design, count = model._predictor.location, self.n_features_in_
            kinds = dict(list(design.kinds.items())[:count])
            self._design = replace(
                design, terms=design.terms[:count], kinds=kinds, columns=design.columns[:count]
            )
        self._estimates, self._weightless = model._estimates, model._left_out["weight 0"]
        self._has_offset, self.scale_ = offset is not None, model._estimates.scale
        return self

    def _score(self, X: Any, offset: Any) -> np.ndarray:
        if getattr(self, "_design", None) is None:
            features = self._numeric_features(X, reset=False)
        else:
            features = self._design.matrix(  # type: ignore[union-attr]
                _complete_frame(self, X, reset=False)
            )
        score = self._estimates.score(features)
        if not np.isfinite(score).all():
            bad = features[~np.isfinite(score)][:1000]
            columns = np.flatnonzero(~np.isfinite(bad.toarray() if sparse.issparse(bad) else bad).all(0))
            raise non_finite_error([self._design_names()[column] for column in columns])
        if offset is None and self._has_offset:
            raise InputError("This model was fitted with an offset, so predictions need one: pass offset=.")
        return score if offset is None else score + finite_vector("offset", offset, len(score))

    def _numeric_features(self, X: Any, reset: bool) -> Array:
        # scikit-learn's checks take longer than a small prediction, and a plain matrix needs none of them.
        is_plain = type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind == "f" and X.size
        if (
            is_plain
            and not hasattr(self, "feature_names_in_")
            and (reset or (hasattr(self, "scale_") and X.shape[1] == self.n_features_in_))
        ):
            self.n_features_in_ = X.shape[1]
            return X
        options: dict[str, Any] = {"accept_sparse": "csr", "dtype": [np.float64, np.float32]}
        features = self._features(X, reset, **options)
        if is_frame(features):
            features = check_array(as_frame(features), ensure_all_finite=False, **options)
        return sparse.csr_array(features) if sparse.issparse(features) else features

    def _design_names(self) -> list[str]:
        return self._column_names() if self._design is None else self._design.names

    def _rows_left_out(self) -> dict[str, int]:
        return {"weight 0": self._weightless}


def _complete_frame(estimator: OrdinalRegression, X: Any, reset: bool) -> Any:
    frame = as_frame(estimator._features(X if reset else named_frame(X, estimator._column_names()), reset))
    if (incomplete := frame.isna().any()).any():
        raise non_finite_error(list(frame.columns[incomplete]))
    return frame
