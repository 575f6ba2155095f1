"""A fit's own estimates as tables."""

import numpy as np
import pandas as pd
from scipy import special

from ordinate.core import MAX_DENSE_PARAMETERS
from ordinate.errors import InputError
from ordinate.fitting import Fit
from ordinate.inference.tables import Errors, critical_value, scoped, wald_table


def parameter_errors(fit: Fit) -> Errors:
    degrees = fit.reference.degrees if fit.reference else np.full(len(fit.reported), np.inf)
    return Errors.of(fit, fit.standard_errors(), fit.standard_errors(for_tests=True), degrees)


def parameter_tables(fit: Fit, confidence: float) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The thresholds, and the coefficients."""
    names = pd.Index(fit.parameter_names(), name="term")
    table = wald_table(fit.reported, parameter_errors(fit), names, confidence)
    for place, z, low, high in fit.profiles(critical_value(confidence)):
        columns = table.columns.get_indexer(["z", "p_value", "ci_low", "ci_high"])
        table.iloc[int(place), columns] = [z, 2 * special.ndtr(-abs(z)), low, high]
        if "df" in table:
            table.loc[names[int(place)], "df"] = np.inf
    table = scoped(fit, table, is_averaged=False)
    # By position, as dropping by name takes a sixth as long as a small fit.
    untested = [place for place, name in enumerate(table.columns) if name not in ("z", "p_value")]
    return table.iloc[: fit.layout.cuts].take(untested, axis=1), table.iloc[fit.layout.cuts :]


def covariance_table(fit: Fit) -> pd.DataFrame:
    if len(fit.reported) > 2 * MAX_DENSE_PARAMETERS:
        raise InputError(
            f"This table takes at most {2 * MAX_DENSE_PARAMETERS:,} parameters. wald_test gives the error of any sum of them."
        )
    known = np.where(np.isfinite(fit.reported), 1, np.nan)
    matrix = fit.require_covariance().of(np.eye(len(known))) * np.outer(known, known)
    return pd.DataFrame(matrix, fit.parameter_names(), fit.parameter_names())


def information_criteria(fit: Fit) -> tuple[float, float]:
    """AIC and BIC, which need a true likelihood at its maximum."""
    if fit.settings.penalty.shrinks or fit.has_sampling_weights:
        return np.nan, np.nan
    count, deviance = fit.free_parameters, -2 * fit.loglik
    return deviance + 2 * count, deviance + float(np.log(fit.counts.sum())) * count


def require_odds(fit: Fit) -> None:
    if not fit.has_odds_ratios:
        raise InputError(
            "Slopes are log odds ratios only under the logit link, with no scale terms. Use coefficients(), or effects."
        )


def odds_ratios(coefficients: pd.DataFrame) -> pd.DataFrame:
    with np.errstate(over="ignore"):
        ratios = np.exp(coefficients[["estimate", "ci_low", "ci_high"]])
    return ratios.rename(columns={"estimate": "odds_ratio"}).assign(p_value=coefficients["p_value"])
