"""Sums and differences of closely related columns, which trees cannot form: a ratio, or a diagonal on a map."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ordinate.models.learners.table import Fitted, Member, Table

_MOST_PAIRS, _MOST_USES, _LEAST_CORRELATION, _FEWEST_VALUES = 7, 3, 0.5, 12
_MOST_ROWS, _MOST_COLUMNS = 5_000, 500


@dataclass(frozen=True)
class Pairs:
    columns: np.ndarray
    floors: np.ndarray
    """A positive column is taken in logarithms, from here up. NaN for the others."""
    centres: np.ndarray
    mixing: np.ndarray
    """(columns, new columns)."""

    @classmethod
    def learn(cls, table: Table) -> Pairs:
        some = table.matrix[:: len(table.matrix) // _MOST_ROWS + 1]
        numeric = table.dense_encoder.numeric[:_MOST_COLUMNS]
        columns = numeric[
            [len(np.unique(some[np.isfinite(some[:, place]), place])) > _FEWEST_VALUES for place in numeric]
        ]
        raw = np.where(np.isfinite(raw := some[:, columns]), raw, np.nan)
        if len(columns) < 2:
            return cls(columns[:0], np.zeros(0), np.zeros(0), np.zeros((0, 0)))
        floors = np.where((low := np.nanquantile(raw, 0.01, 0)) > 0, low / 100, np.nan)
        low, centres, high = np.nanquantile(values := _logged(raw, floors), [0.02, 0.5, 0.98], 0)
        values = np.nan_to_num(values.clip(low, high) - centres)
        spread = values.std(0) + 1e-100
        correlation = np.triu(
            (values - values.mean(0)).T @ values / np.outer(spread, spread) / len(values), 1
        )
        mixing, uses = np.zeros((len(columns), 2 * _MOST_PAIRS)), np.zeros(len(columns), int)
        strength = np.where(abs(correlation) < 0.99995, abs(correlation), 0).ravel()
        for place in np.argsort(-strength, kind="stable")[: (strength > _LEAST_CORRELATION).sum()]:
            pair, done = list(divmod(place, len(columns))), uses.sum()
            if uses[pair].max() < _MOST_USES and done < 2 * _MOST_PAIRS:
                # Positive columns that vary alike most likely matter by their plain ratio.
                is_ratio = (floors[pair] > 0).all() and np.ptp(np.log(spread[pair])) < 0.22
                mixing[pair, done : done + 2] = np.array([[1, 1], [-1, 1]]) / (
                    1 if is_ratio else spread[pair, None]
                )
                uses[pair] += 1
        return cls(columns[uses > 0], floors[uses > 0], centres[uses > 0], mixing[uses > 0, : uses.sum()])

    def extended(self, matrix: np.ndarray) -> np.ndarray:
        values = np.nan_to_num(
            _logged(matrix[:, self.columns], self.floors) - self.centres, posinf=0, neginf=0
        )
        # Rounded, so that no split falls between two sums that differ by the order of their terms.
        return np.hstack([matrix, (values.clip(-1e30, 1e30) @ self.mixing).astype(np.float32)])


def _logged(values: np.ndarray, floors: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(floors), values, np.log(np.maximum(values, floors)))


@dataclass(frozen=True)
class PairedMember:
    pairs: Pairs
    member: Member

    def pmf(self, matrix: np.ndarray) -> np.ndarray:
        return self.member.pmf(self.pairs.extended(matrix))


def fit_paired(fit: Callable[[Table], Fitted], pairs: Pairs, table: Table) -> Fitted:
    if not pairs.mixing.size:
        return fit(table)
    is_categorical = np.append(table.is_categorical, np.zeros(pairs.mixing.shape[1], bool))
    fitted = fit(replace(table, matrix=pairs.extended(table.matrix), is_categorical=is_categorical))
    return fitted._replace(member=PairedMember(pairs, fitted.member))
