"""A scikit-learn Pipeline or search around an ordinal model, as a model itself."""

# Some names in annotations are imported only for type checkers.
from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ordinate.calibration.cuts import is_kappa
from ordinate.core import Levels, OrdinalDistribution
from ordinate.data import as_frame, is_frame, is_table, select_columns
from ordinate.errors import InputError, warn
from ordinate.models.base import Model, Schema

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator


def as_model(estimator: Model | BaseEstimator) -> Model:
    """Give a fitted Pipeline or search that ends in an ordinal model all the calls of a `Model`.

    Parameters
    ----------
    estimator : Model, Pipeline or search
        Its last step or best estimator must have `predict_distribution`.

    Returns
    -------
    Model
        The estimator itself, if it is one already.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> from ordinate import OrdinalRegression, datasets
    >>> survey = datasets.load_election_survey()
    >>> pipeline = make_pipeline(StandardScaler(), OrdinalRegression()).fit(survey[["age", "ideology"]], survey["party"])
    >>> as_model(pipeline).predict_distribution({"ideology": 7, "age": 40}).mode()
    array(['strong Republican'], dtype=object)
    """
    return estimator if isinstance(estimator, Model) else _Wrapped(estimator)


class _Wrapped(Model):
    def __init__(self, model: Any) -> None:
        self._names, self._transformers = list(getattr(model, "feature_names_in_", ())), []
        while not hasattr(model, "predict_distribution"):
            if hasattr(model, "steps"):
                self._transformers += [step for _, step in model.steps[:-1] if hasattr(step, "transform")]
                model = model[-1]
            elif hasattr(model, "best_estimator_"):
                model = model.best_estimator_
            else:
                raise InputError(
                    f"{type(model).__name__} has no predict_distribution. Calibrate its distributions directly."
                )
        self._last, self.decode = model, getattr(model, "decode", "median")

    @property
    def scale_(self) -> Levels:  # type: ignore[override]
        return getattr(self._last, "scale_", None) or Levels(self._last.levels_)

    @property
    def schema_(self) -> Schema:
        return Schema(dict.fromkeys(self._names) or None)

    def _distribution(self, X: Any, **options: Any) -> OrdinalDistribution:
        return self._last.predict_distribution(self._transformed(X), **options)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        if not hasattr(self._last, "predict_interval"):
            raise InputError(
                f"{type(self._last).__name__} has no intervals of its own. Wrap it in Calibrated."
            )
        return self._last.predict_interval(self._transformed(X), coverage)

    def _labels(self, X: Any, rule: Any, **options: Any) -> np.ndarray:
        return (
            self._last.predict(self._transformed(X), rule, **options)
            if is_kappa(rule)
            else super()._labels(X, rule, **options)
        )

    def _transformed(self, X: Any) -> Any:
        if self._transformers and self._names and is_table(X):
            X = X if is_frame(X) else as_frame(X, self._names)
            # A step may not need every column that it was given, so a missing one is left for it to refuse.
            X = select_columns(X, [name for name in self._names if name in X.columns])
        elif self._transformers and is_frame(X) and list(X.columns) != list(range(X.shape[1])):
            warn(
                "This Pipeline kept no column names, as they were not text, so X's are taken in the order given."
            )
        for transformer in self._transformers:
            X = transformer.transform(X)
        return X
