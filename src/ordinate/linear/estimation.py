"""Runs the solver, and puts its solution in the user's terms: raw origins, names and a covariance."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from ordinate.arrays import Array
from ordinate.errors import InputError, listing
from ordinate.levels import Levels
from ordinate.linear.estimates import ColumnNames, Estimates, non_finite_error
from ordinate.linear.hessian import NO_BAND, Covariance
from ordinate.linear.rows import Source
from ordinate.linear.sandwich import sandwich_root
from ordinate.linear.settings import Settings
from ordinate.linear.solver import NonFiniteColumns, Solution, solve


def estimate(
    source: Source,
    settings: Settings,
    scale: Levels,
    observed: np.ndarray,
    names: ColumnNames,
    errors: str = "model",
) -> tuple[Estimates, Solution]:
    """Fit, and translate to the user's terms. The caller warns of any problems."""
    try:
        solution = solve(source, settings, (len(names.nominal), len(names.features), len(names.dispersion)))
    except NonFiniteColumns as error:
        raise non_finite_error([names.in_order()[column] for column in error.args[0]]) from None
    problem = solution.problem
    layout, internal = problem.likelihood.layout, problem.expand(solution.parameters)
    translate = partial(to_raw_origins, solution)
    parameters = translate(internal[:, None], derivative=False)[:, 0]
    ranges = layout.by_parameter(problem.layout.by_column(solution.ranges), 1)
    redundant = layout.by_parameter(problem.layout.by_column(solution.redundant), False)
    reported, unidentified = np.where(redundant, np.nan, parameters), np.zeros((len(layout), 0))

    def raw_directions(own: np.ndarray) -> np.ndarray:
        # Rounding leaves tiny entries in these. They are zeroed, or other terms would lose their estimates.
        directions = problem.expand(own)
        directions = directions / abs(directions * ranges[:, None]).max(0)
        directions = translate(np.where(abs(directions) * ranges[:, None] > 1e-6, directions, 0))
        return np.where(abs(directions) * ranges[:, None] > 1e-6, directions, 0)

    aliased = None
    if redundant.any() and solution.cholesky is not None:
        separated = problem.held & ~solution.redundant
        aliased = raw_directions(
            replace(problem, held=separated).unidentified_directions(solution.parameters)[0]
        )
    if solution.unidentified.size:
        unidentified = raw_directions(solution.unidentified)
        reported[unidentified.any(1)] = _limits(
            parameters, abs(internal) * ranges, unidentified.any(1), layout.cuts
        )

    covariance, clusters = None, 0
    if solution.cholesky is not None:
        band, root = solution.cholesky.band, solution.cholesky.inverse_root
        if errors != "model":
            band, (root, clusters) = NO_BAND, sandwich_root(solution, errors == "cluster")
        covariance = Covariance(band, translate(problem.expand(root * ~problem.held[:, None])), unidentified)
    crossed = crossed_rows(solution)
    if crossed and curves_run_away(solution):
        raise InputError(
            f"Level-specific slopes for {listing(names.nominal)} cannot be estimated: some group has no rows at a "
            "middle level, so its curves cross without limit. Merge that level with a neighbour, or merge the group."
        )
    estimates = Estimates(
        settings=settings,
        scale=scale,
        observed=observed,
        counts=source.counts,
        names=names,
        parameters=parameters,
        reported=reported,
        redundant=redundant,
        covariance=covariance,
        errors=errors if covariance else "none",
        loglik=-solution.loss,
        free_parameters=int((~solution.redundant).sum()),
        rows=len(source),
        clusters=clusters,
        steps=solution.steps,
        converged=solution.converged,
        crossed_rows=crossed,
        aliased=aliased,
    )
    return estimates, solution


def curves_run_away(solution: Solution) -> bool:
    """Whether curves cross without limit, as they do for a nominal group that lacks a middle level."""
    return bool(solution.unidentified.size and crossed_rows(solution, depth=5))


def crossed_rows(solution: Solution, depth: float = 0) -> int:
    """How many rows have cumulative thresholds out of order, which only nominal terms can cause."""
    problem = solution.problem
    if not problem.layout.nominal or problem.likelihood.family.name != "cumulative":
        return 0
    return problem.source.total(
        partial(problem.likelihood.crossings, problem.expand(solution.parameters), depth)
    )


def to_raw_origins(solution: Solution, columns: np.ndarray, derivative: bool = True) -> np.ndarray:
    """Parameters (P, 1), or directions from the optimum (P, M), for columns as the user gave them."""
    likelihood = solution.problem.likelihood
    layout, origins, columns = likelihood.layout, likelihood.origins, columns.copy()
    thresholds, nominal, slopes, dispersion = layout.split(columns)
    thresholds += origins.features @ slopes
    if layout.nominal:
        thresholds += np.tensordot(origins.nominal, nominal, 1)
    if layout.dispersion:
        optimum = solution.problem.expand(solution.parameters)[:, None]
        log_stretch = origins.dispersion @ optimum[layout.slopes.stop :, 0]
        if abs(log_stretch) > 300:
            raise InputError(
                "A scale column lies so far from 0 that the estimates overflow. Wrap it in center()."
            )
        location = columns[: layout.slopes.stop]
        location *= np.exp(log_stretch)
        if derivative:
            location += to_raw_origins(solution, optimum, False)[: len(location)] * (
                origins.dispersion @ dispersion
            )
    return columns


def _limits(parameters: np.ndarray, sizes: np.ndarray, unidentified: Array, cuts: int) -> np.ndarray:
    """Infinity for the columns that drive a separation, and NaN for what it merely leaves undetermined."""
    sizes = np.where(unidentified & (np.arange(len(sizes)) >= cuts), sizes, 0)
    return np.where(sizes > sizes.max() / 4, np.copysign(np.inf, parameters), np.nan)[unidentified]
