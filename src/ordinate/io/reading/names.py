"""Finds a file's column by its name or its question, in any letter case."""

from collections import defaultdict
from difflib import get_close_matches

from ordinate.data import fold
from ordinate.errors import InputError, listing
from ordinate.io.reading.questions import stem_and_item


class NameIndex:
    def __init__(self, file: str, names: list[str], labels: dict[str, str]) -> None:
        self._file, self._names, self._labels = file, names, labels
        self._by_name: dict[str, list[str]] = defaultdict(list)
        self._by_item: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for name in names:
            self._by_name[fold(name)].append(name)
            stem, item = stem_and_item(fold(labels.get(name, name)))
            self._by_item[item].append((stem, name))

    def has(self, name: str, question: str) -> bool:
        return bool(self._matches(name, question))

    def find(self, name: str, question: str = "") -> str:
        """`question` is the text that a model knows the column by."""
        if len(found := self._matches(name, question)) > 1:
            remedy = "Rename all but one." if len(set(found)) == 1 else f"Give one of {listing(found, 4)}."
            raise InputError(f"{self._file} has {len(found)} columns named {name!r}. {remedy}")
        if not found:
            close = get_close_matches(name, [*self._names, *self._labels.values()], 1)
            hint = f"Did you mean {close[0]!r}?" if close else f"It has {listing(self._names)}."
            raise InputError(f"{self._file} has no column {name!r}. {hint}")
        return found[0]

    def _matches(self, name: str, question: str) -> list[str]:
        alike = self._by_name.get(fold(name), [])
        named, asked = [own for own in alike if own == name] or alike, self._asking(question)
        # Another wave may number its questions otherwise, so the text counts for more than the name.
        if len(asked) == 1 and (not named or named[0] in self._labels):
            return asked
        return named or asked or self._asking(name)

    def _asking(self, question: str) -> list[str]:
        """One tool keeps the stem that items share, and another drops it."""
        stem, item = stem_and_item(fold(question))
        found = self._by_item.get(item, [])
        return [name for own, name in found if own == stem] or [
            name for own, name in found if not (own and stem)
        ]
