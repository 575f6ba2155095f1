"""The Newton step under an L1 penalty."""

import numpy as np
from scipy.linalg import lapack

from ordinate.solver.hessian import Cholesky

_MOST_ROUNDS = 300
_LEAST_DAMPING = 1e-3


class LassoSteps:
    """Steps that minimise a quadratic model plus the L1 penalties `lasso`. They share what work they can."""

    def __init__(self, cholesky: Cholesky, lasso: np.ndarray) -> None:
        self.cholesky, self._weights = cholesky, lasso[len(cholesky.band) :]
        self._factored: tuple[bytes, float] | None = None

    def step(self, gradient: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        cholesky, start = self.cholesky, parameters[len(self.cholesky.band) :]
        return cholesky.complete(-gradient, self._minimum(cholesky.reduce(gradient), start) - start)

    def _solved(self, own: np.ndarray, damping: float, right: np.ndarray) -> tuple[np.ndarray, bool]:
        """With these rows and columns alone; and whether that failed."""
        if self._factored != (wanted := (own.tobytes(), damping)):
            block = self.cholesky.schur.take(own, 0).take(own, 1)
            block.flat[:: len(own) + 1] *= 1 + damping
            self._root, self._failed = lapack.dpotrf(block.T, lower=True, clean=False, overwrite_a=True)
            self._factored = wanted
        return right if self._failed else lapack.dpotrs(self._root, right, lower=True)[0], bool(self._failed)

    def _minimum(self, gradient: np.ndarray, start: np.ndarray) -> np.ndarray:
        """Guesses the signs, solves for them exactly, and zeroes what crosses 0. Each round lowers the objective."""
        matrix, weights = self.cholesky.schur, self._weights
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
            step[own], failed = self._solved(own, damping, -(gradient + weights * signs)[own])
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
