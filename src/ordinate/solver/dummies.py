"""What the solver must know of a category that stays as its codes."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ordinate.core import WithCodes
from ordinate.core.dummies import to_dense
from ordinate.solver.columns import dependent_columns, gram
from ordinate.solver.likelihood import Likelihood
from ordinate.solver.rows import Rows
from ordinate.solver.settings import Settings

# With more, the thresholds are the better use of the band.
_MOST_CUTS = 100
_NEGLIGIBLE, _CLEARANCE = 1e-12, 30


class Dummies(NamedTuple):
    start: np.ndarray
    """0, or far out for a value whose rows all lie at one end of the scale."""
    determined: np.ndarray
    """The other columns that the category and earlier ones determine."""


def can_keep_codes(rows: Rows, settings: Settings) -> bool:
    """For a model with no penalty, and no nominal or scale terms."""
    return rows.top is None and rows.size <= _MOST_CUTS and settings.thresholds == "flexible"


def dummies_of(rows: Rows, plain: Likelihood) -> Dummies:
    """`plain` is for the other columns alone."""
    features: WithCodes = rows.features
    codes, weight = features.codes, rows.weight_or_ones()
    sizes, ranks = (
        np.bincount(codes, minlength=features.values),
        np.bincount(codes, rows.ranks, features.values),
    )
    link, tail = plain.family.link, np.array(_NEGLIGIBLE)
    start = np.select(
        [ranks == 0, ranks == sizes * (rows.size - 1)],
        [-link.upper_quantile(tail) - _CLEARANCE, _CLEARANCE - link.quantile(tail)],
    )
    totals = np.bincount(codes, weight, features.values)
    others = Rows(features.others, rows.ranks, rows.size, rows.weight, cluster=codes)
    centred, shares = plain.origins.centred_features, weight / totals[codes]
    means = to_dense(sparse.csr_array((shares, (codes, np.arange(len(codes))))) @ centred(others))
    if sparse.issparse(features.others):
        within = gram(centred(others), weight) - gram(means, totals)
    else:
        within = others.total(lambda block: gram(centred(block) - means[block.cluster], block.weight))
    between = totals @ (means - totals @ means / totals.sum()) ** 2
    return Dummies(start[1:], dependent_columns(within, within.diagonal() + between))
