"""The derivatives of a loss whose random effects are integrated out at some nodes.

The gradient is the posterior mean of the gradient given the effects. By Louis's identity, the Hessian is the
posterior mean of theirs, less the posterior covariance of each group's gradient.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ordinate._utils.threads import product
from ordinate.solver.columns import gram
from ordinate.solver.hessian import Hessian
from ordinate.solver.margins import Margins, stretches_of, through_spread

# A node with less posterior mass than this may have overflowed.
_LEAST_CHANCE = 1e-100


@dataclass(frozen=True)
class Nodes:
    """N rows in G groups, at Q nodes. Each of the root's M entries multiplies one of `columns` by one of `effects`."""

    margins: Margins
    single: Any
    """The row terms at any one point, which serve only to sum by cut."""
    tiled: Any
    """Those at every node."""
    columns: np.ndarray
    """(M, N)"""
    effects: np.ndarray
    """(M, Q, G)"""
    posterior: np.ndarray
    """(Q, G)"""
    codes: np.ndarray
    starts: np.ndarray

    def gradient(self) -> np.ndarray:
        first, by_spread = self._weighted(self.tiled.first), None
        if self.margins.spread is not None:
            by_spread = self._mean(through_spread(self.tiled, self.tiled.first))
        by_root = -np.einsum("qn,mqn->m", first.sum(0), self._loading)
        return np.append(self.margins.gradient(self.single, first.sum(1), by_spread), by_root)

    def hessian(self) -> Hessian:
        scores = self._group_gradients()
        spread = gram(scores, self.posterior.ravel()) - self._explained(
            scores.reshape(*self.posterior.shape, -1)
        )
        return Hessian.from_dense(self._mean_hessian() - spread)

    def _explained(self, scores: np.ndarray) -> np.ndarray:
        """What to take from the mean of the products of the groups' gradients (Q, G, P), to leave their covariance."""
        means = np.einsum("qg,qgp->gp", self.posterior, scores)
        return product(means.T, means)

    def _group_gradients(self) -> np.ndarray:
        """At each node, (Q G, P)."""
        (points, groups), rows, cuts = self.posterior.shape, len(self.codes), self.single.cuts
        first, margins = self._live(self.tiled.first), self.margins
        ends = (np.arange(points)[:, None] * groups + self.codes).ravel() * (cuts + 2) + self.tiled.ends
        parts = []
        for column in margins.by_cut:
            values = first if column is None else first * column
            sums = np.bincount(ends.ravel(), values.ravel(), points * groups * (cuts + 2))
            parts.append(sums.reshape(-1, cuts + 2)[:, 1:-1])
        bounds = np.append(np.arange(points)[:, None] * rows + self.starts, points * rows)
        places = np.tile(np.arange(rows), points), bounds
        summing = sparse.csr_array((-first.sum(0).ravel(), *places), (points * groups, rows))
        parts.append(summing @ margins.features)
        if margins.dispersion is not None:
            by_spread = self._live(through_spread(self.tiled, self.tiled.first)).ravel()
            parts.append(sparse.csr_array((by_spread, *places), summing.shape) @ margins.dispersion)
        return np.hstack([*parts, self.effects.reshape(len(self.effects), -1).T * (summing @ self.columns.T)])

    def _mean_hessian(self) -> np.ndarray:
        margins, loading, second = self.margins, self._loading, self._weighted(self.tiled.second_times())
        stretches, by_spread = None, [None] * len(loading)
        if margins.spread is not None:
            stretch, bend = map(self._weighted, stretches_of(self.tiled))
            stretches, by_spread = (stretch.sum(1), bend.sum(0)), list((stretch.sum(0) * loading).sum(1))
        fixed = margins.hessian(self.single.with_curvature(self.tiled, self._mean), stretches).dense()
        pairs = zip(np.einsum("sqn,mqn->msn", second, loading), by_spread, strict=True)
        edge = np.array([margins.gradient(self.single, -loaded, own) for loaded, own in pairs])
        return np.block([[fixed, edge.T], [edge, np.einsum("aqn,bqn->ab", second.sum(0) * loading, loading)]])

    @cached_property
    def _chance(self) -> np.ndarray:
        return self.posterior.take(self.codes, 1)

    @cached_property
    def _loading(self) -> np.ndarray:
        """What each entry of the root adds to the scores, (M, Q, N)."""
        return self.effects.take(self.codes, 2) * self.columns[:, None]

    def _live(self, values: np.ndarray) -> np.ndarray:
        """From (..., Q N) to (..., Q, N)."""
        values = values.reshape(*values.shape[:-1], *self._chance.shape)
        return (
            values
            if self.posterior.min() > _LEAST_CHANCE
            else np.where(self._chance > _LEAST_CHANCE, values, 0)
        )

    def _weighted(self, values: np.ndarray) -> np.ndarray:
        return self._live(values) * self._chance

    def _mean(self, values: np.ndarray) -> np.ndarray:
        return np.einsum("...qn,qn->...n", self._live(values), self._chance)
