"""Rows on a cluster, as the solver's `Source`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields
from functools import partial, reduce
from typing import Any

import dask
import numpy as np
import pandas as pd

from ordinate.partitioned.allocator import reusing_memory
from ordinate.partitioned.graph import add_up, task, total
from ordinate.solver.rows import Rows, Sum

Encode = Callable[[Any], Iterable[tuple[Rows, Any]]]
"""From a partition to its rows, each lot with the labels of its clusters."""


@dataclass(frozen=True)
class PartitionedRows:
    """Nothing is kept between passes, so the data need not fit in the cluster's memory."""

    parts: list[Any]
    encode: Encode
    counts: np.ndarray
    length: int
    on_pass: Callable[[], Any] = int

    def __len__(self) -> int:
        return self.length

    def total(self, function: Callable[[Rows], Sum], margins: int = 2) -> Sum:
        result = total(partial(_part_total, self.encode, function, margins), self.parts).compute()
        self.on_pass()
        return result

    def first(self, function: Callable[[Rows], Any]) -> Any:
        return task(partial(_first, self.encode, function), self.parts[0]).compute()

    def cluster_products(
        self, function: Callable[[Rows], np.ndarray], margins: int
    ) -> tuple[np.ndarray, int]:
        sums = total(partial(_part_cluster_sums, self.encode, function, margins), self.parts)
        return task(_ClusterSums.products, sums).compute()

    def sample(self, size: int) -> PartitionedRows:
        """It stays on a worker."""
        pieces = [task(partial(_part_sample, self.encode, size / self.length), part) for part in self.parts]
        (joined,) = dask.persist(task(_joined, *pieces))
        return PartitionedRows([joined], _as_encoded, self.counts, min(size, self.length))


def _as_encoded(rows: Rows) -> Iterator[tuple[Rows, Any]]:
    yield rows, None


def _first(encode: Encode, function: Callable[[Rows], Any], part: Any) -> Any:
    return function(next(iter(encode(part)))[0])


@reusing_memory()
def _part_total(encode: Encode, function: Callable[[Rows], Any], margins: int, part: Any) -> Any:
    return reduce(add_up, (rows.total(function, margins) for rows, _ in encode(part)), None)


def _part_sample(encode: Encode, share: float, part: Any) -> list[Rows]:
    # Indexing copies, so that the partition itself can be freed.
    samples = (rows.sample(int(np.ceil(share * len(rows)))) for rows, _ in encode(part))
    return [sample[np.arange(len(sample))] for sample in samples]


def _joined(*pieces: list[Rows]) -> Rows:
    samples = [sample for piece in pieces for sample in piece]
    names = [field.name for field in fields(Rows) if field.name not in ("size", "weight", "cluster", "index")]
    parts = {
        name: np.concatenate([getattr(s, name) for s in samples])
        for name in names
        if getattr(samples[0], name) is not None
    }
    weight = np.concatenate([np.ones(len(s)) if s.weight is None else s.weight for s in samples])
    return Rows(size=samples[0].size, weight=weight, **parts)


@dataclass(frozen=True)
class _ClusterSums:
    by_label: pd.DataFrame

    def __add__(self, other: _ClusterSums) -> _ClusterSums:
        return _ClusterSums(pd.concat([self.by_label, other.by_label]).groupby(level=0, sort=False).sum())

    def products(self) -> tuple[np.ndarray, int]:
        sums = self.by_label.to_numpy()
        return sums.T @ sums, len(sums)


@reusing_memory()
def _part_cluster_sums(
    encode: Encode, function: Callable[[Rows], np.ndarray], margins: int, part: Any
) -> Any:
    sums = (
        _ClusterSums(pd.DataFrame(rows.cluster_sums(function, margins), np.asarray(labels)))
        for rows, labels in encode(part)
    )
    return reduce(add_up, sums, None)
