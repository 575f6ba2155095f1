"""Finds the row of names among the first rows of a sheet or text file, below any titles."""

import re
from collections import Counter

import pandas as pd

from ordinate.errors import InputError

_NUMBER = re.compile(r"[-+]?[\d.,]*\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)
_TOTAL = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)
_MOST_TITLE_ROWS = 30


class NoRows(InputError):
    """A file with a header at most. Among many files, it is merely an empty one."""


def find_header(grid: list[list[str]]) -> int:
    """The fullest row above the first row of data. A title fills fewer of the table's columns."""
    rows = {}
    for place, row in enumerate(grid):
        if cells := {column: cell.strip() for column, cell in enumerate(row) if cell.strip()}:
            rows[place] = cells
    if len(rows) < 2:
        raise NoRows("The file has no rows of data below a header.")
    body = list(rows.values())[min(len(rows) // 2, _MOST_TITLE_ROWS) :]
    filled = Counter(column for cells in body for column in cells)
    numeric = Counter(column for cells in body for column, cell in cells.items() if _NUMBER.fullmatch(cell))
    number_columns = {column for column in numeric if numeric[column] > 0.6 * filled[column]}
    used = {column for column in filled if filled[column] > 0.1 * len(body)}

    def fullness(place: int) -> int:
        # R and pandas leave the name of their index column blank.
        return len(used & {*rows[place], *([min(used)] if len(rows[place]) > 1 else [])})

    above: list[int] = []
    full = (0.75 if number_columns else 0.5) * len(used)
    seen = Counter(cell for cells in rows.values() for cell in cells.items())
    for place, cells in list(rows.items())[:_MOST_TITLE_ROWS]:
        in_number_columns = [_NUMBER.fullmatch(cells[column]) for column in number_columns & set(cells)]
        # A title such as "Wave, 2024" can pass for data, so a row counts as that only below a full one.
        is_below_header = any(fullness(earlier) >= full for earlier in above)
        # With no numbers to go by, data is what repeats.
        repeats = not number_columns and any(seen[cell] > 1 for cell in cells.items())
        if is_below_header and (repeats or (in_number_columns and all(in_number_columns))):
            break
        above.append(place)
    else:
        if not number_columns:
            above = [next((place for place in above if fullness(place) > full), above[0])]

    def merit(place: int) -> tuple[int, int, int]:
        words = sum(not _NUMBER.fullmatch(rows[place].get(column, "")) for column in number_columns)
        gaps_above = sum(earlier + 1 not in rows for earlier in above if earlier < place)
        return fullness(place), words, gaps_above

    header = max(above, key=merit)
    names = [rows[header].get(column, "") for column in sorted(number_columns)]
    if len(names) > 1 and all(re.fullmatch(r"(19|20)\d\d", name) for name in names):
        return header
    has_no_words = number_columns and not merit(header)[1]
    if has_no_words and (len(number_columns) == len(used) or merit(header) == merit(max(rows))):
        raise InputError(
            f"Row {header + 1} holds numbers where names are due. Add a header row that names the columns."
        )
    return header


def column_names(cells: list[str]) -> list[str]:
    return [" ".join(cell.split()) or f"column {place}" for place, cell in enumerate(cells, 1)]


def refuse_totals(frame: pd.DataFrame) -> None:
    """One of a spreadsheet's last rows may add up the others, and would pass for one more observation."""
    for row, cells in zip(frame.index[-3:], frame.iloc[-3:].to_numpy(object), strict=True):
        for place, cell in enumerate(cells):
            says_total = isinstance(cell, str) and _TOTAL.fullmatch(cell.strip())
            if says_total and (frame.iloc[:, place] == cell).sum() == 1:
                raise InputError(f"Row {row:,} looks like a row of totals ({cell!r}). Delete it.")
