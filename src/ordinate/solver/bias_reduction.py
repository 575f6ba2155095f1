"""Mean bias reduction (Firth 1993; Kosmidis, arXiv 1204.0105), whose estimates stay finite under separation.

The adjusted score is the plain one with counts added to each row's levels: half of what the estimates' own variance
would add to each level's probability. So the likelihood's code serves, on every row at every level.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from ordinate.errors import InputError
from ordinate.solver.hessian import Cholesky, Hessian
from ordinate.solver.likelihood import Totals
from ordinate.solver.problem import Problem
from ordinate.solver.rows import Rows
from ordinate.solver.solving import Solution
from ordinate.solver.starts import null_start

MAX_LEVELS = 100
_MOST_STEPS, _SETTLED, _NUDGE = 300, 1e-13, 1e-3


def reduce_bias(plain: Solution) -> Solution:
    """By Fisher scoring. Its `cholesky` is of the expected information."""
    problem = replace(plain.problem, held=plain.redundant)
    if problem.likelihood.layout.cuts >= MAX_LEVELS:
        raise InputError(f"bias_reduction takes at most {MAX_LEVELS} levels. Bin the outcome.")
    margins = problem.likelihood.margins * (problem.likelihood.layout.cuts + 1)
    is_finite = (
        plain.converged and not plain.unidentified.size and (abs(plain.parameters) * plain.ranges).max() < 15
    )
    parameters = plain.parameters if is_finite else null_start(problem, problem.source)
    share, last, previous = 1.0, np.inf, 0 * parameters
    steps = 0
    while (steps := steps + 1) < _MOST_STEPS:
        information = problem.source.total(partial(_expected, problem, parameters), margins).hessian
        assert information is not None
        cholesky = Cholesky(Hessian.from_dense(information.dense()))
        root = problem.expand(cholesky.inverse_root * ~problem.held[:, None])
        gradient = problem.source.total(partial(_adjusted_gradient, problem, parameters, root), margins)
        step = -cholesky.solve(gradient)
        if not (decrement := -gradient @ step) > _SETTLED:
            break
        # The steps leave out the adjustment's own slope, so they may swing from side to side.
        share = (
            share / 2
            if decrement > last / 2 and step @ information.dense() @ previous < 0
            else min(1.2 * share, 1)
        )
        previous, last = step * share / max(1, (abs(step) * plain.ranges).max() / 5), decrement
        while not np.isfinite(problem(parameters + previous).loss):
            previous = previous / 2
        parameters = parameters + previous
    assert information is not None
    found = Solution(
        problem,
        parameters,
        problem(parameters).loss,
        plain.redundant,
        plain.ranges,
        np.zeros((len(parameters), 0)),
    )
    return replace(
        found, cholesky=Cholesky(information), steps=steps, converged=bool(decrement <= 1e3 * _SETTLED)
    )


def _at_every_level(block: Rows) -> Rows:
    every = block[np.arange(len(block)).repeat(block.size)]
    return replace(every, ranks=np.tile(np.arange(block.size), len(block)), weight=every.weight_or_ones())


def _expected(problem: Problem, parameters: np.ndarray, block: Rows) -> Totals:
    every = _at_every_level(block)
    chances = problem.likelihood.probabilities(problem.expand(parameters), every)
    return replace(problem, source=replace(every, weight=every.weight * chances))(parameters, True)


def _adjusted_gradient(problem: Problem, parameters: np.ndarray, root: np.ndarray, block: Rows) -> np.ndarray:
    every, expanded, likelihood = _at_every_level(block), problem.expand(parameters), problem.likelihood
    rows, centre, added = (
        np.arange(len(block)).repeat(block.size),
        likelihood.probabilities(expanded, every),
        0.0,
    )
    for direction in root.T * _NUDGE:
        added += sum(
            likelihood.probabilities(expanded + side * direction, every) - centre for side in (-1, 1)
        )
    weight = every.weight * ((every.ranks == block.ranks[rows]) + added / 2 / _NUDGE**2)
    gradient = problem.contract(likelihood.totals(expanded, False, replace(every, weight=weight)).gradient)
    return gradient * ~problem.held
