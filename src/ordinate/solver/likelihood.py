"""The loss, gradient and Hessian of one block of rows. They add up over blocks, threads and machines."""

from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np
from scipy import sparse

from ordinate.core import Family, RowTerms, WithCodes
from ordinate.core.arrays import blocks
from ordinate.core.dummies import to_dense
from ordinate.solver.columns import Origins
from ordinate.solver.hessian import Hessian
from ordinate.solver.long_sequences import LEAST_CUTS, LongSequence, suits_grid
from ordinate.solver.margins import Margins, through_spread
from ordinate.solver.rows import Rows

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

    @property
    def is_long_sequence(self) -> bool:
        """If so, `totals` takes blocks of any length."""
        layout = self.layout
        return (
            self.family.is_stepwise
            and layout.cuts >= LEAST_CUTS
            and not (layout.nominal or layout.dispersion)
        )

    def allows(self, parameters: np.ndarray) -> bool:
        """False where the thresholds are out of order, which needs no pass over the data to see."""
        if not self.family.is_ordered or self.layout.nominal:
            return True
        return bool((parameters[1 : self.layout.cuts] > parameters[: self.layout.cuts - 1]).all())

    def totals(self, parameters: np.ndarray, hessian: bool, block: Rows) -> Totals:
        with np.errstate(all="ignore"):
            margins = self.at(parameters, block)
            if not self.is_long_sequence:
                return _totals(margins, hessian)
            if block.top is None and suits_grid(margins):
                sequence = LongSequence(margins)
                return Totals(sequence.loss, sequence.gradient(), sequence.hessian() if hessian else None)
            parts = (block[some] for some in blocks(len(block), self.margins))
            return reduce(add, (_totals(self.at(parameters, part), hessian) for part in parts))

    def support(self, parameters: np.ndarray, block: Rows) -> Hessian:
        """The Gram matrix of the margins that still inform the fit. What it misses has no finite estimate."""
        with np.errstate(all="ignore"):
            margins = self.at(parameters, block)
            return margins.hessian(_Support(margins.terms()))

    def crossings(self, parameters: np.ndarray, depth: float, block: Rows) -> int:
        """How many rows have thresholds that are out of order by more than `depth`."""
        thresholds, nominal_slopes, _, _ = self.layout.split(parameters)
        shifts = np.diff(nominal_slopes).T @ (self.origins.nominal - block.nominal).T
        gaps = np.diff(thresholds)[:, None] + shifts
        return int((gaps < -depth).any(0).sum())

    def row_gradients(self, parameters: np.ndarray, block: Rows) -> Any:
        """The gradient of each row's weighted loss, (N, P); sparse if a category stays as its codes."""
        terms = (margins := self.at(parameters, block)).terms()
        first = terms.by_row(terms.first)
        parts = [first if column is None else first * column for column in margins.by_cut]
        if isinstance(margins.features, WithCodes):
            by_slope = margins.features.tocsr() * terms.score_gradient[:, None]
            return sparse.hstack([sparse.csr_array(first.T), by_slope], format="csr")
        parts.append(to_dense(margins.features).T * terms.score_gradient)
        if margins.dispersion is not None:
            parts.append(margins.dispersion.T * through_spread(terms, terms.first))
        return np.concatenate(parts).T

    def logits_of_many(
        self, parameters: np.ndarray, block: Rows
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """For B sets of parameters (P, B): the scores (B, N), the thresholds (K-1, B, N) and any spread (B, N)."""
        thresholds, nominal_slopes, slopes, dispersion_slopes = self.layout.split(parameters)
        score = slopes.T @ self.origins.centred_features(block).T + (
            0 if block.offset is None else block.offset
        )
        cuts = np.broadcast_to(thresholds[..., None], (len(thresholds), *score.shape))
        if block.nominal is not None:
            cuts = cuts + np.einsum("qkb,nq->kbn", nominal_slopes, self.origins.nominal - block.nominal)
        if block.dispersion is None:
            return score, cuts, None
        return score, cuts, np.exp(dispersion_slopes.T @ (block.dispersion - self.origins.dispersion).T)

    def at(self, parameters: np.ndarray, block: Rows) -> Margins:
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
        return Margins(self.family, block, features, by_cut, dispersion, thresholds, score, spread)


def _totals(margins: Margins, hessian: bool) -> Totals:
    terms = margins.terms()
    return Totals(
        terms.loss, margins.gradient(terms, terms.first), margins.hessian(terms) if hessian else None
    )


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
