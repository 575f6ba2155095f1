"""Residuals and pseudo-R-squared."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ordinate.arrays import blocks, numpy_backend
from ordinate.checks import one_of
from ordinate.links import LINKS

if TYPE_CHECKING:
    from ordinate.linear.model import FormulaModel


def residuals(model: FormulaModel, kind: str, random_state: Any) -> pd.Series:
    one_of("kind", kind, ("probability", "surrogate"))
    estimates, training = model._estimates, model._require_training()
    rows, ranks = training.rows, estimates.observed[training.rows.ranks]
    below, own, above = np.empty((3, len(rows)))
    for block in blocks(len(rows), len(estimates.scale) // 16):
        pmf = model.predict_distribution(training.frame.iloc[block]).pmf
        sides = np.arange(pmf.shape[1]) - ranks[block, None]
        below[block], above[block] = (pmf * (sides < 0)).sum(1), (pmf * (sides > 0)).sum(1)
        own[block] = numpy_backend.pick(pmf, ranks[block])
    values = below - above
    if kind == "surrogate":
        share, link = np.random.default_rng(random_state).random(len(rows)), LINKS[estimates.settings.link]
        below, above = below + share * own, above + (1 - share) * own
        with np.errstate(all="ignore"):
            values = np.where(below < above, link.quantile(below), link.upper_quantile(above))
    return pd.Series(values, training.frame.index, name=f"{kind}_residual")


def pseudo_r2(model: FormulaModel) -> pd.Series:
    estimates, layout = model._estimates, model._estimates.layout
    total = estimates.counts.sum()
    null = estimates.counts @ np.log(estimates.counts / total)
    cox_snell = -np.expm1(2 * (null - estimates.loglik) / total)
    values = {
        "mcfadden": 1 - estimates.loglik / null,
        "cox_snell": cox_snell,
        "nagelkerke": cox_snell / -np.expm1(2 * null / total),
    }
    has_one_latent_scale = (
        estimates.settings.family == "cumulative" and not layout.nominal and not layout.dispersion
    )
    if has_one_latent_scale and (noise := LINKS[estimates.settings.link].variance) and model._training:
        rows = model._training.rows
        score = estimates.score(rows.features) + (0 if rows.offset is None else rows.offset)
        variance = np.nan if estimates.separated.any() else np.cov(score, aweights=rows.weight, ddof=0)
        values["mckelvey_zavoina"] = variance / (variance + noise)
    return pd.Series(values, name="pseudo_r2", dtype=float)
