"""The model that `ordinate.fit` returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ordinate.distribution import OrdinalDistribution
from ordinate.errors import warn
from ordinate.frames import as_frame
from ordinate.linear.estimates import Estimates
from ordinate.linear.predictor import Predictor
from ordinate.linear.results import LinearResults
from ordinate.linear.rows import Rows
from ordinate.linear.solver import Solution


@dataclass(frozen=True)
class Training:
    """The rows that a model was fitted to, for the analyses that go back to them."""

    frame: pd.DataFrame
    rows: Rows
    solution: Solution


class FormulaModel(LinearResults):
    """A fitted ordinal regression that predicts from raw frames. `ordinate.fit` makes it.

    Attributes
    ----------
    formula : str
    levels_ : ndarray of shape (K,)
    thresholds_ : ndarray of shape (K-1,)
    loglik_, aic_, bic_ : float
    """

    def __init__(
        self,
        formula: str,
        target: str,
        predictor: Predictor,
        estimates: Estimates,
        left_out: dict[str, int],
        training: Training | None,
    ) -> None:
        self.formula, self.target = formula, target
        self._predictor, self._estimates, self._left_out, self._training = (
            predictor,
            estimates,
            left_out,
            training,
        )

    @property
    def levels_(self) -> np.ndarray:
        return self._estimates.scale.labels

    def predict_distribution(self, data: Any) -> OrdinalDistribution:
        """The level probabilities (N, K) of a frame's rows. A row with a missing value gets NaN."""
        return self._estimates.distribution(*self._inputs(data))

    def predict(self, data: Any, decode: Any = "median") -> np.ndarray:
        """Labels (N,) by any rule of `OrdinalDistribution.decode`. A row with a missing value gets none."""
        return self._estimates.decode(decode, *self._inputs(data))

    def __repr__(self) -> str:
        settings = self._estimates.settings
        return f"FormulaModel({self.formula!r}, link={settings.link!r}, family={settings.family!r})"

    def _inputs(self, data: Any) -> list[Any]:
        """The score, nominal columns and scale columns of every row."""
        frame = as_frame(data)
        complete = self._predictor.complete_rows(frame)
        if not complete.all():
            warn(f"{(~complete).sum():,} of {len(frame):,} rows have missing values, and get no prediction.")
            frame = frame[complete]
        if not len(frame):
            return [np.full(len(complete), np.nan)]
        features, offset, *others = self._predictor.matrices(frame)
        inputs = [self._estimates.score(features) + (0 if offset is None else offset), *others]
        return (
            inputs
            if complete.all()
            else [None if part is None else _aligned(part, complete) for part in inputs]
        )

    def _heading(self) -> str:
        return self.formula

    def _rows_left_out(self) -> dict[str, int]:
        return self._left_out


def _aligned(values: np.ndarray, present: np.ndarray) -> np.ndarray:
    aligned = np.full((len(present), *values.shape[1:]), np.nan)
    aligned[present] = values
    return aligned
