"""The terms of the log loss and the ranked probability score, for NumPy and torch."""

import math

from ordinate.arrays import Array, along_levels, backend
from ordinate.families import sums_above


def log_probability_within(log_pmf: Array, inside: Array) -> Array:
    """log P(Y is among the levels marked True), (N, ...)."""
    xp = backend(log_pmf)
    return xp.log_total(xp.where(inside, log_pmf, -math.inf))


def tails(pmf: Array) -> tuple[Array, Array]:
    """P(Y <= k) and P(Y > k) at each cut, (N, K-1, ...)."""
    return backend(pmf).cumsum(pmf[:, :-1]), sums_above(pmf)


def squared_cut_errors(below: Array, above: Array, target: Array) -> Array:
    """(Predicted CDF - target CDF)^2 at each cut, from the two tails, for ranks or soft rows."""
    xp = backend(below)
    if target.ndim == below.ndim:
        target_below, target_above = tails(target)
        # Compare the smaller tails, which have all their digits.
        return xp.where(target_below < target_above, below - target_below, above - target_above) ** 2
    cuts = along_levels(xp.arange(below.shape[1], target), below)
    return xp.where(target[:, None] > cuts, below, above) ** 2
