"""Refits of a solved problem under other weights, which start from its optimum."""

from dataclasses import replace

import numpy as np

from ordinate.solver.barrier import approached
from ordinate.solver.rows import Rows
from ordinate.solver.solving import Solution, maximise

# A row that is left out keeps this share of its weight, so that no level or category vanishes.
_REMNANT = 1e-9


def resampled(rows: Rows, multipliers: np.ndarray) -> Rows:
    return replace(rows, weight=rows.weight_or_ones() * np.maximum(multipliers, _REMNANT))


def reweighted(solution: Solution, rows: Rows, multipliers: np.ndarray) -> Solution:
    problem = replace(solution.problem, source=resampled(rows, multipliers))
    start = replace(solution, problem=problem, parameters=approached(problem, solution.parameters))
    return maximise(start, problem(start.parameters, True), None, 0 * solution.parameters)
