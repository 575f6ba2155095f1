"""Names for what the public functions take."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike


class Frame(Protocol):
    """A pandas, polars or Dask DataFrame."""

    @property
    def columns(self) -> Any: ...


Table: TypeAlias = Frame | Mapping[str, Any] | Sequence[Mapping[str, Any]]
"""Rows with named columns: a frame, a dict of columns or of one row's values, or a list of dicts."""
Features: TypeAlias = Table | ArrayLike
"""A table, or an array (N, P)."""
Numbers: TypeAlias = ArrayLike
"""A list, an array, a tensor or a column of numbers."""
RowWeights: TypeAlias = Numbers | None
"""A weight for each row, or None for equal ones. A weight of 2 acts as a repeated row."""
Labels: TypeAlias = ArrayLike | Sequence[Any]
"""A list, an array, a tensor or a column of labels."""
LevelOrder: TypeAlias = Iterable[Hashable]
"""The labels of a scale, lowest first."""
DecodeRule: TypeAlias = (
    Literal["median", "mode", "mean", "kappa"] | float | np.ndarray | Sequence[Sequence[float]]
)
"""How a distribution becomes a label: by name, as a quantile, or by a cost matrix (K, K). Only a learner has "kappa"."""
ClassWeight: TypeAlias = Literal["balanced"] | Mapping[Any, float]
Seed: TypeAlias = int | np.random.RandomState
LinkName: TypeAlias = Literal["logit", "probit", "cloglog", "loglog", "cauchit"]
FamilyName: TypeAlias = Literal["cumulative", "sequential", "adjacent"]
ThresholdStructure: TypeAlias = Literal["flexible", "equidistant", "symmetric"]
Quantity: TypeAlias = (
    Literal["probability", "exceedance", "expected_rank", "mean", "median"]
    | Mapping[Literal["quantile", "exceedance"], Labels]
)
"""What to predict: by name, or some quantiles, or the chances of being above some values."""
