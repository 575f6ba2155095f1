"""Type II tests: each term is judged in the model that lacks the interactions which contain it."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from scipy.linalg import null_space

from ordinate.core import one_of
from ordinate.fitting import Fit
from ordinate.formula import BEND, term_name
from ordinate.inference.hypotheses import (
    chi_square_table,
    likelihood_ratio_p,
    require_likelihood,
    wald_statistic,
    wald_tests,
)

# An upper bound on a p-value is worth giving only where it settles the matter.
_DECISIVE = 0.001
NON_LINEAR = ", non-linear"


def term_tests(fit: Fit, method: str | None) -> pd.DataFrame:
    fit.require_covariance()
    can_refit = fit.errors.trusts_likelihood and fit.training and (not fit.random or len(fit.collapsed()))
    method = method or ("likelihood_ratio" if can_refit else "wald")
    groups, terms = _with_interactions(fit)
    is_wald = one_of("method", method, ("likelihood_ratio", "wald")) == "wald"
    return (_by_wald if is_wald else _by_refitting)(fit, groups, terms).assign(method=method)


def _with_interactions(fit: Fit) -> tuple[list, dict[str, tuple[int, list[int]]]]:
    """The groups of columns; and for each term, its place among them and those of the terms that contain it.

    The bends of a natural spline are a term too.
    """
    groups, terms = fit.column_groups(), {}
    bends: list[Any] = []
    for place, (term, role, columns) in enumerate(groups):
        is_dispersion = role == "dispersion"
        above = [
            i
            for i, (other, its_role, _) in enumerate(groups)
            if set(term) < set(other) and (its_role == "dispersion") == is_dispersion
        ]
        terms[name := "scale: " * is_dispersion + term_name(term)] = place, above
        if any(factor.is_natural_spline() for factor in term):
            is_bend = [f"[{BEND} " in getattr(fit.names, role)[column] for column in columns]
            terms[name + NON_LINEAR] = len(groups) + len(bends), above
            bends.append((term, role, columns[is_bend]))
    return groups + bends, terms


def _columns(groups: list, *places: int) -> dict[str, list[int]]:
    columns: dict[str, list[int]] = {"nominal": [], "features": [], "dispersion": []}
    for _, role, own in (groups[place] for place in places):
        columns[role].extend(own)
    return columns


def _by_refitting(fit: Fit, groups: list, terms: dict[str, tuple[int, list[int]]]) -> pd.DataFrame:
    require_likelihood(fit, "A likelihood-ratio test", "Use method='wald'.")
    training, tests = fit.require_training(), {}

    pairs = {name: (tuple(above), tuple(sorted([*above, place]))) for name, (place, above) in terms.items()}
    dropped = sorted({each for pair in pairs.values() for each in pair if each})
    without = dict(
        zip(dropped, training.logliks_without([_columns(groups, *each) for each in dropped]), strict=True)
    )
    without[()] = fit.loglik, fit.free_parameters
    for name, pair in pairs.items():
        (larger, more), (smaller, fewer) = (without[each] for each in pair)
        tests[name] = 2 * (larger - smaller), more - fewer
    table = chi_square_table(tests)
    places = [fit.layout.places(**_columns(groups, place)) for place, _ in terms.values()]
    rows = zip(places, table["statistic"], table["df"], strict=True)
    return table.assign(p_value=[likelihood_ratio_p(fit, *row) for row in rows])


def _by_wald(fit: Fit, groups: list, terms: dict[str, tuple[int, list[int]]]) -> pd.DataFrame:
    tests, degrees, collapsed, bounds = {}, [], fit.collapsed(), {}
    for name, (place, above) in terms.items():
        own, higher = (fit.layout.places(**_columns(groups, *part)) for part in ([place], above))
        if len(own) and own[0] in fit.coded_places and (not fit.reference or len(own) >= fit.clusters):
            is_finite = np.isfinite(fit.reported[own])
            # Clusters cannot test as many coefficients as they number.
            can_test = is_finite.any() and not fit.reference
            statistic = fit.test_covariance.band_statistic(fit.parameters, is_finite) if can_test else np.nan
            tests[name] = statistic, is_finite.sum()
            degrees.append(np.zeros(1))
            continue
        picks = _hypotheses(fit, own, higher)
        tests[name] = wald_statistic(
            picks @ fit.parameters, fit.test_covariance.of(_at_typical_spread(fit, picks))
        )
        if len(roots := collapsed[np.isin(collapsed[:, 0], own), 1]) and not above:
            # A term's likelihood ratio is at least that of any one of its slopes.
            bounds[name] = (roots**2).max()
            tests[name] = np.fmax(tests[name][0], bounds[name]), tests[name][1]
        degrees.append(fit.reference.degrees[own[~fit.redundant[own]]] if fit.reference else np.zeros(0))
    table = wald_tests(tests, degrees, fit.reference)
    if bounds and fit.training:
        table.update(_by_refitting(fit, groups, {name: terms[name] for name in bounds}))
    elif bounds:
        for name, bound in bounds.items():
            if table.loc[name, "df"] == 1:
                table.loc[name, ["statistic", "p_value"]] = bound, special.chdtrc(1, bound)
            elif not table.loc[name, "p_value"] < _DECISIVE:
                table.loc[name, ["statistic", "p_value"]] = np.nan
    return table


def _at_typical_spread(fit: Fit, picks: np.ndarray) -> np.ndarray:
    """The hypotheses' Jacobian with slopes in units of the average row's spread, which no reference category moves."""
    if fit.dispersion_means is None:
        return picks
    stop = fit.layout.slopes.stop
    return picks - np.outer(
        picks[:, :stop] @ fit.parameters[:stop], np.append(np.zeros(stop), fit.dispersion_means)
    )


def _estimable(fit: Fit, places: np.ndarray) -> np.ndarray:
    """Hypotheses (M, P) that these parameters are 0, less what redundant columns of other terms could take over."""
    is_own = np.isin(np.arange(len(fit.parameters)), places)
    kept = np.flatnonzero(is_own & ~fit.redundant)
    picks = (kept[:, None] == np.arange(len(is_own))).astype(float)
    if fit.aliased is None:
        return picks
    taken = fit.aliased[np.ix_(kept, ~fit.aliased[is_own & fit.redundant].any(0))]
    return null_space(taken.T, 1e-8).T @ picks if taken.any() else picks


def term_hypotheses(fit: Fit) -> dict[str, np.ndarray]:
    """For each term, the functions (M, P) of the parameters that Wald's test takes to be 0."""
    groups, terms = _with_interactions(fit)
    return {
        name: _hypotheses(fit, *(fit.layout.places(**_columns(groups, *part)) for part in ([place], above)))
        for name, (place, above) in terms.items()
    }


def _hypotheses(fit: Fit, own: np.ndarray, higher: np.ndarray) -> np.ndarray:
    information = fit.reference.information if fit.reference else fit.require_covariance()
    given, picks = _estimable(fit, higher), _estimable(fit, np.concatenate([higher, own]))
    if len(given):
        # What is uncorrelated with the interactions is what a fit without them would estimate.
        spread = information.of(_at_typical_spread(fit, np.vstack([given, picks])))
        units = np.sqrt(spread.diagonal())[:, None]
        cross = np.nan_to_num(spread / units / units.T)[: len(given), len(given) :]
        picks = np.linalg.svd(cross)[2][len(given) :] @ (picks / units[len(given) :])
    return picks
