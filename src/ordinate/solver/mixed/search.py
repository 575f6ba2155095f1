"""Finds the optimum of a loss that has a gradient but no Hessian."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ordinate.solver.hessian import Cholesky, Hessian
from ordinate.solver.mixed.laplace import Laplace, Objective
from ordinate.solver.mixed.structure import Optimum

# The step of the finite differences that give the Hessian, roughly in standard errors.
_HESSIAN_STEP = 1e-4


@dataclass(frozen=True)
class _Along:
    """A loss along the columns of `basis`, each about a standard error long."""

    objective: Objective
    start: np.ndarray
    basis: np.ndarray
    tick: Any

    def __call__(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = self.objective(self.start + self.basis @ x)
        self.tick()
        return loss, self.basis.T @ gradient

    def descended(self, x: np.ndarray, tolerance: float, **options: Any) -> Any:
        from scipy import optimize

        with np.errstate(invalid="ignore"):
            return optimize.minimize(self, x, jac=True, method="BFGS", options={"gtol": tolerance, **options})

    def curvatures(
        self, x: np.ndarray, gradient: np.ndarray, places: range, step: float = _HESSIAN_STEP
    ) -> np.ndarray:
        return (
            np.array([self(x + step * np.eye(1, len(x), place)[0])[1] - gradient for place in places]) / step
        )


def optimum_of(
    approximation: Laplace,
    start: np.ndarray,
    basis: np.ndarray,
    tick: Any,
    added: Callable[[Laplace], Objective] = lambda loss: loss,
) -> Optimum:
    """BFGS along the columns of `basis`, then Newton's method to finish. `added` may put a further term on the loss."""
    data, quick = approximation.data, approximation.rough()
    true, x = _Along(added(approximation), start, basis, tick), np.zeros(basis.shape[1])
    if quick is None:
        found = true.descended(x, 1e-3)
        hessian = true.curvatures(found.x, found.jac, range(len(x)))
        return _finished(true, found, (hessian + hessian.T) / 2, 1e-12)
    rough, own = replace(true, objective=added(quick)), len(x) - len(start) + len(data.likelihood.layout)
    near = rough.descended(x, 0.3)
    # The rough loss may take a variance to 0 that the true one would not, and there the gradient vanishes.
    x = near.x + np.append(
        x[:own],
        np.linalg.solve(basis[own - len(x) :, own:], data.lift(start + basis @ near.x, 0.05)[own - len(x) :]),
    )
    approximation.follow(quick)
    found = true.descended(x, 0.1, hess_inv0=(near.hess_inv + near.hess_inv.T) / 2)
    quick.follow(approximation)
    upper = rough.curvatures(found.x, rough(found.x)[1], range(own), 0.01)[:, :own]
    lower = true.curvatures(found.x, found.jac, range(own, len(x)), 0.01)
    hessian = np.block([[upper, lower[:, :own].T], [lower]])
    return _finished(true, found, (hessian + hessian.T) / 2, 1e-3)


def _finished(along: _Along, found: Any, hessian: np.ndarray, tolerance: float) -> Optimum:
    x, loss, gradient, cholesky = found.x, found.fun, found.jac, Cholesky(Hessian.from_dense(hessian))
    for _ in range(10):
        step = cholesky.solve(gradient)
        if not gradient @ step > tolerance:
            x, loss = x - step, loss - gradient @ step / 2
            break
        trial = along(x - step)
        # A stochastic loss is noisier than its gradient, so a much smaller gradient is progress too.
        is_flatter = np.isfinite(trial[0]) and trial[1] @ cholesky.solve(trial[1]) < gradient @ step / 4
        if not (trial[0] <= loss + 1e-9 or is_flatter):
            break
        x, (loss, gradient) = x - step, trial
    units = np.linalg.norm(along.basis, axis=1) + ~along.basis.any(1)
    inverse = np.linalg.pinv(along.basis / units[:, None], rcond=1e-13) / units
    converged = bool(np.isfinite(loss) and gradient @ cholesky.solve(gradient) <= max(tolerance, 1e-4))
    return Optimum(along.start + along.basis @ x, loss, inverse.T @ hessian @ inverse, found.nit, converged)
