"""What a model file is made of: named records of named fields, and how a kind of record stands for a class."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from inspect import signature
from numbers import Real
from types import UnionType
from typing import Any, Protocol, Union, get_args, get_origin, get_type_hints

from ordinate.errors import ModelFileError


@dataclass(frozen=True)
class Record:
    kind: str
    fields: dict[str, Any]


def map_records(change: Callable[[Record], Any], value: Any) -> Any:
    """The value with every record in it changed, innermost first."""
    if isinstance(value, Record):
        return change(Record(value.kind, map_records(change, value.fields)))
    if isinstance(value, dict):
        return {key: map_records(change, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map_records(change, item) for item in value)
    return value


@dataclass(frozen=True)
class Kind:
    """The link between a kind of record and a class. The class may change freely, so long as this follows it.

    `fields` lists the record's fields, as `name` or, where the attribute is called otherwise, as `name=attribute`.
    One that ends in ? may be absent. Those that the constructor takes are passed to it, and the rest are set after.
    """

    cls: type
    fields: str
    check: Callable[[Any], None] = lambda value: None
    """Raises for what could run code, never end, or mislabel predictions."""
    to_store: Callable[[Any], Any] = lambda value: value

    def fields_of(self, value: Any) -> dict[str, Any]:
        self.check(value := self.to_store(value))
        fields = {}
        for name, attribute, needed in self._entries():
            if hasattr(value, attribute):
                fields[name] = getattr(value, attribute)
            elif needed:
                raise ModelFileError(f"This {self.cls.__name__} is not fitted. Call fit before saving it.")
        return fields

    def build(self, fields: dict[str, Any]) -> Any:
        entries, arguments = self._entries(), signature(self.cls).parameters
        if unknown := set(fields) - {name for name, *_ in entries}:
            raise ValueError(f"unknown field {min(unknown)!r}")
        values = {attribute: fields[name] for name, attribute, needed in entries if needed or name in fields}
        hints = _hints(self.cls)
        if wrong := [name for name, value in values.items() if not _has_type(value, hints.get(name, Any))]:
            raise ValueError(f"{wrong[0]} has the wrong type")
        given = {name.rstrip("_"): values.pop(name) for name in list(values) if name.rstrip("_") in arguments}
        value = self.cls(**given)
        for attribute, fitted in values.items():
            setattr(value, attribute, fitted)
        self.check(value)
        return value

    def _entries(self) -> list[tuple[str, str, bool]]:
        words = [(word.rstrip("?").split("="), not word.endswith("?")) for word in self.fields.split()]
        return [(names[0], names[-1], needed) for names, needed in words]


class ModelKind(Kind):
    """A kind that makes a file by itself. The others are only its parts."""


_hints = cache(get_type_hints)


def _has_type(value: Any, hint: Any) -> bool:
    """What a class says of its attribute, so far as that can be tested."""
    kind, parts = get_origin(hint) or hint, get_args(hint)
    if kind in (Union, UnionType):
        return any(_has_type(value, part) for part in parts)
    if kind is Any or not isinstance(kind, type) or Protocol in kind.__bases__:
        return True
    if not isinstance(value, Real if kind is float else kind):
        return False
    if kind not in (list, tuple, dict) or not parts or parts[-1] is Any:
        return True
    return all(_has_type(item, parts[kind is dict]) for item in (value.values() if kind is dict else value))  # type: ignore[union-attr, attr-defined]
