"""Wald statistics and intervals as tidy tables."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ordinate.errors import InputError


def critical_value(level: float) -> float:
    if not 0 < level < 1:
        raise InputError(f"level must be between 0 and 1, such as 0.95; got {level}.")
    return float(special.ndtri(0.5 + level / 2))


def wald_table(estimate: np.ndarray, std_error: np.ndarray, index: Any, level: float) -> pd.DataFrame:
    with np.errstate(all="ignore"):
        z = estimate / std_error
    margin = critical_value(level) * std_error
    values = np.c_[estimate, std_error, z, 2 * special.ndtr(-abs(z)), estimate - margin, estimate + margin]
    return pd.DataFrame(values, index, ["estimate", "std_error", "z", "p_value", "ci_low", "ci_high"])
