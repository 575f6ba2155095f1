"""Held-out predictions, for `compare` and the report."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ordinate import metrics
from ordinate.calibration import OutOfFold
from ordinate.cli.audience import Audience
from ordinate.cli.recipe import Recipe
from ordinate.core import Levels, OrdinalDistribution
from ordinate.data import HOLDS_FOR, as_numbers, column_kind, complete_rows, divide, originals, row_keys
from ordinate.errors import InputError, OrdinateWarning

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
    distribution: OrdinalDistribution
    places: np.ndarray


def scores(held_out: OutOfFold, rule: Any = "median") -> dict[str, float]:
    distribution, options = (
        held_out.distribution,
        {"levels": held_out.distribution.scale, "sample_weight": held_out.weight},
    )
    with warnings.catch_warnings(action="ignore", category=OrdinateWarning):
        return {
            name: metric(
                held_out.y,
                distribution if name.startswith("ranked") else distribution.decode(rule),
                **options,
            )
            for name, metric in SCORES.items()
        }


def held_out_of(recipe: Recipe, learner: Any) -> OutOfFold:
    """A learner's own, with the columns that they were held out by."""
    kind = next(kind for kind, words in HOLDS_FOR.items() if words == learner.out_of_fold_.holds_for)
    return replace(learner.out_of_fold_, holds_for=recipe.audience.in_words(kind))


class Folds:
    """Splits in which no copy, neighbour, fellow of a group or later row of a held-out one is trained on.

    With `linear`, rows that such a model could not predict are trained on but never scored, by any model.
    """

    def __init__(
        self, recipe: Recipe, frame: pd.DataFrame, count: int, linear: bool, most: int | None = None
    ) -> None:
        """Of `count` folds, only the `most` are used."""
        formula, audience, seed = recipe.formula, recipe.audience, recipe.arguments.seed
        if count < 2:
            raise InputError(f"Cross-validation takes at least 2 folds; got {count}.")
        frame, counts, counted = recipe.labelled(frame), formula.frequency_weights, None
        if counts and audience == Audience() and (frame[counts] % 1 == 0).all():
            # A counted row stands for many people, who must be shared out among the folds as any others are.
            shares = np.random.default_rng(seed).multinomial(frame[counts].astype(int), [1 / count] * count)
            rows, counted = np.nonzero(shares)
            frame = frame.iloc[rows].assign(**{counts: shares[rows, counted]})
        self.recipe, self.frame = recipe, frame
        self.linear = recipe.without_text(frame) if linear else None
        self.scale = Levels.of(frame[formula.target], recipe.levels)
        self.ranks = self.scale.encode(frame[formula.target])
        groups, time = audience.groups(frame), audience.times(frame)
        self.units, kind = np.arange(len(frame)), "rows"
        if counted is None:
            if count > len(frame):
                raise InputError(f"Cross-validation takes at most one fold for each row; got {count}.")
            matrix = as_numbers(frame[formula.terms.variables()])
            self.units = originals(
                row_keys(matrix, *(each[:, None] for each in (groups, time) if each is not None)), self.ranks
            )
            first = np.unique(self.units)
            parts = (None if each is None else each[first] for each in (groups, time))
            splits, kind = divide(
                matrix[first], self.ranks[first], (time is not None and most) or count, seed, *parts
            )
            self.splits = [
                tuple(np.isin(self.units, first[side]) for side in split) for split in splits[:most]
            ]
            self.units = self.units if groups is None else groups
        else:
            self.splits = [(counted != fold, counted == fold) for fold in range(most or count)]
        self.holds_for = audience.in_words(kind)

    def _predictable(self, train: np.ndarray, test: np.ndarray) -> np.ndarray:
        if not self.linear:
            return test.copy()
        formula = self.linear.formula
        complete = complete_rows(self.frame, formula.needed_columns())
        coded = formula.terms.coded_variables()
        test = test & complete
        for name in formula.terms.variables():
            if name in coded or column_kind(self.frame[name]) == "category":
                test &= self.frame[name].isin(self.frame[name][train & complete]).to_numpy()
        return test

    def size(self, rows: pd.DataFrame) -> int:
        """How many observations these rows stand for, given any frequency weights."""
        counts = self.recipe.formula.frequency_weights
        return round(rows[counts].sum()) if counts else len(rows)

    def predictions(self, kind: str) -> Iterator[Fold]:
        splits = [
            (train, test)
            for train, held_out in self.splits
            if (test := self._predictable(train, held_out)).any()
        ]
        if not splits:
            raise InputError(
                "No held-out row can be scored, as each has a missing value or a category that training lacked. "
                "--drop the emptiest columns, and any that name the groups or dates."
            )
        recipe = self.linear if self.linear and kind == "linear" else self.recipe
        for train, test in splits:
            rows, training, model = self.frame[test], self.frame[train], None
            if kind == BASELINE:
                counts = np.bincount(self.ranks[train], self.recipe.weights(training), len(self.scale))
                distribution = OrdinalDistribution(np.tile(counts / counts.sum(), (len(rows), 1)), self.scale)
            else:
                with warnings.catch_warnings():
                    # The whole data's fit reports what matters; a fold's own quirks would only confuse.
                    warnings.simplefilter("ignore", OrdinateWarning)
                    model = recipe.fit(kind, training)
                    distribution = self.predict(model, rows)
                # A row in a cell that this fold's training lacked has no prediction.
                test[test] = is_predicted = ~np.isnan(distribution.pmf[:, 0])
                rows, distribution = rows[is_predicted], distribution[is_predicted]
            yield Fold(model, rows, distribution, np.flatnonzero(test))

    def pooled(self, folds: list[Fold]) -> OutOfFold:
        pmf, places = (
            np.concatenate([fold.distribution.pmf for fold in folds]),
            np.concatenate([fold.places for fold in folds]),
        )
        weight = self.recipe.weights(self.frame.iloc[places])
        return OutOfFold(
            OrdinalDistribution(pmf, self.scale),
            self.scale.labels[self.ranks[places]],
            None if weight is None else weight.to_numpy(float),
            places,
            self.holds_for,
            self.units[places],
            bool(self.recipe.audience.group),
        )

    def predict(self, model: Any, rows: pd.DataFrame) -> OrdinalDistribution:
        distribution = model.predict_distribution(rows)
        return distribution.placed_on(self.scale, self.scale.encode(distribution.levels))
