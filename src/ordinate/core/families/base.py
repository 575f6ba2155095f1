"""What a family must say: how K-1 logits, z_k = score - threshold_k, give the probabilities of K levels.

Logits have shape (N, K-1, ...), and ranks (N, ...).
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from ordinate.core.arrays import Array, backend, blocks
from ordinate.core.families.ranges import RangeTerms
from ordinate.core.families.row_terms import RowTerms
from ordinate.core.links import Link

# Differences of CDFs keep eleven digits down to here.
_LEAST_QUICK_PMF = 1e-5

Slopes = Iterator[tuple[slice, np.ndarray]]


class Family(ABC):
    """A family together with its link."""

    name: str
    terms: type[RowTerms]
    equation: str
    """What equals threshold - score, for a summary."""
    is_ordered = False
    """Whether the thresholds cut one latent variable, so that they must rise."""
    is_stepwise = False
    """Whether the likelihood is a product of one binary answer for each cut."""
    is_banded = True
    """Whether the Hessian couples each threshold to its neighbours only."""

    def __init__(self, link: Link) -> None:
        self.link = link

    @abstractmethod
    def log_pmf(self, logits: Array) -> Array:
        """Log-probabilities of all levels, (N, K, ...)."""

    @abstractmethod
    def null_thresholds(self, counts: np.ndarray) -> np.ndarray:
        """The thresholds at which a score of zero gives these K positive frequencies."""

    @abstractmethod
    def exceedance(self, logits: np.ndarray) -> tuple[np.ndarray, Slopes]:
        """From logits (K-1, N): P(Y > k), and for each k the logits that it depends on, with its derivatives in them."""

    def margins(self, cuts: int) -> int:
        """About how many numbers a row's loss depends on, which sets the size of a block of rows."""
        return max(cuts, 3)

    def row_terms(
        self, ranks: np.ndarray, score: np.ndarray, thresholds: np.ndarray, *factors: Any
    ) -> RowTerms:
        """The losses and derivatives of these rows; see `RowTerms`. An impossible row has a loss that is not finite.

        `ranks` is (N,), or (2, N) for the lowest and highest that each row may have.
        """
        with np.errstate(all="ignore"):
            if ranks.ndim == 2 and not self.is_ordered:
                return RangeTerms(self.terms, self.link, ranks, score, thresholds, *factors)
            return self.terms(self.link, ranks, score, thresholds, *factors)

    def probabilities(self, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """The pmf in NumPy, with its logarithm if that knows more. Only rows in the tails pay for log space."""
        with np.errstate(all="ignore"):
            if logits.dtype != np.float64 or logits.ndim != 2 or not logits.size:
                log_pmf = self.log_pmf(logits)
                return np.exp(log_pmf), log_pmf
            pmf = np.empty((logits.shape[1] + 1, len(logits))).T
            for block in blocks(len(pmf), 8 * pmf.shape[1]):
                self._quick_pmf(logits[block], pmf[block])
            rows = np.flatnonzero(pmf.min(1) < _LEAST_QUICK_PMF)
            if not len(rows):
                return pmf, None
            exact = self.log_pmf(logits[rows])
            pmf[rows] = np.exp(exact)
            if exact.min() > -700:
                return pmf, None
            log_pmf = np.log(pmf)
            log_pmf[rows] = exact
            return pmf, log_pmf

    def _quick_pmf(self, logits: np.ndarray, out: np.ndarray) -> None:
        """The pmf, to an absolute 1e-16."""
        np.exp(self.log_pmf(logits), out=out)

    def _stop_probabilities(self, logits: np.ndarray) -> np.ndarray:
        return self.link.cdf_and_pdf(np.negative(logits, order="F").T.clip(*self.link.reach))[0].T

    def log_likelihood(self, logits: Array, ranks: Array) -> Array:
        """Log-probability of each row's own rank, (N, ...)."""
        return backend(logits).pick(self.log_pmf(logits), ranks)


def sums_above(pmf: Array) -> Array:
    """P(Y > k) for the K-1 cuts, summed from the top so that small tails keep their digits."""
    xp = backend(pmf)
    return xp.flip(xp.cumsum(xp.flip(pmf[:, 1:])))


def pmf_of_exceedance(above: np.ndarray) -> np.ndarray:
    """From separate estimates of P(Y > k), (N, K-1). Sorting them can only bring them nearer the truth."""
    below = np.sort(1 - above, axis=1)
    return np.diff(below, prepend=0, append=1)
