"""Turns raw frames into design matrices, the same way at training and ever after."""

import re
from collections import Counter
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import accumulate
from math import prod
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic import Formula, ModelSpec
from formulaic.errors import FormulaicError
from formulaic.parser import types as formulaic_types
from scipy import sparse

from ordinate.core import MAX_DENSE_PARAMETERS, WithCodes
from ordinate.core.dummies import sparse_dummies
from ordinate.core.levels import carried_order
from ordinate.data import (
    categories_of,
    category_codes,
    column_kind,
    is_all_numbers,
    numbers,
    refuse_identifier,
    require_columns,
)
from ordinate.errors import InputError
from ordinate.formula.code import evaluate
from ordinate.formula.functions import learn_levels
from ordinate.formula.terms import Factor, Term, term_name, variables_of

_MANY_VALUES = 100
_PLAIN_CATEGORY = re.compile(r"C\((\w+|`[^`]+`)\)")


class Settled(NamedTuple):
    """What passes over all the partitions found, so that a design can be learned from only a few rows."""

    categories: dict[str, list[Any]]
    state: dict[str, Any]
    moments: Callable[[Design], tuple[np.ndarray, np.ndarray]] | None = None
    """Gives the mean and the standard deviation of each column of a design."""


@dataclass
class Design:
    """Terms, with the types, categories and knots of training. It is plain data, so it can be saved."""

    terms: list[Term]
    kinds: dict[str, str]
    categories: dict[str, list[Any]]
    state: dict[str, Any] = field(default_factory=dict)
    """What transforms learned, such as knots."""
    columns: list[list[str]] = field(default_factory=list)
    """The names of each term's columns."""
    orders: dict[str, list[Any]] = field(default_factory=dict)
    """All the categories of each ordered column, seen or not, which code may compare it with."""
    has_intercept: bool = True
    """If not, the first category gets a column for every value."""
    leading: list[int] = field(default_factory=list)
    """The terms that are coded first, and so get the contrasts that they would have alone."""

    @classmethod
    def learn(
        cls,
        terms: Any,
        frame: pd.DataFrame,
        rows: int,
        settled: Settled | None = None,
        is_compact: bool = False,
        **coding: Any,
    ) -> tuple[Design, Any]:
        """The design of these terms on rows with nothing missing, and its matrix."""
        variables = variables_of(terms)
        require_columns(frame, variables)
        kinds = {name: column_kind(frame[name]) for name in variables}
        categories = {
            name: settled.categories[name] if settled else categories_of(frame[name])
            for name in variables
            if kinds[name] == "category"
        }
        ordered = {name: order for name in categories if (order := carried_order(frame[name]))}
        orders = {name: list(dict.fromkeys(order + categories[name])) for name, order in ordered.items()}
        design = cls(
            list(terms), kinds, categories, deepcopy(settled.state) if settled else {}, [], orders, **coding
        )
        if not is_compact:
            design._refuse_too_many_dummies(frame, rows, None)
            return design, design.matrix(frame)
        for factor, *_ in design.terms:
            if factor.is_code and _PLAIN_CATEGORY.fullmatch(factor.text):
                learn_levels(frame[factor.variables()[0]], None, design.state.setdefault(factor.text, {}))
        design._refuse_too_many_dummies(frame, rows, design.coded_term())
        return design, design.compact_matrix(frame)

    @property
    def names(self) -> list[str]:
        return [name for names in self.columns for name in names]

    def coded_term(self) -> int | None:
        """The place of the category that has the most values, if those are many and it is in no interaction."""
        sizes = self._large_categories()
        return max(sizes, key=sizes.__getitem__, default=None)

    def _large_categories(self) -> dict[int, int]:
        """The number of values, by the place of the term."""
        uses, sizes = Counter(factor for term in self.terms for factor in term), {}
        for place, (factor, *others) in enumerate(self.terms):
            if not others and uses[factor] == 1 and self.has_intercept:
                sizes[place] = len(self._values_of(factor))
        return {place: size for place, size in sizes.items() if size >= _MANY_VALUES}

    def _values_of(self, factor: Factor) -> list[Any]:
        """Those of a plain category, or of C(column) once it has learned them."""
        if _PLAIN_CATEGORY.fullmatch(factor.text) and factor.is_code:
            return self.state.get(factor.text, {}).get("levels", [])
        return [] if factor.is_code else self.categories.get(factor.text, [])

    def codes(self, place: int, frame: pd.DataFrame) -> np.ndarray:
        (factor,) = self.terms[place]
        require_columns(frame, factor.variables())
        return category_codes(frame[factor.variables()[0]], self._values_of(factor)).astype(np.intp)

    def compact_matrix(self, frame: pd.DataFrame) -> np.ndarray | WithCodes:
        """As `matrix`, but the category with the most values stays as its codes, and other large ones are sparse."""
        if (coded := self.coded_term()) is None:
            return self.matrix(frame)
        sizes = self._large_categories()
        small = [place for place in range(len(self.terms)) if place not in sizes]
        by_term = dict(zip(small, self._evaluate([self.terms[place] for place in small], frame), strict=True))
        self.columns = self.columns or [
            list(by_term[place])
            if place in by_term
            else [f"{first.text}[T.{value}]" for value in self._values_of(first)[1:]]
            for place, (first, *_) in enumerate(self.terms)
        ]
        if len(sizes) == 1:
            others = _stacked(list(by_term.values()), len(frame))
        else:
            parts = [
                sparse_dummies(self.codes(place, frame), sizes[place])
                if place in sizes
                else sparse.csr_array(_stacked([by_term[place]], len(frame)))
                for place in range(len(self.terms))
                if place != coded
            ]
            others = sparse.hstack(parts, format="csr")
        return WithCodes(others, self.codes(coded, frame), sizes[coded], sum(map(len, self.columns[:coded])))

    def matrix(self, frame: pd.DataFrame) -> np.ndarray:
        """(N, P), for rows with nothing missing."""
        if (plain := self._plain_numbers(frame)) is not None:
            self.columns = [[name] for name in plain.columns]
            # The solver converts a block at a time, so float32 needs no copy either.
            return plain.to_numpy(np.float32 if all(plain.dtypes == np.float32) else np.float64)
        by_term = self._evaluate(self.terms, frame)
        self.columns = self.columns or [list(values) for values in by_term]
        return _stacked(by_term, len(frame))

    def _plain_numbers(self, frame: pd.DataFrame) -> pd.DataFrame | None:
        """The columns, if each term is one that holds numbers: pandas may then hand them over uncopied."""
        if len(self.terms) < 2 or any(len(term) > 1 or term[0].is_code for term in self.terms):
            return None
        require_columns(frame, self.kinds)
        columns = frame[list(self.kinds)]
        return columns if set(self.kinds.values()) == {"number"} and is_all_numbers(columns) else None

    def columns_using(self, variable: str, frame: pd.DataFrame, coded: int | None) -> dict[int, Any]:
        """The values of the columns that `variable` can change, by position, less the term that is `coded`."""
        # A term's contrasts depend on the terms that share its factors, so those come too.
        factors = {factor for term in self.terms for factor in term if variable in factor.variables()}
        factors -= set(() if coded is None else self.terms[coded])
        terms: list[Term] = []
        while terms != (terms := [term for term in self.terms if factors.intersection(term)]):
            factors.update(*terms)
        starts = dict(zip(self.terms, accumulate(map(len, self.columns), initial=0), strict=False))
        return {
            position: values
            for term, columns in zip(terms, self._evaluate(terms, frame), strict=True)
            for position, values in enumerate(columns.values(), starts[term])
        }

    def _evaluate(self, terms: list[Term], frame: pd.DataFrame) -> list[dict[str, Any]]:
        require_columns(frame, variables := variables_of(terms))
        values = {name: self._variable(frame[name], self.kinds[name]) for name in variables}
        uses = Counter(factor for term in terms for factor in term)
        found: dict[Term, dict[str, Any]] = {}
        # A column on its own needs none of formulaic's machinery, which costs more than the fit.
        for term in terms:
            if len(term) == 1 and uses[term[0]] == 1 and not term[0].is_code and self.has_intercept:
                found[term] = self._lone_columns(term[0].text, values[term[0].text])
        leading = {self.terms[place] for place in self.leading}
        if rest := sorted(
            (term for term in terms if term not in found), key=lambda term: term not in leading
        ):
            found |= self._materialise(rest, values, frame)
        return [found[term] for term in terms]

    def _lone_columns(self, name: str, values: Any) -> dict[str, Any]:
        if name not in self.categories:
            return {name: values}
        labels = self.categories[name]
        dummies = {f"{name}[T.{label}]": values.codes == k for k, label in enumerate(labels) if k}
        return dummies or {name: 1.0}

    def _variable(self, column: pd.Series, kind: str) -> Any:
        if kind != "category":
            return numbers(column, kind)
        categories = self.categories[column.name]
        return pd.Categorical.from_codes(category_codes(column, categories), categories)

    def _materialise(
        self, terms: list[Term], values: dict[str, Any], frame: pd.DataFrame
    ) -> dict[Term, dict[str, Any]]:
        """formulaic is handed each factor's values, and only chooses the contrasts and multiplies."""
        factors = {
            factor.text: values[factor.text] if not factor.is_code else self._computed(factor, values, frame)
            for term in terms
            for factor in term
        }
        factors = {
            text: pd.Series(value) if isinstance(value, pd.Categorical) else value
            for text, value in factors.items()
        }
        # Stand-ins keep a column called 1 apart from the intercept.
        make, names = formulaic_types.Factor, {text: f"\0{text}" for text in factors}
        parsed = [
            formulaic_types.Term([make(names[factor.text], eval_method="lookup") for factor in term])
            for term in terms
        ]
        constant = [formulaic_types.Term([make("1", eval_method="literal")])] * self.has_intercept
        formula = Formula.from_spec([*constant, *parsed], ordering="none")
        try:
            spec = ModelSpec(formula, na_action="ignore")
            matrix = spec.get_model_matrix(
                pd.DataFrame(index=range(len(frame))),
                context={names[text]: factors[text] for text in factors},
            )
        except FormulaicError as error:
            raise InputError(str(error).replace("\0", "")) from None
        built = zip(terms, matrix.model_spec.structure[len(constant) :], strict=True)
        return {
            term: {name.replace("\0", ""): matrix[name].to_numpy() for name in part.columns}
            for term, part in built
        }

    def _computed(self, factor: Factor, values: dict[str, Any], frame: pd.DataFrame) -> Any:
        columns = {name: values[name] for name in factor.variables()}
        for name in columns:
            # Widened, a float32 0.3 would be greater than 0.3.
            if str(frame[name].dtype).lower().startswith("float32") and factor.jumps():
                columns[name] = columns[name].astype(np.float32)
        for name in columns.keys() & self.orders.keys():
            columns[name] = columns[name].set_categories(self.orders[name], ordered=True)
        return evaluate(factor, columns, self.state)

    def spans(self, whole: Term, part: Term) -> bool:
        """Whether `part` is `whole` less some categories. `a:b` is coded against `a`'s first, so they go together."""
        return set(part) <= set(whole) and all(map(self._is_categorical, set(whole) - set(part)))

    def _is_categorical(self, factor: Factor) -> bool:
        return (
            factor.calls("C") or f"C({factor.text})" in self.state
            if factor.is_code
            else factor.text in self.categories
        )

    def _refuse_too_many_dummies(self, frame: pd.DataFrame, rows: int, coded: int | None) -> None:
        sizes = {name: len(categories) for name, categories in self.categories.items()}
        total = 0
        for place, term in enumerate(self.terms):
            for factor in term:
                if factor.calls("C"):
                    sizes[factor.text] = max(frame[factor.variables()].nunique(), default=1)
                elif factor.text in sizes:
                    refuse_identifier(factor.text, sizes[factor.text], rows)
                elif factor.is_code:
                    sizes[factor.text] = 1 + factor.width()
            width = 0 if place == coded else prod(max(sizes.get(factor.text, 2) - 1, 1) for factor in term)
            total += width
            if width > 1 and total > MAX_DENSE_PARAMETERS:
                raise InputError(
                    f"With {term_name(term)!r} the design has {total:,} columns; the limit is {MAX_DENSE_PARAMETERS:,}. "
                    "Use smaller splines, merge rare categories, or use a random effect, (1 | group)."
                )


def _stacked(by_term: list[dict[str, Any]], rows: int) -> np.ndarray:
    matrix = np.empty((sum(map(len, by_term)), rows))
    for row, values in zip(matrix, (values for term in by_term for values in term.values()), strict=True):
        row[:] = values
    return matrix.T
