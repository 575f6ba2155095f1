"""Predictions and marginal effects in terms of the raw variables, with delta-method errors."""

from collections.abc import Callable, Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ordinate.core import MAX_DENSE_PARAMETERS, blocks, one_of
from ordinate.data import as_frame
from ordinate.errors import InputError
from ordinate.fitting import Fit
from ordinate.formula import variables_of
from ordinate.inference.population import Population
from ordinate.inference.response import Linearised, exceedance
from ordinate.inference.tables import Errors, wald_table


class Measure:
    """What to report, as a linear function of P(Y > k) at the cuts between observed levels."""

    def __init__(self, fit: Fit, name: str) -> None:
        self.fit = fit
        self.name = one_of("quantity", name, ("probability", "exceedance", "expected_rank"))
        if len(fit.parameters) > MAX_DENSE_PARAMETERS:
            raise InputError(f"Effects take at most {MAX_DENSE_PARAMETERS:,} parameters. Bin the outcome.")
        labels, self.top = fit.scale.labels, 1
        self.column, self.labels = ("level", labels) if name == "probability" else ("above", labels[:-1])
        if name == "expected_rank":
            self.column, self.labels, self.top = "", labels[:1], len(labels) - 1

    def of(self, above: np.ndarray, axis: int, total: float) -> np.ndarray:
        """`total` is what all levels sum to: 1 for a probability, and 0 for a change in one."""
        above = np.moveaxis(above, axis, -1)
        ends = np.insert(above, [0, above.shape[-1]], [total, 0], axis=-1)
        at_least = ends[..., np.searchsorted(self.fit.observed, np.arange(len(self.fit.scale) + 1))]
        values = at_least[..., :-1] - at_least[..., 1:] if self.name == "probability" else at_least[..., 1:-1]
        if self.name == "expected_rank":
            values = values.sum(-1, keepdims=True)
        return np.moveaxis(values, -1, axis)

    def with_errors(self, result: Linearised, total: float) -> np.ndarray:
        """The values, and below them the fields of their `Errors`, (4, M).

        Errors are NaN under a penalty. What the data do not determine has neither value nor error.
        """
        values, covariance = self.of(result.value, -1, total).ravel(), self.fit.covariance
        if covariance is None:
            return np.vstack([values, np.full((3, len(values)), np.nan)])
        jacobian = self.of(result.jacobian, -2, 0).reshape(len(values), -1)
        found = np.vstack([values, *Errors.of_functions(self.fit, jacobian, is_level=bool(total))])
        if self.fit.aliased is not None:
            found[:3, covariance.is_unidentified(jacobian, self.fit.aliased)] = np.nan
        return found

    def bounded_table(self, found: np.ndarray, confidence: float) -> pd.DataFrame:
        """Intervals are built for the logit of the quantity, so that they stay within its range."""
        share, errors = (found[0] / self.top).clip(0, 1), Errors(*found[1:])
        with np.errstate(all="ignore"):
            margin = errors.margins(confidence) / self.top / share / (1 - share)
            margin = np.where(share % 1 == 0, 0 * errors.for_tests, margin)
        low, high = (self.top * special.expit(special.logit(share) + side * margin) for side in (-1, 1))
        columns = {"estimate": share * self.top, "std_error": errors.reported, "ci_low": low, "ci_high": high}
        return pd.DataFrame(columns)

    def labelled(self, cases: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
        """Each case repeated for each level, beside its results."""
        results = table.reset_index(drop=True)
        if self.column:
            codes = np.tile(np.arange(len(self.labels)), len(cases))
            results.insert(0, self.column, pd.Categorical.from_codes(codes, self.labels, ordered=True))
        repeated = cases.iloc[np.arange(len(cases)).repeat(len(self.labels))].reset_index(drop=True)
        repeated = repeated.rename(columns={name: f"{name}_value" for name in results})
        return pd.concat([repeated, results], axis=1)


def predictions(fit: Fit, data: Any, name: str, confidence: float) -> pd.DataFrame:
    quantity, frame = Measure(fit, name), as_frame(data)
    complete, is_complete = fit.complete_rows(frame)
    results = np.full((4, len(frame), len(quantity.labels)), np.nan)
    if len(complete):
        inputs = fit.require_predictor().matrices(complete)
        slices = blocks(len(complete), len(fit.scale) * len(fit.parameters) // 4)
        parts = [quantity.with_errors(exceedance(fit, inputs.rows(rows), None), 1) for rows in slices]
        results[:, is_complete] = np.hstack(parts).reshape(4, len(complete), -1)
        # Differences of P(Y > k) lose the digits of the far tails, so the estimates come from the distribution.
        dist = fit.distribution(fit.linear_predictor(inputs))
        if name == "expected_rank":
            exact = dist.expected_rank()[:, None]
        else:
            exact = dist.pmf if name == "probability" else dist.exceedance
        results[0, is_complete] = np.where(np.isnan(results[0, is_complete]), np.nan, exact)
    cases = frame[list(fit.require_predictor().kinds)].reset_index(drop=True)
    cases.insert(0, "row", frame.index.to_flat_index(), allow_duplicates=True)
    return quantity.labelled(cases, quantity.bounded_table(results.reshape(4, -1), confidence))


def average_predictions(population: Population, at: Any, name: str, confidence: float) -> pd.DataFrame:
    quantity = Measure(population.fit, name)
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
    found = np.hstack([quantity.with_errors(population.average(case), 1) for case in cases])
    table = quantity.bounded_table(found, confidence)
    return quantity.labelled(pd.DataFrame(cases, range(len(cases))), table)


def marginal_effects(population: Population, variables: Any, name: str, confidence: float) -> pd.DataFrame:
    quantity = Measure(population.fit, name)
    if not isinstance(variables, Mapping):
        named = [variables] if isinstance(variables, str) else [] if variables is None else list(variables)
        constant = {name for name, values in population.predictor.categories.items() if len(values) < 2}
        variables = dict.fromkeys(
            named or [name for name in population.predictor.kinds if name not in constant]
        )
    population.require_variables(variables)
    cases, effects = [], []
    for variable, values in variables.items():
        for contrast, effect in population.effects(variable, values):
            cases.append((variable, contrast))
            effects.append(quantity.with_errors(effect, 0))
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
