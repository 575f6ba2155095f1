"""The metrics that add up over Dask partitions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import pandas as pd

from ordinate._utils.lazy import is_lazy
from ordinate.core import carried_order, finite_vector, label_array
from ordinate.errors import InputError
from ordinate.metrics import alignment
from ordinate.metrics.tally import Tally
from ordinate.metrics.totals import ScoreTotals
from ordinate.partitioned.graph import identity, task, total, zipped
from ordinate.partitioned.predictions import PartitionedDistribution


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
    return alignment.tally(
        true, predicted, cells.order if levels is None else levels, list(cells.weights.values())
    )


def _matched(function: Callable[..., Any], y_true: Any, y_pred: Any, weight: Any) -> list[Any]:
    if not isinstance(y_pred, PartitionedDistribution):
        if not is_lazy(y_pred):
            raise InputError("y_true is a Dask collection, so y_pred must be one too.")
        return zipped(
            lambda predicted, true, weight: function(true, predicted, weight), y_pred, y_true, weight
        )
    pairs = zipped(lambda _, true, weight: (true, weight), y_pred.data, y_true, weight)
    return [
        task(lambda pair, dist: function(pair[0], dist, pair[1]), *both)
        for both in zip(pairs, y_pred.to_delayed(), strict=True)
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
