"""Rows that lie somewhere in a range of levels, in a family whose ranges have no form of their own."""

from typing import Any

import numpy as np

from ordinate.core.families.row_terms import RowTerms, times


class RangeTerms(RowTerms):
    """A mixture of the terms of each level in the range, by Louis's identity. `ranks` is (2, N): lowest and highest."""

    def __init__(
        self,
        kind: type[RowTerms],
        link: Any,
        ranks: np.ndarray,
        score: np.ndarray,
        thresholds: np.ndarray,
        weight: np.ndarray | None = None,
        spread: np.ndarray | None = None,
    ) -> None:
        levels = ranks[0] + np.arange((ranks[1] - ranks[0]).max() + 1)[:, None]
        self._parts = [
            kind(link, np.minimum(each, ranks[1]), score, thresholds, None, spread) for each in levels
        ]
        self._log_chances = np.where(
            levels <= ranks[1], [part.log_likelihood for part in self._parts], -np.inf
        )
        super().__init__(link, ranks, score, thresholds, weight, spread)

    def _evaluate(self, t: np.ndarray) -> None:
        self.log_likelihood = np.logaddexp.reduce(self._log_chances)
        posterior = np.exp(self._log_chances - self.log_likelihood)
        mean = np.einsum("ln,lmn->mn", posterior, [part.first for part in self._parts])
        self._first = times(mean, self.spread)
        self._mixture = [
            (times(chance, self.weight), part, part.first - mean)
            for chance, part in zip(posterior, self._parts, strict=True)
        ]

    def second_times(self, vector: np.ndarray | None = None) -> np.ndarray:
        return np.sum(
            [
                share * (part.second_times(vector) - away * times(away, vector).sum(0))
                for share, part, away in self._mixture
            ],
            0,
        )

    def second_by_cut(self, multiplier: np.ndarray | None = None) -> np.ndarray:
        total = np.zeros((self.cuts, self.cuts))
        for share, part, away in self._mixture:
            own = part.second_by_cut(weight := times(share, multiplier))
            total += (np.diag(own[0]) if isinstance(own, tuple) else own) - away * weight @ away.T
        return total
