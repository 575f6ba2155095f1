"""What the table learners share: raw frames in, a distribution out."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from ordinate.distribution import OrdinalDistribution
from ordinate.errors import InputError, LevelError, listing, warn
from ordinate.estimator import OrdinalEstimator
from ordinate.frames import as_frame, is_frame, pandas_if_polars
from ordinate.lazy import by_partition, refuse_lazy
from ordinate.learners.encoding import TableEncoder
from ordinate.learners.table import Member, Table
from ordinate.outcome import Outcome

MAX_LEVELS = 256


class TableLearner(OrdinalEstimator):
    """A subclass supplies `_fit_table`."""

    _member: Member

    def __init__(self, levels: Any, decode: Any, class_weight: Any, random_state: Any, verbose: bool) -> None:
        self.levels = levels
        self.decode = decode
        self.class_weight = class_weight
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit an array or a raw frame (N, P) to labels (N,) or to rows of probabilities (N, K).

        Columns may hold numbers, categories, dates and missing values. A row of weight 0 is dropped.
        """
        X = self._checked(X, reset=True)
        outcome = self._learnable_outcome(y, len(X), sample_weight)
        if outcome.index is not None:
            X = X.iloc[outcome.index] if isinstance(X, pd.DataFrame) else X[outcome.index]
        self._encoder = TableEncoder.learn(X)
        weight = np.ones(len(X)) if outcome.weight is None else outcome.weight / outcome.weight.mean()
        seed = int(check_random_state(self.random_state).randint(2**30))
        matrix, is_categorical = self._encoder.encode(X), self._encoder.is_categorical
        self._member = self._fit_table(
            Table(matrix, is_categorical, outcome.ranks, weight, seed, self.verbose, outcome.index)
        )
        self._observed, self._scale = outcome.observed, outcome.scale
        return self

    @by_partition
    def predict_distribution(self, X: Any) -> OrdinalDistribution:
        """The level probabilities (N, K) of rows (N, P), in rank order. An unseen category counts as missing."""
        matrix = self._encoded(X)
        return self._distribution(self._member.pmf(matrix))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _fit_table(self, table: Table) -> Member:
        raise NotImplementedError

    def _distribution(self, pmf: np.ndarray) -> OrdinalDistribution:
        return OrdinalDistribution._trusted(pmf, None, None).placed_on(self._scale, self._observed)

    def _encoded(self, X: Any) -> np.ndarray:
        self._require_fit()
        return self._encoder.encode(self._checked(X, reset=False))

    def _checked(self, X: Any, reset: bool) -> pd.DataFrame | np.ndarray:
        refuse_lazy(X)
        X = as_frame(X) if type(X) is dict else pandas_if_polars(X)
        if not is_frame(X):
            return validate_data(
                self, X, reset=reset, dtype=[np.float64, np.float32], ensure_all_finite=False
            )
        self._check_columns(X, reset)
        validate_data(self, X, reset=reset, skip_check_array=True)
        if 0 in X.shape:
            raise InputError(f"X has shape {X.shape}; at least one row and one column are needed.")
        return as_frame(X)

    def _learnable_outcome(self, y: Any, rows: int, sample_weight: Any) -> Outcome:
        outcome = self._outcome(y, rows, sample_weight)
        size = len(outcome.observed)
        if size > MAX_LEVELS or size > max(20, len(outcome.ranks) / 2):
            raise LevelError(
                f"The target has {size:,} levels in {rows:,} rows, so it looks continuous. This learner takes at most "
                f"{MAX_LEVELS}, with several rows each. Bin it with ordinate.targets, or use OrdinalRegression."
            )
        if size < len(outcome.scale):
            warn(
                f"No row has the level {listing(np.delete(outcome.scale.labels, outcome.observed))}: it gets probability 0."
            )
        return outcome

    def _raw_names(self) -> list[str]:
        names = getattr(self, "feature_names_in_", None)
        return [f"x{column}" for column in range(self.n_features_in_)] if names is None else names.tolist()
