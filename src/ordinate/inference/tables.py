"""Wald statistics and intervals as tidy tables."""

import re
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ordinate.errors import InputError, listing


def critical_value(confidence: float) -> float:
    if not 0 < confidence < 1:
        raise InputError(f"level must be between 0 and 1, such as 0.95; got {confidence}.")
    return float(special.ndtri(0.5 + confidence / 2))


def wald_table(estimate: np.ndarray, std_error: np.ndarray, index: Any, confidence: float) -> pd.DataFrame:
    with np.errstate(all="ignore"):
        z = estimate / std_error
    margin = critical_value(confidence) * std_error
    values = np.c_[estimate, std_error, z, 2 * special.ndtr(-abs(z)), estimate - margin, estimate + margin]
    return pd.DataFrame(values, index, ["estimate", "std_error", "z", "p_value", "ci_low", "ci_high"])


def coefficients_named(terms: Any, names: list[str]) -> list[str]:
    """Coefficients by their own names, or by their term's."""
    if terms is None:
        return names
    chosen = []
    for term in [terms] if isinstance(terms, str) else terms:
        # Its dummies and its slopes by cut, but not its interactions.
        own = [name for name in names if name == term or name.startswith((f"{term}[", f"{term} @"))]
        found = [name for name in own if ":" not in name[len(term) :]]
        if not found:
            raise InputError(f"There is no coefficient {term!r}. They are {listing(names, 30)}.")
        chosen += found
    return chosen


def readable(name: str) -> str:
    """A coefficient's name for readers of a figure or report: "vote[T.Dole]:age" is "vote = Dole x age"."""
    return re.sub(r"\[T\.(.*?)\](:|$| @)", lambda match: f" = {match[1]}{match[2].replace(':', ' x ')}", name)
