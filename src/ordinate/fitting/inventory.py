"""Settles levels, categories and spline knots over all partitions, before any of them is encoded."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from ordinate.core import MAX_DENSE_PARAMETERS, carried_order, refuse_missing
from ordinate.data import MAX_LEVELS, Batch, Omissions, categories_of, column_kind, refuse_identifier
from ordinate.errors import InputError, LevelError
from ordinate.formula import Design, Settled, Term, Terms, needs_all_rows, variables_of
from ordinate.partitioned.graph import add_up, task, total

MOST_VALUES_FOR_KNOTS = 4_000_000
Read = Callable[[Any], Batch]
"""Makes a batch of one piece of a partition."""


@dataclass(frozen=True)
class Partitions:
    parts: list[Any]
    """Tasks, each of whose results yields pieces of data."""
    read: Read

    def total(self, function: Callable[[Batch], Any]) -> Any:
        """The sum of `function` over all the batches, or None if there are none."""
        # Bound apart from `self`, so that each task does not carry all the parts.
        read = self.read
        return total(lambda pieces: add_up(*map(function, map(read, pieces))), self.parts).compute()


@dataclass(frozen=True)
class Inventory:
    """The labels and categories in some rows. Inventories add up, so partitions need not meet in memory."""

    rows: int
    omissions: Omissions
    weights: dict[Any, float]
    """The total weight at each label."""
    order: list[Any] | None
    categories: dict[str, list[Any]]
    declared: dict[str, list[Any] | None]
    """A Categorical's own order, while all partitions agree on it."""
    examples: Any
    """A few rows, from which a design learns the columns' types."""

    @classmethod
    def of(cls, terms: Terms | None, batch: Batch) -> Inventory:
        frame, (codes, labels) = batch.features, pd.factorize(batch.labels)
        if codes.min(initial=0) < 0:
            refuse_missing(np.asarray(batch.labels))
        variables = terms.variables() if terms else []
        names = [name for name in variables if column_kind(frame[name]) == "category"]
        return cls(
            len(batch),
            batch.omissions,
            dict(zip(labels.tolist(), np.bincount(codes, batch.weight, len(labels)).tolist(), strict=True)),
            carried_order(batch.labels),
            {name: categories_of(frame[name]) for name in names},
            {name: list(getattr(frame[name].dtype, "categories", ())) or None for name in names},
            frame.head(3).copy() if terms else None,
        )

    def __add__(self, other: Inventory) -> Inventory:
        omissions = self.omissions + other.omissions
        if not self.rows or not other.rows:
            return replace(self if self.rows else other, omissions=omissions)
        if differing := self.categories.keys() ^ other.categories.keys():
            raise InputError(
                f"The column {min(differing)!r} holds numbers in some partitions and text in others. Give it one type."
            )
        labels = self.weights | other.weights
        return Inventory(
            self.rows + other.rows,
            omissions,
            {label: self.weights.get(label, 0) + other.weights.get(label, 0) for label in labels},
            _common_order(self.order, other.order),
            {
                name: list(dict.fromkeys(own + other.categories[name]))
                for name, own in self.categories.items()
            },
            {name: _common_order(order, other.declared[name]) for name, order in self.declared.items()},
            self.examples,
        )

    def labels(self) -> pd.Series:
        """Each distinct label, carrying any order that the data gave them."""
        labels = list(self.weights)
        return pd.Series(pd.Categorical(labels, self.order, ordered=True) if self.order else labels)

    def settled_categories(self) -> dict[str, list[Any]]:
        """Each column's categories, in the order that they would have if all the rows were in one frame."""
        return {
            name: categories_of(pd.Series(pd.Categorical(found, order) if order else found))
            for (name, found), order in zip(self.categories.items(), self.declared.values(), strict=True)
        }

    def __post_init__(self) -> None:
        if len(self.weights) > MAX_LEVELS:
            raise LevelError(f"The outcome has more than {MAX_LEVELS:,} levels. Round it.")
        for name, found in self.categories.items():
            refuse_identifier(name, len(found))


def _common_order(first: list[Any] | None, second: list[Any] | None) -> list[Any] | None:
    """The longer, if the shorter only lacks some of its values."""
    short, long = sorted([first or [], second or []], key=len)
    return long if short and list(filter(set(short).__contains__, long)) == short else None


def settle(terms: Terms, partitions: Partitions, found: Inventory) -> Settled:
    """What splines and other transforms learn. Their columns alone meet on one worker, thinned if too long."""
    categories, state = found.settled_categories(), {}
    if learning := [(factor,) for factor in dict.fromkeys(chain(*terms.all())) if needs_all_rows(factor)]:
        names = variables_of(learning)
        stride = -(-found.rows * len(names) // MOST_VALUES_FOR_KNOTS)
        pieces = [task(partial(_thinned, partitions.read, names, stride), part) for part in partitions.parts]
        state = task(partial(_learn, learning, found.rows, Settled(categories, {})), *pieces).compute()
    return Settled(categories, state, partial(_moments, partitions, found.examples))


def _moments(partitions: Partitions, examples: pd.DataFrame, design: Design) -> tuple[np.ndarray, np.ndarray]:
    # Sums about a row of the data do not cancel, however far from 0 the columns lie.
    origin = design.matrix(examples)[0]

    def sums(batch: Batch) -> np.ndarray | None:
        if not len(batch):
            return None
        shifted = design.matrix(batch.features) - origin
        return np.array([(shifted**power).sum(0) for power in range(3)])

    count, first, second = partitions.total(sums) if len(origin) else np.ones((3, 0))
    return origin + first / count, np.sqrt(np.maximum(second / count - (first / count) ** 2, 0))


def _thinned(read: Read, names: list[str], stride: int, part: Iterable[Any]) -> list[pd.DataFrame]:
    pieces = []
    for frame in (batch.features[names] for batch in map(read, part) if len(batch)):
        kept = np.random.default_rng(len(frame)).integers(stride, size=len(frame)) == 0
        # The extremes set a spline's bounds, and every category must be met.
        for _, column in frame.items() if stride > 1 else ():
            if (is_first := ~column.duplicated().to_numpy()).sum() <= MAX_DENSE_PARAMETERS:
                kept |= is_first
            elif column_kind(column) != "category":
                kept[[column.argmin(), column.argmax()]] = True
        pieces.append(frame[kept].copy())
    return pieces


def _learn(terms: Sequence[Term], rows: int, settled: Settled, *pieces: list[pd.DataFrame]) -> dict[str, Any]:
    frame = pd.concat(chain(*pieces), ignore_index=True)
    return Design.learn(terms, frame, rows, settled)[0].state
