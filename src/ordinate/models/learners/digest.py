"""Boils a wide sparse table, such as the words of a text, down to a few columns that any member can take."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ordinate._utils.threads import map_threaded
from ordinate.data import Splits

WIDTH = 4
"""The targets are polynomials in the rank: how high it is, how far from the middle, and two finer ones."""

_RIDGES, _MOST_STEPS, _TOLERANCE = (2.0, 0.4, 12.0), 30, 0.015
# A column's own association with the level, shrunk by so many rows, scales it: the ridge then spares telling ones.
_PRIOR_ROWS, _LEAST_EMPHASIS = 8, 1.0
_LEAST_Z = 2


@dataclass(frozen=True)
class Digest:
    centre: np.ndarray
    slopes: np.ndarray
    """(columns, WIDTH)."""

    def encode(self, bag: sparse.csr_array) -> np.ndarray:
        return bag @ self.slopes - self.centre


def fit_digest(
    bag: sparse.csr_array, ranks: np.ndarray, weight: np.ndarray, splits: Splits
) -> tuple[Digest, np.ndarray]:
    """Ridge regression on all the rows; and each row's digest (N, WIDTH) by the split that held it out.

    A member that trained on digests which had seen their own labels would trust them far too much.
    """
    centred = ranks - np.average(ranks, weights=weight)
    targets = (
        np.linalg.qr(np.vander(centred, WIDTH + 1, True) * np.sqrt(weight)[:, None])[0][:, 1:]
        / np.sqrt(weight)[:, None]
    )
    targets = (targets * np.sqrt(weight.sum()) * (np.arange(WIDTH) < ranks.max())).astype(np.float32)

    def fit(rows: np.ndarray, ridge: float) -> Digest:
        return _ridge(bag[rows], targets[rows], weight[rows].astype(np.float32), ridge)

    def error(ridge: float) -> float:
        train, held_out = splits[0]
        score = fit(train, ridge).encode(bag[held_out])[:, 0]
        # The members choose its scale, so only its correlation counts.
        return -np.average(score * targets[held_out, 0], weights=weight[held_out]) / (
            np.sqrt(np.mean(score**2)) + 1e-12
        )

    ridge = _RIDGES[np.argmin(map_threaded(error, _RIDGES))]
    *fits, whole = map_threaded(
        lambda rows: fit(rows, ridge), [*(train for train, _ in splits), np.arange(len(ranks))]
    )
    values = np.zeros((len(ranks), WIDTH))
    for digest, (_, held_out) in zip(fits, splits, strict=True):
        values[held_out] = digest.encode(bag[held_out])
    # A column that does not follow its target out of fold would only give the members noise to learn.
    products = weight[:, None] * values * targets
    is_kept = products.sum(0) > _LEAST_Z * np.sqrt((products**2).sum(0))
    return Digest(whole.centre * is_kept, whole.slopes * is_kept), values * is_kept


def _ridge(bag: sparse.csr_array, targets: np.ndarray, weight: np.ndarray, ridge: float) -> Digest:
    """By conjugate gradients, for all targets at once. The rows are scaled to a mean square of 1."""
    weight, total = weight[:, None], weight.sum()
    targets = targets - (weight * targets).sum(0) / total
    pattern = sparse.csr_array((np.sign(bag.data), bag.indices, bag.indptr), bag.shape)
    emphasis = abs(pattern.T @ (weight * targets)) / (abs(pattern).T @ weight + np.float32(_PRIOR_ROWS))
    emphasis += _LEAST_EMPHASIS * emphasis.mean(0) + np.float32(1e-6) if len(emphasis) else 0
    emphasis /= np.sqrt((bag.power(2).T @ weight * emphasis**2).sum(0) / total + np.float32(1e-30))
    means, slopes = bag.T @ weight / total, np.zeros_like(emphasis)
    direction = residual = emphasis * (bag.T @ (weight * targets))
    first = size = (residual**2).sum(0) + np.float32(1e-30)
    for _ in range(_MOST_STEPS):
        fitted = bag @ (move := emphasis * direction) - (means * move).sum(0)
        image = emphasis * (bag.T @ (weight * fitted)) + np.float32(ridge) * direction
        step = size / ((direction * image).sum(0) + np.float32(1e-30))
        slopes, residual = slopes + step * move, residual - step * image
        size, previous = (residual**2).sum(0) + np.float32(1e-30), size
        if (size < _TOLERANCE**2 * first + 1e-20).all():
            break
        direction = residual + size / previous * direction
    return Digest((means * slopes).sum(0), slopes)
