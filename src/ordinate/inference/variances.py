"""A mixed model's variances and group effects as tables."""

from itertools import combinations

import numpy as np
import pandas as pd

from ordinate.errors import InputError
from ordinate.fitting import Fit, GroupEffects, RandomEffects
from ordinate.formula import INTERCEPT
from ordinate.inference.tables import Errors

_SINGULAR = 5e-4


def variance_components(fit: Fit, random: RandomEffects) -> pd.DataFrame:
    rows = []
    for groups in random.groups:
        for name, place in zip(groups.names, groups.places, strict=True):
            deviation, gradient = np.linalg.norm(random.root[place]), np.zeros_like(random.root)
            gradient[place] = random.root[place] / (deviation or 1)
            variance = fit.require_covariance().variances(np.append(0 * fit.parameters, gradient)[None])[0]
            error = np.sqrt(variance) if deviation else np.nan
            rows.append((groups.name, name, len(groups.effects), deviation**2, deviation, error))
    return pd.DataFrame(rows, columns=["factor", "term", "groups", "variance", "std_dev", "std_error"])


def random_covariance(random: RandomEffects, grouping: str | None) -> pd.DataFrame:
    groups = random.named(grouping)
    return pd.DataFrame(random.root[groups.places] @ random.root[groups.places].T, groups.names, groups.names)


def correlation_notes(random: RandomEffects, groups: GroupEffects) -> list[str]:
    root = random.root[groups.places]
    live = np.flatnonzero(deviations := np.linalg.norm(root, axis=1))
    correlations = (unit := root[live] / deviations[live, None]) @ unit.T
    notes = [
        f"Within {groups.name}, {groups.names[live[i]]} and {groups.names[live[j]]} correlate at {correlations[i, j]:.3f}."
        for i, j in combinations(range(len(live)), 2)
        if groups.free[live[j], live[i]]
    ]
    if len(live) > 1 and np.linalg.eigvalsh(correlations)[0] < _SINGULAR:
        is_pair = (abs(np.triu(correlations, 1)) > 1 - _SINGULAR).any()
        cause = (
            "A correlation of ±1 is on the boundary"
            if is_pair
            else "One of these terms is a mixture of the others"
        )
        notes.append(
            f"{cause}, so the fit is singular: the data cannot tell the random terms of {groups.name} apart. The "
            "coefficients stand, but do not report these correlations. Consider dropping a term, or writing || for |."
        )
    return notes


def intraclass_correlation(fit: Fit, random: RandomEffects) -> pd.Series:
    link, table = fit.settings.family.link, variance_components(fit, random)
    if link.variance is None:
        raise InputError(
            f"The {link.name} link's noise has no variance, so there is no intraclass correlation."
        )
    variances = table[table["term"] == INTERCEPT].set_index("factor")["variance"]
    return (variances / (variances.sum() + link.variance)).rename("intraclass_correlation")


def group_effects(fit: Fit, random: RandomEffects, confidence: float) -> pd.DataFrame:
    degrees, tables = fit.reference.degrees[:1] if fit.reference else np.full(1, np.inf), []
    for groups in random.groups:
        labels = groups.labels[0]
        if len(groups.labels) > 1:
            labels = [":".join(map(str, key)) for key in zip(*groups.labels, strict=True)]
        for place, name in enumerate(groups.names):
            estimate, error, whole = (
                each[:, place] for each in (groups.effects, groups.errors, groups.whole_errors)
            )
            # A variance estimated at 0 does not show that every effect is 0.
            margin = Errors.of(fit, error, np.where(whole > 0, whole, np.nan), degrees).margins(confidence)
            keys = {"factor": groups.name, "group": labels, "term": name}
            values = {
                "estimate": estimate,
                "std_error": error,
                "ci_low": estimate - margin,
                "ci_high": estimate + margin,
            }
            tables.append(pd.DataFrame(keys | values))
    return pd.concat(tables, ignore_index=True)
