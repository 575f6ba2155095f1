"""Cut points that turn scores into the labels with the highest quadratic kappa."""

from typing import Self

import numpy as np

from ordinate.calibration.conformal import on_scale
from ordinate.core import (
    Array,
    Levels,
    OrdinalDistribution,
    finite_array,
    is_numeric,
    returned_like,
    unflattened,
)
from ordinate.core.types import Labels, LevelOrder, Numbers, RowWeights
from ordinate.errors import InputError
from ordinate.metrics.alignment import align_scores

Scores = Numbers | OrdinalDistribution


class KappaCuts:
    """The K-1 cut points on a score that maximise quadratic kappa. The search is exact and deterministic.

    Parameters
    ----------
    levels : sequence of labels, optional
        The scale, as for a metric.

    Attributes
    ----------
    cuts_ : ndarray of shape (K-1,)
        A score above `cuts_[k]` is predicted above level k.
    kappa_ : float
        On the rows of the fit, so a little optimistic.

    References
    ----------
    Dinkelbach (1967). On nonlinear fractional programming. Management Science 13(7).

    Examples
    --------
    >>> cuts = KappaCuts().fit([0.9, 1.0, 1.1, 1.2, 1.3, 1.4], [0, 0, 1, 1, 2, 2])
    >>> cuts.cuts_.round(2), cuts.predict([0.5, 1.3])
    (array([1.05, 1.25]), array([0, 2]))
    """

    scale_: Levels

    def __init__(self, levels: LevelOrder | None = None) -> None:
        self.levels = levels

    def fit(self, scores: Scores, y: Labels, sample_weight: RowWeights = None) -> Self:
        """Learn the cuts from held-out scores and their true labels.

        Parameters
        ----------
        scores : numbers of shape (N, ...), or OrdinalDistribution
            A distribution counts as its expected ranks.
        y : labels of shape (N, ...)
            The truth. Padding of -100 is skipped.
        sample_weight : array of shape (N, ...), optional

        Returns
        -------
        self
        """
        self.took_distribution_: bool | None = isinstance(scores, OrdinalDistribution)
        ranks, scores, weight, scale = align_scores(y, scores, self.levels, sample_weight)
        weight = np.full(len(ranks), 1 / len(ranks)) if weight is None else weight / weight.sum()
        if np.ptp(ranks) == 0:
            raise InputError(
                "The labels are all one level, so kappa is undefined. Give rows of two or more levels."
            )
        values, group = np.unique(scores, return_inverse=True)
        steps = np.arange(len(scale)) - weight @ ranks
        weights, truths = np.bincount(group, weight), np.bincount(group, weight * steps[ranks])
        starts, self.kappa_ = _best_starts(weights, truths, steps, weight @ steps[ranks] ** 2)
        self.cuts_, self.scale_ = np.r_[-np.inf, (values[1:] + values[:-1]) / 2, np.inf][starts], scale
        return self

    def predict(self, scores: Scores) -> Array:
        """The level between whose cuts each score falls.

        Parameters
        ----------
        scores : numbers of shape (N, ...), or OrdinalDistribution
            A distribution counts as its expected ranks.

        Returns
        -------
        labels of shape (N, ...)
            Tensors come back as tensors, unless the labels are text.
        """
        if not hasattr(self, "cuts_"):
            raise InputError("Call fit on held-out scores first.")
        labels = self.scale_.labels
        has_two_units = is_numeric(labels) and labels.tolist() != list(range(len(labels)))
        if has_two_units and self.took_distribution_ not in (None, isinstance(scores, OrdinalDistribution)):
            raise InputError(
                "The cuts were fitted to one of a distribution and plain scores, and are given the other, whose units "
                "may differ: a distribution counts as its expected_rank(). Give fit and predict the same kind."
            )
        if isinstance(scores, OrdinalDistribution):
            table = on_scale(scores, self.scale_)
            return unflattened(table.label(np.searchsorted(self.cuts_, table.expected_rank())), scores.pmf)
        return returned_like(scores, labels[np.searchsorted(self.cuts_, finite_array("scores", scores))])


def _best_starts(
    weights: np.ndarray, truths: np.ndarray, steps: np.ndarray, variance: float
) -> tuple[np.ndarray, float]:
    """The first distinct score above each cut, and kappa, by Dinkelbach's method.

    With truth t and prediction p centred on t's mean, kappa is 2 E[tp] / (E[t^2] + E[p^2]). For a trial kappa,
    numerator - kappa * denominator is a sum over cuts, each of which can be maximised alone.
    """
    weight_above, truth_above = (np.append(values[::-1].cumsum()[::-1], 0) for values in (weights, truths))
    rises, kappa, best = np.diff(steps**2), 0.0, np.where(steps[:-1] + 0.5 < 0, 0, len(weights))
    while True:
        starts = np.sort([np.argmax(2 * truth_above - kappa * rise * weight_above) for rise in rises])
        reached = 2 * truth_above[starts].sum() / (variance + steps[0] ** 2 + rises @ weight_above[starts])
        if reached <= kappa + 1e-14:
            return best, kappa
        kappa, best = float(reached), starts


def is_kappa(rule: object) -> bool:
    """Whether a decoding rule asks for cuts that were learned for kappa."""
    return isinstance(rule, str) and rule == "kappa"


def costs_of(cuts: KappaCuts, scale: Levels) -> np.ndarray:
    """The cost matrix (K, K) on a model's `scale` that decodes as these cuts on the expected rank do.

    Passing cut k costs its place less the true rank, which pays on average just where the expected rank is above it.
    """
    size = len(cuts.scale_)
    costs = np.insert((cuts.cuts_.clip(-1, size) - np.arange(size)[:, None]).cumsum(1), 0, 0, 1)
    own = cuts.scale_.encode(scale.labels)
    return (costs - costs.min(1, keepdims=True))[np.ix_(own, own)]
