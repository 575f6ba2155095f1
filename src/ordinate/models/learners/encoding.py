"""Raw tables to one matrix of numbers, with category codes and NaN. It ends with the digests of free text."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ordinate.data import categories_of, category_codes, column_kind, is_free_text, numbers
from ordinate.data.dates import as_dates, holds_iso_text
from ordinate.errors import InputError, listing, warn
from ordinate.models.learners.digest import WIDTH, Digest
from ordinate.models.learners.text import Vocabulary

_CODED = ("category", "ordered")
# A column is lost if so many rows all lack it, and in training most had it.
_ROWS_TO_MISS, _MOST_MISSING, _FEW_CATEGORIES = 20, 0.2, 20


@dataclass(frozen=True)
class TableEncoder:
    """Categories become codes, a date its time, month, weekday and hour, and a text its length and its digest."""

    kinds: list[str]
    """ "number", "date", "category", "ordered" or "text", for each column."""
    categories: list[list[Any]]
    is_needed: list[bool]
    """Whether training seldom lacked each column."""
    vocabularies: list[Vocabulary] = field(default_factory=list)
    digests: list[Digest] = field(default_factory=list)

    @classmethod
    def learn(cls, X: Any) -> tuple[TableEncoder, list[Any]]:
        """The encoder, which has no digests yet, and the rows as its dense table and a sparse one for each text."""
        if not isinstance(X, pd.DataFrame):
            encoder = cls(["number"] * X.shape[1], [[]] * X.shape[1], [])
            return encoder._with_needs(plain := encoder._plain(X)), [plain]
        columns = [column for _, column in X.items()]
        pairs = list(zip(columns, kinds := [_kind(column) for column in columns], strict=True))
        categories = [categories_of(column) if kind in _CODED else [] for column, kind in pairs]
        texts = [Vocabulary.learn(column) for column, kind in pairs if kind == "text"]
        encoder = cls(kinds, categories, [], [each for each, _ in texts])
        return encoder._with_needs(plain := encoder._plain(X)), [plain, *(bag for _, bag in texts)]

    @property
    def sources(self) -> np.ndarray:
        """The raw column behind each encoded one."""
        plain = np.repeat(np.arange(len(self.kinds)), [4 if kind == "date" else 1 for kind in self.kinds])
        return np.append(plain, self._texts[: len(self.digests)].repeat(WIDTH))

    @property
    def is_categorical(self) -> np.ndarray:
        return (np.array(self.kinds) == "category")[self.sources]

    @property
    def _texts(self) -> np.ndarray:
        return np.flatnonzero(np.array(self.kinds) == "text")

    @property
    def _first(self) -> np.ndarray:
        """The first encoded column of each raw one."""
        return np.unique(self.sources, return_index=True)[1]

    def _with_needs(self, plain: np.ndarray) -> TableEncoder:
        some = plain[:: len(plain) // 10_000 + 1, self._first]
        return replace(self, is_needed=(np.isfinite(some).mean(0) > 1 - _MOST_MISSING).tolist())

    def encode(self, X: Any) -> np.ndarray:
        parts = zip(self._texts, self.vocabularies, self.digests, strict=False)
        digests = [digest.encode(words.bag(pd.DataFrame(X).iloc[:, place])) for place, words, digest in parts]
        return np.hstack([self._plain(X), *digests]) if digests else self._plain(X)

    def require_columns(self, X: Any, matrix: np.ndarray, names: list[str]) -> None:
        """Missing values are expected one by one. A whole column of them is a fault on the way to the model."""
        if len(matrix) < _ROWS_TO_MISS:
            return
        first = self._first
        for place in np.flatnonzero(~np.isfinite(matrix[0, first]) & self.is_needed):
            if np.isfinite(matrix[:, first[place]]).any():
                continue
            if self.kinds[place] not in _CODED or X.iloc[:, place].isna().all():
                raise InputError(
                    f"The column {names[place]!r} is missing in all {len(matrix):,} rows, and training seldom lacked "
                    "it. Restore its values, or fit a model without it."
                )
            if len(known := self.categories[place]) <= _FEW_CATEGORIES:
                found = listing(X.iloc[:, place].dropna().unique())
                warn(
                    f"The column {names[place]!r} holds only {found}, and training had {listing(known)}. They count as missing."
                )

    def _plain(self, X: Any) -> np.ndarray:
        if not isinstance(X, pd.DataFrame) and X.dtype.kind == "f" and set(self.kinds) == {"number"}:
            return _dense(X)
        columns, encoded = pd.DataFrame(X).items(), []
        for (_, column), kind, categories in zip(columns, self.kinds, self.categories, strict=True):
            if kind in _CODED:
                codes = category_codes(column, categories, refuse_unseen=False)
                encoded.append(np.where(codes < 0, np.nan, codes))
            elif kind == "text":
                encoded.append(_log_lengths(column))
            else:
                encoded.append(numbers(column, kind))
            if kind == "date":
                local = as_dates(column, utc=False).dt
                encoded += [part.to_numpy(float) for part in (local.month, local.day_of_week, local.hour)]
        return np.array(encoded).T


def _log_lengths(column: pd.Series) -> np.ndarray:
    """An empty text is a missing one."""
    if len(column) >= _ROWS_TO_MISS and column.dtype.kind in "biuf" and column.notna().any():
        raise InputError(
            f"The column {column.name!r} held text in training, and now holds numbers. Restore it."
        )
    lengths = column.astype("string").str.strip().str.len().to_numpy(float, na_value=0)
    return np.where(lengths > 0, np.log1p(lengths), np.nan)


def _dense(X: Any) -> np.ndarray:
    return X.toarray() if sparse.issparse(X) else X


def _kind(column: pd.Series) -> str:
    if getattr(column.dtype, "ordered", False):
        return "ordered"
    if (kind := column_kind(column)) != "category":
        return kind
    return "date" if holds_iso_text(column) else "text" if is_free_text(column) else kind
