"""P-values and intervals that hold for a whole family of comparisons at once."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import special

from ordinate.inference.tables import critical_value

Tail = Callable[[np.ndarray], np.ndarray]
"""The chance that the largest |z| of a family passes each of some values."""

_NODES = np.linspace(-9, 9, 241)
_WEIGHTS = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()


def all_pairs(groups: int) -> Tail:
    """Tukey's: from the range of this many independent means."""

    def tail(z: np.ndarray) -> np.ndarray:
        below, within = (
            special.ndtr(_NODES),
            special.ndtr(_NODES) - special.ndtr(_NODES - 2**0.5 * z[..., None]),
        )
        return groups * (below ** (groups - 1) - within ** (groups - 1)) @ _WEIGHTS

    return tail


def against_one(covariance: np.ndarray) -> Tail:
    """Dunnett's: the comparisons correlate through the group that they share."""
    covariance, is_other = np.nan_to_num(covariance), ~np.eye(len(covariance), dtype=bool)
    shared = max(covariance[is_other].mean(), 0) if is_other.any() else 0
    loadings = np.sqrt(
        (shared / np.where(covariance.diagonal() > 0, covariance.diagonal(), np.inf)).clip(max=0.98)
    )

    def tail(z: np.ndarray) -> np.ndarray:
        inside = 1.0
        for loading in loadings:
            ends = [(side * z[..., None] - loading * _NODES) / np.sqrt(1 - loading**2) for side in (-1, 1)]
            inside = inside * (special.ndtr(ends[1]) - special.ndtr(ends[0]))
        return (1 - inside) @ _WEIGHTS

    return tail


def adjusted(
    statistics: np.ndarray, degrees: np.ndarray, method: str, tail: Tail, confidence: float
) -> tuple[np.ndarray, np.ndarray]:
    """The p-values of one family of t statistics, and the multiples of their errors that make its intervals."""
    count, plain = len(statistics), 2 * special.stdtr(degrees, -abs(statistics))
    least = critical_value(confidence, degrees) + np.zeros(count)
    if method == "none" or count == 1:
        return plain, least
    most = critical_value(1 - (1 - confidence) / count, degrees) + np.zeros(count)
    if method != "tukey":
        return (holm(plain) if method == "holm" else (count * plain).clip(max=1)), most
    # Bisection between the plain and Bonferroni's multiple; those bounds also mend the far tail's rounding.
    distinct, first, places = np.unique(degrees, return_index=True, return_inverse=True)
    of_t, low, high = partial(_under_t, tail), least[first], most[first]
    for _ in range(24):
        is_short = of_t(middle := (low + high) / 2, distinct) > 1 - confidence
        low, high = np.where(is_short, middle, low), np.where(is_short, high, middle)
    return of_t(abs(statistics), degrees).clip(plain, np.minimum(count * plain, 1)), high[places]


def holm(p_values: np.ndarray) -> np.ndarray:
    order, found = np.argsort(p_values), np.empty(len(p_values))
    found[order] = np.maximum.accumulate(
        p_values[order] * (np.isfinite(p_values).sum() - np.arange(len(order)))
    )
    return found.clip(max=1)


def _under_t(tail: Tail, values: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """The tail, averaged over the error of an estimated deviation."""
    found, nodes, weights = [], _NODES[20:-20:4], _WEIGHTS[20:-20:4]
    for value, own in zip(values, degrees, strict=True):
        if np.isinf(own):
            found.append(tail(np.array([value]))[0])
        else:
            found.append(
                np.average(
                    tail(value * np.sqrt(special.chdtri(own, special.ndtr(nodes)) / own)), weights=weights
                )
            )
    return np.array(found)
