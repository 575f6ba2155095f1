"""What a prediction or an effect is of: the probabilities of levels, a mean or a quantile."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ordinate.core import blocks
from ordinate.core.levels import is_numeric, label_array
from ordinate.errors import InputError, listing
from ordinate.fitting import Fit
from ordinate.formula import Matrices
from ordinate.inference.response import Linearised, exceedance
from ordinate.inference.stand_ins import StandIn
from ordinate.inference.tables import Errors


class Measure(ABC):
    """M numbers of a distribution, told apart by `labels` in a table's `column`."""

    fit: Fit
    column = ""
    labels: Any = (0,)
    is_linear = True
    """Whether an average of rows has the average of their values, so that it has a slope."""

    @abstractmethod
    def summed(self, inputs: Matrices, weight: np.ndarray, shift: float = 0.0) -> Linearised:
        """Over these rows, (M,)."""

    @abstractmethod
    def of_rows(self, inputs: Matrices, confidence: float) -> pd.DataFrame:
        """M rows of a `table` for each row."""

    def of_average(self, inputs: Matrices, weight: np.ndarray, confidence: float) -> pd.DataFrame:
        return self.table(with_errors(self.fit, self.summed(inputs, weight), is_level=True), confidence)

    def table(self, found: np.ndarray, confidence: float) -> pd.DataFrame:
        """Predictions with intervals, from the result of `with_errors`."""
        margin = Errors(*found[1:]).margins(confidence)
        return interval_table(found[0], found[1], found[0] - margin, found[0] + margin)

    def labelled(self, cases: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
        """Each case repeated for each label, beside its results."""
        results = table.reset_index(drop=True)
        if self.column:
            codes = np.tile(np.arange(len(self.labels)), len(cases))
            results.insert(0, self.column, pd.Categorical.from_codes(codes, self.labels, ordered=True))
        repeated = cases.iloc[np.arange(len(cases)).repeat(len(self.labels))].reset_index(drop=True)
        repeated = repeated.rename(columns={name: f"{name}_value" for name in results})
        return pd.concat([repeated, results], axis=1)


class Linear(Measure):
    """A linear function of P(Y > k) at the cuts of a stand-in."""

    stand_in: StandIn
    top = 1
    """Each value lies from 0 to this."""

    @abstractmethod
    def _of(self, above: np.ndarray, total: float) -> np.ndarray:
        """Along the last axis. `total` is what all levels sum to: 1 for a probability, and 0 for a change in one."""

    def _exact(self, inputs: Matrices) -> np.ndarray | None:
        """Differences of P(Y > k) lose the digits of the far tails, which the distribution may know."""
        return None

    def _applied(self, above: Linearised, total: float) -> Linearised:
        return Linearised(
            self._of(above.value, total), self._of(above.jacobian.swapaxes(-1, -2), 0).swapaxes(-1, -2)
        )

    def summed(self, inputs: Matrices, weight: np.ndarray, shift: float = 0.0) -> Linearised:
        return self._applied(self.stand_in.summed(inputs, weight, shift), weight.sum())

    def of_rows(self, inputs: Matrices, confidence: float) -> pd.DataFrame:
        fit, steps, parts = self.stand_in.with_errors, self.stand_in.steps, []
        width = len(fit.parameters) * (max(fit.layout.cuts, len(self.labels)) if steps is None else 4) // 4
        for rows in blocks(len(inputs.features), width):
            above = exceedance(fit, inputs.rows(rows), None, steps=steps)
            parts.append(with_errors(fit, self._applied(above, 1), is_level=True))
        found = np.hstack(parts)
        if (exact := self._exact(inputs)) is not None:
            found[0] = np.where(np.isnan(found[0]), np.nan, exact.ravel())
        return self.table(found, confidence)

    def table(self, found: np.ndarray, confidence: float) -> pd.DataFrame:
        """Intervals are built for the logit of the quantity, so that they stay within its range."""
        share, errors = (found[0] / self.top).clip(0, 1), Errors(*found[1:])
        with np.errstate(all="ignore"):
            margin = errors.margins(confidence) / self.top / share / (1 - share)
            margin = np.where(share % 1 == 0, 0 * errors.for_tests, margin)
        ends = (self.top * special.expit(special.logit(share) + side * margin) for side in (-1, 1))
        return interval_table(share * self.top, errors.reported, *ends)


class Probability(Linear):
    column = "level"

    def __init__(self, fit: Fit) -> None:
        self.fit, self.labels, self.stand_in = fit, fit.scale.labels, StandIn(fit)

    def _of(self, above: np.ndarray, total: float) -> np.ndarray:
        at_least = _padded(above, total)[
            ..., np.searchsorted(self.fit.observed, np.arange(len(self.labels) + 1))
        ]
        return at_least[..., :-1] - at_least[..., 1:]

    def _exact(self, inputs: Matrices) -> np.ndarray:
        return self.fit.distribution(self.fit.linear_predictor(inputs)).pmf


class Exceedance(Linear):
    """The probability of being above each level, or above some `values`."""

    column = "above"

    def __init__(self, fit: Fit, values: Any = None) -> None:
        self.fit, self._is_whole = fit, values is None
        self.labels = fit.scale.labels[:-1] if values is None else listed(values)
        ranks = np.arange(len(self.labels)) if values is None else _ranks_at_or_below(fit, self.labels)
        below, cuts = np.searchsorted(fit.observed, ranks, side="right"), fit.layout.cuts
        self.stand_in, places = StandIn.at_cuts(fit, (below - 1).clip(0, cuts - 1))
        self._places = np.select([below == 0, below > cuts], [0, -1], places + 1)

    def _of(self, above: np.ndarray, total: float) -> np.ndarray:
        return _padded(above, total)[..., self._places]

    def _exact(self, inputs: Matrices) -> np.ndarray | None:
        return self.fit.distribution(self.fit.linear_predictor(inputs)).exceedance if self._is_whole else None


class Mean(Linear):
    """Of a number for each observed level."""

    def __init__(self, fit: Fit, values: np.ndarray) -> None:
        self.fit, self._values, self.stand_in = fit, values, StandIn.for_sum(fit, np.diff(values))

    def _of(self, above: np.ndarray, total: float) -> np.ndarray:
        return self._values[0] * total + above

    def table(self, found: np.ndarray, confidence: float) -> pd.DataFrame:
        table = Measure.table(self, found, confidence)
        table[["ci_low", "ci_high"]] = table[["ci_low", "ci_high"]].clip(
            self._values.min(), self._values.max()
        )
        return table


class ExpectedRank(Mean):
    table = Linear.table

    def __init__(self, fit: Fit) -> None:
        super().__init__(fit, fit.observed.astype(float))
        self.top = len(fit.scale) - 1


def with_errors(fit: Fit, result: Linearised, is_level: bool = False) -> np.ndarray:
    """The values, and below them the fields of their `Errors`, (4, M).

    Errors are NaN under a penalty. What the data do not determine has neither value nor error.
    """
    values, covariance = result.value.ravel(), fit.covariance
    if covariance is None:
        return np.vstack([values, np.full((3, len(values)), np.nan)])
    jacobian = result.jacobian.reshape(len(values), -1)
    found = np.vstack([values, *Errors.of_functions(fit, jacobian, is_level)])
    found[1:3] = np.sqrt(found[1:3] ** 2 + np.ravel(result.unsmooth))
    if fit.aliased is not None:
        found[:3, covariance.is_unidentified(jacobian, fit.aliased)] = np.nan
    return found


def interval_table(*columns: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(np.transpose(columns), columns=["estimate", "std_error", "ci_low", "ci_high"])


def listed(values: Any) -> np.ndarray:
    found = label_array(list(dict.fromkeys([values] if np.ndim(values) == 0 else values)))
    if not len(found) or isinstance(values, Mapping) or pd.isna(found).any():
        raise InputError(f"Give one or more values, with none missing; got {values!r}.")
    return found


def in_units(fit: Fit) -> np.ndarray:
    """The observed levels, as numbers."""
    if not is_numeric(fit.scale.labels):
        raise InputError(
            f"The levels {listing(fit.scale.labels)} are not numbers, so they have no units. Ask for 'expected_rank'."
        )
    return fit.scale.labels[fit.observed].astype(float)


def _ranks_at_or_below(fit: Fit, values: np.ndarray) -> np.ndarray:
    """The highest level that is not above each value; -1 for none. A number need not be a level."""
    if fit.ranges and fit.ranges.ends is not None and is_numeric(values):
        lows, highs = fit.ranges.ends
        below = np.searchsorted(highs, values, side="right")
        for value, place in zip(values, below, strict=True):
            if place < len(lows) and lows[place] <= value:
                raise InputError(
                    f"No row divides the range from {lows[place]:g} to {highs[place]:g}, so the data say nothing of "
                    f"being above {value:g}. Choose a value outside it."
                )
        return below - 1
    labels, ranks = fit.scale.labels, fit.scale.find(values)
    if is_numeric(labels) and is_numeric(values) and (labels[1:] > labels[:-1]).all():
        return np.where(ranks < 0, np.searchsorted(labels, values, side="right") - 1, ranks)
    return fit.scale.encode(values)


def _padded(above: np.ndarray, total: float) -> np.ndarray:
    return np.insert(above, [0, above.shape[-1]], [total, 0], axis=-1)
