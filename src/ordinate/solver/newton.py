"""Damped Newton's method. It sees only parameters -> (loss, gradient, Hessian)."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from ordinate._utils.threads import single_threaded_blas
from ordinate.solver.hessian import Cholesky
from ordinate.solver.lasso import LassoSteps
from ordinate.solver.likelihood import Totals
from ordinate.solver.line_search import backtrack

Objective = Callable[[np.ndarray, bool], Totals]
"""Totals at some parameters, with the Hessian if asked."""

_MOST_STEPS = 200
_MOST_HALVINGS = 70
_MIDDLING = range(64, 1_000)
# Near a finite optimum the decrement collapses. If a step leaves more than this share of it, the loss is flattening out.
_SLOW = 0.1
_SLOW_STEPS_TO_PAUSE = 6


@dataclass(frozen=True)
class NewtonResult:
    parameters: np.ndarray
    loss: float
    cholesky: Cholesky
    decrement: float
    """g' H^-1 g before the last step: twice the loss that was still to be gained."""
    steps: int
    paused: bool = False
    """True if progress was slow, as it is on the way to an infinite estimate."""


@dataclass(frozen=True)
class Tolerance:
    """When a step is small enough to be the last. It is still taken, which squares the estimates' error."""

    decrement: float
    ranges: np.ndarray | None = None
    """How far each parameter moves the logits. A rare dummy can move far on a tiny decrement."""

    def is_met(self, decrement: float, step: np.ndarray) -> bool:
        if decrement > self.decrement or self.ranges is None:
            return decrement <= self.decrement
        return decrement <= 1e-6 * self.decrement or (abs(step) * self.ranges).max() <= 1e-4


def minimize(
    objective: Objective, parameters: np.ndarray, totals: Totals, tolerance: Tolerance, **options: Any
) -> NewtonResult:
    """As `_minimize`. BLAS would split middling matrices among threads, which on a busy machine only wait for each other."""
    with single_threaded_blas() if len(parameters) in _MIDDLING else nullcontext():
        return _minimize(objective, parameters, totals, tolerance, **options)


def _minimize(
    objective: Objective,
    parameters: np.ndarray,
    totals: Totals,
    tolerance: Tolerance,
    *,
    guess: Cholesky | None = None,
    lasso: np.ndarray | None = None,
    pause_below: float = 0.0,
    is_thrifty: bool = False,
) -> NewtonResult:
    """Step downhill from `parameters`, where the objective is `totals`.

    `guess`, an approximate Hessian, saves computing true ones for as long as it makes quick progress.
    Convergence is declared on the true Hessian, unless it `is_thrifty`: then each Hessian is the next steps' guess, and
    the tolerance is for what the last step leaves. `lasso` holds each parameter's L1 penalty.
    """

    def added_lasso(move: np.ndarray) -> float:
        return 0.0 if lasso is None else float(lasso @ (abs(parameters + move) - abs(parameters)))

    previous, slow_steps, stepper = np.inf, 0, None
    for steps in range(1, _MOST_STEPS + 1):
        cholesky = (
            Cholesky(totals.hessian.tamed(totals.gradient) if lasso is None else totals.hessian.damped())
            if totals.hessian
            else guess
        )
        assert cholesky is not None
        gradient = totals.gradient
        if lasso is None:
            step = -cholesky.solve(gradient)
        else:
            if not stepper or stepper.cholesky is not cholesky:
                stepper = LassoSteps(cholesky, lasso)
            step = stepper.step(gradient, parameters)
        decrement = max(-float(gradient @ step) - added_lasso(step), 0.0)
        rate, previous = decrement / previous, decrement or np.inf
        if is_thrifty:
            if (left := decrement * min(rate or 1, 1)) <= tolerance.decrement:
                return NewtonResult(parameters + step, totals.loss - decrement / 2, cholesky, left, steps)
            guess = cholesky if totals.hessian or rate < _SLOW / 5 else None
        elif totals.hessian:
            if tolerance.is_met(decrement, step):
                loss = totals.loss - decrement / 2
                return NewtonResult(parameters + step, loss, cholesky, decrement, steps)
            slow_steps = slow_steps + 1 if rate > _SLOW and decrement < pause_below else 0
            if slow_steps == _SLOW_STEPS_TO_PAUSE:
                return NewtonResult(parameters, totals.loss, cholesky, decrement, steps, paused=True)
        else:
            expected_rate = 1.5 * rate if steps > 1 else _SLOW
            if rate > _SLOW or tolerance.is_met(decrement * expected_rate, step * expected_rate**0.5):
                guess = None

        # The slack lets through steps whose gain is smaller than the loss's rounding error.
        ceiling = totals.loss + 1e-11 * abs(totals.loss)
        share, found = backtrack(
            lambda share: objective(parameters + share * step, guess is None),
            lambda found, share: (
                is_finite(found)
                and found.loss + added_lasso(share * step) <= ceiling - 1e-4 * share * decrement
            ),
            _MOST_HALVINGS if totals.hessian else 1,
        )
        if share:
            parameters, totals = parameters + share * step, found
        elif totals.hessian:
            break
        else:
            guess, totals, previous = None, objective(parameters, True), np.inf
    assert cholesky is not None
    return NewtonResult(parameters, totals.loss, cholesky, decrement, steps)


def is_finite(totals: Totals) -> bool:
    corner = totals.hessian.corner.trace() if totals.hessian else 0
    return bool(np.isfinite(totals.loss) and np.isfinite(corner) and np.isfinite(totals.gradient).all())
