"""One random effect for each small group, and one for each of its subgroups, integrated out by nested quadrature.

Given a group's effect, its subgroups are independent, so the cost is the product of two rules and no more.
"""

from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from ordinate._utils.threads import product, sum_threaded
from ordinate.core.families.row_terms import times
from ordinate.solver.columns import gram
from ordinate.solver.likelihood import Totals
from ordinate.solver.mixed.laplace import Laplace
from ordinate.solver.mixed.louis import Nodes
from ordinate.solver.mixed.quadrature import BLOCK_CELLS, rule_of
from ordinate.solver.mixed.structure import Grouped

# In larger groups the Laplace approximation serves for the outer effect.
_USUAL_ROWS, _MOST_ROWS = 60, 2_000


class TwoLevels:
    """As `Quadrature`."""

    rules, precision = (5, 7, 11, 17, 27), 0.03

    @staticmethod
    def suits(data: Grouped) -> bool:
        if data.parents is None or [grouping.width for grouping in data.groupings] != [1, 1]:
            return False
        sizes = np.bincount(data.groupings[1].codes)
        return bool(np.median(sizes) <= _USUAL_ROWS and sizes.max() <= _MOST_ROWS)

    def __init__(self, data: Grouped) -> None:
        inner, outer = data.groupings
        order = np.lexsort((inner.codes, outer.codes))
        codes = np.cumsum(np.diff(inner.codes[order], prepend=-1) != 0) - 1, outer.codes[order]
        groupings = [
            replace(each, codes=own, columns=each.columns[order])
            for each, own in zip(data.groupings, codes, strict=True)
        ]
        self.data = Grouped(data.likelihood, data.rows[order], groupings)
        self._laplace, self._bounds = (
            Laplace(self.data),
            np.searchsorted(codes[1], np.arange(outer.groups + 1)),
        )

    def totals(self, parameters: np.ndarray, points: int, hessian: bool = True) -> Totals:
        if (modes := self._laplace.modes_if_any(parameters)) is None:
            return Totals(np.inf, np.zeros_like(parameters))
        edges = np.searchsorted(self._bounds, np.arange(0, len(self.data.rows), BLOCK_CELLS // points**2))
        spans = [slice(*each) for each in pairwise(np.unique(self._bounds[np.append(edges, -1)]))]
        return sum_threaded(
            partial(self._block_totals, parameters, modes, rule_of(points, 1), hessian), spans
        )

    def _block_totals(
        self, parameters: np.ndarray, modes: Any, rule: Any, hessian: bool, span: slice
    ) -> Totals:
        (inner, outer), (nodes, log_weights) = self.data.groupings, rule
        subgroups, groups = (
            slice(each.codes[span.start], each.codes[span.stop - 1] + 1) for each in (inner, outer)
        )
        codes = inner.codes[span] - subgroups.start
        starts = np.flatnonzero(np.diff(codes, prepend=-1))
        parents = outer.codes[span][starts] - groups.start
        firsts = np.flatnonzero(np.diff(parents, prepend=-1))
        (own, following), (above, _) = modes.precision.levels
        own, following, above = (
            np.sqrt(own[subgroups, 0, 0]),
            following[subgroups, 0, 0],
            np.sqrt(above[groups, 0, 0]),
        )
        # The nodes follow the normal approximation: (Q, G) for the groups, and (Q, Q, J) for their subgroups.
        moves = nodes * above
        shared = modes.effects[inner.groups :][groups] + moves
        effects = (modes.effects[subgroups] - following * moves[:, parents])[:, None] + nodes * own
        both = np.array(np.broadcast_arrays(effects, shared[:, None, parents])).reshape(2, -1, len(starts))
        columns = np.array([each.columns[span, 0] for each in (inner, outer)])
        loadings, margins = columns * parameters[-2:, None], self.data.margins(parameters, span)
        with np.errstate(all="ignore"):
            tiled = margins.terms(both[0].take(codes, 1) * loadings[0] + both[1].take(codes, 1) * loadings[1])
            by_row = times(tiled.log_likelihood, tiled.weight).reshape(len(nodes), len(nodes), -1)
            within, log_mass = _normalised(
                np.add.reduceat(by_row, starts, axis=2) - effects**2 / 2 + log_weights[:, None], 1
            )
            between, log_mass = _normalised(
                np.add.reduceat(log_mass, firsts, axis=1) - shared**2 / 2 + log_weights[:, None], 0
            )
            loss = -float(log_mass.sum() + np.log(own).sum() + np.log(above).sum())
            posterior = (within * between[:, None, parents]).reshape(both.shape[1:])
            found = _Nodes(
                margins,
                margins.terms(),
                tiled,
                columns,
                both,
                posterior,
                codes,
                starts,
                within,
                between,
                parents,
            )
            return Totals(loss, found.gradient(), found.hessian() if hessian else None)


def _normalised(log_density: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """The shares along an axis, and the log of their total."""
    shares = np.exp(log_density - (peak := log_density.max(axis, keepdims=True)))
    shares /= (mass := shares.sum(axis, keepdims=True))
    return shares, (peak + np.log(mass)).squeeze(axis)


@dataclass(frozen=True)
class _Nodes(Nodes):
    within: np.ndarray
    """(Q, Q, J): the posterior of each subgroup's node, given its group's."""
    between: np.ndarray
    """(Q, G): that of each group's."""
    parents: np.ndarray

    def _explained(self, scores: np.ndarray) -> np.ndarray:
        """The subgroups' gradients covary through their group's node alone."""
        size, given = (
            scores.shape[2],
            np.einsum("qrj,qrjp->qjp", self.within, scores.reshape(*self.within.shape, -1)),
        )
        totals = np.add.reduceat(given, np.flatnonzero(np.diff(self.parents, prepend=-1)), axis=1)
        means = np.einsum("qg,qgp->gp", self.between, totals)
        own = gram(given.reshape(-1, size), self.between[:, self.parents].ravel())
        return own - gram(totals.reshape(-1, size), self.between.ravel()) + product(means.T, means)
