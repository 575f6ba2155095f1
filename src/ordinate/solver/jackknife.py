"""The linearised cluster jackknife (MacKinnon, Nielsen and Webb, arXiv 2406.00650), and its degrees of freedom.

Without cluster g the estimates move by about (H - H_g)^-1 s_g, for its Hessian H_g and its gradient s_g.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from ordinate.solver.hessian import Band, Cholesky, Hessian
from ordinate.solver.likelihood import Totals
from ordinate.solver.rows import Rows, Source
from ordinate.solver.solving import Solution
from ordinate.solver.tracking import Tracked, tracked

# Past this many clusters, those of little leverage keep the sandwich's term, H^-1 s_g.
_ALWAYS_EXACT, _MOST_EXACT, _LEAST_LEVERAGE = 100, 300, 0.1
# So much of H_g is left in H - H_g, which is singular where one cluster alone informs a parameter.
_REMNANT = 1e-8
# The jackknife overstates a variance that rests on few clusters, so they earn more than Satterthwaite's
# degrees of freedom. benchmarks/sizes.py shows that this power holds the size.
_LENIENCE = 1.4
_SHORT_SCALE, _RUNS = 12, 3


@dataclass(frozen=True)
class Moves:
    """What leaving out each cluster does to the tracked parameters. It adds up over clusters."""

    products: np.ndarray
    """The sum of the moves' outer products, (P, P)."""
    concentration: np.ndarray
    """The sum of the squares of the clusters' shares in each parameter's information; infinite if one has it all."""
    clusters: int

    @classmethod
    def of(cls, moves: np.ndarray, concentration: np.ndarray) -> Moves:
        return cls(moves.T @ moves, concentration, len(moves))

    def __add__(self, other: Moves) -> Moves:
        concentration = self.concentration + other.concentration
        return Moves(self.products + other.products, concentration, self.clusters + other.clusters)

    def degrees(self) -> np.ndarray:
        return degrees_from(self.concentration, self.clusters)


def degrees_from(concentration: np.ndarray, clusters: int) -> np.ndarray:
    """For each parameter: G - 1, or fewer where few clusters hold its information."""
    effective = 1 / np.maximum(concentration, 1 / (clusters + 1)) - 1
    return np.minimum(effective.clip(0) ** _LENIENCE, clusters - 1)


@dataclass(frozen=True)
class Jackknife:
    tracked: Tracked
    whole: Totals
    counts: np.ndarray
    """The total weight at each level."""

    @classmethod
    def of(cls, solution: Solution) -> Jackknife:
        return cls(
            tracked(solution), solution.problem(solution.parameters, True), solution.problem.source.counts
        )

    @property
    def solution(self) -> Solution:
        return self.tracked.solution

    def over_rows(self, source: Source) -> Moves:
        """Each row is a cluster."""
        count = len(source)

        def of_block(block: Rows) -> Moves:
            sums = self.tracked.with_leverage(block)
            chosen = np.flatnonzero(sums[:, -1] > _LEAST_LEVERAGE)
            # One row's gradient is its direction of leverage, so a number corrects the others well.
            sums[:, :-1] /= 1 - np.minimum(sums[:, -1:], _LEAST_LEVERAGE)
            parts = [self._totals(block[row : row + 1]) for row in chosen]
            return Moves.of(*self._moves(sums, chosen, parts, count))

        return source.total(of_block, self.tracked.margins)

    def over_clusters(self, source: Source) -> tuple[np.ndarray, np.ndarray, float]:
        """The moves (G, P), scaled so that their products sum to the covariance, and their concentration (P,).

        Last comes the number of equal clusters that these are worth.
        """
        sums, labels = source.cluster_sums(self.tracked.with_leverage, self.tracked.margins)
        chosen = np.argsort(-sums[:, -1], kind="stable")[:_MOST_EXACT]
        if len(sums) > _ALWAYS_EXACT:
            chosen = chosen[sums[chosen, -1] > _LEAST_LEVERAGE]
        sums[:, :-1] *= len(sums) / (len(sums) - 1 or 1)
        parts, leverage = source.in_clusters(self._totals, labels[chosen]), sums[:, -1] + 1e-100
        moves, concentration = self._moves(sums, chosen, parts, len(sums))
        if isinstance(source, Rows) and (cholesky := self.solution.require_cholesky()).band.start:
            places, is_counted = cholesky.band.places, np.isin(labels, chosen)
            concentration[places] += _dummies_concentration(source, is_counted, cholesky)
            concentration[self.solution.problem.held] = 0
        return moves, concentration, leverage.sum() ** 2 / (leverage @ leverage)

    def _moves(
        self, sums: np.ndarray, chosen: np.ndarray, parts: list[Totals], clusters: int
    ) -> tuple[np.ndarray, np.ndarray]:
        cholesky, cuts = self.solution.require_cholesky(), self.solution.problem.layout.cuts
        moves, concentration = self.tracked.moves(sums[:, :-1]), np.zeros(len(cholesky.inverse_root))
        slopes = slice(cuts if cholesky.band.start else len(cholesky.band), None)
        variances = _variances(cholesky)[slopes]
        for place, part in zip(chosen, parts, strict=True):
            assert part.hessian is not None
            rest = Cholesky(self._hessian + part.hessian * (_REMNANT - 1) + self._kept_gaps(part.hessian))
            moves[place] = rest.solve(part.gradient - self.whole.gradient)[self.tracked.places]
            shares = _variances_from(part.hessian, cholesky)[slopes] / variances
            is_sole = _variances(rest)[slopes] > 1e-4 / _REMNANT * variances
            concentration[slopes] += np.where(is_sole, np.inf, shares**2)
        held, concentration = (
            self.solution.problem.held[self.tracked.places],
            concentration[self.tracked.places],
        )
        return moves * ~held * np.sqrt(1 - 1 / clusters), np.where(held, 0, concentration)

    def _kept_gaps(self, own: Hessian) -> Hessian:
        """The curvature of the thresholds' gaps that a cluster is not to take with it.

        A gap shrinks in proportion to the rows that it loses. Newton's step overshoots that where it also loses
        their curvature, and on thinly filled levels those errors add up. So a cluster takes only its share of the
        neighbouring levels, and nothing where it holds most of them.
        """
        problem, whole, kept = self.solution.problem, self._hessian, own * 0
        cuts, stop = problem.layout.cuts, problem.layout.slopes.start
        if not problem.likelihood.family.is_ordered or problem.basis is not None or cuts < 2:
            return kept
        is_banded = len(own.band) and not own.band.start
        part, total = (
            each.band.off if is_banded else each.corner.diagonal(1)[: cuts - 1] for each in (own, whole)
        )
        counts, runs = self.counts[1:-1], self._runs
        shares = np.divide(part, total, out=np.zeros(cuts - 1), where=total < 0)
        taken = (np.bincount(runs, shares * counts) / np.bincount(runs, counts))[runs]
        taken[taken > 0.5] = 0
        if is_banded:
            off = part - taken * total
            return replace(kept, band=Band(-np.append(off, 0) - np.append(0, off), off))
        for cut in np.flatnonzero(abs(shares - taken) > 1e-12):
            lower = np.arange(cut, stop, cuts)
            both, coupling = np.append(lower, lower + 1), np.ix_(lower, lower + 1)
            block = own.corner[coupling] - taken[cut] * whole.corner[coupling]
            kept.corner[np.ix_(both, both)] += np.kron([[-1, 1], [1, -1]], block)
        return kept

    @cached_property
    def _runs(self) -> np.ndarray:
        """For each level between two cuts, its run of neighbours. Where levels are few beside the rows, each is alone."""
        if len(self.counts) <= max(_SHORT_SCALE, self.counts.sum() ** 0.5 / 2):
            return np.arange(len(self.counts) - 2)
        starts = self.counts.cumsum()[:-2] / self.counts.sum()
        return np.unique((starts * _RUNS).astype(int), return_inverse=True)[1]

    def _totals(self, rows: Rows) -> Totals:
        own = replace(self.solution.problem, source=rows, barrier=None)(self.solution.parameters, True)
        # A few rows may have no range that couples distant thresholds.
        return (
            own
            if len(self._hessian.band) or rows.top is None
            else own + Totals(0, 0 * own.gradient, self._hessian * 0)
        )

    @property
    def _hessian(self) -> Hessian:
        assert self.whole.hessian is not None
        return self.whole.hessian


def _variances(cholesky: Cholesky) -> np.ndarray:
    """The diagonal of H^-1, for the parameters outside a band of thresholds."""
    found = np.vecdot(cholesky.inverse_root, cholesky.inverse_root)
    if cholesky.band.start:
        found[cholesky.band.places] += 1 / cholesky.band.diagonal
    return found


def _variances_from(part: Hessian, cholesky: Cholesky) -> np.ndarray:
    """As `_variances`, of H^-1 part H^-1."""
    root, band = cholesky.inverse_root, cholesky.band
    found = np.vecdot(root @ (root.T @ (pushed := part.times(root))), root)
    if band.start:
        through = np.vecdot(pushed[band.places], root[band.places])
        found[band.places] += (part.band.diagonal / band.diagonal + 2 * through) / band.diagonal
    return found


def _dummies_concentration(rows: Rows, is_counted: np.ndarray, cholesky: Cholesky) -> np.ndarray:
    """For a category that stays as its codes: what the clusters not yet counted add, judged by their weights alone."""
    weights = sparse.csr_array((rows.weight_or_ones(), (rows.features.codes, rows.cluster)))
    own = 1 / cholesky.band.diagonal / _variances(cholesky)[cholesky.band.places]
    found = (weights**2 @ (1.0 - is_counted) / weights.sum(1) ** 2)[1:] * own**2
    is_sole = np.diff(weights.indptr) == 1
    return np.where(is_sole[1:] | is_sole[0], np.inf, found)
