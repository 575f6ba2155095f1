"""Recognises identifier columns, which name the rows and would only let a model memorise them."""

import re

import numpy as np
import pandas as pd

from ordinate.errors import InputError

# Where the rows are not yet counted, as on partitions, more distinct values than this make an identifier.
_MOST_CATEGORIES = 100_000
_FEWEST_TEXTS = 20
# The second kind is for scripts that leave no spaces, at two characters to a word.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]{1,2}|[^\s\d\W]\S*")
_USUAL_NAMES = re.compile(
    r"(?i:column 1|unnamed: 0|(.*[ _.])?id|index|row|rownames|respondent)|.*[a-z](Id|ID)"
)


def refuse_identifier(name: str, distinct: int, rows: int = 2 * _MOST_CATEGORIES, remedy: str = "") -> None:
    if _are_too_many(distinct, rows):
        raise InputError(
            f"The column {name!r} has {distinct:,} different values, like an identifier, free text or numbers "
            f"stored as text. Leave it out{remedy}, or convert it."
        )


def is_identifier(column: pd.Series) -> bool:
    """Labels that are mostly distinct. Numbers may be a measurement, so their name must suggest it too."""
    is_named = bool(_USUAL_NAMES.fullmatch(str(column.name)))
    if column.dtype.kind in "iuf":
        is_index = str(column.name).lower() in ("index", "column 1")
        return is_named and (column.is_unique or (not is_index and column.nunique() >= _FEWEST_TEXTS))
    if column.dtype.kind != "O" or not _are_too_many(column.nunique(), column.count()):
        return False
    # Numbers with many a word among them are to be corrected, not dropped.
    some = column.dropna().iloc[:1000].astype(str)
    return is_named or not 0.3 < some.str.fullmatch(r"-?[1-9][\d.,]{0,9}|0[.,]\d+").mean() < 0.75


def _are_too_many(distinct: int, rows: int) -> bool:
    """A small table may fairly have nearly as many categories as rows."""
    return distinct > max(10, rows * (0.5 if distinct > 30 else 0.95))


def is_free_text(column: pd.Series) -> bool:
    """Sentences, or phrases too varied to be categories."""
    if column.dtype.kind not in "OU" or getattr(column.dtype, "ordered", False):
        return False
    texts = pd.unique(column.dropna())
    some = list(texts[:: len(texts) // 500 + 1])
    if len(texts) < _FEWEST_TEXTS or not all(isinstance(text, str) for text in some):
        return False
    words = np.mean([len(_WORD.findall(text)) for text in some])
    return bool(words >= 6 or (words >= 2 and len(texts) > 0.15 * column.count()))
