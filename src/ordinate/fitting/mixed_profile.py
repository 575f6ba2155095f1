"""The profile likelihood of a mixed model's coefficients and standard deviations."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import special

from ordinate.fitting.mixed import MixedProblem
from ordinate.fitting.training import Training
from ordinate.solver import Profile, Reference
from ordinate.solver.estimates import to_raw_origins
from ordinate.solver.mixed.limits import Limits
from ordinate.solver.mixed.structure import Grouped

_NEARLY_ZERO = 0.01


class MixedProfile(Profile):
    """Limits come from one search each. Near separation, a slope is pinned by an offset, and each point is a refit."""

    most_collapsed, precision = 10, 1e-4

    def __init__(self, training: Training, loglik: float, reference: Reference) -> None:
        super().__init__(training.solution)
        self.training, self.loglik, self.reference = training, loglik, reference
        self._roots: dict[tuple[int, float], float] = {}

    def _together(self, own: np.ndarray, errors: np.ndarray, criticals: np.ndarray) -> np.ndarray:
        return np.full((len(own), 2), np.nan)

    def _limit(self, own: int, estimate: float, step: float, critical: float) -> float:
        if np.isnan(step + (cutoff := self.reference.deviance_root(own, critical))):
            return np.nan
        fixed, count = self.training.solution, len(self.solution.parameters)

        def reported(parameters: np.ndarray) -> float:
            there = replace(fixed, parameters=parameters[:count])
            return to_raw_origins(there, parameters[:count, None], derivative=False)[own, 0]

        limit = self._limits.of(reported, step, cutoff)
        return (
            limit
            if np.isfinite(limit)
            else self._walk(own, estimate, 0, self._null, step * critical, critical)
        )

    def deviation_interval(self, place: int, critical: float) -> tuple[float, float]:
        """For the random term at this place. Maximum likelihood understates it, so REML's factor is put on."""
        (groups,) = (
            own.groups
            for terms, own in zip(self._mixed.group_terms, self._mixed.groupings, strict=True)
            if place in terms.places
        )
        widening = np.sqrt(groups / max(groups - self.reference.spent, 1))

        def variance(parameters: np.ndarray) -> float:
            return (self._mixed.raw_root(self._data, parameters)[place] ** 2).sum()

        low, high = widening * np.sqrt(
            [self._limits.of(variance, side, critical * widening) for side in (-1, 1)]
        )
        return 0.0 if low < _NEARLY_ZERO * high else low, high

    @cached_property
    def _mixed(self) -> MixedProblem:
        assert self.training.mixed is not None
        return self.training.mixed

    @cached_property
    def _data(self) -> Grouped:
        return self._mixed.arranged(self.training.rows, self.training.solution)

    @cached_property
    def _limits(self) -> Limits:
        return Limits(self._data, self._mixed.optimum, self.solution.problem.held)

    def _pinned(self, own: int, value: float, start: np.ndarray) -> tuple[float, np.ndarray]:
        layout = self.solution.problem.layout
        if not layout.slopes.start <= own < layout.slopes.stop:
            return np.nan, start
        if (own, value) not in self._roots:
            pick = np.eye(1, layout.features, own - layout.slopes.start)
            statistic = 2 * np.maximum(self.loglik - self.training.loglik_under(pick, np.array([value])), 0)
            p_value = self.reference.likelihood_ratio_p(np.array([own]), statistic, 1)
            # The normal deviate with that p, which allows for the number of groups.
            self._roots[own, value] = np.minimum(-special.ndtri(p_value / 2), np.sqrt(statistic))
        return self._roots[own, value], start
