"""Decides what a column of text holds: numbers, dates or categories."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ordinate.data import column_kind, dates, fold
from ordinate.errors import InputError
from ordinate.io.reading import numbers

Expected = str | list[Any] | None
"""None to infer; "number", "date" or "category"; "text" to leave as written; or the known categories."""

# A column with this share of numbers or dates is one of those, and the rest are mistakes.
_MOSTLY = 0.75
_SPACES = "[\\s\u00a0\u202f\u2009\u200b\ufeff]+"


def kind_of(expected: Expected) -> str | None:
    """Known categories are read as numbers if they all are numbers."""
    if not isinstance(expected, list):
        return expected
    return "number" if all(isinstance(label, int | float) for label in expected) else "category"


@dataclass
class Interpreter:
    """Remembers what a file has shown of its conventions, for the columns and batches that do not show them."""

    decimal: str | None
    date_order: str | None
    is_decimal_given: bool
    prefers_point: bool = True
    """Whether 1.234 may be taken for a decimal with no other evidence."""

    def column(self, raw: pd.Series, expected: Expected) -> pd.Series:
        kind = kind_of(expected)
        is_typed = raw.dtype.kind in "biufMm" and kind in (None, "number", "date")
        if kind == "text" or is_typed or (kind is None and getattr(raw.dtype, "ordered", False)):
            return raw
        column_kind(raw)  # Refuses nested values.
        codes, found = pd.factorize(raw)
        if raw.dtype.kind == "f":
            found = [int(v) if isinstance(v, float) and v.is_integer() else v for v in found]
        text = pd.Series(found).astype("string[pyarrow]").str.replace(_SPACES, " ", regex=True).str.strip()
        counts = np.bincount(codes[codes >= 0], minlength=len(text))
        is_given = ~text.str.lower().isin(numbers.MISSING).to_numpy()
        cells = _Cells(raw, codes, text, counts, is_given)
        for candidate, parse in (("number", self._numbers), ("date", self._dates)):
            if kind in (None, candidate) and (values := parse(cells, kind is not None)) is not None:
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
        if mark is None and (not self.prefers_point or cells.text.str.contains(",").any()):
            remedy = "decimal='.' or decimal=','"
            raise cells.ambiguity(found, "may have a decimal mark or grouped thousands", remedy)
        return found[mark or "."]

    def _dates(self, cells: _Cells, required: bool) -> Any:
        if not (required or cells.are_mostly(dates.looks_like_date(cells.text).to_numpy(), cells.is_given)):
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
        by_row = pd.api.extensions.take(values, self.codes, allow_fill=True)
        return pd.Series(by_row, self.raw.index, name=self.raw.name)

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
        place = self._place((first != second) & ~pd.isna(first))
        return InputError(f"{place}, which {reason}. Pass {remedy}.")

    def _place(self, chosen: np.ndarray) -> str:
        position = np.append(chosen, False)[self.codes].argmax()
        return f"Row {self.raw.index[position]:,} of the column {self.raw.name!r} holds {self.text[self.codes[position]]!r}"


def _categories(cells: _Cells, known: list[Any]) -> pd.Categorical:
    """Spellings that differ only in case or spaces become one: the known category, else the commonest."""
    spellings: dict[str, Any] = {}
    commonest_first = np.argsort(-cells.counts[cells.is_given], kind="stable")
    for label in [*known, *cells.text[cells.is_given].iloc[commonest_first]]:
        spellings.setdefault(fold(label), label)
    exact = {label: label for label in known}
    labels = [exact.get(text, spellings.get(fold(text))) for text in cells.text]
    order = sorted(set(labels) - {None}, key=lambda label: (fold(label), str(label)))
    return pd.Categorical(labels, order)
