"""From a formula with random terms to a fitted mixed model."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import combinations
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from ordinate.errors import InputError, listing
from ordinate.linear.columns import dependent_columns
from ordinate.linear.estimates import Estimates
from ordinate.linear.estimation import to_raw_origins
from ordinate.linear.hessian import NO_BAND, Cholesky, Covariance, Hessian
from ordinate.linear.predictor import Predictor
from ordinate.linear.request import Request
from ordinate.linear.rows import Rows
from ordinate.linear.settings import Settings
from ordinate.linear.solver import Solution
from ordinate.linear.terms import INTERCEPT
from ordinate.mixed import laplace, quadrature
from ordinate.mixed.groups import GroupEffects
from ordinate.mixed.precision import MAX_SECONDARY_EFFECTS
from ordinate.mixed.structure import Grouped, Grouping, Optimum
from ordinate.progress import progress

MAX_PARAMETERS, MAX_RANDOM_COLUMNS = 500, 20
# On columns of unit size, an effect this small is a variance of 0 that the solver has not quite reached.
_ZERO_ROOT = 1e-3
# And one this large means that the groups decide the outcome alone, so the variance has no finite estimate.
_RUNAWAY_ROOT = 30


@dataclass(frozen=True)
class GroupTerms:
    """A grouping as the formula gives it."""

    variables: list[str]
    places: np.ndarray
    """Its columns in the matrix of all random terms."""
    names: list[str]
    free: np.ndarray

    @property
    def name(self) -> str:
        return ":".join(self.variables)


def _group_terms(request: Request, predictor: Predictor) -> list[GroupTerms]:
    """Terms on the same groups make one grouping, in which they do not correlate."""
    found: dict[frozenset[str], GroupTerms] = {}
    start = 0
    for term, design in zip(request.random, predictor.random, strict=True):
        if design.categories and not term.intercept:
            raise InputError(
                f"The random slopes of {listing(design.categories)} must correlate with an intercept, as in (1 + a | group), with one bar."
            )
        names = [INTERCEPT] * term.intercept + design.names
        earlier = found.get(
            frozenset(term.groups), GroupTerms(list(term.groups), np.zeros(0, np.intp), [], np.eye(0))
        )
        places = np.append(earlier.places, np.arange(start, start := start + len(names)))
        free = block_diag(earlier.free, np.tri(len(names))).astype(bool)
        found[frozenset(term.groups)] = GroupTerms(earlier.variables, places, earlier.names + names, free)
    if start > MAX_RANDOM_COLUMNS:
        raise InputError(
            f"The random terms have {start} columns; the limit is {MAX_RANDOM_COLUMNS}. For many categories, use (1 | group:category)."
        )
    return list(found.values())


def refuse_unsupported(settings: Settings, request: Request) -> None:
    points = request.quadrature_points
    options = {name: getattr(request, name) for name in ("nominal", "sampling_weights", "cluster")} | {
        "scale": request.dispersion,
        "family": settings.family != "cumulative",
        "thresholds": settings.thresholds != "flexible",
        "alpha": settings.alpha,
    }
    if given := [name for name, value in options.items() if value]:
        raise InputError(
            f"Mixed models do not support the option {listing(given)}. Drop it, or the random terms."
        )
    if points is not None and not (
        isinstance(points, Integral) and (points == 1 or 5 <= points <= quadrature.MAX_POINTS)
    ):
        raise InputError(
            f"quadrature_points must be 1 (Laplace) or from 5 to {quadrature.MAX_POINTS}; got {points!r}."
        )


class MixedProblem:
    """The groups of a fit. It can be fitted with any fixed effects."""

    def __init__(
        self, request: Request, predictor: Predictor, frame: pd.DataFrame, columns: Any, weight: Any
    ) -> None:
        group_terms, points = _group_terms(request, predictor), request.quadrature_points
        self.group_terms, self.points, self.total_width = group_terms, points, columns.shape[1]
        self.groupings, self.labels, self.rescalings = [], [], []
        for terms in group_terms:
            by_group = frame.groupby(terms.variables, observed=True, sort=True)
            codes, rows = by_group.ngroup().to_numpy(), len(frame) if weight is None else weight.sum()
            own = columns[:, terms.places]
            _require_estimable(terms, codes, own, rows)
            related = terms.free | terms.free.T
            self.rescalings.append(np.linalg.inv(np.linalg.cholesky(own.T @ own / len(own) * related)).T)
            self.groupings.append(Grouping(codes, own @ self.rescalings[-1], terms.free))
            first_rows = frame.iloc[np.unique(codes, return_index=True)[1]]
            self.labels.append([first_rows[name].tolist() for name in terms.variables])
        for (first, one), (second, other) in combinations(zip(group_terms, self.groupings, strict=True), 2):
            if set(first.names) & set(second.names) and np.array_equal(
                pd.factorize(one.codes)[0], pd.factorize(other.codes)[0]
            ):
                raise InputError(
                    f"{first.name!r} and {second.name!r} make the same groups, so their variances cannot be told apart. Drop one."
                )
        sizes = [grouping.groups * grouping.width for grouping in self.groupings]
        self.order = np.argsort(-np.array(sizes), kind="stable")
        if sum(sizes) - max(sizes) > MAX_SECONDARY_EFFECTS:
            raise InputError(
                f"Apart from the largest, the grouping factors have {sum(sizes) - max(sizes):,} effects; "
                f"the limit is {MAX_SECONDARY_EFFECTS:,}. Drop a factor, or fit a sample of its groups."
            )
        self.is_scalar = len(sizes) == 1 and self.groupings[0].width == 1
        if not self.is_scalar and points not in (None, 1):
            raise InputError(
                "Quadrature needs a single random effect for each group. Leave quadrature_points out."
            )

    def maximise(self, rows: Rows, fixed: Solution) -> tuple[Grouped, Optimum, np.ndarray]:
        """Starting from the fit without random effects. The last result marks the parameters held."""
        if len(fixed.parameters) > MAX_PARAMETERS:
            raise InputError(
                f"A mixed model takes at most {MAX_PARAMETERS} thresholds and slopes. Bin the outcome."
            )
        likelihood, by_first = (
            fixed.problem.likelihood,
            np.argsort(self.groupings[self.order[0]].codes, kind="stable"),
        )
        groupings = [
            replace(f, codes=f.codes[by_first], columns=f.columns[by_first])
            for f in map(self.groupings.__getitem__, self.order)
        ]
        rows = rows[by_first]
        data = Grouped(
            likelihood.family, replace(rows, features=likelihood.origins.centred_features(rows)), groupings
        )
        roots = np.concatenate([0.7 * np.eye(grouping.width)[grouping.free] for grouping in groupings])
        start, held = np.append(fixed.parameters, roots), np.append(fixed.problem.held, roots < 0)
        if self.is_scalar and self.points != 1:
            return data, quadrature.maximise(data, start, held, self.points), held
        assert fixed.cholesky is not None
        is_free = ~fixed.problem.held
        covariance = fixed.cholesky.solve(np.diag(is_free * 1.0))[np.ix_(is_free, is_free)]
        errors = np.concatenate(
            [np.full(grouping.free.sum(), 0.7 / grouping.groups**0.5) for grouping in groupings]
        )
        basis = np.zeros((len(start), (~held).sum()))
        basis[~held] = block_diag(1.5 * np.linalg.cholesky(covariance), np.diag(errors))
        with progress("mixed model", None, True, "pass") as bar:
            return data, laplace.maximise(data, start, basis, bar.update), held

    def fit(
        self, rows: Rows, estimates: Estimates, fixed: Solution
    ) -> tuple[Estimates, list[GroupEffects], int]:
        """`estimates` with the random effects allowed for, each grouping's effects, and the quadrature points."""
        data, optimum, held = self.maximise(rows, fixed)
        parameters, count = optimum.parameters.copy(), len(fixed.parameters)
        parameters[count:][abs(parameters[count:]) < _ZERO_ROOT] = 0
        roots = data.split(parameters)[2]
        # Where a variance is 0, its column of the root is flat or arbitrary; errors take it as given.
        flat = [
            (np.ones_like(root, bool) & (root.diagonal() == 0))[f.free]
            for root, f in zip(roots, data.groupings, strict=True)
        ]
        held = np.concatenate([held[:count], *flat])
        cholesky = Cholesky(Hessian.from_dense(optimum.hessian).holding(held))
        spread = cholesky.inverse_root * ~held[:, None]

        def raw_root(entries: np.ndarray) -> np.ndarray:
            """The root of all random terms together, for the columns as the user gave them."""
            whole = np.zeros((self.total_width, self.total_width))
            for place, root in zip(
                self.order, data.split(np.append(parameters[:count], entries))[2], strict=True
            ):
                whole[np.ix_(*[self.group_terms[place].places] * 2)] = self.rescalings[place] @ root
            return whole

        assert estimates.covariance is not None
        by_root = np.array([raw_root(column).ravel() for column in spread[count:].T]).T
        unidentified = np.pad(estimates.covariance.unidentified, ((0, len(by_root)), (0, 0)))
        raw = to_raw_origins(fixed, parameters[:count, None])[:, 0]
        estimates = replace(
            estimates,
            parameters=raw,
            reported=np.where(np.isfinite(estimates.reported), raw, estimates.reported),
            covariance=Covariance(
                NO_BAND, np.vstack([to_raw_origins(fixed, spread[:count]), by_root]), unidentified
            ),
            random_root=raw_root(parameters[count:]),
            loglik=-optimum.loss,
            free_parameters=estimates.free_parameters + len(parameters) - count,
            steps=optimum.steps,
            converged=optimum.converged and cholesky.exact and abs(parameters[count:]).max() < _RUNAWAY_ROOT,
        )
        return estimates, self._group_effects(data, parameters), optimum.points

    def _group_effects(self, data: Grouped, parameters: np.ndarray) -> list[GroupEffects]:
        modes, found, column = laplace.Laplace(data).modes(parameters), {}, 0
        covariances, places = modes.precision.row_covariances(), modes.precision.loadings.places
        for place, grouping, root in zip(self.order, data.groupings, data.split(parameters)[2], strict=True):
            rows, own = (
                np.unique(grouping.codes, return_index=True)[1],
                slice(column, column := column + grouping.width),
            )
            root, terms = self.rescalings[place] @ root, self.group_terms[place]
            variances = np.einsum("ab,gbc,ac->ga", root, covariances[rows][:, own, own], root)
            effects = modes.effects[places[rows, own]] @ root.T
            found[place] = GroupEffects(
                terms.variables,
                terms.names,
                terms.places,
                terms.free,
                self.labels[place],
                effects,
                np.sqrt(variances),
            )
        return [found[place] for place in range(len(found))]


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
