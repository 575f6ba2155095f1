"""The parameters that a sandwich or a jackknife follows: all of them, or on a long scale the slopes and a few thresholds.

Those get their exact covariance. Each other threshold moves with them as the information says, and has the little
variance that the information leaves it. So nothing is K by K, nor clusters by K.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse, special

from ordinate.core import MAX_DENSE_PARAMETERS
from ordinate.core.dummies import to_dense
from ordinate.errors import InputError
from ordinate.solver.hessian import NO_BAND, Band, CovarianceParts
from ordinate.solver.rows import Rows
from ordinate.solver.solving import Solution

_MOST_TRACKED_CUTS, _ANCHORS = 2_000, 40


def tracked(solution: Solution) -> Tracked:
    problem: Any = solution.problem
    light, cuts = replace(solution, problem=replace(problem, source=None)), problem.layout.cuts
    if solution.require_cholesky().band.start:
        return WithDummies(light, np.arange(len(solution.parameters)))
    if (
        cuts <= _MOST_TRACKED_CUTS
        or not problem.likelihood.family.is_ordered
        or not len(solution.require_cholesky().band)
    ):
        if len(solution.expanded) > MAX_DENSE_PARAMETERS:
            raise InputError(
                f"Robust errors take at most {MAX_DENSE_PARAMETERS:,} parameters here. Bin the outcome, or use the cumulative family."
            )
        return Tracked(light, np.arange(len(solution.parameters)))
    counts = problem.source.counts
    below = counts.cumsum()[:-1] / counts.sum()
    # Evenly among the rows, and evenly in their logit, which looks after the tails.
    low, high = special.logit(below[[0, -1]])
    shares = np.append(np.linspace(0, 1, _ANCHORS), special.expit(np.linspace(low, high, _ANCHORS)))
    anchors = np.unique(np.searchsorted(below, shares).clip(max=cuts - 1))
    places = np.append(anchors, np.arange(cuts, len(solution.parameters)))
    return Anchored(light, places, problem.source.total(_squared_weight) / counts.sum())


def _squared_weight(block: Rows) -> float:
    return (block.weight_or_ones() ** 2).sum()


@dataclass(frozen=True)
class Tracked:
    solution: Solution
    """Its problem holds no rows, so that it is light to send to workers."""
    places: np.ndarray
    """M of the problem's own parameters."""

    @property
    def cuts(self) -> int:
        return int((self.places < self.solution.problem.layout.cuts).sum())

    @property
    def margins(self) -> int:
        return self.solution.problem.likelihood.margins + len(self.places) // 6

    def gradients(self, block: Rows) -> np.ndarray:
        """Each row's, (N, M), in the form that the other methods take."""
        problem = self.solution.problem
        return (
            problem.contract(problem.likelihood.row_gradients(self.solution.expanded, block).T).T
            * ~problem.held
        )

    def moves(self, gradients: np.ndarray) -> np.ndarray:
        """Newton's steps for these, (G, M)."""
        return self.solution.require_cholesky().solve(gradients.T).T

    def whitened(self, gradients: np.ndarray) -> np.ndarray:
        """Their lengths are their leverages outside the band of thresholds."""
        return gradients @ self.solution.require_cholesky().inverse_root

    def with_leverage(self, block: Rows) -> Any:
        """Each row's gradient, and last its leverage as that gradient shows it, (N, M + 1)."""
        whitened = self.whitened(rows := self.gradients(block))
        return np.c_[rows, np.einsum("np,np->n", whitened, whitened) / block.weight_or_ones()]

    def covariance(self, root: np.ndarray) -> CovarianceParts:
        """Of all the parameters, from a root of that of the tracked ones."""
        return NO_BAND, root

    def degrees(self, own: np.ndarray) -> np.ndarray:
        """Each parameter takes those of the next tracked one."""
        return own[np.searchsorted(self.places, np.arange(len(self.solution.parameters)))]


@dataclass(frozen=True)
class WithDummies(Tracked):
    """For a category that stays as its codes. A row's gradient has one of its dummies, so the gradients are sparse."""

    @property
    def margins(self) -> int:
        return self.solution.problem.likelihood.margins + 2

    def with_leverage(self, block: Rows) -> Any:
        problem, cholesky, cuts = self.solution.problem, self.solution.require_cholesky(), self.cuts
        rows = problem.likelihood.row_gradients(self.solution.parameters, block) @ sparse.diags_array(
            ~problem.held * 1.0
        )
        whitened = rows @ cholesky.inverse_root
        whole = np.vecdot(whitened, whitened) + rows[:, cholesky.band.places] ** 2 @ (
            1 / cholesky.band.diagonal
        )
        # The thresholds' own part is left out, as it is where they are the band.
        by_cut, multipliers = rows[:, :cuts].toarray(), cholesky.multipliers[:, :cuts]
        own = cholesky.schur[:cuts, :cuts] + multipliers.T @ (multipliers * cholesky.band.diagonal[:, None])
        leverage = (whole - np.vecdot(by_cut, by_cut @ np.linalg.inv(own))) / block.weight_or_ones()
        return sparse.hstack([rows, sparse.csr_array(leverage[:, None])])


@dataclass(frozen=True)
class Anchored(Tracked):
    """A gradient's form is the step that it makes, of which only the tracked parameters' part is needed."""

    typical_weight: float

    @cached_property
    def _columns(self) -> np.ndarray:
        """Those of the inverse Hessian, (P, M)."""
        picks = np.zeros((len(self.solution.parameters), len(self.places)), order="F")
        picks[self.places, np.arange(len(self.places))] = 1
        return np.ascontiguousarray(self.solution.require_cholesky().solve(picks))

    def gradients(self, block: Rows) -> np.ndarray:
        problem = self.solution.problem
        margins, cuts = problem.likelihood.at(self.solution.parameters, block), problem.layout.cuts
        terms: Any = margins.terms()
        steps = (
            to_dense(margins.features) * terms.score_gradient[:, None] * ~problem.held[cuts:]
        ) @ self._columns[cuts:]
        for ends, first in zip(terms.ends, terms.first, strict=True):
            cut = (ends - 1).clip(0, cuts - 1)
            steps += self._columns[cut] * (first * (cut == ends - 1) * ~problem.held[cut])[:, None]
        return steps

    def moves(self, gradients: np.ndarray) -> np.ndarray:
        return gradients.copy()

    def whitened(self, gradients: np.ndarray) -> np.ndarray:
        root = self.solution.require_cholesky().inverse_root[self.places[self.cuts :]]
        return gradients[:, self.cuts :] @ np.linalg.inv(root).T

    def covariance(self, root: np.ndarray) -> CovarianceParts:
        band, is_free = (
            self.solution.require_cholesky().band,
            np.ones(self.solution.problem.layout.cuts, bool),
        )
        is_free[self.places[: self.cuts]] = False
        diagonal, off = band.diagonal * np.where(is_free, 1, 1e30), band.off * is_free[1:] * is_free[:-1]
        own = self._columns[self.places]
        units = np.sqrt(own.diagonal())[:, None]
        followed = self._columns @ (np.linalg.solve(own / units / units.T, root / units) / units)
        return Band(diagonal / self.typical_weight, off / self.typical_weight), followed
