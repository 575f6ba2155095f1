"""JSON and tables as the command writes them."""

import json
import math
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import compute, csv

from ordinate._utils.files import replacing
from ordinate.errors import InputError
from ordinate.io.reading.table_file import PARQUET_SUFFIXES

_UNWRITABLE_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".sav", ".dta", ".gz", ".json", ".ord")
_FORMULA_START = r"^\s*[=+\-@]|^[\t\r]"
_NUMBER = r"^\s*[-+]?(\d[\d.,]*|\.\d+)([eE][-+]?\d+)?%?\s*$"


def print_json(value: Any) -> None:
    print(json.dumps(_plain(value), indent=2, allow_nan=False, default=str))


def _plain(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        value = value.to_dict("index")
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def require_table_format(path: str | None) -> None:
    if path and Path(path).suffix.lower() in _UNWRITABLE_SUFFIXES:
        raise InputError(f"Cannot write {path!r}: predictions are written as .csv, .tsv or .parquet.")


def write_tables(tables: Iterable[pa.Table], path: str | None) -> None:
    """Writes them in turn, so that only one is in memory. A file appears only once it is whole."""
    suffix, writer = Path(path or "").suffix.lower(), None
    with replacing(path) if path else nullcontext(sys.stdout.buffer) as file:
        for place, table in enumerate(tables):
            if suffix in PARQUET_SUFFIXES:
                from pyarrow import parquet

                writer = writer or parquet.ParquetWriter(file, table.schema)
                writer.write_table(table.cast(writer.schema))
            else:
                delimiter = "\t" if suffix == ".tsv" else ","
                options = csv.WriteOptions(include_header=not place, delimiter=delimiter)
                names = _inert(pa.array(table.column_names)).to_pylist()
                csv.write_csv(pa.table([_inert(column) for column in table.columns], names), file, options)
        if writer:
            writer.close()


def _inert(column: Any) -> Any:
    """A spreadsheet would run text that starts like a formula; a leading apostrophe keeps it text."""
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return column
    distinct = compute.unique(column)
    matches = partial(compute.match_substring_regex, distinct)
    risky = compute.and_not(matches(_FORMULA_START), matches(_NUMBER))
    if not compute.any(risky).as_py():
        return column
    quoted = compute.utf8_replace_slice(column, 0, 0, "'")
    return compute.if_else(compute.is_in(column, distinct.filter(risky)), quoted, column)
