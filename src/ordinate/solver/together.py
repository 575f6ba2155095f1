"""Many small problems on one design, solved side by side, so that Python's cost is paid once for all.

Each starts with its own Hessian at the known optimum, and goes on by BFGS.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ordinate._utils.threads import map_threaded, product
from ordinate.core import blocks
from ordinate.solver.margins import through_spread
from ordinate.solver.rows import Rows
from ordinate.solver.solving import Solution

_MOST_CELLS, _MOST_STEPS, _NUDGE = 2**23, 12, 1e-6
_SETTLED, _MOST_PINNED = 1e-6, 300


@dataclass(frozen=True)
class Together:
    """Parameters are the problem's own, (B, P)."""

    solution: Solution
    rows: Rows

    @property
    def is_plain(self) -> bool:
        """Whether the optimum is finite and the rows are a dense matrix, with one level each."""
        solution, rows = self.solution, self.rows
        is_finite = solution.cholesky is not None and solution.converged and not solution.unidentified.size
        return is_finite and rows.top is None and isinstance(rows.features, np.ndarray)

    @property
    def can_reweight(self) -> bool:
        return self.is_plain and len(self.rows) * len(self.solution.expanded) ** 2 <= _MOST_CELLS

    @property
    def can_pin(self) -> bool:
        """Cauchit's likelihood may have several maxima."""
        is_small = (
            len(self.rows) * self.rows.size <= _MOST_CELLS and len(self.solution.expanded) <= _MOST_PINNED
        )
        return self.is_plain and is_small and self.solution.problem.likelihood.family.link.name != "cauchit"

    def pinned(
        self, is_pinned: np.ndarray, starts: np.ndarray, is_near: bool = False
    ) -> tuple[np.ndarray, ...]:
        """The optima with some parameters kept where they start, their losses and their gradients; or NaN."""
        width = self.rows.size * len(self.rows) // 2 + starts.shape[1] ** 2
        found = map_threaded(
            lambda some: self._pinned(is_pinned[some], starts[some], is_near),
            list(blocks(len(starts), width)),
        )
        return tuple(map(np.concatenate, zip(*found, strict=True)))

    def _pinned(self, is_pinned: np.ndarray, starts: np.ndarray, is_near: bool) -> tuple[np.ndarray, ...]:
        hessian, weight = self._hessian, self.rows.weight_or_ones()
        is_free = ~(is_pinned | self.solution.problem.held)
        mask = is_free[:, None] & is_free[:, :, None]
        inverses = _inverses(np.where(mask, hessian, np.eye(len(hessian)))) * mask
        if not is_near:
            starts = starts - np.matvec(inverses, (starts - self.solution.parameters) @ hessian)
        weights = np.broadcast_to(weight, (len(starts), len(weight)))
        first = self._evaluated(starts, weights)
        return self._minimised(starts, *first, inverses, weights, 1e-10 * weight.mean(), 3 * _MOST_STEPS)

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
        return self._minimised(
            starts, np.zeros(len(starts)), multipliers @ gradients, inverses, weights, precision
        )[0], errors

    def rescaled(self, parameters: np.ndarray) -> np.ndarray:
        """The factor on each set of slopes that fits the rows best, with new thresholds. NaN where that needs more care."""
        size, cuts = parameters.shape[1], self.solution.problem.layout.cuts
        bases = np.tile(np.eye(size, cuts + 1), (len(parameters), 1, 1))
        bases[:, cuts:, cuts] = parameters[:, cuts:]
        hessian = self._hessian
        inverses = bases @ _inverses(bases.mT @ hessian @ bases) @ bases.mT
        starts, weights = (
            inverses @ hessian @ self.solution.parameters,
            np.broadcast_to(self.rows.weight_or_ones(), (len(parameters), len(self.rows))),
        )
        found = self._minimised(starts, *self._evaluated(starts, weights), inverses, weights, 1e-4)[0][
            :, cuts:
        ]
        with np.errstate(invalid="ignore"):
            return np.vecdot(found, parameters[:, cuts:]) / np.vecdot(
                parameters[:, cuts:], parameters[:, cuts:]
            )

    @np.errstate(all="ignore")
    def _minimised(
        self,
        x: np.ndarray,
        loss: np.ndarray,
        gradient: np.ndarray,
        inverse: np.ndarray,
        weights: np.ndarray,
        precision: float,
        steps: int = _MOST_STEPS,
    ) -> tuple[np.ndarray, ...]:
        """The optima, their losses, and the gradients one small step before them."""
        found, live = tuple(np.full(each.shape, np.nan) for each in (x, loss, gradient)), np.arange(len(x))
        for _ in range(steps):
            x = x + (step := -np.matvec(inverse, gradient))
            is_settled = ((decrement := -np.vecdot(gradient, step)) < precision) & (decrement >= 0)
            for whole, own in zip(found, (x, loss - decrement / 2, gradient), strict=True):
                whole[live[is_settled]] = own[is_settled]
            live, x, step, previous, inverse = (
                each[decrement >= precision] for each in (live, x, step, gradient, inverse)
            )
            if not len(live):
                break
            loss, gradient = self._evaluated(x, weights[live])
            unit = step / np.vecdot(change := gradient - previous, step)[:, None]
            pulled = np.matvec(inverse, change)
            other = (step + unit * np.vecdot(change, pulled)[:, None]) / 2 - pulled
            update = unit[:, :, None] * other[:, None]
            inverse = inverse + update + update.mT
        return found

    @np.errstate(all="ignore")
    def _evaluated(self, parameters: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The losses and the gradients."""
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
        loss = -np.vecdot(terms.log_likelihood.reshape(score.shape), weights)
        return loss, np.where(
            np.isfinite(loss)[:, None], problem.contract(np.concatenate(parts)).T * ~problem.held, np.nan
        )

    @cached_property
    def _hessian(self) -> np.ndarray:
        hessian = self.solution.problem(self.solution.parameters, True).hessian
        assert hessian is not None
        return hessian.dense()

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
