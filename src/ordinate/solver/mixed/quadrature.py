"""The random effects of one grouping, integrated out by adaptive Gauss-Hermite quadrature."""

from functools import cache, partial, reduce
from itertools import pairwise
from operator import add
from typing import Any

import numpy as np
from scipy import special

from ordinate._utils.threads import sum_threaded
from ordinate.core.families.row_terms import times
from ordinate.solver.hessian import Cholesky
from ordinate.solver.likelihood import Totals
from ordinate.solver.line_search import backtrack
from ordinate.solver.mixed.louis import Nodes
from ordinate.solver.mixed.structure import Grouped, Optimum
from ordinate.solver.newton import is_finite

# Each rule is checked against the next, and gives way to it if the two disagree.
_RULES = (9, 15, 25, 45, 85, 161)
MAX_POINTS = _RULES[-1]
MAX_NODES = 4096
BLOCK_CELLS = 2**16
_MOST_STEPS = 100


@cache
def rule_of(points: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Nodes (Q, k) and their log weights over the normal density. Where a grid is too large, Sobol's points serve."""
    if points**width <= MAX_NODES:
        nodes, weights = special.roots_hermitenorm(points)
        grid = np.indices([points] * width).reshape(width, -1).T
        nodes, log_weights = nodes[grid], np.log(weights / weights.sum())[grid].sum(1)
    else:
        from scipy.stats import qmc

        half = special.ndtri(qmc.Sobol(width, seed=0).random(MAX_NODES // 4))
        nodes = np.vstack([half, -half]) @ np.linalg.inv(np.linalg.cholesky(half.T @ half / len(half))).T
        log_weights = -np.log(len(nodes))
    return nodes, log_weights + (nodes**2).sum(1) / 2


def _inverse_root(curvature: np.ndarray) -> np.ndarray:
    """For each (k, k) matrix, the upper-triangular R with R R' as its inverse."""
    if curvature.shape[1] == 1:
        return curvature**-0.5
    try:
        return np.linalg.inv(np.linalg.cholesky(curvature)).swapaxes(1, 2)
    except np.linalg.LinAlgError:
        return curvature * np.nan


class Quadrature:
    precision = 0.003
    """In standard errors, how well two rules must agree."""

    def __init__(self, data: Grouped) -> None:
        self.data, (self.grouping,) = data, data.groupings
        self.bounds = np.searchsorted(self.grouping.codes, np.arange(self.grouping.groups + 1))
        self.rules = [each for each in _RULES if each**self.grouping.width <= MAX_NODES] or [_RULES[0]]
        self.modes = np.zeros((self.grouping.groups, self.grouping.width))

    def totals(self, parameters: np.ndarray, points: int, hessian: bool = True) -> Totals:
        """With this many points along each of a group's effects."""
        if not self.data.likelihood.allows(parameters):
            return Totals(np.inf, np.zeros_like(parameters))
        rule = rule_of(points, self.grouping.width)
        edges = np.searchsorted(self.bounds, np.arange(0, len(self.data.rows), BLOCK_CELLS // len(rule[0])))
        pieces = list(pairwise(np.unique(np.append(edges, self.grouping.groups))))
        return sum_threaded(partial(self._block_totals, parameters, rule, hessian), pieces)

    def _block_totals(self, parameters: np.ndarray, rule: Any, hessian: bool, groups: Any) -> Totals:
        with np.errstate(all="ignore"):
            span = slice(*self.bounds[list(groups)])
            margins, (root,) = self.data.margins(parameters, span), self.data.roots_at(parameters)
            columns = self.grouping.columns[span].T
            starts, codes = self.bounds[slice(*groups)] - span.start, self.grouping.codes[span] - groups[0]
            loadings = root.T @ columns

            def given(effects: np.ndarray) -> tuple[Any, np.ndarray]:
                """The row terms at effects (k, Q, G), and each group's log joint density there."""
                shifts = reduce(
                    add, (own * each.take(codes, 1) for own, each in zip(loadings, effects, strict=True))
                )
                terms = margins.terms(shifts)
                weighted = times(terms.log_likelihood, terms.weight).reshape(shifts.shape)
                return terms, by_group(weighted) - (effects**2).sum(0) / 2

            def by_group(values: np.ndarray) -> np.ndarray:
                return np.add.reduceat(values, starts, axis=-1)

            modes = self.modes[slice(*groups)].T
            terms, joint = given(modes[:, None])
            for _ in range(_MOST_STEPS):
                curvature = by_group(np.maximum(terms.score_curvature, 0) * loadings[:, None] * loadings)
                spread = _inverse_root(np.eye(len(root)) + curvature.T)
                gradient = modes + by_group(terms.score_gradient * loadings)
                standard = np.einsum("gab,ag->bg", spread, gradient)
                step = -np.einsum("gab,bg->ag", spread, standard)
                if not (abs(standard) > 1e-3).any():
                    break
                share, (terms, joint) = backtrack(
                    lambda share: given((modes + share * step)[:, None]),
                    lambda found, _: found[1][0] >= joint[0] - 1e-9,
                    60,
                )
                modes += (step := np.where(share, share * step, 0))

            effects = (modes + np.nan_to_num(step))[:, None] + np.einsum(
                "gab,qb->aqg", spread, rule[0], order="C"
            )
            tiled, joint = given(effects)
            joint += rule[1][:, None]
            peak = joint.max(0)
            posterior = np.exp(joint - peak)
            mass = posterior.sum(0)
            posterior /= mass
            loss = -float((peak + np.log(mass * spread.diagonal(0, 1, 2).prod(1))).sum())
            down, across = self.grouping.free.nonzero()
            nodes = Nodes(margins, terms, tiled, columns[down], effects[across], posterior, codes, starts)
            return Totals(loss, nodes.gradient(), nodes.hessian() if hessian else None)


def maximise(quadrature: Any, parameters: np.ndarray, held: np.ndarray, points: int | None) -> Optimum:
    """With `points` None, the rule is refined until a finer one no longer moves the estimates."""
    data, rules = quadrature.data, [points] if points else quadrature.rules
    totals, steps_on_rule, converged = quadrature.totals(parameters, rules[0]), 0, False
    for steps in range(1, _MOST_STEPS + 1):
        assert totals.hessian is not None
        gradient = np.where(held, 0, totals.gradient)
        step = -Cholesky(totals.hessian.holding(held)).solve(gradient)
        decrement, steps_on_rule = -gradient @ step, steps_on_rule + 1
        # A finer rule's first step says how far off the coarser was.
        is_recheck = steps_on_rule == 1 and steps > 1
        is_settled = decrement < (
            quadrature.precision**2
            if is_recheck
            else 1e-8
            if len(rules) == 1
            else quadrature.precision**2 / 1000
        )
        if is_settled and (len(rules) == 1 or is_recheck):
            parameters, converged = parameters + step, True
            break
        share, found = 0, totals
        if not is_settled:
            # Where the loss is nearly flat in a variance, Newton's step is far too long.
            step /= max(1, (abs(step) / (1 + abs(parameters)))[len(data.likelihood.layout) :].max())
            # The nodes move with the parameters, so a small improvement can drown in the rule's own error.
            share, found = backtrack(
                lambda share: quadrature.totals(parameters + share * step, rules[0]),
                lambda found, _: is_finite(found) and (decrement < 0.1 or found.loss < totals.loss),
                12,
            )
        parameters = parameters + share * step if share else parameters
        if not share or (steps_on_rule >= 15 and len(rules) > 1):
            if len(rules) == 1:
                break
            rules, steps_on_rule = rules[1:], 0
            found = quadrature.totals(parameters, rules[0])
        totals = found
    assert totals.hessian is not None
    loss = totals.loss - decrement / 2
    return Optimum(parameters, loss, totals.hessian.dense(), steps, converged, rules[0], len(data.groupings))
