"""Encoded columns for the learners that take no categories and no missing values."""

from dataclasses import dataclass

import numpy as np

from ordinate.core import blocks

_MOST_DUMMIES, _MOST_DUMMY_CELLS = 400, 2 * 10**8
_LEAST_ROWS_FOR_A_DUMMY = 3
_MOST_ROWS_FOR_STATISTICS = 50_000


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
