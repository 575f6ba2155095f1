"""What the table learners share: raw frames in, a distribution out."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing, check_random_state

from ordinate._utils.lazy import refuse_lazy
from ordinate.core import OrdinalDistribution
from ordinate.core.checks import require_same_order
from ordinate.core.types import Features, Labels, Numbers
from ordinate.data import Outcome, as_frame, is_frame, is_table, named_frame
from ordinate.errors import InputError, LevelError, listing, warn
from ordinate.models.base import Schema
from ordinate.models.estimator import OrdinalEstimator
from ordinate.models.learners.encoding import TableEncoder
from ordinate.models.learners.table import Member, Table

MAX_LEVELS = 256


class TableLearner(OrdinalEstimator):
    """A subclass supplies `_fit_table`."""

    member_: Member

    def __init__(self, levels: Any, decode: Any, class_weight: Any, random_state: Any, verbose: bool) -> None:
        self.levels = levels
        self.decode = decode
        self.class_weight = class_weight
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Features, y: Labels, sample_weight: Numbers | None = None) -> Self:
        """Fit to an array or a raw frame.

        Parameters
        ----------
        X : table or array of shape (N, P)
            Columns may hold numbers, categories, dates and missing values.
        y : labels of shape (N,), or probabilities of shape (N, K)
        sample_weight : array of shape (N,), optional
            A row of weight 0 is dropped.

        Returns
        -------
        Self
            The fitted learner.
        """
        X, outcome = self._learnable(self._checked(X, reset=True), y, sample_weight)
        self.encoder_ = TableEncoder.learn(X)
        weight = np.ones(len(X)) if outcome.weight is None else outcome.weight / outcome.weight.mean()
        seed = int(check_random_state(self.random_state).randint(2**30))
        matrix, is_categorical = self.encoder_.encode(X), self.encoder_.is_categorical
        table = Table(matrix, is_categorical, outcome.ranks, weight, seed, self.verbose, outcome.index)
        self.member_ = self._fit_table(table)
        self._end_fit(outcome.scale)
        return self

    @property
    def schema_(self) -> Schema:
        if not hasattr(self, "feature_names_in_"):
            return Schema(None, target=self.target_)
        kinds = ["category" if kind == "ordered" else kind for kind in self.encoder_.kinds]
        types = [known or kind for known, kind in zip(self.encoder_.categories, kinds, strict=True)]
        return Schema(dict(zip(self._column_names(), types, strict=True)), target=self.target_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @abstractmethod
    def _fit_table(self, table: Table) -> Member: ...

    def _distribution(self, X: Any) -> OrdinalDistribution:
        return OrdinalDistribution.unchecked(self._pmf(X), None, None).placed_on(self.scale_, self.observed_)

    def _pmf(self, X: Any) -> np.ndarray:
        """Of the observed levels."""
        matrix = self._encoded(X)
        return self.member_.pmf(matrix)

    def _encoded(self, X: Any) -> np.ndarray:
        checked = self._checked(X, reset=False)
        return self.encoder_.encode(checked)

    def _checked(self, X: Any, reset: bool) -> pd.DataFrame | np.ndarray:
        is_mixed = not reset and hasattr(self, "encoder_") and set(self.encoder_.kinds) != {"number"}
        if is_mixed and not is_table(X):
            return named_frame(X, self._column_names())
        X = self._features(X, reset, dtype=[np.float64, np.float32])
        if 0 in X.shape:
            raise InputError(f"X has shape {X.shape}; at least one row and one column are needed.")
        return as_frame(X) if is_frame(X) else X

    def _learnable(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Outcome]:
        """The rows to learn from, and their outcome. Weightless rows go, and a soft row repeats for each level."""
        refuse_lazy(y, sample_weight)
        require_same_order(X, y, sample_weight)
        y, rows = self._begin_fit(y), X.shape[0] if hasattr(X, "shape") else len(X)
        outcome = Outcome.of(y, self.levels, rows, sample_weight).reweighted(self.class_weight)
        size = len(outcome.observed)
        if size > MAX_LEVELS or size > max(20, len(outcome.ranks) / 2):
            raise LevelError(
                f"The target has {size:,} levels in {rows:,} rows, so it looks continuous. This learner takes at most "
                f"{MAX_LEVELS}, with several rows each. Bin it with ordinate.targets, or use OrdinalRegression."
            )
        if size < len(outcome.scale):
            empty = np.delete(outcome.scale.labels, outcome.observed)
            warn(f"No row has the level {listing(empty)}: it gets probability 0.")
        self.observed_ = outcome.observed
        return X if outcome.index is None else _safe_indexing(X, outcome.index), outcome
