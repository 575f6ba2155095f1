"""`ordinate.penalty_path`: the linear model's slopes at many penalties."""

from typing import NamedTuple

import numpy as np

from ordinate._utils.lazy import refuse_lazy
from ordinate.core.types import FamilyName, Features, Labels, LevelOrder, LinkName, Numbers
from ordinate.data import non_finite_error
from ordinate.errors import InputError, warn
from ordinate.fitting import prepare
from ordinate.models.linear.regression import OrdinalRegression
from ordinate.solver import NonFiniteColumns, Rows
from ordinate.solver.estimates import to_raw_origins
from ordinate.solver.penalty_paths import Descent


class PenaltyPath(NamedTuple):
    """The result of `penalty_path`, with a row for each penalty, from the strongest."""

    alphas: np.ndarray
    """(A,)"""
    coefs: np.ndarray
    """(A, P), for the columns as they were given."""
    thresholds: np.ndarray
    """(A, K-1), between the levels that occur."""
    logliks: np.ndarray
    """(A,), without the penalty."""
    names: list[str]
    """Of the P columns."""


def penalty_path(
    X: Features,
    y: Labels,
    alphas: Numbers | None = None,
    l1_ratio: float = 1.0,
    *,
    link: LinkName = "logit",
    family: FamilyName = "cumulative",
    levels: LevelOrder | None = None,
    sample_weight: Numbers | None = None,
) -> PenaltyPath:
    """Fit `OrdinalRegression` at many penalties, for little more than the cost of the weakest.

    Parameters
    ----------
    X, y, sample_weight
        As in `OrdinalRegression.fit`, in memory.
    alphas : numbers above 0, optional
        By default 30, from the least that leaves every slope of a lasso at 0.
    l1_ratio, link, family, levels
        As in `OrdinalRegression`.

    Returns
    -------
    PenaltyPath
        A named tuple of alphas (A,), coefs (A, P), thresholds (A, K-1), logliks (A,) and the columns' names.

    Examples
    --------
    >>> X, y = np.arange(1, 13)[:, None], [0, 0, 1, 0, 1, 2, 0, 1, 2, 1, 2, 2]
    >>> penalty_path(X, y, [1, 1e-6]).coefs.round(3)
    array([[0.   ],
           [0.533]])
    """
    refuse_lazy(X, y, sample_weight)
    if alphas is not None:
        alphas = np.sort(np.ravel(alphas).astype(float))[::-1]
        if not len(alphas) or not ((alphas > 0) & np.isfinite(alphas)).all():
            raise InputError(f"alphas must be one or more finite numbers above 0; got {alphas.tolist()}.")
    model = OrdinalRegression(link, family, 1.0, l1_ratio=l1_ratio, levels=levels)
    specification, batch = model._specified(X, y, sample_weight, None)  # noqa: SLF001
    data = prepare(specification, batch)
    names = data.predictor.column_names().features if data.predictor else list(specification.names)
    assert isinstance(data.source, Rows)
    try:
        descent = Descent(data.source, specification.settings)
    except NonFiniteColumns as error:
        raise non_finite_error(names[column] for column in error.args[0]) from None
    alphas = descent.usual_alphas() if alphas is None else alphas
    solutions = list(descent.along(alphas))
    if failed := [alpha for alpha, each in zip(alphas, solutions, strict=True) if not each.converged]:
        warn(
            f"The fits at {len(failed)} of the penalties, from {failed[0]:g} down, did not converge, so do not trust them."
        )
    parameters = to_raw_origins(
        solutions[0], np.transpose([each.parameters for each in solutions]), derivative=False
    )
    thresholds, coefs = np.split(parameters.T, [data.source.size - 1], axis=1)
    return PenaltyPath(alphas, coefs, thresholds, -np.array([each.loss for each in solutions]), names)
