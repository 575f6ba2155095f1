"""A saved model, as `predict` and `evaluate` use it."""

from typing import Any

import numpy as np
import pandas as pd

from ordinate.calibration.cuts import costs_of, is_kappa
from ordinate.cli.inputs import Wanted
from ordinate.core import OrdinalDistribution
from ordinate.data import complete_rows
from ordinate.errors import InputError
from ordinate.io.saving.archive import load
from ordinate.models.base import Model


def load_model(path: str) -> tuple[Model, Wanted]:
    """The model, and each column that it needs, with the type or the categories that it had in training."""
    if not isinstance(model := load(path), Model):
        raise InputError(
            f"{path!r} holds a {type(model).__name__} but no model. Save the two as one Calibrated."
        )
    if (inputs := model.schema_.inputs) is None:
        raise InputError(
            "This model was fitted to an array, so it cannot find its columns by name. Fit it to a frame."
        )
    return model, [(name, "category" if kind == "text" else kind) for name, kind in inputs.items()]


def decoding_rule(model: Model, asked: str | None) -> Any:
    if not is_kappa(rule := asked or model.decode):
        return rule
    if (cuts := getattr(getattr(model, "model", model), "kappa_cuts_", None)) is not None:
        return costs_of(cuts, model.scale_)
    if np.ndim(model.decode) != 2:
        raise InputError("This model has no cuts for kappa. Fit it with --decode kappa.")
    return model.decode


def predict_where_possible(model: Model, features: pd.DataFrame) -> OrdinalDistribution:
    """A row that lacks a required value gets NaN."""
    if (complete := complete_rows(features, list(model.schema_.required))).all():
        return model.predict_distribution(features)
    pmf = np.full((len(features), len(model.levels_)), np.nan)
    if complete.any():
        pmf[complete] = model.predict_distribution(features[complete]).pmf
    return OrdinalDistribution(pmf, model.scale_)
