"""The target of a fit: ranks among the levels that occur, with weights."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ordinate.core import Levels, probability_rows, weight_vector
from ordinate.errors import InputError, LevelError, listing
from ordinate.imbalance import class_weights

MAX_LEVELS = 1_000_000


@dataclass(frozen=True)
class Outcome:
    """One entry for each row of positive weight, or for each positive cell of rows of probabilities."""

    scale: Levels
    observed: np.ndarray
    """The ranks on `scale` that occur."""
    ranks: np.ndarray
    """Each entry's position in `observed`, so that the solver never sees an empty level."""
    weight: np.ndarray | None
    index: np.ndarray | None
    """Each entry's row, unless they are one to one."""
    top: np.ndarray | None = None
    """Where entries are ranges, the highest position of each; `ranks` has the lowest."""

    @classmethod
    def of(cls, y: Any, levels: Any, rows: int, sample_weight: Any = None, least_levels: int = 2) -> Outcome:
        """From labels (N,) or rows of probabilities (N, K)."""
        shape = y.shape if hasattr(y, "shape") else np.shape(y)
        if len(shape) not in (1, 2) or shape[0] != rows:
            raise InputError(
                f"y must have one label or row of probabilities for each of the {rows} rows; got {shape}."
            )
        weight = None if sample_weight is None else weight_vector("sample_weight", sample_weight, rows)
        index = None
        if len(shape) == 2 and shape[1] > 1:
            scale = Levels(range(shape[1]) if levels is None else levels)
            if len(scale) != shape[1]:
                raise LevelError(
                    f"y has {shape[1]} columns of probabilities, but there are {len(scale)} levels."
                )
            if (values := scale.columns_in_order(y)).dtype == bool and (values.sum(1) > 1).any():
                raise InputError(
                    "y holds ranges of levels, which only the losses of ordinate.nn can fit. Train a network on them, "
                    "or merge the levels that the ranges cannot tell apart."
                )
            shares = probability_rows("y", values.astype(np.float64))
            shares = shares if weight is None else shares * weight[:, None]
            index, ranks = np.nonzero(shares)
            weight = shares[index, ranks]
        else:
            scale = Levels.of(y, levels)
            ranks = scale.encode(y)
            if weight is not None and not weight.all():
                index = np.flatnonzero(weight)
                ranks, weight = ranks[index], weight[index]
            weight = None if weight is None or (weight == 1).all() else weight
        if len(scale) > MAX_LEVELS:
            raise LevelError(f"The outcome has {len(scale):,} levels; the limit is {MAX_LEVELS:,}. Round it.")
        is_seen = np.bincount(ranks, minlength=len(scale)) > 0
        observed = np.flatnonzero(is_seen)
        if len(observed) < least_levels:
            raise LevelError(
                f"The rows hold only one class, {listing(scale.labels[observed])}. A fit needs at least 2 levels."
            )
        if len(observed) < len(scale):
            ranks = (is_seen.cumsum() - 1)[ranks]
            if scale.inferred:
                scale, observed = Levels(scale.labels[observed], inferred=True), np.arange(len(observed))
        return cls(scale, observed, ranks, weight, index)

    def reweighted(self, class_weight: Any) -> Outcome:
        """With the weights multiplied by class weights: "balanced", or a dict from label to weight."""
        if class_weight is None:
            return self
        if isinstance(class_weight, dict):
            by_rank = np.ones(len(self.scale))
            weights = weight_vector("class_weight", list(class_weight.values()))
            by_rank[self.scale.encode(list(class_weight))] = weights
            by_level = by_rank[self.observed]
            if not by_level.all():
                raise InputError("Each class_weight must be above 0. To drop a level, leave out its rows.")
        elif isinstance(class_weight, str) and class_weight == "balanced":
            by_level = class_weights(np.bincount(self.ranks, self.weight))
        else:
            raise InputError(
                f"class_weight must be None, 'balanced' or a dict by label; got {class_weight!r}."
            )
        return replace(self, weight=by_level[self.ranks] * (1 if self.weight is None else self.weight))

    def for_entries(self, by_row: Any) -> Any:
        return by_row if by_row is None or self.index is None else by_row[self.index]
