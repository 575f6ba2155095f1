"""The precision of very many crossed random effects, which is never decomposed.

The first grouping is eliminated, and the rest is solved by conjugate gradients. Its log-determinant and its inverse's
entries come from the same solves, on seeded random probes (Kündig and Sigrist, arXiv 2505.09552).
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ordinate._utils.threads import map_threaded
from ordinate.core import blocks
from ordinate.solver.mixed.precision import Loadings, inverses

_MOST_STEPS, _TOLERANCE = 1_000, 1e-7
# The probes are as many as keep a variance within this many of its standard errors.
_NOISE, _FEWEST_PROBES, _MOST_PROBES = 0.03, 16, 256
# A grouping with no more effects than this gets a probe for each, and so no noise.
_MOST_EXACT_EFFECTS = 128


class _Pattern:
    """Where entries fall in a sparse matrix, which is worked out once for all their values."""

    def __init__(self, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> None:
        cells, places = np.unique(rows * shape[1] + columns, return_inverse=True)
        self._places, self._shape = places.ravel(), shape
        self._indices = (cells % shape[1]).astype(np.int32)
        self._bounds = np.searchsorted(cells, np.arange(shape[0] + 1) * shape[1]).astype(np.int32)

    def filled(self, values: np.ndarray) -> Any:
        return sparse.csr_array(
            (np.bincount(self._places, values.ravel()), self._indices, self._bounds), self._shape
        )


class Crossing:
    """What the precisions of one model share."""

    def __init__(self, loadings: Loadings) -> None:
        width, rest = loadings.first.width, loadings.total - loadings.size
        own, others = loadings.places[:, :width], loadings.places[:, width:] - loadings.size
        self.cross = _Pattern(own[:, :, None], others[:, None], (loadings.size, rest))
        self.among = _Pattern(others[:, :, None], others[:, None], (rest, rest))
        self.probes: tuple[np.ndarray, np.ndarray] | None = None


class RoughPrecision:
    """As `Precision`. It solves exactly, but its determinant and covariances take each group as if alone."""

    def __init__(self, loadings: Loadings, weight: np.ndarray, crossing: Crossing) -> None:
        self.loadings, self._crossing, first = loadings, crossing, loadings.first
        own, others = loadings.values[:, : first.width], loadings.values[:, first.width :]
        weighted = (own * weight[:, None])[:, :, None]
        block = np.add.reduceat(weighted * own[:, None], first.starts) + np.eye(first.width)
        self._block_inverse, self._own_log_determinant = inverses(block)
        self._first = sparse.bsr_array(
            (self._block_inverse, np.arange(first.groups), np.arange(first.groups + 1))
        ).tocsr()
        self._cross = crossing.cross.filled(weighted * others[:, None])
        self._among = crossing.among.filled((others * weight[:, None])[:, :, None] * others[:, None])

    def solve(self, right: np.ndarray) -> np.ndarray:
        head, tail = np.split(right, [self.loadings.size])
        units = (1 + abs(self._among.diagonal()))[:, None] ** -0.5
        reduced = units * (tail - self._cross.T @ (self._first @ head))[:, None]
        tail = (
            units * _conjugate_gradients(lambda each: units * self._schur_times(units * each), reduced)[0]
        )[:, 0]
        return np.concatenate([self._first @ (head - self._cross @ tail), tail])

    @property
    def log_determinant(self) -> float:
        return self._own_log_determinant + sum(value for _, value in self._alone)

    def row_covariances(self) -> np.ndarray:
        ends = np.cumsum([0, *self.loadings.widths])
        covariances = np.zeros((len(self.loadings.places), ends[-1], ends[-1]))
        parts = [self._block_inverse, *(inverse for inverse, _ in self._alone)]
        for start, stop, grouping, inverse in zip(
            ends, ends[1:], self.loadings.groupings, parts, strict=False
        ):
            covariances[:, start:stop, start:stop] = inverse.take(grouping.codes, 0)
        return covariances

    @cached_property
    def _alone(self) -> list[tuple[np.ndarray, float]]:
        found, start = [], 0
        for grouping in self.loadings.groupings[1:]:
            places = np.arange(start, start := start + grouping.size).reshape(-1, grouping.width)
            rows, columns = np.broadcast_arrays(places[:, :, None], places[:, None])
            found.append(
                inverses(
                    self._among[rows.ravel(), columns.ravel()].reshape(rows.shape) + np.eye(grouping.width)
                )
            )
        return found

    def _schur_times(self, columns: np.ndarray) -> np.ndarray:
        return columns + self._among @ columns - self._cross.T @ (self._first @ (self._cross @ columns))


class StochasticPrecision(RoughPrecision):
    """The probes estimate only what the diagonal of the eliminated precision leaves out."""

    @property
    def log_determinant(self) -> float:
        return self._own_log_determinant - 2 * np.log(self._units).sum() + self._probed[2]

    def row_covariances(self) -> np.ndarray:
        loadings, (left, right, _), diagonal = self.loadings, self._probed, self._units[:, 0] ** 2
        width, multipliers, codes = loadings.first.width, self._multipliers, loadings.first.codes
        places = loadings.places[:, width:] - loadings.size
        followed, moved = ((multipliers @ each).reshape(-1, width, each.shape[1]) for each in (left, right))
        own = self._block_inverse + (followed @ moved.mT + moved @ followed.mT) / 2
        for a, b in np.ndindex(width, width):
            own[:, a, b] += multipliers[a::width].multiply(multipliers[b::width]) @ diagonal
        covariances = np.empty((len(places), *loadings.places.shape[1:] * 2))

        def fill(rows: slice) -> None:
            some, probes = places[rows], right[places[rows]]
            among = np.einsum("nap,nbp->nab", left[some], probes)
            covariances[rows, width:, width:] = (among + among.mT) / 2 + diagonal[some][:, None] * np.eye(
                some.shape[1]
            )
            at = np.broadcast_arrays(loadings.places[rows, :width, None], some[:, None])
            direct = multipliers[at[0].ravel(), at[1].ravel()].reshape(at[0].shape) * diagonal[some][:, None]
            covariances[rows, :width, width:] = -direct - np.einsum(
                "nap,nbp->nab", followed[codes[rows]], probes
            )

        map_threaded(fill, blocks(len(places), left.shape[1] // 2))
        covariances[:, width:, :width], covariances[:, :width, :width] = (
            covariances[:, :width, width:].mT,
            own[codes],
        )
        return covariances

    @cached_property
    def _multipliers(self) -> Any:
        (multipliers := self._first @ self._cross).sort_indices()
        return multipliers

    @cached_property
    def _units(self) -> np.ndarray:
        """Those in which the eliminated precision has a unit diagonal, (M, 1)."""
        diagonal = 1 + self._among.diagonal() - self._cross.multiply(self._multipliers).sum(0)
        if not (diagonal > 0).all():
            raise np.linalg.LinAlgError
        return diagonal[:, None] ** -0.5

    def _scaled_times(self, columns: np.ndarray) -> np.ndarray:
        return self._units * self._schur_times(self._units * columns)

    @cached_property
    def _probed(self) -> tuple[np.ndarray, np.ndarray, float]:
        """L and R, such that L R' is the inverse less that of its diagonal; and the same for the log-determinant."""
        probes, shares = self._crossing.probes = self._crossing.probes or self._new_probes()
        batches = np.array_split(probes, 2 * -(-len(shares) // 32), axis=1)
        found = map_threaded(
            lambda batch: _conjugate_gradients(self._scaled_times, np.ascontiguousarray(batch)), batches
        )
        solved, logs = (
            np.hstack([each for each, *_ in found]),
            np.concatenate([_curved_part(*each[1:]) for each in found]),
        )
        left, right, is_exact = self._units * (solved - probes), self._units * probes * shares, shares == 1
        # A probe of one effect gives its column exactly, and so its row too.
        is_known = probes[:, is_exact].any(1, keepdims=True)
        mirrored = right[:, is_exact], left[:, is_exact] * ~is_known
        left = np.where(is_known & ~is_exact, 0, left)
        return np.c_[left, mirrored[0]], np.c_[right, mirrored[1]], float(logs * (probes**2).sum(0) @ shares)

    def _new_probes(self) -> tuple[np.ndarray, np.ndarray]:
        """(M, S), and their weights."""
        sizes, rng = [grouping.size for grouping in self.loadings.groupings[1:]], np.random.default_rng(0)
        is_exact = np.repeat(np.less_equal(sizes, _MOST_EXACT_EFFECTS), sizes)

        def signs(count: int) -> np.ndarray:
            return rng.choice([-1.0, 1.0], (len(is_exact), count)) * ~is_exact[:, None]

        squares = ((self._scaled_times(pilot := signs(8)) - pilot) ** 2).mean(1) * ~is_exact
        worst = max(part.mean() for part in np.split(squares, np.cumsum(sizes)[:-1]))
        count = int(np.clip(worst / _NOISE**2, _FEWEST_PROBES, _MOST_PROBES))
        exact = np.arange(len(is_exact))[:, None] == np.flatnonzero(is_exact)
        return np.hstack([signs(count), exact]), np.append(np.full(count, 1 / count), np.ones(exact.shape[1]))


def _conjugate_gradients(
    times: Callable[[np.ndarray], np.ndarray], right: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The solution for each column; and each step's length, and the share of the last direction in the next."""
    solution, residual, direction, lengths, carries = np.zeros_like(right), right.copy(), right.copy(), [], []
    squares = np.einsum("mp,mp->p", right, right)
    least = _TOLERANCE**2 * squares
    for _ in range(_MOST_STEPS):
        is_live, image = squares > least, times(direction)
        curvature = np.einsum("mp,mp->p", direction, image)
        if (is_live & ~(curvature > 0)).any():
            break
        lengths.append(length := np.divide(squares, curvature, out=np.ones_like(squares), where=is_live))
        solution += length * is_live * direction
        residual -= length * is_live * image
        previous, squares = squares, np.einsum("mp,mp->p", residual, residual)
        carries.append(np.divide(squares, previous, out=np.zeros_like(squares), where=squares > least))
        if not (squares > least).any():
            return solution, np.transpose(lengths), np.transpose(carries)
        direction = residual + carries[-1] * direction
    raise np.linalg.LinAlgError


def _curved_part(lengths: np.ndarray, carries: np.ndarray) -> np.ndarray:
    """Each unit probe's product with log(A) - (A - I), by Lanczos's quadrature. A - I has no trace, only noise."""
    steps, tridiagonal = np.arange(lengths.shape[1]), np.zeros((*lengths.shape, lengths.shape[1]))
    tridiagonal[:, steps, steps] = 1 / lengths
    tridiagonal[:, steps[1:], steps[1:]] += (carries / lengths)[:, :-1]
    tridiagonal[:, steps[1:], steps[:-1]] = (np.sqrt(carries) / lengths)[:, :-1]
    values, vectors = np.linalg.eigh(tridiagonal)
    return (vectors[:, 0] ** 2 * (np.log(values) - values + 1)).sum(1)
