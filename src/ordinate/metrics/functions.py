"""The public metrics. `mean_absolute_error` describes the arguments that they share."""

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
    """The mean distance in ranks between labels and predictions.

    Parameters
    ----------
    y_true : labels of shape (N, ...)
    y_pred : labels of shape (N, ...), or OrdinalDistribution
        A distribution is decoded by its median.
    levels : sequence of K labels, optional
        The scale, lowest first. `ordinate.metrics` says how it is found by default.
    sample_weight : array of shape (N, ...), optional
        A weight of 2 acts as a repeated row.

    Returns
    -------
    float

    Examples
    --------
    >>> mean_absolute_error(["low", "high"], ["mid", "high"], levels=["low", "mid", "high"])
    0.5
    """
    return _tally(y_true, y_pred, levels, sample_weight).mean_absolute_error()


def macro_mean_absolute_error(
    y_true: Labels, y_pred: Predictions, *, levels: LevelOrder | None = None, sample_weight: RowWeights = None
) -> float:
    """The mean absolute error at each level that occurs in `y_true`, averaged over those levels.

    Parameters
    ----------
    y_true, y_pred, levels, sample_weight
        As for `mean_absolute_error`.

    Returns
    -------
    float

    Examples
    --------
    >>> macro_mean_absolute_error([0, 0, 2], [0, 1, 1])
    0.75
    """
    return _tally(y_true, y_pred, levels, sample_weight).macro_mean_absolute_error()


def root_mean_squared_error(
    y_true: Labels, y_pred: Predictions, *, levels: LevelOrder | None = None, sample_weight: RowWeights = None
) -> float:
    """The root of the mean squared distance in ranks.

    Parameters
    ----------
    y_true, y_pred, levels, sample_weight
        As for `mean_absolute_error`.

    Returns
    -------
    float

    Examples
    --------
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

    Parameters
    ----------
    y_true, y_pred, levels, sample_weight
        As for `mean_absolute_error`.
    within : int
        The most ranks that a prediction may be off by.

    Returns
    -------
    float

    Examples
    --------
    >>> accuracy([0, 1, 2, 3], [2, 2, 2, 3], within=1)
    0.75
    """
    return _tally(y_true, y_pred, levels, sample_weight).accuracy(within)


def quadratic_kappa(
    y_true: Labels, y_pred: Predictions, *, levels: LevelOrder | None = None, sample_weight: RowWeights = None
) -> float:
    """Cohen's kappa with squared distances: 1 is perfect, 0 is chance.

    Parameters
    ----------
    y_true, y_pred, levels, sample_weight
        As for `mean_absolute_error`.

    Returns
    -------
    float
        NaN, with a warning, if truth and predictions are all the same level.

    References
    ----------
    Cohen (1968). Weighted kappa. Psychological Bulletin 70(4).

    Examples
    --------
    >>> round(quadratic_kappa([0, 1, 2, 0], [1, 2, 2, 0]), 4)
    0.6923
    """
    return _tally(y_true, y_pred, levels, sample_weight).quadratic_kappa()


def linear_kappa(
    y_true: Labels, y_pred: Predictions, *, levels: LevelOrder | None = None, sample_weight: RowWeights = None
) -> float:
    """Cohen's kappa with absolute distances: 1 is perfect, 0 is chance.

    Parameters
    ----------
    y_true, y_pred, levels, sample_weight
        As for `mean_absolute_error`.

    Returns
    -------
    float
        NaN, with a warning, if truth and predictions are all the same level.

    References
    ----------
    Cohen (1968). Weighted kappa. Psychological Bulletin 70(4).

    Examples
    --------
    >>> linear_kappa([0, 1, 2, 0], [1, 2, 2, 0])
    0.5
    """
    return _tally(y_true, y_pred, levels, sample_weight).linear_kappa()


def spearman(
    y_true: Labels, y_pred: Predictions, *, levels: LevelOrder | None = None, sample_weight: RowWeights = None
) -> float:
    """Spearman's rank correlation, with tied rows at their mean rank.

    Parameters
    ----------
    y_true, y_pred, levels, sample_weight
        As for `mean_absolute_error`.

    Returns
    -------
    float
        From -1 to 1. NaN, with a warning, if the truth or the predictions are all one level.

    Examples
    --------
    >>> round(spearman([0, 1, 2, 3], [0, 2, 1, 3]), 4)
    0.8
    """
    return _tally(y_true, y_pred, levels, sample_weight).spearman()


def kendall_tau(
    y_true: Labels, y_pred: Predictions, *, levels: LevelOrder | None = None, sample_weight: RowWeights = None
) -> float:
    """Kendall's tau-b, which allows for ties on both sides.

    Parameters
    ----------
    y_true, y_pred, levels, sample_weight
        As for `mean_absolute_error`.

    Returns
    -------
    float
        From -1 to 1. NaN, with a warning, if the truth or the predictions are all one level.

    References
    ----------
    Kendall (1945). The treatment of ties in ranking problems. Biometrika 33(3).

    Examples
    --------
    >>> round(kendall_tau([0, 1, 2, 3], [0, 2, 1, 3]), 4)
    0.6667
    """
    return _tally(y_true, y_pred, levels, sample_weight).kendall_tau()


def concordance(
    y_true: Labels, y_pred: Predictions, *, levels: LevelOrder | None = None, sample_weight: RowWeights = None
) -> float:
    """The share of pairs with different true levels that are predicted in the right order.

    Predicted ties count half. A distribution orders rows by expected rank. With two levels this is the AUC.

    Parameters
    ----------
    y_true, y_pred, levels, sample_weight
        As for `mean_absolute_error`.

    Returns
    -------
    float
        From 0 to 1. NaN, with a warning, if the truth is all one level.

    Examples
    --------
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
    """Counts or weights, true levels down and predicted levels across, in rank order.

    Parameters
    ----------
    y_true, y_pred, levels, sample_weight
        As for `mean_absolute_error`.

    Returns
    -------
    ndarray of shape (K, K)
        K is at most 10,000.

    Examples
    --------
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

    Parameters
    ----------
    y_true : labels of shape (N, ...), shares of shape (N, K, ...), or OrdinalDistribution
        The CDF of shares of votes stands in for 1[y <= k].
    y_pred : OrdinalDistribution, or labels of shape (N, ...)
        A label counts as a forecast that is certain.
    levels, sample_weight
        As for `mean_absolute_error`.

    Returns
    -------
    float

    References
    ----------
    Epstein (1969). A scoring system for probability forecasts of ranked categories. Journal of Applied
    Meteorology 8(6).

    Examples
    --------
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

    Parameters
    ----------
    y_true : labels of shape (N, ...), shares or ranges of shape (N, K, ...), or OrdinalDistribution
        Shares of votes give the cross-entropy. Ranges come from `targets.from_range`.
    y_pred : OrdinalDistribution
    levels, sample_weight
        As for `mean_absolute_error`.

    Returns
    -------
    float

    Examples
    --------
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

    Parameters
    ----------
    y_true, levels, sample_weight
        As for `mean_absolute_error`.
    y_pred : OrdinalDistribution
    bins : int
        The most bins at each cut. Equal predictions share a bin.

    Returns
    -------
    float

    Examples
    --------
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
