"""The loss, gradient and Hessian of one block of rows. They add up over blocks, threads and machines.

A margin is a row's distance from a threshold, as the link sees it. A row's loss depends only on its margins.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ordinate._utils.threads import product
from ordinate.core import Array, Family, RowTerms
from ordinate.solver.columns import Origins, dense_if_quicker, gram
from ordinate.solver.hessian import Band, Hessian
from ordinate.solver.rows import Rows, to_dense

# A margin in which its row's log-probability has a derivative below this no longer informs the fit.
_SATURATED = 1e-7


@dataclass(frozen=True)
class Totals:
    loss: float
    gradient: np.ndarray
    hessian: Hessian | None = None

    def __add__(self, other: Totals) -> Totals:
        with np.errstate(all="ignore"):
            hessian = self.hessian + other.hessian if self.hessian and other.hessian else None
            return Totals(self.loss + other.loss, self.gradient + other.gradient, hessian)


@dataclass(frozen=True)
class Layout:
    """The order of the parameters: thresholds, each nominal column's slopes by cut, slopes, dispersion terms.

    The logit at cut k is (x slopes + w nominal_k + offset - threshold_k) / exp(z dispersion), where x, w and z
    are a row's feature, nominal and dispersion columns.
    """

    cuts: int
    nominal: int
    features: int
    dispersion: int

    @cached_property
    def slopes(self) -> slice:
        start = self.cuts * (1 + self.nominal)
        return slice(start, start + self.features)

    def __len__(self) -> int:
        return self.slopes.stop + self.dispersion

    def split(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Views of the thresholds (K-1, ...), nominal slopes (Q, K-1, ...), slopes and dispersion terms."""
        shape = self.nominal, self.cuts, *parameters.shape[1:]
        nominal = parameters[self.cuts : self.slopes.start].reshape(shape)
        return parameters[: self.cuts], nominal, parameters[self.slopes], parameters[self.slopes.stop :]

    def places(self, nominal: list[int], features: list[int], dispersion: list[int]) -> np.ndarray:
        """The positions of the parameters that belong to these columns."""
        _, by_cut, slopes, dispersion_slopes = self.split(np.arange(len(self)))
        return np.concatenate([by_cut[nominal].ravel(), slopes[features], dispersion_slopes[dispersion]])

    def by_column(self, by_parameter: np.ndarray) -> np.ndarray:
        """The inverse of `by_parameter`."""
        start = self.slopes.start
        return np.append(by_parameter[self.cuts : start : self.cuts], by_parameter[start:])

    def by_parameter(self, by_column: np.ndarray, thresholds: float) -> np.ndarray:
        """One value for each nominal, feature and dispersion column, spread over the parameters."""
        by_cut = np.append(np.array(thresholds, by_column.dtype), by_column[: self.nominal])
        return np.concatenate([by_cut.repeat(self.cuts), by_column[self.nominal :]])


@dataclass(frozen=True)
class Likelihood:
    """A model's loss as a function of its parameters, with columns measured from `origins`."""

    family: Family
    layout: Layout
    origins: Origins

    @property
    def margins(self) -> int:
        return self.family.margins(self.layout.cuts)

    def allows(self, parameters: np.ndarray) -> bool:
        """False where the thresholds are out of order, which needs no pass over the data to see."""
        if not self.family.is_ordered or self.layout.nominal:
            return True
        return bool((parameters[1 : self.layout.cuts] > parameters[: self.layout.cuts - 1]).all())

    def totals(self, parameters: np.ndarray, hessian: bool, block: Rows) -> Totals:
        with np.errstate(all="ignore"):
            terms, features, by_cut, dispersion = self._terms(parameters, block)
            parts = [terms.by_cut(terms.first)]
            parts += [terms.by_cut(terms.first * column) for column in by_cut[1:]]
            parts.append(product(terms.score_gradient, features))
            if dispersion is not None:
                parts.append(-(terms.first * _finite(terms.margins)).sum(0) @ dispersion)
            second = _hessian(terms, features, by_cut, dispersion) if hessian else None
            return Totals(terms.loss, np.concatenate(parts), second)

    def support(self, parameters: np.ndarray, block: Rows) -> Hessian:
        """The Gram matrix of the margins that still inform the fit. What it misses has no finite estimate."""
        with np.errstate(all="ignore"):
            terms, features, by_cut, dispersion = self._terms(parameters, block)
            return _hessian(_Support(terms), features, by_cut, dispersion)

    def crossings(self, parameters: np.ndarray, depth: float, block: Rows) -> int:
        """How many rows have thresholds that are out of order by more than `depth`."""
        thresholds, nominal_slopes, _, _ = self.layout.split(parameters)
        shifts = np.diff(nominal_slopes).T @ (self.origins.nominal - block.nominal).T
        gaps = np.diff(thresholds)[:, None] + shifts
        return int((gaps < -depth).any(0).sum())

    def probabilities(self, parameters: np.ndarray, block: Rows) -> np.ndarray:
        """That of each row's own level, (N,)."""
        with np.errstate(all="ignore"):
            return np.exp(self._terms(parameters, block)[0].log_likelihood)

    def row_gradients(self, parameters: np.ndarray, block: Rows) -> np.ndarray:
        """The gradient of each row's weighted loss, (N, P)."""
        terms, features, by_cut, dispersion = self._terms(parameters, block)
        first = terms.by_row(terms.first)
        parts = [first if column is None else first * column for column in by_cut]
        parts.append(to_dense(features).T * terms.score_gradient)
        if dispersion is not None:
            parts.append(dispersion.T * -(terms.first * _finite(terms.margins)).sum(0))
        return np.concatenate(parts).T

    def _terms(self, parameters: np.ndarray, block: Rows) -> tuple[RowTerms, Array, list, np.ndarray | None]:
        """The row terms; the features; what each by-cut parameter multiplies (None: 1); the dispersion columns."""
        thresholds, nominal_slopes, slopes, dispersion_slopes = self.layout.split(parameters)
        features = self.origins.centred_features(block)
        score = features @ slopes
        if block.offset is not None:
            score += block.offset
        by_cut, dispersion, spread = [None], None, None
        if block.nominal is not None:
            nominal = np.ascontiguousarray((self.origins.nominal - block.nominal).T)
            thresholds = thresholds[:, None] + nominal_slopes.T @ nominal
            by_cut += list(nominal)
        if block.dispersion is not None:
            dispersion = block.dispersion - self.origins.dispersion
            spread = np.exp(dispersion @ dispersion_slopes)
        terms = self.family.row_terms(block.ranks, score, thresholds, block.weight, spread)
        return terms, features, by_cut, dispersion


class _Support:
    """Stands in for row terms, with curvature 1 at each unsaturated margin and nothing else."""

    def __init__(self, terms: RowTerms) -> None:
        self.margins, self.by_cut, self.first = terms.margins, terms.by_cut, np.zeros(1)
        self._diagonal = terms.unsaturated(_SATURATED).astype(np.float64)

    def second_times(self, vector: np.ndarray | None = None) -> np.ndarray:
        return self._diagonal if vector is None else self._diagonal * vector

    def second_by_cut(self, multiplier: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        diagonal = self.by_cut(self.second_times(multiplier))
        return diagonal, np.zeros(len(diagonal) - 1)


def _hessian(
    terms: RowTerms | _Support, features: Array, by_cut: list, dispersion: np.ndarray | None
) -> Hessian:
    features, curvature = dense_if_quicker(features), terms.second_times()
    top, corner = terms.second_by_cut(), gram(features, curvature.sum(0))
    if len(by_cut) == 1 and dispersion is None and isinstance(top, tuple):
        return Hessian(Band(*top), -terms.by_cut(curvature, features), corner)

    def cut_block(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray:
        block = top if second is None else terms.second_by_cut(second if first is None else first * second)
        return Band(*block).dense() if isinstance(block, tuple) else block

    def against(values: np.ndarray, columns: Array) -> np.ndarray:
        parts = [terms.by_cut(values if column is None else values * column, columns) for column in by_cut]
        return -np.concatenate(parts)

    places = range(len(by_cut))
    blocks = {(i, j): cut_block(by_cut[i], by_cut[j]) for i in places for j in places[i:]}
    cuts = np.block([[blocks[min(i, j), max(i, j)] for j in places] for i in places])
    cross = against(curvature, features)
    if dispersion is not None:
        margins = _finite(terms.margins)
        stretch = terms.first + terms.second_times(margins)
        mixed = features.T @ (dispersion * stretch.sum(0)[:, None])
        cross = np.c_[cross, against(stretch, dispersion)]
        corner = np.block([[corner, mixed], [mixed.T, gram(dispersion, (stretch * margins).sum(0))]])
    return Hessian.from_dense(np.block([[cuts, cross], [cross.T, corner]]))


def _finite(margins: np.ndarray) -> np.ndarray:
    """The open ends of the scale do not move with the spread."""
    return np.where(np.isinf(margins), 0, margins)
