"""Residuals and pseudo-R-squared."""

from typing import Any

import numpy as np
import pandas as pd

from ordinate.core import blocks, one_of
from ordinate.errors import InputError
from ordinate.fitting import Fit


def residuals(fit: Fit, kind: str, random_state: Any) -> pd.Series:
    one_of("kind", kind, ("probability", "surrogate"))
    training = fit.require_training()
    rows, frame, ranks = training.rows, training.frame, fit.observed[training.rows.ranks]
    if len(rows) > fit.rows:
        raise InputError(
            "A row of probabilities has no one level, so a fit to soft targets has no residuals."
        )
    tops = ranks if rows.top is None else fit.observed[rows.top]
    below, own, above = np.empty((3, len(rows)))
    for block in blocks(len(rows), len(fit.scale) // 16):
        groups = frame.iloc[block] if fit.random else None
        pmf = fit.distribution(fit.linear_predictor(training.matrices(block), groups)).pmf
        is_below, is_above = (
            np.arange(pmf.shape[1]) < ranks[block, None],
            np.arange(pmf.shape[1]) > tops[block, None],
        )
        below[block], own[block], above[block] = (
            np.einsum("nk,nk->n", pmf, part) for part in (is_below, ~(is_below | is_above), is_above)
        )
    values = below - above
    if kind == "surrogate":
        share, link = np.random.default_rng(random_state).random(len(rows)), fit.settings.family.link
        below, above = below + share * own, above + (1 - share) * own
        with np.errstate(all="ignore"):
            values = np.where(below < above, link.quantile(below), link.upper_quantile(above))
    index = rows.index if frame is None else frame.index if rows.index is None else frame.index[rows.index]
    return pd.Series(values, index, name=f"{kind}_residual")


def pseudo_r2(fit: Fit) -> pd.Series:
    fit.require_no_random_effects()
    total = fit.counts.sum()
    null = fit.counts @ np.log(fit.counts / total)
    offsets = fit.takes_offset or (fit.predictor and "offset" in fit.predictor.roles())
    if offsets or (fit.ranges and fit.ranges.rows):
        # An offset is given, and not explained, so the model to beat has it too. Ranges have no counts by level.
        columns = dict(zip(("nominal", "features", "dispersion"), map(range, fit.names.widths), strict=True))
        null = fit.require_training().loglik_without({role: list(gone) for role, gone in columns.items()})[0]
    cox_snell = -np.expm1(2 * (null - fit.loglik) / total)
    values = {
        "mcfadden": 1 - fit.loglik / null,
        "cox_snell": cox_snell,
        "nagelkerke": cox_snell / -np.expm1(2 * null / total),
    }
    if fit.has_one_latent_variable and (noise := fit.settings.family.link.variance) and fit.training:
        rows = fit.require_training().rows
        score = fit.linear_predictor(fit.training.matrices(slice(None))).score
        variance = np.nan if fit.separated.any() else np.cov(score, aweights=rows.weight, ddof=0)
        values["mckelvey_zavoina"] = variance / (variance + noise)
    return pd.Series(values, name="pseudo_r2", dtype=float)
