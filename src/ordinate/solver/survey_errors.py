"""Errors for a complex sample: by linearisation within strata, or from replicate weights."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ordinate.core import blocks
from ordinate.errors import InputError
from ordinate.solver.hessian import NO_BAND, covariance_root
from ordinate.solver.jackknife import Jackknife
from ordinate.solver.resampling import reweighted
from ordinate.solver.rows import ByRows, Source
from ordinate.solver.solving import Solution
from ordinate.solver.standard_errors import StandardErrors, Uncertainty, cluster_degrees
from ordinate.solver.together import Together


@dataclass(eq=False)
class Stratified(StandardErrors):
    """As `survey::svyolr`. Tests take the jackknife's larger errors, unless they are `plain`."""

    strata: int
    plain: bool
    stratum: Any = None
    """That of each cluster with rows in the fit, from 0."""
    units: Any = None
    """How many each stratum sampled, with or without rows in the fit."""
    fractions: Any = None
    """The share of each stratum's units that were sampled."""
    subpopulation: str | None = None
    name = "stratified survey"

    @property
    def description(self) -> str:  # type: ignore[override]
        tests = "" if self.plain else "; t and F tests from the jackknife"
        return f"sandwich, {{clusters:,}} sampling units in {self.strata:,} strat{'a' if self.strata > 1 else 'um'}{tests}"

    def without_rows(self) -> StandardErrors:
        return Stratified(self.strata, self.plain, subpopulation=self.subpopulation)

    @property
    def most_degrees(self) -> float:
        return max(len(self.stratum) - len(np.unique(self.stratum)), 1)

    def combined(self, moves: np.ndarray) -> np.ndarray:
        totals = np.zeros((len(self.units), moves.shape[1]))
        np.add.at(totals, self.stratum, moves)
        means, absent = (
            totals / self.units[:, None],
            self.units - np.bincount(self.stratum, minlength=len(self.units)),
        )
        scales = np.sqrt((1 - self.fractions) * self.units / np.maximum(self.units - 1, 1))[:, None]
        # A unit with no row in the fit has a total of 0.
        return np.vstack(
            [(moves - means[self.stratum]) * scales[self.stratum], means * scales * np.sqrt(absent)[:, None]]
        )

    def meat(self, source: Source, gradients: ByRows, margins: int) -> tuple[np.ndarray, int]:
        rows = self.combined(source.cluster_sums(gradients, margins)[0])
        return rows.T @ rows, len(self.stratum)

    def uncertainty(self, solution: Solution) -> Uncertainty:
        sandwich = super().uncertainty(solution)
        if self.plain:
            return sandwich
        jackknife = Jackknife.of(solution)
        moves, concentration, effective = jackknife.over_clusters(solution.problem.source)
        # Centring in strata makes up for the mean, as the jackknife's own factor of G / (G - 1) would again.
        rows, share = (
            self.combined(moves * (1 - 1 / len(moves)) ** 0.5),
            self.most_degrees / max(len(moves) - 1, 1),
        )
        degrees = cluster_degrees(jackknife.tracked, concentration, len(moves), effective)
        degrees = np.minimum(np.maximum(degrees * share, degrees.clip(max=1)), self.most_degrees)
        return sandwich._replace(
            for_tests=jackknife.tracked.covariance(covariance_root(rows.T @ rows)),
            degrees=degrees,
            most_degrees=self.most_degrees,
            effective=effective * share + 1,
        )


@dataclass(eq=False)
class Replicated(StandardErrors):
    """The spread of refits about their mean. Each row is a cluster of its own."""

    replicates: int
    plain: bool
    multipliers: Any = None
    """(N, R): each replicate's weights over the full ones."""
    scales: Any = None
    """(R,): what each squared deviation counts for."""
    degrees: float = np.inf
    subpopulation: str | None = None
    name = "replicate weights"

    @property
    def description(self) -> str:  # type: ignore[override]
        return f"from {self.replicates:,} replicate weights" + "; t and F tests" * (not self.plain)

    def without_rows(self) -> StandardErrors:
        return Replicated(self.replicates, self.plain, subpopulation=self.subpopulation)

    @property
    def most_degrees(self) -> float:
        return self.degrees

    def combined(self, moves: np.ndarray) -> np.ndarray:
        return self._deviations(self.multipliers.T @ moves)

    def meat(self, source: Source, gradients: ByRows, margins: int) -> tuple[np.ndarray, int]:
        rows = self.combined(source.cluster_sums(gradients, margins)[0])
        return rows.T @ rows, 0

    def uncertainty(self, solution: Solution) -> Uncertainty:
        rows: Any = solution.problem.source
        found, errors = np.full((2, self.replicates, len(solution.parameters)), np.nan)
        if (together := Together(solution, rows)).can_reweight:
            for some in blocks(self.replicates, 8 * len(rows)):
                found[some], errors[some] = together.reweighted(self.multipliers.T[some], 1e-12)
        usual, failed = np.linalg.norm(solution.require_cholesky().inverse_root, axis=1), 0
        for place in np.flatnonzero(
            np.isnan(found).any(1) | (errors > 100 * (usual + solution.problem.held)).any(1)
        ):
            refit = reweighted(solution, rows, self.multipliers[:, place])
            found[place], errors[place] = (
                refit.parameters,
                np.linalg.norm(refit.require_cholesky().inverse_root, axis=1),
            )
            failed += not refit.converged
        if failed:
            raise InputError(
                f"The fits to {failed} of the replicates did not converge. Merge rare levels or categories."
            )
        root = self._deviations(found).T
        if self.plain:
            return Uncertainty((NO_BAND, root))
        # What a replicate cannot estimate rests on the units that it leaves out.
        degrees = np.where((errors > 1e3 * usual).any(0) & ~solution.problem.held, 0, self.degrees)
        return Uncertainty((NO_BAND, root), 0, None, degrees, self.degrees, effective=self.degrees + 1)

    def _deviations(self, values: np.ndarray) -> np.ndarray:
        return (values - values.mean(0)) * np.sqrt(self.scales)[:, None]
