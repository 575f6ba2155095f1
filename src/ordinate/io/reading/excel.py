"""Spreadsheets."""

import logging
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from ordinate.data import fold
from ordinate.errors import InputError, listing, warn
from ordinate.io.reading.damage import explained
from ordinate.io.reading.delimited import filled_rows
from ordinate.io.reading.header import refuse_totals
from ordinate.io.reading.questions import read_header

_ERRORS = {
    "Div0": "#DIV/0!",
    "NA": "#N/A",
    "Name": "#NAME?",
    "Null": "#NULL!",
    "Num": "#NUM!",
    "Ref": "#REF!",
    "Value": "#VALUE!",
}
# As text, a duration is a moment counted from the spreadsheet's first day.
_DURATION = r"(1899|1900)-\d\d-\d\d \d\d:"


class Excel:
    def __init__(self, path: Path, sheet: str | None, header_rows: int | None, needed: str | None) -> None:
        import fastexcel

        logging.getLogger("fastexcel").setLevel(logging.ERROR)

        with explained("a spreadsheet", fastexcel.FastExcelError):
            book = fastexcel.read_excel(path)
            if sheet is not None and sheet not in book.sheet_names:
                raise InputError(f"There is no sheet {sheet!r}. The sheets are {listing(book.sheet_names)}.")
            load_head = partial(book.load_sheet, header_row=None, skip_rows=0, n_rows=300, dtypes="string")
            heads = {name: load_head(name) for name in ([sheet] if sheet else book.sheet_names)}
            filled = [name for name, head in heads.items() if head.width and head.visible == "visible"]
            filled = filled or list(heads)
            grids = {name: heads[name].to_pandas().fillna("").to_numpy().tolist() for name in filled}
            chosen = max(filled, key=lambda name: _merit(grids[name], needed))
            if others := [
                name
                for name in filled
                if name != chosen and _merit(grids[name], needed) == _merit(grids[chosen], needed)
            ]:
                warn(
                    f"Reading the first of the sheets {listing([chosen, *others])}. Choose another with sheet=."
                )
            self.names, self.labels, header = read_header(grids[chosen], header_rows)
            body = _body(book, chosen, header + 1)
        body.index = pd.RangeIndex(header + 2, header + 2 + len(body))
        self._body = body[filled_rows(body)]
        refuse_totals(self._body)

    def batches(self, columns: list[int], as_text: set[int]) -> Iterator[pd.DataFrame]:
        yield self._body.iloc[:, columns]


def _merit(grid: list[list[str]], needed: str | None) -> tuple[bool, bool]:
    """Whether a sheet has the column that is needed, and whether it holds a table rather than notes."""
    try:
        names, labels, _ = read_header(grid, None)
    except InputError:
        return False, False
    return fold(needed) in map(fold, names + labels), sum(sum(map(bool, row)) > 1 for row in grid) > 1


def _body(book: Any, sheet: str, skipped: int) -> pd.DataFrame:
    """Each column as numbers, durations or text. The reader's own guess would drop words such as None."""
    # Given a header row, the reader would drop the columns that only a title fills.
    load = partial(book.load_sheet, sheet, header_row=None, skip_rows=skipped)
    cells, errors = load(dtypes="string").to_arrow_with_errors()
    body, numbers = cells.to_pandas().astype("string"), load(dtypes="float").to_pandas()
    for error in errors.errors if errors else ():
        kind = re.search(r"Error\((\w+)", error.detail)
        body.iloc[error.offset_position] = _ERRORS.get(kind[1] if kind else "", "#ERROR")
    durations = None
    for name, text in body.items():
        is_number = (
            numbers[name].notna() & ~text.str.fullmatch(r"[-+]?0\d+|\d{16,}").fillna(False)
        ).to_numpy(bool)
        if (is_number | text.isna()).all():
            body[name] = numbers[name]
        elif (is_time := text.str.match(_DURATION).fillna(False).to_numpy(bool)).any():
            durations = load(dtypes="duration").to_pandas() if durations is None else durations
            days = durations[name] / pd.Timedelta(days=1)
            is_whole = (is_time | text.isna()).all()
            body[name] = durations[name] if is_whole else text.mask(is_time, days.map(_spelled))
        else:
            # Beside text, number cells come rounded, and 1.125 could pass for 1125. Spell them out in full.
            body[name] = text.mask(is_number & (numbers[name] % 1 > 0), numbers[name].map(_spelled))
    return body


def _spelled(number: float) -> str:
    return re.sub(r"(\.\d{3})$", r"\g<1>0", repr(number))
