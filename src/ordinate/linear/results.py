"""What a fitted linear model reports, through either front door."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ordinate.linear.estimates import Estimates
from ordinate.linear.summary import Summary, summarise
from ordinate.linear.tables import wald_table


class LinearResults:
    """The attributes and tables that `OrdinalRegression` and the result of `ordinate.fit` share."""

    _estimates: Estimates

    @property
    def coef_(self) -> np.ndarray:
        """The slopes, (P,): 0 for a redundant column, and not finite for a separated one."""
        estimates = self._estimates
        return np.where(estimates.redundant, 0.0, estimates.reported)[estimates.layout.slopes]

    @property
    def thresholds_(self) -> np.ndarray:
        """The thresholds, (K-1,). An empty level's are those that give it probability 0."""
        estimates = self._estimates
        observed, ranks = estimates.observed, np.arange(len(estimates.scale) - 1)
        padded = np.r_[-np.inf, estimates.reported[: len(observed) - 1], np.inf]
        thresholds = padded[np.searchsorted(observed, ranks, side="right")]
        if estimates.settings.family != "cumulative":
            thresholds[~np.isin(ranks, observed)] = -np.inf
        return thresholds

    @property
    def loglik_(self) -> float:
        """The log-likelihood, without any penalty."""
        return self._estimates.loglik

    @property
    def aic_(self) -> float:
        """Akaike's criterion. NaN under a penalty or sampling weights."""
        return self._criterion(2)

    @property
    def bic_(self) -> float:
        """The Bayesian criterion, with frequency weights counted as rows. NaN where `aic_` is."""
        return self._criterion(np.log(self._estimates.counts.sum()))

    @property
    def converged_(self) -> bool:
        return self._estimates.converged

    def coefficients(self, level: float = 0.95) -> pd.DataFrame:
        """One row for each term's column: estimate, std_error, z, p_value, ci_low, ci_high."""
        return self._table(level).iloc[self._estimates.layout.cuts :]

    def threshold_table(self, level: float = 0.95) -> pd.DataFrame:
        """One row for each cut between observed levels: estimate, std_error, ci_low, ci_high."""
        return self._table(level).iloc[: self._estimates.layout.cuts].drop(columns=["z", "p_value"])

    def covariance(self) -> pd.DataFrame:
        """The covariance matrix of the thresholds and coefficients."""
        estimates = self._estimates
        known = np.where(np.isfinite(estimates.reported), 1, np.nan)
        matrix = estimates.require_covariance().of(np.eye(len(known))) * np.outer(known, known)
        return pd.DataFrame(matrix, estimates.parameter_names(), estimates.parameter_names())

    def summary(self, level: float = 0.95) -> Summary:
        """The fit as a report, for `print` or a notebook."""
        return summarise(self, level)

    def _heading(self) -> str | None:
        """The formula, if there is one."""
        return None

    def _rows_left_out(self) -> dict[str, int]:
        return {}

    def _table(self, level: float) -> pd.DataFrame:
        estimates = self._estimates
        index = pd.Index(estimates.parameter_names(), name="term")
        return wald_table(estimates.reported, estimates.standard_errors(), index, level)

    def _criterion(self, price: float) -> float:
        estimates = self._estimates
        if estimates.settings.alpha or estimates.has_sampling_weights:
            return np.nan
        return float(price * estimates.free_parameters - 2 * estimates.loglik)
