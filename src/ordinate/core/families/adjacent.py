"""The adjacent family: each level is compared with the next."""

import numpy as np

from ordinate.core.arrays import Array, along_levels, backend, numpy_backend
from ordinate.core.families.base import Family, Slopes
from ordinate.core.families.row_terms import RowTerms, times
from ordinate.core.links import Link
from ordinate.errors import InputError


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
        result = self._above * _running_sum(times(self._below, vector))
        result[:-1] += self._below[:-1] * _running_sum_back(times(self._above, vector)[1:])
        return times(result, self._second_weight)

    def second_by_cut(self, multiplier: np.ndarray | None = None) -> np.ndarray:
        upper = np.triu(times(times(self._below, self._second_weight), multiplier) @ self._above.T)
        return upper + np.triu(upper, 1).T


class Adjacent(Family):
    """log(P(Y = k+1) / P(Y = k)) = z_k."""

    name, terms = "adjacent", AdjacentTerms
    is_banded = False
    equation = "log(P(Y = k) / P(Y = k+1))"

    def __init__(self, link: Link) -> None:
        if link.name != "logit":
            raise InputError(
                f"The adjacent family models log-odds, so its link must be 'logit'; got {link.name!r}. "
                "The cumulative and sequential families take any link."
            )
        super().__init__(link)

    def exceedance(self, logits: np.ndarray) -> tuple[np.ndarray, Slopes]:
        pmf, cuts = self.probabilities(logits.T)[0].T, np.arange(len(logits))
        below, above = _running_sum(pmf), _running_sum_back(pmf[1:])
        return above, ((slice(None), below[np.minimum(cuts, k)] * above[np.maximum(cuts, k)]) for k in cuts)

    def log_pmf(self, logits: Array) -> Array:
        xp = backend(logits)
        rough = xp.pad(xp.cumsum(logits), 1, 0, 0.0)
        # Summing outwards from the mode keeps the likely levels clear of large partial sums.
        below_mode = along_levels(xp.arange(logits.shape[1], logits), logits) < rough.argmax(1)[:, None]
        rising = xp.flip(xp.cumsum(xp.flip(xp.where(below_mode, logits, 0.0))))
        falling = xp.cumsum(xp.where(below_mode, 0.0, logits))
        return xp.normalize_log(xp.pad(falling, 1, 0, 0.0) - xp.pad(rising, 0, 1, 0.0))

    def null_thresholds(self, counts: np.ndarray) -> np.ndarray:
        return -np.diff(np.log(counts))


def _running_sum(values: np.ndarray) -> np.ndarray:
    return numpy_backend.cumsum(values.T).T


def _running_sum_back(values: np.ndarray) -> np.ndarray:
    return _running_sum(values[::-1])[::-1]
