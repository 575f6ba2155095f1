"""A fitted model, together with its calibration and conformal intervals."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from ordinate.calibration import Calibrator
from ordinate.conformal import ConformalIntervals, on_scale
from ordinate.distribution import OrdinalDistribution
from ordinate.errors import InputError
from ordinate.lazy import by_partition
from ordinate.metrics.alignment import align_distribution


class Calibrated:
    """Wraps any fitted model that has `predict_distribution`, so that all three parts predict and save as one.

    Parameters
    ----------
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
        self, model: Any, calibrator: Calibrator | None = None, conformal: ConformalIntervals | None = None
    ) -> None:
        if not hasattr(model, "predict_distribution"):
            raise InputError(
                f"{type(model).__name__} has no predict_distribution. Calibrate its distributions directly."
            )
        self.model, self.calibrator, self.conformal = model, calibrator, conformal

    @property
    def levels_(self) -> np.ndarray:
        """The model's, and any number that only the calibration rows held."""
        parts: list[Any] = [self.conformal, self.calibrator]
        return next((part._scale.labels for part in parts if hasattr(part, "_scale")), self.model.levels_)

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from rows that the model has not seen. Given both parts, each gets a random half of them."""
        ranks, distribution, _ = align_distribution(y, self.model.predict_distribution(X), None, None)
        labels = distribution.levels[ranks]
        # The guarantee needs rows that the calibrator has not seen either.
        halves = np.array_split(
            np.random.default_rng(0).permutation(len(ranks)), 2 if self.calibrator and self.conformal else 1
        )
        if self.calibrator:
            distribution = self.calibrator.fit(distribution[halves[0]], labels[halves[0]]).transform(
                distribution
            )
        if self.conformal:
            self.conformal.fit(distribution[halves[-1]], labels[halves[-1]])
        return self

    @by_partition
    def predict_distribution(self, X: Any) -> OrdinalDistribution:
        """Calibrated probabilities (N, K)."""
        distribution = self.model.predict_distribution(X)
        distribution = self.calibrator.transform(distribution) if self.calibrator else distribution
        return on_scale(distribution, self.conformal._scale) if self.conformal else distribution

    @by_partition
    def predict(self, X: Any) -> np.ndarray:
        """Labels (N,), by the model's own decoding rule."""
        return self.predict_distribution(X).decode(getattr(self.model, "decode", "median"))

    def predict_interval(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and highest label (N,) of each conformal interval."""
        if self.conformal is None:
            raise InputError("Intervals need conformal=ConformalIntervals(...).")
        return self.conformal.predict(self.predict_distribution(X))
