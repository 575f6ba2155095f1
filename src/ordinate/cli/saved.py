"""A saved model, as `predict` and `evaluate` use it."""

from argparse import Namespace
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ordinate.calibration.cuts import costs_of, is_kappa
from ordinate.cli.inputs import Wanted
from ordinate.core import OrdinalDistribution
from ordinate.data import Codebook, category_codes, complete_rows
from ordinate.errors import InputError, warn
from ordinate.io.reading.non_answers import refuse_stray_codes
from ordinate.io.saving.archive import load
from ordinate.models.base import Model

_MOST_NAMED = 10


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


def codebook_of(model: Model) -> Codebook:
    return getattr(model, "model", model).codebook_ or Codebook({})


def predict_where_possible(
    model: Model, features: pd.DataFrame, arguments: Namespace
) -> tuple[OrdinalDistribution, list[str]]:
    """A row that lacks a required value gets NaN. So does one with an answer that the model cannot use, which is named."""
    schema, codebook, unseen = model.schema_, codebook_of(model), []
    complete = complete_rows(features, list(schema.required))
    features = features.copy(deep=False)
    inputs, given = schema.inputs or {}, features.copy(deep=False)
    measured = [name for name, known in inputs.items() if known == "number"]
    for name in (name for name in measured if features[name].dtype == object):
        features[name] = pd.to_numeric(features[name], errors="coerce")
    if not (arguments.keep_non_answers or codebook.keeps_non_answers):
        refuse_stray_codes(features[measured], {name: codebook[name].span for name in measured})
    for name, known in inputs.items():
        if name in measured and codebook[name].steps and len(codebook[name].answers) > 1:
            is_usable = features[name].between(*codebook[name].span)
        elif isinstance(known, list) and name in schema.required:
            is_usable = category_codes(given[name], known, refuse_unseen=False) >= 0
        elif name in measured and given[name].dtype == object:
            is_usable = features[name].notna()
        else:
            continue
        complete &= ~(is_new := (given[name].notna() & ~is_usable).to_numpy())
        unseen += [f"row {row:,} ({name!r} holds {value!r})" for row, value in given[name][is_new].items()]
    if complete.all():
        return model.predict_distribution(features), unseen
    pmf = np.full((len(features), len(model.levels_)), np.nan)
    if complete.any():
        pmf[complete] = model.predict_distribution(features[complete]).pmf
    return OrdinalDistribution(pmf, model.scale_), unseen


@dataclass
class Unseen:
    """The answers that kept rows from a prediction: how many, and the first."""

    count: int = 0
    first: list[str] = field(default_factory=list)

    def add(self, found: list[str]) -> None:
        self.count, self.first = self.count + len(found), (self.first + found)[:_MOST_NAMED]

    def announce(self) -> None:
        if self.count:
            more = f", and {self.count - len(self.first):,} more" * (self.count > len(self.first))
            warn(f"No prediction for a value that training lacked: {', '.join(self.first)}{more}.")
