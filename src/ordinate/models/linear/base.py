"""What every linear model answers, whether it came from a formula or is an estimator."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from copy import copy
from typing import Any, Literal, Self, Unpack

import numpy as np
import pandas as pd

from ordinate.core import OrdinalDistribution
from ordinate.core.types import Features, Seed
from ordinate.errors import InputError
from ordinate.fitting import Fit, LinearPredictor
from ordinate.inference import (
    Summary,
    covariance_table,
    diagnostics,
    hypotheses,
    information_criteria,
    parameter_tables,
    profile,
    proportional_odds,
    summarise,
)
from ordinate.models.base import Model, PredictOptions

Names = str | Iterable[str]
"""One name, or several."""
Hypothesis = str | Mapping[str, float]
"""An equation in the parameters, or their weights in a sum that is 0."""


class LinearModel(Model):
    """The estimates, tables and tests that `OrdinalRegression` and the result of `ordinate.fit` share."""

    fit_: Fit

    @property
    def coef_(self) -> np.ndarray:
        """The slopes, (P,): 0 for a redundant column, and not finite for a separated one."""
        fit = self.fit_
        return np.where(fit.redundant, 0.0, fit.reported)[fit.layout.slopes]

    @property
    def thresholds_(self) -> np.ndarray:
        """The thresholds, (K-1,). An empty level's are those that give it probability 0."""
        fit = self.fit_
        observed, ranks = fit.observed, np.arange(len(fit.scale) - 1)
        padded = np.r_[-np.inf, fit.reported[: len(observed) - 1], np.inf]
        thresholds = padded[np.searchsorted(observed, ranks, side="right")]
        if not fit.settings.family.is_ordered:
            thresholds[~np.isin(ranks, observed)] = -np.inf
        return thresholds

    @property
    def loglik_(self) -> float:
        """The log-likelihood, without any penalty."""
        return self.fit_.loglik

    @property
    def aic_(self) -> float:
        """Akaike's criterion. NaN under a penalty or sampling weights."""
        return information_criteria(self.fit_)[0]

    @property
    def bic_(self) -> float:
        """The Bayesian criterion, with frequency weights counted as rows. NaN where `aic_` is."""
        return information_criteria(self.fit_)[1]

    @property
    def converged_(self) -> bool:
        """Whether the solver reached a maximum."""
        return self.fit_.converged

    @property
    def n_rows_(self) -> int:
        """How many rows the fit used: those with nothing missing and a weight above 0."""
        return self.fit_.rows

    def latent_score(self, X: Features, **options: Unpack[PredictOptions]) -> np.ndarray:
        """The score (N,), on the scale of `thresholds_`: the slopes' part, any offset, and known groups' effects."""
        return self._linear_predictor(X, **options).score

    def coefficients(self, level: float = 0.95) -> pd.DataFrame:
        """One row for each term's column: estimate, std_error, z, p_value, ci_low, ci_high."""
        return parameter_tables(self.fit_, level)[1]

    def threshold_table(self, level: float = 0.95) -> pd.DataFrame:
        """One row for each cut between observed levels: estimate, std_error, ci_low, ci_high."""
        return parameter_tables(self.fit_, level)[0]

    def covariance(self) -> pd.DataFrame:
        """The covariance matrix of the thresholds and coefficients."""
        return covariance_table(self.fit_)

    def summary(self, level: float = 0.95) -> Summary:
        """The fit as a report, for `print` or a notebook."""
        return summarise(self.fit_, level)

    def term_tests(self, method: Literal["likelihood_ratio", "wald"] | None = None) -> pd.DataFrame:
        """A type II test of each term: statistic, df, p_value, method.

        `method` is "likelihood_ratio" or "wald". The default is the first wherever it is valid,
        except in a mixed model, where it would refit for each term.
        """
        return hypotheses.term_tests(self.fit_, method)

    def wald_test(self, hypothesis: Hypothesis | Iterable[Hypothesis]) -> pd.DataFrame:
        """Test linear hypotheses, singly and jointly: "a = 2 * b", {"a": 1, "b": -2}, or a list of those."""
        return hypotheses.wald_test(self.fit_, hypothesis)

    def proportional_odds_test(
        self, method: Literal["brant", "likelihood_ratio"] | None = None
    ) -> proportional_odds.ProportionalOddsCheck:
        """Whether slopes are the same at all cuts, for each term and overall.

        `method` is "brant", the default for a plain cumulative model, or "likelihood_ratio".
        """
        return proportional_odds.proportional_odds_test(self.fit_, method)

    def profile_intervals(self, terms: Names | None = None, level: float = 0.95) -> pd.DataFrame:
        """Profile-likelihood intervals for some or all coefficients: estimate, ci_low, ci_high."""
        return profile.profile_intervals(self.fit_, terms, level)

    def residuals(
        self,
        kind: Literal["probability", "surrogate"] = "probability",
        random_state: Seed | np.random.Generator | None = None,
    ) -> pd.Series:
        """One for each row used: "probability", P(Y < y) - P(Y > y), or "surrogate", a draw of the latent noise."""
        return diagnostics.residuals(self.fit_, kind, random_state)

    def pseudo_r2(self) -> pd.Series:
        """McFadden's, Cox and Snell's, Nagelkerke's and, given one latent scale, McKelvey and Zavoina's."""
        return diagnostics.pseudo_r2(self.fit_)

    def without_training_rows(self) -> Self:
        bare = copy(self)
        bare.fit_ = self.fit_.without_training()
        return bare

    @abstractmethod
    def _linear_predictor(self, *args: Any, **options: Any) -> LinearPredictor:
        """Takes the rows, and whichever of `PredictOptions` the subclass names."""

    def _distribution(self, X: Any, **options: Any) -> OrdinalDistribution:
        linear = self._linear_predictor(X, **options)
        return self.fit_.distribution(linear)

    def _labels(self, X: Any, rule: Any, **options: Any) -> np.ndarray:
        linear = self._linear_predictor(X, **options)
        return self.fit_.decode(rule, linear)


def likelihood_ratio_test(*models: LinearModel) -> pd.DataFrame:
    """Compare two or more nested linear models, each with the next smaller.

    Returns one row for each model: parameters, loglik, aic, statistic, df, p_value.

    >>> import ordinate
    >>> survey = ordinate.datasets.load_election_survey()
    >>> small, large = (ordinate.fit(f"party ~ {terms}", survey) for terms in ("age", "age + education"))
    >>> likelihood_ratio_test(small, large)["df"].tolist()
    [0, 6]
    """
    if len(models) < 2 or not all(isinstance(model, LinearModel) for model in models):
        raise InputError("Give two or more models from ordinate.fit or OrdinalRegression.")
    return hypotheses.likelihood_ratio_test([model.fit_ for model in models])
