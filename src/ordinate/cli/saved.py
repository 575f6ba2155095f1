"""What a saved model needs of a file, whichever kind of model it is."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ordinate.distribution import OrdinalDistribution
from ordinate.errors import InputError
from ordinate.reading.columns import Expected
from ordinate.saving.archive import load


@dataclass(frozen=True)
class Saved:
    whole: Any
    """With any calibration."""

    @classmethod
    def load(cls, path: str) -> Saved:
        saved = cls(load(path))
        if not hasattr(saved.whole, "predict_distribution"):
            raise InputError(
                f"{path!r} holds a {type(saved.whole).__name__} but no model. Save the two as one Calibrated."
            )
        if not hasattr(saved.model, "_predictor") and not hasattr(saved.model, "feature_names_in_"):
            raise InputError(
                "This model was fitted to an array, so it cannot find its columns by name. Fit it to a frame."
            )
        return saved

    @property
    def model(self) -> Any:
        model = self.whole
        while hasattr(model, "calibrator"):
            model = model.model
        return model

    @property
    def target(self) -> str | None:
        return getattr(self.model, "target", None) or getattr(self.model, "_target", None)

    def rule(self, asked: str | None) -> Any:
        return asked or getattr(self.model, "decode", "median")

    def wanted(self) -> list[tuple[str, Expected]]:
        """Each column, with the type or the categories that it had in training."""
        model = self.model
        if hasattr(model, "_encoder"):
            triples = zip(
                model.feature_names_in_, model._encoder.kinds, model._encoder.categories, strict=True
            )
            return [
                (name, known or ("category" if kind == "ordered" else kind)) for name, kind, known in triples
            ]
        design = getattr(model, "_predictor", None) or model._design
        if design is None:
            return [(name, "number") for name in model.feature_names_in_]
        wanted = {name: design.categories.get(name, kind) for name, kind in design.kinds.items()}
        for groups in getattr(model, "_groups", []):
            for name, labels in zip(groups.variables, groups.labels, strict=True):
                wanted.setdefault(
                    name, "date" if isinstance(labels[0], pd.Timestamp) else list(dict.fromkeys(labels))
                )
        return list(wanted.items())

    def predict(self, features: pd.DataFrame) -> OrdinalDistribution:
        """A row that a linear model cannot predict, for a missing value, gets NaN."""
        complete = np.ones(len(features), bool)
        if not hasattr(self.model, "_encoder"):
            for name in self.model._predictor.kinds if hasattr(self.model, "_predictor") else features:
                complete &= features[name].notna().to_numpy()
        if complete.all():
            return self.whole.predict_distribution(features)
        pmf, scale = np.full((len(features), len(self.whole.levels_)), np.nan), self.whole.levels_
        if complete.any():
            part = self.whole.predict_distribution(features[complete])
            pmf, scale = np.full((len(features), len(part.levels)), np.nan), part.scale
            pmf[complete] = part.pmf
        return OrdinalDistribution(pmf, scale)
