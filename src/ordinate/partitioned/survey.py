"""Settles levels, categories and spline knots over all partitions, before any of them is encoded."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ordinate.errors import InputError, LevelError
from ordinate.frames import categories_of, column_kind
from ordinate.levels import carried_order
from ordinate.linear.design import Design, Settled
from ordinate.linear.request import Omissions, Request
from ordinate.linear.settings import MAX_DENSE_PARAMETERS
from ordinate.linear.terms import Term, variables_of
from ordinate.outcome import MAX_LEVELS
from ordinate.partitioned.graph import add_up, task, total

MOST_VALUES_FOR_KNOTS = 4_000_000


@dataclass(frozen=True)
class Survey:
    """What some rows hold. Its size does not grow with theirs."""

    omissions: Omissions
    weights: dict[Any, float]
    """At each label."""
    order: list[Any] | None
    categories: dict[str, list[Any]]
    declared: dict[str, list[Any] | None]
    """A Categorical's own order, while all partitions agree on it."""
    examples: pd.DataFrame

    @classmethod
    def of(cls, request: Request, frame: pd.DataFrame) -> Survey:
        frame, omissions = request.usable_rows(frame)
        target, names = (
            frame[request.target],
            [name for name in request.variables() if column_kind(frame[name]) == "category"],
        )
        codes, labels = pd.factorize(target)
        weights = np.bincount(codes, frame[request.weights] if request.weights else None, len(labels))
        return cls(
            omissions,
            dict(zip(labels.tolist(), weights.tolist(), strict=True)),
            carried_order(target),
            {name: categories_of(frame[name]) for name in names},
            {name: list(getattr(frame[name].dtype, "categories", ())) or None for name in names},
            frame.head(3).copy(),
        )._within_limits()

    def __add__(self, other: Survey) -> Survey:
        omissions = self.omissions + other.omissions
        if not self.omissions.used or not other.omissions.used:
            return replace(self if self.omissions.used else other, omissions=omissions)
        if self.categories.keys() != other.categories.keys():
            name = min(self.categories.keys() ^ other.categories.keys())
            raise InputError(
                f"The column {name!r} holds numbers in some partitions and text in others. Give it one type."
            )
        return Survey(
            omissions,
            {
                label: self.weights.get(label, 0) + other.weights.get(label, 0)
                for label in self.weights | other.weights
            },
            _common_order(self.order, other.order),
            {
                name: list(dict.fromkeys(found + other.categories[name]))
                for name, found in self.categories.items()
            },
            {name: _common_order(order, other.declared[name]) for name, order in self.declared.items()},
            self.examples,
        )._within_limits()

    def settled_categories(self) -> dict[str, list[Any]]:
        """As they would be for all the rows in one frame."""
        return {
            name: categories_of(
                pd.Series(pd.Categorical(found, order) if (order := self.declared[name]) else found)
            )
            for name, found in self.categories.items()
        }

    def _within_limits(self) -> Survey:
        if len(self.weights) > MAX_LEVELS:
            raise LevelError(f"The outcome has more than {MAX_LEVELS:,} levels. Round it.")
        for name, found in self.categories.items():
            if len(found) > MAX_DENSE_PARAMETERS:
                raise InputError(
                    f"The column {name!r} has more than {MAX_DENSE_PARAMETERS:,} values, like an identifier. Leave it out."
                )
        return self


def _common_order(first: list[Any] | None, second: list[Any] | None) -> list[Any] | None:
    """The longer, if the shorter only lacks some of its values."""
    short, long = sorted([first or [], second or []], key=len)
    return long if short and [value for value in long if value in short] == short else None


def survey(request: Request, parts: list[Any]) -> Survey:
    found = total(partial(_survey_part, request), parts).compute()
    if found is None:
        raise InputError("The data has no rows.")
    return found


def _survey_part(request: Request, frames: Iterable[pd.DataFrame]) -> Survey | None:
    return add_up(*(Survey.of(request, frame) for frame in frames))


def transform_state(request: Request, parts: list[Any], found: Survey) -> dict[str, Any]:
    """What splines and other transforms learn. Their columns alone meet on one worker, thinned if too long."""
    factors = dict.fromkeys(factor for term in request.all_terms() for factor in term if factor.learns())
    terms: list[Term] = [(factor,) for factor in factors]
    if not terms:
        return {}
    stride = -(-found.omissions.used * len(variables_of(terms)) // MOST_VALUES_FOR_KNOTS)
    pieces = [task(partial(_thinned, request, terms, stride), part) for part in parts]
    return task(partial(_learn, terms, found.settled_categories()), *pieces).compute()


def _thinned(
    request: Request, terms: list[Term], stride: int, frames: Iterable[pd.DataFrame]
) -> list[pd.DataFrame]:
    pieces = []
    for whole in frames:
        frame = request.usable_rows(whole)[0][variables_of(terms)]
        kept = np.random.default_rng(len(frame)).integers(stride, size=len(frame)) == 0
        # The extremes set a spline's bounds, and every category must be met.
        for _, column in frame.items() if stride > 1 and len(frame) else ():
            if (is_first := ~column.duplicated().to_numpy()).sum() <= MAX_DENSE_PARAMETERS:
                kept |= is_first
            elif column_kind(column) != "category":
                kept[[column.argmin(), column.argmax()]] = True
        pieces += [frame[kept].copy()] if len(frame) else []
    return pieces


def _learn(
    terms: list[Term], categories: dict[str, list[Any]], *pieces: list[pd.DataFrame]
) -> dict[str, Any]:
    frame = pd.concat([piece for part in pieces for piece in part], ignore_index=True)
    return Design.learn(terms, frame, Settled(categories, {}, len(frame)))[0].state
