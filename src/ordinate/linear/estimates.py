"""A solution in the user's terms: raw origins, named parameters, and their covariance."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

from ordinate.arrays import Array, blocks
from ordinate.distribution import OrdinalDistribution
from ordinate.errors import InputError, OrdinateWarning, SeparationWarning, listing, warn
from ordinate.levels import Levels
from ordinate.linear.hessian import NO_BAND, Covariance
from ordinate.linear.likelihood import Layout
from ordinate.linear.rows import Source
from ordinate.linear.sandwich import sandwich_root
from ordinate.linear.solver import NonFiniteColumns, Settings, Solution, solve


@dataclass(frozen=True)
class ColumnNames:
    features: list[str]
    nominal: list[str]
    scale: list[str]

    def in_order(self) -> list[str]:
        return [*self.nominal, *self.features, *(f"scale: {name}" for name in self.scale)]


@dataclass(frozen=True)
class Estimates:
    """All that a fitted linear model knows. It holds no rows of data."""

    settings: Settings
    scale: Levels
    observed: np.ndarray
    """The ranks that the data held. Thresholds lie between these."""
    counts: np.ndarray
    names: ColumnNames
    parameters: np.ndarray
    """In the order of `layout`. Always finite: 0 if redundant, and large if separated."""
    shown: np.ndarray
    """As `parameters`, but NaN or infinite where there is no finite estimate."""
    redundant: np.ndarray
    covariance: Covariance | None
    errors: str
    """"model", "sandwich", "cluster" or, if penalised, "none"."""
    loglik: float
    degrees: int
    """The number of free parameters."""
    rows: int
    clusters: int
    steps: int
    converged: bool
    has_sampling_weights: bool = False
    crossed_rows: int = 0
    aliased: np.ndarray | None = None
    """Directions (P, D) that redundant columns leave open. An effect that moves along one has no estimate."""
    random_root: np.ndarray | None = None
    """R, such that R R' is the covariance of all random terms. Its entries end the covariance's parameters."""

    @cached_property
    def layout(self) -> Layout:
        names = self.names
        return Layout(len(self.observed) - 1, len(names.nominal), len(names.features), len(names.scale))

    @property
    def separated(self) -> np.ndarray:
        return ~np.isfinite(self.shown) & ~self.redundant

    def cut_names(self) -> list[str]:
        labels = self.scale.labels[self.observed].tolist()
        return [f"{low}|{high}" for low, high in pairwise(labels)]

    def parameter_names(self) -> list[str]:
        cuts, nominal = self.cut_names(), self.names.nominal
        by_cut = [f"{name} @ {cut}" for name in nominal for cut in cuts]
        return [*cuts, *by_cut, *self.names.in_order()[len(nominal) :]]

    def standard_errors(self) -> np.ndarray:
        if self.covariance is None:
            return np.full(len(self.parameters), np.nan)
        return np.where(
            np.isfinite(self.shown), np.sqrt(self.covariance.diagonal()[: len(self.shown)]), np.nan
        )

    def require_covariance(self) -> Covariance:
        if self.covariance is None:
            raise InputError(
                "A penalised fit has no valid standard errors. Refit with alpha=0 for inference."
            )
        return self.covariance

    def score(self, features: Array) -> np.ndarray:
        """The slopes' part of the logits, (N,)."""
        slopes = self.parameters[self.layout.slopes]
        with np.errstate(all="ignore"):
            if features.dtype == np.float64:
                return features @ slopes
            # In blocks, or NumPy would first copy the whole matrix to float64.
            return np.concatenate([features[rows] @ slopes for rows in blocks(*features.shape)])

    def logits(
        self, score: np.ndarray, nominal: np.ndarray | None = None, scale: np.ndarray | None = None
    ) -> np.ndarray:
        """(N, K-1), column-major, at the cuts between observed levels."""
        thresholds, nominal_slopes, _, scale_slopes = self.layout.split(self.parameters)
        logits = score - thresholds[:, None]
        if nominal is not None:
            logits += nominal_slopes.T @ nominal.T
        if scale is not None:
            logits /= np.exp(scale @ scale_slopes)
        return logits.T

    def distribution(self, score: np.ndarray, *columns: np.ndarray | None) -> OrdinalDistribution:
        """From the arguments of `logits`."""
        dist = OrdinalDistribution.from_logits(
            self.logits(score, *columns), self.settings.family, self.settings.link
        )
        return dist.placed_on(self.scale, self.observed)

    def decode(self, rule: Any, score: np.ndarray, *columns: np.ndarray | None) -> np.ndarray:
        """Labels, in blocks, so that a long scale never needs N x K numbers at once."""
        is_plain = self.settings.family == "cumulative" and all(part is None for part in columns)
        if is_plain and isinstance(rule, str) and rule == "median" and not np.isnan(score).any():
            # The median is the first level whose threshold is past the latent median, less rounding error.
            latent = score + (self.settings.get_family().link.quantile(np.array(0.5)) - 1e-15)
            return self.scale.labels[self.observed][
                np.searchsorted(self.parameters[: self.layout.cuts], latent)
            ]
        pieces: Iterator[list[Any]] = (
            [part if part is None else part[rows] for part in (score, *columns)]
            for rows in blocks(len(score), len(self.scale))
        )
        return np.concatenate([self.distribution(*block).decode(rule) for block in pieces])

    def problems(self) -> list[tuple[str, type[Warning]]]:
        """What a reader must know of this fit, for warnings and the summary alike."""
        notes, penalty = [], "a penalty (alpha > 0), or " * (self.random_root is None)
        if len(self.observed) < len(self.scale):
            empty = listing(np.delete(self.scale.labels, self.observed))
            notes.append(f"No row has the level {empty}: it gets probability 0 and no threshold.")
        if self.redundant.any():
            notes.append(
                f"Redundant, so with no estimate: {self._columns(self.redundant)}. Each is constant, or a combination "
                "of earlier columns to 11 digits. A power or product of values far from 0 may only need center()."
            )
        if self.crossed_rows:
            notes.append(
                f"The level-specific curves cross at {self.crossed_rows:,} of the rows. Predictions sort them, so "
                "stay valid, but the log-likelihood is a little too high. Consider fewer nominal terms."
            )
        if 0 < self.clusters < 5:
            notes.append(
                f"With only {self.clusters} clusters the errors are unreliable, and tests of as many coefficients have no statistic."
            )
        if not self.converged:
            notes.append(
                f"The fit did not converge in {self.steps} steps, so do not trust it. Try {penalty}a simpler model."
            )
        found: list[tuple[str, type[Warning]]] = [(note, OrdinateWarning) for note in notes]
        if self.separated.any():
            cuts = [
                name for name, is_loose in zip(self.cut_names(), self.separated, strict=False) if is_loose
            ]
            overlap = " (or nominal and scale terms do one job)" * bool(
                self.layout.nominal and self.layout.scale
            )
            message = (
                f"Separation: {self._columns(np.isinf(self.shown)) or 'the score'} predicts some levels perfectly{overlap}, "
                f"so there is no finite estimate for {self._columns(self.separated) or listing(cuts)}. Other terms "
                f"and predictions stand. The remedy for separation is {penalty}merging categories."
            )
            found.append((message, SeparationWarning))
        return found

    def _columns(self, chosen: np.ndarray) -> str:
        names = self.names.in_order()
        columns = self.layout.by_parameter(np.arange(len(names)), -1)[chosen]
        return listing(names[column] for column in np.unique(columns[columns >= 0]))


def estimate(
    source: Source,
    settings: Settings,
    scale: Levels,
    observed: np.ndarray,
    names: ColumnNames,
    errors: str = "model",
) -> tuple[Estimates, Solution]:
    """Fit, translate to the user's terms, and warn of anything that a reader must know."""
    try:
        solution = solve(source, settings, (len(names.nominal), len(names.features), len(names.scale)))
    except NonFiniteColumns as error:
        raise non_finite_error([names.in_order()[column] for column in error.args[0]]) from None
    problem = solution.problem
    layout, internal = problem.likelihood.layout, problem.expand(solution.parameters)
    translate = partial(to_raw_origins, solution)
    parameters = translate(internal[:, None], derivative=False)[:, 0]
    ranges = layout.by_parameter(problem.layout.by_column(solution.ranges), 1)
    redundant = layout.by_parameter(problem.layout.by_column(solution.redundant), False)
    shown, loose = np.where(redundant, np.nan, parameters), np.zeros((len(layout), 0))

    def raw_directions(own: np.ndarray) -> np.ndarray:
        # Rounding leaves specks in these, which must not cost other terms their estimates.
        directions = problem.expand(own)
        directions = directions / abs(directions * ranges[:, None]).max(0)
        directions = translate(np.where(abs(directions) * ranges[:, None] > 1e-6, directions, 0))
        return np.where(abs(directions) * ranges[:, None] > 1e-6, directions, 0)

    aliased = None
    if redundant.any() and solution.factor is not None:
        separated = problem.held & ~solution.redundant
        aliased = raw_directions(replace(problem, held=separated).loose_directions(solution.parameters)[0])
    if solution.loose.size:
        loose = raw_directions(solution.loose)
        shown[loose.any(1)] = _limits(parameters, abs(internal) * ranges, loose.any(1), layout.cuts)

    covariance, clusters = None, 0
    if solution.factor is not None:
        band, root = solution.factor.band, solution.factor.inverse_root
        if errors != "model":
            band, (root, clusters) = NO_BAND, sandwich_root(solution, errors == "cluster")
        covariance = Covariance(band, translate(problem.expand(root * ~problem.held[:, None])), loose)
    crossed = crossed_rows(solution)
    if crossed and curves_run_away(solution):
        raise InputError(
            f"Level-specific slopes for {listing(names.nominal)} cannot be estimated: some group has no rows at a "
            "middle level, so its curves cross without limit. Merge that level with a neighbour, or merge the group."
        )
    estimates = Estimates(
        settings=settings,
        scale=scale,
        observed=observed,
        counts=source.counts,
        names=names,
        parameters=parameters,
        shown=shown,
        redundant=redundant,
        covariance=covariance,
        errors=errors if covariance else "none",
        loglik=-solution.loss,
        degrees=int((~solution.redundant).sum()),
        rows=len(source),
        clusters=clusters,
        steps=solution.steps,
        converged=solution.converged,
        crossed_rows=crossed,
        aliased=aliased,
    )
    return estimates, solution


def curves_run_away(solution: Solution) -> bool:
    """Whether curves cross without limit, as they do for a nominal group that lacks a middle level."""
    return bool(solution.loose.size and crossed_rows(solution, depth=5))


def crossed_rows(solution: Solution, depth: float = 0) -> int:
    """How many rows have cumulative thresholds out of order, which only nominal terms can cause."""
    problem = solution.problem
    if not problem.layout.nominal or problem.likelihood.family.name != "cumulative":
        return 0
    return problem.source.total(
        partial(problem.likelihood.crossings, problem.expand(solution.parameters), depth)
    )


def warn_of_problems(estimates: Estimates) -> None:
    for message, category in estimates.problems():
        warn(message, category)


def non_finite_error(columns: list[str]) -> InputError:
    return InputError(
        f"The columns {listing(columns)} hold NaN, infinity or numbers too large to square. "
        "Fill in or leave out those rows."
    )


def to_raw_origins(solution: Solution, columns: np.ndarray, derivative: bool = True) -> np.ndarray:
    """Parameters (P, 1), or directions from the optimum (P, M), for columns as the user gave them."""
    likelihood = solution.problem.likelihood
    layout, origins, columns = likelihood.layout, likelihood.origins, columns.copy()
    thresholds, nominal, slopes, scale = layout.split(columns)
    thresholds += origins.features @ slopes
    if layout.nominal:
        thresholds += np.tensordot(origins.nominal, nominal, 1)
    if layout.scale:
        optimum = solution.problem.expand(solution.parameters)[:, None]
        log_stretch = origins.scale @ optimum[layout.slopes.stop :, 0]
        if abs(log_stretch) > 300:
            raise InputError(
                "A scale column lies so far from 0 that the estimates overflow. Wrap it in center()."
            )
        location = columns[: layout.slopes.stop]
        location *= np.exp(log_stretch)
        if derivative:
            location += to_raw_origins(solution, optimum, False)[: len(location)] * (origins.scale @ scale)
    return columns


def _limits(parameters: np.ndarray, sizes: np.ndarray, loose: Array, cuts: int) -> np.ndarray:
    """Infinity for the columns that drive a separation, and NaN for what it merely leaves undetermined."""
    sizes = np.where(loose & (np.arange(len(sizes)) >= cuts), sizes, 0)
    return np.where(sizes > sizes.max() / 4, np.copysign(np.inf, parameters), np.nan)[loose]
