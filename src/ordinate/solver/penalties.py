"""Penalties on the slopes. A new one is a class here, which `Settings.penalty` chooses."""

from dataclasses import dataclass, replace

import numpy as np

from ordinate.solver.problem import Problem


class Penalty:
    """No penalty: plain maximum likelihood."""

    shrinks = False
    """If so, every estimate is finite and collinear columns keep theirs, but none has a valid standard error."""
    description = ""

    def applied_to(self, problem: Problem, deviations: np.ndarray) -> Problem:
        """`deviations` has the standard deviation of each parameter's column, or 0 for one that is not penalised."""
        return problem


@dataclass(frozen=True)
class ElasticNet(Penalty):
    alpha: float
    l1_ratio: float
    shrinks = True

    @property
    def description(self) -> str:  # type: ignore[override]
        return f"alpha {self.alpha:g}, l1_ratio {self.l1_ratio:g}, on standardised columns"

    def applied_to(self, problem: Problem, deviations: np.ndarray) -> Problem:
        strength = problem.source.counts.sum() * self.alpha
        lasso = strength * self.l1_ratio * deviations if self.l1_ratio and deviations.any() else None
        return replace(problem, ridge=strength * (1 - self.l1_ratio) * deviations**2, lasso=lasso)
