"""Intervals on the scale that hold the true level with a guaranteed probability."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ordinate._utils.lazy import refuse_lazy
from ordinate.core import Array, Levels, OrdinalDistribution, unflattened
from ordinate.core.arrays import numpy_backend
from ordinate.core.types import Labels
from ordinate.errors import InputError, LevelError, listing, warn
from ordinate.metrics.alignment import align_distribution

# Far above rounding error, and far below any difference in probability that matters.
_TIE = 1e-9
_MOST_SCORES_KEPT = 2_000


@dataclass(frozen=True)
class ScoreShares:
    """How the scores of held-out rows are distributed: all that an interval needs, at any coverage."""

    scores: np.ndarray
    shares: np.ndarray
    """The share of the weight at or below each score."""
    count: float
    """How many independent rows or groups they stand for."""

    @classmethod
    def of(cls, scores: np.ndarray, weight: np.ndarray, count: float) -> Self:
        order = np.argsort(scores)
        shares = weight[order].cumsum() / weight.sum()
        kept = np.unique(np.searchsorted(shares, np.linspace(0, 1 - _TIE, _MOST_SCORES_KEPT + 1)))
        return cls(scores[order[kept]], shares[kept], float(count))

    def intervals(self, coverage: float, scale: Levels) -> ConformalIntervals:
        conformal = ConformalIntervals(coverage)
        place = np.searchsorted(self.shares, coverage * (1 + 1 / self.count) - _TIE)
        if place == len(self.scores):
            warn(f"{_needed(coverage)} or groups; with {self.count:.0f}, every interval is the whole scale.")
        conformal.scale_ = scale
        conformal.thresholds_ = np.full(len(scale), np.append(self.scores, np.inf)[place])
        return conformal


class ConformalIntervals:
    """Split conformal intervals for any model: contiguous, never empty, and with a finite-sample guarantee.

    An interval grows from the median, taking next the level whose outer tail is the more likely. Calibration
    rows must be held out from training, and exchangeable with the rows to come.

    Parameters
    ----------
    coverage : float
        The least probability that an interval holds the true level.
    by_level : bool
        Guarantee that for the rows of each true level, not only overall.
    random_state : int or None
        Seeds the halves into which `Calibrated` divides the rows, where it has a calibrator too.

    References
    ----------
    Vovk, Gammerman and Shafer (2005). Algorithmic Learning in a Random World. Springer.

    Examples
    --------
    >>> pmf = np.random.default_rng(0).dirichlet([1, 1, 1], 300)
    >>> y = (pmf.cumsum(1) < np.random.default_rng(1).random((300, 1))).sum(1)
    >>> conformal = ConformalIntervals(coverage=0.9).fit(OrdinalDistribution(pmf), y)
    >>> conformal.predict(OrdinalDistribution([[0.02, 0.48, 0.5]]))
    (array([1]), array([2]))
    """

    scale_: Levels
    thresholds_: np.ndarray
    """The highest score (K,) at which each level is still taken in."""

    def __init__(
        self, coverage: float = 0.9, *, by_level: bool = False, random_state: int | None = 0
    ) -> None:
        if not 0 < coverage < 1:
            raise InputError(f"coverage must be between 0 and 1, such as 0.9; got {coverage}.")
        self.coverage, self.by_level, self.random_state = coverage, by_level, random_state

    def fit(self, distribution: OrdinalDistribution, y: Labels) -> Self:
        """Calibrate on held-out predictions and their true labels.

        Parameters
        ----------
        distribution : OrdinalDistribution of shape (N, K, ...)
            Predictions for rows that the model was not trained on.
        y : labels of shape (N, ...)
            The truth. Padding of -100 is skipped.

        Returns
        -------
        self
        """
        ranks, distribution, _ = align_distribution(y, distribution, None, None, skip_padding=True)
        assert distribution.scale is not None
        self.scale_, size = distribution.scale, len(distribution.levels)
        scores = true_scores(distribution, ranks)
        groups = [scores[ranks == rank] for rank in range(size)] if self.by_level else [scores]
        self.thresholds_ = np.resize([self._threshold(group) for group in groups], size)
        if (is_short := np.isinf(self.thresholds_)).any():
            needed = _needed(self.coverage)
            if self.by_level:
                short = listing(self.scale_.labels[is_short])
                warn(f"{needed} of each level, so every interval will reach {short}.")
            else:
                warn(f"{needed}; with {len(ranks)}, every interval is the whole scale.")
        return self

    def predict(self, distribution: OrdinalDistribution) -> tuple[Array, Array]:
        """The lowest and highest label of each interval. A row with no prediction gets none.

        Parameters
        ----------
        distribution : OrdinalDistribution of shape (N, K, ...)

        Returns
        -------
        low, high : labels of shape (N, ...)
        """
        table, low, high = self._intervals(distribution)
        low, high = table.label(low), table.label(high)
        return unflattened(low, distribution.pmf), unflattened(high, distribution.pmf)

    def ranks(self, distribution: OrdinalDistribution) -> tuple[Array, Array]:
        """As `predict`, but ranks in place of labels.

        Parameters
        ----------
        distribution : OrdinalDistribution of shape (N, K, ...)

        Returns
        -------
        low, high : ranks of shape (N, ...)
        """
        _, low, high = self._intervals(distribution)
        return unflattened(low, distribution.pmf), unflattened(high, distribution.pmf)

    def _intervals(self, distribution: OrdinalDistribution) -> tuple[OrdinalDistribution, Array, Array]:
        if not hasattr(self, "thresholds_"):
            raise InputError("Call fit on held-out predictions first.")
        table = on_scale(distribution, self.scale_)
        inside = _scores(table) <= self.thresholds_ + _TIE
        inside[np.arange(len(inside)), table.ranks()] = True
        return table, inside.argmax(1), inside.shape[1] - 1 - inside[:, ::-1].argmax(1)

    def _threshold(self, scores: np.ndarray) -> float:
        place = math.ceil((len(scores) + 1) * self.coverage - 1e-9)
        return np.partition(scores, place - 1)[place - 1] if place <= len(scores) else np.inf


def _needed(coverage: float) -> str:
    return f"{coverage * 100:g}% coverage takes at least {math.ceil(coverage / (1 - coverage) - 1e-9)} calibration rows"


def true_scores(distribution: OrdinalDistribution, ranks: np.ndarray) -> np.ndarray:
    return numpy_backend.pick(_scores(distribution), ranks)


def _scores(distribution: OrdinalDistribution) -> np.ndarray:
    """(N, K): 1 less the smaller of P(Y <= k) and P(Y >= k), which is least at the median."""
    pmf = distribution.pmf.astype(np.float64)
    at_most = numpy_backend.cumsum(pmf)
    return 1 - np.minimum(at_most, 1 - at_most + pmf)


def on_scale(distribution: Any, scale: Levels) -> OrdinalDistribution:
    """A NumPy table (M, K) of a distribution's rows or pixels, on the scale that something was calibrated with."""
    refuse_lazy(distribution)
    if not isinstance(distribution, OrdinalDistribution):
        raise InputError("Pass an OrdinalDistribution, such as predict_distribution gives.")
    is_bare = distribution.scale is None and len(distribution.levels) == len(scale)
    ranks = np.arange(len(scale)) if is_bare else scale.find(distribution.levels)
    if not (np.diff(ranks, prepend=-1) > 0).all():
        raise LevelError(
            f"The levels [{listing(distribution.levels)}] are not those of calibration, [{listing(scale.labels)}]."
        )
    return distribution.flattened().placed_on(scale, ranks)
