"""The precision of crossed random effects, I + A'WA, decomposed through its structure.

No two groups of the first grouping share a row, so its part is block diagonal, however large. Eliminating it
leaves a dense matrix the size of the other groupings.
"""

from itertools import accumulate

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from ordinate._utils.threads import map_threaded
from ordinate.core import Array, blocks
from ordinate.core.dummies import to_dense
from ordinate.solver.mixed.structure import Grouped

_MOST_DENSE_CELLS = 2**17


class Loadings:
    """A: the sparse matrix from standard normal effects to the rows' scores."""

    def __init__(self, data: Grouped, roots: list[np.ndarray]) -> None:
        groupings, places = data.groupings, data.places
        self.first, self.widths = groupings[0], [grouping.width for grouping in groupings]
        self.size = self.first.size
        self.groupings, self.places, self.total = (
            groupings,
            places,
            sum(grouping.size for grouping in groupings),
        )
        self.values = np.empty(places.shape, order="F")
        for start, grouping, root in zip(accumulate(self.widths, initial=0), groupings, roots, strict=False):
            self.values[:, start : start + grouping.width] = (
                grouping.columns @ root if len(root) > 1 else grouping.columns * root
            )

    def times(self, effects: np.ndarray) -> np.ndarray:
        return np.einsum("kn,kn->n", self.values.T, effects.take(self.places.T))

    def transpose_times(self, by_row: np.ndarray) -> np.ndarray:
        return np.bincount(self.places.T.ravel(), (self.values.T * by_row).ravel(), self.total)

    def products(
        self, left: slice, right: slice, weight: np.ndarray, shape: tuple[int, int], dense: bool
    ) -> Array:
        """One block of A'WA: the first grouping's columns or the others', by the others'."""
        rows = self.places[:, left, None] - (self.size if left.start else 0)
        columns = self.places[:, None, right] - self.size
        values = ((self.values[:, left] * weight[:, None])[:, :, None] * self.values[:, None, right]).ravel()
        if dense:
            cells = (rows * shape[1] + columns).ravel()
            return np.bincount(cells, values, shape[0] * shape[1]).reshape(shape)
        rows, columns = np.broadcast_arrays(rows, columns)
        return sparse.csr_array((values, (rows.ravel(), columns.ravel())), shape)


def inverses(matrices: np.ndarray) -> tuple[np.ndarray, float]:
    """Of (G, k, k), with the sum of their log-determinants. Raises LinAlgError unless all are positive definite."""
    if matrices.shape[1] == 1 and (matrices > 0).all():
        return 1 / matrices, np.log(matrices).sum()
    return np.linalg.inv(matrices), 2 * np.log(np.linalg.cholesky(matrices).diagonal(axis1=1, axis2=2)).sum()


class Precision:
    """I + A'WA, ready to solve with. Raises LinAlgError unless it is positive definite."""

    def __init__(self, loadings: Loadings, weight: np.ndarray) -> None:
        self.loadings, first, size = loadings, loadings.first, loadings.size
        width, rest = first.width, loadings.total - size
        own, others = slice(0, width), slice(width, None)
        values = loadings.values[:, own]
        outer = (values * weight[:, None])[:, :, None] * values[:, None]
        block = np.add.reduceat(outer, first.starts) + np.eye(width)
        self.block_inverse, self.log_determinant = inverses(block)
        cross = loadings.products(own, others, weight, (size, rest), size * rest <= _MOST_DENSE_CELLS)
        if sparse.issparse(cross):
            starts = np.arange(first.groups + 1)
            diagonal = sparse.bsr_array((self.block_inverse, starts[:-1], starts))
            self.multipliers: Array = diagonal.tocsr() @ cross
            explained = (cross.T @ self.multipliers).toarray()
        else:
            self.multipliers = (self.block_inverse @ cross.reshape(-1, width, rest)).reshape(size, rest)
            explained = cross.T @ self.multipliers
        schur = loadings.products(others, others, weight, (rest, rest), True) - explained
        schur[np.diag_indices(rest)] += 1
        self.root, failed = lapack.dpotrf(schur.T, lower=True, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError
        self.log_determinant += 2 * np.log(self.root.diagonal()).sum()

    def solve(self, right: np.ndarray) -> np.ndarray:
        head, tail = np.split(right, [self.loadings.size])
        alone = np.einsum("gab,gb->ga", self.block_inverse, head.reshape(len(self.block_inverse), -1)).ravel()
        tail = lapack.dpotrs(self.root, tail - self.multipliers.T @ head, lower=True)[0]
        return np.concatenate([alone - self.multipliers @ tail, tail])

    def row_covariances(self) -> np.ndarray:
        """The inverse's entries among each row's own effects, (N, k, k), without forming the inverse."""
        loadings, first = self.loadings, self.loadings.first
        width, rest = first.width, loadings.total - loadings.size
        half = lapack.dpotri(self.root, lower=True)[0]
        inverse = np.add(half, half.T, order="C")
        inverse.flat[:: rest + 1] /= 2
        places, own = loadings.places[:, width:] - loadings.size, self.block_inverse.copy()
        covariances = np.empty((len(places), *loadings.places.shape[1:] * 2))
        covariances[:, width:, width:] = inverse[places[:, :, None], places[:, None]]

        def fill(groups: slice) -> None:
            multipliers = self.multipliers[groups.start * width : groups.stop * width]
            spread = (multipliers @ inverse).reshape(-1, width, rest)
            own[groups] += np.einsum("gar,gbr->gab", spread, to_dense(multipliers).reshape(spread.shape))
            rows = slice(*np.searchsorted(first.codes, [groups.start, groups.stop]))
            codes = first.codes[rows, None] - groups.start
            covariances[rows, width:, :width] = -spread[codes, :, places[rows]]

        map_threaded(fill, blocks(first.groups, width * rest // 2))
        covariances[:, :width, width:] = covariances[:, width:, :width].swapaxes(1, 2)
        covariances[:, :width, :width] = own[first.codes]
        return covariances
