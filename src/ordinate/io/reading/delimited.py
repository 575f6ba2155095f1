"""CSV and its relatives, a block at a time."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from ordinate.errors import InputError
from ordinate.io.reading.header import column_names, refuse_totals
from ordinate.io.reading.numbers import MISSING, decimal_evidence, is_plain
from ordinate.io.reading.questions import read_header
from ordinate.io.reading.text_file import TextFile
from ordinate.io.reading.ticks import lists_numbers

_BLOCK_CHARACTERS, _SAMPLE_CHARACTERS, _SAMPLE_ROWS = 2**24, 2**18, 300
_NULLS = [*MISSING, "NA", "NaN"]
_BLANK_ROW = re.compile(r'^[,;|\t "]*\n', re.MULTILINE)


class Delimited:
    """Attributes: `names`, `labels`, and `decimal`, the decimal mark as far as the first rows show it."""

    def __init__(
        self, path: Path, encoding: str | None, decimal: str | None, header_rows: int | None
    ) -> None:
        self._file = TextFile(path, encoding)
        head = next(self._file.blocks(_SAMPLE_CHARACTERS), "").removeprefix("\ufeff")
        if "\0" in head or not head.strip():
            raise InputError(
                "The file is empty, or is not a table of text. If it is one, pass its encoding=."
            )
        self._separator = _separator_of(head)
        reader = _rows(head, self._separator)
        grid = []
        lines = []
        try:
            for row in islice(reader, _SAMPLE_ROWS):
                grid.append(row)
                lines.append(reader.line_num)
        except csv.Error as error:
            raise _unreadable(len(grid) + 1, error) from None
        cells, labels, self._header = read_header(grid, header_rows)
        self._header_lines, body = lines[self._header], grid[self._header + 1 :]
        if len({len(row) for row in body if any(row)}) == 1 and len(max(body, key=len)) == len(cells) + 1:
            # Rows may end in a separator; or, as R writes them, start with a name that the header lacks.
            are_distinct = len({row[0] for row in body if row}) == sum(map(any, body))
            if are_distinct and self._separator != "," and any(row[-1].strip() for row in body if row):
                cells, labels = ["", *cells], ["", *labels]
        self.names, self.labels = column_names(cells), labels
        self._sample = [[row[c].strip() for row in body if c < len(row)] for c in range(len(cells))]
        self.decimal = decimal or decimal_evidence(
            cell
            for column in self._sample
            if not (any("," in cell for cell in column) and lists_numbers(filter(None, column)))
            for cell in column
        )
        self.is_semicolon_file = self._separator == ";"

    def batches(self, columns: list[int], as_text: set[int]) -> Iterator[pd.DataFrame]:
        """Indexed by row number. Plain numbers come parsed, and everything else as text."""
        mark = self.decimal or (None if self.is_semicolon_file else ".")
        plain = {c for c in range(len(self.names)) if c not in as_text and is_plain(self._sample[c], mark)}
        first_row = self._header + 2
        for block in self._file.blocks(_BLOCK_CHARACTERS, self._header_lines):
            try:
                frame = self._parse_quickly(block, plain, mark or ".")
                is_filled = filled_rows(frame)
                # A row of nothing but NA is a row, but parsed numbers no longer show it.
                if not is_filled.all() and len(_BLANK_ROW.findall(block)) < (~is_filled).sum():
                    raise pa.ArrowInvalid("a row of missing values")
            except pa.ArrowInvalid:
                is_filled = filled_rows(frame := self._parse_leniently(block, first_row))
            frame.index = pd.RangeIndex(first_row, first_row := first_row + len(frame))
            frame = frame if is_filled.all() else frame[is_filled]
            refuse_totals(frame)
            yield frame.iloc[:, columns]

    def _parse_quickly(self, block: str, plain: set[int], mark: str) -> pd.DataFrame:
        if f'{self._separator} "' in block[:_SAMPLE_CHARACTERS]:
            raise pa.ArrowInvalid("a space before a quote")
        types = {str(c): pa.float64() if c in plain else pa.string() for c in range(len(self.names))}
        has_quotes = '"' in block
        # Arrow's threads may let go of their input last, and abort an ending process if Python owns it.
        (copy := pa.BufferOutputStream()).write(block.encode())
        table = arrow_csv.read_csv(
            copy.getvalue(),
            arrow_csv.ReadOptions(column_names=list(types)),
            arrow_csv.ParseOptions(
                delimiter=self._separator, ignore_empty_lines=False, newlines_in_values=has_quotes
            ),
            arrow_csv.ConvertOptions(column_types=types, decimal_point=mark, null_values=_NULLS),
        )
        if has_quotes and block.count('"') % 2 and table.num_rows < block.count("\n"):
            raise pa.ArrowInvalid("an unclosed quote")
        return table.to_pandas(types_mapper={pa.string(): pd.StringDtype("pyarrow")}.get)

    def _parse_leniently(self, block: str, first_row: int) -> pd.DataFrame:
        """Pads short rows, and names the row where one is too long."""
        width = len(self.names)
        rows: list[list[str]] = []
        try:
            for row in _rows(block, self._separator):
                if any(cell.strip() for cell in row[width:]):
                    raise InputError(
                        f"Row {first_row + len(rows):,} has {len(row)} cells, but the header has {width}. "
                        f"Put quotes around any value that holds {self._separator!r}."
                    )
                rows.append(row[:width] + [""] * (width - len(row)))
            runs_on = ("\n" in cell and self._separator in cell for row in rows for cell in row)
            if block.count('"') % 2 and any(runs_on):
                rows = rows[: next(i for i, row in enumerate(rows) if any("\n" in cell for cell in row))]
                raise csv.Error("a value runs on over several rows")
        except csv.Error as error:
            raise _unreadable(first_row + len(rows), error) from None
        return pd.DataFrame(rows, columns=[str(c) for c in range(width)], dtype=pd.StringDtype("pyarrow"))


def _unreadable(row: int, error: csv.Error) -> InputError:
    return InputError(f"Row {row:,} cannot be read ({error}). Look there for an unclosed quote.")


def filled_rows(frame: pd.DataFrame) -> np.ndarray:
    filled = np.zeros(len(frame), bool)
    for _, column in frame.items():
        if isinstance(column.dtype, pd.StringDtype):
            filled |= (column.str.strip().str.len().fillna(0) > 0).to_numpy(bool)
        else:
            filled |= column.notna().to_numpy()
        if filled.all():
            break
    return filled


def _separator_of(head: str) -> str:
    """The one that gives the most rows one width. A comma comes last, as decimals and sentences hold it too."""

    def merit(separator: str) -> tuple[int, bool]:
        widths: list[int] = []
        with suppress(csv.Error):
            rows = (row for row in _rows(head, separator) if "".join(row).strip())
            widths.extend(map(len, islice(rows, _SAMPLE_ROWS)))
        width, count = max(Counter(widths).items(), key=lambda item: (item[0] > 1, item[1]), default=(1, 0))
        split = sum(each > 1 for each in widths) / max(len(widths), 1)
        return (
            round(10 * (split + count / len(widths))) if split > 0.5 else 0,
            width > 1 and widths[0] == width,
        )

    best = max("\t;|,", key=merit)
    return best if merit(best)[0] else ","


def _rows(text: str, separator: str) -> Any:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
