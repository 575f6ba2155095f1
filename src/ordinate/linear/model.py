"""The model that `ordinate.fit` returns."""

from __future__ import annotations

from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd

from ordinate.distribution import OrdinalDistribution
from ordinate.errors import InputError, warn
from ordinate.frames import named_frame
from ordinate.linear.estimates import Estimates
from ordinate.linear.inference import diagnostics, effects, hypotheses, profile, proportional_odds
from ordinate.linear.inference.population import Population
from ordinate.linear.predictor import Matrices, Predictor
from ordinate.linear.results import LinearResults
from ordinate.linear.training import Training
from ordinate.model import Model, Schema


class FormulaModel(LinearResults, Model):
    """A fitted ordinal regression that predicts from raw frames. `ordinate.fit` makes it.

    The effect methods take `quantity`: "probability" of each level, "exceedance" (the probability of being
    above each level), or "expected_rank". `level` is always the coverage of the intervals.

    Attributes
    ----------
    formula, target : str
    levels_ : ndarray of shape (K,)
    thresholds_ : ndarray of shape (K-1,)
    loglik_, aic_, bic_ : float

    Examples
    --------
    >>> import ordinate
    >>> model = ordinate.fit("party ~ age + vote", ordinate.datasets.load_election_survey())
    >>> model.term_tests().shape, model.marginal_effects().shape
    ((2, 4), (14, 9))
    """

    _training: Training | None = None

    def __init__(
        self,
        formula: str,
        target: str,
        weights: str | None,
        predictor: Predictor,
        estimates: Estimates,
        left_out: dict[str, int],
    ) -> None:
        self.formula, self.target, self._weights, self._left_out = formula, target, weights, left_out
        self._predictor, self._estimates, self.scale_ = predictor, estimates, estimates.scale

    @property
    def schema_(self) -> Schema:
        kinds, categories = self._predictor.kinds, self._predictor.categories
        return Schema(kinds | categories, tuple(kinds), self.target, self._weights)

    def _distribution(self, X: Any) -> OrdinalDistribution:
        return self._estimates.distribution(*self._inputs(X))

    def _labels(self, X: Any, rule: Any, **options: Any) -> np.ndarray:
        return self._estimates.decode(rule, *self._inputs(X, **options))

    def predictions(self, data: Any, quantity: str = "probability", level: float = 0.95) -> pd.DataFrame:
        """For each row of `data` and each level: estimate, std_error, ci_low, ci_high."""
        return effects.predictions(self, data, quantity, level)

    def average_predictions(
        self, at: Any = None, quantity: str = "probability", level: float = 0.95, *, data: Any = None
    ) -> pd.DataFrame:
        """Predictions averaged over the rows, with the variables in `at` set to each combination of values.

        `at` is like {"age": [30, 60], "vote": "Dole"}. The rows are the training rows unless `data` is given.
        """
        return effects.average_predictions(Population(self, data), at, quantity, level)

    def marginal_effects(
        self, variables: Any = None, quantity: str = "probability", level: float = 0.95, *, data: Any = None
    ) -> pd.DataFrame:
        """Each raw variable's average effect, through all the terms that it is in.

        A number gets its slope; a category or a 0/1 variable gets contrasts with its first value. `variables`
        is some names, or contrasts of your own, like {"age": [30, 60]}.
        """
        return effects.marginal_effects(Population(self, data), variables, quantity, level)

    def term_tests(self, method: str | None = None) -> pd.DataFrame:
        """A type II test of each term: statistic, df, p_value, method.

        `method` is "likelihood_ratio" or "wald". The default is the first wherever it is valid.
        """
        return hypotheses.term_tests(self, method)

    def wald_test(self, hypothesis: Any) -> pd.DataFrame:
        """Test linear hypotheses, singly and jointly: "a = 2 * b", {"a": 1, "b": -2}, or a list of those."""
        return hypotheses.wald_test(self._estimates, hypothesis)

    def proportional_odds_test(self, method: str | None = None) -> proportional_odds.ProportionalOddsCheck:
        """Whether slopes are the same at all cuts, for each term and overall.

        `method` is "brant", the default for a plain cumulative model, or "likelihood_ratio".
        """
        return proportional_odds.proportional_odds_test(self, method)

    def profile_intervals(self, terms: Any = None, level: float = 0.95) -> pd.DataFrame:
        """Profile-likelihood intervals for some or all coefficients: estimate, ci_low, ci_high."""
        return profile.profile_intervals(self, terms, level)

    def residuals(self, kind: str = "probability", random_state: Any = None) -> pd.Series:
        """One for each row used: "probability", P(Y < y) - P(Y > y), or "surrogate", a draw of the latent noise."""
        return diagnostics.residuals(self, kind, random_state)

    def pseudo_r2(self) -> pd.Series:
        """McFadden's, Cox and Snell's, Nagelkerke's and, given one latent scale, McKelvey and Zavoina's."""
        return diagnostics.pseudo_r2(self)

    def __repr__(self) -> str:
        settings = self._estimates.settings
        return f"{type(self).__name__}({self.formula!r}, link={settings.link!r}, family={settings.family!r})"

    def _complete(self, frame: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
        """The rows with nothing missing, and which they are."""
        complete = self._predictor.complete_rows(frame)
        if complete.all():
            return frame, complete
        warn(f"{(~complete).sum():,} of {len(frame):,} rows have missing values, and get no prediction.")
        return frame[complete], complete

    def _linear_parts(self, inputs: Matrices) -> list[Any]:
        """The arguments of `Estimates.logits`."""
        score = self._estimates.score(inputs.features)
        return [score if inputs.offset is None else score + inputs.offset, inputs.nominal, inputs.dispersion]

    def _inputs(self, data: Any) -> list[Any]:
        frame, complete = self._complete(named_frame(data, list(self._predictor.kinds)))
        if not len(frame):
            return [np.full(len(complete), np.nan)]
        parts = self._linear_parts(self._predictor.matrices(frame))
        return (
            parts if complete.all() else [None if part is None else aligned(part, complete) for part in parts]
        )

    def _require_training(self, remedy: str = "Fit it again, on a frame in memory.") -> Training:
        if self._training is None:
            raise InputError(
                f"This needs the training rows, which a saved or distributed model does not hold. {remedy}"
            )
        return self._training

    def _fit_without(self, columns: dict[str, list[int]]) -> tuple[float, int]:
        """The log-likelihood and free parameters without these "features", "nominal" and "dispersion" columns."""
        training = self._require_training()
        rest = {
            role: np.delete(getattr(training.rows, role), gone, 1) for role, gone in columns.items() if gone
        }
        solution = training.refit(self._estimates.settings, **rest)
        return -solution.loss if solution.converged else np.nan, int((~solution.redundant).sum())

    def _laplace_loglik(self) -> float:
        return self.loglik_

    def _random_entries(self) -> set[Any]:
        """The variances and covariances that the model estimates."""
        return set()

    def _population_distribution(self, frame: pd.DataFrame) -> OrdinalDistribution:
        return self.predict_distribution(frame)

    def without_training_rows(self) -> Self:
        bare = copy(self)
        bare.__dict__.pop("_training", None)
        bare.__dict__.pop("_problem", None)
        return bare

    def _heading(self) -> str:
        return self.formula

    def _rows_left_out(self) -> dict[str, int]:
        return self._left_out


def aligned(values: np.ndarray, present: np.ndarray) -> np.ndarray:
    """With rows of NaN where `present` is False."""
    result = np.full((len(present), *values.shape[1:]), np.nan)
    result[present] = values
    return result
