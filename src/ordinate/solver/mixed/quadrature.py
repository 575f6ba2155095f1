"""The random effects of one grouping, integrated out by adaptive Gauss-Hermite quadrature.

The gradient is the posterior mean of the gradient given the effect, and the Hessian follows from Louis's
identity, so Newton's method runs on analytic derivatives.
"""

from functools import cache, partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse, special

from ordinate._utils.threads import product, sum_threaded
from ordinate.solver.columns import gram
from ordinate.solver.hessian import Band, Cholesky, Hessian
from ordinate.solver.likelihood import Totals
from ordinate.solver.line_search import backtrack
from ordinate.solver.mixed.structure import Grouped, Optimum
from ordinate.solver.newton import is_finite

# Each rule is checked against the next, and gives way to it if the two disagree.
_RULES = (9, 15, 25, 45, 85, 161)
MAX_POINTS = _RULES[-1]
MAX_NODES = 4096
_BLOCK_CELLS = 2**16
_MOST_STEPS = 100


@cache
def _rule(points: int, width: int) -> tuple[np.ndarray, np.ndarray]:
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
    def __init__(self, data: Grouped) -> None:
        self.data, (self.grouping,) = data, data.groupings
        self.bounds = np.searchsorted(self.grouping.codes, np.arange(self.grouping.groups + 1))
        self.modes = np.zeros((self.grouping.groups, self.grouping.width))

    def totals(self, parameters: np.ndarray, points: int) -> Totals:
        """With this many points along each of a group's effects."""
        if not self.data.likelihood.allows(parameters):
            return Totals(np.inf, np.zeros_like(parameters))
        thresholds, score, (root,) = self.data.split(parameters)
        rule = _rule(points, len(root))
        edges = np.searchsorted(self.bounds, np.arange(0, len(score), _BLOCK_CELLS // len(rule[0])))
        pieces = list(pairwise(np.unique(np.append(edges, self.grouping.groups))))
        return sum_threaded(partial(self._block_totals, thresholds, score, root, rule), pieces)

    def _block_totals(
        self, thresholds: np.ndarray, score: np.ndarray, root: np.ndarray, rule: Any, groups: Any
    ) -> Totals:
        with np.errstate(all="ignore"):
            span = slice(*self.bounds[list(groups)])
            rows, columns, score = self.data.rows[span], self.grouping.columns[span].T, score[span]
            starts, codes = self.bounds[slice(*groups)] - span.start, self.grouping.codes[span] - groups[0]
            loadings = root.T @ columns

            def given(effects: np.ndarray) -> tuple[Any, np.ndarray]:
                """The row terms at effects (k, Q, G), and each group's log joint density there."""
                copies = effects.shape[1]
                weight = None if rows.weight is None else np.tile(rows.weight, copies)
                scores = sum(
                    (own * each.take(codes, 1) for own, each in zip(loadings, effects, strict=True)), score
                )
                terms = self.data.likelihood.family.row_terms(
                    np.tile(rows.ranks, copies), scores.ravel(), thresholds, weight
                )
                weighted = terms.log_likelihood if weight is None else terms.log_likelihood * weight
                return terms, by_group(weighted.reshape(copies, -1)) - (effects**2).sum(0) / 2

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
            derivatives = _derivatives(
                terms, tiled, rows.features, columns[down], effects[across], posterior, codes, starts
            )
            return Totals(loss, *derivatives)


def _derivatives(
    single: Any,
    tiled: Any,
    features: np.ndarray,
    columns: np.ndarray,
    effects: np.ndarray,
    posterior: np.ndarray,
    codes: np.ndarray,
    starts: np.ndarray,
) -> tuple[np.ndarray, Hessian]:
    """The gradient and Hessian, by Louis's identity.

    `tiled` has the row terms at every node. `single` has them at any one point, and serves only to sum by cut.
    Each of the root's M entries multiplies one of `columns` (M, N) by one of `effects` (M, Q, G).
    """
    (entries, points, groups), rows, cuts = effects.shape, len(codes), single.cuts
    chance, loading = posterior.take(codes, 1), effects.take(codes, 2) * columns[:, None]
    # A node with no posterior mass may have overflowed.
    is_live = chance.ravel() > 1e-100
    first, second = (np.where(is_live, values, 0) for values in (tiled.first, tiled.second_times()))

    cells = (np.arange(points)[:, None] * groups + codes).ravel()
    ends = (cells * (cuts + 2) + tiled.ends).ravel()
    by_cut = np.bincount(ends, first.ravel(), points * groups * (cuts + 2)).reshape(-1, cuts + 2)[:, 1:-1]
    bounds = np.append(np.arange(points)[:, None] * rows + starts, points * rows)
    summing = sparse.csr_array(
        (-first.sum(0), np.tile(np.arange(rows), points), bounds), (points * groups, rows)
    )
    scores = np.c_[by_cut, summing @ features, effects.reshape(entries, -1).T * (summing @ columns.T)]
    means = np.einsum("qg,qgp->gp", posterior, scores.reshape(points, groups, -1))
    spread = gram(scores, posterior.ravel()) - product(means.T, means)

    second = second.reshape(2, points, rows) * chance
    plain, loaded = second.sum(1), np.einsum("sqn,mqn->msn", second, loading)
    cross = -np.column_stack([single.by_cut(plain, features), *map(single.by_cut, loaded)])
    edge = loaded.sum(1) @ features
    by_root = np.einsum("aqn,bqn->ab", second.sum(0) * loading, loading)
    corner = np.block([[gram(features, plain.sum(0)), edge.T], [edge, by_root]])
    band = Band(*tiled.second_by_cut(np.where(is_live, chance.ravel(), 0)))
    return means.sum(0), Hessian.from_dense(Hessian(band, cross, corner).dense() - spread)


def maximise(data: Grouped, parameters: np.ndarray, held: np.ndarray, points: int | None) -> Optimum:
    """With `points` None, the rule is refined until a finer one no longer moves the estimates."""
    quadrature = Quadrature(data)
    affordable = [each for each in _RULES if each**quadrature.grouping.width <= MAX_NODES]
    rules = [points] if points else affordable or [_RULES[0]]
    totals, steps_on_rule, converged = quadrature.totals(parameters, rules[0]), 0, False
    for steps in range(1, _MOST_STEPS + 1):
        assert totals.hessian is not None
        gradient = np.where(held, 0, totals.gradient)
        step = -Cholesky(totals.hessian.holding(held)).solve(gradient)
        decrement, steps_on_rule = -gradient @ step, steps_on_rule + 1
        # On a finer rule's first step, this says that the coarser was within 0.003 standard errors.
        is_recheck = steps_on_rule == 1 and steps > 1
        is_settled = decrement < (1e-5 if is_recheck else 1e-8)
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
    return Optimum(parameters, loss, totals.hessian.dense(), steps, converged, rules[0])
