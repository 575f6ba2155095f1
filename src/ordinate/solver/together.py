"""Many small problems on one design, solved side by side, so that Python's cost is paid once for all.

Each starts with its own Hessian at the known optimum, which the rows' Hessians give in one product, and goes on by BFGS.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ordinate._utils.threads import product
from ordinate.solver.margins import through_spread
from ordinate.solver.rows import Rows
from ordinate.solver.solving import Solution

_MOST_CELLS, _MOST_STEPS, _NUDGE = 2**23, 12, 1e-6
_SETTLED = 1e-6


@dataclass(frozen=True)
class Together:
    """Parameters are the problem's own, (B, P)."""

    solution: Solution
    rows: Rows

    @property
    def is_possible(self) -> bool:
        solution, rows = self.solution, self.rows
        is_plain = solution.cholesky is not None and not solution.unidentified.size and rows.top is None
        is_small = len(rows) * len(solution.expanded) ** 2 <= _MOST_CELLS
        return is_plain and is_small and solution.converged and isinstance(rows.features, np.ndarray)

    def reweighted(
        self, multipliers: np.ndarray, precision: float = _SETTLED
    ) -> tuple[np.ndarray, np.ndarray]:
        """The optimum under each set of multipliers (B, N), or NaN where that needs more care; and its rough errors."""
        size, (gradients, hessians) = len(self.solution.parameters), self._by_row
        inverses = _inverses(
            (multipliers @ hessians).reshape(-1, size, size) + np.diag(self.solution.problem.held)
        )
        starts = np.tile(self.solution.parameters, (len(multipliers), 1))
        with np.errstate(invalid="ignore"):
            errors = np.sqrt(inverses.diagonal(0, 1, 2))
        weights = multipliers * self.rows.weight_or_ones()
        return self._minimised(starts, multipliers @ gradients, inverses, weights, precision), errors

    def rescaled(self, parameters: np.ndarray) -> np.ndarray:
        """The factor on each set of slopes that fits the rows best, with new thresholds. NaN where that needs more care."""
        size, cuts = parameters.shape[1], self.solution.problem.layout.cuts
        bases = np.tile(np.eye(size, cuts + 1), (len(parameters), 1, 1))
        bases[:, cuts:, cuts] = parameters[:, cuts:]
        hessian = self._by_row[1].sum(0).reshape(size, size)
        inverses = bases @ _inverses(bases.mT @ hessian @ bases) @ bases.mT
        starts, weights = (
            inverses @ hessian @ self.solution.parameters,
            np.broadcast_to(self.rows.weight_or_ones(), (len(parameters), len(self.rows))),
        )
        found = self._minimised(starts, self._gradients(starts, weights), inverses, weights, 1e-4)[:, cuts:]
        with np.errstate(invalid="ignore"):
            return np.vecdot(found, parameters[:, cuts:]) / np.vecdot(
                parameters[:, cuts:], parameters[:, cuts:]
            )

    def _minimised(
        self, x: np.ndarray, gradient: np.ndarray, inverse: np.ndarray, weights: np.ndarray, precision: float
    ) -> np.ndarray:
        found, live = np.full(x.shape, np.nan), np.arange(len(x))
        with np.errstate(all="ignore"):
            for _ in range(_MOST_STEPS):
                x = x + (step := -np.matvec(inverse, gradient))
                is_settled = ((decrement := -np.vecdot(gradient, step)) < precision) & (decrement >= 0)
                found[live[is_settled]] = x[is_settled]
                live, x, step, gradient, inverse = (
                    each[decrement >= precision] for each in (live, x, step, gradient, inverse)
                )
                if not len(live):
                    break
                previous, gradient = gradient, self._gradients(x, weights[live])
                unit = step / np.vecdot(change := gradient - previous, step)[:, None]
                turn = np.eye(x.shape[1]) - unit[:, :, None] * change[:, None]
                inverse = turn @ inverse @ turn.mT + unit[:, :, None] * step[:, None]
        return found

    def _gradients(self, parameters: np.ndarray, weights: np.ndarray) -> np.ndarray:
        problem, rows, count = self.solution.problem, self.rows, len(parameters)
        likelihood, own = problem.likelihood, self._margins
        score, cuts, spread = likelihood.logits_of_many(problem.expand(parameters.T), rows)
        flat = None if spread is None else spread.ravel()
        terms = likelihood.family.row_terms(
            np.tile(rows.ranks, count), score.ravel(), cuts.reshape(len(cuts), -1), weights.ravel(), flat
        )
        by_cut = terms.by_row(terms.first).reshape(cuts.shape)
        parts = [by_cut.sum(2) if column is None else by_cut @ column for column in own.by_cut]
        parts.append(product(terms.score_gradient.reshape(score.shape), own.features).T)
        if own.dispersion is not None:
            parts.append((through_spread(terms, terms.first).reshape(score.shape) @ own.dispersion).T)
        is_allowed = np.isfinite(terms.log_likelihood.reshape(score.shape).sum(1))
        return np.where(
            is_allowed[:, None], problem.contract(np.concatenate(parts)).T * ~problem.held, np.nan
        )

    @cached_property
    def _margins(self) -> Any:
        return self.solution.problem.likelihood.at(self.solution.expanded, self.rows)

    @cached_property
    def _by_row(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's gradient (N, P), and its Hessian (N, P P), which need only be rough."""
        problem, optimum = self.solution.problem, self.solution.parameters

        def gradients(at: np.ndarray) -> np.ndarray:
            return (
                problem.contract(problem.likelihood.row_gradients(problem.expand(at), self.rows).T).T
                * ~problem.held
            )

        steps, centre = _NUDGE / self.solution.ranges, gradients(optimum)
        hessians = (
            np.stack([gradients(optimum + move) - centre for move in np.diag(steps * ~problem.held)], 2)
            / steps
        )
        return centre, (hessians + hessians.mT).reshape(len(centre), -1) / 2


def _inverses(matrices: np.ndarray) -> np.ndarray:
    """Of (B, P, P). A faint ridge keeps one that is singular from stopping the rest."""
    ridge = 1e-12 * abs(matrices.diagonal(0, 1, 2)) + 1e-100
    return np.linalg.inv(matrices + ridge[:, None] * np.eye(ridge.shape[1]))
