"""Each row's negative log-likelihood and its first two derivatives, in NumPy.

The linear solver, the mixed models and the booster all stand on these. A row's loss depends on a few
*margins*, threshold - score: two in the cumulative family and K-1 in the others. Arrays here are
(margins, rows), so that every operation runs along a long contiguous axis.
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from ordinate._utils.threads import product
from ordinate.core.arrays import Array
from ordinate.core.links import Link

# Below this, a difference of CDFs has lost too many digits, and the row is redone in log space.
LEAST_QUICK_PROBABILITY = 1e-6

CutHessian = np.ndarray | tuple[np.ndarray, np.ndarray]


class RowTerms(ABC):
    """The weighted loss of a block of rows.

    `thresholds` is (K-1,), or (K-1, N) where they differ by row. Margins are divided by `spread` if given.

    Attributes
    ----------
    margins : (M, N)
    log_likelihood : (N,), unweighted
    first : (M, N), the derivative of the weighted loss in each margin
    """

    margins: np.ndarray
    log_likelihood: np.ndarray
    _first: np.ndarray
    """`first` before weight and spread."""

    def __init__(
        self,
        link: Link,
        ranks: np.ndarray,
        score: np.ndarray,
        thresholds: np.ndarray,
        weight: np.ndarray | None = None,
        spread: np.ndarray | None = None,
    ) -> None:
        self.link, self.ranks, self.cuts, self.weight = link, ranks, len(thresholds), weight
        self.spread = spread
        self.margins = self._own_thresholds(thresholds) - score
        self._evaluate(self.margins if spread is None else self.margins / spread)
        self._second_weight = weight
        if spread is not None:
            weight = 1 / spread if weight is None else weight / spread
            self._second_weight = weight / spread
        self.first = times(self._first, weight)

    @property
    def loss(self) -> float:
        return -float(self.log_likelihood.sum() if self.weight is None else self.log_likelihood @ self.weight)

    @property
    def score_gradient(self) -> np.ndarray:
        """The derivative of each row's weighted loss in its score, (N,)."""
        return -self.first.sum(0)

    @property
    def score_curvature(self) -> np.ndarray:
        """The second derivative of each row's weighted loss in its score, (N,)."""
        return self.second_times().sum(0)

    def unsaturated(self, least: float) -> np.ndarray:
        """Which margins still move their row's probability, (M, N)."""
        return abs(self._first) > least

    def by_cut(self, values: np.ndarray, columns: Array = None) -> np.ndarray:
        """Sum values (M, N) over rows for each threshold: (K-1,), or times `columns` (N, C), (K-1, C)."""
        return values.sum(1) if columns is None else product(values, columns)

    def by_row(self, values: np.ndarray) -> np.ndarray:
        """Values (M, N) laid out by threshold, (K-1, N)."""
        return values

    @abstractmethod
    def second_times(self, vector: np.ndarray | None = None) -> np.ndarray:
        """Each row's M x M Hessian times its part of `vector` (M, N), by default ones."""

    @abstractmethod
    def second_by_cut(self, multiplier: np.ndarray | None = None) -> CutHessian:
        """The Hessian in the thresholds, each row times `multiplier`: dense, or (diagonal, off-diagonal)."""

    @abstractmethod
    def _evaluate(self, t: np.ndarray) -> None: ...

    def _own_thresholds(self, thresholds: np.ndarray) -> np.ndarray:
        return thresholds.reshape(self.cuts, -1)


class LinkTerms(RowTerms):
    """The families whose probabilities are values of the link's CDF."""

    _t: np.ndarray

    def _redo_exactly(self, cells: tuple | np.ndarray, t: np.ndarray, log_p: np.ndarray, sign: Array) -> None:
        is_finite = np.isfinite(t)
        self._t[cells] = t = np.where(is_finite, t, 0)
        self._first[cells] = np.where(is_finite, sign * np.exp(self.link.log_pdf(t) - log_p), 0)

    @cached_property
    def _diagonal(self) -> np.ndarray:
        diagonal = self.link.pdf_slope(self._t)
        diagonal += self._first
        diagonal *= self._first
        return times(diagonal, self._second_weight)


def times(values: np.ndarray, multiplier: np.ndarray | None) -> np.ndarray:
    return values if multiplier is None else values * multiplier
