"""What every scikit-learn estimator here shares: levels, decoding, and the sorted `classes_`."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d

from ordinate import metrics
from ordinate.distribution import OrdinalDistribution
from ordinate.errors import InputError, listing
from ordinate.frames import is_frame
from ordinate.lazy import by_partition, is_lazy, refuse_lazy
from ordinate.levels import Levels, label_array
from ordinate.outcome import Outcome


class OrdinalEstimator(ClassifierMixin, BaseEstimator):
    """A subclass supplies `fit` and `predict_distribution`."""

    levels: Any
    decode: Any
    class_weight: Any
    _scale: Levels
    _target: str | None = None

    @property
    def levels_(self) -> np.ndarray:
        """The labels in rank order, (K,)."""
        return self._scale.labels

    @property
    def classes_(self) -> np.ndarray:
        """The labels sorted, (K,), as scikit-learn's scorers assume."""
        return self._scale.labels[self._class_order()]

    def predict_distribution(self, X: Any) -> OrdinalDistribution:
        raise NotImplementedError

    @by_partition
    def predict(self, X: Any) -> np.ndarray:
        """Labels (N,), by the rule `decode`."""
        return self.predict_distribution(X).decode(self.decode)

    @by_partition
    def predict_proba(self, X: Any, **options: Any) -> np.ndarray:
        """Probabilities (N, K) in the order of `classes_`. For rank order, use `predict_distribution`."""
        return self.predict_distribution(X, **options).pmf[:, self._class_order()]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, as for any classifier. `ordinate.metrics.scorer` makes scorers that use the order."""
        if is_lazy(X):
            return metrics.accuracy(
                y,
                self.predict(X),
                sample_weight=sample_weight,
                levels=None if self._scale.inferred else self._scale,
            )
        predicted = self.predict(X)
        return metrics.accuracy(y, predicted, levels=self._scale.covering(y), sample_weight=sample_weight)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_scale")

    def _require_fit(self) -> None:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)

    def _check_columns(self, X: Any, reset: bool) -> None:
        """scikit-learn refuses reordered columns too, but does not say which."""
        refuse_lazy(X)
        if reset or not is_frame(X) or not hasattr(self, "feature_names_in_"):
            return
        given, expected = list(X.columns), self.feature_names_in_.tolist()
        if given != expected and set(given) == set(expected):
            raise InputError(
                "The feature names should match those that were passed during fit.\n"
                "Feature names must be in the same order as they were in fit.\n"
                f"Expected {listing(expected)}; got {listing(given)}. Select X[model.feature_names_in_]."
            )

    def _outcome(self, y: Any, rows: int, sample_weight: Any) -> Outcome:
        """Begins a fit: until it succeeds and sets `_scale`, the estimator is not fitted."""
        self.__dict__.pop("_scale", None)
        refuse_lazy(y, sample_weight)
        self._target = name if isinstance(name := getattr(y, "name", None), str) and name else None
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        if not hasattr(y, "shape") and not isinstance(y, list | tuple):
            y = label_array(y)
        if isinstance(y, np.ndarray) and y.shape[1:] == (1,):
            y = column_or_1d(y, warn=True)
        outcome = Outcome.of(y, self.levels, rows, sample_weight).reweighted(self.class_weight)
        if not isinstance(self.decode, str) or self.decode != "median":
            OrdinalDistribution(np.eye(1, len(outcome.scale))).ranks(self.decode)
        return outcome

    def _class_order(self) -> np.ndarray:
        labels = self._scale.labels
        is_mixed = labels.dtype == object and len({isinstance(label, str) for label in labels}) > 1
        return np.argsort(labels.astype(str) if is_mixed else labels)
