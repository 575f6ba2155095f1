"""Removes the Laplace approximation's bias where the first grouping has only a few rows in each group.

With the other groupings' effects held at their modes, the first one's integral is small enough for quadrature.
That gives the approximation's error in it, which is added to the whole loss.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ordinate.solver.hessian import Cholesky, Hessian
from ordinate.solver.mixed import laplace, quadrature, search
from ordinate.solver.mixed.structure import Grouped, Optimum
from ordinate.solver.mixed.two_levels import TwoLevels

_MOST_ROUNDS = 5
_TINY_ROWS_PER_EFFECT = 8
# In standard errors: a smaller bias is left, and a smaller move ends the rounds.
_NOTABLE_BIAS, _SETTLED = 0.25, 0.03
# An error this large in the log-likelihood could turn a choice by AIC.
_NOTABLE_LOSS = 0.25
_LIFTED_ROOT, _MANY_GROUPS = 0.3, 2_000


def whole_integral(data: Grouped) -> quadrature.Quadrature | TwoLevels | None:
    """Where quadrature can take every grouping."""
    if len(data.groupings) == 1:
        return quadrature.Quadrature(data)
    return TwoLevels(data) if TwoLevels.suits(data) else None


def is_surely_biased(data: Grouped) -> bool:
    """So many tiny subgroups that there is no need to try the approximation first."""
    first = data.groupings[0]
    is_tiny = np.median(np.bincount(first.codes, data.rows.weight)) <= _TINY_ROWS_PER_EFFECT
    return bool(first.groups >= _MANY_GROUPS and is_tiny and TwoLevels.suits(data))


def is_biased(data: Grouped, optimum: Optimum, held: np.ndarray) -> bool:
    first = data.groupings[0]
    rows = np.median(np.bincount(first.codes, data.rows.weight))
    if rows > _TINY_ROWS_PER_EFFECT * first.width:
        return False
    if not optimum.converged:
        return True
    corrected = corrected_loss(laplace.Laplace(data), optimum.parameters)
    (loss, gradient), lifted = corrected(optimum.parameters), _lifted(data, optimum.parameters)
    if rows <= _TINY_ROWS_PER_EFFECT and abs(loss - optimum.loss) > _NOTABLE_LOSS:
        return True
    gradient *= ~held
    bias = gradient @ Cholesky(Hessian.from_dense(optimum.hessian).holding(held)).solve(gradient)
    gain = loss - corrected(lifted)[0] if (lifted != optimum.parameters).any() else 0
    return bool(max(bias, 2 * gain) > _NOTABLE_BIAS**2)


def maximise(data: Grouped, optimum: Optimum, basis: np.ndarray, tick: Any) -> Optimum:
    """From the Laplace approximation's `optimum`. Each round takes the modes that the last one gives."""
    steps, start = optimum.steps, _lifted(data, optimum.parameters)
    if integral := whole_integral(data):
        return quadrature.maximise(integral, start, np.count_nonzero(basis, 1) == 0, None)
    whole = laplace.Laplace(data)
    for _ in range(_MOST_ROUNDS):
        optimum = search.optimum_of(whole, start, basis, tick, partial(corrected_loss, around=start))
        move, start, steps = optimum.parameters - start, optimum.parameters, steps + optimum.steps
        if not optimum.converged or move @ optimum.hessian @ move < _SETTLED**2:
            break
    return replace(optimum, steps=steps, points=_points(data), integrated=1)


def _points(data: Grouped) -> int:
    return {1: 25, 2: 15}.get(data.groupings[0].width, 9)


def _lifted(data: Grouped, parameters: np.ndarray) -> np.ndarray:
    """With the first grouping's variances moved off 0."""
    lift = data.lift(parameters, _LIFTED_ROOT)
    lift[len(data.likelihood.layout) + data.groupings[0].free.sum() :] = 0
    return parameters + lift


def corrected_loss(whole: laplace.Laplace, around: np.ndarray) -> laplace.Objective:
    data, modes = whole.data, whole.modes(around)
    loadings = modes.precision.loadings
    offset = loadings.times(modes.effects * (np.arange(loadings.total) >= loadings.size))
    rows = replace(data.rows, offset=offset if data.rows.offset is None else offset + data.rows.offset)
    inner = Grouped(data.likelihood, rows, data.groupings[:1])
    exact, approximate = quadrature.Quadrature(inner), laplace.Laplace(inner)
    count = len(data.likelihood.layout) + data.groupings[0].free.sum()

    def objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = whole(parameters)
        better, (worse, slope) = (
            exact.totals(parameters[:count], _points(data), hessian=False),
            approximate(parameters[:count]),
        )
        if not np.isfinite([loss, better.loss, worse]).all():
            return np.inf, np.zeros_like(parameters)
        gradient[:count] += better.gradient - slope
        return loss + better.loss - worse, gradient

    return objective
