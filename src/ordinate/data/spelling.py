"""Names and labels, whatever their letter case and spacing."""

import re
import unicodedata
from typing import Any

_NUMBER_FIRST = re.compile(r"[(\[]?([-+]?\d{1,3})(?:[)\]]? ?[-\u2013\u2014=:.)\]] ?| \(?)([^\W\d].*)")
_NUMBER_LAST = re.compile(r"([^\W\d].*?)(?: [-=] | \(| ?(?<![\w-]))([-+]?\d{1,3})\)?")


def fold(text: Any) -> str:
    """What is left of a name or label once letter case, stray spaces and curly apostrophes are set aside."""
    return " ".join(unicodedata.normalize("NFC", str(text)).split()).casefold().replace("\u2019", "'")


def number_and_words(label: str) -> tuple[int, str] | None:
    """The two parts of a label such as "1 - Never", "5=Best" or "Agree (4)"."""
    if found := _NUMBER_FIRST.fullmatch(label):
        return int(found[1]), found[2].removesuffix(")") if "(" not in found[2] else found[2]
    return (int(found[2]), found[1]) if (found := _NUMBER_LAST.fullmatch(label)) else None


def without_number(label: str) -> str:
    return found[1] if (found := number_and_words(label)) else label
