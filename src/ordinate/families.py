"""The three families: what K-1 logits, z_k = score - threshold_k, say about K levels.

Logits have shape (N, K-1, ...), and ranks (N, ...).
"""

import math
from abc import ABC, abstractmethod

import numpy as np

from ordinate.arrays import Array, along_levels, backend, blocks
from ordinate.checks import one_of
from ordinate.errors import InputError
from ordinate.links import Link, get_link

# Differences of CDFs keep eleven digits down to here.
_LEAST_QUICK_PMF = 1e-5


class Family(ABC):
    """A family together with its link."""

    name: str

    def __init__(self, link: Link) -> None:
        self.link = link

    @abstractmethod
    def log_pmf(self, logits: Array) -> Array:
        """Log-probabilities of all levels, (N, K, ...)."""

    @abstractmethod
    def null_thresholds(self, counts: np.ndarray) -> np.ndarray:
        """The thresholds at which a score of zero gives these K positive frequencies."""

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


class Cumulative(Family):
    """P(Y <= k) = F(-z_k). The logits must not rise with k."""

    name = "cumulative"

    def log_pmf(self, logits: Array) -> Array:
        xp = backend(logits)
        lower, upper = self._bounds(logits)
        # Equal neighbours leave a level no room. Stand-ins keep NaN out of the other levels' gradients.
        empty = lower == upper
        lower, upper = xp.where(empty, 0.0, lower), xp.where(empty, 1.0, upper)
        return xp.where(empty, -math.inf, self._log_between(lower, upper))

    def log_likelihood(self, logits: Array, ranks: Array) -> Array:
        xp = backend(logits)
        lower, upper = self._bounds(logits)
        return self._log_between(xp.pick(lower, ranks), xp.pick(upper, ranks))

    def null_thresholds(self, counts: np.ndarray) -> np.ndarray:
        return self.link.quantile(np.cumsum(counts)[:-1] / counts.sum())

    def _quick_pmf(self, logits: np.ndarray, out: np.ndarray) -> None:
        out[:, :-1] = cdf = self._stop_probabilities(logits)
        out[:, -1] = 1
        out[:, 1:] -= cdf

    def _bounds(self, logits: Array) -> tuple[Array, Array]:
        xp, cuts = backend(logits), -logits
        return xp.pad(cuts, 1, 0, -math.inf), xp.pad(cuts, 0, 1, math.inf)

    def _log_between(self, lower: Array, upper: Array) -> Array:
        return self.link.log_between(lower, upper, self.link.width_term(upper - lower))


class Sequential(Family):
    """P(Y = k given Y >= k) = F(-z_k)."""

    name = "sequential"

    def log_pmf(self, logits: Array) -> Array:
        xp = backend(logits)
        log_reach = xp.pad(xp.cumsum(self.link.log_sf(-logits)), 1, 0, 0.0)
        return log_reach + xp.pad(self.link.log_cdf(-logits), 0, 1, 0.0)

    def null_thresholds(self, counts: np.ndarray) -> np.ndarray:
        return self.link.quantile((counts / np.cumsum(counts[::-1])[::-1])[:-1])

    def _quick_pmf(self, logits: np.ndarray, out: np.ndarray) -> None:
        stop = self._stop_probabilities(logits)
        out[:, 0] = 1
        out[:, 1:] = np.exp(backend(stop).cumsum(np.log(1 - stop)))
        out[:, :-1] *= stop


class Adjacent(Family):
    """log(P(Y = k+1) / P(Y = k)) = z_k."""

    name = "adjacent"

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


FAMILIES: dict[str, type[Cumulative | Sequential | Adjacent]] = {
    family.name: family for family in (Cumulative, Sequential, Adjacent)
}


def get_family(name: str, link: str) -> Family:
    family = FAMILIES[one_of("family", name, FAMILIES)](get_link(link))
    if name == "adjacent" and link != "logit":
        raise InputError(
            f"The adjacent family models log-odds, so its link must be 'logit'; got {link!r}. "
            "The cumulative and sequential families take any link."
        )
    return family


def sums_above(pmf: Array) -> Array:
    """P(Y > k) for the K-1 cuts, summed from the top so that small tails keep their digits."""
    xp = backend(pmf)
    return xp.flip(xp.cumsum(xp.flip(pmf[:, 1:])))


def pmf_of_exceedance(above: np.ndarray) -> np.ndarray:
    """From separate estimates of P(Y > k), (N, K-1). Sorting them can only bring them nearer the truth."""
    below = np.sort(1 - above, axis=1)
    return np.diff(below, prepend=0, append=1)
