"""Numbers as people write them: with a decimal point or comma, grouped digits, a currency or a percent sign."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "<na>", "#null!"]
"""In lower case. "None" is not here: it is a level of pain, or of anything."""

_GROUPS = {".": "[, ']", ",": "[. ']"}
_PATTERNS = {
    mark: rf"[-+]?((\d+|[1-9]\d{{0,2}}({groups}\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?"
    for mark, groups in _GROUPS.items()
}
_PLAIN = {
    mark: re.compile(rf"[-+]?(\d{{1,15}}([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?") for mark in _GROUPS
}
_TRUTHS = {"true": "1", "false": "0"}


def decimal_evidence(cells: Iterable[str]) -> str | None:
    """The decimal mark that more of these cells can only be read with."""
    point, comma = (re.compile(_PATTERNS[mark], re.IGNORECASE).fullmatch for mark in ".,")
    votes = sum(bool(point(cell)) - bool(comma(cell)) for cell in cells)
    return None if not votes else "." if votes > 0 else ","


def is_plain(cells: list[str], mark: str | None) -> bool:
    """Whether a CSV parser can be left to read these cells as numbers."""
    given = [cell for cell in cells if cell.lower() not in MISSING]
    return mark is not None and bool(given) and all(map(_PLAIN[mark].fullmatch, given))


def readings(text: pd.Series) -> dict[str, np.ndarray]:
    """The texts as numbers under each decimal mark, with NaN where they are not numbers under it."""
    text = text.str.lower().replace(_TRUTHS).str.replace("\u2212", "-").str.replace("\u2019", "'")
    divisor = np.where(text.str.endswith("%").to_numpy(bool), 100, 1)
    text = text.str.replace(r"^([-+]?)[$€£¥] ?| ?[$€£¥%]$", r"\1", regex=True)
    found, is_infinite = {}, text.str.fullmatch(r"[-+]?inf(inity)?").to_numpy(bool)
    for mark, pattern in _PATTERNS.items():
        valid = text.str.fullmatch(pattern).to_numpy(bool)
        found[mark] = np.full(len(text), np.nan)
        ungrouped = text[valid].str.replace(_GROUPS[mark], "", regex=True)
        found[mark][valid] = ungrouped.str.replace(",", ".").to_numpy(float)
        found[mark] /= divisor
        found[mark][is_infinite] = text[is_infinite].to_numpy(float)
    return found
