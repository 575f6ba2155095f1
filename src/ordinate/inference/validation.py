"""Harrell's bootstrap: how much better a model does on the rows that it was fitted to than on others."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ordinate._utils.progress import progress
from ordinate.errors import InputError, warn
from ordinate.fitting import Fit
from ordinate.metrics.tally import Tally
from ordinate.solver import Rows, Solution, estimates_of, solve
from ordinate.solver.bias_reduction import reduce_bias
from ordinate.solver.resampling import resampled, reweighted
from ordinate.solver.standard_errors import BiasReduced
from ordinate.solver.survey_errors import Replicated

_MOST_CELLS = 2**26
# A bias-reduced fit's slope on its own rows is far above 1 only if they are separated.
_STEEPEST = 1.5


def validate(fit: Fit, repeats: int, random_state: Any) -> pd.DataFrame:
    fit.require_no_random_effects()
    fit.require_no_ranges("validate")
    training, rng = fit.require_training(), np.random.default_rng(random_state)
    rows = training.rows.dense()
    if repeats < 2 or isinstance(fit.errors, Replicated):
        raise InputError(
            "validate takes two or more repeats, and a fit with clusters in place of replicate weights."
        )
    if len(rows) * rows.size > _MOST_CELLS:
        raise InputError(
            f"validate takes at most {_MOST_CELLS:,} rows times levels. Bin the outcome, or fit a sample."
        )
    weight, found = rows.weight_or_ones(), []
    judge, separated = _Judge(fit, rows), 0
    with progress("validate", repeats, True, "fit") as bar:
        for _ in range(repeats):
            counts = _resample(fit, rows, rng)
            if (solution := _refit(fit, rows, counts)).converged:
                separated += bool(solution.unidentified.size or fit.separated.any())
                found.append(judge.scores(estimates_of(solution).parameters, counts * weight))
            bar.update()
    if len(found) < 0.9 * repeats:
        warn(
            f"Only {len(found)} of the {repeats} refits converged, so the optimism may be understated. Simplify the model."
        )
    apparent = judge.scores(fit.parameters, weight)[1]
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
        return training.refit(resampled(rows, counts))
    solution = reweighted(training.solution, rows, counts)
    return reduce_bias(solution) if isinstance(fit.errors, BiasReduced) else solution


class _Judge:
    """Scores parameters on a resample, and on all the rows."""

    def __init__(self, fit: Fit, rows: Rows) -> None:
        self._fit, self._rows, self._inputs = fit, rows, fit.require_training().matrices(slice(None))
        self._is_above = fit.observed[rows.ranks, None] > np.arange(len(fit.scale) - 1)
        self._is_shrunk = fit.settings.penalty.shrinks or isinstance(fit.errors, BiasReduced)

    def scores(self, parameters: np.ndarray, drawn: np.ndarray) -> np.ndarray:
        """(2, 3): the measures under the weights `drawn`, and under the fit's own."""
        fit, rows = replace(self._fit, parameters=parameters), self._rows
        linear = fit.linear_predictor(self._inputs)
        above = fit.distribution(linear).exceedance
        errors = ((above - self._is_above) ** 2).mean(1)
        distinct, order = np.unique(
            linear.score if fit.has_one_latent_variable else above.sum(1), return_inverse=True
        )
        found = []
        for weight in (drawn, own := rows.weight_or_ones()):
            concordance = Tally.of(rows.ranks, order, weight, max(len(distinct), rows.size)).concordance()
            # On its own rows, a fit by maximum likelihood has a slope of 1.
            slope = self._slope(linear.score, weight) if weight is own or self._is_shrunk else 1.0
            found.append([concordance, np.average(errors, weights=weight), slope])
        found[0][2] = np.nan if np.isnan(found[1][2]) else found[0][2]
        return np.array(found)

    def _slope(self, score: np.ndarray, weight: np.ndarray) -> float:
        """That of the outcome on the score, less any offset. NaN where the model has no one score."""
        rows, fit = self._rows, self._fit
        if fit.layout.nominal or fit.layout.dispersion:
            return np.nan
        features = (score if rows.offset is None else score - rows.offset)[:, None]
        single = Rows(features, rows.ranks, rows.size, np.maximum(weight, 1e-9), rows.offset)
        return estimates_of(solve(single, replace(fit.settings, alpha=0.0), (0, 1, 0))).reported[-1]
