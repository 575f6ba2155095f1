"""What a fitted linear model knows, and the predictions that follow from it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from ordinate.arrays import Array, blocks
from ordinate.distribution import OrdinalDistribution
from ordinate.errors import InputError, OrdinateWarning, SeparationWarning, listing, warn
from ordinate.levels import Levels
from ordinate.linear.hessian import Covariance
from ordinate.linear.likelihood import Layout
from ordinate.linear.settings import Settings


@dataclass(frozen=True)
class ColumnNames:
    features: list[str]
    nominal: list[str]
    dispersion: list[str]

    def in_order(self) -> list[str]:
        return [*self.nominal, *self.features, *(f"scale: {name}" for name in self.dispersion)]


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
    reported: np.ndarray
    """As `parameters`, but NaN or infinite where there is no finite estimate."""
    redundant: np.ndarray
    covariance: Covariance | None
    errors: str
    """"model", "sandwich", "cluster" or, if penalised, "none"."""
    loglik: float
    free_parameters: int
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
        return Layout(len(self.observed) - 1, len(names.nominal), len(names.features), len(names.dispersion))

    @property
    def separated(self) -> np.ndarray:
        return ~np.isfinite(self.reported) & ~self.redundant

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
            np.isfinite(self.reported), np.sqrt(self.covariance.diagonal()[: len(self.reported)]), np.nan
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
        self, score: np.ndarray, nominal: np.ndarray | None = None, dispersion: np.ndarray | None = None
    ) -> np.ndarray:
        """(N, K-1), column-major, at the cuts between observed levels."""
        thresholds, nominal_slopes, _, dispersion_slopes = self.layout.split(self.parameters)
        logits = score - thresholds[:, None]
        if nominal is not None:
            logits += nominal_slopes.T @ nominal.T
        if dispersion is not None:
            logits /= np.exp(dispersion @ dispersion_slopes)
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
                name
                for name, is_unidentified in zip(self.cut_names(), self.separated, strict=False)
                if is_unidentified
            ]
            overlap = " (or nominal and scale terms do one job)" * bool(
                self.layout.nominal and self.layout.dispersion
            )
            message = (
                f"Separation: {self._columns(np.isinf(self.reported)) or 'the score'} predicts some levels perfectly{overlap}, "
                f"so there is no finite estimate for {self._columns(self.separated) or listing(cuts)}. Other terms "
                f"and predictions stand. The remedy for separation is {penalty}merging categories."
            )
            found.append((message, SeparationWarning))
        return found

    def _columns(self, chosen: np.ndarray) -> str:
        names = self.names.in_order()
        columns = self.layout.by_parameter(np.arange(len(names)), -1)[chosen]
        return listing(names[column] for column in np.unique(columns[columns >= 0]))


def warn_of_problems(estimates: Estimates) -> None:
    for message, category in estimates.problems():
        warn(message, category)


def non_finite_error(columns: list[str]) -> InputError:
    return InputError(
        f"The columns {listing(columns)} hold NaN, infinity or numbers too large to square. "
        "Fill in or leave out those rows."
    )
