"""The seam to Dask: recognises its collections without importing it, and hands them to `ordinate.partitioned`."""

from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Any, TypeVar

from ordinate.errors import InputError

Method = TypeVar("Method", bound=Callable[..., Any])

NOT_ON_PARTITIONS = (
    "This cannot run on Dask partitions, and will not pull them all into memory unasked. "
    "Call .compute() on the data, or on a sample of it, first."
)


def is_lazy(value: Any) -> bool:
    return hasattr(type(value), "__dask_graph__")


def refuse_lazy(*values: Any) -> None:
    if any(map(is_lazy, values)):
        raise InputError(NOT_ON_PARTITIONS)


def partitioned(module: str) -> Any:
    return import_module(f"ordinate.partitioned.{module}")


def by_partition(method: Method) -> Method:
    """Makes `predict`, `predict_proba` or `predict_distribution` lazy when it is given a Dask collection."""

    @wraps(method)
    def dispatch(self: Any, *arguments: Any, **options: Any) -> Any:
        if not (arguments and is_lazy(arguments[0])):
            return method(self, *arguments, **options)
        return partitioned("predictions").predict(self, method.__name__, *arguments, **options)

    return dispatch  # type: ignore[return-value]
