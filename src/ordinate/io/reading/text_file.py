"""A text file, in blocks of whole rows."""

import gzip
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import chardet

from ordinate.errors import InputError

# chardet holds all that it is given, and `predict` must read a file of any size in bounded memory.
_ENCODING_BYTES = 2**24
_MOST_LINES_IN_A_VALUE = 1000
_ESCAPED_QUOTE = re.compile(r"""\\"(?![,;|\t\n"]|$)""")


class TextFile:
    def __init__(self, path: Path, encoding: str | None) -> None:
        self._open: Any = gzip.open if path.suffix.lower() == ".gz" else open
        with self._open(path, "rb") as file:
            self._path, self._encoding = path, encoding or _encoding_of(file.read(_ENCODING_BYTES))
        self._has_escapes = False

    def blocks(self, size: int, skipped_lines: int = 0) -> Iterator[str]:
        """About `size` characters at a time."""
        try:
            with self._open(self._path, "rt", encoding=self._encoding) as file:
                for _ in range(skipped_lines):
                    file.readline()
                while block := self._block(file, size):
                    yield block
        except LookupError:
            raise InputError(
                f"There is no encoding {self._encoding!r}. Try utf-8, utf-16 or windows-1252."
            ) from None
        except UnicodeError:
            raise InputError(
                f"The file is not valid {self._encoding} text throughout. Pass its own, such as encoding='windows-1252'."
            ) from None

    def _block(self, file: Any, size: int) -> str:
        parts = [self._doubling_quotes(file.read(size) + file.readline())]
        quotes = sum(part.count('"') for part in parts if '"' in part)
        while quotes % 2 and parts[-1] and len(parts) < _MOST_LINES_IN_A_VALUE:
            parts.append(self._doubling_quotes(file.readline()))
            quotes += parts[-1].count('"')
        return "".join(parts)

    def _doubling_quotes(self, text: str) -> str:
        """Some writers put a backslash before a quote within quotes, where the reader wants two quotes."""
        self._has_escapes = self._has_escapes or ('\\"' in text and bool(_ESCAPED_QUOTE.search(text)))
        return (
            re.sub(r'\\([\\"])', lambda found: found[1].replace('"', '""'), text)
            if self._has_escapes
            else text
        )


def _encoding_of(content: bytes) -> str:
    """chardet's verdict. It often mistakes one code page for another, so those are taken only as Windows-1252."""
    found = chardet.detect(content, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=_ENCODING_BYTES)
    encoding = (found["encoding"] or "utf-8").lower().replace("ascii", "utf-8")
    if encoding.startswith("utf"):
        return encoding
    if not content.decode("utf-8", "ignore").isascii() and encoding.startswith("windows-125"):
        raise InputError(
            "The file is partly UTF-8 text, and partly not. Save it again as UTF-8, or pass encoding=."
        )
    if content.decode(encoding, "replace") != content.decode("windows-1252", "replace"):
        raise InputError(
            f"The file is not UTF-8. Pass encoding='windows-1252' if it is in a language of western Europe; "
            f"it may also be {encoding}."
        )
    return "windows-1252"
