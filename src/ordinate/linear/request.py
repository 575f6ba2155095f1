"""A model that has been parsed but not yet fitted, and the rows that it can use."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ordinate.checks import finite_vector
from ordinate.errors import InputError, listing, warn
from ordinate.frames import require_columns
from ordinate.linear.predictor import complete_rows
from ordinate.linear.random_terms import RandomTerm, split_random_terms
from ordinate.linear.terms import Term, is_offset, parse, variables_of


@dataclass(frozen=True)
class Request:
    description: str
    target: str
    terms: tuple[Term, ...]
    random: tuple[RandomTerm, ...] = ()
    nominal: tuple[Term, ...] = ()
    dispersion: tuple[Term, ...] = ()
    frequency_weights: str | None = None
    sampling_weights: str | None = None
    cluster: str | None = None
    quadrature_points: int | None = None

    @classmethod
    def parse(
        cls,
        formula: str,
        nominal: str | None,
        dispersion: str | None,
        roles: dict[str, Any],
        columns: tuple[str, ...],
    ) -> Request:
        """`roles` names the weight and cluster columns. `.` stands for the `columns` with no other part."""
        for option, name in roles.items():
            if name is not None and not isinstance(name, str):
                raise InputError(f"{option} must be the name of a column; got {type(name).__name__}.")
        if roles.get("frequency_weights") and roles.get("sampling_weights"):
            raise InputError(
                "Give frequency_weights or sampling_weights, not both. Repeat the counted rows first."
            )
        fixed, random = split_random_terms(formula) if isinstance(formula, str) else ("1", ())
        taken = {*roles.values(), *(name for term in random for name in term.groups)}
        columns = tuple(name for name in columns if name not in taken)
        target, terms = parse(fixed, columns)
        if target is None:
            raise InputError(f"The formula must name an outcome and terms, as in 'y ~ x'; got {formula!r}.")
        request = cls(formula, target, terms, random, **roles)
        request = request.with_parts(nominal, dispersion, tuple(name for name in columns if name != target))
        if target in request.variables() + request.grouping_variables():
            raise InputError(f"The outcome {target!r} cannot also be one of its own predictors.")
        return request

    def with_parts(self, nominal: str | None, dispersion: str | None, columns: tuple[str, ...]) -> Request:
        request = self
        for option, text in (("nominal", nominal), ("scale", dispersion)):
            if text is not None:
                outcome, terms = parse(text, columns) if isinstance(text, str) else ("", ())
                if outcome is not None or any(map(is_offset, terms)):
                    raise InputError(
                        f"{option} must be terms alone, as in '~ a + b', with no offset; got {text!r}."
                    )
                changes: dict[str, Any] = {
                    "dispersion" if option == "scale" else option: terms,
                    "description": f"{request.description}, {option} {text}",
                }
                request = replace(request, **changes)
        return request

    def all_terms(self) -> list[Term]:
        return [
            *self.terms,
            *self.nominal,
            *self.dispersion,
            *(term for random in self.random for term in random.terms),
        ]

    def variables(self) -> list[str]:
        return variables_of(self.all_terms())

    def grouping_variables(self) -> list[str]:
        return [name for term in self.random for name in term.groups]

    @property
    def weights(self) -> str | None:
        return self.frequency_weights or self.sampling_weights

    @property
    def errors(self) -> str:
        return "cluster" if self.cluster else "sandwich" if self.sampling_weights else "model"

    def needed_columns(self) -> list[str]:
        """A row that lacks any of these is left out."""
        cluster = [self.cluster] if self.cluster else []
        return list(dict.fromkeys([self.target, *self.variables(), *self.grouping_variables(), *cluster]))

    def columns(self) -> list[str]:
        return list(dict.fromkeys(self.needed_columns() + ([self.weights] if self.weights else [])))

    def usable_rows(self, frame: pd.DataFrame) -> tuple[pd.DataFrame, Omissions]:
        """The model's columns, in the rows that are complete and have weight."""
        require_columns(frame, self.columns())
        complete = kept = complete_rows(frame, self.needed_columns())
        lacking = (
            [] if complete.all() else [name for name in self.needed_columns() if frame[name].isna().any()]
        )
        if self.weights is not None:
            weight, kept = (
                finite_vector(f"The weights {self.weights!r}", frame[self.weights][complete]),
                complete.copy(),
            )
            if (weight < 0).any():
                raise InputError(
                    f"The weights {self.weights!r} must not be negative; one is {weight.min():g}."
                )
            kept[complete] = weight > 0
        omissions = Omissions(
            len(frame), int(np.sum(~complete)), int(complete.sum() - kept.sum()), tuple(lacking)
        )
        # In the frame's own order, which spares pandas a copy.
        frame = frame[list(frame.columns[frame.columns.isin(self.columns())])]
        return frame if kept.all() else frame[kept], omissions


@dataclass(frozen=True)
class Omissions:
    """How many rows there were, and why some were left out. They add up over partitions."""

    rows: int
    incomplete: int
    weightless: int
    lacking: tuple[str, ...]

    def __add__(self, other: Omissions) -> Omissions:
        lacking = tuple(dict.fromkeys(self.lacking + other.lacking))
        return Omissions(
            self.rows + other.rows,
            self.incomplete + other.incomplete,
            self.weightless + other.weightless,
            lacking,
        )

    @property
    def used(self) -> int:
        return self.rows - self.incomplete - self.weightless

    def announced(self) -> dict[str, int]:
        """Warns of missing values, refuses if nothing is left, and gives the counts for the summary."""
        if not self.rows:
            raise InputError("The data has no rows.")
        if self.incomplete == self.rows:
            raise InputError(
                f"Every row has a missing value in one of {listing(self.lacking)}. Leave out the emptiest column."
            )
        if not self.used:
            raise InputError("The weights are all zero. At least two rows must have weight.")
        if self.incomplete:
            warn(
                f"{self.incomplete:,} of {self.rows:,} rows are left out for missing values in {listing(self.lacking)}."
            )
        return {"missing values": self.incomplete, "weight 0": self.weightless}
