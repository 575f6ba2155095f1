"""The training data as every learner sees it, with the splits on which each stops and is judged."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from time import monotonic
from typing import Any, NamedTuple, Protocol

import numpy as np

from ordinate.data import Splits
from ordinate.models.learners.dense import DenseEncoder


class Member(Protocol):
    """A fitted model: plain data, so that it can be saved without pickle."""

    def pmf(self, matrix: np.ndarray) -> np.ndarray:
        """Probabilities (N, K) of the observed levels, from encoded columns."""


class Fitted(NamedTuple):
    member: Member
    held_out_pmf: np.ndarray
    """For the rows of `Table.held_out`, each by a model that did not see it."""
    noise: float = 0.0
    """How much of their ranked probability score is noise that the whole member does not have."""


@dataclass(frozen=True)
class Deadline:
    """When a member must stop with what it has."""

    end: float = np.inf

    @property
    def left(self) -> float:
        return self.end - monotonic()

    def share(self, share: float) -> Deadline:
        """The deadline of a part that may take this share of the time left."""
        return Deadline(monotonic() + self.left * share)


NEVER = Deadline()


@dataclass(frozen=True)
class Table:
    matrix: np.ndarray
    """(N, P), with category codes and NaN."""
    is_categorical: np.ndarray
    ranks: np.ndarray
    weight: np.ndarray
    """With mean 1."""
    judged: Splits
    """The rows that each model trains on, and those that stop and judge it."""
    refits: int
    """How many more models train on every row, for as long as those do. If any, they alone make the member."""
    seed: int
    verbose: bool = False
    validation_rows: int = 0
    """So many of the last rows are never trained on."""
    raw: Callable[[], Any] | None = None
    """Gives the rows as the user did."""

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.ranks[self.training], self.weight[self.training])

    @property
    def size(self) -> int:
        return len(self.counts)

    @cached_property
    def dense_encoder(self) -> DenseEncoder:
        return DenseEncoder.learn(self.matrix, self.is_categorical)

    @cached_property
    def dense(self) -> np.ndarray:
        return self.dense_encoder.encode(self.matrix)

    @cached_property
    def training(self) -> np.ndarray:
        """All the rows but those of the user's own validation set."""
        return np.arange(len(self.ranks) - self.validation_rows)

    @cached_property
    def splits(self) -> Splits:
        """The judged splits and then the refits. A level too rare to share out is lent to both sides."""
        splits = [(np.sort(with_every_level(train, self.ranks)), held_out) for train, held_out in self.judged]
        held_out = np.concatenate([rows for _, rows in splits])
        lent = with_every_level(held_out, self.ranks)[len(held_out) :]
        splits[-1] = splits[-1][0], np.append(splits[-1][1], lent)
        return splits + [(self.training, self.training[:0])] * self.refits

    @property
    def kept(self) -> slice:
        """The splits whose models make the member."""
        return slice(-self.refits, None)

    @cached_property
    def held_out(self) -> np.ndarray:
        """Any that were lent come last."""
        return np.concatenate([rows for _, rows in self.splits])


def with_every_level(rows: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """These rows, and then the first of all `ranks` at each level that they lack."""
    absent = np.flatnonzero(np.bincount(ranks[rows], minlength=ranks.max() + 1) == 0)
    return np.append(rows, np.array([np.argmax(ranks == rank) for rank in absent], np.intp))
