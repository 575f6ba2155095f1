"""The rows that a learner is given: which are copies, and which to hold out."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ordinate.calibration import OutOfFold
from ordinate.core import OrdinalDistribution
from ordinate.data import (
    HOLDS_FOR,
    Folds,
    Outcome,
    Splits,
    counted_rows,
    deal,
    divide,
    originals,
    row_keys,
    take_rows,
)
from ordinate.errors import InputError

# Past this, one held-out tenth judges a model well enough, and bagging adds little.
_MOST_ROWS_TO_BAG = 40_000
_PERIODS = 2


@dataclass(frozen=True)
class Examples:
    """Each distinct row at each of its levels. Its copies only add to its weight."""

    tables: list[Any]
    """The entries of the outcome as numbers: a dense table, and any sparse ones."""
    outcome: Outcome
    first: np.ndarray
    """The first entry of the outcome that each example stands for."""
    of_entry: np.ndarray
    """The example of each entry."""
    unit: np.ndarray
    """Each example's distinct row, which it shares only with the other levels of a soft target."""
    groups: np.ndarray | None
    time: np.ndarray | None

    @classmethod
    def of(
        cls, tables: list[Any], outcome: Outcome, groups: np.ndarray | None, time: np.ndarray | None
    ) -> Examples:
        """`tables`, `groups` and `time` have a row for each entry of the outcome."""
        entries = np.arange(len(outcome.ranks))
        # The levels of a soft row follow one another. The people of a counted row are shuffled, and stay apart.
        index = entries if outcome.index is None or (np.diff(outcome.index) < 0).any() else outcome.index
        _, starts, row = np.unique(index, True, True)
        # Rows of different people or dates are no copies, however alike.
        keys = row_keys(*tables, *(each[:, None] for each in (groups, time) if each is not None))
        weight = np.ones(len(row)) if outcome.weight is None else outcome.weight
        labels = (np.bincount(row, weight * outcome.ranks) / np.bincount(row, weight)).round(9)
        unit = pd.factorize(originals(keys[starts], labels))[0][row]
        of_entry = pd.factorize(unit * len(outcome.observed) + outcome.ranks)[0]
        first = np.unique(of_entry, return_index=True)[1]
        return cls(tables, outcome, first, of_entry, unit[first], groups, time)

    def taken(self, by_entry: Any) -> Any:
        return by_entry if len(self.first) == len(self.of_entry) else by_entry[self.first]

    @cached_property
    def ranks(self) -> np.ndarray:
        return self.taken(self.outcome.ranks)

    def weights(self, by_entry: np.ndarray | None) -> np.ndarray:
        return np.bincount(self.of_entry, by_entry).astype(np.float64)

    def held_out(self, rows: np.ndarray, pmf: np.ndarray, kind: str) -> OutOfFold:
        """The predictions `pmf` of these examples, for each of the user's rows that they stand for."""
        outcome, place = self.outcome, np.full(len(self.first), -1)
        place[rows] = np.arange(len(rows))
        entries = np.flatnonzero(place[self.of_entry] >= 0)
        distribution = OrdinalDistribution.unchecked(pmf[place[self.of_entry[entries]]], None, None)
        return OutOfFold(
            distribution.placed_on(outcome.scale, outcome.observed),
            outcome.scale.labels[outcome.observed[outcome.ranks[entries]]],
            None if outcome.weight is None else outcome.weight[entries],
            entries if outcome.index is None else outcome.index[entries],
            HOLDS_FOR[kind],
            (self.unit[self.of_entry] if self.groups is None else self.groups)[entries],
            self.groups is not None,
        )

    def raw_rows(self, raw: Any, validation: Validation | None) -> Any:
        """The examples as the user gave them, and then any validation rows."""
        parts = [take_rows(raw, self.first), *([validation.raw] if validation else [])]
        if isinstance(raw, pd.DataFrame):
            return pd.concat([pd.DataFrame(part).set_axis(raw.columns, axis=1) for part in parts])
        return sparse.vstack(parts, "csr") if sparse.issparse(raw) else np.vstack(parts)

    def covering(self, judged: Splits, seed: int, count: int) -> Splits:
        """`judged`, and further splits among the examples that those never hold out."""
        rest = np.setdiff1d(
            np.arange(len(self.first)), np.concatenate([[], *(held_out for _, held_out in judged)])
        )
        if not len(rest):
            return judged
        units = self.unit[rest] if self.groups is None else self.groups[self.first[rest]]
        fold = deal(self.ranks[rest], count, seed, units if np.ptp(units) else None)
        return [*judged, *((rest[fold != k], rest[fold == k]) for k in np.unique(fold))]

    def folds(self, matrix: np.ndarray, seed: int, count: int) -> Folds:
        """`matrix` has a row for each example."""
        leading = np.unique(self.unit, return_index=True)[1]
        groups, time = (
            None if each is None else each[self.first[leading]] for each in (self.groups, self.time)
        )
        is_bagged = len(leading) <= _MOST_ROWS_TO_BAG
        count = _PERIODS if time is not None else count if is_bagged else 10
        distinct = matrix if len(leading) == len(matrix) else matrix[leading]
        splits, kind = divide(distinct, self.ranks[leading], count, seed, groups, time)
        if not is_bagged:
            # The latest period; or the split nearest to a tenth, as groups may be of any size.
            gaps = [abs(len(held_out) / len(leading) - 0.1) for _, held_out in splits]
            splits = [splits[-1 if time is not None else int(np.argmin(gaps))]]
        if len(leading) < len(matrix):
            splits = [
                (np.flatnonzero(np.isin(self.unit, train)), np.flatnonzero(np.isin(self.unit, test)))
                for train, test in splits
            ]
        return Folds(splits, kind)


def people_of(tables: list[Any], outcome: Outcome) -> tuple[np.ndarray, Outcome] | None:
    """If the table is one of counts, an entry for each of its people, and their outcome."""
    if (
        outcome.weight is None
        or (entries := counted_rows(row_keys(*tables), outcome.ranks, outcome.weight)) is None
    ):
        return None
    weight = (outcome.weight / np.bincount(entries))[entries]
    index = entries if outcome.index is None else outcome.index[entries]
    return entries, replace(outcome, ranks=outcome.ranks[entries], weight=weight, index=index)


@dataclass(frozen=True)
class Validation:
    """Held-out rows of the user's own, with an outcome on the levels that training has."""

    raw: Any
    outcome: Outcome

    @classmethod
    def of(cls, raw: Any, own: Outcome, training: Outcome) -> Validation:
        """A row at a level that training lacks can judge nothing, and is left out."""
        ranks = pd.Index(training.observed).get_indexer(
            training.scale.find(own.scale.labels)[own.observed[own.ranks]]
        )
        if not len(kept := np.flatnonzero(ranks >= 0)):
            raise InputError("No row of y_val has a level that y has.")
        index, weight = (
            kept if own.index is None else own.index[kept],
            None if own.weight is None else own.weight[kept],
        )
        return cls(take_rows(raw, index), replace(training, ranks=ranks[kept], weight=weight, index=index))

    def weights(self, training: Outcome, class_weight: Any) -> np.ndarray:
        """With training's class weights, and mean 1."""
        tilted, plain = (
            np.bincount(each.ranks, each.weight) for each in (training.reweighted(class_weight), training)
        )
        weight = (tilted / plain)[self.outcome.ranks] * (
            1 if self.outcome.weight is None else self.outcome.weight
        )
        return weight / weight.mean()

    def held_out(self, pmf: np.ndarray) -> OutOfFold:
        entries = np.arange(len(pmf))
        assert self.outcome.index is not None
        return Examples([], self.outcome, entries, entries, self.outcome.index, None, None).held_out(
            entries, pmf, "validation"
        )
