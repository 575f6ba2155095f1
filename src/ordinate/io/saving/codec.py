"""Values to JSON and back. Anything that JSON lacks is a one-key object whose key is its tag."""

import datetime
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ordinate.errors import ModelFileError
from ordinate.io.saving.records import Record
from ordinate.io.saving.schema import record_of

_LONGEST_INLINE_TEXT = 10_000
_DTYPES = {np.dtype(code).name for code in "?efdbhiqBHIQ"}


def encode(value: Any, parts: list[bytes]) -> Any:
    """Arrays and long texts are appended to `parts`, and named by their place there."""

    def each(values: Any) -> list[Any]:
        return [encode(item, parts) for item in values]

    def part(content: bytes) -> int:
        parts.append(content)
        return len(parts) - 1

    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": repr(value)}
    if isinstance(value, str) and len(value) > _LONGEST_INLINE_TEXT:
        return {"text": part(value.encode())}
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, np.random.RandomState):
        return None
    if isinstance(value, np.ndarray) and value.dtype.name in _DTYPES:
        content = value.astype(value.dtype.newbyteorder("<")).tobytes()
        return {"array": [value.dtype.name, value.shape, part(content)]}
    if isinstance(value, np.ndarray | pd.Index | pd.Series) and value.ndim == 1:
        return {"labels": each(value.tolist())}
    if isinstance(value, list | range):
        return each(value)
    if type(value) is tuple:
        return {"tuple": each(value)}
    if isinstance(value, dict):
        return {"dict": [each(pair) for pair in value.items()]}
    if isinstance(value, pd.Interval):
        return {"interval": each([value.left, value.right, value.closed])}
    if isinstance(value, datetime.date):
        return {"time" if isinstance(value, datetime.datetime) else "date": value.isoformat()}
    if record := record_of(value):
        return {"object": [record.kind, dict(zip(record.fields, each(record.fields.values()), strict=True))]}
    raise ModelFileError(
        f"A model file cannot hold a {type(value).__name__}. Use numbers or text for labels and options; "
        "a model with parts from another library can only be pickled."
    )


def decode(node: Any, read_part: Callable[[int], bytes]) -> Any:
    if isinstance(node, list):
        return [decode(item, read_part) for item in node]
    if not isinstance(node, dict):
        return node
    ((tag, content),) = node.items()
    match tag, content:
        case "object", [str(name), dict(fields)]:
            return Record(name, {key: decode(field, read_part) for key, field in fields.items()})
        case "array", [str(dtype), list(shape), int(place)] if dtype in _DTYPES:
            values = np.frombuffer(read_part(place), np.dtype(dtype).newbyteorder("<"))
            return values.reshape(shape).astype(dtype)
        case "text", int(place):
            return read_part(place).decode()
        case "float", str():
            return float(content)
        case "labels", list():
            return np.fromiter(decode(content, read_part), object)
        case "tuple", list():
            return tuple(decode(content, read_part))
        case "dict", list():
            return dict(decode(content, read_part))
        case "interval", list():
            return pd.Interval(*decode(content, read_part))
        case "time", str():
            return pd.Timestamp(content)
        case "date", str():
            return datetime.date.fromisoformat(content)
    raise ValueError(f"unknown entry {tag!r}")
