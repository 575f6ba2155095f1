"""The linear model as a scikit-learn estimator."""

from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_array

from ordinate._utils.lazy import is_lazy, refuse_lazy
from ordinate.core import finite_vector, weight_vector
from ordinate.core.checks import require_same_order
from ordinate.core.dummies import to_dense
from ordinate.core.types import (
    ClassWeight,
    DecodeRule,
    FamilyName,
    Features,
    Labels,
    LevelOrder,
    LinkName,
    Numbers,
    PenaltyStrength,
    ThresholdStructure,
)
from ordinate.data import Batch, as_frame, is_all_numbers, is_frame, is_table, named_frame, non_finite_error
from ordinate.errors import InputError
from ordinate.fitting import LinearPredictor, Specification, assemble, prepare
from ordinate.formula import Matrices, Terms
from ordinate.models.base import Schema
from ordinate.models.estimator import OrdinalEstimator
from ordinate.models.linear.base import LinearModel
from ordinate.solver import Settings

_NUMBERS: dict[str, Any] = {"accept_sparse": "csr", "dtype": [np.float64, np.float32]}


class OrdinalRegression(LinearModel, OrdinalEstimator):
    """The classical ordinal model, by exact maximum likelihood.

    Parameters
    ----------
    link : {"logit", "probit", "cloglog", "loglog", "cauchit"}
    family : {"cumulative", "sequential", "adjacent"}
        What the link models at each cut: P(Y > k), P(Y > k | Y >= k), or P(Y = k + 1 | Y is k or k + 1).
    alpha : float or "cv"
        The penalty on the slopes of standardised columns, against the mean negative log-likelihood:
        alpha * (l1_ratio * sum(|b|) + (1 - l1_ratio) * sum(b^2) / 2). Thresholds are not penalised.
        "cv" takes the one with the least log loss over five folds.
    l1_ratio : float
        0 is ridge and 1 is lasso.
    thresholds : {"flexible", "equidistant", "symmetric"}
    levels : sequence of labels, optional
        Lowest first. Needed where `y` does not carry its order.
    decode : "median", "mode", "mean", a quantile or a cost matrix
        How `predict` turns a distribution into a label.
    class_weight : "balanced" or dict, optional
        Multiplies each row's weight by its level's.

    Attributes
    ----------
    coef_ : ndarray of shape (P,)
    thresholds_ : ndarray of shape (K-1,)
    levels_, classes_ : ndarrays of shape (K,), in rank order and sorted
    loglik_, aic_, bic_, alpha_ : float

    References
    ----------
    McCullagh (1980). Regression models for ordinal data. Journal of the Royal Statistical Society B 42.

    Examples
    --------
    >>> X, y = np.arange(1, 13)[:, None], [0, 0, 1, 0, 1, 2, 0, 1, 2, 1, 2, 2]
    >>> model = OrdinalRegression().fit(X, y)
    >>> model.coef_.round(3), model.thresholds_.round(3)
    (array([0.533]), array([2.284, 4.651]))
    >>> model.predict([[2], [6], [11]])
    array([0, 1, 2])
    """

    # `predict` takes this among its options, where scikit-learn's metadata routing would not see it.
    __metadata_request__predict: ClassVar = {"offset": None}
    __metadata_request__predict_proba: ClassVar = {"offset": None}

    def __init__(
        self,
        link: LinkName = "logit",
        family: FamilyName = "cumulative",
        alpha: PenaltyStrength = 0.0,
        *,
        l1_ratio: float = 0.0,
        thresholds: ThresholdStructure = "flexible",
        levels: LevelOrder | None = None,
        decode: DecodeRule = "median",
        class_weight: ClassWeight | None = None,
    ) -> None:
        self.link = link
        self.family = family
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.thresholds = thresholds
        self.levels = levels
        self.decode = decode
        self.class_weight = class_weight

    def fit(
        self, X: Features, y: Labels, sample_weight: Numbers | None = None, offset: Numbers | None = None
    ) -> Self:
        """Fit by maximum likelihood, with the penalty if there is one.

        Parameters
        ----------
        X : table, array or sparse matrix of shape (N, P)
            Text columns become dummies. Missing values are refused. It may be a Dask collection.
        y : labels of shape (N,), or probabilities of shape (N, K)
        sample_weight : array of shape (N,), optional
            A row of weight 2 counts twice.
        offset : array of shape (N,), optional
            Added to the score. Predictions then need one too.

        Returns
        -------
        OrdinalRegression
            Itself.
        """
        specification, batch = self._specified(X, y, sample_weight, offset)
        if is_lazy(X):
            from ordinate.fitting.partitions import fit_partitions
            from ordinate.partitioned.graph import zipped

            parts = zipped(lambda *piece: [piece], X, batch.labels, sample_weight, offset)
            self.fit_ = fit_partitions(
                specification, parts, partial(_partition_batch, specification.terms is not None)
            )
        else:
            self.fit_ = assemble(specification, prepare(specification, batch))
        self._end_fit(self.fit_.scale)
        return self

    @property
    def schema_(self) -> Schema:
        if not hasattr(self, "feature_names_in_"):
            return Schema(None, target=self.target_)
        predictor, names = self.fit_.predictor, self._column_names()
        inputs = predictor.kinds | predictor.categories if predictor else dict.fromkeys(names, "number")
        return Schema(inputs, tuple(names), self.target_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """A pickle or a copy holds no training rows."""
        bare = {"fit_": self.fit_.without_training()} if hasattr(self, "fit_") else {}
        return super().__getstate__() | bare

    def _specified(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> tuple[Specification, Batch]:
        """Begins a fit. For partitions, the batch holds them as they are."""
        settings = Settings(self.family, self.link, self.thresholds, self.alpha, self.l1_ratio)
        require_same_order(X, y, sample_weight, offset)
        y, is_partitioned = self._begin_fit(y), is_lazy(X)
        sample = self._checked(_stand_in(X) if is_partitioned else X, reset=True)
        is_raw = is_frame(sample) and not is_all_numbers(sample)
        terms = Terms.of_columns(sample.columns) if is_raw else None
        specification = Specification(
            settings,
            self.levels,
            terms,
            tuple(self._column_names()),
            target=self.target_,
            class_weight=self.class_weight,
            takes_offset=offset is not None,
        )
        if is_partitioned:
            if getattr(y, "ndim", 1) > 1 and y.shape[1] != 1:
                raise InputError(
                    "On partitions, y must be labels (N,). Soft targets need the data in memory."
                )
            return specification, Batch(X, y)
        refuse_lazy(y, sample_weight)
        weight = (
            None if sample_weight is None else weight_vector("sample_weight", sample_weight, sample.shape[0])
        )
        return specification, _batch(is_raw, sample, y, weight, offset)

    def _linear_predictor(self, X: Any, offset: Any = None) -> LinearPredictor:
        if offset is not None:
            require_same_order(X, offset)
        if hasattr(self, "scale_") and (predictor := self.fit_.predictor):
            frame = self._checked(named_frame(X, list(predictor.kinds)), reset=False)
            inputs = predictor.matrices(_complete(frame.set_axis(list(predictor.kinds), axis=1)))
        else:
            inputs = Matrices(_matrix(self._checked(X, reset=False)))
        linear = self.fit_.linear_predictor(inputs)
        if not np.isfinite(linear.score).all():
            bad = inputs.features[~np.isfinite(linear.score)][:100]
            is_bad = ~np.isfinite(to_dense(bad)).all(0)
            raise non_finite_error(np.array(self.fit_.names.features)[is_bad])
        if offset is not None:
            offset = np.full(len(linear.score), offset) if np.ndim(offset) == 0 else offset
            return LinearPredictor(linear.score + finite_vector("offset", offset, len(linear.score)))
        if self.fit_.takes_offset:
            raise InputError("This model was fitted with an offset, so predictions need one: pass offset=.")
        return linear

    def _checked(self, X: Any, reset: bool) -> Any:
        """A pandas frame, or a matrix of numbers."""
        if not reset:
            self._require_fitted()
        # scikit-learn's checks take longer than a small prediction, and a plain matrix needs none of them.
        is_plain = type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind == "f" and X.size
        is_expected = is_plain and (reset or (hasattr(self, "scale_") and X.shape[1] == self.n_features_in_))
        if is_expected and not hasattr(self, "feature_names_in_"):
            if reset:
                self.n_features_in_, self.had_numbered_columns_ = X.shape[1], False
            return X
        X = self._features(X, reset, **_NUMBERS)
        return as_frame(X) if is_table(X) else X


def _stand_in(X: Any) -> Any:
    """Something with a Dask collection's columns and their types, found without computing it."""
    return X._meta if is_frame(X) else np.ones((1, *X.shape[1:]))


def _batch(is_raw: bool, X: Any, y: Any, weight: np.ndarray | None, offset: Any) -> Batch:
    offset = None if offset is None else finite_vector("offset", offset, X.shape[0])
    return Batch(_complete(as_frame(X)) if is_raw else _matrix(X), y, weight, offset)


def _partition_batch(is_raw: bool, piece: tuple[Any, ...]) -> Batch:
    X, y, weight, offset = piece
    labels = y if isinstance(y, pd.Series) else pd.Series(np.ravel(y))
    weight = None if weight is None else finite_vector("sample_weight", weight)
    return _batch(is_raw, X, labels, weight, offset).without_weightless()


def _matrix(X: Any) -> Any:
    if isinstance(X, pd.DataFrame):
        return check_array(X, ensure_all_finite=False, ensure_min_samples=0, **_NUMBERS)
    return sparse.csr_array(X) if sparse.issparse(X) else X


def _complete(frame: pd.DataFrame) -> pd.DataFrame:
    if (incomplete := frame.isna().any()).any():
        raise non_finite_error(frame.columns[incomplete])
    return frame
