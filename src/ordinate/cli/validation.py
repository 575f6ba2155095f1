"""Held-out predictions, for `compare` and the report."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from ordinate import metrics
from ordinate.cli.recipe import Recipe
from ordinate.core import Levels, OrdinalDistribution
from ordinate.data import column_kind, complete_rows, deal
from ordinate.errors import InputError, OrdinateWarning
from ordinate.formula import Factor, variables_of

BASELINE = "no features"
SCORES: dict[str, Any] = {
    "ranked_probability_score": metrics.ranked_probability_score,
    "mean_absolute_error": metrics.mean_absolute_error,
    "quadratic_kappa": metrics.quadratic_kappa,
    "accuracy": metrics.accuracy,
}


@dataclass(frozen=True)
class Fold:
    """One model's predictions for rows that it did not see."""

    model: Any
    rows: pd.DataFrame
    labels: np.ndarray
    distribution: OrdinalDistribution
    weight: pd.Series | None

    def scores(self) -> dict[str, float]:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", OrdinateWarning)
            return {
                name: metric(self.labels, self.distribution, sample_weight=self.weight)
                for name, metric in SCORES.items()
            }


class Folds:
    """Folds stratified by level. The rows of a cluster share a fold, so that none leaks into its own test.

    With `linear`, rows that such a model could not predict are trained on but never scored, by any model.
    """

    def __init__(self, recipe: Recipe, frame: pd.DataFrame, count: int, linear: bool) -> None:
        formula, seed, counted = recipe.formula, recipe.arguments.seed, None
        if count < 2:
            raise InputError(f"Cross-validation takes at least 2 folds; got {count}.")
        frame, counts = recipe.labelled(frame), formula.frequency_weights
        if counts and not formula.cluster and (frame[counts] % 1 == 0).all():
            # A counted row stands for many people, who must be shared out among the folds as any others are.
            shares = np.random.default_rng(seed).multinomial(frame[counts].astype(int), [1 / count] * count)
            rows, counted = np.nonzero(shares)
            frame = frame.iloc[rows].assign(**{counts: shares[rows, counted]})
        self.recipe, self.frame, self.linear, self.count = recipe, frame, linear, count
        self.scale = Levels.of(frame[formula.target], recipe.levels)
        self.ranks = self.scale.encode(frame[formula.target])
        clusters = pd.factorize(frame[formula.cluster])[0] if formula.cluster else None
        self.fold = deal(self.ranks, count, seed, clusters) if counted is None else counted
        if count > self.fold.max() + 1:
            raise InputError(f"Cross-validation takes at most one fold for each row or cluster; got {count}.")

    def split(self, fold: int) -> tuple[np.ndarray, np.ndarray]:
        train, test = self.fold != fold, self.fold == fold
        if self.linear:
            formula = self.recipe.formula
            complete = complete_rows(self.frame, formula.needed_columns())
            factors = filter(Factor.is_category_of_a_column, chain(*formula.terms.all()))
            coded = variables_of([factors])
            test &= complete
            for name in formula.terms.variables():
                if name in coded or column_kind(self.frame[name]) == "category":
                    test &= self.frame[name].isin(self.frame[name][train & complete]).to_numpy()
        return train, test

    def size(self, rows: pd.DataFrame) -> int:
        """How many observations these rows stand for, given any frequency weights."""
        counts = self.recipe.formula.frequency_weights
        return round(rows[counts].sum()) if counts else len(rows)

    def predictions(self, kind: str, most: int | None = None) -> Iterator[Fold]:
        for train, test in map(self.split, range(most or self.count)):
            if not test.any():
                raise InputError(
                    "A fold has no complete rows to score. Use fewer folds, or --drop the emptiest columns."
                )
            rows, training, model = self.frame[test], self.frame[train], None
            if kind == BASELINE:
                counts = np.bincount(self.ranks[train], self.recipe.weights(training), len(self.scale))
                distribution = OrdinalDistribution(np.tile(counts / counts.sum(), (len(rows), 1)), self.scale)
            else:
                with warnings.catch_warnings():
                    # The whole data's fit reports what matters; a fold's own quirks would only confuse.
                    warnings.simplefilter("ignore", OrdinateWarning)
                    model = self.recipe.fit(kind, training)
                    distribution = self.predict(model, rows)
                # A row in a cell that this fold's training lacked has no prediction.
                test[test] = is_predicted = ~np.isnan(distribution.pmf[:, 0])
                rows, distribution = rows[is_predicted], distribution[is_predicted]
            labels = self.scale.labels[self.ranks[test]]
            yield Fold(model, rows, labels, distribution, self.recipe.weights(rows))

    def predict(self, model: Any, rows: pd.DataFrame) -> OrdinalDistribution:
        distribution = model.predict_distribution(rows)
        return distribution.placed_on(self.scale, self.scale.encode(distribution.levels))
