"""Rows on a cluster, as the solver's `Source`."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from itertools import chain, starmap
from typing import Any

import dask
import numpy as np
import pandas as pd

from ordinate.partitioned.allocator import reusing_memory
from ordinate.partitioned.graph import add_up, task, total
from ordinate.solver.rows import ByRows, Rows

Encode = Callable[[Any], Iterable[tuple[Rows, Any]]]
"""From a partition to its rows, each batch with the labels of its clusters."""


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

    def total[Sum](self, function: Callable[[Rows], Sum], margins: int = 2) -> Sum:
        result = self._lazy_total(lambda rows, _: rows.total(function, margins)).compute()
        self.on_pass()
        return result

    def first(self, function: Callable[[Rows], Any]) -> Any:
        return task(partial(_first, self.encode, function), self.parts[0]).compute()

    def cluster_sums(self, function: ByRows, margins: int) -> tuple[np.ndarray, np.ndarray]:
        def sums(rows: Rows, labels: Any) -> _ClusterSums:
            return _ClusterSums(pd.DataFrame(rows.cluster_sums(function, margins)[0], np.asarray(labels)))

        by_label = self._lazy_total(sums).compute().by_label
        return by_label.to_numpy(copy=True), by_label.index.to_numpy()

    def in_clusters[Sum](self, function: Callable[[Rows], Sum], labels: np.ndarray) -> list[Sum]:
        def of_batch(rows: Rows, own: Any) -> _ByPlace:
            codes = pd.Index(np.asarray(own)).get_indexer(labels)
            places = np.flatnonzero(codes >= 0)
            return _ByPlace(
                dict(zip(places.tolist(), rows.in_clusters(function, codes[places]), strict=True))
            )

        found = self._lazy_total(of_batch).compute().values if len(labels) else {}
        return [found[place] for place in range(len(labels))]

    def _lazy_total(self, function: Callable) -> Any:
        """`function` takes each batch's rows and the labels of their clusters."""
        return total(partial(_part_total, self.encode, function), self.parts)

    def sample(self, size: int) -> PartitionedRows:
        """The sample is kept in one worker's memory, so that passes over it read no files."""
        pieces = [task(partial(_part_sample, self.encode, size / self.length), part) for part in self.parts]
        (joined,) = dask.persist(task(_joined, *pieces))
        return PartitionedRows([joined], _as_encoded, self.counts, min(size, self.length))


def _as_encoded(rows: Rows) -> Iterator[tuple[Rows, Any]]:
    yield rows, None


def _first(encode: Encode, function: Callable[[Rows], Any], part: Any) -> Any:
    return function(next(iter(encode(part)))[0])


@reusing_memory()
def _part_total(encode: Encode, function: Callable, part: Any) -> Any:
    return reduce(add_up, starmap(function, encode(part)), None)


def _part_sample(encode: Encode, share: float, part: Any) -> list[Rows]:
    # Indexing copies, so that the partition itself can be freed.
    samples = (rows.sample(int(np.ceil(share * len(rows)))) for rows, _ in encode(part))
    return [sample[np.arange(len(sample))] for sample in samples]


def _joined(*pieces: list[Rows]) -> Rows:
    samples, parts = list(chain(*pieces)), {}
    for name in ("features", "ranks", "offset", "nominal", "dispersion"):
        if getattr(samples[0], name) is not None:
            parts[name] = np.concatenate([getattr(sample, name) for sample in samples])
    weight = np.concatenate([sample.weight_or_ones() for sample in samples])
    return Rows(size=samples[0].size, weight=weight, **parts)


@dataclass(frozen=True)
class _ClusterSums:
    by_label: pd.DataFrame

    def __add__(self, other: _ClusterSums) -> _ClusterSums:
        return _ClusterSums(pd.concat([self.by_label, other.by_label]).groupby(level=0, sort=False).sum())


@dataclass(frozen=True)
class _ByPlace:
    """Values by their cluster's place, which add up where a cluster spans batches."""

    values: dict[int, Any]

    def __add__(self, other: _ByPlace) -> _ByPlace:
        places = self.values | other.values
        return _ByPlace({place: add_up(self.values.get(place), other.values.get(place)) for place in places})
