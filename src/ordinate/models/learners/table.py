"""The training data as every learner sees it, with the splits on which each stops and is judged."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from ordinate.data import deal
from ordinate.models.learners.encoding import DenseEncoder

# Past this, one held-out tenth judges a model well enough, and bagging adds little.
_MOST_ROWS_TO_BAG = 40_000
_FOLDS = 4
Splits = list[tuple[np.ndarray, np.ndarray]]
"""Pairs of training rows and held-out rows."""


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
class Table:
    matrix: np.ndarray
    """(N, P), with category codes and NaN."""
    is_categorical: np.ndarray
    ranks: np.ndarray
    weight: np.ndarray
    """With mean 1."""
    seed: int
    verbose: bool = False
    origin: np.ndarray | None = None
    """Entries that come from one soft row share a number here, and so a fold."""

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.ranks, self.weight)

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
    def splits(self) -> Splits:
        """Stratified (training, held-out) rows. A level too rare to share out is lent to both sides."""
        is_bagged, rows = len(self.ranks) <= _MOST_ROWS_TO_BAG, np.arange(len(self.ranks))
        fold = deal(self.ranks, _FOLDS if is_bagged else 10, self.seed, self.origin)
        used = range(fold.max() + 1 if is_bagged else 1)
        splits = [(self.with_every_level(rows[fold != k]), rows[fold == k]) for k in used]
        return splits if is_bagged else [(splits[0][0], self.with_every_level(splits[0][1]))]

    @cached_property
    def held_out(self) -> np.ndarray:
        return np.concatenate([rows for _, rows in self.splits])

    def with_every_level(self, rows: np.ndarray) -> np.ndarray:
        absent = np.flatnonzero(np.bincount(self.ranks[rows], minlength=self.size) == 0)
        return np.sort(np.append(rows, np.array([np.argmax(self.ranks == rank) for rank in absent], np.intp)))
