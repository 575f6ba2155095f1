"""Any random effects, integrated out by the Laplace approximation, with its exact gradient."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ordinate._utils.threads import single_threaded_blas
from ordinate.solver.line_search import backtrack
from ordinate.solver.margins import Margins, through_spread
from ordinate.solver.mixed.iterative import Crossing, RoughPrecision, StochasticPrecision
from ordinate.solver.mixed.nested import NestedPrecision
from ordinate.solver.mixed.precision import Loadings, Precision
from ordinate.solver.mixed.structure import Grouped

# Of crossed effects outside the largest grouping: past the first, a rough loss does most of the work, and past the
# second, the true one is stochastic.
_MOST_QUICK_EFFECTS, _MOST_DENSE_EFFECTS = 500, 1_500

type AnyPrecision = Precision | NestedPrecision | RoughPrecision

Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]
"""From parameters to a loss and its gradient."""


@dataclass(frozen=True)
class Modes:
    """The conditional modes of the random effects, with the loss, row terms and precision there."""

    effects: np.ndarray
    loss: float
    margins: Margins
    terms: Any
    precision: AnyPrecision


class Laplace:
    """The approximate marginal loss. Each search for the modes starts from the last one's, which are near."""

    def __init__(self, data: Grouped) -> None:
        self.data, self.is_rough = data, False
        self._last: Modes | None = None
        self._crossing: Crossing | None = None
        if data.crossed_effects > _MOST_QUICK_EFFECTS:
            self._crossing = Crossing(Loadings(data, [np.eye(grouping.width) for grouping in data.groupings]))

    def rough(self) -> Laplace | None:
        """A much quicker loss with nearly the same curvature, where there is need of one."""
        if self._crossing is None:
            return None
        (other := copy(self)).is_rough = True
        return other

    def follow(self, other: Laplace) -> None:
        """Starts the next search from the other's last modes."""
        self._last = other._last

    def modes(self, parameters: np.ndarray) -> Modes:
        margins = self.data.margins(parameters)
        loadings = Loadings(self.data, self.data.roots_at(parameters))

        def at(effects: np.ndarray) -> tuple[Any, float]:
            terms = replace(margins, score=margins.score + loadings.times(effects)).terms()
            return terms, terms.loss + effects @ effects / 2

        effects, precision = np.zeros(loadings.total), None
        if self._last:
            effects, precision = self._last.effects, self._last.precision
        (terms, loss), previous = at(effects), np.inf
        for _ in range(200):
            gradient = effects + loadings.transpose_times(terms.score_gradient)
            step = None if precision is None else precision.solve(gradient)
            # Decomposing the precision is the costly part, so an old one serves while it makes quick progress.
            if step is None or gradient @ step > previous / 30:
                precision = self._precision(loadings, np.maximum(terms.score_curvature, 0), is_rough=True)
                step = precision.solve(gradient)
            previous = gradient @ step
            if not previous > (1e-11 if self._crossing else 1e-21 * len(margins.score)):
                break
            ceiling = loss + 1e-12 * abs(loss)
            share, found = backtrack(
                lambda share: at(effects - share * step), lambda found, _: found[1] <= ceiling, 40
            )
            if share:
                effects, (terms, loss) = effects - share * step, found
        if not np.isfinite(loss):
            raise np.linalg.LinAlgError
        self._last = Modes(
            effects, loss, margins, terms, self._precision(loadings, terms.score_curvature, self.is_rough)
        )
        return self._last

    def modes_if_any(self, parameters: np.ndarray) -> Modes | None:
        if not self.data.likelihood.allows(parameters):
            return None
        try:
            with np.errstate(all="ignore"):
                return self.modes(parameters)
        except np.linalg.LinAlgError:
            return None

    def _precision(self, loadings: Loadings, weight: np.ndarray, is_rough: bool) -> AnyPrecision:
        if self.data.parents is not None:
            return NestedPrecision(loadings, weight, self.data.parents)
        if self._crossing and is_rough:
            return RoughPrecision(loadings, weight, self._crossing)
        if self._crossing and self.data.crossed_effects > _MOST_DENSE_EFFECTS:
            return StochasticPrecision(loadings, weight, self._crossing)
        return Precision(loadings, weight)

    @single_threaded_blas()
    def __call__(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss and its gradient. Its matrices are middling, so BLAS's threads would only wait for each other."""
        if (modes := self.modes_if_any(parameters)) is None:
            return np.inf, np.zeros_like(parameters)
        try:
            return modes.loss + modes.precision.log_determinant / 2, self._gradient(modes)
        except np.linalg.LinAlgError:
            return np.inf, np.zeros_like(parameters)

    def _gradient(self, modes: Modes) -> np.ndarray:
        terms, precision, loadings = modes.terms, modes.precision, modes.precision.loadings
        covariance = np.einsum("nab,nb->na", precision.row_covariances(), loadings.values)
        variance = np.einsum("na,na->n", covariance, loadings.values)
        third = terms.third_along_shift() * variance / 2
        # The determinant also moves because the modes do; one solve accounts for that.
        adjoint = precision.solve(loadings.transpose_times(-third.sum(0)))
        by_margin = terms.first + third + (pulled := loadings.times(adjoint)) * terms.second_times()
        by_score, by_spread = -by_margin.sum(0), None
        if modes.margins.spread is not None:
            # The spread also divides the row's gradient once, and its curvature twice.
            by_spread = through_spread(terms, by_margin)
            by_spread += pulled * terms.score_gradient - variance * terms.score_curvature
        by_loading = (
            by_score[:, None] * modes.effects[loadings.places]
            + terms.score_curvature[:, None] * covariance
            - terms.score_gradient[:, None] * adjoint[loadings.places]
        )
        groupings = self.data.groupings
        parts = np.split(by_loading, np.cumsum([grouping.width for grouping in groupings])[:-1], axis=1)
        by_root = [
            (grouping.columns.T @ part)[grouping.free]
            for grouping, part in zip(groupings, parts, strict=True)
        ]
        return np.concatenate([modes.margins.gradient(terms, by_margin, by_spread), *by_root])
