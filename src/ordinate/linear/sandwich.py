"""Sandwich covariances, for sampling weights and clusters."""

from __future__ import annotations

from functools import partial

import numpy as np

from ordinate.errors import InputError
from ordinate.linear.likelihood import Likelihood
from ordinate.linear.rows import Rows
from ordinate.linear.settings import MAX_DENSE_PARAMETERS
from ordinate.linear.solver import Solution


def sandwich_root(solution: Solution, clustered: bool) -> tuple[np.ndarray, int]:
    """R such that R R' is the covariance of the problem's own parameters, and the number of clusters.

    As in R's sandwich package: HC0, times G / (G - 1) for G clusters.
    """
    problem, cholesky = solution.problem, solution.cholesky
    assert cholesky is not None
    likelihood, parameters = problem.likelihood, problem.expand(solution.parameters)
    if len(parameters) > MAX_DENSE_PARAMETERS:
        raise InputError(
            f"Sandwich errors take at most {MAX_DENSE_PARAMETERS:,} parameters. Bin the outcome."
        )
    clusters, width = 0, likelihood.margins + len(parameters) // 12
    if clustered:
        meat, clusters = problem.source.cluster_products(partial(likelihood.row_gradients, parameters), width)
        if clusters < 2:
            raise InputError("Cluster-robust errors need at least 2 clusters, and many more to be reliable.")
        meat *= clusters / (clusters - 1)
    else:
        meat = problem.source.total(partial(_products, likelihood, parameters), width)
    meat = problem.contract(problem.contract(meat).T) * np.outer(~problem.held, ~problem.held)
    units = np.sqrt(meat.diagonal()) + (meat.diagonal() == 0)
    values, vectors = np.linalg.eigh(meat / units / units[:, None])
    return cholesky.solve(units[:, None] * vectors * np.sqrt(np.maximum(values, 0))), clusters


def _products(likelihood: Likelihood, parameters: np.ndarray, block: Rows) -> np.ndarray:
    gradients = likelihood.row_gradients(parameters, block)
    return gradients.T @ gradients
