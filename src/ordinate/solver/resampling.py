"""Refits of a solved problem under other weights, which start from its optimum."""

from dataclasses import replace

import numpy as np

from ordinate.solver.barrier import approached
from ordinate.solver.rows import Rows
from ordinate.solver.solving import Solution, maximise

# A row that is left out keeps this share of its weight, so that no level or category vanishes.
_REMNANT = 1e-9


def subsample(rows: Rows, multipliers: np.ndarray) -> Rows:
    """For a fit from scratch. It sees nothing of the rows left out, which would lend their scale to a penalty."""
    kept = np.flatnonzero(multipliers)
    # A level that would vanish keeps a faint copy of the first row.
    lost = np.setdiff1d(rows.ranks, rows.ranks[kept]).astype(rows.ranks.dtype)
    some, weight = (
        rows[np.append(kept, np.full(len(lost), kept[0]))],
        (rows.weight_or_ones() * multipliers)[kept],
    )
    return replace(
        some,
        ranks=np.append(rows.ranks[kept], lost),
        top=None if rows.top is None else np.append(rows.top[kept], lost),
        weight=np.append(weight, np.full(len(lost), _REMNANT * weight.mean())),
    )


def reweighted(solution: Solution, rows: Rows, multipliers: np.ndarray) -> Solution:
    weight = rows.weight_or_ones() * np.maximum(multipliers, _REMNANT)
    problem = replace(solution.problem, source=replace(rows, weight=weight))
    start = replace(solution, problem=problem, parameters=approached(problem, solution.parameters))
    return maximise(start, problem(start.parameters, True), None, 0 * solution.parameters)
