"""Uses a model once as it is loaded, so that parts which do not fit together fail then, and not at some later call."""

import warnings
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from ordinate.core import OrdinalDistribution
from ordinate.errors import InputError
from ordinate.models.base import Model
from ordinate.models.linear.base import LinearModel

_EXAMPLES = {"number": 1.0, "text": "some words", "date": pd.Timestamp("2020-01-01")}


def try_out(model: Any) -> None:
    """Raises whatever the model does. An `InputError` is about the made-up row, such as its logarithm, and is no fault."""
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"), suppress(InputError):
        if isinstance(model, LinearModel):
            model.coefficients()
        for part in filter(
            None, (getattr(model, name, None) for name in ("model", "calibrator", "conformal"))
        ):
            try_out(part)
        size = len(model.scale_)
        if not isinstance(model, Model):
            even = OrdinalDistribution(np.full((1, size), 1 / size), model.scale_)
            (getattr(model, "transform", None) or model.predict)(even)
        elif model.predict_distribution(_row(model)).pmf.shape != (1, size):
            raise ValueError("its predictions do not fit its levels")


def _row(model: Any) -> Any:
    if (inputs := model.schema_.inputs) is None:
        return _row(model.model) if hasattr(model, "model") else np.ones((1, model.n_features_in_))
    return {name: kind[0] if isinstance(kind, list) else _EXAMPLES.get(kind) for name, kind in inputs.items()}
