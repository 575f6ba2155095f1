"""One way to read every format."""

import gzip
import os
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from ordinate.core import one_of
from ordinate.data import Codebook
from ordinate.errors import InputError
from ordinate.io.reading.columns import Expected, Interpreter, kind_of
from ordinate.io.reading.condensed import condensed
from ordinate.io.reading.delimited import Delimited
from ordinate.io.reading.excel import Excel
from ordinate.io.reading.header import NoRows
from ordinate.io.reading.labelled import Labelled
from ordinate.io.reading.names import NameIndex
from ordinate.io.reading.non_answers import Missing, NonAnswers, refuse_stray_codes
from ordinate.io.reading.parquet import Parquet
from ordinate.io.reading.questions import stem_and_item
from ordinate.io.reading.ticks import choices_in, single_choices, ticked
from ordinate.io.reading.tool_columns import tool_columns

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
    header_rows: int | None = None,
    missing: Missing = (),
    keep_non_answers: bool = False,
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
        By default, a spreadsheet's first that holds a table.
    decimal : {".", ","}, optional
        The decimal mark, where the file does not show it.
    dates : {"dmy", "mdy"}, optional
        Whether the day or the month comes first, where the file does not show it.
    categorical : column names
        To read as categories, however they look.
    header_rows : int, optional
        Where they are not recognised. The first holds the names, and the second the questions.
    missing : values, or a dict of them by column
        Further words or codes that mean no answer, such as [-99, "Unknown"].
    keep_non_answers : bool
        Whether to keep answers such as "Don't know", and numbers such as 99 beside a short scale.

    Returns
    -------
    DataFrame
        One row for each row of data, and the file's columns, less any with neither a name nor a value.
        Ratings in words are ordered. A tick-all column is followed by a 0/1 column for each choice.
        Any question texts are in `attrs["labels"]`, by column.

    Examples
    --------
    >>> from ordinate.datasets import path_of
    >>> read_table(path_of("election_survey")).shape
    (944, 10)
    """
    file = TableFile(
        path,
        encoding=encoding,
        sheet=sheet,
        decimal=decimal,
        dates=dates,
        header_rows=header_rows,
        missing=missing,
        keep_non_answers=keep_non_answers,
    )
    forced = {file.find(name) for name in ([categorical] if isinstance(categorical, str) else categorical)}
    frame = file.without_padding(
        file.read({name: "category" if name in forced else None for name in file.names})
    )
    if not keep_non_answers:
        refuse_stray_codes(frame.drop(columns=file.tool_columns, errors="ignore"))
    file.non_answers.announce()
    frame = file.with_choices(frame, [name for name in frame if name not in forced])[0]
    frame.attrs |= {"labels": file.labels} if file.labels else {}
    return frame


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
        header_rows: int | None = None,
        missing: Missing = (),
        keep_non_answers: bool = False,
        constants: Mapping[str, str] | None = None,
        needed: str | None = None,
        codebook: Codebook | None = None,
    ) -> None:
        """A spreadsheet's sheet is the one with the `needed` column. A model's `codebook` says how it knows the columns."""
        self.path, suffix = Path(path), Path(path).suffix.lower()
        one_of("decimal", decimal or ".", (".", ","))
        one_of("dates", dates or "dmy", ("dmy", "mdy"))
        if not self.path.is_file():
            raise InputError(f"There is no file {str(path)!r}.")
        self._codebook = codebook = codebook or Codebook({})
        self.non_answers = NonAnswers.of(missing, keep_non_answers or codebook.keeps_non_answers)
        self._interpreter = Interpreter(decimal, dates, decimal is not None, self.non_answers)
        source: Any
        with self._naming_the_file():
            if suffix in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
                source = Excel(self.path, sheet, header_rows, needed)
            elif sheet is not None:
                raise InputError("Only a spreadsheet has sheets. Drop sheet=.")
            elif suffix in (".sav", ".zsav", ".dta"):
                source = Labelled(self.path, encoding)
            elif suffix in PARQUET_SUFFIXES:
                source = Parquet(self.path)
            else:
                source = Delimited(self.path, encoding, decimal, header_rows)
                self._interpreter.decimal = source.decimal
                self._interpreter.prefers_point = not source.is_semicolon_file
        self._interpreter.has_types = isinstance(source, Labelled | Parquet)
        self._source = source = source if self._interpreter.has_types else condensed(source)
        self._constants = constants or {}
        self.names: list[str] = source.names + [name for name in self._constants if name not in source.names]
        self.labels = {name: label for name, label in zip(source.names, source.labels, strict=True) if label}
        self.tool_columns = tool_columns(self.names, self.labels) if self.names else []
        self._index = NameIndex(self.path.name, self.names, self.labels)
        declared = self.non_answers.declared
        for name in filter(None, list(declared)):
            declared[self.find(name)] = declared.pop(name)
        for name, values in codebook.missing.items():
            declared[name] = [*declared.get(name, ()), *values]

    @property
    def answers(self) -> dict[str, dict[str, float]]:
        """The codes of the labels in each column that has been read."""
        return self._interpreter.answers

    def find(self, name: str) -> str:
        """The file's own name for a column, which may be asked for by its question."""
        return self._index.find(name, self._codebook[name].text)

    def has(self, name: str) -> bool:
        return self._index.has(name, self._codebook[name].text)

    def with_choices(
        self, frame: pd.DataFrame, names: list[str]
    ) -> tuple[pd.DataFrame, dict[str, list[str]]]:
        """With a 0/1 column for each choice of a tick-all question among `names`; and those columns, by their source."""
        questions = {name: self.labels.get(name, name) for name in names if name not in self.tool_columns}
        single, made, columns = single_choices(frame, questions), dict[str, list[str]](), []
        for name, column in frame.items():
            columns.append(column.notna().astype(np.int64) if name in single else column)
            if name in single:
                made[name] = [name]
            for choice in choices_in(column) if name in questions and name not in single else ():
                made.setdefault(name, []).append(own := f"{name} [{choice}]")
                columns.append(ticked(column, choice).rename(own))
                self.labels |= {own: f"{self.labels[name]} [{choice}]"} if name in self.labels else {}
        return pd.concat(columns, axis=1) if made else frame, made

    def read(self, wanted: Mapping[str, Expected]) -> pd.DataFrame:
        """The columns wanted, under the names given, for all rows."""
        raw = self._raw_batches(wanted.items())
        with self._naming_the_file():
            batches = list(raw)
            if not sum(map(len, batches)):
                raise InputError("The file has no rows of data below a header.")
            frame = pd.concat(batches)
            batches.clear()
            return self._interpret(frame, wanted.items()).reset_index(drop=True)

    def batches(self, wanted: _Wanted) -> Iterator[pd.DataFrame]:
        """As `read`, a bounded number of rows at a time, indexed by their numbers in the file. A column may be asked for in two ways."""
        raw = self._raw_batches(wanted)
        with self._naming_the_file():
            yield from (self._interpret(batch, wanted) for batch in raw if len(batch))

    def without_padding(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Less the columns that have neither a name nor a value."""
        nameless = [name for place, name in enumerate(self.names, 1) if name == f"column {place}"]
        return frame.drop(columns=[name for name in nameless if name in frame and frame[name].isna().all()])

    def _source_of(self, name: str) -> tuple[int, str | None]:
        """A column's place, and the choice to look for in it if it is a tick-all question's."""
        question, choice = self._codebook[name], None
        if question.is_tick and not self.has(name):
            (stem, choice), text = stem_and_item(name), stem_and_item(question.text)[0]
            return self.names.index(self._index.find(stem or name, text)), choice if stem else stem_and_item(
                question.text
            )[1]
        return self.names.index(self.find(name)), choice

    def _raw_batches(self, wanted: _Wanted) -> Iterator[pd.DataFrame]:
        places = [self._source_of(name)[0] for name, _ in wanted]
        pairs = zip(places, wanted, strict=True)
        texts = {
            place
            for place, (name, expected) in pairs
            if kind_of(expected) in ("category", "text") or self._codebook[name].is_tick
        }
        batches = self._source.batches([place for place in places if place < len(self._source.names)], texts)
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
            typed = self._typed(column, name, expected)
            if typed.dtype == float and _is_whole(typed.to_numpy()):
                typed = typed.astype(np.int64)
            if typed is not column:
                frame[place] = typed
        return frame.set_axis([name for name, _ in wanted], axis=1)

    def _typed(self, raw: pd.Series, name: str, expected: Expected) -> pd.Series:
        (place, choice), question = self._source_of(name), self._codebook[name]
        labels = getattr(self._source, "value_labels", {}).get(place)
        read = partial(self._interpreter.column, raw, labels=labels)
        if question.is_tick and expected != "text":
            given = read("category")
            is_unticked = given.isna() | given.astype(str).str.lower().isin(
                ["0", "no", "false", "unchecked", "not selected"]
            )
            return ticked(given, choice) if choice else (~is_unticked).astype(np.int64)
        if question.steps and kind_of(expected) == "number":
            if (
                (given := read(None)).dtype.kind in "iuf"
                and given.notna().any()
                and not self.answers.get(name)
            ):
                question.announce_numbers(name)
            return question.numbers(given, self.answers.get(name))
        if question.answers and isinstance(expected, list) and kind_of(expected) == "category":
            return question.labels(read(expected), expected)
        try:
            return read(expected)
        except InputError:
            # Nobody should have to settle how a tool writes the dates that it adds.
            if expected is None and name in self.tool_columns:
                return read("category")
            raise

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except (InputError, EOFError, gzip.BadGzipFile, zlib.error) as error:
            kind = NoRows if isinstance(error, NoRows) else InputError
            raise kind(f"{self.path.name}: {error}") from None


def _is_whole(values: np.ndarray) -> bool:
    return all(((part == np.rint(part)) & (abs(part) < 2**53)).all() for part in (values[:16], values))
