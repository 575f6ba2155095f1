"""Rubin's rules: the results of M completed tables as one, whose errors allow for what was missing."""

import numpy as np
from scipy import special

from ordinate.inference.tables import Errors


def pooled(
    estimates: np.ndarray, errors: Errors, complete_degrees: float
) -> tuple[np.ndarray, Errors, np.ndarray]:
    """From arrays (M, ...): the estimates, their errors, and the share of their variance that is due to missing values."""
    count = len(estimates)
    with np.errstate(all="ignore"):
        between = (1 + 1 / count) * estimates.var(0, ddof=1)
        reported, for_tests = (np.sqrt((each**2).mean(0) + between) for each in errors[:2])
        share = between / for_tests**2
        # Barnard and Rubin (1999).
        observed = _shrunk(np.minimum(errors.degrees.min(0), complete_degrees)) * (1 - share)
        degrees = 1 / (share**2 / (count - 1) + 1 / observed)
        return estimates.mean(0), Errors(reported, for_tests, degrees), share


def joint_test(
    values: np.ndarray, covariances: np.ndarray, complete_degrees: float
) -> tuple[float, int, float, float]:
    """The D1 test that `values` (M, K) are 0: F, its two degrees of freedom, and p. Those of Reiter (2007) suit small samples."""
    (count, size), mean, within = values.shape, values.mean(0), covariances.mean(0)
    if (
        not size
        or not np.isfinite(within).all()
        or np.linalg.matrix_rank(within / np.sqrt(np.outer(*[within.diagonal()] * 2))) < size
    ):
        return np.nan, size, np.nan, np.nan
    inverse = np.linalg.inv(within)
    increase = max((1 + 1 / count) * np.trace(np.atleast_2d(np.cov(values.T)) @ inverse) / size, 1e-12)
    statistic, total, complete = (
        mean @ inverse @ mean / size / (1 + increase),
        size * (count - 1),
        _shrunk(complete_degrees),
    )
    a = increase * total / (total - 2) if total > 4 else np.inf
    if (second := complete - 4 * (1 + a)) > 0:
        first = complete - 2 * (1 + a)
        terms = first / ((1 + a) ** 2 * second) + 8 * first / ((1 + a) * second**2) + 4 / ((1 + a) * second)
        terms += 4 / (second * first) + 16 * first / second**3 + 8 / second**2
        degrees = 4 + 1 / (1 / second + a**2 * terms / (total - 4))
    else:
        degrees = 1 / (2 / (total * (1 + 1 / size) * (1 + 1 / increase) ** 2) + (1 + increase) / complete)
    return statistic, size, degrees, special.fdtrc(size, degrees, statistic)


def _shrunk(degrees: np.ndarray | float) -> np.ndarray | float:
    return degrees * (degrees + 1) / (degrees + 3)
