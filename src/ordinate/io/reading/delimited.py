"""CSV and its relatives, a block at a time."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from ordinate.errors import InputError
from ordinate.io.reading.header import column_names, refuse_totals
from ordinate.io.reading.numbers import decimal_evidence, is_plain
from ordinate.io.reading.parsing import as_numbers, parse, parse_ragged, separator_and_rows
from ordinate.io.reading.questions import read_header
from ordinate.io.reading.text_file import TextFile
from ordinate.io.reading.ticks import lists_numbers

_BLOCK_CHARACTERS, _SAMPLE_CHARACTERS, _SAMPLE_ROWS = 2**24, 2**18, 300
_TEXT = {pa.string(): pd.StringDtype("pyarrow")}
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
        self._separator, grid = separator_and_rows(head, _SAMPLE_ROWS)
        # Among commas, a further cell may be half of a decimal, unless the rows begin with quoted names.
        if (self._separator != "," or head.partition("\n")[2].startswith('"')) and _starts_with_row_names(
            grid
        ):
            grid[0].insert(0, "")
        cells, labels, self._header = read_header(grid, header_rows)
        self._header_lines = sum(1 + "".join(row).count("\n") for row in grid[: self._header + 1])
        body = [row for row in grid[self._header + 1 :] if any(row)]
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
                frame, is_filled = self._parse_leniently(block, first_row, plain, mark or ".")
            frame.index = pd.RangeIndex(first_row, first_row := first_row + len(frame))
            frame = frame if is_filled.all() else frame[is_filled]
            refuse_totals(frame)
            yield frame.iloc[:, columns]

    def _parse_quickly(self, block: str, plain: set[int], mark: str) -> pd.DataFrame:
        types = [pa.float64() if c in plain else pa.string() for c in range(len(self.names))]
        table = parse(block, self._separator, types, mark)
        if '"' in block and block.count('"') % 2 and table.num_rows < block.count("\n"):
            raise pa.ArrowInvalid("an unclosed quote")
        return table.to_pandas(types_mapper=_TEXT.get)

    def _parse_leniently(
        self, block: str, first_row: int, plain: set[int], mark: str
    ) -> tuple[pd.DataFrame, np.ndarray]:
        """The rows, and which hold anything. Pads short rows, and names the row where one is too long."""
        width = len(self.names)
        grid = parse_ragged(block, self._separator, width)
        frame = grid.cells.to_pandas(types_mapper=_TEXT.get)
        if block.count('"') % 2:
            runs_on = np.zeros(len(frame), bool)
            for _, column in frame.items():
                runs_on |= (
                    column.str.contains("\n") & column.str.contains(self._separator, regex=False)
                ).to_numpy(bool)
            if runs_on.any():
                raise InputError(
                    f"Row {first_row + runs_on.argmax():,} cannot be read, as a value runs on over several rows. "
                    "Look there for an unclosed quote."
                )
        if len(long := np.flatnonzero(filled_rows(frame.iloc[:, width:]))):
            raise InputError(
                f"Row {first_row + long[0]:,} has {grid.widths[long[0]]} cells, but the header has {width}. "
                f"Put quotes around any value that holds {self._separator!r}."
            )
        columns = [
            as_numbers(each, mark) if c in plain else each
            for c, each in enumerate(grid.cells.columns[:width])
        ]
        typed = pa.table(columns, grid.cells.column_names[:width])
        return typed.to_pandas(types_mapper=_TEXT.get), filled_rows(frame)


def _starts_with_row_names(grid: list[list[str]]) -> bool:
    """R writes a name before each row, and nothing above those. A row that merely ends in a separator is as long."""
    body = [row for row in grid[1:] if any(row)]
    if not all(grid[0]) or {len(row) for row in body} != {len(grid[0]) + 1}:
        return False
    # Below a title that is as much shorter comes a header, which has no number and nothing that recurs.
    is_data = any(
        cells[0] and (is_plain([cells[0]], ".") or cells[0] in cells[1:]) for cells in zip(*body, strict=True)
    )
    return is_data and len({row[0] for row in body}) == len(body) and any(row[-1].strip() for row in body)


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
