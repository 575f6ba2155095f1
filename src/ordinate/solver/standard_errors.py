"""The kinds of standard error. A new one is a class here, listed in `KINDS`, which `Specification.errors` chooses."""

from typing import NamedTuple

import numpy as np

from ordinate.errors import InputError
from ordinate.solver.hessian import CovarianceParts, covariance_root
from ordinate.solver.jackknife import Jackknife, degrees_from
from ordinate.solver.rows import ByRows, Source
from ordinate.solver.solving import Solution
from ordinate.solver.tracking import Tracked, tracked


class Uncertainty(NamedTuple):
    """For the problem's own parameters."""

    covariance: CovarianceParts | None
    clusters: int = 0
    for_tests: CovarianceParts | None = None
    """Where tests need another covariance than the reported one."""
    degrees: np.ndarray | None = None
    """Of each parameter, where tests refer to t and F."""
    most_degrees: float = np.inf
    spent: float = 0.0
    effective: float = np.inf


class StandardErrors:
    """A sandwich estimator, unless a subclass says otherwise. As in R's sandwich package, it is HC0."""

    name = "sandwich"
    description = "sandwich, for the weights"
    subpopulation: str | None = None
    """The column that marks the rows of a design that the fit is for."""
    trusts_likelihood = False
    """Whether likelihood-ratio tests and profiles are valid."""

    def uncertainty(self, solution: Solution) -> Uncertainty:
        own = tracked(solution)
        meat, clusters = self.meat(solution.problem.source, own.gradients, own.margins)
        return Uncertainty(own.covariance(own.moves(covariance_root(meat).T).T), clusters)

    def meat(self, source: Source, gradients: ByRows, margins: int) -> tuple[np.ndarray, int]:
        """The covariance of the sum of the rows' `gradients` (N, P), and the number of clusters."""
        return source.total(lambda block: (rows := gradients(block)).T @ rows, margins), 0

    def without_rows(self) -> StandardErrors:
        return self

    def combined(self, moves: np.ndarray) -> np.ndarray:
        """From what each cluster moves (G, P), rows whose products sum to the covariance."""
        return moves

    @property
    def most_degrees(self) -> float:
        """Those that the design allows."""
        return np.inf

    def cautions(self, clusters: int) -> list[str]:
        return []


class Clustered(StandardErrors):
    name = "cluster"
    description = "cluster-robust, {clusters:,} clusters"

    def meat(self, source: Source, gradients: ByRows, margins: int) -> tuple[np.ndarray, int]:
        sums = source.cluster_sums(gradients, margins)[0]
        _require_two(len(sums))
        return sums.T @ sums * len(sums) / (len(sums) - 1), len(sums)

    def cautions(self, clusters: int) -> list[str]:
        text = f"With only {clusters} clusters the errors are unreliable, and tests of as many coefficients have no statistic."
        return [text] * (clusters < 5)


class ClusterJackknife(Clustered):
    name = "cluster jackknife"
    description = "cluster jackknife, {clusters:,} clusters; t and F tests"

    def uncertainty(self, solution: Solution) -> Uncertainty:
        jackknife = Jackknife.of(solution)
        moves, concentration, effective = jackknife.over_clusters(solution.problem.source)
        _require_two(clusters := len(moves))
        own = jackknife.tracked
        root = moves.T if clusters <= moves.shape[1] else covariance_root(moves.T @ moves)
        degrees = cluster_degrees(own, concentration, clusters, effective)
        return Uncertainty(own.covariance(root), clusters, None, degrees, clusters - 1, effective=effective)


class Survey(StandardErrors):
    """Reports the sandwich's errors. They run short in small samples, so tests take the jackknife's."""

    name = "survey"
    description = "sandwich, for the weights; t and F tests from the jackknife"

    def uncertainty(self, solution: Solution) -> Uncertainty:
        plain, jackknife = super().uncertainty(solution), Jackknife.of(solution)
        moves, own = jackknife.over_rows(solution.problem.source), jackknife.tracked
        for_tests = own.covariance(covariance_root(moves.products))
        return plain._replace(
            for_tests=for_tests,
            degrees=own.degrees(moves.degrees()),
            most_degrees=moves.clusters - 1,
        )


class ClusteredSurvey(Clustered):
    name = "clustered survey"
    description = "sandwich, {clusters:,} sampling units; t and F tests from the jackknife"

    def uncertainty(self, solution: Solution) -> Uncertainty:
        plain, jackknife = super().uncertainty(solution), ClusterJackknife().uncertainty(solution)
        return jackknife._replace(covariance=plain.covariance, for_tests=jackknife.covariance)


class ModelBased(StandardErrors):
    name = "model"
    description = "from the observed information"
    trusts_likelihood = True

    def uncertainty(self, solution: Solution) -> Uncertainty:
        cholesky = solution.require_cholesky()
        return Uncertainty((cholesky.band, cholesky.inverse_root))


class BiasReduced(ModelBased):
    name = "bias-reduced"
    description = "from the expected information, at bias-reduced estimates"
    trusts_likelihood = False


class Absent(StandardErrors):
    name = "none"
    description = "none, as a penalty biases the estimates"

    def uncertainty(self, solution: Solution) -> Uncertainty:
        return Uncertainty(None)


def cluster_degrees(own: Tracked, concentration: np.ndarray, clusters: int, effective: float) -> np.ndarray:
    """Of each parameter. The thresholds, and with them predictions, follow the large clusters most."""
    degrees = degrees_from(concentration, clusters)
    degrees[: own.cuts] = np.minimum(degrees[: own.cuts], max(effective - 1, 1))
    return own.degrees(degrees)


def _require_two(clusters: int) -> None:
    if clusters < 2:
        raise InputError("Cluster-robust errors need at least 2 clusters, and many more to be reliable.")


KINDS = (
    ModelBased,
    StandardErrors,
    Clustered,
    ClusterJackknife,
    Survey,
    ClusteredSurvey,
    BiasReduced,
    Absent,
)
