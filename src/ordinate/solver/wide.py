"""Penalised models too wide for a Hessian, such as those on word counts."""

from collections import deque
from collections.abc import Callable
from functools import partial

import numpy as np

from ordinate._utils.threads import single_threaded_blas
from ordinate.solver.likelihood import Likelihood
from ordinate.solver.line_search import backtrack
from ordinate.solver.problem import Problem
from ordinate.solver.rows import Rows

Smooth = Callable[[np.ndarray], tuple[float, np.ndarray]]

_MOST_STEPS, _MOST_HALVINGS, _MEMORY = 10_000, 50, 8


def minimize_wide(
    problem: Problem, start: np.ndarray, deviations: np.ndarray, precision: float = 0.0
) -> tuple[np.ndarray, int, bool]:
    """From gradients alone: the parameters, the steps taken, and whether it converged.

    It may stop where each gradient is `precision` standard errors' worth.
    """
    squares = problem.source.counts.sum() * np.where(deviations > 0, deviations, 1) ** 2
    curvature, slopes = 0.25 * squares, problem.layout.slopes
    own = problem.source.total(
        partial(_curvatures, problem.likelihood, problem.expand(start)), problem.likelihood.margins
    )
    # A rare word's rows may be fitted nearly perfectly, which leaves it far less curvature than the rest.
    curvature[slopes] = own.clip(1e-3 * curvature[slopes], 4 * curvature[slopes])
    units = 1 / np.sqrt(curvature + (0 if problem.ridge is None else problem.ridge))
    # Cumulative thresholds are the first and the logs of the gaps, which keeps them in order.
    ordered = problem.layout.cuts * (problem.likelihood.family.is_ordered and problem.basis is None)
    gaps = slice(1, max(ordered, 1))

    def parameters_of(x: np.ndarray) -> np.ndarray:
        parameters = x * units
        parameters[gaps] = parameters[0] + np.exp(parameters[gaps]).cumsum()
        return parameters

    def loss_and_gradient(x: np.ndarray) -> tuple[float, np.ndarray]:
        totals = problem(parameters_of(x))
        gradient = totals.gradient.copy()
        gradient[:ordered] = gradient[:ordered][::-1].cumsum()[::-1]
        gradient[gaps] *= np.exp(x[gaps] * units[gaps])
        return totals.loss, gradient * units

    x = start.copy()
    x[gaps] = np.log(np.diff(start[: gaps.stop]))
    weights = units * (0 if problem.lasso is None else problem.lasso)
    with single_threaded_blas(), np.errstate(over="ignore", invalid="ignore"):
        x, steps, slack = _orthant_wise(loss_and_gradient, x / units, weights, np.clip(precision, 1e-6, 0.1))
    return parameters_of(x), steps, slack < max(1e-2, precision)


def _curvatures(likelihood: Likelihood, parameters: np.ndarray, block: Rows) -> np.ndarray:
    margins = likelihood.at(parameters, block)
    return margins.terms().score_curvature @ (margins.features * margins.features)


def _orthant_wise(
    smooth: Smooth,
    x: np.ndarray,
    weights: np.ndarray,
    tolerance: float,
) -> tuple[np.ndarray, int, float]:
    """L-BFGS with L1 penalties (Andrew and Gao 2007): the minimum, the steps, and the steepest slope left.

    SciPy's would need each parameter split in two with bounds, which costs several times the likelihood.
    """
    (loss, gradient), history = smooth(x), deque[tuple[np.ndarray, np.ndarray, float]](maxlen=_MEMORY)
    is_smooth = weights == 0
    for steps in range(_MOST_STEPS):  # noqa: B007
        is_zero, signs = (x == 0) & ~is_smooth, np.sign(x)
        slope = gradient + weights * signs - gradient.clip(-weights, weights) * is_zero
        if not abs(slope).max() > tolerance:
            break
        signs = (signs - np.sign(slope) * is_zero) * ~is_smooth
        step = -_inverse_times(history, slope)
        step *= ~is_zero | (step * slope < 0)
        share, found = _searched(smooth, x, step, signs, weights, loss, slope)
        if not share:
            if not history:
                break
            history.clear()
            continue
        move = found[0] - x
        change = (found[2] - gradient) * (move != 0)
        if (bend := move @ change) > 0:
            history.append((move, change, bend))
        x, loss, gradient = found
    return x, steps, float(abs(slope).max())


def _searched(
    smooth: Smooth,
    x: np.ndarray,
    step: np.ndarray,
    signs: np.ndarray,
    weights: np.ndarray,
    loss: float,
    slope: np.ndarray,
) -> tuple[float, tuple[np.ndarray, float, np.ndarray]]:
    """The share of the step to take, and the point, loss and gradient there. What would change its sign stops at 0."""
    ceiling = loss + weights @ abs(x) + 1e-14 * abs(loss)

    def tried(share: float) -> tuple[np.ndarray, float, np.ndarray]:
        moved = x + share * step
        moved[moved * signs < 0] = 0
        return moved, *smooth(moved)

    return backtrack(
        tried,
        lambda found, _: (
            found[1] + weights @ abs(found[0]) <= ceiling + 1e-4 * min(slope @ (found[0] - x), 0)
        ),
        _MOST_HALVINGS,
    )


def _inverse_times(history: deque[tuple[np.ndarray, np.ndarray, float]], slope: np.ndarray) -> np.ndarray:
    """The two-loop recursion."""
    found, shares = slope.copy(), []
    for move, change, bend in reversed(history):
        shares.append(move @ found / bend)
        found -= shares[-1] * change
    if history:
        found *= history[-1][2] / (history[-1][1] @ history[-1][1])
    for move, change, bend in history:
        found += (shares.pop() - change @ found / bend) * move
    return found
