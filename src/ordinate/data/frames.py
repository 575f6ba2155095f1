"""Columns of pandas, polars and dict data, as plain numbers or categories."""

import datetime
from collections.abc import Collection, Hashable, Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from ordinate._utils.lazy import is_lazy, refuse_lazy
from ordinate.data.dates import as_dates, holds_dates
from ordinate.errors import InputError, listing, warn

_NUMBER_KINDS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}


def as_frame(data: Any, wanted: Any = None) -> pd.DataFrame:
    """A pandas frame with distinct text column names. A polars Enum becomes an ordered Categorical.

    Of a dict, only the `wanted` keys are read, since another may hold a list that would pass for a column.
    """
    refuse_lazy(data)
    if type(data).__module__.startswith("polars") and hasattr(data, "get_columns"):
        data = {column.name: _from_polars(column) for column in data.get_columns()}
    if isinstance(data, Mapping):
        if wanted is not None and set(wanted) & set(map(str, data)):
            data = {name: values for name, values in data.items() if str(name) in wanted}
        is_one_row = all(np.ndim(value) == 0 for value in data.values())
        data = pd.DataFrame([data]) if is_one_row else pd.DataFrame(data, copy=False)
    elif _is_records(data):
        data = pd.DataFrame(list(data))
    if not isinstance(data, pd.DataFrame):
        raise InputError(
            f"The data must be a pandas or polars DataFrame, a dict or a list of dicts; got {type(data).__name__}."
        )
    if not all(isinstance(name, str) for name in data.columns):
        data = data.rename(columns=str)
    if not data.columns.is_unique:
        raise InputError(
            f"The column names {listing(data.columns[data.columns.duplicated()])} repeat. Rename them."
        )
    return data


def is_table(data: Any) -> bool:
    """Whether its columns have names: a frame, a dict, or a list of dicts."""
    is_mapping = isinstance(data, Mapping) and not hasattr(data, "tocsr")
    return is_mapping or _is_records(data) or is_frame(data)


def _is_records(data: Any) -> bool:
    return isinstance(data, list | tuple) and bool(data) and all(isinstance(row, Mapping) for row in data)


def named_frame(data: Any, names: list[str], optional: Any = ()) -> pd.DataFrame:
    """Any table as a frame. The columns of an array get these names."""
    if is_table(data) or is_lazy(data):
        return as_frame(data, [*names, *optional])
    if np.ndim(data) != 2 or np.shape(data)[1] != len(names):
        raise InputError(
            f"X must be a frame, a dict, a list of dicts, or an array (N, {len(names)}) of {listing(names)}."
        )
    if len(names) > 1:
        warn(f"X has no column names, so its columns are taken to be {listing(names)}, in that order.")
    return pd.DataFrame(data, columns=names).infer_objects()


def select_columns(frame: Any, names: list[str]) -> Any:
    """These columns of a pandas or polars frame, in this order."""
    own = {str(name): name for name in frame.columns}
    if list(own) == names:
        return frame
    require_columns(own, names)
    return frame[[own[name] for name in names]]


def is_frame(data: Any) -> bool:
    if type(data).__name__ == "LazyFrame":
        raise InputError("This takes a DataFrame, not a LazyFrame. Call .collect() first.")
    return hasattr(data, "columns") and hasattr(data, "dtypes")


def is_all_numbers(frame: Any) -> bool:
    """Whether every column of a pandas or polars frame has a numeric or boolean type."""
    if isinstance(frame, pd.DataFrame):
        return all(dtype.kind in "biuf" for dtype in frame.dtypes)
    return all(dtype.is_numeric() for dtype in frame.dtypes)


def require_columns(columns: Collection[str], names: Any) -> None:
    if missing := [name for name in names if name not in columns]:
        close = get_close_matches(str(missing[0]), list(columns), 1)
        hint = f"Did you mean {close[0]!r}?" if close else f"It has {listing(columns)}."
        if dotted := [name for name in columns if name.startswith(f"{missing[0]}.")]:
            hint = f"Inside a function, write `{dotted[0]}` in backticks."
        elif missing[0] in ("TRUE", "FALSE"):
            hint = "Write True or False."
        elif ".dt." in str(missing[0]):
            hint = "Compute the parts of a date as columns of the data first."
        elif missing[0] in ("pd", "scipy", "math"):
            hint = "A formula can call np, but no other library. Compute that column in the data first."
        raise InputError(f"The data has no column {listing(missing)}. {hint}")


def complete_rows(frame: pd.DataFrame, names: Collection[str]) -> np.ndarray:
    require_columns(frame, names)
    missing = np.zeros(len(frame), dtype=bool)
    for name in names:
        missing |= pd.isna(frame[name].array)
    return ~missing


def non_finite_error(columns: Any) -> InputError:
    return InputError(
        f"The columns {listing(columns)} hold NaN, infinity or numbers too large to square. "
        "Fill in or leave out those rows."
    )


def column_kind(column: pd.Series) -> str:
    """ "number", "date" or "category"."""
    if column.dtype.kind in "biufm":
        return "number"
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "category"
    kind = pd.api.types.infer_dtype(column)
    if kind in ("mixed", "mixed-integer") and not all(isinstance(value, Hashable) for value in column):
        raise InputError(
            f"The column {column.name!r} holds lists or other nested values. Leave it out, or flatten it."
        )
    return "number" if kind in _NUMBER_KINDS else "date" if holds_dates(column) else "category"


def numbers(column: pd.Series, kind: str = "number") -> np.ndarray:
    """Float64, with NaN for missing. Dates are days since 1970, and durations are days."""
    try:
        if kind == "date":
            if column.dtype.kind in "biuf" and column.notna().any():
                raise ValueError("it holds bare numbers")
            moments = as_dates(column, utc=True).to_numpy("datetime64[us]")
            return (moments - np.datetime64(0, "us")) / np.timedelta64(1, "D")
        if column.dtype.kind == "M":
            raise ValueError("it holds dates")
        if column.dtype.kind == "m":
            column = column / pd.Timedelta(days=1)
        if isinstance(column.dtype, pd.CategoricalDtype) and set(column.dtype.categories) <= {
            "true",
            "false",
        }:
            # As a folder of Parquet files names a boolean.
            column = column.cat.rename_categories(lambda word: float(word == "true"))
        return column.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"The column {column.name!r} must hold {kind}s: {error}.") from None


def whole_labels(column: pd.Series) -> pd.Series:
    """Whole floats as integers, so that a missing label does not turn the levels 1, 2, 3 into 1.0, 2.0, 3.0."""
    is_whole = column.dtype == float and (column.dropna() % 1 == 0).all() and column.abs().max() < 2**53
    return column.astype("Int64") if is_whole else column


def categories_of(column: pd.Series) -> list[Any]:
    """The values that occur: in a Categorical's own order, else sorted."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, declared = column.array.codes, column.dtype.categories
        return declared[np.bincount(codes[codes >= 0], minlength=len(declared)) > 0].tolist()
    found = pd.Index(column.unique()).dropna().tolist()
    return sorted(found, key=lambda value: (isinstance(value, str), value))


def category_codes(column: pd.Series, categories: list[Any], *, refuse_unseen: bool = True) -> np.ndarray:
    """Each value's place among `categories`, or -1 if it is missing, or unseen and allowed to be."""
    codes, found = pd.factorize(column)
    places = pd.Index(categories, dtype=object).get_indexer(pd.Index(np.asarray(found), dtype=object))
    if (places < 0).any():
        places[places < 0] = _places_in_any_spelling(found[places < 0], categories)
    unseen = places < 0
    # Text in place of numbers, or the reverse, is a wrong type and not new categories, so it is always refused.
    is_mistyped = len(found) and categories and isinstance(found[0], str) != isinstance(categories[0], str)
    if unseen.any() and (refuse_unseen or (is_mistyped and unseen.all())):
        raise InputError(
            f"The column {column.name!r} holds {listing(found[unseen])}, not among the categories seen in "
            f"training ({listing(categories)}). Correct or leave out those rows, or refit with them."
        )
    return np.append(places, -1)[codes]


def _places_in_any_spelling(values: Any, categories: list[Any]) -> list[int]:
    """-1 unless just one category is the value in another letter case, float width or type of date."""
    places: dict[Any, int] = {}
    for place, key in enumerate(map(_spelling_free, categories)):
        places[key] = -1 if key in places else place
    return [places.get(_spelling_free(value), -1) for value in values]


def _spelling_free(value: Any) -> Any:
    if isinstance(value, str):
        return value.strip().casefold()
    if isinstance(value, datetime.date | np.datetime64):
        return pd.Timestamp(value).tz_localize(None)
    return np.float32(value) if isinstance(value, float | np.floating) and value % 1 else value


def _from_polars(column: Any) -> Any:
    if type(column.dtype).__name__ == "Enum":
        codes = column.to_physical().cast(int).fill_null(-1).to_numpy()
        return pd.Categorical.from_codes(codes, list(column.dtype.categories), ordered=True)
    return column.to_numpy()


def take_rows(table: Any, rows: np.ndarray) -> Any:
    """Of a frame, an array, a sparse matrix or a list."""
    if isinstance(table, list | tuple):
        return [table[row] for row in rows]
    return table.iloc[rows] if hasattr(table, "iloc") else table[rows]


def as_numbers(frame: pd.DataFrame) -> np.ndarray:
    """(N, P), for telling rows apart: a category is its place in the sorted ones. With no columns, one of zeros."""
    columns = [
        category_codes(column, categories_of(column))
        if (kind := column_kind(column)) == "category"
        else numbers(column, kind)
        for _, column in frame.items()
    ]
    return np.array(columns or [np.zeros(len(frame))], np.float64).T
