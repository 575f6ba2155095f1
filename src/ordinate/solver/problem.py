"""A likelihood on some data, under constraints and penalties: the objective that Newton's method sees."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.linalg import block_diag

from ordinate.errors import InputError
from ordinate.solver.columns import dependent_columns
from ordinate.solver.hessian import Band, Hessian
from ordinate.solver.likelihood import Layout, Likelihood, Totals
from ordinate.solver.rows import Source

STRUCTURES = ("flexible", "equidistant", "symmetric")


def threshold_basis(structure: str, cuts: int) -> np.ndarray | None:
    """The matrix (K-1, M) that makes thresholds from M free numbers, or None if all are free."""
    if structure == "flexible":
        return None
    if cuts < 3:
        raise InputError(
            f"{structure} thresholds constrain nothing below 4 observed levels. Leave them flexible."
        )
    position = np.arange(cuts) - (cuts - 1) / 2
    if structure == "equidistant":
        return np.c_[np.ones(cuts), position]
    mirrored = np.sign(position)[:, None] * (abs(position)[:, None] == position[position > 0])
    return np.c_[np.ones(cuts), mirrored]


@dataclass(frozen=True)
class Problem:
    """The objective, as a function of its `own` parameters, of which those marked `held` do not move.

    They are the likelihood's, except that a threshold structure makes each K-1 values by cut from M numbers.
    """

    likelihood: Likelihood
    source: Source
    basis: np.ndarray | None
    held: np.ndarray
    ridge: np.ndarray | None = None
    lasso: np.ndarray | None = None
    """L1 penalties. They have no gradient, so they are left to the solver."""
    barrier: np.ndarray | None = None
    """For each gap between thresholds, the weight of its negated logarithm."""

    @cached_property
    def layout(self) -> Layout:
        full = self.likelihood.layout
        return full if self.basis is None else replace(full, cuts=self.basis.shape[1])

    def expand(self, own: np.ndarray) -> np.ndarray:
        """The likelihood's parameters, from the problem's own. Columns of a matrix map alike."""
        return own if self.basis is None else self._expansion @ own

    def contract(self, gradient: np.ndarray) -> np.ndarray:
        return gradient if self.basis is None else self._expansion.T @ gradient

    @cached_property
    def _expansion(self) -> np.ndarray:
        layout = self.layout
        return block_diag(*[self.basis] * (1 + layout.nominal), np.eye(layout.features + layout.dispersion))

    def __call__(self, own: np.ndarray, hessian: bool = False) -> Totals:
        parameters = self.expand(own)
        if not self.likelihood.allows(parameters):
            return Totals(np.inf, np.zeros_like(own))
        margins = 2 if self.likelihood.is_long_sequence else self.likelihood.margins
        totals = self.source.total(partial(self.likelihood.totals, parameters, hessian), margins)
        loss, gradient = totals.loss, self.contract(totals.gradient)
        if not np.isfinite(loss):
            return Totals(np.inf, np.zeros_like(own))
        second = totals.hessian and self.constrained(totals.hessian)
        if self.ridge is not None:
            loss, gradient = loss + self.ridge @ own**2 / 2, gradient + self.ridge * own
            second = second and second.plus_diagonal(self.ridge)
        if self.barrier is not None:
            pushed = self._barrier_totals(own, self.barrier)
            loss, gradient = loss + pushed.loss, gradient + pushed.gradient
            second = (
                second
                and pushed.hessian
                and second + self.constrained(pushed.hessian).plus_diagonal(-1.0 * self.held)
            )
        return Totals(loss, np.where(self.held, 0, gradient), second)

    def _barrier_totals(self, own: np.ndarray, weights: np.ndarray) -> Totals:
        gaps, rest = np.diff(own[: self.layout.cuts]), len(own) - self.layout.cuts
        force, stiffness = weights / gaps, weights / gaps**2
        band = Band(np.append(stiffness, 0) + np.append(0, stiffness), -stiffness)
        gradient = np.append(np.diff(force, prepend=0, append=0), np.zeros(rest))
        return Totals(
            -weights @ np.log(gaps),
            gradient,
            Hessian(band, np.zeros((len(band), rest)), np.zeros((rest, rest))),
        )

    def unidentified_directions(self, own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The directions (P, D) in which only saturated rows move, and one parameter to hold for each."""
        support = self.constrained(
            self.source.total(partial(self.likelihood.support, self.expand(own)), self.likelihood.margins)
        )
        # `support` counts each row's margins one at a time, so no entry couples two thresholds: its threshold block
        # is diagonal, and dividing by that diagonal eliminates the thresholds.
        unseen = support.band.diagonal == 0
        multipliers = support.cross / np.where(unseen, 1, support.band.diagonal)[:, None]
        schur = support.corner - support.cross.T @ multipliers
        dependent = dependent_columns(schur, support.corner.diagonal())
        pivots = support.band.joined(unseen, dependent)
        directions = np.zeros((len(own), pivots.sum()))
        directions[pivots] = np.eye(pivots.sum())
        (head, tail), kept = support.band.split(directions), ~dependent
        tail[kept] = -np.linalg.solve(schur[np.ix_(kept, kept)], schur[kept] @ tail)
        return support.band.joined(head - multipliers @ tail, tail), pivots

    def constrained(self, hessian: Hessian) -> Hessian:
        with np.errstate(all="ignore"):
            if self.basis is not None:
                hessian = Hessian.from_dense(self.contract(self.contract(hessian.dense()).T))
            return hessian.holding(self.held) if self.held.any() else hessian
