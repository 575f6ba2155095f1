"""The profile likelihood of a mixed model's slopes."""

import numpy as np
from scipy import special

from ordinate.fitting.training import Training
from ordinate.solver import Profile, Reference


class MixedProfile(Profile):
    """A slope is pinned by an offset, and each point is a whole refit."""

    most_collapsed, precision = 10, 1e-4

    def __init__(self, training: Training, loglik: float, reference: Reference) -> None:
        super().__init__(training.solution)
        self.training, self.loglik, self.reference = training, loglik, reference
        self._roots: dict[tuple[int, float], float] = {}

    def _limit(self, own: int, estimate: float, step: float, critical: float) -> float:
        if np.isnan(step):
            return np.nan
        return self._walk(own, estimate, 0, self._null, step * critical, critical)

    def _pinned(self, own: int, value: float, start: np.ndarray) -> tuple[float, np.ndarray]:
        if (own, value) not in self._roots:
            layout = self.solution.problem.layout
            pick = np.eye(1, layout.features, own - layout.slopes.start)
            statistic = 2 * np.maximum(self.loglik - self.training.loglik_under(pick, np.array([value])), 0)
            p_value = self.reference.likelihood_ratio_p(np.array([own]), statistic, 1)
            # The normal deviate with that p, which allows for the number of groups.
            self._roots[own, value] = np.minimum(-special.ndtri(p_value / 2), np.sqrt(statistic))
        return self._roots[own, value], start
