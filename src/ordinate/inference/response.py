"""P(Y > k) as a function of the design, with its Jacobian in the parameters.

Probabilities and expected ranks are linear in these, so every effect and its error starts here.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ordinate._utils.threads import product
from ordinate.core import Family
from ordinate.core.dummies import to_dense
from ordinate.core.families.cumulative import uncrossed
from ordinate.fitting import Fit, normal_rule
from ordinate.formula import Matrices


@dataclass(frozen=True)
class Linearised:
    """Values (..., M) and their Jacobian (..., M, P). Sums and multiples apply to both."""

    value: np.ndarray
    jacobian: np.ndarray
    unsmooth: Any = 0.0
    """A variance for what the Jacobian cannot show, as where a value moves in steps."""

    def __add__(self, other: Linearised) -> Linearised:
        return Linearised(
            self.value + other.value, self.jacobian + other.jacobian, self.unsmooth + other.unsmooth
        )

    def __sub__(self, other: Linearised) -> Linearised:
        return self + other * -1

    def __mul__(self, multiplier: float) -> Linearised:
        return Linearised(self.value * multiplier, self.jacobian * multiplier, self.unsmooth * multiplier**2)


def exceedance(
    fit: Fit, inputs: Matrices, weight: np.ndarray | None, shift: float = 0.0, steps: np.ndarray | None = None
) -> Linearised:
    """For each row (N, K-1), or with `weight` (N,) their weighted sum (K-1,). `shift` is added to the score.

    With `steps`, (K-1, 1) or (K-1, N), the cuts are summed with those weights, so 1 stands in place of K-1.
    """
    layout, family = fit.layout, fit.settings.family
    logits = fit.logits(fit.linear_predictor(inputs._replace(random=None))).T
    inverse_spread = 1 / fit.spread(inputs.dispersion)
    if shift:
        logits += shift * inverse_spread

    def gather(values: np.ndarray, columns: np.ndarray | None = None) -> np.ndarray:
        """Values (M, N), times columns (N, C) if given, as (N, M[, C]) or summed to (M[, C])."""
        if weight is None:
            return values.T if columns is None else values.T[:, :, None] * to_dense(columns)[:, None]
        return values @ weight if columns is None else product(values * weight, columns)

    def summed(values: np.ndarray) -> np.ndarray:
        return values if steps is None else np.einsum("kn,kn->n", values, steps)[None]

    by_root, by_dispersion = [], np.zeros_like(logits)
    if inputs.random is None or fit.random is None:
        above, slopes = family.exceedance(logits)
    else:
        columns = (inputs.random.T * inverse_spread).T
        deviation = np.linalg.norm(loadings := columns @ fit.random.root, axis=1)
        slopes, above, curvature = uncrossed(logits, *_over_random_effects(family, logits, deviation))
        # By the heat equation, the derivative in the variance is half the second derivative in the score.
        products = (columns[:, :, None] * loadings[:, None]).reshape(len(loadings), -1)
        by_root = [gather(summed(curvature), products)]
        by_dispersion -= curvature * deviation**2
    values, by_score = gather(summed(above)), np.empty_like(logits)
    by_cut = np.zeros((*values.shape, 1 + layout.nominal, layout.cuts))
    for k, (cuts, slope) in enumerate(slopes):
        if inputs.dispersion is not None:
            by_dispersion[k] -= (slope * logits[cuts]).sum(0)
            slope = slope * inverse_spread
        by_score[k] = slope.sum(0)
        place, slope = (k, slope) if steps is None else (0, slope * steps[k])
        by_cut[..., place, 0, cuts] -= gather(slope)
        if inputs.nominal is not None:
            by_cut[..., place, 1:, cuts] += np.swapaxes(gather(slope, inputs.nominal), -1, -2)
    parts = [by_cut.reshape(*values.shape, -1), gather(summed(by_score), inputs.features)]
    if inputs.dispersion is not None:
        parts.append(gather(summed(by_dispersion), inputs.dispersion))
    return Linearised(values, np.concatenate(parts + by_root, axis=-1))


def _over_random_effects(family: Family, logits: np.ndarray, deviation: np.ndarray) -> np.ndarray:
    """The means of the derivative of P(Y > k) in the score, of itself, and of its second derivative, (3, K-1, N)."""
    means, link = np.zeros((3, *logits.shape)), family.link
    for node, weight in normal_rule(deviation):
        below, density = link.cdf_and_pdf(t := (node * deviation - logits).clip(*link.reach))
        means += weight * np.array([density, 1 - below, -density * link.pdf_slope(t)])
    return means
