"""Any random effects, integrated out by the Laplace approximation, with its exact gradient."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ordinate.solver.hessian import Cholesky, Hessian
from ordinate.solver.line_search import backtrack
from ordinate.solver.margins import Margins, through_spread
from ordinate.solver.mixed.nested import NestedPrecision
from ordinate.solver.mixed.precision import Loadings, Precision
from ordinate.solver.mixed.structure import Grouped, Optimum

# The step of the finite differences that give the Hessian, roughly in standard errors.
_HESSIAN_STEP = 1e-4

Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]
"""From parameters to a loss and its gradient."""


@dataclass(frozen=True)
class Modes:
    """The conditional modes of the random effects, with the loss, row terms and precision there."""

    effects: np.ndarray
    loss: float
    margins: Margins
    terms: Any
    precision: Precision | NestedPrecision


class Laplace:
    """The approximate marginal loss. Each search for the modes starts from the last one's, which are near."""

    def __init__(self, data: Grouped) -> None:
        self.data = data
        self._last: Modes | None = None

    def modes(self, parameters: np.ndarray) -> Modes:
        margins = self.data.margins(parameters)
        loadings = Loadings(self.data.groupings, self.data.roots_at(parameters))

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
                precision = self._precision(loadings, np.maximum(terms.score_curvature, 0))
                step = precision.solve(gradient)
            previous = gradient @ step
            if not previous > 1e-21 * len(margins.score):
                break
            ceiling = loss + 1e-12 * abs(loss)
            share, found = backtrack(
                lambda share: at(effects - share * step), lambda found, _: found[1] <= ceiling, 40
            )
            if share:
                effects, (terms, loss) = effects - share * step, found
        if not np.isfinite(loss):
            raise np.linalg.LinAlgError
        self._last = Modes(effects, loss, margins, terms, self._precision(loadings, terms.score_curvature))
        return self._last

    def modes_if_any(self, parameters: np.ndarray) -> Modes | None:
        if not self.data.likelihood.allows(parameters):
            return None
        try:
            with np.errstate(all="ignore"):
                return self.modes(parameters)
        except np.linalg.LinAlgError:
            return None

    def _precision(self, loadings: Loadings, weight: np.ndarray) -> Precision | NestedPrecision:
        parents = self.data.parents
        return Precision(loadings, weight) if parents is None else NestedPrecision(loadings, weight, parents)

    def __call__(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss and its gradient."""
        if (modes := self.modes_if_any(parameters)) is None:
            return np.inf, np.zeros_like(parameters)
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
        gradient = np.concatenate([modes.margins.gradient(terms, by_margin, by_spread), *by_root])
        return modes.loss + precision.log_determinant / 2, gradient


def maximise(laplace: Objective, start: np.ndarray, basis: np.ndarray, tick: Any) -> Optimum:
    """BFGS along the columns of `basis`, each about a standard error long; then Newton's method to finish."""
    from scipy import optimize

    def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = laplace(start + basis @ x)
        tick()
        return loss, basis.T @ gradient

    with np.errstate(invalid="ignore"):
        result = optimize.minimize(
            objective, np.zeros(basis.shape[1]), jac=True, method="BFGS", options={"gtol": 1e-3}
        )
    x, (loss, gradient) = result.x, objective(result.x)
    moves = _HESSIAN_STEP * np.eye(len(x))
    hessian = np.array([objective(x + move)[1] - gradient for move in moves]) / _HESSIAN_STEP
    hessian = (hessian + hessian.T) / 2
    cholesky = Cholesky(Hessian.from_dense(hessian))
    for _ in range(10):
        step = cholesky.solve(gradient)
        if gradient @ step < 1e-12 or not (trial := objective(x - step))[0] <= loss + 1e-9:
            break
        x, (loss, gradient) = x - step, trial
    units = np.linalg.norm(basis, axis=1) + ~basis.any(1)
    inverse = np.linalg.pinv(basis / units[:, None], rcond=1e-13) / units
    converged = bool(np.isfinite(loss) and gradient @ cholesky.solve(gradient) < 1e-4)
    return Optimum(start + basis @ x, loss, inverse.T @ hessian @ inverse, result.nit, converged)
