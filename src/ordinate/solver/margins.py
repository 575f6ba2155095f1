"""The chain rule between a block's margins and the parameters.

A margin is a row's distance from a threshold, as the link sees it. A row's loss depends only on its margins.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ordinate._utils.threads import product
from ordinate.core import Array, Family, RowTerms, WithCodes
from ordinate.core.dummies import to_dense
from ordinate.solver.columns import dense_if_quicker, gram
from ordinate.solver.hessian import Band, Hessian
from ordinate.solver.rows import Rows


@dataclass(frozen=True)
class Margins:
    """What the margins of some rows are made of, at some parameters."""

    family: Family
    rows: Rows
    features: Array
    by_cut: list[Any]
    """What each set of K-1 parameters multiplies, (N,); None stands for 1."""
    dispersion: np.ndarray | None
    thresholds: np.ndarray
    score: np.ndarray
    spread: np.ndarray | None

    def terms(self, shifts: np.ndarray | None = None) -> RowTerms:
        """With `shifts` (Q, N) added to the scores, they are of Q copies of the rows, one after another."""
        rows = self.rows
        if shifts is None:
            return self.family.row_terms(rows.outcomes, self.score, self.thresholds, rows.weight, self.spread)
        ranks, weight, spread = (
            None if part is None else np.tile(part, len(shifts))
            for part in (rows.outcomes, rows.weight, self.spread)
        )
        thresholds = self.thresholds if self.thresholds.ndim == 1 else np.tile(self.thresholds, len(shifts))
        assert ranks is not None
        return self.family.row_terms(ranks, (self.score + shifts).ravel(), thresholds, weight, spread)

    def gradient(self, terms: RowTerms, by_margin: np.ndarray, by_spread: Any = None) -> np.ndarray:
        """From derivatives in the margins (M, N), and in the log of the spread (N,) if that does more than divide them."""
        parts = [terms.by_cut(by_margin if column is None else by_margin * column) for column in self.by_cut]
        parts.append(-product(by_margin.sum(0), self.features))
        if self.dispersion is not None:
            parts.append(
                (through_spread(terms, by_margin) if by_spread is None else by_spread) @ self.dispersion
            )
        return np.concatenate(parts)

    def hessian(self, terms: Any, stretches: tuple[np.ndarray, np.ndarray] | None = None) -> Hessian:
        """`stretches` stands in for `stretches_of(terms)`."""
        if isinstance(self.features, WithCodes):
            return self._hessian_with_codes(terms, self.features)
        by_cut, dispersion = self.by_cut, self.dispersion
        features, curvature = dense_if_quicker(self.features), terms.second_times()
        top, corner = terms.second_by_cut(), gram(features, curvature.sum(0))
        if len(by_cut) == 1 and dispersion is None and isinstance(top, tuple):
            return Hessian(Band(*top), -terms.by_cut(curvature, features), corner)

        def cut_block(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray:
            block = (
                top if second is None else terms.second_by_cut(second if first is None else first * second)
            )
            return Band(*block).dense() if isinstance(block, tuple) else block

        def against(values: np.ndarray, columns: Array) -> np.ndarray:
            parts = [
                terms.by_cut(values if column is None else values * column, columns) for column in by_cut
            ]
            return -np.concatenate(parts)

        places = range(len(by_cut))
        blocks = {(i, j): cut_block(by_cut[i], by_cut[j]) for i in places for j in places[i:]}
        cuts = np.block([[blocks[min(i, j), max(i, j)] for j in places] for i in places])
        cross = against(curvature, features)
        if dispersion is not None:
            stretch, bend = stretches or stretches_of(terms)
            mixed = features.T @ (dispersion * stretch.sum(0)[:, None])
            cross = np.c_[cross, against(stretch, dispersion)]
            corner = np.block([[corner, mixed], [mixed.T, gram(dispersion, bend)]])
        return Hessian.from_dense(np.block([[cuts, cross], [cross.T, corner]]))

    def _hessian_with_codes(self, terms: Any, features: WithCodes) -> Hessian:
        """No two dummies share a row, so their block is diagonal, and takes the thresholds' place as the band."""
        curvature, dummies = terms.second_times(), features.indicators
        corner, by_row = replace(self, features=features.others).hessian(terms).dense(), curvature.sum(0)
        cuts, diagonal = len(corner) - features.others.shape[1], by_row @ dummies
        others = features.others
        weighted = (
            np.multiply(others, by_row[:, None], order="C")
            if isinstance(others, np.ndarray)
            else others * by_row[:, None]
        )
        cross = np.c_[-terms.by_cut(curvature, dummies).T, to_dense(dummies.T @ weighted)]
        return Hessian(Band(diagonal, np.zeros(len(diagonal) - 1), cuts + features.start), cross, corner)


def through_spread(terms: RowTerms, by_margin: np.ndarray) -> np.ndarray:
    """A derivative in the log of the spread, (N,), of what depends only on the margins over the spread."""
    return -(by_margin * _finite(terms.margins)).sum(0)


def stretches_of(terms: RowTerms) -> tuple[np.ndarray, np.ndarray]:
    """The loss's second derivatives in the log of the spread: with each margin, negated (M, N), and with itself (N,)."""
    margins = _finite(terms.margins)
    stretch = terms.first + terms.second_times(margins)
    return stretch, (stretch * margins).sum(0)


def _finite(margins: np.ndarray) -> np.ndarray:
    """The open ends of the scale do not move with the spread."""
    return np.where(np.isinf(margins), 0, margins)
