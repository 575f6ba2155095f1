"""The one rule for a column that names rows and does not describe them."""

import re

import pandas as pd

from ordinate.errors import InputError

# Where the rows are not yet counted, as on partitions, this many values settle it.
_MOST_CATEGORIES = 100_000
_USUAL_NAMES = re.compile(r"column 1|unnamed: 0|(.*[ _.])?id|index|row", re.IGNORECASE)


def refuse_identifier(name: str, distinct: int, rows: int = 2 * _MOST_CATEGORIES, remedy: str = "") -> None:
    """For a column of categories. A small table may have nearly as many values as rows."""
    if distinct > max(10, rows * (0.5 if distinct > 30 else 0.95)):
        raise InputError(
            f"The column {name!r} has {distinct:,} different values, like an identifier, free text or numbers "
            f"stored as text. Leave it out{remedy}, or convert it."
        )


def is_row_number(column: pd.Series) -> bool:
    """Numbers that never repeat may be a measurement, so the name must suggest it too."""
    return bool(_USUAL_NAMES.fullmatch(str(column.name))) and column.is_unique
