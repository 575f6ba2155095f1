"""Wald statistics and intervals as tidy tables."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from ordinate.errors import InputError, listing
from ordinate.fitting import Fit
from ordinate.solver import LEAST_DEGREES


class Errors(NamedTuple):
    """The uncertainty of M estimates."""

    reported: np.ndarray
    for_tests: np.ndarray
    """Larger than the reported errors where those would not hold a test's size; NaN where there is no test."""
    degrees: np.ndarray

    @classmethod
    def of(cls, fit: Fit, reported: np.ndarray, for_tests: np.ndarray, degrees: np.ndarray) -> Errors:
        widened = for_tests * np.sqrt(fit.reference.widening(degrees) if fit.reference else 1)
        if fit.reference and not fit.has_sampling_weights and not fit.random:
            # The jackknife cannot see the error of what one cluster decides.
            reported = np.where(degrees < LEAST_DEGREES, np.nan, reported)
        return cls(reported, np.where(degrees < LEAST_DEGREES, np.nan, widened), degrees)

    @classmethod
    def of_functions(cls, fit: Fit, jacobian: np.ndarray, is_level: bool = False) -> Errors:
        """By the delta method."""
        reported = for_tests = np.sqrt(fit.require_covariance().variances(jacobian))
        if fit.test_covariance is not fit.covariance:
            for_tests = np.sqrt(fit.test_covariance.variances(jacobian))
        return cls.of(fit, reported, for_tests, fit.degrees_of(jacobian, is_level))

    def margins(self, confidence: float) -> np.ndarray:
        return critical_value(confidence, self.degrees) * self.for_tests


def scope_of(fit: Fit, is_averaged: bool) -> str:
    """Whom a mixed model's result is for. In a fixed model the two are one, and this is empty."""
    return "" if fit.random is None else "averaged over groups" if is_averaged else "for a known group"


def scoped(fit: Fit, table: pd.DataFrame, is_averaged: bool) -> pd.DataFrame:
    """With its scope as the name of the columns, which is printed in the corner and changes no data."""
    return table.rename_axis(columns=scope) if (scope := scope_of(fit, is_averaged)) else table


def critical_value(confidence: float, degrees: Any = np.inf) -> Any:
    if not 0 < confidence < 1:
        raise InputError(f"level must be between 0 and 1, such as 0.95; got {confidence}.")
    share = 0.5 + confidence / 2
    if not np.isfinite(degrees).any():
        return special.ndtri(share)
    distinct, places = np.unique(np.minimum(degrees, 1e9), return_inverse=True)
    return special.stdtrit(distinct, share)[places]


def wald_table(estimate: np.ndarray, errors: Errors, index: Any, confidence: float) -> pd.DataFrame:
    """It has a `df` column where the statistic refers to t."""
    with np.errstate(all="ignore"):
        z, margin = estimate / errors.for_tests, errors.margins(confidence)
    p_value = 2 * special.stdtr(errors.degrees, -abs(z))
    values = np.c_[estimate, errors.reported, z, p_value, estimate - margin, estimate + margin]
    table = pd.DataFrame(values, index, ["estimate", "std_error", "z", "p_value", "ci_low", "ci_high"])
    return table.assign(df=errors.degrees) if np.isfinite(errors.degrees).any() else table


def coefficients_named(terms: Any, names: list[str]) -> list[str]:
    """Coefficients by their own names, or by their term's."""
    if terms is None:
        return names
    chosen = []
    for term in [terms] if isinstance(terms, str) else terms:
        # Its dummies and its slopes by cut, but not its interactions.
        own = [name for name in names if name == term or name.startswith((f"{term}[", f"{term} @"))]
        found = [name for name in own if ":" not in name[len(term) :]]
        if not found:
            raise InputError(f"There is no coefficient {term!r}. They are {listing(names, 30)}.")
        chosen += found
    return chosen


def readable(name: str) -> str:
    """A coefficient's name for readers of a figure or report: "vote[T.Dole]:age" is "vote = Dole x age"."""
    return re.sub(r"\[T\.(.*?)\](:|$| @)", lambda match: f" = {match[1]}{match[2].replace(':', ' x ')}", name)
