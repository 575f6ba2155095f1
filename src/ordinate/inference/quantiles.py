"""Quantiles in the outcome's units. An interval is that of the CDF there, turned back into the units (Woodruff 1952)."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ordinate.core import blocks
from ordinate.core.levels import is_numeric
from ordinate.errors import InputError
from ordinate.fitting import Fit
from ordinate.formula import Matrices
from ordinate.inference.measures import Measure, in_units, interval_table, listed, with_errors
from ordinate.inference.response import Linearised, exceedance
from ordinate.inference.stand_ins import Grid, StandIn, average_curve, is_long
from ordinate.inference.tables import Errors

Inverse = Callable[[np.ndarray], np.ndarray]
"""From probabilities (N, M) to the places of the lowest observed levels whose CDFs reach them."""
_USUAL_CONFIDENCE, _ROUNDING = 0.95, 1e-12


class Quantile(Measure):
    is_linear = False

    def __init__(self, fit: Fit, shares: Any, column: str) -> None:
        self.fit, self.labels, self.column, self._values = fit, listed(shares), column, in_units(fit)
        if not is_numeric(self.labels) or not ((self.labels > 0) & (self.labels < 1)).all():
            raise InputError(f"A quantile must lie between 0 and 1, such as 0.9; got {shares!r}.")
        if (np.diff(self._values) < 0).any():
            raise InputError("The levels' numbers do not rise, so they have no quantiles. Leave levels= out.")
        self._grid, ends = Grid.of(fit), fit.ranges.ends if fit.ranges else None
        self._ends = np.array([self._values] * 2) if ends is None else ends
        self._reach = self._ends.copy()
        # A continuous outcome may lie anywhere up to the next row, and beyond the most extreme.
        if fit.scale.inferred and len(fit.observed) > fit.rows / 10:
            if fit.ranges is None:
                self._reach[0, 1:], self._reach[1, :-1] = self._values[:-1], self._values[1:]
            for end, limit in ((0, -np.inf), (-1, np.inf)):
                if fit.counts[end] < 2 * fit.counts.sum() / fit.rows:
                    self._reach[end, end] = limit

    def summed(self, inputs: Matrices, weight: np.ndarray, shift: float = 0.0) -> Linearised:
        above, inverse = self._average(inputs, weight)
        found = with_errors(self.fit, above, is_level=True)
        table = self._inverted(found, inverse, _USUAL_CONFIDENCE)
        with np.errstate(all="ignore"):
            per_probability = np.nan_to_num(table["std_error"].to_numpy() / found[1])
        ranks, gaps = (
            inverse(self.labels[None])[0],
            np.diff(self._values, prepend=self._values[0], append=self._values[-1]),
        )
        # Two quantiles whose CDFs hardly differ may still be a level apart, so each is uncertain by half a step.
        unsmooth = np.maximum(gaps[ranks], gaps[ranks + 1]) ** 2 / 4
        unsmooth[np.isinf(table[["ci_low", "ci_high"]]).any(axis=1)] = np.nan
        value = np.where(np.isinf(self._ends[:, ranks]).any(0), np.nan, table["estimate"])
        return Linearised(value, above.jacobian * per_probability[:, None], unsmooth)

    def of_average(self, inputs: Matrices, weight: np.ndarray, confidence: float) -> pd.DataFrame:
        above, inverse = self._average(inputs, weight)
        return self._inverted(with_errors(self.fit, above, is_level=True), inverse, confidence)

    def of_rows(self, inputs: Matrices, confidence: float) -> pd.DataFrame:
        fit, tables = self.fit, []
        width = 1024 * len(self.labels) if is_long(fit) else len(fit.parameters) * len(self.labels)
        for some in map(inputs.rows, blocks(len(inputs.features), width)):
            linear = fit.linear_predictor(some)
            if is_long(fit) and not fit.random:
                inverse: Inverse = partial(self._from_scores, linear.score)
            else:
                inverse = partial(_from_curves, fit.distribution(linear).cdf[:, fit.observed[:-1]])
            cuts = self._cuts(inverse, len(linear.score))
            stand_in, places = StandIn.at_cuts(fit, cuts.ravel())
            own, found = stand_in.with_errors, []
            for place in places.reshape(cuts.shape).T:
                picks = (np.arange(own.layout.cuts)[:, None] == place) * 1.0
                found.append(with_errors(own, exceedance(own, some, None, steps=picks), is_level=True))
            tables.append(self._inverted(np.stack(found, -1).reshape(4, -1), inverse, confidence))
        return pd.concat(tables, ignore_index=True)

    def _from_scores(self, score: np.ndarray, shares: np.ndarray) -> np.ndarray:
        latent = score[:, None] + self.fit.settings.family.link.quantile(shares - _ROUNDING)
        return np.searchsorted(self.fit.parameters[: self.fit.layout.cuts], latent)

    def _cuts(self, inverse: Inverse, rows: int) -> np.ndarray:
        """Those at which the CDFs' errors are taken: beside each quantile, on the side of the median."""
        ranks = inverse(np.tile(self.labels, (rows, 1)))
        return (ranks - (self.labels >= 0.5)).clip(0, self.fit.layout.cuts - 1)

    def _average(self, inputs: Matrices, weight: np.ndarray) -> tuple[Linearised, Inverse]:
        inverse = partial(_from_curves, 1 - average_curve(self.fit, self._grid, inputs, weight)[None])
        stand_in, places = StandIn.at_cuts(self.fit, self._cuts(inverse, 1)[0])
        above = stand_in.summed(inputs, weight)
        return Linearised(above.value[places], above.jacobian[places]), inverse

    def _inverted(self, found: np.ndarray, inverse: Inverse, confidence: float) -> pd.DataFrame:
        """From the errors of P(Y > k) beside each quantile, (4, N M)."""
        errors, values = Errors(*found[1:]), self._values
        centre = np.resize(special.logit(self.labels), found.shape[1])

        def ranks(moves: Any) -> np.ndarray:
            shares = special.expit(centre + np.nan_to_num(moves)).clip(2 * _ROUNDING, 1)
            return inverse(shares.reshape(-1, len(self.labels))).ravel()

        with np.errstate(all="ignore"):
            unit = 1 / np.maximum(found[0] * (1 - found[0]), 1e-300)
            usual, margin = errors.margins(_USUAL_CONFIDENCE), errors.margins(confidence) * unit
            error = (
                (values[ranks(usual * unit)] - values[ranks(-usual * unit)]) / (2 * usual) * errors.reported
            )
        low, high = (
            np.where(np.isnan(margin), np.nan, ends[ranks(side * margin)])
            for side, ends in zip((-1, 1), self._reach, strict=True)
        )
        return interval_table(values[ranks(0)] + 0 * found[0], error, low, high)


def _from_curves(cdf: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return (cdf[:, None] < shares[:, :, None] - _ROUNDING).sum(2)
