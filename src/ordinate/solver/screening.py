"""Penalised fits that touch only the columns which may leave 0 (the strong rule of Tibshirani et al. 2012)."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ordinate._utils.threads import single_threaded_blas
from ordinate.solver.newton import Tolerance, minimize
from ordinate.solver.penalties import ElasticNet
from ordinate.solver.problem import Problem
from ordinate.solver.rows import Rows
from ordinate.solver.wide import minimize_wide

MOST_NEWTON_COLUMNS = 500
LEAST_RATIO = 0.001
"""A ridge's path starts where one with this L1 ratio would."""
# Past this, the Hessian of the columns in use costs more than L-BFGS's many steps.
_MOST_ACTIVE = 1_200
_MOST_ROUNDS, _STRIDE = 100, 0.7


@dataclass(frozen=True)
class Point:
    alpha: float
    parameters: np.ndarray
    loss: float
    """Without the penalty."""
    pulls: np.ndarray
    """For each feature, the L1 penalty that would just keep it at 0."""
    steps: int = 0
    converged: bool = True
    trend: np.ndarray | float = 0.0
    """How the parameters last moved, for each unit of the penalty's logarithm."""


@dataclass(frozen=True)
class Path:
    problem: Problem
    """With no penalty, on rows in memory."""
    deviations: np.ndarray
    l1_ratio: float

    def origin(self, null: np.ndarray) -> Point:
        """The fit of thresholds alone, at the least penalty that gives it. Under a ridge, none does."""
        problem = replace(
            self._of(columns := np.zeros(0, np.intp)), held=self.deviations[self._places(columns)] > 0
        )
        problem = replace(problem, held=problem.held | self.problem.held[self._places(columns)])
        start = null[self._places(columns)]
        own = minimize(problem, start, problem(start, True), Tolerance(1e-14 * self._weight)).parameters
        point = self._point(np.inf, replace(problem, ridge=None), own, columns)
        others = abs(self._of(columns)(own).gradient) * self._inverse_units[self._places(columns)]
        return replace(
            point, alpha=max(point.pulls.max(initial=1e-12), others.max()) / max(self.l1_ratio, LEAST_RATIO)
        )

    def descend(self, point: Point, alpha: float, precision: float) -> Point:
        """To any lower penalty, in strides short enough for the strong rule."""
        # The products are small, and NumPy's and SciPy's pools of threads would only wait for each other.
        with single_threaded_blas():
            while self.l1_ratio and alpha < _STRIDE**1.2 * point.alpha:
                point = self._next(point, _STRIDE * point.alpha, np.inf)
            return self._next(point, alpha, precision)

    def _next(self, last: Point, alpha: float, precision: float) -> Point:
        """`precision` is the decrement, for each unit of weight, that the last step may leave. Infinite for a rough fit."""
        slopes, limit = self.problem.layout.slopes, alpha * self.l1_ratio
        is_used, point = last.parameters[slopes] != 0, self._foreseen(last, alpha)
        is_wanted = last.pulls > (1.5 * alpha - 0.5 * max(last.alpha, alpha)) * self.l1_ratio
        if is_wide := is_used.sum() > _MOST_ACTIVE:
            # A spare column now costs less than a second round.
            is_wanted = last.pulls > limit / 2
        for _ in range(_MOST_ROUNDS):
            entering = np.flatnonzero(is_wanted & ~is_used)
            most = max(100, is_used.sum() // 2) if self.l1_ratio and not is_wide else len(entering)
            is_used[entering[np.argsort(-point.pulls[entering])[:most]]] = True
            point = self._solved(point, alpha, np.flatnonzero(is_used), precision)
            is_wanted = ~is_used & (point.pulls > limit * (1 + 1e-9))
            if not is_wanted.any() or np.isinf(precision):
                stride = np.log(alpha / last.alpha)
                return replace(
                    point, trend=(point.parameters - last.parameters) / stride if abs(stride) > 0.01 else 0.0
                )
        return replace(point, converged=False)

    def _foreseen(self, last: Point, alpha: float) -> Point:
        """With its parameters carried on along their trend, though not past 0."""
        moved = last.parameters + last.trend * np.clip(np.log(alpha / last.alpha), np.log(_STRIDE), 0)
        moved = np.where(moved * last.parameters > 0, moved, 0)
        is_safe = not self.problem.layout.nominal and self.problem.likelihood.allows(
            self.problem.expand(moved)
        )
        return replace(last, parameters=moved) if is_safe else last

    def _solved(self, last: Point, alpha: float, columns: np.ndarray, precision: float) -> Point:
        places, plain = self._places(columns), self._of(columns)
        problem, start = (
            ElasticNet(alpha, self.l1_ratio).applied_to(plain, self.deviations[places]),
            last.parameters[places],
        )
        if (
            len(columns) > (_MOST_ACTIVE if self.l1_ratio else MOST_NEWTON_COLUMNS)
            and not plain.layout.nominal
        ):
            own, steps, converged = minimize_wide(problem, start, self.deviations[places], precision**0.25)
        else:
            tolerance = Tolerance(min(precision, 1e-4) * self._weight)
            result = minimize(
                problem, start, problem(start, True), tolerance, lasso=problem.lasso, is_thrifty=True
            )
            own, steps, converged = (
                result.parameters,
                result.steps,
                result.decrement <= max(tolerance.decrement, 1e-10 * self._weight),
            )
        return replace(self._point(alpha, plain, own, columns), steps=last.steps + steps, converged=converged)

    def _point(self, alpha: float, part: Problem, own: np.ndarray, columns: np.ndarray) -> Point:
        parameters = np.zeros(len(self.deviations))
        parameters[self._places(columns)] = own
        terms = part.likelihood.at(part.expand(own), part.source).terms()  # type: ignore[arg-type]
        pulls = abs(terms.score_gradient @ self._features) * self._inverse_units[self.problem.layout.slopes]
        return Point(alpha, parameters, terms.loss, pulls)

    def _of(self, columns: np.ndarray) -> Problem:
        """The problem with these features alone."""
        whole, features = self.problem.likelihood, self._features
        if len(columns) < features.shape[1]:
            features = features[:, columns] if sparse.issparse(features) else features.T.take(columns, 0).T
        features = sparse.csr_array(features) if sparse.issparse(features) else features
        origins = replace(whole.origins, features=np.zeros(len(columns)))
        likelihood = replace(whole, layout=replace(whole.layout, features=len(columns)), origins=origins)
        rows, held = replace(self._rows, features=features), self.problem.held[self._places(columns)]
        return replace(self.problem, likelihood=likelihood, source=rows, held=held)

    def _places(self, columns: np.ndarray) -> np.ndarray:
        slopes = self.problem.layout.slopes
        return np.concatenate(
            [np.arange(slopes.start), slopes.start + columns, np.arange(slopes.stop, len(self.deviations))]
        )

    @cached_property
    def _rows(self) -> Rows:
        rows: Any = self.problem.source
        return rows if rows.index is None else rows[:]

    @cached_property
    def _features(self) -> Any:
        """Stored by column, so that some are quick to take."""
        features = self.problem.likelihood.origins.centred_features(self._rows)
        return sparse.csc_array(features) if sparse.issparse(features) else np.asfortranarray(features)

    @cached_property
    def _weight(self) -> float:
        return float(self.problem.source.counts.sum())

    @cached_property
    def _inverse_units(self) -> np.ndarray:
        return np.divide(
            1, self._weight * self.deviations, out=0 * self.deviations, where=self.deviations > 0
        )
