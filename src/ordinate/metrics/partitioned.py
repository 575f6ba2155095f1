"""The metrics that add up over Dask partitions."""

from typing import Any

import pandas as pd

from ordinate._utils.lazy import is_lazy
from ordinate.core import carried_order, finite_vector, label_array
from ordinate.errors import InputError
from ordinate.metrics import alignment
from ordinate.metrics.tally import Tally
from ordinate.metrics.totals import ScoreTotals, add_by_key
from ordinate.partitioned.graph import identity, task, total, zipped
from ordinate.partitioned.predictions import PartitionedDistribution


def score_totals(y_true: Any, y_pred: Any, levels: Any, sample_weight: Any) -> ScoreTotals:
    if not isinstance(y_pred, PartitionedDistribution):
        raise InputError("On partitions, this metric takes the result of predict_distribution.")
    truths = zipped(lambda _, true, weight: (true, weight), y_pred.data, y_true, sample_weight)

    def score(truth: tuple, distribution: Any) -> ScoreTotals:
        return ScoreTotals.of(truth[0], distribution, levels, truth[1])

    parts = [task(score, *pair) for pair in zip(truths, y_pred.to_delayed(), strict=True)]
    return total(identity, parts).compute()


def tally(y_true: Any, y_pred: Any, levels: Any, sample_weight: Any) -> Tally:
    if isinstance(y_pred, PartitionedDistribution):
        return score_totals(y_true, y_pred, levels, sample_weight).tally()
    if not is_lazy(y_pred):
        raise InputError("y_true is a Dask collection, so y_pred must be one too.")
    cells = total(identity, zipped(_Cells.of, y_pred, y_true, sample_weight)).compute()
    true, predicted = (label_array([pair[side] for pair in cells.weights]) for side in (0, 1))
    levels = cells.order if levels is None else levels
    return alignment.tally(true, predicted, levels, list(cells.weights.values()))


class _Cells:
    """The weight of each pair of true and predicted labels."""

    def __init__(self, weights: dict[Any, float], order: Any) -> None:
        self.weights, self.order = weights, order

    @classmethod
    def of(cls, predicted: Any, true: Any, weight: Any) -> _Cells:
        pairs = pd.DataFrame({"true": label_array(true), "predicted": label_array(predicted)})
        pairs["weight"] = 1.0 if weight is None else finite_vector("sample_weight", weight)
        if (pairs["weight"] < 0).any():
            raise InputError("sample_weight must not be negative.")
        weights = pairs.groupby(["true", "predicted"], dropna=False)["weight"].sum()
        return cls(weights.to_dict(), carried_order(true))

    def __add__(self, other: _Cells) -> _Cells:
        order = self.order if self.order == other.order else None
        return _Cells(add_by_key(self.weights, other.weights), order)
