"""The public metrics. Their shared arguments are described in `ordinate.metrics`."""

from typing import Any

import numpy as np

from ordinate._utils.lazy import is_lazy
from ordinate.core import BaseDistribution, OrdinalDistribution
from ordinate.core.types import Labels, LevelOrder, RowWeights
from ordinate.metrics.alignment import align_distribution, align_truth, tally
from ordinate.metrics.reliability import reliability_by_cut
from ordinate.metrics.scores import log_probability, ranked_probability
from ordinate.metrics.tally import Tally

Predictions = Labels | BaseDistribution
"""Predicted labels, or a distribution in memory or on partitions."""


def mean_absolute_error(
    y_true: Labels, y_pred: Predictions, *, levels: LevelOrder | None = None, sample_weight: RowWeights = None
) -> float:
    """The mean distance in ranks between labels (N, ...) and predictions.

    >>> mean_absolute_error(["low", "high"], ["mid", "high"], levels=["low", "mid", "high"])
    0.5
    """
    return _tally(y_true, y_pred, levels, sample_weight).mean_absolute_error()


def macro_mean_absolute_error(
    y_true: Labels, y_pred: Predictions, *, levels: LevelOrder | None = None, sample_weight: RowWeights = None
) -> float:
    """The mean absolute error at each level that occurs in `y_true`, averaged over those levels.

    >>> macro_mean_absolute_error([0, 0, 2], [0, 1, 1])
    0.75
    """
    return _tally(y_true, y_pred, levels, sample_weight).macro_mean_absolute_error()


def root_mean_squared_error(
    y_true: Labels, y_pred: Predictions, *, levels: LevelOrder | None = None, sample_weight: RowWeights = None
) -> float:
    """The root of the mean squared distance in ranks.

    >>> root_mean_squared_error([0, 1, 2, 3], [2, 1, 2, 3])
    1.0
    """
    return _tally(y_true, y_pred, levels, sample_weight).root_mean_squared_error()


def accuracy(
    y_true: Labels,
    y_pred: Predictions,
    *,
    within: int = 0,
    levels: LevelOrder | None = None,
    sample_weight: RowWeights = None,
) -> float:
    """The share of predictions at most `within` ranks from the truth.

    >>> accuracy([0, 1, 2, 3], [2, 2, 2, 3], within=1)
    0.75
    """
    return _tally(y_true, y_pred, levels, sample_weight).accuracy(within)


def quadratic_kappa(
    y_true: Labels, y_pred: Predictions, *, levels: LevelOrder | None = None, sample_weight: RowWeights = None
) -> float:
    """Cohen's kappa with squared distances: 1 is perfect, 0 is chance.

    >>> round(quadratic_kappa([0, 1, 2, 0], [1, 2, 2, 0]), 4)
    0.6923
    """
    return _tally(y_true, y_pred, levels, sample_weight).quadratic_kappa()


def linear_kappa(
    y_true: Labels, y_pred: Predictions, *, levels: LevelOrder | None = None, sample_weight: RowWeights = None
) -> float:
    """Cohen's kappa with absolute distances: 1 is perfect, 0 is chance.

    >>> linear_kappa([0, 1, 2, 0], [1, 2, 2, 0])
    0.5
    """
    return _tally(y_true, y_pred, levels, sample_weight).linear_kappa()


def spearman(
    y_true: Labels, y_pred: Predictions, *, levels: LevelOrder | None = None, sample_weight: RowWeights = None
) -> float:
    """Spearman's rank correlation, with tied rows at their mean rank.

    >>> round(spearman([0, 1, 2, 3], [0, 2, 1, 3]), 4)
    0.8
    """
    return _tally(y_true, y_pred, levels, sample_weight).spearman()


def kendall_tau(
    y_true: Labels, y_pred: Predictions, *, levels: LevelOrder | None = None, sample_weight: RowWeights = None
) -> float:
    """Kendall's tau-b, which allows for ties on both sides.

    >>> round(kendall_tau([0, 1, 2, 3], [0, 2, 1, 3]), 4)
    0.6667
    """
    return _tally(y_true, y_pred, levels, sample_weight).kendall_tau()


def concordance(
    y_true: Labels, y_pred: Predictions, *, levels: LevelOrder | None = None, sample_weight: RowWeights = None
) -> float:
    """The share of pairs with different true levels that are predicted in the right order.

    Predicted ties count half. A distribution orders rows by expected rank. With two levels this is the AUC.

    >>> concordance([0, 0, 1, 1], [0, 1, 1, 1])
    0.75
    """
    if not isinstance(y_pred, OrdinalDistribution) and not (is_lazy(y_pred) and hasattr(y_pred, "levels")):
        return _tally(y_true, y_pred, levels, sample_weight).concordance()
    true, distribution, weights = align_distribution(y_true, y_pred, levels, sample_weight)
    scores, order = np.unique(distribution.expected_rank(), return_inverse=True)
    return Tally.of(true, order, weights, max(len(scores), len(distribution.levels))).concordance()


def confusion_matrix(
    y_true: Labels, y_pred: Predictions, *, levels: LevelOrder | None = None, sample_weight: RowWeights = None
) -> np.ndarray:
    """Counts or weights (K, K), true levels down and predicted levels across, in rank order.

    >>> confusion_matrix([1, 1, 2], [1, 2, 2])
    array([[1, 1],
           [0, 1]])
    """
    return _tally(y_true, y_pred, levels, sample_weight).matrix()


def ranked_probability_score(
    y_true: Labels | OrdinalDistribution,
    y_pred: Predictions,
    *,
    levels: LevelOrder | None = None,
    sample_weight: RowWeights = None,
) -> float:
    """The mean over rows and the K-1 cuts of (predicted CDF - 1[y <= k])^2: from 0, the best, to 1.

    `y_true` may be shares of votes (N, K, ...), whose CDF then stands in for 1[y <= k].

    >>> ranked_probability_score([0], OrdinalDistribution([[0.5, 0.5, 0.0]]))
    0.125
    """
    if is_lazy(y_pred) and hasattr(y_pred, "levels"):
        return _on_partitions().score_totals(y_true, y_pred, levels, sample_weight).ranked_probability_score()
    if not isinstance(y_pred, OrdinalDistribution):
        # A label is a forecast that is certain: it errs by 1 at each cut between it and the truth.
        pairs = _tally(y_true, y_pred, levels, sample_weight)
        return pairs.mean_absolute_error() / max(pairs.size - 1, 1)
    true, distribution, weights = align_truth(y_true, y_pred, levels, sample_weight)
    errors = ranked_probability(distribution.pmf, true).astype(np.float64)
    return float(np.average(errors, weights=weights))


def log_loss(
    y_true: Labels | OrdinalDistribution,
    y_pred: BaseDistribution,
    *,
    levels: LevelOrder | None = None,
    sample_weight: RowWeights = None,
) -> float:
    """The mean negative log-probability of the true level. Infinite if one was ruled out.

    `y_true` may be shares of votes (N, K, ...), which gives the cross-entropy, or ranges from `targets.from_range`.

    >>> round(log_loss([0], OrdinalDistribution([[0.5, 0.5, 0.0]])), 4)
    0.6931
    """
    if is_lazy(y_pred):
        return _on_partitions().score_totals(y_true, y_pred, levels, sample_weight).log_loss()
    true, distribution, weights = align_truth(y_true, y_pred, levels, sample_weight)
    log_likelihoods = log_probability(distribution.log_pmf, true).astype(np.float64)
    return -float(np.average(log_likelihoods, weights=weights))


def calibration_error(
    y_true: Labels,
    y_pred: OrdinalDistribution,
    *,
    bins: int = 10,
    levels: LevelOrder | None = None,
    sample_weight: RowWeights = None,
) -> float:
    """The mean gap between predicted and observed P(Y > k), over the cuts and over bins of equal weight.

    >>> round(calibration_error([0, 1], OrdinalDistribution([[0.9, 0.1], [0.9, 0.1]])), 4)
    0.4
    """
    curves = reliability_by_cut(*align_distribution(y_true, y_pred, levels, sample_weight), bins)
    return float(np.mean([shares @ abs(predicted - observed) for predicted, observed, shares in curves]))


def _tally(y_true: Any, y_pred: Any, levels: Any, sample_weight: Any) -> Tally:
    count = _on_partitions().tally if is_lazy(y_true) or is_lazy(y_pred) else tally
    return count(y_true, y_pred, levels, sample_weight)


def _on_partitions() -> Any:
    """Imported late, as it needs Dask."""
    from ordinate.metrics import partitioned

    return partitioned
