"""Columns that earlier ones all but determine, such as the cube of a calendar year.

Cross-products square their closeness, and so lose them. The solver works with what is left of each instead.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from ordinate.solver.columns import Moments, Origins, dependent_columns
from ordinate.solver.rows import Rows

# A column is close if it keeps less than about 1e-9 of its variance.
_CLOSENESS = 100
# As a share of its deviation, less than this may be the rounding of printed decimals; whole numbers have none.
_LEAST_REMAINDER = 3e-7
_ROUNDING = 1e-13


def close_features(moments: Moments, origins: Origins) -> np.ndarray:
    own = slice(len(origins.nominal), len(origins.nominal) + len(origins.features))
    sums, ranges = moments.sums[own], (moments.high - moments.low)[own]
    centred = moments.products[own, own] - np.outer(sums, sums / moments.weight)
    # Dummies are independent or exactly dependent, and there may be thousands of them.
    if not (may_be := (ranges > 0) & (ranges != 1))[1:].any():
        return np.zeros(len(sums), bool)
    return may_be & dependent_columns(centred, _CLOSENESS * centred.diagonal())


def separated_from_earlier(origins: Origins, close: np.ndarray, redundant: np.ndarray, rows: Rows) -> Origins:
    """The origins, with a mixing if something real is left of a `close` feature."""
    if sparse.issparse(rows.features):
        return origins
    columns = origins.centred_features(rows)
    columns, sizes = columns - columns.mean(0), abs(rows.features).max(0)
    mixing, is_kept = np.eye(len(close)), ~(close | redundant) & (columns.std(0) > 0)
    for place in np.flatnonzero(close):
        earlier = np.flatnonzero(is_kept[:place])
        deviations, column = columns[:, earlier].std(0), columns[:, place]
        shares = np.linalg.lstsq(columns[:, earlier] / deviations, column, rcond=None)[0] / deviations
        remainder, mixture = (
            column - columns[:, earlier] @ shares,
            mixing[:, place] - mixing[:, earlier] @ shares,
        )
        is_whole = not (rows.features[:, abs(mixture) * sizes > 1e-6 * sizes[place]] % 1).any()
        if remainder.std() > max(
            _ROUNDING * abs(mixture) @ sizes, _LEAST_REMAINDER * column.std() * (not is_whole)
        ):
            columns[:, place], mixing[:, place], is_kept[place] = remainder, mixture, True
    if not (is_kept & close).any():
        return origins
    return replace(origins, features=rows.features.mean(0, dtype=np.float64), mixing=mixing)
