"""Each row's negative log-likelihood and its first two derivatives, in NumPy.

The linear solver, the mixed models and the booster all stand on these. A row's loss depends on a few
*margins*, threshold - score: two in the cumulative family and K-1 in the others. Arrays here are
(margins, rows), so that every operation runs along a long contiguous axis.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import sparse

from ordinate.arrays import Array, numpy_backend
from ordinate.families import Family
from ordinate.threads import product

# Below this, a difference of CDFs has lost too many digits, and the row is redone in log space.
_LEAST_QUICK_PROBABILITY = 1e-6
_MOST_DENSE_CUTS = 10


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
        family: Family,
        ranks: np.ndarray,
        score: np.ndarray,
        thresholds: np.ndarray,
        weight: np.ndarray | None = None,
        spread: np.ndarray | None = None,
    ) -> None:
        self.family, self.link, self.ranks, self.cuts = family, family.link, ranks, len(thresholds)
        self.weight = weight
        self.margins = self._own_thresholds(thresholds) - score
        self._evaluate(self.margins if spread is None else self.margins / spread)
        self._second_weight = weight
        if spread is not None:
            weight = 1 / spread if weight is None else weight / spread
            self._second_weight = weight / spread
        self.first = _scaled(self._first, weight)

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
    def second_by_cut(
        self, multiplier: np.ndarray | None = None
    ) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        """The Hessian in the thresholds, each row times `multiplier`: dense, or (diagonal, off-diagonal)."""

    @abstractmethod
    def _evaluate(self, t: np.ndarray) -> None: ...

    def _own_thresholds(self, thresholds: np.ndarray) -> np.ndarray:
        return thresholds.reshape(self.cuts, -1)


class _LinkTerms(RowTerms):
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
        return _scaled(diagonal, self._second_weight)


class CumulativeTerms(_LinkTerms):
    """Margins are the lower and upper bound of the row's level."""

    def _own_thresholds(self, thresholds: np.ndarray) -> np.ndarray:
        self.ends = self.ranks + np.array([[0], [1]])
        if thresholds.ndim == 1:
            return numpy_backend.take(numpy_backend.enclose(thresholds), self.ends)
        infinity = np.full((1, thresholds.shape[1]), np.inf)
        return np.take_along_axis(np.concatenate([-infinity, thresholds, infinity]), self.ends, axis=0)

    def _evaluate(self, t: np.ndarray) -> None:
        self._t = t.clip(*self.link.reach)
        cdf, self._first = self.link.cdf_and_pdf(self._t)
        p = cdf[1] - cdf[0]
        self._first /= p
        self._first[1] *= -1
        self.log_likelihood = np.log(p)
        if p.min() < _LEAST_QUICK_PROBABILITY:
            rows = np.flatnonzero(p < _LEAST_QUICK_PROBABILITY)
            lower, upper = t = t[:, rows]
            self.log_likelihood[rows] = log_p = self.link.log_between(
                lower, upper, self.link.width_term(upper - lower)
            )
            self._redo_exactly((slice(None), rows), t, log_p, np.array([[1], [-1]]))

    @cached_property
    def _coupling(self) -> np.ndarray:
        return _scaled(self._first[0] * self._first[1], self._second_weight)

    def second_times(self, vector: np.ndarray | None = None) -> np.ndarray:
        if vector is None:
            return self._diagonal + self._coupling
        return self._diagonal * vector + self._coupling * vector[::-1]

    def third_along_shift(self) -> np.ndarray:
        """The derivative of `second_times()` as both margins rise together, (2, N). Without a spread."""
        rate = self._first.sum(0) + self.link.pdf_slope(self._t)
        curvature = (self._first * rate).sum(0)
        return self.first * (rate * rate + curvature + self.link.pdf_bend(self._t))

    def second_by_cut(self, multiplier: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        coupling = np.bincount(self.ranks, _scaled(self._coupling, multiplier), self.cuts + 1)
        return self.by_cut(_scaled(self._diagonal, multiplier)), coupling[1:-1]

    def by_cut(self, values: np.ndarray, columns: Array = None) -> np.ndarray:
        if columns is None:
            return np.bincount(self.ends.ravel(), values.ravel(), self.cuts + 2)[1:-1]
        if self.cuts <= _MOST_DENSE_CUTS:
            return product(self.by_row(values), columns)
        rows = len(self.ranks)
        entries = values.T.ravel(), self.ends.T.ravel(), np.arange(0, 2 * rows + 1, 2)
        sums = sparse.csc_array(entries, shape=(self.cuts + 2, rows)) @ columns
        return (sums.toarray() if sparse.issparse(sums) else sums)[1:-1]

    def by_row(self, values: np.ndarray) -> np.ndarray:
        rows = len(self.ranks)
        laid_out = np.zeros((self.cuts + 2, rows))
        laid_out.ravel()[self.ends * rows + np.arange(rows)] = values
        return laid_out[1:-1]


class SequentialTerms(_LinkTerms):
    """Each step that a row reaches is a binary regression."""

    def _evaluate(self, t: np.ndarray) -> None:
        steps = np.arange(self.cuts)[:, None]
        stopped = self.ranks == steps
        sign = ((self.ranks > steps).view(np.int8) - stopped).astype(np.float64)
        self._t = t.clip(*self.link.reach)
        p, self._first = self.link.cdf_and_pdf(self._t)
        p *= sign
        np.subtract(~stopped, p, out=p)
        self._first *= sign
        self._first /= p
        log_p = np.log(p)
        if p.min() < _LEAST_QUICK_PROBABILITY:
            cells = np.nonzero(p < _LEAST_QUICK_PROBABILITY)
            t = t[cells]
            log_p[cells] = np.where(stopped[cells], self.link.log_cdf(t), self.link.log_sf(t))
            self._redo_exactly(cells, t, log_p[cells], sign[cells])
        self.log_likelihood = log_p.sum(0)

    def second_times(self, vector: np.ndarray | None = None) -> np.ndarray:
        return _scaled(self._diagonal, vector)

    def second_by_cut(self, multiplier: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        return self.by_cut(self._diagonal, multiplier), np.zeros(self.cuts - 1)


class AdjacentTerms(RowTerms):
    """A softmax, whose Hessian in cuts k <= l is P(Y <= k) P(Y > l)."""

    def _evaluate(self, t: np.ndarray) -> None:
        depth = np.zeros((self.cuts + 1, t.shape[1]))
        depth[1:] = _running_sum(t)
        log_odds = depth.min(0) - depth
        pmf = np.exp(log_odds)
        total = pmf.sum(0)
        pmf /= total
        rows = len(total)
        self.log_likelihood = log_odds.take(self.ranks * rows + np.arange(rows)) - np.log(total)
        self._below, self._above = _running_sum(pmf[:-1]), _running_sum_back(pmf[1:]).copy()
        passed = self.ranks > np.arange(self.cuts)[:, None]
        self._first = passed - self._above

    def second_times(self, vector: np.ndarray | None = None) -> np.ndarray:
        result = self._above * _running_sum(_scaled(self._below, vector))
        result[:-1] += self._below[:-1] * _running_sum_back(_scaled(self._above, vector)[1:])
        return _scaled(result, self._second_weight)

    def second_by_cut(self, multiplier: np.ndarray | None = None) -> np.ndarray:
        upper = np.triu(_scaled(_scaled(self._below, self._second_weight), multiplier) @ self._above.T)
        return upper + np.triu(upper, 1).T


_TERMS: dict[str, Callable[..., RowTerms]] = {
    "cumulative": CumulativeTerms,
    "sequential": SequentialTerms,
    "adjacent": AdjacentTerms,
}


def row_terms(
    family: Family,
    ranks: np.ndarray,
    score: np.ndarray,
    thresholds: np.ndarray,
    weight: np.ndarray | None = None,
    spread: np.ndarray | None = None,
) -> RowTerms:
    """The terms of these rows. Impossible rows show as a loss that is not finite."""
    with np.errstate(all="ignore"):
        return _TERMS[family.name](family, ranks, score, thresholds, weight, spread)


def _scaled(values: np.ndarray, multiplier: np.ndarray | None) -> np.ndarray:
    return values if multiplier is None else values * multiplier


def _running_sum(values: np.ndarray) -> np.ndarray:
    return numpy_backend.cumsum(values.T).T


def _running_sum_back(values: np.ndarray) -> np.ndarray:
    return _running_sum(values[::-1])[::-1]
