"""Recognises identifier columns, which name the rows and would only let a model memorise them."""

import re

import pandas as pd

from ordinate.errors import InputError

# Where the rows are not yet counted, as on partitions, more distinct values than this make an identifier.
_MOST_CATEGORIES = 100_000
_USUAL_NAMES = re.compile(r"column 1|unnamed: 0|(.*[ _.])?id|index|row", re.IGNORECASE)


def refuse_identifier(name: str, distinct: int, rows: int = 2 * _MOST_CATEGORIES, remedy: str = "") -> None:
    """Refuses a column with too many categories. A small table may fairly have nearly as many as rows."""
    if distinct > max(10, rows * (0.5 if distinct > 30 else 0.95)):
        raise InputError(
            f"The column {name!r} has {distinct:,} different values, like an identifier, free text or numbers "
            f"stored as text. Leave it out{remedy}, or convert it."
        )


def is_row_number(column: pd.Series) -> bool:
    """Numbers that never repeat may be a measurement, so the name must suggest it too."""
    return bool(_USUAL_NAMES.fullmatch(str(column.name))) and column.is_unique
