"""Mean bias reduction (Firth 1993; Kosmidis, arXiv 1204.0105), whose estimates stay finite under separation.

The adjusted score is the plain one with counts added to each row's levels: half of what the estimates' own variance
would add to each level's probability.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ordinate._utils.threads import product
from ordinate.core.dummies import to_dense
from ordinate.core.families.row_terms import times
from ordinate.errors import InputError
from ordinate.solver.hessian import Cholesky, Hessian
from ordinate.solver.likelihood import Likelihood
from ordinate.solver.rows import Rows
from ordinate.solver.solving import Solution
from ordinate.solver.starts import null_start

MAX_LEVELS = 100
_MOST_STEPS, _SETTLED = 300, 1e-13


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
        at = problem.likelihood, problem.expand(parameters)
        information = problem.constrained(problem.source.total(partial(_expected, *at), margins))
        cholesky = Cholesky(Hessian.from_dense(information.dense()))
        root = problem.expand(cholesky.inverse_root * ~problem.held[:, None])
        gradient = problem.source.total(partial(_adjusted_gradient, *at, root @ root.T), margins)
        gradient = problem.contract(gradient) * ~problem.held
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


class _EveryLevel:
    """Some rows as they would be at each level in turn. It stands in for row terms that have their expected curvature."""

    def __init__(self, likelihood: Likelihood, parameters: np.ndarray, block: Rows) -> None:
        self.own, self._layout, self._weight = (
            likelihood.at(parameters, block),
            likelihood.layout,
            block.weight_or_ones(),
        )
        cuts, family = np.arange(self._layout.cuts), likelihood.family
        self._levels = []
        for level in range(block.size):
            terms = family.row_terms(np.full(len(block), level), self.own.score, self.own.thresholds)
            places = cuts[max(level - 1, 0) : level + 1] if family.is_ordered else cuts
            # The lowest and the highest level each have a margin that is infinite.
            kept = slice(level == 0, 1 + (level < len(cuts))) if family.is_ordered else slice(None)
            self._levels.append((terms, np.exp(terms.log_likelihood), places, kept))

    def by_cut(self, values: np.ndarray, columns: np.ndarray | None = None) -> np.ndarray:
        return values.sum(1) if columns is None else product(values, columns)

    def second_times(self) -> np.ndarray:
        total = np.zeros((self._layout.cuts, len(self._weight)))
        for terms, chance, places, kept in self._levels:
            total[places] += terms.second_times()[kept] * chance
        return total * self._weight

    def second_by_cut(self, multiplier: np.ndarray | None = None) -> Any:
        weight = times(self._weight, multiplier)
        parts = [terms.second_by_cut(chance * weight) for terms, chance, *_ in self._levels]
        return tuple(map(sum, zip(*parts, strict=True))) if isinstance(parts[0], tuple) else sum(parts)

    def adjusted_first(self, covariance: np.ndarray) -> np.ndarray:
        """The derivatives in the margins (K-1, N), with the counts that this covariance of the parameters adds."""
        among, total = self._margin_covariance(covariance), np.zeros((self._layout.cuts, len(self._weight)))
        for level, (terms, chance, places, kept) in enumerate(self._levels):
            first, column, bend = terms.first[kept], np.zeros_like(terms.first), 0.0
            for own, place in enumerate(places):
                column[kept] = among(place, places)
                bend += (
                    first[own] * np.einsum("mn,mn->n", first, column[kept])
                    - terms.second_times(column)[kept][own]
                )
            total[places] += first * ((self.own.rows.ranks == level) + chance * bend / 2)
        return total * self._weight

    def _margin_covariance(self, covariance: np.ndarray) -> Callable[[int, np.ndarray], np.ndarray]:
        """Gives that of one margin with M others, (M, N)."""
        layout, features = self._layout, to_dense(self.own.features)
        sets, start = len(self.own.by_cut), layout.slopes.start
        columns = np.array([np.ones(len(features)), *self.own.by_cut[1:]])
        with_score = product(covariance[:, start:], features.T)
        score = np.einsum("pn,np->n", with_score[start:], features)
        halves = score / 2 - np.einsum(
            "ikn,in->kn", with_score[:start].reshape(sets, layout.cuts, -1), columns
        )
        cuts = covariance[:start, :start].reshape(sets, layout.cuts, sets, layout.cuts).transpose(1, 3, 0, 2)
        pairs = (columns[:, None] * columns).reshape(sets**2, -1)
        return lambda one, others: (
            np.dot(cuts[one, others].reshape(len(others), -1), pairs) + halves[one] + halves[others]
        )


def _expected(likelihood: Likelihood, parameters: np.ndarray, block: Rows) -> Hessian:
    with np.errstate(all="ignore"):
        levels = _EveryLevel(likelihood, parameters, block)
        return levels.own.hessian(levels)


def _adjusted_gradient(
    likelihood: Likelihood, parameters: np.ndarray, covariance: np.ndarray, block: Rows
) -> np.ndarray:
    with np.errstate(all="ignore"):
        levels: Any = _EveryLevel(likelihood, parameters, block)
        return levels.own.gradient(levels, levels.adjusted_first(covariance))
