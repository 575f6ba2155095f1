"""Decides what a column of text holds: numbers, dates or categories."""

from __future__ import annotations

import unicodedata
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ordinate.data import column_kind, dates
from ordinate.errors import InputError
from ordinate.io.reading import numbers

Expected = str | list[Any] | None
"""None to infer; "number", "date" or "category"; "text" to leave as written; or the known categories."""

# A column with this share of numbers or dates is one of those, and the rest are mistakes.
_MOSTLY = 0.75
_SPACES = "[\\s\u00a0\u202f\u2009\u200b\ufeff]+"


def are_numbers(labels: list[Any]) -> bool:
    return all(isinstance(label, int | float) for label in labels)


def fold(text: Any) -> str:
    """What is left of a name or label once letter case and stray spaces are set aside."""
    return " ".join(unicodedata.normalize("NFC", str(text)).split()).casefold()


@dataclass
class Interpreter:
    """Remembers what a file has shown of its conventions, for the columns and batches that do not show them."""

    decimal: str | None
    date_order: str | None
    prefers_point: bool
    """Whether 1.234 may be taken for a decimal with no other evidence."""
    is_decimal_given: bool

    def column(self, raw: pd.Series, expected: Expected) -> pd.Series:
        if isinstance(expected, list) and are_numbers(expected):
            expected = "number"
        is_typed = raw.dtype.kind in "biufMm" and expected in (None, "number", "date")
        if expected == "text" or is_typed or (expected is None and getattr(raw.dtype, "ordered", False)):
            return raw
        column_kind(raw)  # Refuses nested values.
        codes, found = pd.factorize(raw)
        found = (
            [int(v) if isinstance(v, float) and v.is_integer() else v for v in found]
            if raw.dtype.kind == "f"
            else found
        )
        text = pd.Series(found).astype("string[pyarrow]").str.replace(_SPACES, " ", regex=True).str.strip()
        counts = np.bincount(codes[codes >= 0], minlength=len(text))
        is_given = ~text.str.lower().isin(numbers.MISSING).to_numpy()
        cells = _Cells(raw, codes, text, counts, is_given)
        if (
            expected in (None, "number")
            and (values := self._numbers(cells, expected is not None)) is not None
        ):
            return cells.spread(values)
        if expected in (None, "date") and (values := self._dates(cells, expected is not None)) is not None:
            return cells.spread(values)
        return cells.spread(_categories(cells, expected if isinstance(expected, list) else []))

    def _numbers(self, cells: _Cells, required: bool) -> Any:
        is_given = cells.is_given & (cells.text != ".").to_numpy(bool)
        found = numbers.readings(cells.text)
        readable = ~np.isnan(found["."]) | ~np.isnan(found[","])
        # Sixteen digits or more make an identifier, which a float would round into its neighbours.
        if not required and (
            not cells.are_mostly(readable, is_given) or cells.text.str.fullmatch(r"\d{16,}").all()
        ):
            return None
        if self.is_decimal_given:
            found = {mark: values for mark, values in found.items() if mark == self.decimal}
        mark = cells.choose(found, is_given, self.decimal, "a number")
        if mark is None:
            mark = "." if self.prefers_point and not cells.text.str.contains(",").any() else None
        if mark is None:
            raise cells.ambiguity(
                found, "may have a decimal mark or grouped thousands", "decimal='.' or decimal=','"
            )
        return found[mark]

    def _dates(self, cells: _Cells, required: bool) -> Any:
        if not required and not cells.are_mostly(
            dates.looks_like_date(cells.text).to_numpy(), cells.is_given
        ):
            return None
        found = {order: values.to_numpy() for order, values in dates.readings(cells.text).items()}
        order = cells.choose(found, cells.is_given, self.date_order, "a date")
        if order is None:
            raise cells.ambiguity(found, "may have the day or the month first", "dates='dmy' or dates='mdy'")
        if not np.array_equal(found["dmy"], found["mdy"], equal_nan=True):
            self.date_order = order
        return found[order]


@dataclass(frozen=True)
class _Cells:
    """A column as its distinct texts."""

    raw: pd.Series
    codes: np.ndarray
    text: pd.Series
    counts: np.ndarray
    is_given: np.ndarray

    def spread(self, values: Any) -> pd.Series:
        return pd.Series(
            pd.api.extensions.take(values, self.codes, allow_fill=True), self.raw.index, name=self.raw.name
        )

    def are_mostly(self, readable: np.ndarray, is_given: np.ndarray) -> bool:
        return bool(self.counts[readable & is_given].sum() >= _MOSTLY * self.counts[is_given].sum())

    def choose(
        self, found: dict[str, np.ndarray], is_given: np.ndarray, preferred: str | None, what: str
    ) -> str | None:
        """The convention that reads every cell, or None if two do and disagree."""
        failures = {key: pd.isna(values) & is_given for key, values in found.items()}
        fitting = [key for key, failed in failures.items() if not failed.any()]
        if not fitting:
            failed = min(failures.values(), key=lambda failed: self.counts[failed].sum())
            more = self.counts[failed].sum() - 1
            raise InputError(
                f"{self._place(failed)}, which is not {what} like the others{f' (nor are {more:,} more)' * bool(more)}. "
                f"Correct or empty that cell; if the column holds categories, pass categorical=[{self.raw.name!r}]."
            )
        if len(fitting) == 1 or np.array_equal(found[fitting[0]], found[fitting[1]], equal_nan=True):
            return fitting[0]
        return preferred

    def ambiguity(self, found: dict[str, np.ndarray], reason: str, remedy: str) -> InputError:
        first, second = found.values()
        return InputError(
            f"{self._place((first != second) & ~pd.isna(first))}, which {reason}. Pass {remedy}."
        )

    def _place(self, chosen: np.ndarray) -> str:
        position = np.append(chosen, False)[self.codes].argmax()
        return f"Row {self.raw.index[position]:,} of the column {self.raw.name!r} holds {self.text[self.codes[position]]!r}"


def _categories(cells: _Cells, known: list[Any]) -> pd.Categorical:
    """Spellings that differ only in case or spaces become one: the known category, else the commonest."""
    spellings: dict[str, Any] = {}
    for label in [
        *known,
        *cells.text[cells.is_given].iloc[np.argsort(-cells.counts[cells.is_given], kind="stable")],
    ]:
        spellings.setdefault(fold(label), label)
    exact = {label: label for label in known}
    labels = [exact.get(text, spellings.get(fold(text))) for text in cells.text]
    return pd.Categorical(
        labels, sorted({label for label in labels if label is not None}, key=lambda v: (fold(v), str(v)))
    )
