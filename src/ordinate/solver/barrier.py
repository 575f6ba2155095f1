"""Keeps thresholds in order around a level that is only ever part of a range, and so may have probability 0.

A row at a level keeps its two thresholds apart. Where there is none, a faint logarithmic barrier does.
"""

from dataclasses import replace

import numpy as np

from ordinate.errors import InputError
from ordinate.solver.newton import Tolerance, is_finite, minimize
from ordinate.solver.problem import Problem
from ordinate.solver.rows import Rows, Source

_FAINT = 1e-6


def unseen_levels(source: Source) -> np.ndarray:
    """The middle levels that no row has alone."""
    if not isinstance(source, Rows) or source.top is None:
        return np.zeros(0, np.intp)
    return np.setdiff1d(np.arange(1, source.size - 1), source.ranks[source.ranks == source.top])


def refuse_unseen_levels(source: Source, what: str) -> None:
    if count := len(unseen_levels(source)):
        raise InputError(
            f"{count:,} of the levels occur only within wider ranges, which {what} cannot fit. Use a plain cumulative "
            "model, or round the ranges' ends to a few levels that each have rows of their own."
        )


def with_barrier(problem: Problem) -> Problem:
    if not problem.likelihood.family.is_ordered or problem.layout.nominal or problem.basis is not None:
        refuse_unseen_levels(problem.source, "this family, nominal terms or structured thresholds")
    if not len(levels := unseen_levels(problem.source)):
        return problem
    return replace(problem, barrier=np.bincount(levels - 1, minlength=problem.layout.cuts - 1) * _FAINT)


def approached(problem: Problem, start: np.ndarray) -> np.ndarray:
    """A start near the optimum, by way of stronger barriers: from afar, Newton's method would jam against a faint one."""
    for power in range(6, 0, -1) if problem.barrier is not None else ():
        assert problem.barrier is not None
        softer = replace(problem, barrier=problem.barrier * 10.0**power)
        if is_finite(totals := softer(start, True)):
            start = minimize(
                softer, start, totals, Tolerance(_FAINT * 10.0 ** (power - 1)), lasso=problem.lasso
            ).parameters
    return start
