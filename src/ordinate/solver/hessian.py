"""Hessians with a tridiagonal threshold block, so that a solve costs time linear in K."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import lapack

_LEAST_EIGENVALUE, _LONGEST_LEAP = 1e-14, 2


@dataclass(frozen=True)
class Band:
    """A symmetric tridiagonal matrix, perhaps empty."""

    diagonal: np.ndarray
    off: np.ndarray
    start: int = 0
    """Its first parameter: the first threshold, or the first dummy of a category with many values."""

    def __len__(self) -> int:
        return len(self.diagonal)

    @property
    def places(self) -> slice:
        return slice(self.start, self.start + len(self))

    def split(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Its own rows, and the rest."""
        return values[self.places], np.delete(values, self.places, 0) if self.start else values[len(self) :]

    def joined(self, own: np.ndarray, rest: np.ndarray) -> np.ndarray:
        return np.concatenate([rest[: self.start], own, rest[self.start :]])

    def dense(self) -> np.ndarray:
        if not len(self):
            return np.eye(0)
        return np.diag(self.diagonal) + np.diag(self.off, 1) + np.diag(self.off, -1)

    @cached_property
    def decomposition(self) -> tuple[np.ndarray, np.ndarray, int]:
        if len(self) < 2:
            return self.diagonal, self.off, int((self.diagonal <= 0).any())
        return lapack.dpttrf(self.diagonal, self.off)

    @property
    def is_positive(self) -> bool:
        return not self.decomposition[2]

    def solve(self, right: np.ndarray) -> np.ndarray:
        if len(self) < 2 or self.start or not right.size:
            return (right.T / self.diagonal).T
        return lapack.dpttrs(*self.decomposition[:2], right)[0]

    @cached_property
    def inverse_diagonal(self) -> np.ndarray:
        backward = Band(self.diagonal[::-1], self.off[::-1]).decomposition[0][::-1]
        return 1 / (self.decomposition[0] + backward - self.diagonal)


NO_BAND = Band(np.zeros(0), np.zeros(0))
CovarianceParts = tuple[Band, np.ndarray]
"""The band and the root of a `Covariance`, while they are still for the solver's own parameters."""


def scaled_eigh(matrix: np.ndarray, diagonal: np.ndarray) -> tuple[np.ndarray, ...]:
    """The roots of `diagonal` as units, and the eigenvalues and eigenvectors of `matrix` in those units.

    Without this, a parameter in large units would drown the others in rounding error.
    """
    units = np.sqrt(diagonal) + (diagonal == 0)
    return units, *np.linalg.eigh(matrix / units / units[:, None])


def covariance_root(matrix: np.ndarray) -> np.ndarray:
    units, values, vectors = scaled_eigh(matrix, matrix.diagonal())
    return units[:, None] * vectors * np.sqrt(np.maximum(values, 0))


def mixed(mixing: Any, columns: np.ndarray) -> np.ndarray:
    """With the first K rows replaced by `mixing` (J, K) times them."""
    return np.concatenate([mixing @ columns[: mixing.shape[1]], columns[mixing.shape[1] :]])


@dataclass(frozen=True)
class Hessian:
    """The symmetric matrix [[band, cross], [cross', corner]], with the band's parameters moved to their own places."""

    band: Band
    cross: np.ndarray
    corner: np.ndarray

    @classmethod
    def from_dense(cls, matrix: np.ndarray) -> Hessian:
        return cls(NO_BAND, np.zeros((0, len(matrix))), matrix)

    def __add__(self, other: Hessian) -> Hessian:
        if len(self.band) != len(other.band):
            return Hessian.from_dense(self.dense() + other.dense())
        band = Band(self.band.diagonal + other.band.diagonal, self.band.off + other.band.off, self.band.start)
        return Hessian(band, self.cross + other.cross, self.corner + other.corner)

    def __mul__(self, factor: float) -> Hessian:
        band = Band(self.band.diagonal * factor, self.band.off * factor, self.band.start)
        return Hessian(band, self.cross * factor, self.corner * factor)

    def times(self, columns: np.ndarray) -> np.ndarray:
        top, rest = self.band.split(columns)
        banded = self.band.diagonal[:, None] * top + self.cross @ rest
        banded[1:] += self.band.off[:, None] * top[:-1]
        banded[:-1] += self.band.off[:, None] * top[1:]
        return self.band.joined(banded, self.cross.T @ top + self.corner @ rest)

    def dense(self) -> np.ndarray:
        matrix = np.block([[self.band.dense(), self.cross], [self.cross.T, self.corner]])
        order = self.band.joined(*np.split(np.arange(len(matrix)), [len(self.band)]))
        return matrix[np.ix_(order, order)] if self.band.start else matrix

    def plus_diagonal(self, values: np.ndarray) -> Hessian:
        own, rest = self.band.split(values)
        return Hessian(
            replace(self.band, diagonal=self.band.diagonal + own), self.cross, self.corner + np.diag(rest)
        )

    def damped(self) -> Hessian:
        """Barely changed, but positive definite even with more columns than rows."""
        corner = self.corner.copy()
        corner.flat[:: len(corner) + 1] *= 1 + 1e-10
        return Hessian(self.band, self.cross, corner)

    def tamed(self, gradient: np.ndarray) -> Hessian:
        """With enough curvature that no dummy of a large category leaps. A rare one would, and hold all the others back."""
        if not self.band.start:
            return self
        diagonal = np.maximum(self.band.diagonal, abs(gradient[self.band.places]) / _LONGEST_LEAP)
        return replace(self, band=replace(self.band, diagonal=diagonal))

    def holding(self, held: np.ndarray) -> Hessian:
        """With identity rows for the held parameters, so that no step moves them."""
        top, rest = self.band.split(~held)
        band = Band(self.band.diagonal * top, self.band.off * top[1:] * top[:-1], self.band.start)
        cross, corner = self.cross * top[:, None] * rest, self.corner * np.outer(rest, rest)
        return Hessian(band, cross, corner).plus_diagonal(held)


class Cholesky:
    """A Hessian, ready to solve with. One that is not positive definite is first made so.

    Attributes
    ----------
    multipliers : band^-1 cross
    schur : the corner once the band is eliminated
    exact : False if the Hessian had to be changed
    """

    def __init__(self, hessian: Hessian) -> None:
        band, self.exact = hessian.band, hessian.band.is_positive
        if not self.exact:
            neighbours = np.append(abs(band.off), 0) + np.append(0, abs(band.off))
            diagonal = np.maximum(abs(band.diagonal), 1.001 * neighbours)
            band = Band(diagonal + _LEAST_EIGENVALUE * (diagonal.max() or 1), band.off, band.start)
        self.band, self.multipliers = band, band.solve(hessian.cross)
        self.schur = hessian.corner - hessian.cross.T @ self.multipliers
        self._root, failed = lapack.dpotrf(self.schur, lower=True) if self.schur.size else (self.schur, 0)
        if failed:
            # Flipping negative curvature keeps the step's size, and points it downhill.
            units, values, vectors = scaled_eigh(self.schur, abs(hessian.corner.diagonal()))
            values = np.maximum(abs(values), _LEAST_EIGENVALUE * max(abs(values).max(), 1))
            half = (vectors * np.sqrt(values)).T * units
            self.exact, self.schur, self._root = False, half.T @ half, np.linalg.qr(half)[1].T

    def reduce(self, right: np.ndarray) -> np.ndarray:
        """The right-hand side that goes with `schur`."""
        own, rest = self.band.split(right)
        return rest - self.multipliers.T @ own

    def complete(self, right: np.ndarray, tail: np.ndarray) -> np.ndarray:
        """The whole solution, from its part outside the band."""
        return self.band.joined(self.band.solve(right[self.band.places]) - self.multipliers @ tail, tail)

    def solve(self, right: np.ndarray) -> np.ndarray:
        tail = self.reduce(right)
        return self.complete(right, lapack.dpotrs(self._root, tail, lower=True)[0] if tail.size else tail)

    @cached_property
    def inverse_root(self) -> np.ndarray:
        """R such that the inverse Hessian is R R', plus the band's own inverse in its corner."""
        tail = lapack.dtrtri(self._root, lower=True)[0].T if self._root.size else self._root
        return self.band.joined(-self.multipliers @ tail, tail)


@dataclass(frozen=True)
class Covariance:
    """root root', plus the inverse of `band` at its places. Never K x K unless asked for.

    The columns of `unidentified` are the directions that the data leave undetermined. A Jacobian may leave
    out the last parameters, those of random effects, if it does not depend on them.
    """

    band: Band
    root: np.ndarray
    unidentified: np.ndarray
    saturated: np.ndarray = field(default_factory=lambda: np.zeros(0, np.intp))
    """The places of a large category's separated dummies, each of which is such a direction."""

    def diagonal(self) -> np.ndarray:
        variances = (self.root**2).sum(1)
        variances[self.band.places] += self.band.inverse_diagonal
        return np.where(self.unidentified.any(1), np.nan, variances)

    def of(self, jacobian: np.ndarray) -> np.ndarray:
        """The covariance (M, M) of M functions of the parameters, by the delta method."""
        top, rooted = jacobian[:, self.band.places], self._rooted(jacobian)
        known = np.where(self.is_unidentified(jacobian), np.nan, 1)
        return (rooted @ rooted.T + top @ self.band.solve(top.T)) * np.outer(known, known)

    def band_statistic(self, values: np.ndarray, is_kept: np.ndarray) -> float:
        """Wald's, that the kept parameters of a diagonal band are 0, by Woodbury's identity."""
        precision, root = self.band.diagonal[is_kept], self.root[self.band.places][is_kept]
        pulled = (own := values[self.band.places][is_kept] * precision) @ root
        inner = np.eye(root.shape[1]) + root.T @ (root * precision[:, None])
        return float(own @ (own / precision) - pulled @ np.linalg.solve(inner, pulled))

    def variances(self, jacobian: np.ndarray) -> np.ndarray:
        """The diagonal of `of`, (M,)."""
        top = jacobian[:, self.band.places].T
        variances = (self._rooted(jacobian) ** 2).sum(1) + (top * self.band.solve(top)).sum(0)
        return np.where(self.is_unidentified(jacobian), np.nan, variances)

    def of_mixtures(self, mixing: Any, is_joint: bool = True) -> Covariance:
        """With the first K parameters replaced by the sparse `mixing` (J, K) times them.

        Unless it `is_joint`, `mixing` only picks some, and the result is for functions that each use one.
        """
        root, unidentified = (mixed(mixing, each) for each in (self.root, self.unidentified))
        if not len(self.band):
            return Covariance(NO_BAND, root, unidentified)
        if not is_joint:
            precisions = 1 / (mixing @ self.band.inverse_diagonal)
            return Covariance(Band(precisions, np.zeros(len(precisions) - 1)), root, unidentified)
        banded = covariance_root(
            np.array([mixing @ self.band.solve(row.toarray().ravel()) for row in mixing])
        )
        return Covariance(
            NO_BAND, np.c_[root, np.pad(banded, ((0, len(root) - len(banded)), (0, 0)))], unidentified
        )

    def is_unidentified(self, jacobian: np.ndarray, directions: np.ndarray | None = None) -> np.ndarray:
        """Which functions move along the unidentified directions, or along others."""
        unidentified = (self.unidentified if directions is None else directions)[: jacobian.shape[1]]
        jacobian = jacobian[:, : len(unidentified)]
        alone = abs(jacobian[:, self.saturated]).max(1, initial=0) * (directions is None)
        if not (unidentified.size or alone.any()):
            return np.zeros(len(jacobian), bool)
        # Unidentified directions move the logits by about 1, so compare with how far all the parameters move the function.
        size = np.linalg.norm(self._rooted(jacobian), axis=1)
        reach = size[:, None] + abs(jacobian) @ abs(unidentified)
        return (abs(jacobian @ unidentified) > 1e-3 * reach).any(1) | (alone > 1e-3 * size)

    def _rooted(self, jacobian: np.ndarray) -> np.ndarray:
        return jacobian @ self.root[: jacobian.shape[1]]
