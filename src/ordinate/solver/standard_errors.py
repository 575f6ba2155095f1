"""The kinds of standard error. A new one is a class here, listed in `KINDS`, which `Specification.errors` chooses."""

from functools import partial

import numpy as np

from ordinate.core import MAX_DENSE_PARAMETERS
from ordinate.errors import InputError
from ordinate.solver.hessian import NO_BAND, CovarianceParts, scaled_eigh
from ordinate.solver.rows import ByRows, Source
from ordinate.solver.solving import Solution


class StandardErrors:
    """A sandwich estimator, unless a subclass says otherwise. As in R's sandwich package, it is HC0."""

    name = "sandwich"
    description = "sandwich, for the weights"
    trusts_likelihood = False
    """Whether likelihood-ratio tests and profiles are valid."""

    def covariance(self, solution: Solution) -> tuple[CovarianceParts | None, int]:
        """The parts of a `Covariance` of the problem's own parameters, and the number of clusters."""
        problem, parameters = solution.problem, solution.expanded
        if len(parameters) > MAX_DENSE_PARAMETERS:
            raise InputError(
                f"Sandwich errors take at most {MAX_DENSE_PARAMETERS:,} parameters. Bin the outcome."
            )
        gradients = partial(problem.likelihood.row_gradients, parameters)
        margins = problem.likelihood.margins + len(parameters) // 12
        meat, clusters = self.meat(problem.source, gradients, margins)
        meat = problem.contract(problem.contract(meat).T) * np.outer(~problem.held, ~problem.held)
        units, values, vectors = scaled_eigh(meat, meat.diagonal())
        root = solution.require_cholesky().solve(units[:, None] * vectors * np.sqrt(np.maximum(values, 0)))
        return (NO_BAND, root), clusters

    def meat(self, source: Source, gradients: ByRows, margins: int) -> tuple[np.ndarray, int]:
        """The covariance of the sum of the rows' `gradients` (N, P), and the number of clusters."""
        return source.total(lambda block: (rows := gradients(block)).T @ rows, margins), 0

    def cautions(self, clusters: int) -> list[str]:
        return []


class Clustered(StandardErrors):
    name = "cluster"
    description = "cluster-robust, {clusters:,} clusters"

    def meat(self, source: Source, gradients: ByRows, margins: int) -> tuple[np.ndarray, int]:
        meat, clusters = source.cluster_products(gradients, margins)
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

    def covariance(self, solution: Solution) -> tuple[CovarianceParts | None, int]:
        cholesky = solution.require_cholesky()
        return (cholesky.band, cholesky.inverse_root), 0


class Absent(StandardErrors):
    name = "none"
    description = "none, as a penalty biases the estimates"

    def covariance(self, solution: Solution) -> tuple[None, int]:
        return None, 0


KINDS = (ModelBased, StandardErrors, Clustered, Absent)
