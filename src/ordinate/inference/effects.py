"""Predictions and marginal effects in terms of the raw variables, with delta-method errors."""

from collections.abc import Callable, Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ordinate.data import as_frame
from ordinate.errors import InputError
from ordinate.fitting import Fit
from ordinate.formula import variables_of
from ordinate.inference.few_values import by_few_values
from ordinate.inference.measures import (
    Exceedance,
    ExpectedRank,
    Mean,
    Measure,
    Probability,
    in_units,
    interval_table,
    with_errors,
)
from ordinate.inference.population import Population
from ordinate.inference.quantiles import Quantile
from ordinate.inference.tables import Errors, wald_table

_MOST_DEFAULT_CONTRASTS = 200


def measure_of(fit: Fit, quantity: Any) -> Measure:
    match quantity:
        case "probability":
            return Probability(fit)
        case "exceedance":
            return Exceedance(fit)
        case "expected_rank":
            return ExpectedRank(fit)
        case "mean" if fit.ranges and any(fit.ranges.is_open):
            raise InputError(
                "Some rows lie past a limit by an unknown amount, so the outcome has no mean. Ask for 'median', or close "
                "those ranges, as by a low of 0 for a concentration."
            )
        case "mean":
            return Mean(fit, in_units(fit))
        case "median":
            return Quantile(fit, 0.5, "")
        case {"quantile": shares} if len(quantity) == 1:
            return Quantile(fit, shares, "quantile")
        case {"exceedance": values} if len(quantity) == 1:
            return Exceedance(fit, values)
    raise InputError(
        "The quantity must be 'probability', 'exceedance', 'expected_rank', 'mean', 'median', or a dict such as "
        f"{{'quantile': [0.1, 0.9]}} or {{'exceedance': 60}}; got {quantity!r}."
    )


def predictions(fit: Fit, data: Any, name: Any, confidence: float) -> pd.DataFrame:
    quantity, frame = measure_of(fit, name), as_frame(data)
    complete, is_complete = fit.complete_rows(frame)
    results = np.full((len(frame), len(quantity.labels), 4), np.nan)
    if len(complete):
        inputs, places = fit.require_predictor().matrices(complete), np.flatnonzero(is_complete)
        for rows, part, own in by_few_values(fit, inputs):
            table = (quantity if part is fit else measure_of(part, name)).of_rows(own, confidence)
            results[places[rows]] = table.to_numpy().reshape(len(rows), -1, 4)
    cases = frame[list(fit.require_predictor().kinds)].reset_index(drop=True)
    cases.insert(0, "row", frame.index.to_flat_index(), allow_duplicates=True)
    return quantity.labelled(cases, interval_table(*results.reshape(-1, 4).T))


def average_predictions(population: Population, at: Any, name: Any, confidence: float) -> pd.DataFrame:
    quantity = measure_of(population.fit, name)
    if at is None:
        at = {}
    elif isinstance(at, pd.DataFrame):
        at = {variable: values.unique() for variable, values in at.items()}
    elif not isinstance(at, Mapping):
        raise InputError(
            f"at must give values by variable, like {{'age': [30, 60]}}; got a {type(at).__name__}."
        )
    at = {variable: [values] if np.ndim(values) == 0 else list(values) for variable, values in at.items()}
    population.require_variables(at)
    cases = [dict(zip(at, values, strict=True)) for values in product(*at.values())]
    tables = []
    for case in cases:
        with population.changed(case) as inputs:
            tables.append(quantity.of_average(inputs, population.weight, confidence))
    return quantity.labelled(pd.DataFrame(cases, range(len(cases))), pd.concat(tables))


def compared(population: Population, measure: Measure, variables: Any) -> dict[str, Any]:
    """Each variable with the values that its effect compares, or None for a slope."""
    if not isinstance(variables, Mapping):
        named = [variables] if isinstance(variables, str) else [] if variables is None else list(variables)
        constant = {name for name, values in population.predictor.categories.items() if len(values) < 2}
        # Each contrast is a pass over the rows.
        if len(population.fit.coded_places) >= _MOST_DEFAULT_CONTRASTS:
            design = population.predictor.location
            constant |= set(variables_of([design.terms[design.coded_term() or 0]]))
        variables = dict.fromkeys(
            named or [name for name in population.predictor.kinds if name not in constant]
        )
    population.require_variables(variables)
    return {
        name: population.compared_values(measure, name) if own is None else own
        for name, own in variables.items()
    }


def marginal_effects(population: Population, variables: Any, name: Any, confidence: float) -> pd.DataFrame:
    quantity = measure_of(population.fit, name)
    variables = compared(population, quantity, variables)
    cases, effects = [], []
    for variable, values in variables.items():
        for contrast, effect in population.effects(quantity, variable, values):
            cases.append((variable, contrast))
            effects.append(with_errors(population.fit, effect))
    if not cases:
        raise InputError("The model has no variables, so it has no effects.")
    found = np.hstack(effects)
    # Under separation an effect has a limit, but the delta method's error for it means nothing.
    is_separated = [moves_a_separated_column(population, *case) for case in cases]
    found[1:3, np.repeat(is_separated, len(quantity.labels)) | (found[1] == 0)] = np.nan
    found[3] = np.minimum(found[3], population.fit.small_sample_degrees)
    table = wald_table(found[0], Errors(*found[1:]), None, confidence)
    return quantity.labelled(pd.DataFrame(cases, columns=["variable", "contrast"]), table)


def moves_a_separated_column(population: Population, variable: str, contrast: str) -> bool:
    fit = population.fit
    separated = [
        fit.names.features[column]
        for term, role, columns in fit.column_groups()
        if role == "features" and variable in variables_of([term])
        for column in columns[fit.separated[fit.layout.slopes][columns]]
    ]
    if variable not in population.predictor.categories:
        return bool(separated)
    return any(f"[T.{side}]" in name for name in separated for side in contrast.split(" - "))


def by_groups(
    population: Population, by: Any, table_of: Callable[[Population], pd.DataFrame]
) -> pd.DataFrame:
    """Each group's table, after columns that name the group."""
    return with_cases([(case, table_of(group)) for case, group in population.groups(by)])


def with_cases(parts: list[tuple[dict[str, Any], pd.DataFrame]]) -> pd.DataFrame:
    tables = []
    for case, table in parts:
        names = pd.DataFrame(case, table.index).rename(columns={name: f"{name}_value" for name in table})
        tables.append(pd.concat([names, table], axis=1) if case else table)
    return tables[0] if len(tables) == 1 else pd.concat(tables, ignore_index=True)
