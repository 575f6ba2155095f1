"""What the solver must know of the columns: their origins, spreads and redundancies."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from ordinate._utils.threads import product
from ordinate.core import Array, WithCodes
from ordinate.core.dummies import to_dense
from ordinate.solver.rows import Rows, Source

# A column further from zero than this many of its own deviations is centred before any product.
_FAR_FROM_ORIGIN = 30
# The least share of a column's variance that the columns before it must leave unexplained.
_LEAST_OWN_VARIANCE = 1e-11
_ROUNDING = 1e-13
# Above this share of stored entries, dense products beat sparse ones.
_DENSE_ENOUGH = 0.03


@dataclass(frozen=True)
class Origins:
    """What the solver subtracts from each group of columns."""

    nominal: np.ndarray
    features: np.ndarray
    dispersion: np.ndarray
    mixing: np.ndarray | None = None
    """Unit upper triangular (P, P), if it then takes from some features nearly all that earlier ones explain."""

    @classmethod
    def of(cls, rows: Rows) -> Origins:
        some = rows[:: -(-len(rows) // 128)]
        features = to_dense(some.features)
        with np.errstate(all="ignore"):
            centre = features.mean(0, dtype=np.float64)
            is_far = abs(centre) > _FAR_FROM_ORIGIN * abs(features - centre).mean(0)
        nominal, dispersion = (
            np.zeros(0) if part is None else part.mean(0) for part in (some.nominal, some.dispersion)
        )
        if rows.offset is not None:
            # Moving the dispersion's origin rescales the whole score, which an offset cannot follow.
            dispersion = dispersion * 0
        return cls(nominal, np.where(is_far, centre, 0.0), dispersion)

    def raw_slopes(self, slopes: np.ndarray) -> np.ndarray:
        """Those of the features as they were given, (P, ...)."""
        return slopes if self.mixing is None else self.mixing @ slopes

    def centred_features(self, block: Rows) -> Array:
        """Float64. Subtracting costs a copy of each block, so it is done only for far columns."""
        features = block.features
        if isinstance(features, WithCodes):
            rest = replace(self, features=np.delete(self.features, features.dummies))
            if not rest.features.any():
                return features
            return replace(features, others=rest.centred_features(replace(block, features=features.others)))
        if self.mixing is not None:
            return (to_dense(features) - self.features) @ self.mixing
        if not self.features.any():
            return features.astype(np.float64, copy=False)
        if sparse.issparse(features):
            ones = sparse.csr_array(np.ones((len(block), 1)))
            return features - ones @ sparse.csr_array(self.features[None])
        return features - self.features


@dataclass(frozen=True)
class Moments:
    """Weighted sums of the nominal, feature and dispersion columns, side by side, about their origins."""

    weight: float
    sums: np.ndarray
    products: np.ndarray
    """All the cross-products, or only the squares."""
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, block: Rows, origins: Origins, *, cross: bool) -> Moments:
        columns = origins.centred_features(block)
        if block.nominal is not None or block.dispersion is not None:
            parts = [
                part - origin if part is not None else np.empty((len(block), 0))
                for part, origin in ((block.nominal, origins.nominal), (block.dispersion, origins.dispersion))
            ]
            columns = np.concatenate([parts[0].T, columns.T, parts[1].T]).T
        weight = block.weight_or_ones()
        low, high = _extremes(columns)
        with np.errstate(all="ignore"):
            products = gram(columns, block.weight) if cross else weight @ (columns * columns)
            return cls(float(weight.sum()), weight @ columns, products, low, high)

    def __add__(self, other: Moments) -> Moments:
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        with np.errstate(all="ignore"):
            sums, products = self.sums + other.sums, self.products + other.products
        return Moments(self.weight + other.weight, sums, products, low, high)

    @property
    def variance(self) -> np.ndarray:
        squares = self.products if self.products.ndim == 1 else self.products.diagonal()
        return np.maximum(squares / self.weight - (self.sums / self.weight) ** 2, 0)

    def redundant(self, origins: Origins) -> np.ndarray:
        """Constant columns and, given cross-products, those that earlier ones of their kind determine."""
        origin = np.concatenate([origins.nominal, origins.features, origins.dispersion])
        found = self.high - self.low <= 16 * np.finfo(float).eps * abs(origin)
        if self.products.ndim == 2:
            centred = self.products - np.outer(self.sums, self.sums / self.weight)
            centred *= np.outer(~found, ~found)
            split = len(origin) - len(origins.dispersion)
            for group in (slice(0, split), slice(split, None)):
                found[group] = dependent_columns(centred[group, group])
        return found


def _extremes(columns: Array) -> tuple[np.ndarray, np.ndarray]:
    if sparse.issparse(columns):
        return columns.min(axis=0).toarray().ravel(), columns.max(axis=0).toarray().ravel()
    if columns.flags.c_contiguous and columns.size and len(columns) > 256:
        # NumPy reduces one row at a time, so first make the rows long.
        whole, width = len(columns) // 32 * 32, columns.shape[1]
        long = columns[:whole].reshape(-1, 32 * width)
        columns = np.concatenate([long.min(0).reshape(32, -1), long.max(0).reshape(32, -1), columns[whole:]])
    return columns.min(0), columns.max(0)


def gram(columns: Array, weight: np.ndarray | None) -> np.ndarray:
    """columns' diag(weight) columns, dense."""
    columns = dense_if_quicker(columns)
    if sparse.issparse(columns):
        return (columns.T @ (columns if weight is None else sparse.diags_array(weight) @ columns)).toarray()
    if weight is not None:
        if weight.min() < -1e-9 * weight.max():
            return product(columns.T, columns * weight[:, None])
        # BLAS halves the work for a product of a matrix with itself.
        columns = columns * np.sqrt(abs(weight))[:, None]
    return product(columns.T, columns)


def dense_if_quicker(columns: Array) -> Array:
    if sparse.issparse(columns) and columns.nnz > _DENSE_ENOUGH * columns.shape[0] * columns.shape[1]:
        return columns.toarray()
    return columns


def dependent_columns(products: np.ndarray, reference: np.ndarray | None = None) -> np.ndarray:
    """Which columns of a Gram matrix the earlier ones determine, judged against `reference` squares."""
    size = len(products)
    found = np.zeros(size, dtype=bool)
    if not size:
        return found
    least = _LEAST_OWN_VARIANCE * abs(products.diagonal() if reference is None else reference)
    root, failed = lapack.dpotrf(products, lower=True)
    # What is left of a small difference of large columns is their rounding error, which is not small beside it.
    noise = _ROUNDING * abs(products.diagonal())
    if (
        not failed
        and (root.diagonal() ** 2 > least).all()
        and (lapack.dtrtri(root, lower=True)[0] ** 2 @ noise < 1).all()
    ):
        return found
    root, inverse = np.zeros((2, size, size))
    for column in range(size):
        rest = products[column:, column] - root[column:, :column] @ root[column, :column]
        mixture = np.append(-root[column, :column] @ inverse[:column, :column], 1)
        if rest[0] > max(least[column], mixture**2 @ noise[: column + 1]):
            root[column:, column] = rest / np.sqrt(rest[0])
            inverse[column, : column + 1] = mixture / np.sqrt(rest[0])
        else:
            found[column] = True
    return found


def dispersion_means(source: Source) -> np.ndarray:
    return source.total(_dispersion_sums) / source.counts.sum()


def _dispersion_sums(block: Rows) -> np.ndarray:
    assert block.dispersion is not None
    return block.weight_or_ones() @ block.dispersion
