"""What every scikit-learn estimator here shares: its columns, its target and its score."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from ordinate import metrics
from ordinate._utils.lazy import is_lazy, refuse_lazy
from ordinate.core import Levels, OrdinalDistribution, label_array
from ordinate.core.checks import require_same_order
from ordinate.core.types import Features, Labels, Numbers
from ordinate.data import as_frame, is_frame, is_table, select_columns
from ordinate.errors import InputError, listing, warn
from ordinate.models.base import Model


class OrdinalEstimator(Model, ClassifierMixin, BaseEstimator):
    """A `Model` that scikit-learn can fit, clone and score."""

    levels: Any
    class_weight: Any
    n_features_in_: int
    target_: str | None

    def score(self, X: Features, y: Labels, sample_weight: Numbers | None = None) -> float:
        """Measure accuracy, as any scikit-learn classifier does.

        `ordinate.metrics.scorer` makes scorers that use the order.

        Parameters
        ----------
        X : table or array of shape (N, P)
        y : labels of shape (N,)
        sample_weight : array of shape (N,), optional

        Returns
        -------
        float
            The weighted share of rows for which `predict` gives the true label.
        """
        require_same_order(X, y, sample_weight)
        predicted, scale = self.predict(X), self.scale_
        levels = scale.covering(y) if not is_lazy(X) else None if scale.inferred else scale
        return metrics.accuracy(y, predicted, levels=levels, sample_weight=sample_weight)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "scale_")

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)

    def _column_names(self) -> list[str]:
        names = getattr(self, "feature_names_in_", None)
        return [f"x{column}" for column in range(self.n_features_in_)] if names is None else names.tolist()

    def _features(self, X: Any, reset: bool, **array_options: Any) -> Any:
        """A table as a frame of the fitted columns, in their order; anything else as a checked array."""
        refuse_lazy(X)
        if not is_table(X):
            if reset:
                self.had_numbered_columns_ = False
            return validate_data(self, X, reset=reset, ensure_all_finite=False, **array_options)
        frame = X if is_frame(X) else as_frame(X, None if reset else getattr(self, "feature_names_in_", None))
        names, places = [str(name) for name in frame.columns], [str(place) for place in range(frame.shape[1])]
        if reset:
            self.__dict__.pop("feature_names_in_", None)
            self.n_features_in_, self.had_numbered_columns_ = len(names), names == places
            if names != places:
                self.feature_names_in_ = np.array(names, object)
            return frame
        is_numbered = getattr(self, "had_numbered_columns_", False)
        fitted = [str(place) for place in range(self.n_features_in_)] if is_numbered else self._column_names()
        if set(fitted) <= set(names) or (hasattr(self, "feature_names_in_") and names != places):
            return select_columns(frame, fitted)
        if len(names) != self.n_features_in_:
            raise InputError(f"X has {len(names)} columns, but the model was fitted to {listing(fitted)}.")
        if hasattr(self, "feature_names_in_") or not all(map(str.isdecimal, names)):
            warn(
                f"X's columns cannot be matched by name, so they are taken to be {listing(fitted)}, in that order."
            )
        return frame

    def _begin_fit(self, y: Any) -> Any:
        """Until the fit succeeds and sets `scale_`, the estimator is not fitted. Gives `y` in a form that has a shape."""
        self.__dict__.pop("scale_", None)
        self.target_ = name if isinstance(name := getattr(y, "name", None), str) and name else None
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        if not hasattr(y, "shape") and not isinstance(y, list | tuple):
            y = label_array(y)
        return column_or_1d(y, warn=True) if isinstance(y, np.ndarray) and y.shape[1:] == (1,) else y

    def _end_fit(self, scale: Levels) -> None:
        if not isinstance(self.decode, str) or self.decode != "median":
            OrdinalDistribution(np.eye(1, len(scale))).ranks(self.decode)
        self.scale_ = scale
        self.__dict__.pop("codebook_", None)
