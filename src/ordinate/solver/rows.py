"""The data of a fit, and sums over it in cache-sized blocks."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from ordinate._utils.threads import sum_threaded
from ordinate.core import Array, WithCodes

ByRows = Callable[["Rows"], np.ndarray]
"""Gives a row of numbers, such as a gradient, for each row of a block."""

_BLOCK_CELLS = 3 * 2**18
_LEAST_SAMPLED_AT_A_LEVEL = 20


class Source(Protocol):
    """All that the solver asks of its data, which may lie in memory or on a cluster."""

    def __len__(self) -> int: ...

    @property
    def counts(self) -> np.ndarray:
        """The total weight at each level."""

    def total[Sum](self, function: Callable[[Rows], Sum], margins: int = 2) -> Sum:
        """The sum of `function` over blocks, sized for work that takes `margins` numbers for each row."""

    def cluster_sums(self, function: ByRows, margins: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows (N, P) of `function` summed within each cluster, (G, P), and the clusters' labels."""

    def in_clusters[Sum](self, function: Callable[[Rows], Sum], labels: np.ndarray) -> list[Sum]:
        """`function`, which adds up over rows, of each of these clusters."""

    def first(self, function: Callable[[Rows], Any]) -> Any:
        """`function` of the first batch of rows, which for a sample is all of them."""

    def sample(self, size: int) -> Source:
        """About `size` rows from all over the data, weighted to stand for the whole."""


@dataclass(frozen=True)
class Rows:
    """Rows in memory. Every rank from 0 to `size` - 1 occurs in the whole data, and weights are positive."""

    features: Array
    """(N, P): dense, CSR or `WithCodes`, of any numeric dtype and layout."""
    ranks: np.ndarray
    size: int
    weight: np.ndarray | None = None
    offset: np.ndarray | None = None
    nominal: np.ndarray | None = None
    dispersion: np.ndarray | None = None
    cluster: Array = None
    """Each row's cluster, from 0, if errors are to allow for them."""
    index: np.ndarray | None = None
    """The row of `features` for each entry, so that dropping or repeating rows needs no copy of it."""
    top: np.ndarray | None = None
    """If outcomes are ranges, each row's highest rank. `ranks` then has the lowest."""

    def __len__(self) -> int:
        return len(self.ranks)

    @property
    def widths(self) -> tuple[int, int, int]:
        """The numbers of nominal, feature and dispersion columns."""
        nominal = 0 if self.nominal is None else self.nominal.shape[1]
        dispersion = 0 if self.dispersion is None else self.dispersion.shape[1]
        return nominal, self.features.shape[1], dispersion

    def dense(self) -> Rows:
        """With a dense row of features for each entry."""
        rows = self if self.index is None else self[:]
        return (
            rows if isinstance(rows.features, np.ndarray) else replace(rows, features=rows.features.toarray())
        )

    @cached_property
    def outcomes(self) -> np.ndarray:
        """As `Family.row_terms` takes them."""
        return self.ranks if self.top is None else np.array([self.ranks, self.top])

    def merged_at(self, cuts: np.ndarray) -> Rows:
        """With only these cuts, which are in order."""
        top = None if self.top is None else np.searchsorted(cuts, self.top)
        return replace(self, ranks=np.searchsorted(cuts, self.ranks), top=top, size=len(cuts) + 1)

    def weight_or_ones(self) -> np.ndarray:
        return np.ones(len(self)) if self.weight is None else self.weight

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.ranks, self.weight, self.size).astype(np.float64)

    def __getitem__(self, rows: slice | np.ndarray) -> Rows:
        parts: dict[str, Any] = {
            field.name: value[rows]
            for field in fields(self)
            if field.name not in ("features", "size") and (value := getattr(self, field.name)) is not None
        }
        return Rows(self.features[parts.pop("index", rows)], size=self.size, **parts)

    def total[Sum](self, function: Callable[[Rows], Sum], margins: int = 2) -> Sum:
        return sum_threaded(lambda rows: function(self._block(rows)), self._slices(margins))

    def in_clusters[Sum](self, function: Callable[[Rows], Sum], labels: np.ndarray) -> list[Sum]:
        rows = np.flatnonzero(np.isin(self.cluster, labels))
        rows = rows[np.argsort(self.cluster[rows], kind="stable")]
        starts, stops = np.searchsorted(self.cluster[rows], [labels, labels + 1])
        return [function(self[rows[start:stop]]) for start, stop in zip(starts, stops, strict=True)]

    def first(self, function: Callable[[Rows], Any]) -> Any:
        return function(self)

    def cluster_sums(self, function: ByRows, margins: int) -> tuple[np.ndarray, np.ndarray]:
        """Clusters are numbered from 0, with none empty."""
        sums = np.zeros((0, 0))
        for block in map(self._block, self._slices(margins)):
            values = function(block)
            if not sums.size:
                sums = np.zeros((values.shape[1], self.cluster.max() + 1))
            if sparse.issparse(values):
                entries = sparse.coo_array(values)
                np.add.at(sums, (entries.col, block.cluster[entries.row]), entries.data)
                continue
            for total, column in zip(sums, values.T, strict=True):
                np.add.at(total, block.cluster, column)
        return sums.T, np.arange(sums.shape[1])

    def sample(self, size: int) -> Rows:
        if size >= len(self):
            return _compact(self if self.index is None else self[:])
        # One row from each stretch of the data suits sorted and periodic orders alike.
        positions = np.arange(size) + np.random.default_rng(0).random(size)
        chosen = (positions * (len(self) / size)).astype(np.intp)
        found = np.bincount(self.ranks[chosen], minlength=self.size)
        for rank in np.flatnonzero((found < _LEAST_SAMPLED_AT_A_LEVEL) & (self.counts > 0)):
            members = np.flatnonzero(self.ranks == rank)
            chosen = np.append(chosen, members[:: -(-len(members) // _LEAST_SAMPLED_AT_A_LEVEL)])
        sample = self[chosen]
        weight = self.counts[sample.ranks] / sample.counts[sample.ranks]
        return _compact(replace(sample, weight=weight * sample.weight_or_ones()))

    def _slices(self, margins: int) -> list[slice]:
        columns = self.features.shape[1]
        is_coded = isinstance(self.features, WithCodes)
        others, dummies = (self.features.others, self.features.values) if is_coded else (self.features, 0)
        width = others.nnz // others.shape[0] if sparse.issparse(others) else others.shape[1]
        length = max(
            _BLOCK_CELLS // (width + 12 * margins), 2 * dummies * max(others.shape[1] // (width + 1), 1)
        )
        # Each block yields a Hessian, which must not cost more than its rows do.
        length = max(length, min(columns, 2048), self.size if margins == 2 else 256)
        count = -(-len(self) // length)
        count += count % 2 if count > 1 else 0
        return [slice(len(self) * i // count, len(self) * (i + 1) // count) for i in range(count)]

    @cached_property
    def _kept_blocks(self) -> dict[tuple[int, int], Rows]:
        return {}

    def _block(self, rows: slice) -> Rows:
        if self.index is not None:
            return self[rows]
        if rows.stop - rows.start == len(self):
            return self
        # Dense blocks are views, and sparse ones are slow to cut, so both are worth keeping.
        if (key := (rows.start, rows.stop)) not in self._kept_blocks:
            self._kept_blocks[key] = self[rows]
        return self._kept_blocks[key]


def _compact(rows: Rows) -> Rows:
    """Column-major float64, the quickest layout, where the copy is small."""
    if not isinstance(rows.features, np.ndarray) or rows.features.size > _BLOCK_CELLS:
        return rows
    return replace(rows, features=np.asfortranarray(rows.features, np.float64))
