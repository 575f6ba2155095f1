"""Finds the header among the first rows of a sheet or text file, below any titles."""

import re
from collections import Counter

from ordinate.errors import InputError

_NUMBER = re.compile(r"[-+]?[\d.,]*\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)
_MOST_TITLE_ROWS = 30


def find_header(grid: list[list[str]]) -> int:
    """The fullest row above the first row of data. A title fills fewer of the table's columns."""
    rows = {
        place: {c: cell.strip() for c, cell in enumerate(row) if cell.strip()}
        for place, row in enumerate(grid)
    }
    rows = {place: cells for place, cells in rows.items() if cells}
    if len(rows) < 2:
        raise InputError("The file has no rows of data below a header.")
    body = list(rows.values())[min(len(rows) // 2, _MOST_TITLE_ROWS) :]
    filled = Counter(column for cells in body for column in cells)
    numeric = Counter(column for cells in body for column, cell in cells.items() if _NUMBER.fullmatch(cell))
    number_columns = {column for column in numeric if numeric[column] > 0.6 * filled[column]}
    used = {column for column in filled if filled[column] > 0.1 * len(body)}

    def fullness(place: int) -> int:
        # R and pandas leave the name of their index column blank.
        return len(used & {*rows[place], *([min(used)] if len(rows[place]) > 1 else [])})

    above: list[int] = []
    for place, cells in list(rows.items())[:_MOST_TITLE_ROWS]:
        in_number_columns = [_NUMBER.fullmatch(cells[column]) for column in number_columns & set(cells)]
        # A title such as "Wave, 2024" can pass for data, so a row counts as that only below a full one.
        is_below_header = any(fullness(earlier) >= 0.75 * len(used) for earlier in above)
        if in_number_columns and all(in_number_columns) and is_below_header:
            break
        above.append(place)

    def merit(place: int) -> tuple[int, int, int]:
        words = sum(not _NUMBER.fullmatch(rows[place].get(column, "")) for column in number_columns)
        gaps_above = (
            sum(earlier + 1 not in rows for earlier in above if earlier < place) if number_columns else 0
        )
        return fullness(place), words, gaps_above

    header = max(above, key=merit)
    if (
        number_columns
        and not merit(header)[1]
        and (len(number_columns) == len(used) or merit(header) == merit(max(rows)))
    ):
        raise InputError(
            f"Row {header + 1} holds numbers where names are due. Add a header row that names the columns."
        )
    return header


def column_names(cells: list[str]) -> list[str]:
    return [" ".join(cell.split()) or f"column {place}" for place, cell in enumerate(cells, 1)]
