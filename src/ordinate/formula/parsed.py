"""A formula that has been parsed but not yet fitted, and the rows that it can use."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from ordinate.core import finite_vector
from ordinate.data import Batch, Omissions, complete_rows, require_columns
from ordinate.errors import InputError
from ordinate.formula.random_terms import RandomTerm, split_random_terms
from ordinate.formula.terms import Factor, Term, is_offset, parse, variables_of

_NAME = r"\s*(`[^`]+`|[\w.]+)\s*"
_INTERVAL = re.compile(rf"\s*interval\({_NAME},{_NAME}\)\s*~")


@dataclass(frozen=True)
class Terms:
    """The right-hand side of a model."""

    location: tuple[Term, ...]
    nominal: tuple[Term, ...] = ()
    dispersion: tuple[Term, ...] = ()
    random: tuple[RandomTerm, ...] = ()

    @classmethod
    def of_columns(cls, names: Any) -> Terms:
        """One term for each column. No name is ever read as a formula."""
        return cls(tuple((Factor(name, False),) for name in names))

    def all(self) -> list[Term]:
        random = [term for random_term in self.random for term in random_term.terms]
        return [*self.location, *self.nominal, *self.dispersion, *random]

    def variables(self) -> list[str]:
        return variables_of(self.all())

    def coded_variables(self) -> list[str]:
        """Those that C() makes categories."""
        return variables_of([filter(Factor.is_category_of_a_column, chain(*self.all()))])

    def inputs(self) -> list[str]:
        """The variables, and the columns that name groups."""
        return list(dict.fromkeys(self.variables() + [name for term in self.random for name in term.groups]))


@dataclass(frozen=True)
class ParsedFormula:
    text: str
    target: str
    terms: Terms
    frequency_weights: str | None = None
    sampling_weights: str | None = None
    cluster: str | None = None
    bounds: tuple[str, ...] = ()
    """The two columns of an outcome that is written interval(low, high)."""

    def __post_init__(self) -> None:
        if self.frequency_weights and self.sampling_weights:
            raise InputError(
                "Give frequency_weights or sampling_weights, not both. Repeat the counted rows first."
            )
        if own := set(self.outcome_columns) & set(self.terms.inputs()):
            raise InputError(f"The outcome {min(own)!r} cannot also be one of its own predictors.")

    @classmethod
    def of(
        cls, text: str, nominal: str | None, dispersion: str | None, columns: Any, **roles: Any
    ) -> ParsedFormula:
        """`roles` names the weight and cluster columns. `.` leaves out those, the target and any groupings."""
        for option, name in roles.items():
            if name is not None and not isinstance(name, str):
                raise InputError(f"{option} must be the name of a column; got {type(name).__name__}.")
        fixed, random = split_random_terms(text) if isinstance(text, str) else ("1", ())
        bounds: tuple[str, ...] = ()
        if interval := _INTERVAL.match(fixed):
            bounds = tuple(name.strip("`") for name in interval.groups())
            fixed = f"`{bounds[0]}` ~{fixed[interval.end() :]}"
        taken = {
            *set(bounds) - set(bounds[:1]),
            *roles.values(),
            *(name for term in random for name in term.groups),
        }
        columns = tuple(name for name in columns if name not in taken)
        target, location = parse(fixed, columns)
        if target is None:
            raise InputError(f"The formula must name an outcome and terms, as in 'y ~ x'; got {text!r}.")
        others = [name for name in columns if name != target]
        suffix, nominal_terms, dispersion_terms = parse_parts(nominal, dispersion, others)
        terms, target = (
            Terms(location, nominal_terms, dispersion_terms, random),
            f"interval({', '.join(bounds)})" if bounds else target,
        )
        return cls(text + suffix, target, terms, **roles, bounds=bounds)

    @property
    def outcome_columns(self) -> list[str]:
        return list(self.bounds or [self.target])

    @property
    def weights(self) -> str | None:
        return self.frequency_weights or self.sampling_weights

    def needed_columns(self) -> list[str]:
        """All but the weights."""
        return list(
            dict.fromkeys([*self.outcome_columns, *self.terms.inputs(), *filter(None, [self.cluster])])
        )

    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.needed_columns(), *filter(None, [self.weights])]))

    def complete(self, frame: pd.DataFrame) -> np.ndarray:
        """The rows with nothing missing. An interval needs only one of its ends."""
        complete = complete_rows(frame, [name for name in self.columns() if name not in self.bounds])
        return complete & frame[list(self.bounds)].notna().any(axis=1).to_numpy() if self.bounds else complete

    def batch(self, frame: pd.DataFrame) -> Batch:
        """The model's columns, in the rows that are complete and have weight."""
        columns = self.columns()
        require_columns(frame, columns)
        complete, omissions = self.complete(frame), Omissions()
        # In the frame's own order, which spares pandas a copy.
        frame = frame[list(frame.columns[frame.columns.isin(columns)])]
        if not complete.all():
            lacking = +Counter({name: int(frame[name][~complete].isna().sum()) for name in columns})
            frame, omissions = frame[complete], Omissions(int((~complete).sum()), 0, lacking)
        weight = finite_vector(f"The weights {self.weights!r}", frame[self.weights]) if self.weights else None
        if (
            weight is not None
            and self.frequency_weights
            and (odd := abs(weight - weight.round()) > 1e-6).any()
        ):
            raise InputError(
                f"frequency_weights count rows, but {self.weights!r} holds {weight[odd][0]:g}. Taken for counts, survey "
                "weights make the errors far too small: give them as sampling_weights."
            )
        cluster = frame[self.cluster] if self.cluster else None
        labels = frame[list(self.bounds) or self.target]
        return Batch(frame, labels, weight, None, cluster, omissions).without_weightless()


def parse_parts(
    nominal: Any, dispersion: Any, columns: list[str]
) -> tuple[str, tuple[Term, ...], tuple[Term, ...]]:
    """Reads the nominal and dispersion options: a suffix that shows them after the formula, and their terms."""
    suffix, found = "", {}
    for option, text in (("nominal", nominal), ("scale", dispersion)):
        if text is not None:
            target, found[option] = parse(text, tuple(columns)) if isinstance(text, str) else ("", ())
            if target is not None or any(map(is_offset, found[option])):
                raise InputError(
                    f"{option} must be terms alone, as in '~ a + b', with no offset; got {text!r}."
                )
            suffix += f", {option} {text}"
    return suffix, found.get("nominal", ()), found.get("scale", ())
