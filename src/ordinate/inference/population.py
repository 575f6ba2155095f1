"""Counterfactual averages: what the model predicts for a set of rows if a raw variable is changed."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ordinate.core import WithCodes, weight_vector
from ordinate.data import as_frame, categories_of, non_finite_error, numbers
from ordinate.errors import InputError, listing
from ordinate.fitting import Fit, is_zero_or_one
from ordinate.formula import Factor, Matrices, variables_of
from ordinate.inference.measures import Measure
from ordinate.inference.response import Linearised

_STEP, _MOST_GROUPS = 1e-4, 200


class Population:
    """Rows to average over, and what the model predicts for them if a variable is changed."""

    def __init__(self, fit: Fit, data: Any) -> None:
        self.fit, self.predictor, weight = fit, fit.require_predictor(), None
        if data is None:
            training = fit.require_training("Pass the rows to average over as data=.")
            self.frame, weight = training.frame, training.rows.weight
        else:
            frame, flag = as_frame(data), fit.errors.subpopulation
            self.frame = fit.complete_rows(frame[frame[flag].isin([1])] if flag in frame else frame)[0]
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
        self.weight, self.whole = weight / weight.sum(), self.frame
        """All the rows, of which `frame` may be a group or a sample."""
        self._whole_weight = weight

    @cached_property
    def _matrices(self) -> list[Any]:
        """Copies, which `average` changes and restores."""
        matrices = self.predictor.design_matrices(self.frame)
        owned = partial(np.require, dtype=np.float64, requirements=["F", "W", "O"])
        return [
            owned(each)
            if not isinstance(each, WithCodes)
            else each
            if sparse.issparse(each.others)
            else replace(each, others=owned(each.others))
            for each in matrices
        ]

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

    def groups(self, by: Any) -> Iterator[tuple[dict[str, Any], Population]]:
        """For each value of the columns `by`, its rows; or for a dict of values, all rows with those set."""
        if isinstance(by, Mapping):
            self.require_variables(by)
            for values in product(*([each] if np.ndim(each) == 0 else each for each in by.values())):
                case = dict(zip(by, values, strict=True))
                yield case, self._of(self.frame.assign(**case), self.weight)
        elif names := [by] if isinstance(by, str) else list(by or ()):
            if absent := [name for name in names if name not in self.frame]:
                raise InputError(
                    f"by= names {listing(absent)}, which the model does not use. Pass rows that have it as data=."
                )
            grouped = self.frame.reset_index(drop=True).groupby(names, observed=True)
            if grouped.ngroups > _MOST_GROUPS:
                raise InputError(
                    f"by= makes {grouped.ngroups:,} groups; the limit is {_MOST_GROUPS}. Choose values, as in {{{names[0]!r}: [1, 2]}}."
                )
            for values, rows in grouped:
                yield dict(zip(names, values, strict=True)), self._of(rows, self.weight[rows.index])
        else:
            yield {}, self

    def _of(self, frame: pd.DataFrame, weight: np.ndarray) -> Population:
        part = copy(self)
        for cached in ("_matrices", "_score_slopes"):
            vars(part).pop(cached, None)
        part.frame, part.weight = frame, weight / weight.sum()
        return part

    @contextmanager
    def changed(self, changes: Mapping[str, Any]) -> Iterator[Matrices]:
        """The rows' matrices, for as long as these variables have other values."""
        frame, originals = self.frame.copy(deep=False), []
        for name, values in changes.items():
            if np.ndim(values) == 0 and self.predictor.kinds[name] == "category":
                values = pd.Categorical.from_codes(np.zeros(len(frame), np.int8), [values])
            frame[name] = values
        matrices = list(self._matrices)
        for place, (design, matrix) in enumerate(zip(self.predictor.designs(), self._matrices, strict=True)):
            dense, dummies, coded = matrix, slice(0, 0), None
            if isinstance(matrix, WithCodes) and (coded := design.coded_term()) is not None:
                dense, dummies = matrix.others, matrix.dummies
                if changes.keys() & set(variables_of([design.terms[coded]])):
                    matrices[place] = replace(matrix, codes=design.codes(coded, frame))
            changed: dict[int, Any] = {}
            for name in changes:
                changed |= design.columns_using(name, frame, coded)
            if bad := [column for column, values in changed.items() if not np.isfinite(values).all()]:
                raise non_finite_error([design.names[bad[0]]])
            own = {
                column - (column >= dummies.start) * (dummies.stop - dummies.start): values
                for column, values in changed.items()
            }
            if sparse.issparse(dense):
                matrices[place] = replace(matrices[place], others=_with_columns(dense, own))
                continue
            for column, values in own.items():
                originals.append((view := dense[:, column], view.copy()))
                view[:] = values
        yield self.predictor.split(*matrices)
        for view, values in originals:
            view[:] = values

    def average(
        self,
        measure: Measure,
        changes: Mapping[str, Any],
        weight: np.ndarray | None = None,
        shift: float = 0.0,
    ) -> Linearised:
        with self.changed(changes) as inputs:
            return measure.summed(inputs, self.weight if weight is None else weight, shift)

    def effects(self, measure: Measure, name: str, values: Any) -> Iterator[tuple[str, Linearised]]:
        """Contrasts with the first of `values`. Without them: a step of +1, or a slope."""
        factors = self._factors(name)
        if values is not None:
            if np.ndim(values) != 1 or len(values) < 2:
                raise InputError(f"A contrast needs two or more values of {name!r}; got {values!r}.")
            first, *others = values
            reference = self.average(measure, {name: first})
            yield from (
                (f"{value} - {first}", self.average(measure, {name: value}) - reference) for value in others
            )
        elif any(map(Factor.jumps, factors)):
            yield "+1", self.average(measure, {name: self._moved(name, 1.0)}) - self.average(measure, {})
        elif factors == [Factor(name, False)] and name in self.fit.names.features:
            # All the variables that only add to the score share one derivative.
            place = self.fit.layout.slopes.start + self.fit.names.features.index(name)
            effect = self._score_slope(measure) * self.fit.parameters[place]
            effect.jacobian[:, place] += self._score_slope(measure).value
            yield "slope", effect
        else:
            yield "slope", self._slope(measure, name)

    def _slope(self, measure: Measure, name: str) -> Linearised:
        column = numbers(self.frame[name], self.predictor.kinds[name])
        spread = column.std() or abs(column[0]) or 1.0

        def difference(up: Any, down: Any) -> Linearised:
            weight = self.weight / (up + down)
            above = self.average(measure, {name: self._moved(name, up)}, weight)
            return above - self.average(measure, {name: self._moved(name, -down)}, weight)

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

    def _score_slope(self, measure: Measure) -> Linearised:
        if measure not in self._score_slopes:
            up, down = (self.average(measure, {}, shift=side * _STEP) for side in (1, -1))
            self._score_slopes[measure] = (up - down) * (0.5 / _STEP)
        return self._score_slopes[measure]

    @cached_property
    def _score_slopes(self) -> dict[Measure, Linearised]:
        return {}

    def compared_values(self, measure: Measure, name: str) -> Any:
        """By default: its few values; or where the measure has no slope, its quartiles or else its extremes."""
        if (values := self.natural_values(name)) is not None or measure.is_linear:
            return values
        column = numbers(self.whole[name], kind := self.predictor.kinds[name])
        low, high = np.quantile(
            column, [0.25 - 1e-9, 0.75 - 1e-9], method="inverted_cdf", weights=self._whole_weight
        )
        values = [
            float(f"{each:.10g}") for each in ((low, high) if low < high else (column.min(), column.max()))
        ]
        return pd.to_datetime(values, unit="D") if kind == "date" else values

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
            return categories_of(self.whole[name])
        if self.fit.indicators is not None:
            return [0, 1] if name in self.fit.indicators else None
        return [0, 1] if is_zero_or_one(numbers(self.whole[name], self.predictor.kinds[name])) else None


def _with_columns(matrix: Any, columns: dict[int, Any]) -> Any:
    """A copy of a sparse matrix with these replaced."""
    if not columns:
        return matrix
    new = [
        sparse.csc_array(np.broadcast_to(values, matrix.shape[:1])[:, None] * 1.0)
        for values in columns.values()
    ]
    order = np.arange(matrix.shape[1])
    order[list(columns)] = matrix.shape[1] + np.arange(len(new))
    return sparse.hstack([matrix, *new], format="csc")[:, order].tocsr()
