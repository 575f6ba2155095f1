"""The kinds of standard error. A new one is a class here, listed in `KINDS`, which `Specification.errors` chooses."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ordinate.core import MAX_DENSE_PARAMETERS
from ordinate.errors import InputError
from ordinate.solver.hessian import NO_BAND, Band
from ordinate.solver.rows import Rows, Source
from ordinate.solver.solving import Solution

ByRows = Callable[[Rows], np.ndarray]


class StandardErrors:
    """A sandwich estimator, unless a subclass says otherwise. As in R's sandwich package, it is HC0."""

    name = "sandwich"
    description = "sandwich, for the weights"
    trusts_likelihood = False
    """Whether likelihood-ratio tests and profiles are valid."""

    def covariance(self, solution: Solution) -> tuple[tuple[Band, np.ndarray] | None, int]:
        """The parts of a `Covariance` of the problem's own parameters, and the number of clusters."""
        problem, parameters = solution.problem, solution.problem.expand(solution.parameters)
        assert solution.cholesky is not None
        if len(parameters) > MAX_DENSE_PARAMETERS:
            raise InputError(
                f"Sandwich errors take at most {MAX_DENSE_PARAMETERS:,} parameters. Bin the outcome."
            )
        gradients = partial(problem.likelihood.row_gradients, parameters)
        meat, clusters = self.meat(
            problem.source, gradients, problem.likelihood.margins + len(parameters) // 12
        )
        meat = problem.contract(problem.contract(meat).T) * np.outer(~problem.held, ~problem.held)
        units = np.sqrt(meat.diagonal()) + (meat.diagonal() == 0)
        values, vectors = np.linalg.eigh(meat / units / units[:, None])
        root = solution.cholesky.solve(units[:, None] * vectors * np.sqrt(np.maximum(values, 0)))
        return (NO_BAND, root), clusters

    def meat(self, source: Source, gradients: ByRows, width: int) -> tuple[np.ndarray, int]:
        """The covariance of the sum of the rows' `gradients` (N, P), and the number of clusters."""
        return source.total(lambda block: (rows := gradients(block)).T @ rows, width), 0

    def cautions(self, clusters: int) -> list[str]:
        return []


class Clustered(StandardErrors):
    name = "cluster"
    description = "cluster-robust, {clusters:,} clusters"

    def meat(self, source: Source, gradients: ByRows, width: int) -> tuple[np.ndarray, int]:
        meat, clusters = source.cluster_products(gradients, width)
        if clusters < 2:
            raise InputError("Cluster-robust errors need at least 2 clusters, and many more to be reliable.")
        return meat * clusters / (clusters - 1), clusters

    def cautions(self, clusters: int) -> list[str]:
        text = f"With only {clusters} clusters the errors are unreliable, and tests of as many coefficients have no statistic."
        return [text] * (clusters < 5)


class ModelBased(StandardErrors):
    name = "model"
    description = "from the observed information"
    trusts_likelihood = True

    def covariance(self, solution: Solution) -> tuple[tuple[Band, np.ndarray] | None, int]:
        assert solution.cholesky is not None
        return (solution.cholesky.band, solution.cholesky.inverse_root), 0


class Absent(StandardErrors):
    name = "none"
    description = "none, as a penalty biases the estimates"

    def covariance(self, solution: Solution) -> tuple[None, int]:
        return None, 0


KINDS = (ModelBased, StandardErrors, Clustered, Absent)
