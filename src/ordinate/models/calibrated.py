"""A fitted model, together with its calibration and conformal intervals."""

from copy import deepcopy
from inspect import signature
from typing import Any, Self, Unpack

import numpy as np
from sklearn.base import BaseEstimator

from ordinate.calibration import Calibrator, ConformalIntervals, on_scale
from ordinate.calibration.cuts import is_kappa
from ordinate.core import Levels, OrdinalDistribution
from ordinate.core.checks import require_same_order
from ordinate.core.types import DecodeRule, Features, Labels
from ordinate.errors import InputError
from ordinate.metrics.alignment import align_distribution
from ordinate.models.base import Model, PredictOptions, Schema
from ordinate.models.estimator import OrdinalEstimator
from ordinate.models.wrapped import as_model


class Calibrated(OrdinalEstimator):
    """A fitted model with its calibration and conformal intervals, which predict and save as one.

    Parameters
    ----------
    model : Model, or a Pipeline or search that ends in one
        Already fitted. It is never refitted.
    calibrator : Calibrator, optional
    conformal : ConformalIntervals, optional
        Fit both here with `fit`, or pass them already fitted.

    Examples
    --------
    >>> import ordinate
    >>> survey = ordinate.datasets.load_election_survey()
    >>> model = ordinate.fit("party ~ ideology + vote", survey[::2])
    >>> safe = Calibrated(model, Calibrator(), ConformalIntervals(0.8)).fit(survey[1::2], survey["party"][1::2])
    >>> safe.predict_interval({"ideology": 7, "vote": "Dole"})[1]
    array(['strong Republican'], dtype=object)
    """

    def __init__(
        self,
        model: Model | BaseEstimator,
        calibrator: Calibrator | None = None,
        conformal: ConformalIntervals | None = None,
    ) -> None:
        as_model(model)
        self.model, self.calibrator, self.conformal = model, calibrator, conformal

    @property
    def scale_(self) -> Levels:  # type: ignore[override]
        """The model's scale, with any number that only the calibration rows held."""
        parts: list[Any] = [self.conformal, self.calibrator]
        fitted = [part.scale_ for part in parts if hasattr(part, "scale_")]
        return fitted[0] if fitted else as_model(self.model).scale_

    @property
    def schema_(self) -> Schema:
        return as_model(self.model).schema_

    @property
    def decode(self) -> DecodeRule:
        """The model's own decoding rule."""
        return as_model(self.model).decode

    def fit(self, X: Features, y: Labels, **options: Unpack[PredictOptions]) -> Self:
        """Fit the calibrator and the intervals to rows that the model has not seen.

        Given both, each gets a random half of the rows.

        Parameters
        ----------
        X, **options
            As in `predict_distribution`.
        y : labels of shape (N,)

        Returns
        -------
        Calibrated
            Itself.
        """
        require_same_order(X, y)
        predicted = as_model(self.model).predict_distribution(X, **options)
        ranks, predicted, _ = align_distribution(y, predicted, None, None)
        rng = np.random.default_rng(self.conformal.random_state if self.conformal else 0)
        labels, order = predicted.levels[ranks], rng.permutation(len(ranks))
        # The guarantee needs rows that the calibrator has not seen either.
        halves = np.array_split(order, 2 if self.calibrator and self.conformal else 1)
        if self.calibrator:
            predicted = self.calibrator.fit(predicted[halves[0]], labels[halves[0]]).transform(predicted)
        if self.conformal:
            self.conformal.fit(predicted[halves[-1]], labels[halves[-1]])
        return self

    def predict_interval(
        self, X: Features, coverage: float | None = None, **options: Unpack[PredictOptions]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Predict a conformal interval of levels for each row.

        Parameters
        ----------
        X, **options
            As in `predict_distribution`.
        coverage : float, optional
            It can only be that of `conformal`.

        Returns
        -------
        low, high : ndarrays of shape (N,)
            The lowest and highest label of each interval.
        """
        if self.conformal is None:
            raise InputError("Intervals need conformal=ConformalIntervals(...).")
        if coverage not in (None, self.conformal.coverage):
            raise InputError(
                f"These intervals are calibrated for a coverage of {self.conformal.coverage}. For another, calibrate "
                "again, or call a learner's own: calibrated.model.predict_interval."
            )
        return self.conformal.predict(self.predict_distribution(X, **options))

    def without_training_rows(self) -> Self:
        """A copy whose model holds none of the rows that it was fitted to."""
        return type(self)(as_model(self.model).without_training_rows(), self.calibrator, self.conformal)

    def _labels(self, X: Any, rule: Any, **options: Any) -> np.ndarray:
        if is_kappa(rule):
            # The model's cuts are for its own probabilities.
            return as_model(self.model).predict(X, rule, **options)
        return super()._labels(X, rule, **options)

    def set_params(self, **parameters: object) -> Self:
        """Set parts, or their options, such as `calibrator__method`.

        Parameters
        ----------
        **parameters
            The model's own are refused, as it is never refitted.
        """
        for key, value in sorted(parameters.items()):
            part, _, option = key.partition("__")
            if option and (part == "model" or not hasattr(getattr(self, part, None), option)):
                raise InputError(
                    f"{key} cannot be set. The model is never refitted: tune it before wrapping it."
                )
            if option:
                setattr(getattr(self, part), option, value)
            else:
                super().set_params(**{part: value})
        return self

    def __sklearn_clone__(self) -> Self:
        """`fit` never refits the model, so a clone keeps it fitted, and starts only the other two parts afresh."""
        return type(self)(deepcopy(self.model), _unfitted(self.calibrator), _unfitted(self.conformal))

    def _distribution(self, X: Any, **options: Any) -> OrdinalDistribution:
        predicted = as_model(self.model).predict_distribution(X, **options)
        return on_scale(self.calibrator.transform(predicted) if self.calibrator else predicted, self.scale_)


def _unfitted(part: Any) -> Any:
    return part and type(part)(**{name: getattr(part, name) for name in signature(type(part)).parameters})
