"""Puts a solution in the user's terms: for the columns as they were given, and without what has no estimate."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ordinate.core import Array
from ordinate.errors import InputError
from ordinate.solver.hessian import Covariance, CovarianceParts
from ordinate.solver.reference import Reference
from ordinate.solver.solving import Solution
from ordinate.solver.standard_errors import ModelBased, Uncertainty
from ordinate.solver.starts import null_start


class Estimates(NamedTuple):
    parameters: np.ndarray
    """In the order of the layout. Always finite: 0 if redundant, and large if separated."""
    reported: np.ndarray
    """As `parameters`, but NaN or infinite where there is no finite estimate."""
    redundant: np.ndarray
    aliased: np.ndarray | None
    """Directions (P, D) that redundant columns leave open. An effect that moves along one has no estimate."""
    covariance: Covariance | None


def estimates_of(solution: Solution, covariance: CovarianceParts | None = None) -> Estimates:
    """Rows of the covariance's root past the parameters belong to random effects, and are kept as they are."""
    problem, translate = solution.problem, partial(to_raw_origins, solution)
    layout, internal = problem.likelihood.layout, solution.expanded
    parameters = translate(internal[:, None], derivative=False)[:, 0]
    ranges = layout.by_parameter(problem.layout.by_column(solution.ranges), 1)[:, None]
    redundant = layout.by_parameter(problem.layout.by_column(solution.redundant), False)
    reported, unidentified = np.where(redundant, np.nan, parameters), np.zeros((len(layout), 0))

    def raw_directions(own: np.ndarray) -> np.ndarray:
        # Rounding leaves tiny entries in these. They are zeroed, or other terms would lose their estimates.
        directions = problem.expand(own)
        directions = directions / abs(directions * ranges).max(0)
        directions = translate(np.where(abs(directions) * ranges > 1e-6, directions, 0))
        return np.where(abs(directions) * ranges > 1e-6, directions, 0)

    aliased = None
    if redundant.any() and solution.cholesky is not None:
        whole = replace(problem, held=np.zeros_like(problem.held))
        aliased = raw_directions(whole.unidentified_directions(_unsaturated(solution))[0])
    if solution.unidentified.size:
        moved = (unidentified := raw_directions(solution.unidentified)).any(1)
        reported[moved] = _limits(parameters, abs(internal) * ranges[:, 0], moved, layout.cuts)
    if problem.basis is None:
        reported[solution.saturated] = np.copysign(np.inf, parameters[solution.saturated])
    if covariance is None:
        return Estimates(parameters, reported, redundant, aliased, None)
    own, further = np.split(covariance[1], [len(problem.held)])
    root = np.vstack([translate(problem.expand(own * ~problem.held[:, None])), further])
    unidentified = np.vstack([unidentified, np.zeros((len(further), unidentified.shape[1]))])
    return Estimates(
        parameters,
        reported,
        redundant,
        aliased,
        Covariance(covariance[0], root, unidentified, np.flatnonzero(solution.saturated)),
    )


def _unsaturated(solution: Solution) -> np.ndarray:
    """Parameters at which every row informs the fit, as those that are separated do not at the optimum."""
    problem, bound = solution.problem, 0.1 / solution.ranges
    if (problem.held == solution.redundant).all():
        return solution.parameters
    is_slope = np.arange(len(bound)) >= problem.layout.slopes.start
    return null_start(problem, problem.source) + solution.parameters.clip(-bound, bound) * is_slope


def reference_of(solution: Solution, uncertainty: Uncertainty) -> Reference | None:
    if (degrees := uncertainty.degrees) is None:
        return None
    problem, most = solution.problem, float(uncertainty.most_degrees)
    if problem.basis is not None:
        degrees = problem.likelihood.layout.by_parameter(problem.layout.by_column(degrees), degrees[0])
    # A mixed model's own covariance is its inverse information.
    parts = uncertainty.covariance if uncertainty.spent else ModelBased().uncertainty(solution).covariance
    information = estimates_of(solution, parts).covariance
    assert information is not None
    for_tests = estimates_of(solution, uncertainty.for_tests).covariance if uncertainty.for_tests else None
    effective = min(float(uncertainty.effective), most)
    return Reference(degrees.astype(float), most, effective, information, for_tests, uncertainty.spent)


def curves_run_away(solution: Solution) -> bool:
    """Whether curves cross without limit, as they do for a nominal group that lacks a middle level."""
    return bool(solution.unidentified.size and crossed_rows(solution, depth=5))


def crossed_rows(solution: Solution, depth: float = 0) -> int:
    """How many rows have cumulative thresholds out of order, which only nominal terms can cause."""
    problem = solution.problem
    if not problem.layout.nominal or not problem.likelihood.family.is_ordered:
        return 0
    return problem.source.total(partial(problem.likelihood.crossings, solution.expanded, depth))


def to_raw_origins(solution: Solution, columns: np.ndarray, derivative: bool = True) -> np.ndarray:
    """Parameters (P, 1), or directions from the optimum (P, M), for columns as the user gave them."""
    likelihood = solution.problem.likelihood
    layout, origins, columns = likelihood.layout, likelihood.origins, columns.copy()
    thresholds, nominal, slopes, dispersion = layout.split(columns)
    slopes[:] = origins.raw_slopes(slopes)
    thresholds += origins.features @ slopes
    if layout.nominal:
        thresholds += np.tensordot(origins.nominal, nominal, 1)
    if layout.dispersion:
        optimum = solution.expanded[:, None]
        log_stretch = origins.dispersion @ optimum[layout.slopes.stop :, 0]
        if abs(log_stretch) > 300:
            raise InputError(
                "A scale column lies so far from 0 that the estimates overflow. Wrap it in center()."
            )
        location = columns[: layout.slopes.stop]
        location *= np.exp(log_stretch)
        if derivative:
            estimates = to_raw_origins(solution, optimum, False)[: len(location)]
            location += estimates * (origins.dispersion @ dispersion)
    return columns


def _limits(parameters: np.ndarray, sizes: np.ndarray, unidentified: Array, cuts: int) -> np.ndarray:
    """Infinity for the columns that drive a separation, and NaN for what it merely leaves undetermined."""
    sizes = np.where(unidentified & (np.arange(len(sizes)) >= cuts), sizes, 0)
    return np.where(sizes > sizes.max() / 4, np.copysign(np.inf, parameters), np.nan)[unidentified]
