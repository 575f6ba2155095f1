"""One way to read every format."""

import gzip
import os
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from ordinate.core import one_of
from ordinate.data import fold
from ordinate.errors import InputError, listing
from ordinate.io.reading.columns import Expected, Interpreter, kind_of
from ordinate.io.reading.delimited import Delimited
from ordinate.io.reading.excel import Excel
from ordinate.io.reading.header import NoRows
from ordinate.io.reading.labelled import Labelled
from ordinate.io.reading.parquet import Parquet

PARQUET_SUFFIXES = (".parquet", ".pq")
_Wanted = Collection[tuple[str, Expected]]


def read_table(
    path: str | os.PathLike[str],
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    decimal: Literal[".", ","] | None = None,
    dates: Literal["dmy", "mdy"] | None = None,
    categorical: Iterable[str] = (),
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, Parquet, SPSS or Stata file as a frame of numbers, dates and Categoricals.

    Title rows, empty rows, the separator, decimal commas, and stray spaces or letter case make no difference.
    What is ambiguous raises an error that names the row, and the option that settles it.

    Parameters
    ----------
    path : str or path
        Its suffix gives the format. Anything unknown is read as delimited text, which may be gzipped.
    encoding : str, optional
        Needed only if it is not UTF-8, UTF-16 with a byte-order mark, or Windows-1252.
    sheet : str, optional
        By default, a spreadsheet's first.
    decimal : {".", ","}, optional
        The decimal mark, where the file does not show it.
    dates : {"dmy", "mdy"}, optional
        Whether the day or the month comes first, where the file does not show it.
    categorical : column names
        To read as categories, however they look.

    Returns
    -------
    DataFrame
        One row for each row of data, and the file's columns, less any with neither a name nor a value.

    Examples
    --------
    >>> from ordinate.datasets import path_of
    >>> read_table(path_of("election_survey")).shape
    (944, 10)
    """
    file = TableFile(path, encoding=encoding, sheet=sheet, decimal=decimal, dates=dates)
    forced = {file.find(name) for name in ([categorical] if isinstance(categorical, str) else categorical)}
    wanted = {name: "category" if name in forced else None for name in file.names}
    return file.without_padding(file.read(wanted))


class TableFile:
    """A file whose header has been read. Columns are asked for by name, in any letter case."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        encoding: str | None = None,
        sheet: str | None = None,
        decimal: str | None = None,
        dates: str | None = None,
        constants: Mapping[str, str] | None = None,
    ) -> None:
        self.path, suffix = Path(path), Path(path).suffix.lower()
        one_of("decimal", decimal or ".", (".", ","))
        one_of("dates", dates or "dmy", ("dmy", "mdy"))
        if not self.path.is_file():
            raise InputError(f"There is no file {str(path)!r}.")
        self._interpreter = Interpreter(decimal, dates, decimal is not None)
        source: Any
        with self._naming_the_file():
            if suffix in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
                source = Excel(self.path, sheet)
            elif sheet is not None:
                raise InputError("Only a spreadsheet has sheets. Drop sheet=.")
            elif suffix in (".sav", ".zsav", ".dta"):
                source = Labelled(self.path, encoding)
            elif suffix in PARQUET_SUFFIXES:
                source = Parquet(self.path)
            else:
                source = Delimited(self.path, encoding, decimal)
                self._interpreter.decimal = source.decimal
                self._interpreter.prefers_point = not source.is_semicolon_file
        self._source = source
        self._constants = constants or {}
        self.names: list[str] = source.names + [name for name in self._constants if name not in source.names]

    def find(self, name: str) -> str:
        """The file's own spelling of a column's name."""
        alike = [own for own in self.names if fold(own) == fold(name)]
        found = [own for own in alike if own == name] or alike
        if len(found) > 1:
            raise InputError(f"{self.path.name} has {len(found)} columns named {name!r}. Rename all but one.")
        if not found:
            close = get_close_matches(name, self.names, 1)
            hint = f"Did you mean {close[0]!r}?" if close else f"It has {listing(self.names)}."
            raise InputError(f"{self.path.name} has no column {name!r}. {hint}")
        return found[0]

    def read(self, wanted: Mapping[str, Expected]) -> pd.DataFrame:
        """The columns wanted, under the names given, for all rows."""
        raw = self._raw_batches(wanted.items())
        with self._naming_the_file():
            batches = list(raw)
            if not sum(map(len, batches)):
                raise InputError("The file has no rows of data below a header.")
            frame = pd.concat(batches)
            batches.clear()
            return self._interpret(frame, wanted.items())

    def batches(self, wanted: _Wanted) -> Iterator[pd.DataFrame]:
        """As `read`, a bounded number of rows at a time. A column may be asked for in two ways."""
        raw = self._raw_batches(wanted)
        with self._naming_the_file():
            yield from (self._interpret(batch, wanted) for batch in raw if len(batch))

    def without_padding(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Less the columns that have neither a name nor a value."""
        nameless = [name for place, name in enumerate(self.names, 1) if name == f"column {place}"]
        return frame.drop(columns=[name for name in nameless if name in frame and frame[name].isna().all()])

    def _raw_batches(self, wanted: _Wanted) -> Iterator[pd.DataFrame]:
        places = [self.names.index(self.find(name)) for name, _ in wanted]
        kinds = [(place, kind_of(expected)) for place, (_, expected) in zip(places, wanted, strict=True)]
        if isinstance(self._source, Labelled):
            self._source.coded = {place for place, kind in kinds if kind == "number"}
        own = [place for place in places if place < len(self._source.names)]
        batches = self._source.batches(own, {place for place, kind in kinds if kind in ("category", "text")})
        return (self._with_constants(batch, places) for batch in batches)

    def _with_constants(self, batch: pd.DataFrame, places: list[int]) -> pd.DataFrame:
        for position, place in enumerate(places):
            if place >= len(self._source.names):
                name = self.names[place]
                batch.insert(position, name, self._constants[name], allow_duplicates=True)
        return batch

    def _interpret(self, raw: pd.DataFrame, wanted: _Wanted) -> pd.DataFrame:
        frame = raw.set_axis(range(len(wanted)), axis=1)
        for place, (name, expected) in enumerate(wanted):
            column = frame[place].rename(name)
            typed = self._interpreter.column(column, expected)
            if typed.dtype == float and _is_whole(typed.to_numpy()):
                typed = typed.astype(np.int64)
            if typed is not column:
                frame[place] = typed
        return frame.set_axis([name for name, _ in wanted], axis=1).reset_index(drop=True)

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except (InputError, EOFError, gzip.BadGzipFile, zlib.error) as error:
            kind = NoRows if isinstance(error, NoRows) else InputError
            raise kind(f"{self.path.name}: {error}") from None


def _is_whole(values: np.ndarray) -> bool:
    return all(((part == np.rint(part)) & (abs(part) < 2**53)).all() for part in (values[:16], values))
