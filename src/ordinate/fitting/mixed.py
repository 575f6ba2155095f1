"""From a formula with random terms to a fitted mixed model."""

from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from ordinate._utils.progress import progress
from ordinate.errors import InputError, listing
from ordinate.fitting.group_effects import group_effects
from ordinate.fitting.random_effects import GroupTerms, RandomEffects
from ordinate.formula import INTERCEPT, Predictor, Terms
from ordinate.solver import NO_BAND, Cholesky, Hessian, Layout, Rows, Solution, Uncertainty, dependent_columns
from ordinate.solver.mixed import laplace, quadrature, search, tiny_groups
from ordinate.solver.mixed.degrees import degrees_of_freedom
from ordinate.solver.mixed.structure import Grouped, Grouping, Optimum, parents_of

MAX_PARAMETERS, MAX_RANDOM_COLUMNS = 500, 20
# On columns of unit size, an entry of a covariance's root this small is a variance of 0 that the solver has not quite reached.
_ZERO_ROOT = 1e-3
# And one this large means that the groups decide the outcome alone, so the variance has no finite estimate.
_RUNAWAY_ROOT = 30


def _group_terms(terms: Terms, predictor: Predictor) -> list[GroupTerms]:
    """Terms on the same groups make one grouping, in which they do not correlate."""
    found: dict[frozenset[str], GroupTerms] = {}
    start = 0
    for term, design, intercept in zip(
        terms.random, predictor.random, predictor.random_intercepts, strict=True
    ):
        names = [INTERCEPT] * intercept + design.names
        if not names:
            continue
        empty = GroupTerms(list(term.groups), np.zeros(0, np.intp), [], np.eye(0))
        earlier = found.get(frozenset(term.groups), empty)
        places = np.append(earlier.places, np.arange(start, start := start + len(names)))
        free = block_diag(earlier.free, np.tri(len(names))).astype(bool)
        found[frozenset(term.groups)] = GroupTerms(earlier.variables, places, earlier.names + names, free)
    if start > MAX_RANDOM_COLUMNS:
        raise InputError(
            f"The random terms have {start} columns; the limit is {MAX_RANDOM_COLUMNS}. For many categories, use (1 | group:category)."
        )
    return list(found.values())


class MixedProblem:
    """The groupings of a mixed model, kept apart from its fixed effects so that tests can refit without some."""

    def __init__(
        self,
        model: Terms,
        predictor: Predictor,
        frame: pd.DataFrame,
        columns: Any,
        rows: float,
        points: int | None,
    ) -> None:
        self.group_terms, self.columns, self.points = _group_terms(model, predictor), columns, points
        self.groupings, self.labels, self.rescalings = [], [], []
        for terms in self.group_terms:
            codes = frame.groupby(terms.variables, observed=True, sort=True).ngroup().to_numpy()
            own = columns[:, terms.places]
            _require_estimable(terms, codes, own, rows)
            related = terms.free | terms.free.T
            self.rescalings.append(np.linalg.inv(np.linalg.cholesky(own.T @ own / len(own) * related)).T)
            self.groupings.append(Grouping(codes, own @ self.rescalings[-1], terms.free))
            first_rows = frame.iloc[np.unique(codes, return_index=True)[1]]
            self.labels.append([first_rows[name].tolist() for name in terms.variables])
        pairs = zip(self.group_terms, self.groupings, strict=True)
        for (first, one), (second, other) in combinations(pairs, 2):
            is_same = np.array_equal(pd.factorize(one.codes)[0], pd.factorize(other.codes)[0])
            if is_same and set(first.names) & set(second.names):
                raise InputError(
                    f"{first.name!r} and {second.name!r} make the same groups, so their variances cannot be told apart. Drop one."
                )
        sizes = [grouping.size for grouping in self.groupings]
        self.order = np.argsort([-grouping.groups for grouping in self.groupings], kind="stable")
        if parents_of([self.groupings[place] for place in self.order]) is None:
            self.order = np.argsort(-np.array(sizes), kind="stable")
        width = self.groupings[0].width
        self.by_quadrature = len(sizes) == 1 and (points > 1 if points else width == 1)
        # The first fit settles it, so that refits have a likelihood of the same kind.
        self.is_biased: bool | None = False if points or self.by_quadrature else None
        if points not in (None, 1) and len(sizes) > 1:
            raise InputError("Quadrature needs a single grouping factor. Leave quadrature_points out.")
        if points and points**width > quadrature.MAX_NODES:
            raise InputError(
                f"{points} points along each of {width} effects make {points**width:,} nodes; "
                f"the limit is {quadrature.MAX_NODES:,}. Lower quadrature_points, or leave it out."
            )

    def arranged(self, rows: Rows, fixed: Solution) -> Grouped:
        likelihood, ordered = fixed.problem.likelihood, [self.groupings[place] for place in self.order]
        by_first = np.argsort(ordered[0].codes, kind="stable")
        groupings = [Grouping(each.codes[by_first], each.columns[by_first], each.free) for each in ordered]
        rows = rows[by_first]
        rows = replace(rows, features=likelihood.origins.centred_features(rows))
        origins = replace(likelihood.origins, features=0 * likelihood.origins.features, mixing=None)
        return Grouped(replace(likelihood, origins=origins), rows, groupings)

    def raw_root(
        self, data: Grouped, parameters: np.ndarray, entries: np.ndarray | None = None
    ) -> np.ndarray:
        """The root of all random terms together, for the columns as the user gave them. `entries` replace its own."""
        whole = np.zeros((self.columns.shape[1],) * 2)
        roots = data.roots_at(parameters) if entries is None else data.roots(entries)
        for place, root in zip(self.order, roots, strict=True):
            whole[np.ix_(*[self.group_terms[place].places] * 2)] = self.rescalings[place] @ root
        return np.exp(data.log_stretch(parameters)) * whole

    def maximise(
        self, rows: Rows, fixed: Solution, by_laplace: bool = False
    ) -> tuple[Grouped, Optimum, np.ndarray]:
        """The sorted rows, the optimum, and which parameters were held. `fixed`, without random effects, is the start."""
        data = self.arranged(rows, fixed)
        groupings = data.groupings
        roots = np.concatenate([0.7 * np.eye(grouping.width)[grouping.free] for grouping in groupings])
        start, held = np.append(fixed.parameters, roots), np.append(fixed.problem.held, roots < 0)
        if not by_laplace and (
            self.by_quadrature or (not self.points and tiny_groups.is_surely_biased(data))
        ):
            return data, quadrature.maximise(tiny_groups.whole_integral(data), start, held, self.points), held
        is_free = ~fixed.problem.held
        covariance = fixed.inverse_hessian()[np.ix_(is_free, is_free)]
        errors = [0.7 / grouping.groups**0.5 for grouping in groupings for _ in range(grouping.free.sum())]
        basis = np.zeros((len(start), (~held).sum()))
        basis[~held] = block_diag(1.5 * np.linalg.cholesky(covariance), np.diag(errors))
        with progress("mixed model", None, True, "pass") as bar:
            optimum = search.optimum_of(laplace.Laplace(data), start, basis, bar.update)
            if self.is_biased is None:
                self.is_biased = tiny_groups.is_biased(data, optimum, held)
            if self.is_biased and not by_laplace:
                optimum = tiny_groups.maximise(data, optimum, basis, bar.update)
            return data, optimum, held

    def fit(self, rows: Rows, fixed: Solution) -> tuple[Solution, Uncertainty, RandomEffects]:
        """The solution, its uncertainty and the random effects. The covariance ends with the entries of their root."""
        data, optimum, held = self.maximise(rows, fixed)
        self.optimum = optimum
        parameters, count = optimum.parameters.copy(), len(fixed.parameters)
        entries = parameters[count:]
        entries[abs(entries) < _ZERO_ROOT] = 0
        # Where a variance is 0, its column of the root is flat or arbitrary; errors take it as given.
        pairs = zip(data.roots(entries), data.groupings, strict=True)
        is_flat = [(root.diagonal() == 0)[grouping.free.nonzero()[1]] for root, grouping in pairs]
        held = np.concatenate([held[:count], *is_flat])
        cholesky = Cholesky(Hessian.from_dense(optimum.hessian).holding(held))
        inverse_root = cholesky.inverse_root * ~held[:, None]
        root, stretch = self.raw_root(data, parameters), np.exp(data.log_stretch(parameters))
        by_root = np.array(
            [self.raw_root(data, parameters, each).ravel() for each in inverse_root[count:].T]
        ).T
        by_root += np.outer(root, data.log_stretch(inverse_root))
        converged = optimum.converged and cholesky.exact and abs(entries).max() < _RUNAWAY_ROOT
        solution = replace(
            fixed, parameters=parameters[:count], loss=optimum.loss, steps=optimum.steps, converged=converged
        )
        described = [
            (self.group_terms[at], self.labels[at], stretch * self.rescalings[at]) for at in self.order
        ]
        found = group_effects(data, parameters, inverse_root, described)
        groups = [found[at] for at in self.order.argsort()]
        random = RandomEffects(root, groups, optimum.points, optimum.integrated < len(groups))
        degrees, spent = degrees_of_freedom(data, parameters, fixed.redundant)
        covariance = NO_BAND, np.vstack([inverse_root[:count], by_root])
        return solution, Uncertainty(covariance, 0, None, degrees, rows.counts.sum(), spent), random


def _require_estimable(terms: GroupTerms, codes: np.ndarray, columns: np.ndarray, rows: float) -> None:
    if codes.max() == 0:
        raise InputError(
            f"{terms.name!r} has a single group, so its variance cannot be estimated. Drop the term."
        )
    if codes.max() + 1 >= rows:
        raise InputError(
            f"{terms.name!r} has one row for each group, so its variance cannot be told from the noise. "
            "Drop the term, or group by something that repeats."
        )
    if (dependent := dependent_columns(columns.T @ columns)).any():
        raise InputError(
            f"The random term {listing(np.array(terms.names)[dependent])} of {terms.name!r} repeats another. Drop it."
        )
    if rows == len(codes) and _can_imitate_noise(codes, columns, terms.free):
        raise InputError(
            f"{terms.name!r} has no more rows in a group than random effects ({listing(terms.names)}), so their "
            f"variances cannot be told from the noise. Keep the intercept alone: (1 | {terms.name})."
        )


def _can_imitate_noise(codes: np.ndarray, columns: np.ndarray, free: np.ndarray) -> bool:
    """Whether some covariance S gives Z S Z' = I in every group, found by least squares."""
    if np.bincount(codes).max() > len(free):
        return False
    columns = columns / np.linalg.norm(columns, axis=0)
    grams = np.zeros((codes.max() + 1, *free.shape))
    np.add.at(grams, codes, columns[:, :, None] * columns[:, None])
    is_free = (free | free.T).ravel()
    normal = np.einsum("gac,gbd->abcd", grams, grams, optimize=True).reshape(free.size, -1)[
        np.ix_(is_free, is_free)
    ]
    right = grams.sum(0).ravel()[is_free]
    return bool(right @ np.linalg.lstsq(normal, right, rcond=None)[0] > len(codes) * (1 - 1e-8))


def require_few_parameters(layout: Layout) -> None:
    if len(layout) > MAX_PARAMETERS:
        remedy = (
            "Bin the outcome."
            if layout.slopes.start > layout.features
            else "Use fewer columns: a category with many values can be a random term."
        )
        raise InputError(
            f"This mixed model has {len(layout):,} thresholds and slopes; the limit is {MAX_PARAMETERS}. {remedy}"
        )
