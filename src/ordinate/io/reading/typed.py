"""Formats that carry their own types: Excel, Parquet, SPSS and Stata."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ordinate.errors import InputError, listing, warn
from ordinate.io.reading.delimited import filled_rows
from ordinate.io.reading.header import column_names, find_header, refuse_totals

_BATCH_CELLS = 2**21


@contextmanager
def _explained(kind: str, *errors: type[Exception]) -> Iterator[None]:
    try:
        yield
    except errors as error:
        raise InputError(f"The file is not {kind}, or is damaged: {str(error).splitlines()[0]}") from None


class Excel:
    def __init__(self, path: Path, sheet: str | None) -> None:
        import fastexcel

        logging.getLogger("fastexcel").setLevel(logging.ERROR)

        with _explained("a spreadsheet", fastexcel.FastExcelError):
            book = fastexcel.read_excel(path)
            if sheet is not None and sheet not in book.sheet_names:
                raise InputError(f"There is no sheet {sheet!r}. The sheets are {listing(book.sheet_names)}.")
            load_head = partial(book.load_sheet, header_row=None, skip_rows=0, n_rows=300, dtypes="string")
            heads = {name: load_head(name) for name in ([sheet] if sheet else book.sheet_names)}
            filled = [name for name, head in heads.items() if head.width and head.visible == "visible"]
            filled = filled or list(heads)
            if len(filled) > 1:
                warn(f"Reading the first of the sheets {listing(filled)}. Choose another with sheet=.")
            grid = heads[filled[0]].to_pandas().fillna("").to_numpy().tolist()
            header = find_header(grid)
            # Given a header row, the reader would drop the columns that only a title fills.
            load_body = partial(
                book.load_sheet, filled[0], header_row=None, skip_rows=header + 1, schema_sample_rows=None
            )
            body, numbers = load_body().to_pandas(), load_body(dtypes="float").to_pandas()
        self.names = column_names(grid[header])
        body.index = numbers.index = pd.RangeIndex(header + 2, header + 2 + len(body))
        for (name, column), (_, exact) in zip(body.items(), numbers.items(), strict=True):
            if column.isna().all():
                body[name] = np.nan
            elif column.dtype.kind == "O":
                # Beside text, number cells come rounded, and 1.125 could pass for 1125. Spell them out in full.
                is_fraction = (pd.to_numeric(column, errors="coerce").notna() & (exact % 1 > 0)).to_numpy()
                body[name] = column.astype("string").mask(is_fraction, exact.map(_spelled).to_numpy())
        self._body = body[filled_rows(body)]
        refuse_totals(self._body)

    def batches(self, columns: list[int], as_text: set[int]) -> Iterator[pd.DataFrame]:
        yield self._body.iloc[:, columns]


def _spelled(number: float) -> str:
    return re.sub(r"(\.\d{3})$", r"\g<1>0", repr(number))


class Parquet:
    def __init__(self, path: Path) -> None:
        import pyarrow
        from pyarrow import parquet

        with _explained("a Parquet file", pyarrow.ArrowException):
            self._file = parquet.ParquetFile(path)
        names = self._file.schema_arrow.names
        self._own_names = [name for name in names if not name.startswith("__index_level_")]
        self.names = column_names(self._own_names)

    def batches(self, columns: list[int], as_text: set[int]) -> Iterator[pd.DataFrame]:
        import pyarrow

        first, names = 1, [self._own_names[column] for column in columns]
        rows = _BATCH_CELLS // max(len(names), 8)
        with _explained("a Parquet file", pyarrow.ArrowException):
            for batch in self._file.iter_batches(rows, columns=list(dict.fromkeys(names))):
                frame = batch.to_pandas(date_as_object=False, ignore_metadata=True)
                # With a null among them, long integers would be rounded to floats.
                for name in {self._own_names[column] for column in as_text if column < len(self._own_names)}:
                    if pyarrow.types.is_integer(batch[name].type):
                        frame[name] = batch[name].cast(pyarrow.string()).to_pandas().array
                frame.index = pd.RangeIndex(first, first := first + batch.num_rows)
                yield frame[names]


class Labelled:
    """SPSS and Stata. A column whose values all have labels becomes an ordered Categorical."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        import pyreadstat

        read = pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav
        with _explained("an SPSS or Stata file", pyreadstat.ReadstatError):
            self._frame, meta = read(str(path), encoding=encoding, dates_as_pandas_datetime=True)
            declared: Any = read(str(path), encoding=encoding, metadataonly=True, user_missing=True)[1]
        self._labels = meta.variable_value_labels
        for name, labels in self._labels.items():
            ranges = declared.missing_ranges.get(name, ())
            missing = {code for code in labels for ends in ranges if ends["lo"] <= code <= ends["hi"]}
            self._labels[name] = {code: label for code, label in labels.items() if code not in missing}
        self.names = column_names(list(self._frame.columns))
        self.coded: set[int] = set()
        """Columns to leave as their codes."""

    def batches(self, columns: list[int], as_text: set[int]) -> Iterator[pd.DataFrame]:
        values = {place: self._column(column, column in as_text) for place, column in enumerate(columns)}
        frame = pd.DataFrame(values, self._frame.index)
        yield frame.set_axis(frame.index + 1)

    def _column(self, place: int, wants_labels: bool) -> Any:
        column = self._frame.iloc[:, place].infer_objects()
        labels, values = self._labels.get(column.name, {}), set(column.dropna().unique())
        if place in self.coded or not labels or not values:
            return column
        if values <= set(labels) and column.dtype.kind in "iuf":
            # Codes beyond those that occur are mostly kinds of missing answer, not levels.
            lowest, highest = min(values), max(values)
            codes = sorted(code for code in labels if not isinstance(code, str) and lowest <= code <= highest)
            order = [labels[code].strip() for code in codes]
            if len(set(order)) == len(order):
                return pd.Categorical(column, codes, ordered=True).rename_categories(order)
        if len(values & set(labels)) > 2 and not wants_labels:
            warn(
                f"The values {listing(sorted(values - set(labels)), 4)} of {column.name!r} have no label, so it is read as its codes."
            )
        return column.map(lambda value: labels.get(value, value)) if wants_labels else column
