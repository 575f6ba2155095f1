"""The t and F distributions that tests and intervals refer to, where few clusters or groups inform them."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ordinate.solver.hessian import Covariance

LEAST_DEGREES = 0.5
"""Below this, as when one cluster holds a whole category, there is no test."""


@dataclass(frozen=True)
class Reference:
    degrees: np.ndarray
    """The degrees of freedom of each parameter, in the order of the layout."""
    most: float
    """Those of a quantity that all clusters inform alike."""
    effective: float
    """How many hypotheses the clusters could bear at once: `most`, or fewer if their sizes are unequal."""
    information: Covariance
    """The inverse information, which says how closely a quantity follows each parameter."""
    covariance: Covariance | None = None
    """The covariance for tests, where the reported one would not hold their size."""
    spent: float = 0.0
    """The parameters fitted between groups, by which maximum likelihood understates their variance."""

    def degrees_of(self, jacobian: np.ndarray, cuts: int, is_level: bool = False) -> np.ndarray:
        """Of M functions of the parameters. A prediction `is_level`: unlike an effect, it follows the thresholds."""
        few, root = cuts + np.flatnonzero(self.degrees[cuts:] < self.most), self.information.root
        with np.errstate(all="ignore"):
            # The share of a function's variance that it has from a parameter is as uncertain as that one's.
            covariances, own = jacobian @ root[: jacobian.shape[1]] @ root[few].T, np.zeros(len(root))
            if (band := self.information.band).start:
                own[band.places] = 1 / band.diagonal
                covariances += jacobian[:, few] * own[few]
            shared = covariances**2 / ((root[few] ** 2).sum(1) + own[few])
            shared = np.nan_to_num(shared / self.information.variances(jacobian)[:, None]) * (
                jacobian[:, few] != 0
            )
            untestable = np.where(shared > (0.05 if is_level else 0.5), 0, np.inf)
            each = np.where(self.degrees[few] < LEAST_DEGREES, untestable, self.degrees[few] / shared**2)
        return each.min(1, initial=self.degrees[0] if is_level else self.most)

    def likelihood_ratio_p(self, places: np.ndarray, statistic: float, df: int) -> float:
        """For dropping these parameters. Between few groups, it is that of the F test which a linear model would give."""
        if not len(places) or not df or self.degrees[places].min() >= self.most:
            return special.chdtrc(df, statistic)
        if self.degrees[places].min() < LEAST_DEGREES:
            return np.nan
        residual = 1 / (1 / self.degrees[places]).mean()
        return special.fdtrc(df, residual, np.expm1(statistic / (residual + self.spent)) * residual / df)

    def deviance_root(self, place: int, critical: float) -> float:
        """At which `likelihood_ratio_p` for one parameter is that of this normal deviate."""
        if (residual := self.degrees[place]) >= self.most:
            return critical
        ratio = special.stdtrit(residual, special.ndtr(critical)) ** 2 / residual
        return np.sqrt((residual + self.spent) * np.log1p(ratio)) if residual >= LEAST_DEGREES else np.nan

    def widening(self, degrees: np.ndarray) -> np.ndarray:
        """The factor on a variance that has these degrees of freedom."""
        return 1 + self.spent / np.maximum(degrees, LEAST_DEGREES)
