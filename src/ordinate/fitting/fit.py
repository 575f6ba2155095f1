"""The immutable result of fitting a linear model, and the predictions that follow from it."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ordinate.core import Array, Levels, OrdinalDistribution, blocks
from ordinate.data import Ranges, complete_rows
from ordinate.errors import InputError, warn
from ordinate.fitting.mixed_profile import MixedProfile
from ordinate.fitting.random_effects import RandomEffects, normal_rule
from ordinate.fitting.training import Training
from ordinate.formula import ColumnNames, Matrices, Predictor, Term, Terms
from ordinate.solver import Covariance, Layout, Profile, Reference, Settings, Solution, StandardErrors

_NUDGE = 1e-4
_FEW_ROWS = 60
_USUAL_CRITICAL = 1.959963984540054


class LinearPredictor(NamedTuple):
    """All that the logits of some rows depend on."""

    score: np.ndarray
    nominal: np.ndarray | None = None
    dispersion: np.ndarray | None = None
    variance: np.ndarray | None = None
    """The variance of the random effects of the row's new groups, which predictions average over."""

    def rows(self, rows: Any) -> LinearPredictor:
        return LinearPredictor._make(None if part is None else part[rows] for part in self)


@dataclass(frozen=True)
class Fit:
    """All that a fitted linear model knows. The fields from `parameters` to `covariance` are those of `Estimates`."""

    parameters: np.ndarray
    reported: np.ndarray
    redundant: np.ndarray
    aliased: np.ndarray | None
    covariance: Covariance | None
    reference: Reference | None
    """None where tests refer to the normal distribution."""
    settings: Settings
    errors: StandardErrors
    clusters: int
    scale: Levels
    observed: np.ndarray
    """The ranks that the data held. Thresholds lie between these."""
    counts: np.ndarray
    """The total weight at each observed level."""
    names: ColumnNames
    loglik: float
    free_parameters: int
    steps: int
    converged: bool
    crossed_rows: int
    rows: int
    left_out: dict[str, int]
    """How many rows, for each reason."""
    has_sampling_weights: bool
    takes_offset: bool
    """Whether an offset was given beside the features, as it then must be again."""
    formula: str | None
    target: str | None
    weights: str | None
    predictor: Predictor | None
    """None if the features came as a matrix of numbers."""
    random: RandomEffects | None
    training: Training | None = None
    dispersion_means: np.ndarray | None = None
    indicators: list[str] | None = None
    """The variables that were all 0 or 1, or None if the rows were never in memory."""
    kept_profiles: np.ndarray | None = None
    """`profiles` at 95%, for a fit that holds no rows."""
    ranges: Ranges | None = None
    """If the outcome was an interval. `counts` then has each row at its lowest level."""

    @cached_property
    def layout(self) -> Layout:
        return Layout(len(self.observed) - 1, *self.names.widths)

    @property
    def separated(self) -> np.ndarray:
        return ~np.isfinite(self.reported) & ~self.redundant

    @property
    def has_one_latent_variable(self) -> bool:
        """Whether it is a plain cumulative model, in which one score decides every cut."""
        return self.settings.family.is_ordered and not self.layout.nominal and not self.layout.dispersion

    @property
    def has_odds_ratios(self) -> bool:
        """Whether its slopes are their logarithms."""
        return self.settings.link_name == "logit" and not self.layout.dispersion

    @property
    def coded_places(self) -> range:
        """Those of the dummies of a category that the fit kept as its codes, or would have but for a penalty."""
        if self.covariance is None and self.predictor and not (self.names.nominal or self.names.dispersion):
            design = self.predictor.location
            if (place := design.coded_term()) is not None:
                own = next(
                    columns for term, _, columns in self.column_groups() if term == design.terms[place]
                )
                return range(self.layout.cuts + own[0], self.layout.cuts + own[-1] + 1)
        information = self.reference.information if self.reference else self.covariance
        if not (information and (start := information.band.start)):
            return range(0)
        return range(start, start + len(information.band))

    def cut_names(self) -> list[str]:
        labels = self.scale.labels[self.observed].tolist()
        return [f"{low}|{high}" for low, high in pairwise(labels)]

    def parameter_names(self) -> list[str]:
        cuts, nominal = self.cut_names(), self.names.nominal
        by_cut = [f"{name} @ {cut}" for name in nominal for cut in cuts]
        return [*cuts, *by_cut, *self.names.in_order()[len(nominal) :]]

    def standard_errors(self, for_tests: bool = False) -> np.ndarray:
        if self.covariance is None:
            return np.full(len(self.parameters), np.nan)
        covariance = self.test_covariance if for_tests else self.covariance
        errors = np.sqrt(covariance.diagonal()[: len(self.reported)])
        return np.where(np.isfinite(self.reported), errors, np.nan)

    @property
    def test_covariance(self) -> Covariance:
        return (self.reference and self.reference.covariance) or self.require_covariance()

    def degrees_of(self, jacobian: np.ndarray, is_level: bool = False) -> np.ndarray:
        """As `Reference.degrees_of`, and infinite where tests refer to the normal distribution."""
        if self.reference is None:
            return np.full(len(jacobian), np.inf)
        return self.reference.degrees_of(jacobian, self.layout.cuts, is_level)

    def require_covariance(self) -> Covariance:
        if self.covariance is None:
            raise InputError(
                "A penalised fit has no valid standard errors. Refit with alpha=0 for inference."
            )
        return self.covariance

    def require_training(self, remedy: str = "Fit it again, on rows in memory.") -> Training:
        if self.training is None:
            raise InputError(
                f"This needs the training rows, which a saved or distributed model does not hold. {remedy}"
            )
        if self.formula is None:
            self.training.require_unchanged()
        return self.training

    def require_predictor(self) -> Predictor:
        if self.predictor is None or self.formula is None:
            raise InputError("This is in terms of a formula's variables. Fit the model with ordinate.fit.")
        return self.predictor

    def require_no_random_effects(self) -> None:
        if self.random is not None:
            raise InputError(
                "This is not available for mixed models. Fit the model without its random terms for it."
            )

    @property
    def has_ranges(self) -> bool:
        """Whether some training row spans several levels."""
        return self.require_training().rows.top is not None

    def require_no_ranges(self, what: str) -> None:
        if self.has_ranges:
            raise InputError(
                f"{what} needs one level for each row, and this outcome has ranges. Fit one of its ends for it."
            )

    def without_training(self, solution: Solution | None = None) -> Fit:
        """`solution` is that of a fit whose rows were never in memory."""
        return replace(
            self,
            training=None,
            errors=self.errors.without_rows(),
            kept_profiles=self.profiles(_USUAL_CRITICAL, solution),
        )

    @property
    def small_sample_degrees(self) -> float:
        """On few rows, slopes are biased away from 0, and effects and profiles need t's wider cutoff."""
        rows, slopes = self.counts.sum(), self.free_parameters - self.layout.cuts
        return max(rows - slopes - 1, 1) if self.errors.trusts_likelihood and rows < _FEW_ROWS else np.inf

    def collapsed(self) -> np.ndarray:
        """The place and the likelihood's z of each slope at which Wald's test fails, (M, 2)."""
        return self.profiles(_USUAL_CRITICAL)[:, :2]

    def profile(self, solution: Solution) -> Profile:
        if self.random and self.reference:
            return MixedProfile(self.require_training(), self.loglik, self.reference)
        return Profile(solution)

    def profiles(self, critical: float, solution: Solution | None = None) -> np.ndarray:
        """As `Profile.collapsed`. Without the rows, only the 95% intervals are known."""
        solution = self.training.solution if self.training else solution
        if not self.errors.trusts_likelihood or not self.converged:
            return np.zeros((0, 4))
        if solution is None:
            kept = np.zeros((0, 4)) if self.kept_profiles is None else self.kept_profiles
            return kept if np.isclose(critical, _USUAL_CRITICAL) else kept * [1, 1, np.nan, np.nan]
        if (key := round(critical, 9)) not in self._profiles:
            self._profiles[key] = self.profile(solution).collapsed(
                self.reported, self.standard_errors(), critical
            )
        return self._profiles[key]

    @cached_property
    def _profiles(self) -> dict[float, np.ndarray]:
        return {}

    def column_groups(self) -> list[tuple[Term, str, np.ndarray]]:
        """As `Predictor.column_groups`. Each column of a matrix is a term."""
        if self.predictor is not None:
            return self.predictor.column_groups()
        terms = Terms.of_columns(self.names.features).location
        return [(term, "features", np.array([place])) for place, term in enumerate(terms)]

    def complete_rows(self, frame: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
        """The rows with nothing missing, and which they are."""
        if (complete := complete_rows(frame, self.require_predictor().kinds)).all():
            return frame, complete
        warn(f"{(~complete).sum():,} of {len(frame):,} rows have missing values, and get no prediction.")
        return frame[complete], complete

    def is_estimable(self, inputs: Matrices) -> np.ndarray:
        """Which rows have the same logits whichever of the redundant columns is dropped, (N,)."""
        assert self.aliased is not None
        # One direction in general position moves every row that any of them moves.
        direction = self.aliased @ np.random.default_rng(0).uniform(1, 2, self.aliased.shape[1])
        fixed, fits = (
            inputs._replace(random=None),
            [self, replace(self, parameters=self.parameters + _NUDGE * direction)],
        )
        before, after = (fit.logits(fit.linear_predictor(fixed)) for fit in fits)
        return (abs(after - before) < 1e-3 * _NUDGE).all(1)

    def linear_predictor(self, inputs: Matrices, groups: pd.DataFrame | None = None) -> LinearPredictor:
        """`groups` holds each row's grouping columns. Without it, every group is new."""
        score, variance = self._times_slopes(inputs.features), None
        if inputs.offset is not None:
            score += inputs.offset
        if self.random is not None and inputs.random is not None:
            shift, variance = self.random.mean_and_variance(inputs.random, groups)
            score += shift
        return LinearPredictor(score, inputs.nominal, inputs.dispersion, variance)

    def logits(self, linear: LinearPredictor) -> np.ndarray:
        """(N, K-1), column-major, at the cuts between observed levels."""
        thresholds, nominal_slopes, _, _ = self.layout.split(self.parameters)
        logits = linear.score - thresholds[:, None]
        if linear.nominal is not None:
            logits += nominal_slopes.T @ linear.nominal.T
        if linear.dispersion is not None:
            logits /= self.spread(linear.dispersion)
        return logits.T

    def spread(self, dispersion: np.ndarray | None) -> Any:
        return 1.0 if dispersion is None else np.exp(dispersion @ self.parameters[self.layout.slopes.stop :])

    def distribution(self, linear: LinearPredictor) -> OrdinalDistribution:
        given = partial(OrdinalDistribution.of_family, self.settings.family)
        distribution = given(logits := self.logits(linear))
        if linear.variance is not None and (new := linear.variance > 0).any():
            pmf, logits = distribution.pmf, logits[new]
            deviation = (np.sqrt(linear.variance) / self.spread(linear.dispersion))[new, None]
            rule = normal_rule(deviation)
            pmf[new] = sum(weight * given(logits + node * deviation).pmf for node, weight in rule)
            distribution = OrdinalDistribution(pmf)
        return distribution.placed_on(self.scale, self.observed)

    def decode(self, rule: Any, linear: LinearPredictor) -> np.ndarray:
        """Labels, in blocks, so that a long scale never needs N x K numbers at once."""
        is_plain = self.has_one_latent_variable and self.random is None
        if is_plain and isinstance(rule, str) and rule == "median" and not np.isnan(linear.score).any():
            # The median is the first level whose threshold is past the latent median, less rounding error.
            median = linear.score + (self.settings.family.link.quantile(np.array(0.5)) - 1e-15)
            ranks = np.searchsorted(self.parameters[: self.layout.cuts], median)
            return self.scale.labels[self.observed][ranks]
        parts = blocks(len(linear.score), len(self.scale))
        return np.concatenate([self.distribution(linear.rows(rows)).decode(rule) for rows in parts])

    def _times_slopes(self, features: Array) -> np.ndarray:
        slopes = self.parameters[self.layout.slopes]
        with np.errstate(all="ignore"):
            if features.dtype == np.float64:
                return features @ slopes
            # In blocks, or NumPy would first copy the whole matrix to float64.
            return np.concatenate([features[rows] @ slopes for rows in blocks(*features.shape)])
