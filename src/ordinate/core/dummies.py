"""A design matrix in which one category with many values stays as its codes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ordinate._utils.threads import product
from ordinate.core.checks import MAX_DENSE_PARAMETERS
from ordinate.errors import InputError


@dataclass(frozen=True)
class WithCodes:
    """It acts as (N, P), with a dummy for each value but the first inserted among the `others` at `start`."""

    others: Any
    """Dense, or CSR if they hold another large category."""
    codes: np.ndarray
    values: int
    start: int

    # NumPy is to leave products to the methods here.
    __array_ufunc__ = None
    dtype = np.dtype(np.float64)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.codes), self.others.shape[1] + self.values - 1

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def dummies(self) -> slice:
        return slice(self.start, self.start + self.values - 1)

    def __getitem__(self, rows: Any) -> WithCodes:
        return replace(self, others=self.others[rows], codes=self.codes[rows])

    def columns(self, kept: np.ndarray) -> Any:
        """Those that this mask keeps."""
        own, others = kept[self.dummies], np.delete(kept, self.dummies)
        if own.all():
            return replace(self, others=self.others[:, others], start=int(kept[: self.start].sum()))
        return self.toarray()[:, kept] if own.any() else self.others[:, others]

    def __matmul__(self, slopes: np.ndarray) -> np.ndarray:
        own = np.insert(slopes[self.dummies], 0, 0, axis=0)
        return self.others @ np.delete(slopes, self.dummies, 0) + own.take(self.codes, 0)

    def __rmatmul__(self, by_row: np.ndarray) -> np.ndarray:
        before, after = np.split(product(by_row, self.others), [self.start], axis=-1)
        return np.concatenate([before, by_row @ self.indicators, after], axis=-1)

    @cached_property
    def indicators(self) -> Any:
        """The dummies alone, sparse."""
        return sparse_dummies(self.codes, self.values)

    def tocsr(self) -> Any:
        from scipy import sparse

        others = sparse.csr_array(self.others)
        return sparse.hstack(
            [others[:, : self.start], self.indicators, others[:, self.start :]], format="csr"
        )

    def toarray(self) -> np.ndarray:
        rows, columns = self.shape
        if columns > MAX_DENSE_PARAMETERS and rows * columns > MAX_DENSE_PARAMETERS**2:
            raise InputError(
                f"This needs a column for each of a category's {self.values:,} values; the limit is {MAX_DENSE_PARAMETERS:,}. "
                "Merge rare categories, or use a random effect, (1 | group)."
            )
        before, after = np.split(to_dense(self.others), [self.start], axis=1)
        return np.hstack([before, self.indicators.toarray(), after])


def sparse_dummies(codes: np.ndarray, values: int) -> Any:
    """CSR, for each value but the first."""
    from scipy import sparse

    is_own = codes > 0
    entries = np.ones(is_own.sum()), codes[is_own] - 1, np.append(0, is_own.cumsum())
    return sparse.csr_array(entries, (len(codes), values - 1))


def to_dense(matrix: Any) -> Any:
    """Of a dense matrix, a sparse one, or one with codes."""
    return matrix.toarray() if hasattr(matrix, "toarray") else matrix


def columns_of(matrix: Any, kept: np.ndarray) -> Any:
    """Those that this mask keeps."""
    if kept.all():
        return matrix
    return matrix.columns(kept) if isinstance(matrix, WithCodes) else matrix[:, kept]
