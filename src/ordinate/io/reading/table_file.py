"""One way to read every format."""

import gzip
import os
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ordinate.core import one_of
from ordinate.errors import InputError, listing
from ordinate.io.reading.columns import Expected, Interpreter, are_numbers, fold
from ordinate.io.reading.delimited import Delimited
from ordinate.io.reading.header import NoRows
from ordinate.io.reading.typed import Excel, Labelled, Parquet

PARQUET_SUFFIXES = (".parquet", ".pq")


def read_table(
    path: str | os.PathLike[str],
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    categorical: Iterable[str] = (),
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, Parquet, SPSS or Stata file as a frame of numbers, dates and Categoricals.

    Title rows, empty rows, the separator, decimal commas, and stray spaces or letter case make no difference.
    What is ambiguous raises an error that names the row, and the option that settles it.

    Parameters
    ----------
    encoding : str, optional
        Needed only if it is not UTF-8, UTF-16 with a byte-order mark, or Windows-1252.
    sheet : str, optional
        By default, a spreadsheet's first.
    decimal : "." or ",", optional
    dates : "dmy" or "mdy", optional
    categorical : column names
        To read as categories, however they look.

    Examples
    --------
    >>> from ordinate.datasets import path_of
    >>> read_table(path_of("election_survey")).shape
    (944, 10)
    """
    file = TableFile(path, encoding=encoding, sheet=sheet, decimal=decimal, dates=dates)
    forced = {file.find(name) for name in ([categorical] if isinstance(categorical, str) else categorical)}
    return file.without_padding(
        file.read({name: "category" if name in forced else None for name in file.names})
    )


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
        for name, value, choices in (("decimal", decimal, (".", ",")), ("dates", dates, ("dmy", "mdy"))):
            one_of(name, value or choices[0], choices)
        if not self.path.is_file():
            raise InputError(f"There is no file {str(path)!r}.")
        self._source: Any
        with self._naming_the_file():
            if suffix in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
                self._source = Excel(self.path, sheet)
            elif sheet is not None:
                raise InputError("Only a spreadsheet has sheets. Drop sheet=.")
            elif suffix in (".sav", ".zsav", ".dta"):
                self._source = Labelled(self.path, encoding)
            else:
                self._source = (
                    Parquet(self.path)
                    if suffix in PARQUET_SUFFIXES
                    else Delimited(self.path, encoding, decimal)
                )
        self._constants = {
            name: value for name, value in (constants or {}).items() if name not in self._source.names
        }
        self.names: list[str] = [*self._source.names, *self._constants]
        prefers_point = not getattr(self._source, "is_semicolon_file", False)
        self._interpreter = Interpreter(
            getattr(self._source, "decimal", decimal), dates, prefers_point, decimal is not None
        )

    def find(self, name: str) -> str:
        """The file's own spelling of a column's name."""
        found = [own for own in self.names if own == name] or [
            own for own in self.names if fold(own) == fold(name)
        ]
        if len(found) > 1:
            raise InputError(f"{self.path.name} has {len(found)} columns named {name!r}. Rename all but one.")
        if not found:
            close = get_close_matches(name, self.names, 1)
            hint = f"Did you mean {close[0]!r}?" if close else f"It has {listing(self.names)}."
            raise InputError(f"{self.path.name} has no column {name!r}. {hint}")
        return found[0]

    def read(self, wanted: Mapping[str, Expected]) -> pd.DataFrame:
        """The columns wanted, under the names given, for all rows."""
        raw = self._raw_batches(list(wanted.items()))
        with self._naming_the_file():
            batches = list(raw)
            if not sum(map(len, batches)):
                raise InputError("The file has no rows of data below a header.")
            frame = pd.concat(batches)
            batches.clear()
            return self._interpret(frame, list(wanted.items()))

    def batches(self, wanted: list[tuple[str, Expected]]) -> Iterator[pd.DataFrame]:
        """As `read`, a bounded number of rows at a time. A column may be asked for in two ways."""
        raw = self._raw_batches(wanted)
        with self._naming_the_file():
            yield from (self._interpret(batch, wanted) for batch in raw if len(batch))

    def without_padding(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Less the columns that have neither a name nor a value."""
        nameless = [
            name for place, name in enumerate(self.names, 1) if name == f"column {place}" and name in frame
        ]
        return frame.drop(columns=[name for name in nameless if frame[name].isna().all()])

    def _raw_batches(self, wanted: list[tuple[str, Expected]]) -> Iterator[pd.DataFrame]:
        places = [self.names.index(self.find(name)) for name, _ in wanted]
        kinds = [
            ("number" if are_numbers(kind) else "category") if isinstance(kind, list) else kind
            for _, kind in wanted
        ]
        if isinstance(self._source, Labelled):
            self._source.coded = {
                place for place, kind in zip(places, kinds, strict=True) if kind == "number"
            }
        own = [place for place in places if place < len(self._source.names)]
        batches = self._source.batches(
            own, {p for p, kind in zip(places, kinds, strict=True) if kind in ("category", "text")}
        )
        return (self._with_constants(batch, places) for batch in batches)

    def _with_constants(self, batch: pd.DataFrame, places: list[int]) -> pd.DataFrame:
        for position, place in enumerate(places):
            if place >= len(self._source.names):
                batch.insert(
                    position, self.names[place], self._constants[self.names[place]], allow_duplicates=True
                )
        return batch

    def _interpret(self, raw: pd.DataFrame, wanted: list[tuple[str, Expected]]) -> pd.DataFrame:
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
            raise (NoRows if isinstance(error, NoRows) else InputError)(
                f"{self.path.name}: {error}"
            ) from None


def _is_whole(values: np.ndarray) -> bool:
    return all(((part == np.rint(part)) & (abs(part) < 2**53)).all() for part in (values[:16], values))
