"""Text to cells, by Arrow's CSV reader."""

import re
from collections import Counter
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import compute, csv

from ordinate.io.reading.numbers import MISSING

_NULLS = [*MISSING, "NA", "NaN"]


class Grid(NamedTuple):
    """Rows of text, padded to the widest."""

    cells: pa.Table
    widths: np.ndarray
    """How many cells each row had of its own."""

    def rows(self) -> list[list[str]]:
        rows = zip(*(column.to_pylist() for column in self.cells.columns), strict=True)
        return [list(row[:width]) for row, width in zip(rows, self.widths, strict=True)]


def parse(
    text: str, separator: str, types: list[Any], mark: str = ".", misfits: list | None = None
) -> pa.Table:
    """Raises ArrowInvalid at a cell of another type, and at a row of another width unless `misfits` collects it."""
    if '"' in text and f'{separator} "' in text:
        # Arrow takes a quote after a space for part of the value.
        text = re.sub(rf'(?:^|(?<=[{separator}])) *("[^"]*(?:""[^"]*)*")', r"\1", text, flags=re.MULTILINE)
    # Arrow's threads may let go of their input last, and abort an ending process if Python owns it.
    (copy := pa.BufferOutputStream()).write(text.encode())
    content, names = copy.getvalue(), {str(place): kind for place, kind in enumerate(types)}
    reading = csv.ReadOptions(column_names=list(names))
    parsing = csv.ParseOptions(delimiter=separator, ignore_empty_lines=False, newlines_in_values='"' in text)
    if misfits is not None:
        # Rows know their numbers only on one thread.
        reading.use_threads, reading.block_size = False, len(content) + 1
        parsing.invalid_row_handler = lambda row: misfits.append(row) or "skip"  # type: ignore[func-returns-value]
    return csv.read_csv(
        content,
        reading,
        parsing,
        csv.ConvertOptions(column_types=names, decimal_point=mark, null_values=_NULLS),
    )


def parse_ragged(text: str, separator: str, width: int, most_rows: int | None = None) -> Grid:
    """Rows of any width. It is quickest if most have this `width`."""
    misfits: list[Any] = []
    parts = [parse(text, separator, [pa.string()] * width, misfits=misfits)]
    widths = np.full(len(parts[0]) + len(misfits), width)
    widths[[row.number - 1 for row in misfits]] = [row.actual_columns for row in misfits]
    places = [np.flatnonzero(widths == width)]
    by_width: dict[int, list[Any]] = {}
    for row in misfits:
        if most_rows is None or row.number <= most_rows:
            by_width.setdefault(row.actual_columns, []).append(row)
    for own, rows in by_width.items():
        parts.append(parse("\n".join(row.text for row in rows), separator, [pa.string()] * own, misfits=[]))
        places.append(np.array([row.number - 1 for row in rows]))
    cells = pa.concat_tables(parts, promote_options="default").take(
        np.concatenate(places).argsort()[:most_rows]
    )
    return Grid(
        pa.table([column.fill_null("") for column in cells.columns], cells.column_names), widths[:most_rows]
    )


def as_numbers(column: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    """A column of text as `parse` would give it, or unchanged if some cell is no number."""
    given = compute.if_else(compute.is_in(column, pa.array(_NULLS)), None, column)
    if mark == ",":
        given = compute.replace_substring(compute.replace_substring(given, ".", "?"), ",", ".")
    with suppress(pa.ArrowInvalid):
        return given.cast(pa.float64())
    return column


def separator_and_rows(head: str, most_rows: int) -> tuple[str, list[list[str]]]:
    """The one that gives the most rows one width. A comma comes last, as decimals and sentences hold it too."""
    separators = [*(each for each in "\t;|" if each in head), ","]
    # R's write.table parts its quoted names by spaces.
    separators = [" "] if re.match(r'"[^"\n]*"( "[^"\n]*")+\n', head) else separators
    widths = {each: head.rstrip().rpartition("\n")[2].count(each) + 1 for each in separators}
    grids = {each: parse_ragged(head, each, widths[each], most_rows).rows() for each in separators}
    merits = {each: _merit(rows) for each, rows in grids.items()}
    best = max(merits, key=merits.__getitem__)
    best = best if merits[best][0] else separators[-1]
    return best, grids[best]


def _merit(rows: list[list[str]]) -> tuple[int, bool]:
    widths = [len(row) for row in rows if "".join(row).strip()]
    width, count = max(Counter(widths).items(), key=lambda item: (item[0] > 1, item[1]), default=(1, 0))
    split = sum(each > 1 for each in widths) / max(len(widths), 1)
    return round(10 * (split + count / len(widths))) if split > 0.5 else 0, width > 1 and widths[0] == width
