"""A column of text as its distinct values, so that each is looked at once."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ordinate.data import fold
from ordinate.errors import InputError
from ordinate.io.reading import numbers

# A column with this share of numbers or dates is one of those, and the rest are mistakes.
_MOSTLY = 0.75
_SPACES = "[\\s\u00a0\u202f\u2009\u200b\ufeff]+"


@dataclass(frozen=True)
class Cells:
    """A column as its distinct texts."""

    raw: pd.Series
    codes: np.ndarray
    text: pd.Series
    counts: np.ndarray
    is_given: np.ndarray

    @classmethod
    def of(cls, raw: pd.Series) -> Cells:
        codes, found = pd.factorize(raw)
        if raw.dtype.kind == "f" or (
            raw.dtype == object and any(isinstance(value, float) for value in found[:50])
        ):
            found = [int(v) if isinstance(v, float) and v.is_integer() else v for v in found]
        text = pd.Series(found).astype("string[pyarrow]").str.replace(_SPACES, " ", regex=True).str.strip()
        counts = np.bincount(codes[codes >= 0], minlength=len(text))
        return cls(raw, codes, text, counts, ~text.str.lower().isin(numbers.MISSING).to_numpy())

    @property
    def given(self) -> pd.Series:
        return self.text[self.is_given]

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
            if re.match(r"[<>\u2264\u2265]=? ?-?[\d.,]+$", self._first(failed)[1]):
                raise InputError(
                    f"{self._place(failed)}, which is a limit and no number. Leaving such rows out would bias the fit. "
                    "For an outcome, give each row's two ends as columns, and fit interval(low, high)."
                )
            raise InputError(
                f"{self._place(failed)}, which is not {what} like the others{f' (nor are {more:,} more)' * bool(more)}. "
                f"If it means no answer, pass missing=[{self._first(failed)[1]!r}]; if the column holds categories, "
                f"categorical=[{self.raw.name!r}]. Or correct the cell."
            )
        if len(fitting) == 1 or np.array_equal(found[fitting[0]], found[fitting[1]], equal_nan=True):
            return fitting[0]
        return preferred

    def ambiguity(self, found: dict[str, np.ndarray], reason: str, remedy: str) -> InputError:
        first, second = found.values()
        place = self._place((first != second) & ~pd.isna(first))
        return InputError(f"{place}, which {reason}. Pass {remedy}.")

    def _first(self, chosen: np.ndarray) -> tuple[int, str]:
        """The first row that has one of these texts, and that text."""
        position = np.append(chosen, False)[self.codes].argmax()
        return self.raw.index[position], self.text[self.codes[position]]

    def _place(self, chosen: np.ndarray) -> str:
        row, text = self._first(chosen)
        return f"Row {row:,} of the column {self.raw.name!r} holds {text!r}"


def as_categories(cells: Cells, known: list[Any]) -> pd.Categorical:
    """Spellings that differ only in case or spaces become one: the known category, else the commonest."""
    texts, exact = cells.text.tolist(), {label: label for label in known}
    keys, spellings = list(map(fold, texts)), {fold(label): label for label in reversed(known)}
    for place in np.flatnonzero(cells.is_given)[
        np.argsort(-cells.counts[cells.is_given], kind="stable")
    ].tolist():
        spellings.setdefault(keys[place], texts[place])
    rows = zip(texts, keys, cells.is_given.tolist(), strict=True)
    labels = [exact.get(text, spellings[key] if is_given else None) for text, key, is_given in rows]
    by_key = {label: (key, str(label)) for label, key in zip(labels, keys, strict=True) if label is not None}
    return pd.Categorical(labels, sorted(by_key, key=by_key.__getitem__))
