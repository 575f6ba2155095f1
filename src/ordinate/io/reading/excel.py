"""Spreadsheets."""

import logging
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from ordinate.errors import InputError, listing, warn
from ordinate.io.reading.damage import explained
from ordinate.io.reading.delimited import filled_rows
from ordinate.io.reading.header import column_names, find_header, refuse_totals


class Excel:
    def __init__(self, path: Path, sheet: str | None) -> None:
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
