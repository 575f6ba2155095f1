"""Raw frames to numbers: first with category codes and NaN, then dense for the learners that need it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ordinate.core import blocks
from ordinate.data import categories_of, category_codes, column_kind, numbers
from ordinate.data.dates import as_dates, holds_iso_text

_MOST_DUMMIES, _MOST_DUMMY_CELLS = 400, 2 * 10**8
_CODED = ("category", "ordered")
_LEAST_ROWS_FOR_A_DUMMY = 3
_MOST_ROWS_FOR_STATISTICS = 50_000


@dataclass(frozen=True)
class TableEncoder:
    """Categories become codes, and a date becomes its time, month, weekday and hour. Unseen counts as missing."""

    kinds: list[str]
    """ "number", "date", "category" or "ordered", for each column."""
    categories: list[list[Any]]

    @classmethod
    def learn(cls, X: pd.DataFrame | np.ndarray) -> TableEncoder:
        if isinstance(X, np.ndarray):
            return cls(["number"] * X.shape[1], [[]] * X.shape[1])
        columns = [column for _, column in X.items()]
        kinds = [_kind(column) for column in columns]
        pairs = zip(columns, kinds, strict=True)
        return cls(kinds, [categories_of(column) if kind in _CODED else [] for column, kind in pairs])

    @property
    def sources(self) -> np.ndarray:
        """The raw column behind each encoded one."""
        return np.repeat(np.arange(len(self.kinds)), [4 if kind == "date" else 1 for kind in self.kinds])

    @property
    def is_categorical(self) -> np.ndarray:
        return (np.array(self.kinds) == "category")[self.sources]

    def encode(self, X: pd.DataFrame | np.ndarray) -> np.ndarray:
        if isinstance(X, np.ndarray) and X.dtype.kind == "f" and set(self.kinds) == {"number"}:
            return X
        columns, encoded = pd.DataFrame(X).items(), []
        for (_, column), kind, categories in zip(columns, self.kinds, self.categories, strict=True):
            if kind in _CODED:
                codes = category_codes(column, categories, refuse_unseen=False)
                encoded.append(np.where(codes < 0, np.nan, codes))
            else:
                encoded.append(numbers(column, kind))
            if kind == "date":
                local = as_dates(column, utc=False).dt
                encoded += [part.to_numpy(float) for part in (local.month, local.day_of_week, local.hour)]
        return np.array(encoded).T


def _kind(column: pd.Series) -> str:
    if getattr(column.dtype, "ordered", False):
        return "ordered"
    kind = column_kind(column)
    return "date" if kind == "category" and holds_iso_text(column) else kind


@dataclass(frozen=True)
class DenseEncoder:
    """Numbers are standardised and softly bounded; common categories and missingness get indicators."""

    numeric: np.ndarray
    centre: np.ndarray
    spread: np.ndarray
    indicator_columns: np.ndarray
    indicator_values: np.ndarray
    """NaN indicates a missing value."""

    @classmethod
    def learn(cls, matrix: np.ndarray, is_categorical: np.ndarray) -> DenseEncoder:
        rows = np.random.default_rng(0).permutation(len(matrix))[:_MOST_ROWS_FOR_STATISTICS]
        affordable = min(_MOST_DUMMIES, _MOST_DUMMY_CELLS // len(matrix))
        dummies = max(affordable // max(is_categorical.sum() // 2, 1), 16)
        numeric, centres, spreads, indicators = [], [], [], []
        for place, column in enumerate(matrix[np.sort(rows)].T.astype(np.float64, order="C")):
            present = np.sort(column[~np.isnan(column)])
            if 0 < len(present) < len(column):
                indicators.append((place, np.nan))
            present = present[np.isfinite(present)]
            if is_categorical[place]:
                counts = np.bincount(present.astype(np.intp))
                common = np.argsort(-counts, kind="stable")[:dummies]
                indicators += [(place, code) for code in common if counts[code] >= _LEAST_ROWS_FOR_A_DUMMY]
            elif len(present) and present[0] < present[-1]:
                low, middle, high = present[np.array([1, 2, 3]) * len(present) // 4]
                numeric.append(place)
                centres.append(middle)
                spreads.append(high - low or (present[-1] - present[0]) / 2)
        columns, values = np.array(indicators, float).reshape(-1, 2).T
        return cls(
            np.array(numeric, np.intp), np.array(centres), np.array(spreads), columns.astype(np.intp), values
        )

    @property
    def sources(self) -> np.ndarray:
        return np.concatenate([self.numeric, self.indicator_columns])

    def encode(self, matrix: np.ndarray) -> np.ndarray:
        """Float32, with the numbers first."""
        dense = np.empty((len(matrix), len(self.sources)), np.float32)
        for rows in blocks(len(matrix), 4 * matrix.shape[1]):
            standard = (matrix[rows][:, self.numeric] - self.centre) / self.spread
            standard = standard.clip(-1e6, 1e6).astype(np.float32)
            standard[np.isnan(standard)] = 0
            dense[rows, : len(self.numeric)] = standard / np.sqrt(1 + standard * standard / 9)
            codes = matrix[rows][:, self.indicator_columns]
            is_missing = np.isnan(codes) & np.isnan(self.indicator_values)
            dense[rows, len(self.numeric) :] = (codes == self.indicator_values) | is_missing
        return dense
