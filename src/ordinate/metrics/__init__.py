"""Order-aware metrics.

Each takes `(y_true, y_pred, *, levels=None, sample_weight=None)` and returns a float. `y_true` holds labels,
(N,) or (N, d1, ...). `y_pred` holds labels too, or is an `OrdinalDistribution`, which label metrics decode by
its median. NumPy, torch, pandas and polars all work.

Distances are counted in ranks on the scale. That is `levels`, else the distribution's levels, else the order
of a Categorical or Enum. With none of these, whole or half numbers span their range.
"""

from ordinate.metrics.functions import (
    accuracy,
    calibration_error,
    concordance,
    confusion_matrix,
    kendall_tau,
    linear_kappa,
    log_loss,
    macro_mean_absolute_error,
    mean_absolute_error,
    quadratic_kappa,
    ranked_probability_score,
    root_mean_squared_error,
    spearman,
)
from ordinate.metrics.scorers import scorer

__all__ = [
    "accuracy",
    "calibration_error",
    "concordance",
    "confusion_matrix",
    "kendall_tau",
    "linear_kappa",
    "log_loss",
    "macro_mean_absolute_error",
    "mean_absolute_error",
    "quadratic_kappa",
    "ranked_probability_score",
    "root_mean_squared_error",
    "scorer",
    "spearman",
]
