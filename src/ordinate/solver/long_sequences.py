"""The sequential family's totals on a long scale, in time that follows rows plus levels.

What a row pays to pass a step is smooth in its score. So it is worked out on a grid of scores, added up along the steps,
and interpolated for each row, to about 1e-10.
"""

from functools import cached_property

import numpy as np
from scipy import sparse

from ordinate.core import Family, RowTerms
from ordinate.core.arrays import blocks
from ordinate.core.dummies import to_dense
from ordinate.solver.columns import gram
from ordinate.solver.hessian import Band, Hessian
from ordinate.solver.margins import Margins

LEAST_CUTS = 20
_NODES = np.arange(-4, 6)
_LAGRANGE = np.linalg.inv(np.vander(_NODES, increasing=True))
_MOST_NODES = 1_000


def _spacing(family: Family) -> float:
    """The other links bend more sharply."""
    return 1 / 8 if family.link.name == "logit" else 1 / 16


def suits_grid(margins: Margins) -> bool:
    """Whether the grid is much shorter than the rows."""
    nodes = np.ptp(margins.score) / _spacing(margins.family) + len(_NODES)
    return bool(nodes < min(len(margins.score) / 2, _MOST_NODES))


class LongSequence:
    """For margins with no nominal or scale terms, and no ranges."""

    def __init__(self, margins: Margins) -> None:
        family, rows, thresholds = margins.family, margins.rows, margins.thresholds
        self._features, self._ranks, self._cuts = margins.features, rows.ranks, len(thresholds)
        self._stops = _steps(
            family,
            0,
            np.append(thresholds, 0)[rows.ranks] - margins.score,
            rows.weight_or_ones() * (rows.ranks < self._cuts),
        )
        below = np.floor(position := margins.score / _spacing(family))
        grid = np.arange(below.min() + _NODES[0], below.max() + _NODES[-1] + 1) * _spacing(family)
        self._passes = _steps(family, 1, (thresholds[:, None] - grid).ravel(), None)
        shares = (
            np.vander(position - below, len(_NODES), increasing=True)
            @ _LAGRANGE
            * rows.weight_or_ones()[:, None]
        )
        cells = (rows.ranks.astype(np.intp) * len(grid) + (below - below.min()).astype(np.intp))[
            :, None
        ] + np.arange(len(_NODES))
        # Spreads each row's weight over the nodes around its score, at its own level.
        self._spreading = sparse.csr_array(
            (shares.ravel(), cells.ravel(), np.arange(0, shares.size + 1, len(_NODES))),
            (len(rows), (self._cuts + 1) * len(grid)),
        )

    @property
    def loss(self) -> float:
        return self._stops.loss - float(self._by_cut(self._passes.log_likelihood).sum())

    def gradient(self) -> np.ndarray:
        by_cut, by_row = self._sums(self._passes.first[0], self._stops.first[0])
        return np.append(by_cut, -by_row @ self._features)

    def hessian(self) -> Hessian:
        passes, stops = self._passes.score_curvature, self._stops.score_curvature
        by_cut, by_row = self._sums(passes, stops)
        places = np.arange(len(stops) + 1)
        stopping = sparse.csc_array((stops, self._ranks, places), (self._cuts + 1, len(stops)))
        cross = to_dense(stopping @ self._features)[:-1]
        for some in blocks(cross.shape[1], len(passes) // 8):
            passing = self._passing(to_dense(self._features[:, some]))
            cross[:, some] += np.vecmat(passes.reshape(self._cuts, -1), passing)
        return Hessian(Band(by_cut, np.zeros(self._cuts - 1)), -cross, gram(self._features, by_row))

    def _sums(self, passes: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each cut and for each row, of values on the grid and at each row's last step."""
        running = np.cumulative_sum(passes.reshape(self._cuts, -1), axis=0, include_initial=True)
        by_cut = self._by_cut(passes) + np.bincount(self._ranks, stops, self._cuts + 1)[:-1]
        return by_cut, self._spreading @ running.ravel() + stops

    def _by_cut(self, passes: np.ndarray) -> np.ndarray:
        return np.vecdot(passes.reshape(self._cuts, -1), self._weight_passing)

    @cached_property
    def _weight_passing(self) -> np.ndarray:
        return self._passing(np.ones((len(self._ranks), 1)))[..., 0]

    def _passing(self, columns: np.ndarray) -> np.ndarray:
        """The sums (K-1, nodes, C) of columns (N, C) over the rows that pass each step."""
        by_level = (self._spreading.T @ columns).reshape(self._cuts + 1, -1, columns.shape[1])
        return by_level[:0:-1].cumsum(0)[::-1]


def _steps(family: Family, is_passed: int, margins: np.ndarray, weight: np.ndarray | None) -> RowTerms:
    return family.row_terms(np.full(len(margins), is_passed), -margins, np.zeros(1), weight)
