"""Predictions for rows that their model had not seen, and the intervals that follow from them."""

from dataclasses import dataclass, field

import numpy as np

from ordinate.calibration.conformal import ScoreShares, true_scores
from ordinate.calibration.cuts import KappaCuts
from ordinate.core import OrdinalDistribution


@dataclass(frozen=True)
class OutOfFold:
    """A learner's predictions for M rows, each by a model that had not trained on it.

    Attributes
    ----------
    distribution : OrdinalDistribution of shape (M, K)
    y : labels of shape (M,)
    weight : array of shape (M,), or None
        The rows' `sample_weight`. A soft target is there once for each of its levels, weighted by its share.
    rows : array of shape (M,)
        Their positions in X, or in X_val if there was one.
    holds_for : str
        Whom a score of these predictions holds for, such as "new groups".

    Examples
    --------
    >>> import ordinate
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> held_out = ordinate.OrdinalMLP(random_state=0).fit(X, np.digitize(X[:, 0], [-1, 1])).out_of_fold_
    >>> calibrator = ordinate.Calibrator("isotonic").fit(held_out.distribution, held_out.y)
    >>> held_out.distribution.pmf.shape, held_out.holds_for
    ((200, 3), 'new rows')
    """

    distribution: OrdinalDistribution
    y: np.ndarray
    weight: np.ndarray | None
    rows: np.ndarray
    holds_for: str
    units: np.ndarray = field(repr=False)
    """A number that the rows of a group, or the copies of a row, have in common."""
    are_groups: bool = field(repr=False)


def score_shares(held_out: OutOfFold) -> ScoreShares:
    """Each group counts once, however many rows it has. Copies add weight, but no evidence."""
    unit = np.unique(held_out.units, return_inverse=True)[1]
    weight = np.ones(len(unit)) if held_out.weight is None else held_out.weight
    weight = weight / np.bincount(unit, weight)[unit] if held_out.are_groups else weight
    totals = np.bincount(unit, weight)
    assert held_out.distribution.scale is not None
    scores = true_scores(held_out.distribution, held_out.distribution.scale.encode(held_out.y))
    return ScoreShares.of(scores, weight, totals.sum() ** 2 / (totals @ totals))


def kappa_cuts(held_out: OutOfFold) -> KappaCuts | None:
    """None where the rows are all of one level."""
    if (held_out.y == held_out.y[0]).all():
        return None
    return KappaCuts().fit(held_out.distribution, held_out.y, held_out.weight)
