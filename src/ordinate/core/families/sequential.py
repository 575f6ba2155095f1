"""The sequential family: levels are stages that are passed in turn."""

import numpy as np

from ordinate.core.arrays import Array, backend, numpy_backend
from ordinate.core.families.base import Family, Slopes
from ordinate.core.families.row_terms import LEAST_QUICK_PROBABILITY, LinkTerms, times


class SequentialTerms(LinkTerms):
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
        if p.min() < LEAST_QUICK_PROBABILITY:
            cells = np.nonzero(p < LEAST_QUICK_PROBABILITY)
            t = t[cells]
            log_p[cells] = np.where(stopped[cells], self.link.log_cdf(t), self.link.log_sf(t))
            self._redo_exactly(cells, t, log_p[cells], sign[cells])
        self.log_likelihood = log_p.sum(0)

    def second_times(self, vector: np.ndarray | None = None) -> np.ndarray:
        return times(self._diagonal, vector)

    def second_by_cut(self, multiplier: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        return self.by_cut(self._diagonal, multiplier), np.zeros(self.cuts - 1)


class Sequential(Family):
    """P(Y = k given Y >= k) = F(-z_k)."""

    name, terms = "sequential", SequentialTerms
    is_stepwise = True
    equation = "{link} P(Y = k | Y >= k)"

    def exceedance(self, logits: np.ndarray) -> tuple[np.ndarray, Slopes]:
        above = np.exp(numpy_backend.cumsum(self.link.log_sf(-logits).T).T)
        t = (-logits).clip(*self.link.reach)
        hazard = np.exp(self.link.log_pdf(t) - self.link.log_sf(t))
        return above, ((slice(k + 1), above[k] * hazard[: k + 1]) for k in range(len(logits)))

    def log_pmf(self, logits: Array) -> Array:
        xp = backend(logits)
        log_reach = xp.pad(xp.cumsum(self.link.log_sf(-logits)), 1, 0, 0.0)
        return log_reach + xp.pad(self.link.log_cdf(-logits), 0, 1, 0.0)

    def null_thresholds(self, counts: np.ndarray) -> np.ndarray:
        return self.link.quantile((counts / np.cumsum(counts[::-1])[::-1])[:-1])

    def _quick_pmf(self, logits: np.ndarray, out: np.ndarray) -> None:
        stop = self._stop_probabilities(logits)
        out[:, 0] = 1
        out[:, 1:] = np.exp(numpy_backend.cumsum(np.log(1 - stop)))
        out[:, :-1] *= stop
