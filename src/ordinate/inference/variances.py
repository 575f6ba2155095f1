"""A mixed model's variances and group effects as tables."""

import numpy as np
import pandas as pd

from ordinate.errors import InputError
from ordinate.fitting import Fit, RandomEffects
from ordinate.formula import INTERCEPT
from ordinate.inference.tables import critical_value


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


def intraclass_correlation(fit: Fit, random: RandomEffects) -> pd.Series:
    link, table = fit.settings.family.link, variance_components(fit, random)
    if link.variance is None:
        raise InputError(
            f"The {link.name} link's noise has no variance, so there is no intraclass correlation."
        )
    variances = table[table["term"] == INTERCEPT].set_index("factor")["variance"]
    return (variances / (variances.sum() + link.variance)).rename("intraclass_correlation")


def group_effects(random: RandomEffects, confidence: float) -> pd.DataFrame:
    tables = []
    for groups in random.groups:
        labels = groups.labels[0]
        if len(groups.labels) > 1:
            labels = [":".join(map(str, key)) for key in zip(*groups.labels, strict=True)]
        for name, estimate, error in zip(groups.names, groups.effects.T, groups.errors.T, strict=True):
            keys = {"factor": groups.name, "group": labels, "term": name}
            tables.append(pd.DataFrame(keys | {"estimate": estimate, "std_error": error}))
    table = pd.concat(tables, ignore_index=True)
    margin = critical_value(confidence) * table["std_error"]
    return table.assign(ci_low=table["estimate"] - margin, ci_high=table["estimate"] + margin)
