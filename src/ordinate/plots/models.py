"""What the figures of a linear model ask of it."""

from typing import Any

from ordinate.errors import InputError
from ordinate.fitting import Fit
from ordinate.inference.tables import scope_of
from ordinate.models.linear.base import LinearModel


def with_scope(label: str, fit: Fit, is_averaged: bool) -> str:
    return ", ".join(filter(None, [label, scope_of(fit, is_averaged)]))


def fit_of(model: Any) -> Fit:
    if not isinstance(model, LinearModel):
        raise InputError(
            f"This figure is for a linear model, such as ordinate.fit gives; got {type(model).__name__}."
        )
    return model.fit_
