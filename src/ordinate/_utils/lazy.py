"""Recognises Dask's collections without importing it."""

from typing import Any

from ordinate.errors import InputError

NOT_ON_PARTITIONS = (
    "This cannot run on Dask partitions, and will not pull them all into memory unasked. "
    "Call .compute() on the data, or on a sample of it, first."
)


def is_lazy(value: Any) -> bool:
    return hasattr(type(value), "__dask_graph__")


def refuse_lazy(*values: Any) -> None:
    if any(map(is_lazy, values)):
        raise InputError(NOT_ON_PARTITIONS)
