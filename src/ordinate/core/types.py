"""Names for what the public functions take."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike


class Frame(Protocol):
    """A pandas, polars or Dask DataFrame."""

    @property
    def columns(self) -> Any: ...


type Table = Frame | Mapping[str, Any] | Sequence[Mapping[str, Any]]
"""Rows with named columns: a frame, a dict of columns or of one row's values, or a list of dicts."""
type Features = Table | ArrayLike
"""A table, or an array (N, P)."""
type Numbers = ArrayLike
"""A list, an array, a tensor or a column of numbers."""
type RowWeights = Numbers | None
"""A weight for each row, or None for equal ones. A weight of 2 acts as a repeated row."""
type Labels = ArrayLike | Sequence[Any]
"""A list, an array, a tensor or a column of labels."""
type LevelOrder = Iterable[Hashable]
"""The labels of a scale, lowest first."""
type DecodeRule = Literal["median", "mode", "mean", "kappa"] | float | np.ndarray | Sequence[Sequence[float]]
"""How a distribution becomes a label: by name, as a quantile, or by a cost matrix (K, K). Only a learner has "kappa"."""
type ClassWeight = Literal["balanced"] | Mapping[Any, float]
type PenaltyStrength = float | Literal["cv"]
type Seed = int | np.random.RandomState
type LinkName = Literal["logit", "probit", "cloglog", "loglog", "cauchit"]
type FamilyName = Literal["cumulative", "sequential", "adjacent"]
type ThresholdStructure = Literal["flexible", "equidistant", "symmetric"]
type Quantity = (
    Literal["probability", "exceedance", "expected_rank", "mean", "median"]
    | Mapping[Literal["quantile", "exceedance"], Labels]
)
"""What to predict: by name, or some quantiles, or the chances of being above some values."""
