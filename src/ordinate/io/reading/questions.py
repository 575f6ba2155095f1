"""Headers of several rows, in which survey tools give each column a name and a question."""

import re
from itertools import pairwise, zip_longest
from typing import NamedTuple

from ordinate.data import fold
from ordinate.errors import InputError
from ordinate.io.reading.header import column_names, find_header
from ordinate.io.reading.non_answers import may_be_non_answer
from ordinate.io.reading.numbers import MISSING

Grid = list[list[str]]
_NO_ITEM = ("response", "open-ended response")
_ITEM = re.compile(r"(?s)(.+?) \[(.+)\]|(.+) - (.+)")
_WORD = re.compile(r"[^\W\d]")


class Header(NamedTuple):
    names: list[str]
    labels: list[str]
    """Each column's question, or "" where the name is all there is."""
    last_row: int


def read_header(grid: Grid, rows: int | None) -> Header:
    """Of `rows` header rows, the first has the names and the second the questions."""
    if rows is not None and rows < 1:
        raise InputError(f"header_rows= must be 1 or more; got {rows}.")
    grid = [[" ".join(cell.split()) for cell in row] for row in grid]
    if rows != 1 and (first := _above_items(grid)) is not None:
        names = column_names(_with_items(grid[first], grid[first + 1]))
        return Header(names, [""] * len(names), first + (rows or 2) - 1)
    first = found = find_header(grid)
    while rows and first > max(found - rows + 1, 0) and sum(map(bool, grid[first - 1])) > 2:
        first -= 1
    names, below = column_names(grid[first]), grid[first + 1 :]
    if rows is None:
        marked = [
            place
            for place, row in enumerate(below[:2])
            if any('{"ImportId"' in c or "{'ImportId'" in c for c in row)
        ]
        rows = marked[0] + 2 if marked else 1 + (bool(below) and _holds_no_answers(below[0], below[1:]))
    if rows > len(below):
        raise InputError("The file has no rows of data below a header.")
    has_labels = rows > 1 and "ImportId" not in "".join(below[0])
    return Header(names, _labels(names, below[0] if has_labels else []), first + rows - 1)


def stem_and_item(question: str) -> tuple[str, str]:
    """ "Rate these. [Price]" and "Rate these. - Price" have both. Other questions are an item with no stem."""
    found = _ITEM.fullmatch(question)
    return (found[1] or found[3], found[2] or found[4]) if found else ("", question)


def _labels(names: list[str], cells: list[str]) -> list[str]:
    cells = [cell.replace(" - Selected Choice", "") for cell in [*cells, *[""] * len(names)][: len(names)]]
    # Short words under names that are no mere numbering are units.
    if not any(len(cell.split()) > 2 or "?" in cell for cell in cells) and not any(
        re.match(r"[QV]\d", name) for name in names
    ):
        cells = [cell and f"{name} ({cell})" for name, cell in zip(names, cells, strict=True)]
    return ["" if cell == name else cell for name, cell in zip(names, cells, strict=True)]


def _above_items(grid: Grid) -> int | None:
    """The row of questions, if the next one holds their items, as SurveyMonkey writes them."""
    for place, (upper, lower) in enumerate(pairwise(grid[:30])):
        if sum(map(bool, upper)) < 3:
            continue
        pairs = list(zip_longest(upper, lower, fillvalue=""))
        bare = sum(bool(above and not below) for above, below in pairs)
        carried = any(below and not above and any(upper[:at]) for at, (above, below) in enumerate(pairs))
        marks = [at for at, cell in enumerate(lower) if fold(cell) in _NO_ITEM]
        is_marked = any(all(row[at : at + 1] != [lower[at]] for row in grid[place + 2 :]) for at in marks)
        are_words = all(_WORD.search(cell) for cell in lower if cell)
        return (
            place
            if (is_marked and (bare or len(marks) > 1)) or (carried and bare > 1 and are_words)
            else None
        )
    return None


def _with_items(questions: list[str], items: list[str]) -> list[str]:
    names, stem = [], ""
    for question, item in zip_longest(questions, items, fillvalue=""):
        stem = question or stem
        names.append(f"{stem} [{item}]" if item and fold(item) not in _NO_ITEM else question)
    return names


def _holds_no_answers(row: list[str], below: Grid) -> bool:
    """Whether, in every column of numbers or of a few categories, this row has words that no other has."""
    numbers = categories = 0
    for place, cell in enumerate(row):
        others = [own[place] for own in below if place < len(own) and own[place]]
        is_numeric = sum(other[0] in "-.0123456789" for other in others) > 0.6 * len(others)
        if not cell or not others or not (is_numeric or len(set(others)) <= len(others) / 4):
            continue
        is_answer = cell in others or fold(cell) in MISSING or may_be_non_answer(cell)
        if is_answer or not _WORD.search(cell) or (cell[0].isdigit() and len(cell.split()) < 5):
            return False
        numbers, categories = numbers + is_numeric, categories + (not is_numeric and len(cell.split()) > 2)
    return numbers + categories > 1 and (numbers > 0 or len(below) >= 20)
