"""Removes the Laplace approximation's bias where the first grouping has only a few rows in each group.

With the other groupings' effects held at their modes, the first one's integral is one-dimensional. Quadrature
then gives the approximation's error in it, which is added to the whole loss.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from ordinate.solver.hessian import Cholesky, Hessian
from ordinate.solver.mixed import laplace
from ordinate.solver.mixed.quadrature import Quadrature
from ordinate.solver.mixed.structure import Grouped, Optimum

_POINTS, _MOST_ROUNDS = 25, 5
_TINY_GROUP_ROWS = 8
# In standard errors: a smaller bias is left, and a smaller move ends the rounds.
_NOTABLE_BIAS, _SETTLED = 0.25, 0.03


def is_biased(data: Grouped, optimum: Optimum, held: np.ndarray) -> bool:
    first = data.groupings[0]
    if first.width > 1 or np.median(np.bincount(first.codes, data.rows.weight)) > _TINY_GROUP_ROWS:
        return False
    gradient = _corrected(data, optimum.parameters)(optimum.parameters)[1] * ~held
    return bool(
        gradient @ Cholesky(Hessian.from_dense(optimum.hessian).holding(held)).solve(gradient)
        > _NOTABLE_BIAS**2
    )


def maximise(data: Grouped, optimum: Optimum, basis: np.ndarray, tick: Any) -> Optimum:
    """From the Laplace approximation's `optimum`. Each round takes the modes that the last one gives."""
    steps = optimum.steps
    for _ in range(_MOST_ROUNDS):
        start = optimum.parameters
        optimum = laplace.maximise(_corrected(data, start), start, basis, tick)
        move, steps = optimum.parameters - start, steps + optimum.steps
        if move @ optimum.hessian @ move < _SETTLED**2:
            break
    return replace(optimum, steps=steps, points=_POINTS)


def _corrected(data: Grouped, around: np.ndarray) -> laplace.Objective:
    whole = laplace.Laplace(data)
    modes = whole.modes(around)
    loadings = modes.precision.loadings
    offset = loadings.times(modes.effects * (np.arange(loadings.total) >= loadings.size))
    rows = replace(data.rows, offset=offset if data.rows.offset is None else offset + data.rows.offset)
    inner = Grouped(data.likelihood, rows, data.groupings[:1])
    exact, approximate, count = Quadrature(inner), laplace.Laplace(inner), len(data.likelihood.layout) + 1

    def objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = whole(parameters)
        better, (worse, slope) = exact.totals(parameters[:count], _POINTS), approximate(parameters[:count])
        if not np.isfinite([loss, better.loss, worse]).all():
            return np.inf, np.zeros_like(parameters)
        gradient[:count] += better.gradient - slope
        return loss + better.loss - worse, gradient

    return objective
