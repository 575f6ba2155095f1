"""Lazy predictions of any fitted model, and the metrics that add up over them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from operator import call
from typing import Any

import dask.array
import dask.dataframe
import numpy as np
import pandas as pd

from ordinate.checks import finite_vector
from ordinate.distribution import OrdinalDistribution
from ordinate.errors import InputError
from ordinate.lazy import NOT_ON_PARTITIONS, is_lazy
from ordinate.levels import carried_order, label_array
from ordinate.metrics.alignment import tally as tally_in_memory
from ordinate.metrics.tally import Tally
from ordinate.metrics.totals import ScoreTotals
from ordinate.partitioned.graph import identity, parts_of, task, total, zipped


class PartitionedDistribution:
    """What `predict_distribution` gives for a Dask collection: one lazy `OrdinalDistribution` a partition.

    Probabilities are Dask arrays (N, K). Decoded labels are a Dask Series for a frame, else an array.
    """

    def __init__(self, parts: list[Any], levels: np.ndarray, data: Any) -> None:
        self._parts, self.levels, self._data = parts, levels, data

    @property
    def pmf(self) -> Any:
        return _array(self._mapped(lambda part: part.pmf), self._data, float, len(self.levels))

    @property
    def cdf(self) -> Any:
        return _array(self._mapped(lambda part: part.cdf), self._data, float, len(self.levels))

    @property
    def exceedance(self) -> Any:
        return _array(self._mapped(lambda part: part.exceedance), self._data, float, len(self.levels) - 1)

    def least_cost(self, cost: Any) -> Any:
        return self.decode(np.asarray(cost))

    def expected_rank(self) -> Any:
        return _vector(self._mapped(OrdinalDistribution.expected_rank), self._data, float)

    def expected_value(self) -> Any:
        return _vector(self._mapped(OrdinalDistribution.expected_value), self._data, float)

    def decode(self, rule: Any = "median") -> Any:
        return _vector(
            self._mapped(partial(OrdinalDistribution.decode, rule=rule)), self._data, self.levels.dtype
        )

    def median(self) -> Any:
        return self.decode("median")

    def mode(self) -> Any:
        return self.decode("mode")

    def mean(self) -> Any:
        return self.decode("mean")

    def quantile(self, q: float) -> Any:
        return self.decode(float(q))

    def compute(self) -> OrdinalDistribution:
        """All the rows, in memory."""
        parts = dask.compute(*self._parts)
        return OrdinalDistribution.unchecked(
            np.concatenate([part.pmf for part in parts]), None, parts[0].scale
        )

    def to_delayed(self) -> list[Any]:
        return list(self._parts)

    def __dask_graph__(self) -> None:
        """Marks it as lazy, so that what cannot run on partitions refuses it."""

    def __repr__(self) -> str:
        return f"PartitionedDistribution(partitions={len(self._parts)}, levels={self.levels.tolist()})"

    def _mapped(self, function: Callable[[OrdinalDistribution], Any]) -> list[Any]:
        return [task(function, part) for part in self._parts]


def lazy_distribution(
    predict: Callable[..., Any], levels: np.ndarray, data: Any, options: dict[str, Any]
) -> Any:
    empty = OrdinalDistribution(np.empty((0, len(levels))), levels)
    return PartitionedDistribution(_predicted(predict, empty, data, options), levels, data)


def lazy_labels(predict: Callable[..., Any], levels: np.ndarray, data: Any, options: dict[str, Any]) -> Any:
    return _vector(_predicted(predict, levels[:0], data, options), data, levels.dtype)


def _predicted(predict: Callable[..., Any], empty: Any, data: Any, options: dict[str, Any]) -> list[Any]:
    if any(np.ndim(value) == 1 for value in options.values()):
        raise InputError(
            f"An option with a value for each row cannot go with partitioned rows. {NOT_ON_PARTITIONS}"
        )
    # One task holds the model, so that it crosses the network once.
    shipped = task(partial(identity, lambda part: predict(part, **options) if len(part) else empty))
    return [task(call, shipped, part) for part in parts_of(data)]


def _array(parts: list[Any], data: Any, dtype: Any, *width: int) -> Any:
    lengths = data.chunks[0] if hasattr(data, "chunks") else [np.nan] * len(parts)
    blocks = [
        dask.array.from_delayed(part, (length, *width), dtype)
        for part, length in zip(parts, lengths, strict=True)
    ]
    return dask.array.concatenate(blocks, allow_unknown_chunksizes=True)


def _vector(parts: list[Any], data: Any, dtype: Any) -> Any:
    if hasattr(data, "chunks"):
        return _array(parts, data, dtype)
    pieces = [task(_series, *pair) for pair in zip(parts, parts_of(data), strict=True)]
    meta = _series(np.empty(0, dtype), data._meta)
    return dask.dataframe.from_delayed(
        pieces, meta, data.divisions if data.known_divisions else None, verify_meta=False
    )


def _series(values: np.ndarray, like: Any) -> pd.Series:
    return pd.Series(values, like.index, name="prediction")


def score_totals(y_true: Any, y_pred: Any, levels: Any, sample_weight: Any) -> ScoreTotals:
    if not isinstance(y_pred, PartitionedDistribution):
        raise InputError("On partitions, this metric takes the result of predict_distribution.")
    parts = _matched(
        lambda y, dist, weight: ScoreTotals.of(y, dist, levels, weight), y_true, y_pred, sample_weight
    )
    return total(identity, parts).compute()


def tally(y_true: Any, y_pred: Any, levels: Any, sample_weight: Any) -> Tally:
    if isinstance(y_pred, PartitionedDistribution):
        return score_totals(y_true, y_pred, levels, sample_weight).tally()
    cells = total(identity, _matched(_Cells.of, y_true, y_pred, sample_weight)).compute()
    true, predicted = (label_array([pair[side] for pair in cells.weights]) for side in (0, 1))
    return tally_in_memory(
        true, predicted, cells.order if levels is None else levels, list(cells.weights.values())
    )


def _matched(function: Callable[..., Any], y_true: Any, y_pred: Any, weight: Any) -> list[Any]:
    if not isinstance(y_pred, PartitionedDistribution):
        if not is_lazy(y_pred):
            raise InputError("y_true is a Dask collection, so y_pred must be one too.")
        return zipped(
            lambda predicted, true, weight: function(true, predicted, weight), y_pred, y_true, weight
        )
    pairs = zipped(lambda _, true, weight: (true, weight), y_pred._data, y_true, weight)
    return [
        task(lambda pair, dist: function(pair[0], dist, pair[1]), *both)
        for both in zip(pairs, y_pred._parts, strict=True)
    ]


class _Cells:
    """The weight of each pair of true and predicted labels."""

    def __init__(self, weights: dict[Any, float], order: Any) -> None:
        self.weights, self.order = weights, order

    @classmethod
    def of(cls, true: Any, predicted: Any, weight: Any) -> _Cells:
        pairs = pd.DataFrame({"true": label_array(true), "predicted": label_array(predicted)})
        pairs["weight"] = 1.0 if weight is None else finite_vector("sample_weight", weight)
        if (pairs["weight"] < 0).any():
            raise InputError("sample_weight must not be negative.")
        return cls(
            pairs.groupby(["true", "predicted"], dropna=False)["weight"].sum().to_dict(), carried_order(true)
        )

    def __add__(self, other: _Cells) -> _Cells:
        pairs = self.weights | other.weights
        return _Cells(
            {pair: self.weights.get(pair, 0) + other.weights.get(pair, 0) for pair in pairs},
            self.order if self.order == other.order else None,
        )
