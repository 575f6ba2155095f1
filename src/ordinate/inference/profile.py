"""Profile-likelihood intervals."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ordinate.fitting import Fit
from ordinate.inference.hypotheses import require_likelihood
from ordinate.inference.tables import coefficients_named, critical_value
from ordinate.solver import Problem, Tolerance, is_finite, minimize

_MOST_REFITS = 40


def profile_intervals(fit: Fit, terms: Any, confidence: float) -> pd.DataFrame:
    fit.require_no_random_effects()
    critical = critical_value(confidence)
    require_likelihood(fit, "A profile interval", "coefficients() has Wald intervals that allow for them.")
    solution, layout = fit.require_training().solution, fit.layout
    problem, optimum = solution.problem, solution.parameters.copy()
    if layout.dispersion:
        # The solver centres the dispersion columns, which rescales the slopes; profile them as they are reported.
        origins, location = problem.likelihood.origins, slice(problem.layout.slopes.stop)
        optimum[location] *= np.exp(origins.dispersion @ optimum[location.stop :])
        likelihood = replace(problem.likelihood, origins=replace(origins, dispersion=0 * origins.dispersion))
        problem = replace(problem, likelihood=likelihood)

    # Under a threshold structure, a slope at one cut is not a parameter of its own.
    first = layout.cuts if problem.basis is None else layout.slopes.start
    names, errors = fit.parameter_names(), fit.standard_errors()
    places = [names.index(name, first) for name in coefficients_named(terms, names[first:])]
    index = pd.Index([names[place] for place in places], name="term")
    table = pd.DataFrame({"estimate": fit.reported[places]}, index)
    limit, shift = partial(_limit, problem, optimum, solution.loss), len(optimum) - len(names)
    for column, side in (("ci_low", -1), ("ci_high", 1)):
        table[column] = [limit(place + shift, side * errors[place], critical) for place in places]
    return table


def _limit(
    problem: Problem, optimum: np.ndarray, least: float, place: int, error: float, critical: float
) -> float:
    """Where the root of the profile deviance reaches `critical`, on the side that `error`'s sign gives.

    That root is nearly straight, so Newton's method on it needs few refits. A bracket keeps it safe.
    """
    if np.isnan(error):
        return np.nan
    pinned = replace(problem, held=problem.held | (np.arange(len(optimum)) == place))
    tolerance = Tolerance(1e-10 * problem.source.counts.sum() / len(problem.source))
    inside, outside, distance, start = 0.0, np.inf, critical, optimum
    for _ in range(_MOST_REFITS):
        trial = start.copy()
        trial[place] = optimum[place] + distance * error
        totals = pinned(trial, True)
        if not is_finite(totals):
            distance = (distance + (start[place] - optimum[place]) / error) / 2
            continue
        result = minimize(pinned, trial, totals, tolerance)
        start, root = result.parameters, np.sqrt(2 * max(result.loss - least, 1e-300))
        inside, outside = (distance, outside) if root < critical else (inside, distance)
        slope = problem(start).gradient[place] * error / root
        move = (critical - root) / slope if slope > 0 else np.inf
        if abs(move) < 1e-4:
            return float(optimum[place] + (distance + move) * error)
        if inside < distance + move < min(outside, 3 * distance):
            distance += move
        else:
            distance = min((inside + outside) / 2, 3 * distance)
    return float(np.copysign(np.inf, error)) if np.isinf(outside) and inside > 1e3 else np.nan
