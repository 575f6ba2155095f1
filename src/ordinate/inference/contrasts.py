"""Comparisons among the values of one variable, averaged over the rows."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ordinate.core import one_of
from ordinate.errors import InputError, listing
from ordinate.fitting import Fit
from ordinate.inference import multiplicity
from ordinate.inference.coefficients import require_odds
from ordinate.inference.effects import measure_of, moves_a_separated_column
from ordinate.inference.hypotheses import likelihood_ratio_of, likelihood_ratio_p
from ordinate.inference.measures import with_errors
from ordinate.inference.population import Population
from ordinate.inference.response import Linearised
from ordinate.inference.tables import Errors

_MOST_VALUES = 50
LATENT_SCALES = ("latent", "odds")


@dataclass(frozen=True)
class Differences:
    """M pairs of values, each compared at L levels or cuts. Arrays are (M, L)."""

    cases: pd.DataFrame
    """One row for each cell."""
    estimate: np.ndarray
    errors: Errors
    likelihood_z: np.ndarray
    """Where Wald's statistic collapses; NaN elsewhere."""
    tails: list[multiplicity.Tail]
    is_ratio: bool

    def table(self, adjust: str, confidence: float) -> pd.DataFrame:
        one_of("adjust", adjust, ("tukey", "holm", "bonferroni", "none"))
        estimate, (reported, error, degrees), is_wald = (
            self.estimate,
            self.errors,
            np.isnan(self.likelihood_z),
        )
        with np.errstate(all="ignore"):
            z, degrees = (
                np.where(is_wald, estimate / error, self.likelihood_z),
                np.where(is_wald, degrees, np.inf),
            )
            families = zip(z.T, degrees.T, self.tails, strict=True)
            found = [multiplicity.adjusted(own, its, adjust, tail, confidence) for own, its, tail in families]
            p_value, multiple = np.transpose(found, (1, 2, 0))
            low, high = (np.where(is_wald, estimate + side * multiple * error, np.nan) for side in (-1, 1))
            if self.is_ratio:
                estimate, low, high, reported = *np.exp([estimate, low, high]), np.exp(estimate) * reported
        columns = {
            "estimate": estimate,
            "std_error": reported,
            "z": z,
            "p_value": p_value,
            "ci_low": low,
            "ci_high": high,
        }
        columns |= {"df": degrees} if np.isfinite(degrees).any() else {}
        return self.cases.assign(**{name: values.ravel() for name, values in columns.items()})


def differences(population: Population, variable: Any, control: Any, scale: Any) -> Differences:
    fit = population.fit
    measure = None if scale in LATENT_SCALES else measure_of(fit, scale)
    if scale == "odds":
        require_odds(fit)
    name, values = _values(population, variable, control)
    if control is None:
        pairs = [(later, earlier) for earlier, later in combinations(range(len(values)), 2)]
    else:
        pairs = [(place, values.index(control)) for place, value in enumerate(values) if value != control]
    names = [f"{values[one]} {'/' if scale == 'odds' else '-'} {values[other]}" for one, other in pairs]
    averages = [
        population.average(measure, {name: value}) if measure else _score(population, {name: value})
        for value in values
    ]
    gaps = [averages[one] - averages[other] for one, other in pairs]
    cases = pd.DataFrame({"contrast": names})
    if measure is None:
        by_cut = slice(None if any((gap.jacobian != gap.jacobian[0]).any() for gap in gaps) else 1)
        jacobian, estimate = (
            np.array([gap.jacobian[by_cut] for gap in gaps]),
            np.array([gap.value[by_cut] for gap in gaps]),
        )
        if (cuts := estimate.shape[1]) > 1:
            cases = (
                cases.loc[cases.index.repeat(cuts)]
                .assign(cut=fit.cut_names() * len(pairs))
                .reset_index(drop=True)
            )
        found = _with_limits(fit, estimate.ravel(), flat := jacobian.reshape(estimate.size, -1))
        likelihood_z = np.sign(estimate.ravel()) * _likelihood_z(fit, flat)
    else:
        cases = measure.labelled(cases, pd.DataFrame(index=range(len(pairs) * len(measure.labels))))
        jacobian, found = (
            np.array([gap.jacobian for gap in gaps]),
            np.hstack([with_errors(fit, gap) for gap in gaps]),
        )
        is_separated = [
            moves_a_separated_column(population, name, f"{values[one]} - {values[other]}")
            for one, other in pairs
        ]
        found[1:3, np.repeat(is_separated, len(measure.labels)) | (found[1] == 0)] = np.nan
        found[3], likelihood_z = np.minimum(found[3], fit.small_sample_degrees), found[0] * np.nan
    tails = [
        multiplicity.against_one(fit.test_covariance.of(each))
        if control is not None and fit.covariance
        else multiplicity.all_pairs(len(values))
        for each in jacobian.swapaxes(0, 1)
    ]
    found = found.reshape(4, len(pairs), -1)
    return Differences(
        cases, found[0], Errors(*found[1:]), likelihood_z.reshape(len(pairs), -1), tails, scale == "odds"
    )


def _values(population: Population, variable: Any, control: Any) -> tuple[str, list[Any]]:
    chosen = variable if isinstance(variable, dict) else {variable: None} if isinstance(variable, str) else {}
    if len(chosen) != 1:
        raise InputError(
            "Contrasts are for one variable: give its name, or its values, as in {'dose': [0, 10, 20]}."
        )
    population.require_variables(chosen)
    ((name, values),) = chosen.items()
    if (values := population.natural_values(name) if values is None else values) is None:
        raise InputError(
            f"{name!r} is a number. Give the values to compare, as in {{{name!r}: [0, 10, 20]}}."
        )
    if not 2 <= len(values) <= _MOST_VALUES:
        raise InputError(
            f"Contrasts take from 2 to {_MOST_VALUES} values; {name!r} has {len(values):,}. Choose some, in a dict."
        )
    if control is not None and control not in list(values):
        raise InputError(f"The control {control!r} is not among the values of {name!r}: {listing(values)}.")
    return name, list(values)


def _score(population: Population, changes: dict[str, Any]) -> Linearised:
    """The mean latent score, at each cut if some slopes differ between them."""
    fit, weight = population.fit, population.weight
    layout = fit.layout
    jacobian = np.zeros((layout.cuts if layout.nominal else 1, len(layout)))
    with population.changed(changes) as inputs:
        jacobian[:, layout.slopes] = weight @ inputs.features
        if inputs.nominal is not None:
            jacobian[:, layout.cuts : layout.slopes.start] = np.kron(
                weight @ inputs.nominal, np.eye(layout.cuts)
            )
        offset = 0 if inputs.offset is None else weight @ inputs.offset
    return Linearised(jacobian @ fit.parameters + offset, jacobian)


def _with_limits(fit: Fit, values: np.ndarray, jacobian: np.ndarray) -> np.ndarray:
    """As `with_errors`, but what separation moves is infinite or has no value."""
    found = with_errors(fit, Linearised(values, jacobian))
    if fit.covariance is not None:
        is_moved = fit.covariance.is_unidentified(jacobian)
        found[0, is_moved] = np.where(abs(found[0]) > 5, np.copysign(np.inf, values), np.nan)[is_moved]
    return found


def _likelihood_z(fit: Fit, jacobian: np.ndarray) -> np.ndarray:
    """The size of the normal deviate with the likelihood ratio's p, for contrasts of slopes near separation."""
    found, collapsed = np.full(len(jacobian), np.nan), fit.collapsed()
    for place in np.flatnonzero(jacobian[:, collapsed[:, 0].astype(int)].any(1)):
        statistic = likelihood_ratio_of(fit, jacobian[[place]], np.zeros(1), collapsed)
        p_value = (
            likelihood_ratio_p(fit, np.flatnonzero(jacobian[place]), statistic, 1) if fit.training else 0
        )
        found[place] = np.minimum(-special.ndtri(p_value / 2), np.sqrt(statistic))
    return found
