"""Sums from which a distribution's scores follow. They add up over batches and partitions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ordinate.core import Levels, OrdinalDistribution
from ordinate.core.arrays import numpy_backend
from ordinate.errors import InputError
from ordinate.metrics.alignment import align_distribution
from ordinate.metrics.tally import Tally

_MOST_LEVELS = 2_000


@dataclass(frozen=True)
class ScoreTotals:
    """Kept by true label, since a later batch may bring a number that joins an inferred scale."""

    by_label: dict[Any, np.ndarray]
    """(4, K) weighted sums over the model's levels: of predictions, the CDF, its square, and the log loss."""
    model_scale: Levels | None
    rows: int
    skipped: int

    @classmethod
    def empty(cls) -> ScoreTotals:
        return cls({}, None, 0, 0)

    @classmethod
    def of(
        cls,
        y: Any,
        distribution: OrdinalDistribution,
        levels: Any = None,
        weight: Any = None,
        rule: Any = "median",
        skipped: int = 0,
    ) -> ScoreTotals:
        if not len(y) or (weight is not None and not np.any(weight)):
            return cls({}, None, 0, skipped)
        ranks, aligned, weights = align_distribution(y, distribution, levels, weight)
        assert aligned.scale is not None
        if len(aligned.scale) > _MOST_LEVELS:
            raise InputError(f"Scores over batches take at most {_MOST_LEVELS:,} levels. Bin the outcome.")
        scale = distribution.scale if aligned.scale.inferred and distribution.scale else aligned.scale
        columns = aligned.scale.find(scale.labels)
        weights = np.ones(len(ranks)) if weights is None else weights
        own = OrdinalDistribution.unchecked(aligned.pmf[:, columns], None, None)
        size, rows = len(aligned.scale), len(ranks)
        summing = sparse.csc_array((weights, ranks, np.arange(rows + 1)), (size, rows))
        sums, cdf = np.zeros((size, 4, len(scale))), own.cdf
        np.add.at(sums[:, 0], (ranks, own.ranks(rule)), weights)
        sums[:, 1], sums[:, 2] = summing @ cdf, summing @ cdf**2
        sums[:, 3, 0] = -(summing @ numpy_backend.pick(aligned.log_pmf, ranks))
        parts = zip(aligned.levels.tolist(), sums, strict=True)
        return cls({label: part for label, part in parts if part.any()}, scale, rows, skipped)

    def __add__(self, other: ScoreTotals) -> ScoreTotals:
        by_label = add_by_key(self.by_label, other.by_label)
        scale = self.model_scale or other.model_scale
        return ScoreTotals(by_label, scale, self.rows + other.rows, self.skipped + other.skipped)

    def scale(self) -> Levels:
        return self._arranged()[0]

    def tally(self) -> Tally:
        scale, ranks, columns, sums = self._arranged()
        true, predicted = np.nonzero(sums[:, 0])
        return Tally(ranks[true], columns[predicted], sums[true, 0, predicted], len(scale))

    def ranked_probability_score(self) -> float:
        scale, ranks, columns, sums = self._arranged()
        cuts, weights = np.arange(len(scale) - 1), sums[:, 0].sum(1)
        at_cuts = np.pad(sums, ((0, 0), (0, 0), (1, 0)))[:, :, np.searchsorted(columns, cuts, side="right")]
        errors = at_cuts[:, 2] + (ranks[:, None] <= cuts) * (weights[:, None] - 2 * at_cuts[:, 1])
        return float(errors.sum() / weights.sum() / len(cuts))

    def log_loss(self) -> float:
        sums = self._arranged()[3]
        return float(sums[:, 3, 0].sum() / sums[:, 0].sum())

    def _arranged(self) -> tuple[Levels, np.ndarray, np.ndarray, np.ndarray]:
        """The whole scale, the ranks on it of the true labels and of the model's levels, and the sums."""
        if self.model_scale is None:
            raise InputError("A metric needs at least one row.")
        labels, sums = list(self.by_label), np.array(list(self.by_label.values()))
        scale = self.model_scale.covering(labels)
        return scale, scale.encode(labels), scale.find(self.model_scale.labels), sums


def add_by_key(first: dict, second: dict) -> dict:
    return {key: first.get(key, 0) + second.get(key, 0) for key in first | second}
