"""Wide sparse matrices, such as counts of words, as a matrix that every member can take."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from ordinate.models.learners.digest import WIDTH, Digest
from ordinate.models.learners.encoding import TableEncoder

_MOST_SPARSE_COLUMNS_KEPT, _COMMONEST_KEPT = 300, 60


@dataclass(frozen=True)
class WideEncoder:
    """Of a wide sparse matrix, the members get the commonest and the most telling columns, and a digest of all."""

    kept: np.ndarray
    used: np.ndarray
    """The columns that any training row fills."""
    units: np.ndarray
    digests: list[Digest] = field(default_factory=list)

    @classmethod
    def learn(cls, X: sparse.csr_array, ranks: np.ndarray) -> tuple[WideEncoder, list[Any]]:
        """As `TableEncoder.learn`."""
        used, counts = np.unique(X.indices, return_counts=True)
        units = np.maximum(abs(_scaled(X, used, np.ones(len(used)))).max(axis=0).toarray().ravel(), 1e-30)
        bag = _scaled(X, used, units)
        spread = np.sqrt(np.maximum(bag.power(2).sum(0) - bag.sum(0) ** 2 / len(ranks), 1e-9))
        z = abs(bag.T @ ((ranks - ranks.mean()) / ranks.std())) / spread
        # Chance alone picks hardly any at this bar, so the choice tells nothing of the held-out labels.
        telling = np.argsort(-z)[
            : min(
                (z > np.sqrt(2 * np.log(len(used) + 1)) + 0.5).sum(),
                _MOST_SPARSE_COLUMNS_KEPT - _COMMONEST_KEPT,
            )
        ]
        encoder = cls(
            used[np.union1d(telling, np.argsort(-counts, kind="stable")[:_COMMONEST_KEPT])], used, units
        )
        return encoder, [encoder.encode(X), bag]

    @property
    def is_categorical(self) -> np.ndarray:
        return np.zeros(len(self.kept) + WIDTH * len(self.digests), bool)

    def encode(self, X: Any) -> np.ndarray:
        X = sparse.csr_array(X)
        return np.hstack(
            [
                X[:, self.kept].toarray(),
                *(digest.encode(_scaled(X, self.used, self.units)) for digest in self.digests),
            ]
        )

    def by_column(self, values: np.ndarray, X: Any) -> np.ndarray:
        """From a value for each encoded column. A digest's is shared out by what each column adds to its square."""
        shared = (
            _scaled(sparse.csr_array(X), self.used, self.units).power(2).sum(0)[:, None]
            * self.digests[0].slopes ** 2
        )
        found = np.zeros(X.shape[1])
        found[self.used] = shared / np.maximum(shared.sum(0), 1e-30) @ values[-WIDTH:]
        found[self.kept] += values[:-WIDTH]
        return found


def _scaled(X: sparse.csr_array, used: np.ndarray, units: np.ndarray) -> sparse.csr_array:
    bag = X[:, used].astype(np.float32)
    bag.data = np.nan_to_num(bag.data, posinf=0, neginf=0) / units[bag.indices].astype(np.float32)
    return bag


def learn_encoder(X: Any, ranks: np.ndarray) -> tuple[Any, list[Any]]:
    if sparse.issparse(X) and X.shape[1] > _MOST_SPARSE_COLUMNS_KEPT and X.nnz:
        return WideEncoder.learn(sparse.csr_array(X), ranks)
    return TableEncoder.learn(X)
