"""The cumulative family: thresholds cut one latent variable."""

import math
from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np

from ordinate._utils.threads import product
from ordinate.core.arrays import Array, backend, numpy_backend
from ordinate.core.families.base import Family, Slopes
from ordinate.core.families.row_terms import LEAST_QUICK_PROBABILITY, CutHessian, LinkTerms, times

_MOST_DENSE_CUTS = 10


class CumulativeTerms(LinkTerms):
    """Margins are the lower and upper bound of the row's level, or of its range of levels."""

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
        if p.min() < LEAST_QUICK_PROBABILITY:
            rows = np.flatnonzero(p < LEAST_QUICK_PROBABILITY)
            t = t[:, rows]
            self.log_likelihood[rows] = log_p = self.link.log_interval(*t)
            self._redo_exactly((slice(None), rows), t, log_p, np.array([[1], [-1]]))

    @cached_property
    def _coupling(self) -> np.ndarray:
        return times(self._first[0] * self._first[1], self._second_weight)

    def second_times(self, vector: np.ndarray | None = None) -> np.ndarray:
        if vector is None:
            return self._diagonal + self._coupling
        return self._diagonal * vector + self._coupling * vector[::-1]

    def third_along_shift(self) -> np.ndarray:
        """The derivative of `second_times()` as both margins rise together, (2, N)."""
        rate = self._first.sum(0) + self.link.pdf_slope(self._t)
        curvature = (self._first * rate).sum(0)
        third = self.first * (rate * rate + curvature + self.link.pdf_bend(self._t))
        return third if self.spread is None else third / self.spread**2

    def with_curvature(
        self, copies: CumulativeTerms, mean: Callable[[np.ndarray], np.ndarray]
    ) -> CumulativeTerms:
        """With second derivatives that are the `mean` of those of some copies of the rows."""
        result = copy(self)
        vars(result).update(_diagonal=mean(copies._diagonal), _coupling=mean(copies._coupling))
        return result

    def second_by_cut(self, multiplier: np.ndarray | None = None) -> CutHessian:
        diagonal, coupling = self.by_cut(times(self._diagonal, multiplier)), times(self._coupling, multiplier)
        (low, high), size = self.ends, self.cuts + 2
        # A range that is open at either end has one margin, and so couples no thresholds.
        if self.ranks.ndim == 1 or not ((high > low + 1) & (low > 0) & (high <= self.cuts)).any():
            return diagonal, np.bincount(low, coupling, size - 1)[1:-1]
        upper = np.bincount(low * size + high, coupling, size * size).reshape(size, size)[1:-1, 1:-1]
        return upper + upper.T + np.diag(diagonal)

    def by_cut(self, values: np.ndarray, columns: Array = None) -> np.ndarray:
        if columns is None:
            return np.bincount(self.ends.ravel(), values.ravel(), self.cuts + 2)[1:-1]
        if self.cuts <= _MOST_DENSE_CUTS:
            return product(self.by_row(values), columns)
        from scipy import sparse

        rows = self.ends.shape[1]
        entries = values.T.ravel(), self.ends.T.ravel(), np.arange(0, 2 * rows + 1, 2)
        sums = sparse.csc_array(entries, shape=(self.cuts + 2, rows)) @ columns
        return (sums.toarray() if sparse.issparse(sums) else sums)[1:-1]

    def by_row(self, values: np.ndarray) -> np.ndarray:
        rows = self.ends.shape[1]
        laid_out = np.zeros((self.cuts + 2, rows))
        laid_out.ravel()[self.ends * rows + np.arange(rows)] = values
        return laid_out[1:-1]


class Cumulative(Family):
    """P(Y <= k) = F(-z_k). The logits must not rise with k."""

    name, terms = "cumulative", CumulativeTerms
    is_ordered = True
    equation = "{link} P(Y <= k)"

    def margins(self, cuts: int) -> int:
        return 2

    def exceedance(self, logits: np.ndarray) -> tuple[np.ndarray, Slopes]:
        below, density = self.link.cdf_and_pdf((-logits).clip(*self.link.reach))
        slopes, above = uncrossed(logits, density, 1 - below)
        return above, slopes

    def log_pmf(self, logits: Array) -> Array:
        xp = backend(logits)
        lower, upper = self._bounds(logits)
        # Equal neighbours leave a level no room. Stand-ins keep NaN out of the other levels' gradients.
        empty = lower == upper
        lower, upper = xp.where(empty, 0.0, lower), xp.where(empty, 1.0, upper)
        return xp.where(empty, -math.inf, self.link.log_interval(lower, upper))

    def log_likelihood(self, logits: Array, ranks: Array) -> Array:
        xp = backend(logits)
        lower, upper = self._bounds(logits)
        return self.link.log_interval(xp.pick(lower, ranks), xp.pick(upper, ranks))

    def null_thresholds(self, counts: np.ndarray) -> np.ndarray:
        return self.link.quantile(np.cumsum(counts)[:-1] / counts.sum())

    def _quick_pmf(self, logits: np.ndarray, out: np.ndarray) -> None:
        out[:, :-1] = cdf = self._stop_probabilities(logits)
        out[:, -1] = 1
        out[:, 1:] -= cdf

    def _bounds(self, logits: Array) -> tuple[Array, Array]:
        xp, cuts = backend(logits), -logits
        return xp.pad(cuts, 1, 0, -math.inf), xp.pad(cuts, 0, 1, math.inf)


def uncrossed(logits: np.ndarray, density: np.ndarray, *curves: np.ndarray) -> tuple[Any, ...]:
    """The `Slopes` of P(Y > k), and these curves (K-1, N). Curves that cross are sorted, as they are in predictions."""
    cuts = np.arange(len(logits))
    if (logits[1:] <= logits[:-1]).all():
        return ((slice(k, k + 1), density[k : k + 1]) for k in cuts), *curves
    order = np.argsort(-logits, axis=0)
    slopes = ((slice(None), density * (cuts[:, None] == order[k])) for k in cuts)
    return slopes, *(np.take_along_axis(curve, order, 0) for curve in curves)
