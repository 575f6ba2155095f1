"""The Newton step under an L1 penalty."""

import warnings

import numpy as np

from ordinate.solver.hessian import Cholesky


def lasso_step(
    cholesky: Cholesky, gradient: np.ndarray, parameters: np.ndarray, lasso: np.ndarray
) -> np.ndarray:
    """The step that minimises the quadratic model plus the L1 penalties `lasso`."""
    start, weights = parameters[len(cholesky.band) :], lasso[len(cholesky.band) :]
    matrix, target = cholesky.schur, cholesky.schur @ start - cholesky.reduce(gradient)
    free, penalised = weights == 0, weights > 0
    # Eliminate the unpenalised parameters, and give the rest a penalty of 1.
    coupling = matrix[np.ix_(free, penalised)]
    solved = np.linalg.solve(matrix[np.ix_(free, free)], np.c_[coupling, target[free]])
    units = weights[penalised]
    reduced = (matrix[np.ix_(penalised, penalised)] - coupling.T @ solved[:, :-1]) / units / units[:, None]
    best = np.empty_like(start)
    reduced_target = (target[penalised] - coupling.T @ solved[:, -1]) / units
    best[penalised] = _lasso(reduced, reduced_target, start[penalised] * units) / units
    best[free] = solved[:, -1] - solved[:, :-1] @ best[penalised]
    return cholesky.complete(-gradient, best - start)


def _lasso(matrix: np.ndarray, target: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The minimiser of x' matrix x / 2 - target' x + |x|."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import lasso_path

    values, vectors = np.linalg.eigh(matrix)
    kept = values > 1e-13 * values[-1]
    roots, vectors = np.sqrt(values[kept]), vectors[:, kept].T
    with warnings.catch_warnings():
        # The next Newton step resumes from here, and its decrement is the judge of convergence.
        warnings.simplefilter("ignore", ConvergenceWarning)
        design, response = vectors * roots[:, None], vectors @ target / roots
        rough = lasso_path(design, response, alphas=[1 / len(roots)], coef_init=start, tol=1e-12)[1][:, 0]
    # Once descent has found the signs, one solve finishes exactly.
    active, exact = rough != 0, np.zeros_like(rough)
    right = (target - np.sign(rough))[active]
    exact[active] = np.linalg.lstsq(matrix[np.ix_(active, active)], right, rcond=None)[0]
    return exact if (np.sign(exact) == np.sign(rough)).all() else rough
