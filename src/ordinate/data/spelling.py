"""Names and labels, whatever their letter case and spacing."""

import unicodedata
from typing import Any


def fold(text: Any) -> str:
    """What is left of a name or label once letter case, stray spaces and curly apostrophes are set aside."""
    return " ".join(unicodedata.normalize("NFC", str(text)).split()).casefold().replace("\u2019", "'")
