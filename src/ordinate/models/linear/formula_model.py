"""The model that `ordinate.fit` returns."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd

from ordinate.core.types import Labels, Quantity, Table
from ordinate.data import named_frame
from ordinate.data.dates import holds_dates
from ordinate.errors import warn
from ordinate.fitting import Fit, LinearPredictor
from ordinate.inference import Population, effects
from ordinate.inference.contrasts import LATENT_SCALES, differences
from ordinate.inference.tables import scoped
from ordinate.inference.wins import win_probability
from ordinate.models.base import Schema
from ordinate.models.linear.base import LinearModel, Names

By = Names | Mapping[str, Labels]
ContrastScale = Literal["latent", "odds"] | Quantity
Adjustment = Literal["tukey", "holm", "bonferroni", "none"]


class FormulaModel(LinearModel):
    """A fitted ordinal regression that predicts from raw frames.

    Parameters
    ----------
    fit : Fit
        The estimates. Call `ordinate.fit` rather than this constructor.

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

    def __init__(self, fit: Fit) -> None:
        self.fit_, self.scale_, self.formula, self.target = fit, fit.scale, fit.formula, fit.target

    @property
    def schema_(self) -> Schema:
        predictor, inputs = self.fit_.require_predictor(), {}
        for groups in self.fit_.random.groups if self.fit_.random else ():
            for name, labels in zip(groups.variables, groups.labels, strict=True):
                inputs[name] = "date" if holds_dates(pd.Series(labels[:1])) else list(dict.fromkeys(labels))
        inputs |= predictor.kinds | predictor.categories
        return Schema(inputs, tuple(predictor.kinds), self.target, self.fit_.weights)

    def predictions(
        self, data: Table, quantity: Quantity = "probability", level: float = 0.95
    ) -> pd.DataFrame:
        """Predict at chosen rows, with errors by the delta method.

        Parameters
        ----------
        data : table
        quantity : {"probability", "exceedance", "expected_rank", "mean", "median"} or dict
            Each level's probability, the probability of being above each level, or the mean rank from 0.
            In the outcome's units: its mean, its median, {"quantile": [0.1, 0.9]} or {"exceedance": [60, 80]}.
        level : float
            The confidence of the intervals, between 0 and 1.

        Returns
        -------
        DataFrame
            For each row and level: row, the variables, level, estimate, std_error, ci_low, ci_high.
            In place of level, exceedances have above, quantiles have quantile, and the rest have nothing.
        """
        return scoped(
            self.fit_, effects.predictions(self.fit_, self._numbered(data), quantity, level), is_averaged=True
        )

    def average_predictions(
        self,
        at: Mapping[str, Any] | pd.DataFrame | None = None,
        quantity: Quantity = "probability",
        level: float = 0.95,
        *,
        data: Table | None = None,
        by: By | None = None,
    ) -> pd.DataFrame:
        """Average the predictions over rows, with some variables set.

        Parameters
        ----------
        at : dict or frame, optional
            Values for some variables, like {"age": [30, 60], "vote": "Dole"}. Every combination is used.
        quantity, level
            As in `predictions`.
        data : table, optional
            The rows to average over. By default, the training rows.
        by : str, list of str or dict, optional
            Columns within whose values to average; or values to set for all rows, like {"age": [30, 60]}.

        Returns
        -------
        DataFrame
            For each combination and level: the variables in `at`, then the columns of `predictions` from
            level on.
        """
        return self._by_groups(data, by, lambda rows: effects.average_predictions(rows, at, quantity, level))

    def marginal_effects(
        self,
        variables: Names | Mapping[str, Labels | None] | None = None,
        quantity: Quantity = "probability",
        level: float = 0.95,
        *,
        data: Table | None = None,
        by: By | None = None,
    ) -> pd.DataFrame:
        """Average each raw variable's effect, through all the terms that it is in.

        A number gets its slope; a category or a 0/1 variable gets contrasts with its first value. For a median or
        a quantile, a number gets the contrast of its quartiles.

        Parameters
        ----------
        variables : str, list of str or dict, optional
            Some names, or contrasts of your own, like {"age": [30, 60]}. By default, every variable.
        quantity, level, data, by
            As in `average_predictions`.

        Returns
        -------
        DataFrame
            For each contrast and level: variable, contrast, level (as in `predictions`), estimate,
            std_error, z, p_value, ci_low, ci_high.
        """
        return self._by_groups(
            data, by, lambda rows: effects.marginal_effects(rows, variables, quantity, level)
        )

    def contrasts(
        self,
        variable: str | dict[str, Labels],
        by: By | None = None,
        *,
        control: object = None,
        scale: ContrastScale = "latent",
        adjust: Adjustment = "tukey",
        level: float = 0.95,
        data: Table | None = None,
    ) -> pd.DataFrame:
        """Compare the values of a variable, all in pairs or each with a control, averaged over the rows.

        Parameters
        ----------
        variable : str or dict
            A category, or a variable with the values to compare, like {"dose": [0, 10, 20]}.
        by, level, data
            As in `average_predictions`.
        control : value, optional
            The one that all others are compared with.
        scale : "latent", "odds" or a quantity
            A difference in the score, an odds ratio, or a difference in a quantity of `predictions`.
        adjust : {"tukey", "holm", "bonferroni", "none"}
            For the p-values and intervals of each group and level. With a control, "tukey" is Dunnett's.

        Returns
        -------
        DataFrame
            For each group, pair and any level: contrast, estimate, std_error, z, p_value, ci_low, ci_high.

        Examples
        --------
        >>> import ordinate
        >>> model = ordinate.fit("party ~ education * vote", ordinate.datasets.load_election_survey())
        >>> model.contrasts("education", by="vote").shape
        (42, 8)
        """
        return self._by_groups(
            data,
            by,
            lambda rows: differences(rows, variable, control, scale).table(adjust, level),
            scale not in LATENT_SCALES,
        )

    def win_probability(self, arm: str, *, control: object = None, level: float = 0.95) -> pd.DataFrame:
        """Estimate the Mann-Whitney probability that a treated person has a higher level than a control, ties counting half.

        The plain estimate takes only the outcomes. The adjusted one is the model's, averaged over all the rows.

        Parameters
        ----------
        arm : str
            A category or a 0/1 variable of the model.
        control : value, optional
            By default, its first.
        level : float
            The confidence of the intervals, between 0 and 1.

        Returns
        -------
        DataFrame
            For each other arm, plain and adjusted: probability, std_error, ci_low, ci_high; its odds as win_odds,
            odds_low, odds_high; and the p_value against one half.

        Examples
        --------
        >>> import ordinate
        >>> model = ordinate.fit("party ~ vote + age", ordinate.datasets.load_election_survey())
        >>> model.win_probability("vote").shape
        (2, 8)
        """
        self.fit_.require_training()
        return scoped(
            self.fit_, win_probability(Population(self.fit_, None), arm, control, level), is_averaged=True
        )

    def _by_groups(self, data: Any, by: Any, table_of: Any, is_averaged: bool = True) -> pd.DataFrame:
        table = effects.by_groups(Population(self.fit_, self._numbered(data)), by, table_of)
        return scoped(self.fit_, table, is_averaged)

    def __repr__(self) -> str:
        settings = self.fit_.settings
        return f"{type(self).__name__}({self.formula!r}, link={settings.link_name!r}, family={settings.family_name!r})"

    def _linear_predictor(self, X: Any, *, marginal: bool = False) -> LinearPredictor:
        """A row with a missing value gets NaN."""
        predictor = self.fit_.require_predictor()
        groups = (
            [name for groups in self.fit_.random.groups for name in groups.variables]
            if self.fit_.random
            else []
        )
        frame, complete = self.fit_.complete_rows(named_frame(X, list(predictor.kinds), groups))
        if not len(frame):
            return LinearPredictor(np.full(len(complete), np.nan))
        linear = self.fit_.linear_predictor(inputs := predictor.matrices(frame), None if marginal else frame)
        if self.fit_.aliased is not None and (unknown := ~self.fit_.is_estimable(inputs)).any():
            warn(
                f"{unknown.sum():,} rows combine values as no training row did, so the data give them no prediction."
            )
            linear.score[unknown] = np.nan
        if complete.all():
            return linear
        aligned = linear.rows(np.maximum(complete.cumsum() - 1, 0))
        return aligned._replace(score=np.where(complete, aligned.score, np.nan))
