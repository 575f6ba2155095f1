"""Penalised models too wide for a Hessian, such as those on word counts."""

import numpy as np

from ordinate.solver.problem import Problem


def minimize_wide(
    problem: Problem, start: np.ndarray, deviations: np.ndarray, alpha: float, precision: float = 0.0
) -> tuple[np.ndarray, int, bool]:
    """L-BFGS on gradients alone: the parameters, the steps taken, and whether it converged.

    It may stop where each gradient is `precision` standard errors' worth.
    """
    from scipy.optimize import Bounds, minimize

    units = (
        1 / np.sqrt(problem.source.counts.sum() * (0.25 + alpha)) / np.where(deviations > 0, deviations, 1)
    )
    lasso = np.zeros_like(start) if problem.lasso is None else problem.lasso
    # Cumulative thresholds are the first and the logs of the gaps, which keeps them in order.
    ordered = problem.layout.cuts * (problem.likelihood.family.is_ordered and problem.basis is None)
    # A penalised parameter is the difference of two that are not negative, which makes its absolute value smooth.
    penalised, gaps, size = np.flatnonzero(lasso), slice(1, max(ordered, 1)), len(start)

    def parameters_of(x: np.ndarray) -> np.ndarray:
        parameters = x[:size] * units
        parameters[penalised] -= x[size:] * units[penalised]
        parameters[gaps] = parameters[0] + np.exp(parameters[gaps]).cumsum()
        return parameters

    def loss_and_gradient(x: np.ndarray) -> tuple[float, np.ndarray]:
        totals = problem(parameters_of(x))
        gradient = totals.gradient.copy()
        gradient[:ordered] = gradient[:ordered][::-1].cumsum()[::-1]
        gradient[gaps] *= np.exp(x[gaps] * units[gaps])
        gradient *= units
        return totals.loss + l1_weights @ x, np.append(gradient, -gradient[penalised]) + l1_weights

    l1_weights = np.append(lasso * units, (lasso * units)[penalised])
    x = np.append(start, np.maximum(-start / units, 0)[penalised])
    x[penalised] = np.maximum(x[penalised], 0)
    x[gaps] = np.log(np.diff(start[: gaps.stop]))
    x[:size] /= units
    options = {
        "maxiter": 10_000,
        "maxcor": 20,
        "ftol": 1e-15,
        "gtol": np.clip(precision, 1e-6, 0.1),
        "maxls": 50,
    }
    bounds = Bounds(np.where(l1_weights > 0, 0, -np.inf)) if len(penalised) else None
    result = minimize(loss_and_gradient, x, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    slack = np.where((l1_weights > 0) & (result.x == 0), np.minimum(result.jac, 0), result.jac)
    return parameters_of(result.x), result.nit, bool(abs(slack).max() < 1e-2)
