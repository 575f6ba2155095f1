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
    rows, frame = training.rows, training.frame
    if len(rows) > fit.rows:
        raise InputError(
            "A row of probabilities has no one level, so a fit to soft targets has no residuals."
        )
    tops = rows.ranks if rows.top is None else rows.top
    below, own, above = (_around if fit.has_one_latent_variable and not fit.random else _summed)(
        fit, rows.ranks, tops
    )
    values = below - above
    if kind == "surrogate":
        share, link = np.random.default_rng(random_state).random(len(rows)), fit.settings.family.link
        below, above = below + share * own, above + (1 - share) * own
        with np.errstate(all="ignore"):
            values = np.where(below < above, link.quantile(below), link.upper_quantile(above))
    index = rows.index if frame is None else frame.index if rows.index is None else frame.index[rows.index]
    return pd.Series(values, index, name=f"{kind}_residual")


def _around(fit: Fit, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    """The chances (3, N) of less than each row's levels, of those, and of more. Its own two thresholds give them."""
    training, link = fit.require_training(), fit.settings.family.link
    score = np.concatenate(
        [fit.linear_predictor(training.matrices(block)).score for block in blocks(len(lows), 16)]
    )
    low, high = np.r_[-np.inf, fit.parameters[: fit.layout.cuts], np.inf][[lows, highs + 1]] - score
    with np.errstate(all="ignore"):
        return np.exp([link.log_cdf(low), link.log_interval(low, high), link.log_sf(high)])


def _summed(fit: Fit, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    """As `_around`, for any model."""
    training, found, ranks = fit.require_training(), np.empty((3, len(lows))), np.arange(len(fit.scale))
    for block in blocks(len(lows), len(ranks) // 16):
        groups = training.frame.iloc[block] if fit.random else None
        pmf = fit.distribution(fit.linear_predictor(training.matrices(block), groups)).pmf
        is_below, is_above = ranks < fit.observed[lows[block], None], ranks > fit.observed[highs[block], None]
        found[:, block] = [
            np.einsum("nk,nk->n", pmf, part) for part in (is_below, ~(is_below | is_above), is_above)
        ]
    return found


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
