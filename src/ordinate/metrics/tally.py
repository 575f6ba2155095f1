"""Weighted (true, predicted) rank pairs, and every label metric as a reduction of them."""

from dataclasses import dataclass

import numpy as np

from ordinate.errors import InputError, warn

MAX_CONFUSION_LEVELS = 10_000
_PERFECT_BY_CHANCE = "truth and predictions are all one level, so chance agreement is perfect"


@dataclass(frozen=True)
class Tally:
    """The cells of a confusion matrix as a list, so that a long scale needs no K x K array."""

    true: np.ndarray
    predicted: np.ndarray
    weight: np.ndarray
    size: int

    @classmethod
    def of(cls, true: np.ndarray, predicted: np.ndarray, weight: np.ndarray | None, size: int) -> Tally:
        if size * size <= len(true):
            return cls.of_matrix(_count_cells(true, predicted, weight, size))
        if weight is None:
            return cls(true, predicted, np.ones(len(true), dtype=np.int64), size)
        return cls(true[weight > 0], predicted[weight > 0], weight[weight > 0], size)

    @classmethod
    def of_matrix(cls, matrix: np.ndarray) -> Tally:
        true, predicted = np.nonzero(matrix)
        return cls(true, predicted, matrix[true, predicted], len(matrix))

    def matrix(self) -> np.ndarray:
        if self.size > MAX_CONFUSION_LEVELS:
            raise InputError(
                f"The scale has {self.size:,} levels, and a confusion matrix takes at most "
                f"{MAX_CONFUSION_LEVELS:,}. Bin the labels, or list the real ones in levels=."
            )
        return _count_cells(self.true, self.predicted, self.weight, self.size).astype(self.weight.dtype)

    def mean_absolute_error(self) -> float:
        return self._mean(self._distance())

    def macro_mean_absolute_error(self) -> float:
        level, weights = self._groups(self.true)
        return float(np.mean(np.bincount(level, self.weight * self._distance()) / weights))

    def root_mean_squared_error(self) -> float:
        return self._mean(self._distance() ** 2) ** 0.5

    def accuracy(self, within: int = 0) -> float:
        if not within >= 0:
            raise InputError(f"within must be 0 or more ranks; got {within}.")
        return self._mean(self._distance() <= within)

    def quadratic_kappa(self) -> float:
        if self._all_one_level():
            return _undefined("Kappa", _PERFECT_BY_CHANCE)
        centre, predicted_centre = self._mean(self.true), self._mean(self.predicted)
        spread = self._mean((self.true - centre) ** 2 + (self.predicted - predicted_centre) ** 2)
        return 1 - self._mean(self._distance() ** 2) / (spread + (centre - predicted_centre) ** 2)

    def linear_kappa(self) -> float:
        if self._all_one_level():
            return _undefined("Kappa", _PERFECT_BY_CHANCE)
        # Two independent ranks are as far apart as the number of cuts that fall between them.
        ranks, positions = np.unique([self.true, self.predicted], return_inverse=True)
        counts = (np.bincount(side, self.weight, len(ranks)) for side in positions.reshape(2, -1))
        below, predicted_below = (count.cumsum()[:-1] / self.weight.sum() for count in counts)
        by_chance = np.diff(ranks) @ (below * (1 - predicted_below) + predicted_below * (1 - below))
        return float(1 - self.mean_absolute_error() / by_chance)

    def spearman(self) -> float:
        if _is_constant(self.true) or _is_constant(self.predicted):
            return _undefined("Spearman's correlation", "truth or predictions are all one level")
        first, second = self._centred_midranks(self.true), self._centred_midranks(self.predicted)
        return self._mean(first * second) / (self._mean(first**2) * self._mean(second**2)) ** 0.5

    def kendall_tau(self) -> float:
        if _is_constant(self.true) or _is_constant(self.predicted):
            return _undefined("Kendall's tau", "truth or predictions are all one level")
        surplus, true_pairs, predicted_pairs = self._pair_counts()
        return surplus / (true_pairs * predicted_pairs) ** 0.5

    def concordance(self) -> float:
        if _is_constant(self.true):
            return _undefined("Concordance", "the truth is all one level, so no pair of rows has an order")
        surplus, true_pairs, _ = self._pair_counts()
        return 0.5 + surplus / true_pairs / 2

    def _distance(self) -> np.ndarray:
        return np.abs(self.true - self.predicted, dtype=np.float64)

    def _mean(self, values: np.ndarray) -> float:
        return float(np.average(values, weights=self.weight))

    def _all_one_level(self) -> bool:
        return _is_constant(self.true) and (self.true == self.predicted).all()

    def _groups(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's place among the distinct values, and the weight of each distinct value."""
        group = np.unique(values, return_inverse=True)[1]
        return group, np.bincount(group, self.weight)

    def _centred_midranks(self, values: np.ndarray) -> np.ndarray:
        group, weights = self._groups(values)
        return ((weights.cumsum() - weights / 2) / weights.sum() - 0.5)[group]

    def _pair_counts(self) -> tuple[float, float, float]:
        """Concordant less discordant pairs, then the pairs not tied in truth, and not in prediction."""
        true, true_weights = self._groups(self.true)
        predicted, predicted_weights = self._groups(self.predicted)
        cell, cell_weights = self._groups(predicted * len(true_weights) + true)
        cell_truth = np.empty(len(cell_weights), dtype=np.min_scalar_type(len(true_weights)))
        cell_truth[cell] = true
        true_pairs, predicted_pairs = _pairs_apart(true_weights), _pairs_apart(predicted_weights)
        tied_in_neither = true_pairs + predicted_pairs - _pairs_apart(cell_weights)
        return tied_in_neither - 2 * _inversions(cell_truth, cell_weights), true_pairs, predicted_pairs


def _pairs_apart(weights: np.ndarray) -> float:
    """The weight of the pairs whose rows are in different groups."""
    return float(weights[1:] @ weights.cumsum()[:-1])


def _inversions(ranks: np.ndarray, weights: np.ndarray) -> float:
    """The weight of the pairs in which the earlier rank is the higher, in O(N log K).

    Each such pair is counted at the highest bit in which its two ranks differ.
    """
    total = 0.0
    for bit in reversed(range(int(ranks.max()).bit_length())):
        prefix, is_high = ranks >> bit >> 1, ((ranks >> bit) & 1).astype(bool)
        high_before = np.cumsum(weights * is_high) - weights * is_high
        starts = np.flatnonzero(np.r_[True, prefix[1:] != prefix[:-1]])
        high_before -= np.repeat(high_before[starts], np.diff(starts, append=len(ranks)))
        total += float((weights * ~is_high) @ high_before)
        order = np.argsort(ranks >> bit, kind="stable")
        ranks, weights = ranks[order], weights[order]
    return total


def _count_cells(true: np.ndarray, predicted: np.ndarray, weight: np.ndarray | None, size: int) -> np.ndarray:
    return np.bincount(true * size + predicted, weight, size * size).reshape(size, size)


def _is_constant(values: np.ndarray) -> bool:
    return bool(values.min() == values.max())


def _undefined(name: str, reason: str) -> float:
    warn(f"{name} is NaN: {reason}.")
    return np.nan
