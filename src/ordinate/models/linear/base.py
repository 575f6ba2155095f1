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
    drivers,
    hypotheses,
    information_criteria,
    parameter_tables,
    profile,
    proportional_odds,
    summarise,
)
from ordinate.inference.coefficients import odds_ratios, require_odds
from ordinate.inference.term_tests import term_tests
from ordinate.inference.validation import validate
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
    def alpha_(self) -> float:
        """The strength of the penalty: as it was given, or as cross-validation chose it."""
        return self.fit_.settings.alpha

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
        """Compute each row's score: the slopes' part, any offset, and known groups' effects.

        Parameters
        ----------
        X, **options
            As in `predict_distribution`.

        Returns
        -------
        ndarray of shape (N,)
            In the units of `thresholds_`.
        """
        return self._linear_predictor(self._numbered(X), **options).score

    def coefficients(self, level: float = 0.95) -> pd.DataFrame:
        """Tabulate the coefficients, with Wald tests and intervals.

        Parameters
        ----------
        level : float
            The confidence of the intervals, between 0 and 1.

        Returns
        -------
        DataFrame
            One row for each coefficient: estimate, std_error, z, p_value, ci_low, ci_high.
        """
        return parameter_tables(self.fit_, level)[1]

    def odds_ratios(self, level: float = 0.95) -> pd.DataFrame:
        """Tabulate the odds ratios for a higher level. A mixed model's compare rows within a group.

        Parameters
        ----------
        level : float
            The confidence of the intervals, between 0 and 1.

        Returns
        -------
        DataFrame
            One row for each coefficient: odds_ratio, ci_low, ci_high, p_value.
        """
        require_odds(self.fit_)
        return odds_ratios(self.coefficients(level))

    def threshold_table(self, level: float = 0.95) -> pd.DataFrame:
        """Tabulate the thresholds, with Wald intervals.

        Parameters
        ----------
        level : float
            The confidence of the intervals, between 0 and 1.

        Returns
        -------
        DataFrame
            One row for each cut between observed levels: estimate, std_error, ci_low, ci_high.
        """
        return parameter_tables(self.fit_, level)[0]

    def covariance(self) -> pd.DataFrame:
        """Tabulate the covariance of the estimates. A penalised fit has none.

        Returns
        -------
        DataFrame
            Square, with the thresholds and then the coefficients on both axes.
        """
        return covariance_table(self.fit_)

    def summary(self, level: float = 0.95) -> Summary:
        """Report the fit.

        Parameters
        ----------
        level : float
            The confidence of the intervals, between 0 and 1.

        Returns
        -------
        Summary
            For `print` or a notebook.
        """
        return summarise(self.fit_, level)

    def term_tests(self, method: Literal["likelihood_ratio", "wald"] | None = None) -> pd.DataFrame:
        """Test each term in the model without the interactions that contain it (type II).

        Parameters
        ----------
        method : {"likelihood_ratio", "wald"}, optional
            By default the first, wherever it is valid and the model holds its training rows, except in a
            mixed model that is not near separation, where it would refit for each term.

        Returns
        -------
        DataFrame
            One row for each term, and one more for the non-linear part of an `ns` or `rcs` spline: statistic, df,
            p_value, method.
        """
        return term_tests(self.fit_, method)

    def wald_test(self, hypothesis: Hypothesis | Iterable[Hypothesis]) -> pd.DataFrame:
        """Test linear hypotheses, singly and jointly.

        Parameters
        ----------
        hypothesis : str, dict, or a list of those
            An equation such as "a = 2 * b", or the weights of a sum that is 0, such as {"a": 1, "b": -2}.

        Returns
        -------
        DataFrame
            One row for each hypothesis, and "joint" if there are several: estimate, std_error, statistic,
            df, p_value.
        """
        return hypotheses.wald_test(self.fit_, hypothesis)

    def proportional_odds_test(
        self, method: Literal["brant", "likelihood_ratio"] | None = None
    ) -> proportional_odds.ProportionalOddsCheck:
        """Test whether slopes are the same at all cuts, for each term and overall.

        Parameters
        ----------
        method : {"brant", "likelihood_ratio"}, optional
            The first compares a binary fit at each cut, and is the default for a plain cumulative model.
            The second refits with each term nominal, and keeps any random terms.

        Returns
        -------
        ProportionalOddsCheck
            With `table` (statistic, df, p_value, pattern, note), `advice`, and from Brant's method `slopes`.

        References
        ----------
        Brant (1990). Assessing proportionality in the proportional odds model for ordinal logistic
        regression. Biometrics 46.
        """
        return proportional_odds.proportional_odds_test(self.fit_, method)

    def profile_intervals(self, terms: Names | None = None, level: float = 0.95) -> pd.DataFrame:
        """Find profile-likelihood intervals for some or all coefficients.

        Parameters
        ----------
        terms : str or list of str, optional
            The names of coefficients, or of their terms. By default, all. A mixed model's grouping factor
            stands for the standard deviations of its random terms.
        level : float
            The confidence of the intervals, between 0 and 1.

        Returns
        -------
        DataFrame
            One row for each coefficient: estimate, ci_low, ci_high.
        """
        return profile.profile_intervals(self.fit_, terms, level)

    def drivers(self, level: float = 0.95) -> pd.DataFrame:
        """Rank the variables by their share of the explained variation, by a Shapley decomposition.

        Variables that overlap share what they explain together. Past twelve, the orders of entry are sampled.

        Parameters
        ----------
        level : float
            The confidence of the intervals, between 0 and 1.

        Returns
        -------
        DataFrame
            One row for each variable, largest first: share (they sum to 1), ci_low, ci_high, explained (its part of
            the adjusted R-squared of the outcome's ranks), and p_value (adjusted for testing them all).

        Examples
        --------
        >>> import ordinate
        >>> model = ordinate.fit("party ~ age + income + ideology", ordinate.datasets.load_election_survey())
        >>> list(model.drivers().index)
        ['ideology', 'income', 'age']
        """
        return drivers.drivers(self.fit_, level)

    def validate(
        self, repeats: int = 200, random_state: Seed | np.random.Generator | None = 0
    ) -> pd.DataFrame:
        """Correct the model's scores on its own rows for their optimism, by the bootstrap.

        Each repeat refits to a resample of the rows, or of any clusters, and scores that fit there and on all the rows.

        Parameters
        ----------
        repeats : int
        random_state : int or Generator, optional

        Returns
        -------
        DataFrame
            For concordance, ranked_probability_score and calibration_slope: apparent, training, test, optimism, corrected.

        Examples
        --------
        >>> import ordinate
        >>> model = ordinate.fit("party ~ age + ideology", ordinate.datasets.load_election_survey())
        >>> model.validate(20).shape
        (3, 5)
        """
        return validate(self.fit_, repeats, random_state)

    def residuals(
        self,
        kind: Literal["probability", "surrogate"] = "probability",
        random_state: Seed | np.random.Generator | None = None,
    ) -> pd.Series:
        """Compute a residual for each row that the fit used.

        Parameters
        ----------
        kind : {"probability", "surrogate"}
            P(Y < y) - P(Y > y), or a draw of the latent noise given the level.
        random_state : int, RandomState or Generator, optional
            Seeds the surrogate draws.

        Returns
        -------
        Series of shape (N,)
            Indexed by training row.

        References
        ----------
        Li and Shepherd (2012). A new residual for ordinal outcomes. Biometrika 99.

        Liu and Zhang (2018). Residuals and diagnostics for ordinal regression models: a surrogate approach.
        Journal of the American Statistical Association 113.
        """
        return diagnostics.residuals(self.fit_, kind, random_state)

    def pseudo_r2(self) -> pd.Series:
        """Compare the fit with that of thresholds alone.

        Returns
        -------
        Series
            mcfadden, cox_snell and nagelkerke. Also mckelvey_zavoina, if the model has one latent variable,
            its noise has a variance, and the training rows are at hand.

        References
        ----------
        McKelvey and Zavoina (1975). A statistical model for the analysis of ordinal level dependent
        variables. Journal of Mathematical Sociology 4.

        Nagelkerke (1991). A note on a general definition of the coefficient of determination. Biometrika 78.
        """
        return diagnostics.pseudo_r2(self.fit_)

    def without_training_rows(self) -> Self:
        """A copy that holds none of the rows that it was fitted to."""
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

    Parameters
    ----------
    *models : FormulaModel or OrdinalRegression
        Fitted to the same rows, in any order.

    Returns
    -------
    DataFrame
        One row for each model, smallest first: parameters, loglik, aic, statistic, df, p_value.

    Examples
    --------
    >>> import ordinate
    >>> survey = ordinate.datasets.load_election_survey()
    >>> small, large = (ordinate.fit(f"party ~ {terms}", survey) for terms in ("age", "age + education"))
    >>> likelihood_ratio_test(small, large)["df"].tolist()
    [0, 6]
    """
    if len(models) < 2 or not all(isinstance(model, LinearModel) for model in models):
        raise InputError("Give two or more models from ordinate.fit or OrdinalRegression.")
    return hypotheses.likelihood_ratio_test([model.fit_ for model in models])
