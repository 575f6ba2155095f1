"""The Newton step under an L1 penalty."""

import numpy as np
from scipy.linalg import lapack

from ordinate.solver.hessian import Cholesky

_MOST_ROUNDS = 300
_LEAST_DAMPING = 1e-3


def lasso_step(
    cholesky: Cholesky, gradient: np.ndarray, parameters: np.ndarray, lasso: np.ndarray
) -> np.ndarray:
    """The step that minimises the quadratic model plus the L1 penalties `lasso`."""
    start, weights = parameters[len(cholesky.band) :], lasso[len(cholesky.band) :]
    return cholesky.complete(
        -gradient, _minimum(cholesky.schur, cholesky.reduce(gradient), start, weights) - start
    )


def _minimum(matrix: np.ndarray, gradient: np.ndarray, start: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Guesses the signs, solves for them exactly, and zeroes what crosses 0. Each round lowers the objective."""
    x, is_free, units = start, weights == 0, np.sqrt(abs(matrix.diagonal())) + 1e-150
    damping, is_solved = 0.0, False
    for _ in range(_MOST_ROUNDS):
        is_active = (x != 0) | is_free
        excess = np.where(is_active, 0, abs(gradient) - weights * (1 + 1e-9)) / units
        entering = np.argsort(-excess)[: min((excess > 0).sum(), 10 + is_active.sum() // 4)]
        if not len(entering) and (is_solved or not is_active.any()):
            break
        signs = np.sign(x) * ~is_free
        signs[entering], is_active[entering] = -np.sign(gradient[entering]), True
        own, step = np.flatnonzero(is_active), np.zeros_like(x)
        block = matrix.take(own, 0).take(own, 1)
        block.flat[:: len(own) + 1] *= 1 + damping
        step[own], failed = lapack.dposv(
            block.T, -(gradient + weights * signs)[own], lower=True, overwrite_a=True
        )[1:]
        is_crossing = (moved := x + step) * signs < 0
        moved[is_crossing] = 0
        change = matrix @ (moved - x)
        is_solved = not (failed or damping or is_crossing.any())
        if is_solved or (
            not failed and (gradient + change / 2) @ (moved - x) + weights @ (abs(moved) - abs(x)) <= 0
        ):
            x, gradient = moved, gradient + change
            damping = damping / 3 if is_crossing.any() else damping / 30 * (damping > _LEAST_DAMPING)
        else:
            # Too many columns for the rows, so the step ran far along what they leave open.
            damping = max(10 * damping, _LEAST_DAMPING)
    return x
