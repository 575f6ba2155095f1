"""Lazy predictions of any fitted model."""

from collections.abc import Callable
from functools import partial
from operator import attrgetter, call
from typing import Any

import dask.array
import numpy as np
import pandas as pd

from ordinate._utils.lazy import NOT_ON_PARTITIONS
from ordinate.core import Array, BaseDistribution, OrdinalDistribution
from ordinate.core.types import DecodeRule, Numbers
from ordinate.errors import InputError
from ordinate.partitioned.graph import identity, parts_of, task

Predict = Callable[..., Any]


class PartitionedDistribution(BaseDistribution):
    """What `predict_distribution` gives for a Dask collection: one lazy `OrdinalDistribution` a partition.

    Probabilities are Dask arrays (N, K). Decoded labels are a Dask Series for a frame, else an array.

    Parameters
    ----------
    predict : Delayed
        The function from a partition to its distribution. As one task, the model crosses the network once.
    levels : ndarray of shape (K,)
    data : Dask collection
        The rows that were predicted, whose partitions and index the results share.
    """

    def __init__(self, predict: Any, levels: np.ndarray, data: Any) -> None:
        self._predict, self.levels, self.data = predict, levels, data

    @property
    def pmf(self) -> Array:
        """P(Y = k), (N, K)."""
        return self._table("pmf", len(self.levels))

    @property
    def cdf(self) -> Array:
        """P(Y <= k), (N, K)."""
        return self._table("cdf", len(self.levels))

    @property
    def exceedance(self) -> Array:
        """P(Y > k) for the K-1 cuts, (N, K-1)."""
        return self._table("exceedance", len(self.levels) - 1)

    def least_cost(self, cost: Numbers) -> Array:
        """The labels with the least expected cost.

        Parameters
        ----------
        cost : array of shape (K, K)
            `cost[true, predicted]`, in rank order.

        Returns
        -------
        Dask Series or array of shape (N,)
        """
        return self.decode(np.asarray(cost))

    def expected_rank(self) -> Array:
        """The mean rank: a number from 0 to K-1, not a label.

        Returns
        -------
        Dask Series or array of shape (N,)
        """
        return self._column(OrdinalDistribution.expected_rank, float)

    def expected_value(self) -> Array:
        """The mean in the labels' own units. The levels must be numbers.

        Returns
        -------
        Dask Series or array of shape (N,)
        """
        return self._column(OrdinalDistribution.expected_value, float)

    def decode(self, rule: DecodeRule = "median") -> Array:
        """One label for each row, by a rule.

        Parameters
        ----------
        rule : {"median", "mode", "mean"}, float or array of shape (K, K)
            A number is a quantile, and a matrix is `cost[true, predicted]`.

        Returns
        -------
        Dask Series or array of shape (N,)
        """
        return self._column(partial(OrdinalDistribution.decode, rule=rule), self.levels.dtype)

    def quantile(self, q: float) -> Array:
        """The lowest labels whose CDF reaches `q`.

        Parameters
        ----------
        q : float
            From 0 to 1.

        Returns
        -------
        Dask Series or array of shape (N,)
        """
        return self.decode(float(q))

    def compute(self) -> OrdinalDistribution:
        """All the rows, in memory.

        Returns
        -------
        OrdinalDistribution of shape (N, K)
        """
        parts = dask.compute(*self.to_delayed())
        pmf = np.concatenate([part.pmf for part in parts])
        return OrdinalDistribution.unchecked(pmf, None, parts[0].scale)

    def to_delayed(self) -> list[Any]:
        """One lazy `OrdinalDistribution` for each partition.

        Returns
        -------
        list of Delayed
        """
        return [task(call, self._predict, part) for part in parts_of(self.data)]

    def __dask_graph__(self) -> None:
        """Marks it as lazy, so that what cannot run on partitions refuses it."""

    def __repr__(self) -> str:
        return f"PartitionedDistribution(partitions={self.data.npartitions}, levels={self.levels.tolist()})"

    def _table(self, name: str, width: int) -> Any:
        return _array([task(attrgetter(name), part) for part in self.to_delayed()], self.data, float, width)

    def _column(self, function: Callable[[OrdinalDistribution], Any], dtype: Any) -> Any:
        return _vector(self._predict, function, self.data, dtype)


def lazy_distribution(predict: Predict, levels: np.ndarray, data: Any, options: dict[str, Any]) -> Any:
    empty = OrdinalDistribution(np.empty((0, len(levels))), levels)
    return PartitionedDistribution(_shipped(predict, empty, options), levels, data)


def lazy_labels(predict: Predict, levels: np.ndarray, data: Any, options: dict[str, Any]) -> Any:
    return _vector(_shipped(predict, levels[:0], options), identity, data, levels.dtype)


def _shipped(predict: Predict, empty: Any, options: dict[str, Any]) -> Any:
    if any(np.ndim(value) == 1 for value in options.values()):
        raise InputError(
            f"An option with a value for each row cannot go with partitioned rows. {NOT_ON_PARTITIONS}"
        )
    return task(partial(identity, lambda part: predict(part, **options) if len(part) else empty))


def _array(parts: list[Any], data: Any, dtype: Any, *width: int) -> Any:
    lengths = data.chunks[0] if hasattr(data, "chunks") else [np.nan] * len(parts)
    shapes = [(length, *width) for length in lengths]
    blocks = [dask.array.from_delayed(part, shape, dtype) for part, shape in zip(parts, shapes, strict=True)]
    return dask.array.concatenate(blocks, allow_unknown_chunksizes=True)


def _vector(predict: Any, finish: Callable[[Any], Any], data: Any, dtype: Any) -> Any:
    if hasattr(data, "chunks"):
        return _array([task(finish, task(call, predict, part)) for part in parts_of(data)], data, dtype)
    # Dask then knows that the result lines up with the data. Otherwise it joins them on an index that may repeat.
    meta = pd.Series(np.empty(0, dtype), data._meta.index, name="prediction")
    return data.map_partitions(_series, predict, finish, meta=meta, enforce_metadata=False)


def _series(part: pd.DataFrame, predict: Predict, finish: Callable[[Any], Any]) -> pd.Series:
    return pd.Series(finish(predict(part)), part.index, name="prediction")
