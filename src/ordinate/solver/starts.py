"""Where Newton's method begins: the levels' frequencies, or for large data a fit to a sample."""

from dataclasses import replace

import numpy as np

from ordinate.errors import InputError
from ordinate.solver.hessian import Cholesky
from ordinate.solver.likelihood import Totals
from ordinate.solver.newton import NewtonResult, Tolerance, is_finite, minimize
from ordinate.solver.problem import Problem
from ordinate.solver.rows import Rows, Source

_MOST_SAMPLED_CELLS = 5_000_000
OVERFLOW = "The likelihood overflows at the start. Check the size of the offset and of the columns."


def sample_size(source: Source, parameters: int) -> int:
    """Enough for a Hessian within a few percent of the whole's; all the rows if that would save little."""
    rows = len(source)
    size = max(min(rows // 16, 200_000), min(rows // 8, 500 * parameters), 250 * parameters, 2_000)
    if not isinstance(source, Rows):
        return min(size, _MOST_SAMPLED_CELLS // parameters)
    return size if rows >= 4 * size else rows


def _mean_offset(rows: Rows) -> float:
    return 0.0 if rows.offset is None else float(np.average(rows.offset, weights=rows.weight))


def null_start(problem: Problem, sample: Source) -> np.ndarray:
    thresholds = problem.likelihood.family.null_thresholds(problem.source.counts)
    thresholds = thresholds + sample.first(_mean_offset)
    if problem.basis is not None:
        thresholds = np.linalg.lstsq(problem.basis, thresholds, rcond=None)[0]
    return np.concatenate([thresholds, np.zeros(len(problem.layout) - len(thresholds))])


def _rough_fit(
    problem: Problem, start: np.ndarray, totals: Totals | None = None, guess: Cholesky | None = None
) -> NewtonResult:
    """Stops once the distance to the optimum is less than the sampling error, as this is only a start."""
    totals = totals or problem(start, True)
    if not is_finite(totals):
        raise InputError(OVERFLOW)
    row_weight = problem.source.counts.sum() / len(problem.source)
    tolerance = Tolerance(row_weight * len(start))
    return minimize(problem, start, totals, tolerance, guess=guess, lasso=problem.lasso)


def fit_location(problem: Problem, start: np.ndarray) -> np.ndarray:
    """A rough fit with the dispersion terms held, as they are barely identified while the slopes are all 0."""
    is_dispersion = np.arange(len(start)) >= problem.layout.slopes.stop
    return _rough_fit(replace(problem, held=problem.held | is_dispersion), start).parameters


def warm_start(
    problem: Problem, sample: Source, null: np.ndarray, ranges: np.ndarray, unseen: np.ndarray
) -> tuple[np.ndarray, Totals | None, Cholesky | None]:
    """The sample's optimum, the whole's totals there and the sample's Hessian; or `null`, if that is safer."""
    stages = [sample.sample(len(sample) // 8), sample] if len(sample) > 400 * len(null) else [sample]
    is_slope, result, weight = np.arange(len(null)) >= problem.layout.cuts, None, problem.source.counts.sum()
    for rows in stages:
        # A faint ridge keeps a dummy with a handful of sampled rows from running away.
        ridge = 0.02 * ranges**2 * weight / len(rows) * is_slope
        if problem.ridge is not None:
            ridge += problem.ridge
        small = replace(problem, source=rows, held=problem.held | unseen, ridge=ridge)
        if result and _is_plausible(totals := small(result.parameters), small, null, len(stages[0])):
            result = _rough_fit(small, result.parameters, totals, result.cholesky)
        else:
            result = _rough_fit(small, fit_location(small, null) if problem.layout.dispersion else null)
    assert result is not None
    start, guess = result.parameters, None if unseen.any() else result.cholesky
    totals = problem(start, guess is None)
    return (start, totals, guess) if _is_plausible(totals, problem, null, len(sample)) else (null, None, None)


def _is_plausible(totals: Totals, problem: Problem, null: np.ndarray, sampled: int) -> bool:
    """An outlier that a sample missed can make its optimum far worse than no start at all."""
    counts = problem.source.counts
    ceiling = -counts @ np.log(counts / counts.sum()) + 2 * len(null) * counts.sum() / sampled
    return is_finite(totals) and (totals.loss <= ceiling or totals.loss <= problem(null).loss)
