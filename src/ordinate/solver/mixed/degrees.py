"""Small-sample degrees of freedom: a comparison between groups has only as many as there are groups."""

import numpy as np
from scipy import sparse

from ordinate.solver.mixed.structure import Grouped, Grouping

# A row's rough information about its score, where the link's noise has no variance to say.
_ROW_INFORMATION = 0.25


def degrees_of_freedom(
    data: Grouped, parameters: np.ndarray, redundant: np.ndarray
) -> tuple[np.ndarray, float]:
    """Those of each parameter, and how many of them are fitted between groups.

    In the linear model on the latent scale, a share f of an estimate's variance comes from between G groups,
    where p parameters are fitted. By Satterthwaite's rule it then has (G - p) / f^2 degrees of freedom.
    """
    layout, variance = data.likelihood.layout, data.likelihood.family.link.variance
    location = layout.nominal + layout.features
    is_free, weight = ~layout.by_column(redundant)[:location], data.rows.weight_or_ones()
    columns = np.hstack([part for part in (data.rows.nominal, data.rows.features) if part is not None])[
        :, is_free
    ]
    columns = columns - np.average(columns, 0, weight)
    columns = np.c_[np.ones(len(columns)), columns / np.sqrt(np.average(columns**2, 0, weight))]
    by_column, spent, fewest = np.full(columns.shape[1], weight.sum()), 0.0, np.inf
    products = columns.T @ (columns * weight[:, None])
    for grouping, root in zip(data.groupings, data.roots_at(parameters), strict=True):
        ratios = root @ root.T * (1 / variance if variance else _ROW_INFORMATION)
        explained, between = _between(grouping, columns * weight[:, None], weight, ratios)
        inverse = np.linalg.pinv(products - explained + between, hermitian=True)
        shares = (inverse @ between @ inverse).diagonal() / inverse.diagonal()
        fitted = max(np.trace(inverse @ between) / grouping.width, 1e-3)
        left = max(grouping.groups - fitted, 0)
        by_column = np.minimum(by_column, left / np.maximum(shares, 1e-6) ** 2)
        if left < fewest:
            spent, fewest = float(fitted), left
    degrees = np.full(location + layout.dispersion, weight.sum())
    degrees[:location][is_free] = by_column[1:]
    return layout.by_parameter(degrees, by_column[0]), spent


def _between(
    grouping: Grouping, weighted: np.ndarray, weight: np.ndarray, ratios: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The columns' cross-products that the random terms span, and what of them the random effects leave."""
    entries = np.ones(len(weight)), (grouping.codes, np.arange(len(weight)))
    summing, own = sparse.csr_array(entries), grouping.columns
    cross = np.stack([summing @ (weighted * column[:, None]) for column in own.T], 1)
    squares = np.stack([summing @ (own * (weight * column)[:, None]) for column in own.T], 1)
    # A group with fewer rows than random terms has singular squares.
    squares += 1e-9 * np.eye(grouping.width)
    flat = cross.reshape(-1, cross.shape[2])
    spanned, left = (
        flat.T @ np.linalg.solve(matrix, cross).reshape(flat.shape)
        for matrix in (squares, squares + squares @ ratios @ squares)
    )
    return spanned, left
