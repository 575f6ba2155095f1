"""Harrell's bootstrap: how much better a model does on the rows that it was fitted to than on others."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ordinate._utils.progress import progress
from ordinate._utils.threads import single_threaded_blas
from ordinate.core import blocks
from ordinate.core.arrays import numpy_backend
from ordinate.errors import InputError, warn
from ordinate.fitting import Fit
from ordinate.solver import Rows, Solution, estimates_of, solve
from ordinate.solver.bias_reduction import reduce_bias
from ordinate.solver.columns import Origins
from ordinate.solver.estimates import to_raw_origins
from ordinate.solver.likelihood import Likelihood
from ordinate.solver.resampling import reweighted, subsample
from ordinate.solver.standard_errors import BiasReduced
from ordinate.solver.survey_errors import Replicated
from ordinate.solver.together import Together

_MOST_CELLS = 2**26
# A bias-reduced fit's slope on its own rows is far above 1 only if they are separated.
_STEEPEST = 1.5


def validate(fit: Fit, repeats: int, random_state: Any) -> pd.DataFrame:
    fit.require_no_random_effects()
    fit.require_no_ranges("validate")
    training, rng = fit.require_training(), np.random.default_rng(random_state)
    rows = training.rows[:] if fit.settings.penalty.shrinks else training.rows.dense()
    if repeats < 2 or isinstance(fit.errors, Replicated):
        raise InputError(
            "validate takes two or more repeats, and a fit with clusters in place of replicate weights."
        )
    if len(rows) * rows.size > _MOST_CELLS:
        raise InputError(
            f"validate takes at most {_MOST_CELLS:,} rows times levels. Bin the outcome, or fit a sample."
        )
    judge, found, separated = _Judge(fit, rows), list[np.ndarray](), 0
    with progress("validate", repeats, True, "fit") as bar, single_threaded_blas():
        for batch in blocks(repeats, 2 * len(rows) * rows.size):
            counts = np.array([_resample(fit, rows, rng) for _ in range(repeats)[batch]])
            scores, count = judge.of_resamples(counts)
            found, separated = found + list(scores), separated + count
            bar.update(len(counts))
    if len(found) < 0.9 * repeats:
        warn(
            f"Only {len(found)} of the {repeats} refits converged, so the optimism may be understated. Simplify the model."
        )
    apparent = judge.scores(fit.parameters[None], rows.weight_or_ones()[None], np.full(1, np.nan))[0, 1]
    in_sample, outside = np.mean(found, 0) if found else np.full((2, 3), np.nan)
    if (
        not np.isfinite(outside[2] + in_sample[2])
        or separated > len(found) / 10
        or (isinstance(fit.errors, BiasReduced) and in_sample[2] > _STEEPEST)
    ):
        if not (fit.layout.nominal or fit.layout.dispersion):
            warn(
                "Many resamples are separated, or nearly, so the calibration slope has no corrected value. Merge rare levels or categories."
            )
        in_sample[2] = outside[2] = np.nan
    columns = {"apparent": apparent, "training": in_sample, "test": outside, "optimism": in_sample - outside}
    index = pd.Index(["concordance", "ranked_probability_score", "calibration_slope"], name="measure")
    return pd.DataFrame(columns | {"corrected": apparent - (in_sample - outside)}, index)


def _resample(fit: Fit, rows: Rows, rng: np.random.Generator) -> np.ndarray:
    """How many times each row's weight is drawn."""
    if rows.cluster is None and rows.weight is not None and not fit.has_sampling_weights:
        return rng.multinomial(round(rows.weight.sum()), rows.weight / rows.weight.sum()) / rows.weight
    units = np.arange(len(rows)) if rows.cluster is None else rows.cluster
    count = units.max() + 1
    return np.bincount(rng.integers(count, size=count), minlength=count)[units] * 1.0


def _refit(fit: Fit, rows: Rows, counts: np.ndarray) -> Solution:
    training = fit.require_training()
    if fit.settings.penalty.shrinks:
        return training.refit(subsample(rows, counts))
    solution = reweighted(training.solution, rows, counts)
    return reduce_bias(solution) if isinstance(fit.errors, BiasReduced) else solution


class _Judge:
    """Scores parameters on a resample, and on all the rows."""

    def __init__(self, fit: Fit, rows: Rows) -> None:
        self._fit, self._rows, self._solution = fit, rows, fit.require_training().solution
        self._raw = Likelihood(fit.settings.family, fit.layout, Origins(*map(np.zeros, fit.names.widths)))
        self._is_above = rows.ranks > np.arange(fit.layout.cuts)[:, None, None]
        self._is_shrunk = fit.settings.penalty.shrinks or isinstance(fit.errors, BiasReduced)
        self._has_one_score, self._together = (
            not (fit.layout.nominal or fit.layout.dispersion),
            Together(self._solution, rows),
        )

    def of_resamples(self, counts: np.ndarray) -> tuple[np.ndarray, int]:
        """The scores of the refits (B, N) that converge, and how many of those are separated."""
        fit, solution, separated = self._fit, self._solution, 0
        parameters, slopes = np.full((len(counts), len(fit.parameters)), np.nan), np.full(len(counts), np.nan)
        if not self._is_shrunk and self._together.can_reweight:
            own = self._together.reweighted(counts)[0]
            for place in (solved := np.flatnonzero(~np.isnan(own).any(1))):
                refit = replace(solution, parameters=own[place])
                parameters[place] = to_raw_origins(refit, refit.expanded[:, None], derivative=False)[:, 0]
            if self._has_one_score and len(solved) and fit.layout.features:
                slopes[solved] = self._together.rescaled(own[solved])
        for place in np.flatnonzero(np.isnan(parameters).any(1)):
            if (refit := _refit(fit, self._rows, counts[place])).converged:
                separated += bool(refit.unidentified.size or fit.separated.any())
                parameters[place] = estimates_of(refit).parameters
        kept = ~np.isnan(parameters).any(1)
        return self.scores(
            parameters[kept], counts[kept] * self._rows.weight_or_ones(), slopes[kept]
        ), separated

    def scores(self, parameters: np.ndarray, drawn: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """(B, 2, 3): the measures under the weights `drawn`, and under the fit's own. `slopes` are NaN until known."""
        fit, rows, found = self._fit, self._rows, np.ones((len(parameters), 2, 3))
        if not len(parameters):
            return found
        score, cuts, spread = self._raw.logits_of_many(parameters.T, rows)
        logits = score - cuts if spread is None else (score - cuts) / spread
        with np.errstate(all="ignore"):
            above = fit.settings.family.exceedance(logits.reshape(len(cuts), -1))[0].reshape(cuts.shape)
        steps = np.diff(fit.observed)
        errors = np.tensordot(steps / (len(fit.scale) - 1), (above - self._is_above) ** 2, 1)
        weights = np.array([drawn, np.broadcast_to(own := rows.weight_or_ones(), drawn.shape)])
        found[..., 0] = _concordances(
            score if fit.has_one_latent_variable else np.tensordot(steps, above, 1), rows, weights
        ).T
        found[..., 1] = (np.vecdot(weights, errors) / weights.sum(2)).T
        for place, slope in enumerate(slopes):
            found[place, 1, 2] = self._slope(score[place], own) if np.isnan(slope) else slope
            # On its own rows, a fit by maximum likelihood has a slope of 1.
            found[place, 0, 2] = self._slope(score[place], drawn[place]) if self._is_shrunk else 1
        found[np.isnan(found[:, 1, 2]), 0, 2] = np.nan
        return found

    def _slope(self, score: np.ndarray, weight: np.ndarray) -> float:
        """That of the outcome on the score, less any offset. NaN where the model has no one score."""
        rows, fit = self._rows, self._fit
        if not self._has_one_score:
            return np.nan
        features = (score if rows.offset is None else score - rows.offset)[:, None]
        single = Rows(features, rows.ranks, rows.size, np.maximum(weight, 1e-9), rows.offset)
        return estimates_of(solve(single, replace(fit.settings, alpha=0.0), (0, 1, 0))).reported[-1]


def _concordances(scores: np.ndarray, rows: Rows, weights: np.ndarray) -> np.ndarray:
    """Of each set of scores (B, N) with the rows' levels, under each of its weights (W, B, N). A tie counts half."""
    order = scores.argsort(1)
    flat = (order + np.arange(len(scores))[:, None] * len(rows)).ravel()
    ordered, ranks, weights = (
        scores.take(flat),
        rows.ranks[order].ravel(),
        weights.reshape(len(weights), -1).take(flat, 1),
    )
    is_first = np.append(True, ordered[1:] != ordered[:-1])
    is_first[:: len(rows)] = True
    # Rows that tie make one run, and each set of scores starts a run.
    runs, firsts = is_first.cumsum() - 1, np.flatnonzero(np.flatnonzero(is_first) % len(rows) == 0)
    found = []
    for weight in weights:
        levels = np.bincount(ranks * (runs[-1] + 1) + runs, weight, rows.size * (runs[-1] + 1)).reshape(
            rows.size, -1
        )
        lower = numpy_backend.cumsum(levels[:-1].T).T
        lower_totals, totals = (np.add.reduceat(each, firsts, axis=1) for each in (lower, levels[1:]))
        wins = np.add.reduceat(np.einsum("kr,kr->r", levels[1:], lower.cumsum(1) - lower / 2), firsts)
        earlier = lower_totals.cumsum(1) - lower_totals
        with np.errstate(invalid="ignore"):
            found.append((wins - (totals * earlier).sum(0)) / (totals * lower_totals).sum(0))
    return np.array(found)
