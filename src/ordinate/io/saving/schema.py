"""Finds the kind of record for a value or a name."""

from collections.abc import Iterator
from typing import Any

from ordinate.errors import InputError
from ordinate.io.saving import linear_kinds
from ordinate.io.saving.records import Kind, ModelKind, Record


class NotAModel(InputError):
    """Only a fitted model, a calibrator, intervals or cut points make a file."""


def kinds() -> Iterator[tuple[str, Kind]]:
    yield from linear_kinds.KINDS.items()
    # These take scikit-learn, whose import would double the time to predict from a formula's file.
    from ordinate.io.saving import estimator_kinds

    yield from estimator_kinds.KINDS.items()


def record_of(value: Any) -> Record | None:
    for name, kind in kinds():
        if type(value) is kind.cls:
            return Record(name, kind.fields_of(value))
    return None


def build(record: Record) -> Any:
    for name, kind in kinds():
        if name == record.kind:
            return kind.build(record.fields)
    raise ValueError(f"unknown record {record.kind!r}")


def require_saveable(model: Any) -> None:
    if not any(isinstance(kind, ModelKind) and type(model) is kind.cls for _, kind in kinds()):
        names = ", ".join(kind.cls.__name__ for _, kind in kinds() if isinstance(kind, ModelKind))
        raise NotAModel(f"A {type(model).__name__} cannot be saved. A model file holds one of {names}.")
