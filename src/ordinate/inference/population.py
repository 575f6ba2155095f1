"""Counterfactual averages: what the model predicts for a set of rows if a raw variable is changed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ordinate._utils.threads import sum_threaded
from ordinate.core import blocks, weight_vector
from ordinate.data import as_frame, categories_of, numbers
from ordinate.errors import InputError, listing
from ordinate.fitting import Fit, is_zero_or_one
from ordinate.formula import Factor, require_finite
from ordinate.inference.response import Linearised, exceedance

_STEP = 1e-4


class Population:
    """Rows to average over, and what the model predicts for them if a variable is changed."""

    def __init__(self, fit: Fit, data: Any) -> None:
        self.fit, self.predictor, weight = fit, fit.require_predictor(), None
        if data is None:
            training = fit.require_training("Pass the rows to average over as data=.")
            self.frame, weight = training.frame, training.rows.weight
        else:
            self.frame = fit.complete_rows(as_frame(data))[0]
            if fit.weights is not None:
                if fit.weights not in self.frame.columns:
                    raise InputError(
                        f"The model is weighted by {fit.weights!r}, which data lacks. Add that column; "
                        "set it to 1 for an unweighted average."
                    )
                weight = weight_vector(fit.weights, self.frame[fit.weights])
        if not len(self.frame):
            raise InputError("There are no complete rows to average over.")
        weight = np.ones(len(self.frame)) if weight is None else weight
        self.weight = weight / weight.sum()

    @cached_property
    def _matrices(self) -> list[np.ndarray]:
        """Copies, which `average` changes and restores."""
        matrices = self.predictor.design_matrices(self.frame)
        return [np.require(matrix, np.float64, ["F", "W", "O"]) for matrix in matrices]

    def sample(self, size: int) -> Population:
        """Cuts itself down to at most `size` rows. Call it before any average, which caches the matrices."""
        if len(self.frame) > size:
            rows = np.random.default_rng(0).choice(len(self.frame), size, p=self.weight)
            self.frame, self.weight = self.frame.iloc[rows], np.full(size, 1 / size)
        return self

    def require_variables(self, names: Any) -> None:
        if unknown := [name for name in names if name not in self.predictor.kinds]:
            raise InputError(
                f"The model has no variable {listing(unknown)}. It has {listing(self.predictor.kinds)}."
            )

    def average(
        self, changes: Mapping[str, Any], weight: np.ndarray | None = None, shift: float = 0.0
    ) -> Linearised:
        frame, originals = self.frame.copy(deep=False), []
        for name, values in changes.items():
            if np.ndim(values) == 0 and self.predictor.kinds[name] == "category":
                values = pd.Categorical.from_codes(np.zeros(len(frame), np.int8), [values])
            frame[name] = values
        for design, matrix in zip(self.predictor.designs(), self._matrices, strict=True):
            changed: dict[int, Any] = {}
            for name in changes:
                changed |= design.columns_using(name, frame)
            for column, values in changed.items():
                originals.append((matrix[:, column], matrix[:, column].copy()))
                matrix[:, column] = values
                require_finite(matrix[:, [column]], [design.names[column]])
        inputs, weight = self.predictor.split(*self._matrices), self.weight if weight is None else weight

        total = sum_threaded(
            lambda rows: exceedance(self.fit, inputs.rows(rows), weight[rows], shift),
            blocks(len(frame), 4 * self.fit.layout.cuts),
        )
        for view, values in originals:
            view[:] = values
        return total

    def effects(self, name: str, values: Any) -> Iterator[tuple[str, Linearised]]:
        """Contrasts with the first of `values`. Without them: contrasts of its few values, a step of +1, or a slope."""
        factors = self._factors(name)
        if values is None:
            values = self.natural_values(name)
        if values is not None:
            if np.ndim(values) != 1 or len(values) < 2:
                raise InputError(f"A contrast needs two or more values of {name!r}; got {values!r}.")
            first, *others = values
            reference = self.average({name: first})
            yield from ((f"{value} - {first}", self.average({name: value}) - reference) for value in others)
        elif any(map(Factor.jumps, factors)):
            yield "+1", self.average({name: self._moved(name, 1.0)}) - self.average({})
        elif factors == [Factor(name, False)] and name in self.fit.names.features:
            # All the variables that only add to the score share one derivative.
            place = self.fit.layout.slopes.start + self.fit.names.features.index(name)
            effect = self._score_slope * self.fit.parameters[place]
            effect.jacobian[:, place] += self._score_slope.value
            yield "slope", effect
        else:
            yield "slope", self._slope(name)

    def _slope(self, name: str) -> Linearised:
        column = numbers(self.frame[name], self.predictor.kinds[name])
        spread = column.std() or abs(column[0]) or 1.0

        def difference(up: Any, down: Any) -> Linearised:
            weight = self.weight / (up + down)
            above = self.average({name: self._moved(name, up)}, weight)
            return above - self.average({name: self._moved(name, -down)}, weight)

        if column.min() < 0:
            return difference(_STEP * spread, _STEP * spread)
        # It may sit under a root or logarithm, so its step shrinks with it, and never goes below 0.
        step, is_zero = _STEP * column.clip(min(spread * _STEP, 1), spread), column == 0
        slope = difference(step, step * ~is_zero)
        if is_zero.any():
            coarser = difference(np.where(is_zero, 10 * step, step), step * ~is_zero)
            if not np.allclose(coarser.value, slope.value, rtol=0.02, atol=1e-3 * abs(slope.value).max()):
                raise InputError(
                    f"The slope in {name!r} is infinite at 0. Ask for a contrast, as in {{{name!r}: [0, 1]}}."
                )
        return slope

    @cached_property
    def _score_slope(self) -> Linearised:
        return (self.average({}, shift=_STEP) - self.average({}, shift=-_STEP)) * (0.5 / _STEP)

    def _factors(self, name: str) -> list[Factor]:
        terms = [term for design in self.predictor.designs() for term in design.terms]
        return [factor for term in terms for factor in term if name in factor.variables()]

    def _moved(self, name: str, step: Any) -> Any:
        kind = self.predictor.kinds[name]
        moved = numbers(self.frame[name], kind) + step
        return pd.to_datetime(moved, unit="D") if kind == "date" else moved

    def natural_values(self, name: str) -> Any:
        """The values of a variable that takes only a few, else None."""
        if name in self.predictor.categories:
            return self.predictor.categories[name]
        if any(factor.is_category_of_a_column() for factor in self._factors(name)):
            return categories_of(self.frame[name])
        if self.fit.indicators is not None:
            return [0, 1] if name in self.fit.indicators else None
        return [0, 1] if is_zero_or_one(numbers(self.frame[name], self.predictor.kinds[name])) else None
