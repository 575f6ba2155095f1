"""One binary booster for each question "above k?", for where one latent score is too rigid."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from ordinate._utils.progress import progress
from ordinate.core import pmf_of_exceedance
from ordinate.models.learners.table import NEVER, Deadline, Fitted, Table
from ordinate.models.learners.trees import Grower, Trees, binned

_ROUNDS_PER_CHECK, _MOST_ROUNDS, _LEAST_IMPROVEMENT = 5, 600, 2e-3
_CHECKS_OF_PATIENCE = 3
CUT_PARAMETERS = {
    "learning_rate": 0.15,
    "num_leaves": 24,
    "min_data_in_leaf": 10,
    "lambda_l2": 8,
    "feature_fraction": 0.6,
}


@dataclass(frozen=True)
class CutsMember:
    starts: np.ndarray
    trees: list[Trees]

    def pmf(self, matrix: np.ndarray) -> np.ndarray:
        scores = np.array([trees.score(matrix) for trees in self.trees]).T
        return pmf_of_exceedance(special.expit(scores + self.starts))


def fit_cuts(table: Table, parameters: dict[str, Any], deadline: Deadline = NEVER) -> Fitted:
    data, held_out = binned(table, parameters), table.held_out
    starts = -special.logit(table.counts.cumsum()[:-1] / table.counts.sum())
    all_trees, all_scores = [], []
    with progress("binary boosters", len(starts), table.verbose, "cut") as bar:
        for cut, start in enumerate(starts):
            above = table.ranks > cut
            objectives = [partial(_logistic, above[rows], table.weight[rows]) for rows, _ in table.splits]
            grower = Grower(data, table.splits, [np.full(len(above), start)] * len(objectives), objectives)
            losses, own = [np.inf], deadline.share(1 / (len(starts) - cut))
            for _ in range(_MOST_ROUNDS // _ROUNDS_PER_CHECK):
                score = np.concatenate(grower.held_out_scores())
                loss = table.weight[held_out] @ (special.expit(score) - above[held_out]) ** 2
                if loss < min(losses):
                    best = grower.sizes(), score
                losses.append(loss)
                earlier = min(losses[:-_CHECKS_OF_PATIENCE], default=np.inf)
                if min(losses) > earlier * (1 - _LEAST_IMPROVEMENT) or own.left < 0:
                    break
                grower.grow(_ROUNDS_PER_CHECK, own)
            all_trees.append(grower.trees(best[0], table.kept))
            all_scores.append(best[1])
            bar.update()
    return Fitted(CutsMember(starts, all_trees), pmf_of_exceedance(special.expit(np.array(all_scores).T)))


def _logistic(above: np.ndarray, weight: np.ndarray, score: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    probability = 0.5 + 0.5 * np.tanh(0.5 * score)
    return weight * (probability - above), weight * probability * (1 - probability)
