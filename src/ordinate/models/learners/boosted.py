"""Boosting of one latent score, on the row derivatives of the cumulative likelihood."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ordinate._utils.progress import progress
from ordinate._utils.threads import map_shares
from ordinate.core import Family, blocks, get_family
from ordinate.core.types import LinkName
from ordinate.models.learners.dense import DenseEncoder
from ordinate.models.learners.latent import Latent, linear_fits
from ordinate.models.learners.table import NEVER, Deadline, Fitted, Table
from ordinate.models.learners.trees import Grower, Trees, binned
from ordinate.solver import Band, backtrack

# Random split points smooth the score, which pays more than finding the best ones.
BOOSTING_PARAMETERS: dict[str, Any] = {"min_data_in_leaf": 5, "lambda_l2": 2, "extra_trees": True}
_ROUNDS_PER_CHECK = 20
_CHECKS_OF_PATIENCE = 2
_LEAST_IMPROVEMENT = 2e-3
_ROUNDS_PER_THRESHOLD_STEP = 5


@dataclass(frozen=True)
class BoostedMember:
    """The latent score is `top`'s stretch of a linear start plus the trees."""

    encoder: DenseEncoder | None
    slopes: np.ndarray
    centre: np.ndarray
    """The training means of the dense columns."""
    trees: Trees
    shift: float
    top: Latent

    def score(self, matrix: np.ndarray) -> np.ndarray:
        """Before the stretch."""
        start = 0 if self.encoder is None else self.encoder.encode(matrix) @ self.slopes
        return start + self.trees.score(matrix) + self.shift

    def contributions(self, matrix: np.ndarray) -> np.ndarray:
        """SHAP values (N, P) of the stretched score, then the base value."""
        values = self.trees.contributions(matrix)
        values[:, -1] += self.shift + self.centre @ self.slopes
        if self.encoder is not None:
            linear = (self.encoder.encode(matrix) - self.centre) * self.slopes
            np.add.at(values.T, self.encoder.sources, linear.T)
        return values * self.top.slopes[0]

    def pmf(self, matrix: np.ndarray) -> np.ndarray:
        return self.top.pmf(self.score(matrix))


class LatentObjective:
    """The rows' derivatives in their scores. Now and then, it also gives the thresholds a Newton step."""

    def __init__(
        self,
        family: Family,
        ranks: np.ndarray,
        weight: np.ndarray,
        thresholds: np.ndarray,
        rounds_per_step: int = _ROUNDS_PER_THRESHOLD_STEP,
    ) -> None:
        self._rounds_per_step = rounds_per_step
        self.family, self.ranks, self.thresholds, self._calls = family, ranks, thresholds, 0
        self.weight = None if (weight == 1).all() else weight

    def __call__(self, score: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gradient, curvature = np.empty((2, len(score)), np.float32)
        self._calls += 1
        is_stepping = self._calls % self._rounds_per_step == 0

        def fill(share: Any) -> np.ndarray:
            sums = np.zeros((3, len(self.thresholds)))
            for rows in share:
                weight = None if self.weight is None else self.weight[rows]
                terms = self.family.row_terms(self.ranks[rows], score[rows], self.thresholds, weight)
                gradient[rows], curvature[rows] = terms.score_gradient, abs(terms.score_curvature)
                if is_stepping:
                    diagonal, off = terms.second_by_cut()
                    sums += terms.by_cut(terms.first), diagonal, np.append(off, 0)
            return sums

        sums = sum(map_shares(fill, blocks(len(score), 6)))
        if is_stepping:
            self._step(*np.asarray(sums))
        return gradient, curvature

    def _step(self, gradient: np.ndarray, diagonal: np.ndarray, off: np.ndarray) -> None:
        band = Band(diagonal + 1, off[:-1])
        step = band.solve(gradient) if band.is_positive else 0 * gradient
        least = np.diff(old := self.thresholds) / 4
        share, new = backtrack(lambda size: old - size * step, lambda new, _: all(np.diff(new) > least), 10)
        self.thresholds = new if share else old


def fit_boosted(
    table: Table,
    link: LinkName,
    parameters: dict[str, Any],
    rounds: int,
    early_stopping: bool,
    deadline: Deadline = NEVER,
    fits: list[Latent] | None = None,
) -> Fitted:
    """Bagged over the table's splits, and stopped on all their held-out rows together. `fits` are their linear starts, if known."""
    family, everything = get_family("cumulative", link), np.arange(len(table.ranks))
    splits = table.splits if early_stopping else [(table.training, everything[:0])]
    # A linear start would not respect monotone constraints.
    encoder = None if any(parameters.get("monotone_constraints", ())) else table.dense_encoder
    if encoder is None:
        fits = [Latent(link, family.null_thresholds(table.counts), np.zeros(0))] * len(splits)
        starts = [np.zeros(len(everything))] * len(splits)
    else:
        fits = fits or linear_fits(table, splits, link)
        starts = [(table.dense @ fit.slopes.astype(np.float32)).astype(np.float64) for fit in fits]
    objectives = [
        LatentObjective(family, table.ranks[rows], table.weight[rows], fit.thresholds)
        for (rows, _), fit in zip(splits, fits, strict=True)
    ]
    grower = Grower(binned(table, parameters), splits, starts, objectives)
    slopes = np.mean([fit.slopes for fit in fits[table.kept]], 0)

    centre = table.dense.mean(0, np.float64) if encoder else np.zeros(0)
    best_loss, idle, done = np.inf, 0, 0
    with progress("boosting", None if early_stopping else rounds, table.verbose, "round") as bar:
        while True:
            if early_stopping:
                # Training scores are overconfident, so the stretch and thresholds come from held-out ones.
                shifts = [-objective.thresholds.mean() for objective in objectives]
                score = np.concatenate(list(map(np.add, grower.held_out_scores(), shifts, strict=True)))
                held_out = table.held_out
                top, loss = Latent.of_score(score, table.ranks[held_out], table.weight[held_out], link)
                idle = 0 if loss < best_loss * (1 - _LEAST_IMPROVEMENT) else idle + 1
                if loss < best_loss:
                    best_loss, best = loss, (grower.sizes(), float(np.mean(shifts[table.kept])), top, score)
            if done == rounds or idle >= _CHECKS_OF_PATIENCE or deadline.left < 0:
                break
            grower.grow(step := min(_ROUNDS_PER_CHECK, rounds - done), deadline)
            done += step
            bar.update(step)
    if not early_stopping:
        best = grower.sizes(), 0.0, Latent(link, objectives[0].thresholds, np.ones(1)), np.zeros(0)
    sizes, shift, top, score = best
    return Fitted(
        BoostedMember(encoder, slopes, centre, grower.trees(sizes, table.kept), shift, top), top.pmf(score)
    )
