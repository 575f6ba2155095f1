"""The Mann-Whitney probability: that a treated person does better than a control, with ties counting half."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ordinate.errors import InputError, listing
from ordinate.inference.effects import moves_a_separated_column
from ordinate.inference.measures import Mean
from ordinate.inference.population import Population
from ordinate.inference.stand_ins import Grid, average_curve
from ordinate.inference.tables import Errors, critical_value


def win_probability(population: Population, arm: str, control: Any, confidence: float) -> pd.DataFrame:
    population.require_variables([arm])
    values = list(population.natural_values(arm) or ())
    if len(values) < 2 or (control is not None and control not in values):
        raise InputError(
            f"{arm!r} must be a category or a 0/1 variable, and the control one of its values ({listing(values)})."
        )
    control, rows = values[0] if control is None else control, {}
    for value in (value for value in values if value != control):
        name = f"{value} vs {control}"
        rows[name, "plain"] = _plain(
            population, *((population.frame[arm] == each).to_numpy(bool) for each in (value, control))
        )
        chance, error, for_tests, degrees = _adjusted(population, {arm: value}, {arm: control})
        is_known = np.nan if moves_a_separated_column(population, arm, f"{value} - {control}") else 1
        rows[name, "adjusted"] = chance, error * is_known, for_tests * is_known, degrees
    chance, error, for_tests, degrees = np.transpose(list(rows.values()))
    with np.errstate(all="ignore"):
        logit, on_logit = (
            special.logit(chance),
            np.where(for_tests > 0, for_tests, np.nan) / chance / (1 - chance),
        )
        ends = [logit + side * critical_value(confidence, degrees) * on_logit for side in (-1, 1)]
        columns = [
            chance,
            error,
            *special.expit(ends),
            *np.exp([logit, *ends]),
            2 * special.stdtr(degrees, -abs(logit / on_logit)),
        ]
    names = ["probability", "std_error", "ci_low", "ci_high", "win_odds", "odds_low", "odds_high", "p_value"]
    return pd.DataFrame(
        np.transpose(columns), pd.MultiIndex.from_tuples(rows, names=["contrast", "kind"]), names
    )


def _chance(treated: np.ndarray, control: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """From two arms' shares of each level. With it come the chances of a win for a treated, and for a control, at each level."""
    beats, is_beaten = control.cumsum() - control / 2, 1 - treated.cumsum() + treated / 2
    return treated @ beats, beats, is_beaten


def _adjusted(population: Population, treated: dict, control: dict) -> tuple[float, ...]:
    """Between the model's distributions for all the rows, in one arm and in the other."""
    fit, shares = population.fit, []
    for arm in (treated, control):
        with population.changed(arm) as inputs:
            shares.append(
                -np.diff(average_curve(fit, Grid.of(fit), inputs, population.weight), prepend=1, append=0)
            )
    chance, *by_level = _chance(*shares)
    if fit.covariance is None:
        return chance, np.nan, np.nan, np.inf
    pairs = zip(by_level, (treated, control), strict=True)
    jacobian = sum(population.average(Mean(fit, own), arm).jacobian for own, arm in pairs)
    error, for_tests, degrees = (each.item() for each in Errors.of_functions(fit, np.atleast_2d(jacobian)))
    return chance, error, for_tests, min(degrees, fit.small_sample_degrees)


def _plain(population: Population, is_treated: np.ndarray, is_control: np.ndarray) -> tuple[float, ...]:
    """From the outcomes alone. The error is Brunner and Munzel's, summed over any clusters or groups."""
    fit, training = population.fit, population.fit.require_training()
    if fit.has_ranges:
        return np.nan, np.nan, np.nan, np.inf
    rows, weight = training.rows, training.rows.weight_or_ones()
    sizes = [weight[arm].sum() for arm in (is_treated, is_control)]
    shares = [
        np.bincount(rows.ranks, weight * arm, rows.size) / size
        for arm, size in zip((is_treated, is_control), sizes, strict=True)
    ]
    chance, beats, is_beaten = _chance(*shares)
    influence = (
        is_treated * (beats[rows.ranks] - chance) / sizes[0]
        + is_control * (is_beaten[rows.ranks] - chance) / sizes[1]
    )
    units = training.mixed.groupings[training.mixed.order[-1]].codes if training.mixed else rows.cluster
    if units is None and not fit.has_sampling_weights:
        counts = np.array(sizes)
        parts = np.array([weight @ (influence * arm) ** 2 for arm in (is_treated, is_control)])
    else:
        units = np.arange(len(rows)) if units is None else units
        counts = np.array([len(np.unique(units[arm])) for arm in (is_treated, is_control)], float)
        parts = np.array(
            [(np.bincount(units, weight * influence * arm) ** 2).sum() for arm in (is_treated, is_control)]
        )
    with np.errstate(all="ignore"):
        inflated = parts * counts / (counts - 1)
        degrees = inflated.sum() ** 2 / (inflated**2 / (counts - 1)).sum()
        variance = for_tests = inflated.sum()
        if units is not None:
            totals = fit.errors.combined(np.bincount(units, weight * influence)[:, None])
            for_tests = (totals**2).sum() * variance / parts.sum()
            variance = (totals**2).sum() if np.isfinite(most := fit.errors.most_degrees) else for_tests
            degrees = np.fmin(degrees * min(most / units.max(), 1), min(most, units.max()))
    return chance, np.sqrt(variance), np.sqrt(for_tests), degrees
