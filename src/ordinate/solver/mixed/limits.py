"""Profile-likelihood limits of any function of a mixed model's parameters.

A limit is the function's extreme among the parameters whose loss is near enough to the least.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from ordinate.solver.hessian import Cholesky, Hessian
from ordinate.solver.mixed import laplace, tiny_groups
from ordinate.solver.mixed.structure import Grouped, Optimum

# A root of 0 is a stationary point, so a search from there would never raise a variance.
_LEAST_START = 0.1
_OUT_OF_BOUNDS = 1e6


class Limits:
    def __init__(self, data: Grouped, optimum: Optimum, held: np.ndarray) -> None:
        """`held` is for the likelihood's own parameters."""
        is_entry = np.arange(len(optimum.parameters)) >= len(held)
        held = np.append(held, np.zeros(is_entry.sum(), bool))
        # The loss may be flat in an entry of a root, but a step of 1 in it is long enough.
        hessian = Hessian.from_dense(optimum.hessian).plus_diagonal(is_entry * 1.0).holding(held)
        self._basis = (Cholesky(hessian).inverse_root * ~held[:, None])[:, ~held]
        self._optimum, self._objective = optimum.parameters, _objective(data, optimum)
        lift = np.where(is_entry & (abs(self._optimum) < _LEAST_START), _LEAST_START - self._optimum, 0)
        self._lift, self._least = (
            np.linalg.solve(self._basis[~held], lift[~held]),
            self._objective(self._optimum)[0],
        )

    def of(self, function: Callable[[np.ndarray], float], side: float, cutoff: float) -> float:
        """The upper limit if `side` is positive, where the root of the deviance is `cutoff`. NaN if it is not found."""
        from scipy import optimize

        def value(x: np.ndarray) -> float:
            return -np.sign(side) * function(self._optimum + self._basis @ x)

        @lru_cache(maxsize=1)
        def slack(*x: float) -> tuple[float, np.ndarray]:
            loss, gradient = self._objective(self._optimum + self._basis @ x)
            if not np.isfinite(loss):
                return -_OUT_OF_BOUNDS, np.zeros(len(x))
            return cutoff**2 / 2 + self._least - loss, -gradient @ self._basis

        # In these units the problem's Hessian is near the identity, which SLSQP starts from.
        slope = optimize.approx_fprime(self._lift, value)
        unit, origin = np.linalg.norm(slope) / cutoff, value(self._lift)
        start = -slope / unit / 2 + self._lift
        result = optimize.minimize(
            lambda x: (value(x) - origin) / unit,
            start if slack(*start)[0] > -_OUT_OF_BOUNDS else self._lift,
            method="SLSQP",
            constraints={"type": "ineq", "fun": lambda x: slack(*x)[0], "jac": lambda x: slack(*x)[1]},
            options={"ftol": 1e-5, "maxiter": 30},
        )
        # A quadrature's nodes move with the parameters, which can keep the search from its last digits.
        is_found = result.success or (result.nit >= 30 and abs(slack(*result.x)[0]) < 1e-3)
        return function(self._optimum + self._basis @ result.x) if is_found else np.nan


def _objective(data: Grouped, optimum: Optimum) -> laplace.Objective:
    """The loss of which this is the optimum."""
    if optimum.points == 1:
        return laplace.Laplace(data)
    if (integral := tiny_groups.whole_integral(data)) is None:
        return tiny_groups.corrected_loss(laplace.Laplace(data), optimum.parameters)

    def objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        totals = integral.totals(parameters, optimum.points, hessian=False)
        return totals.loss, totals.gradient

    return objective
