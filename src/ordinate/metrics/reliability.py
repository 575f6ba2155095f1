"""Predicted against observed frequencies, by cut."""

from collections.abc import Iterator

import numpy as np

from ordinate.core import OrdinalDistribution
from ordinate.errors import InputError


def reliability_by_cut(
    ranks: np.ndarray, distribution: OrdinalDistribution, weight: np.ndarray | None, bins: int
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each cut, over bins of about equal weight: mean P(Y > k), the share truly above, the share of rows."""
    if bins < 1:
        raise InputError(f"bins must be 1 or more; got {bins}.")
    weight = np.full(len(ranks), 1 / len(ranks)) if weight is None else weight / weight.sum()
    for cut, predicted in enumerate(distribution.exceedance.T):
        # Equal predictions share a bin.
        group = np.unique(predicted, return_inverse=True)[1]
        sizes = np.bincount(group, weight)
        place = ((sizes.cumsum() - sizes / 2) * bins).astype(np.intp)[group]
        totals, *sums = (np.bincount(place, weight * values) for values in (1, predicted, ranks > cut))
        filled = totals > 0
        yield sums[0][filled] / totals[filled], sums[1][filled] / totals[filled], totals[filled]
