"""Partitions as tasks, and sums over them."""

from collections.abc import Callable, Iterable
from functools import partial, reduce
from operator import add
from typing import Any

import dask
import dask.array
import numpy as np

from ordinate._utils.lazy import is_lazy
from ordinate.core.checks import require_same_order
from ordinate.errors import InputError

_FAN_IN = 16


def task(function: Callable[..., Any], *arguments: Any) -> Any:
    # Bound with partial, or Dask would take dataclasses apart in search of collections.
    return dask.delayed(function, pure=False, traverse=False)(*arguments)


def total(function: Callable[[Any], Any], parts: Iterable[Any]) -> Any:
    """The lazy sum of `function` over the parts, as a tree, so that it is added up on the workers."""
    layer = [task(partial(function), part) for part in parts]
    while len(layer) > 1:
        layer = [task(add_up, *layer[start : start + _FAN_IN]) for start in range(0, len(layer), _FAN_IN)]
    return layer[0]


def identity(value: Any) -> Any:
    return value


def add_up(*values: Any) -> Any:
    """None stands for a partition with no rows."""
    present = [value for value in values if value is not None]
    return reduce(add, present) if present else None


def parts_of(collection: Any, like: Any = None) -> list[Any]:
    """Its blocks of whole rows. With `like`, they are cut to match that collection's, where sizes are known."""
    if like is not None and hasattr(like, "chunks") and not np.isnan(like.shape[0]):
        if hasattr(collection, "to_dask_array"):
            if collection.npartitions == like.numblocks[0]:
                return parts_of(collection)
            collection = collection.to_dask_array(lengths=True)
        collection = collection if is_lazy(collection) else dask.array.from_array(np.asarray(collection))
        if not np.isnan(collection.shape[0]):
            if (rows := collection.shape[0]) != like.shape[0]:
                raise InputError(f"The inputs have {like.shape[0]:,} and {rows:,} rows; they must match.")
            collection = collection.rechunk({0: like.chunks[0]})
    if not is_lazy(collection):
        raise InputError(
            "Beside a Dask collection, the other inputs must be Dask too, partitioned the same way."
        )
    if hasattr(collection, "chunks"):
        return list(collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1)).to_delayed().ravel())
    # Full optimisation joins small files by the columns read, so X and y of one frame would be cut differently.
    # X and y are shuffled apart by a sort or a merge, and only this method gives both the same order.
    with dask.config.set({"dataframe.shuffle.method": "tasks"}):
        return list(collection.simplify().to_delayed(optimize_graph=False))


def zipped(function: Callable[..., Any], first: Any, *others: Any) -> list[Any]:
    """`function` of the collections' matching partitions, lazily. None is passed on as it is."""
    leading = parts_of(first)
    following = [[None] * len(leading) if other is None else parts_of(other, first) for other in others]
    if any(len(parts) != len(leading) for parts in following):
        raise InputError("The Dask inputs have different numbers of partitions. Partition them the same way.")
    return [task(partial(_call_matched, function), *parts) for parts in zip(leading, *following, strict=True)]


def _call_matched(function: Callable[..., Any], *parts: Any) -> Any:
    if len({len(part) for part in parts if part is not None}) > 1:
        raise InputError("The Dask inputs' partitions have different lengths. Partition them the same way.")
    try:
        require_same_order(*parts)
    except InputError:
        raise InputError(
            "The Dask inputs hold their rows in different orders, as after a shuffle. Call .persist() on the frame, "
            "and then take its columns."
        ) from None
    return function(*parts)
