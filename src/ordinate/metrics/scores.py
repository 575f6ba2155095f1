"""The terms of the log loss and the ranked probability score, for NumPy and torch."""

import math

from ordinate.core import Array, along_levels, backend, sums_above
from ordinate.errors import InputError


def log_probability(log_pmf: Array, target: Array) -> Array:
    """Each row's log-likelihood (N, ...): of a rank, of a range, or its mean under a soft row."""
    xp = backend(log_pmf)
    if target.ndim < log_pmf.ndim:
        return xp.pick(log_pmf, target)
    if xp.is_boolean(target):
        return log_probability_within(log_pmf, target)
    return (xp.where(target > 0, log_pmf, 0.0) * target).sum(1)


def ranked_probability(pmf: Array, target: Array) -> Array:
    """Each row's ranked probability score (N, ...), against a rank or a soft row."""
    xp = backend(pmf)
    if xp.is_boolean(target):
        if not xp.holds(target.sum(1) == 1, "a range has no ranked probability score"):
            raise InputError("A range of levels has no ranked probability score. Score it by the log loss.")
        target = xp.convert(target, pmf)
    return squared_cut_errors(*tails(pmf), target).mean(1)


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
