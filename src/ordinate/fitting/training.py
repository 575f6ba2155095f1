"""The rows that a model was fitted to, for the analyses that go back to them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import qr

from ordinate.core.dummies import columns_of
from ordinate.errors import InputError
from ordinate.fitting.mixed import MixedProblem
from ordinate.formula import Matrices
from ordinate.solver import Rows, Settings, Solution, solve
from ordinate.solver.together import Together


@dataclass(frozen=True)
class Training:
    frame: pd.DataFrame
    """The raw variables, or None for a matrix of numbers."""
    rows: Rows
    settings: Settings
    solution: Solution
    """The fit without random effects, from which a mixed model's refits start."""
    mixed: MixedProblem | None

    def require_unchanged(self) -> None:
        """Checks that the rows still give the same loss, as a matrix is kept uncopied and its owner may change it."""
        loss = replace(self.solution.problem, source=self.rows, ridge=None)(self.solution.parameters).loss
        if not np.isclose(loss, self.solution.loss, rtol=1e-8, atol=1e-6):
            raise InputError("The training data has changed since the fit. Fit again, or fit to a copy.")

    def matrices(self, block: slice) -> Matrices:
        rows, random = self.rows[block], self.mixed.columns[block] if self.mixed else None
        return Matrices(rows.features, rows.offset, rows.nominal, rows.dispersion, random)

    def refit(self, rows: Rows) -> Solution:
        return solve(rows, self.settings, rows.widths)

    def logliks_without(self, sets: list[dict[str, list[int]]]) -> list[tuple[float, int]]:
        """`loglik_without` each. Those of a plain fit are sought side by side."""
        solution, losses = self.solution, np.full(len(sets), np.nan)
        is_pinned = np.zeros((len(sets), len(solution.parameters)), bool)
        # Dropping a column may free a redundant one, or one that the solver has mixed with it.
        is_plain = (
            not (self.mixed or solution.redundant.any())
            and solution.problem.likelihood.origins.mixing is None
        )
        if sets and is_plain and (together := Together(solution, self.rows[:])).can_pin:
            for row, columns in zip(is_pinned, sets, strict=True):
                row[solution.problem.layout.places(**columns)] = True
            losses = together.pinned(is_pinned, solution.parameters * ~is_pinned)[1]
        return [
            self.loglik_without(columns) if np.isnan(loss) else (-loss, int((~row).sum()))
            for columns, loss, row in zip(sets, losses, is_pinned, strict=True)
        ]

    def loglik_without(self, columns: dict[str, list[int]]) -> tuple[float, int]:
        """The log-likelihood and free parameters without these "features", "nominal" and "dispersion" columns."""
        kept: dict[str, Any] = {}
        for role, gone in columns.items():
            if gone:
                matrix = getattr(self.rows, role)
                rest = ~np.isin(np.arange(matrix.shape[1]), gone)
                kept[role] = columns_of(matrix, rest) if rest.any() or role == "features" else None
        return self._maximum(replace(self.rows, **kept))

    def loglik_under(self, matrix: np.ndarray, targets: np.ndarray) -> float:
        """The log-likelihood where `matrix` (M, F) times the features' slopes equals `targets` (M,)."""
        rows, order = self.rows.dense(), qr(matrix, mode="r", pivoting=True)[1]
        tied, free = np.split(order, [np.linalg.matrix_rank(matrix)])
        tying = rows.features[:, tied] @ np.linalg.pinv(matrix[:, tied])
        offset = tying @ targets + (0 if rows.offset is None else rows.offset)
        features = rows.features[:, np.sort(free)] - tying @ matrix[:, np.sort(free)]
        return self._maximum(replace(rows, features=features, offset=offset))[0]

    def _maximum(self, rows: Rows) -> tuple[float, int]:
        best, entries = self.with_random_effects(rows, self.refit(rows)), 0
        if self.mixed:
            entries = sum(grouping.free.sum() for grouping in self.mixed.groupings)
        return -best.loss if best.converged else np.nan, int((~best.redundant).sum() + entries)

    def with_random_effects(self, rows: Rows, fixed: Solution) -> Solution:
        """A refit, carried on to the maximum of the mixed model if this is one."""
        if self.mixed is None:
            return fixed
        best = self.mixed.maximise(rows, fixed)[1]
        parameters = best.parameters[: len(fixed.parameters)]
        return replace(fixed, parameters=parameters, loss=best.loss, converged=best.converged)

    def laplace_loglik(self) -> float:
        assert self.mixed is not None
        return -self.mixed.maximise(self.rows, self.solution, by_laplace=True)[1].loss
