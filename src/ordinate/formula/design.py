"""Turns raw frames into design matrices, the same way at training and ever after."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import accumulate
from math import prod
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic import ModelSpec, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser import types as formulaic_types

from ordinate.core import MAX_DENSE_PARAMETERS
from ordinate.data import (
    categories_of,
    category_codes,
    column_kind,
    is_all_numbers,
    numbers,
    refuse_identifier,
    require_columns,
)
from ordinate.errors import InputError, listing
from ordinate.formula.terms import FUNCTIONS, Term, term_name, variables_of

_ROWS_TO_CHECK = 3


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

    @classmethod
    def learn(
        cls, terms: Any, frame: pd.DataFrame, rows: int, settled: Settled | None = None
    ) -> tuple[Design, np.ndarray]:
        """The design of these terms on rows with nothing missing, and its matrix."""
        variables = variables_of(terms)
        require_columns(frame, variables)
        kinds = {name: column_kind(frame[name]) for name in variables}
        categories = {
            name: settled.categories[name] if settled else categories_of(frame[name])
            for name in variables
            if kinds[name] == "category"
        }
        design = cls(list(terms), kinds, categories, dict(settled.state) if settled else {})
        design._refuse_too_many_dummies(frame, rows)
        matrix = design.matrix(frame)
        if any(factor.is_code for term in terms for factor in term):
            design._refuse_dependence_on_other_rows(frame, matrix)
        return design, matrix

    @property
    def names(self) -> list[str]:
        return [name for names in self.columns for name in names]

    def matrix(self, frame: pd.DataFrame) -> np.ndarray:
        """(N, P), for rows with nothing missing."""
        if (plain := self._plain_numbers(frame)) is not None:
            self.columns = [[name] for name in plain.columns]
            # The solver converts a block at a time, so float32 needs no copy either.
            return plain.to_numpy(np.float32 if all(plain.dtypes == np.float32) else np.float64)
        by_term = self._evaluate(self.terms, frame)
        columns = [list(values) for values in by_term]
        for term, now, in_training in zip(self.terms, columns, self.columns, strict=False):
            if now != in_training:
                raise InputError(
                    f"The categories of {term_name(term)!r} change with the rows. Wrap it in C()."
                )
        self.columns = columns
        matrix = np.empty((sum(map(len, columns)), len(frame)))
        for row, values in zip(matrix, (values for term in by_term for values in term.values()), strict=True):
            row[:] = values
        return matrix.T

    def _plain_numbers(self, frame: pd.DataFrame) -> pd.DataFrame | None:
        """The columns, if each term is one that holds numbers: pandas may then hand them over uncopied."""
        if len(self.terms) < 2 or any(len(term) > 1 or term[0].is_code for term in self.terms):
            return None
        require_columns(frame, self.kinds)
        columns = frame[list(self.kinds)]
        return columns if set(self.kinds.values()) == {"number"} and is_all_numbers(columns) else None

    def columns_using(self, variable: str, frame: pd.DataFrame) -> dict[int, Any]:
        """The values of the columns that `variable` can change, by position. Other terms are not computed."""
        # A term's contrasts depend on the terms that share its factors, so those come too.
        factors = {factor for term in self.terms for factor in term if variable in factor.variables()}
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
            if len(term) == 1 and uses[term[0]] == 1 and not term[0].is_code:
                found[term] = self._lone_columns(term[0].text, values[term[0].text])
        if rest := [term for term in terms if term not in found]:
            inputs = pd.DataFrame({name: values[name] for name in variables_of(rest)}, copy=False)
            found |= self._materialise(rest, inputs)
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

    def _materialise(self, terms: list[Term], frame: pd.DataFrame) -> dict[Term, dict[str, Any]]:
        make = formulaic_types.Factor
        parsed = [formulaic_types.Term([make("1", eval_method="literal")])]
        for term in terms:
            factors = [make(text, eval_method="python" if is_code else "lookup") for text, is_code in term]
            parsed.append(formulaic_types.Term(factors))
        formula = SimpleFormula(parsed, _ordering="none")
        spec = ModelSpec(formula, na_action="ignore", transform_state=self.state)
        try:
            with np.errstate(all="ignore"):
                matrix = spec.get_model_matrix(frame, context=FUNCTIONS)
        except FormulaicError as error:
            cause = error.__cause__
            raise (cause if isinstance(cause, InputError) else InputError(str(error))) from None
        self.state = matrix.model_spec.transform_state
        built = zip(terms, matrix.model_spec.structure[1:], strict=True)
        return {term: {name: matrix[name].to_numpy() for name in part.columns} for term, part in built}

    def _refuse_too_many_dummies(self, frame: pd.DataFrame, rows: int) -> None:
        sizes = {name: len(categories) for name, categories in self.categories.items()}
        total = 0
        for term in self.terms:
            for factor in term:
                if factor.calls("C"):
                    sizes[factor.text] = max(frame[factor.variables()].nunique(), default=1)
                elif factor.text in sizes:
                    refuse_identifier(factor.text, sizes[factor.text], rows)
            width = prod(max(sizes.get(factor.text, 2) - 1, 1) for factor in term)
            total += width
            if width > 1 and total > MAX_DENSE_PARAMETERS:
                raise InputError(
                    f"With {term_name(term)!r} the design has {total:,} columns; the limit is {MAX_DENSE_PARAMETERS:,}. "
                    "Merge rare categories, or use a random effect, (1 | group)."
                )

    def _refuse_dependence_on_other_rows(self, frame: pd.DataFrame, matrix: np.ndarray) -> None:
        """A term like I(x - x.mean()) would silently mean something else on new rows."""
        rows = np.linspace(0, len(frame) - 1, _ROWS_TO_CHECK).astype(int)
        again = np.concatenate([self.matrix(frame.iloc[part]) for part in (rows[:1], rows[1:])])
        slack = 1e-9 * np.nan_to_num(abs(again)).max(0)
        same = np.isclose(again, matrix[rows], rtol=1e-9, atol=slack, equal_nan=True)
        if not same.all():
            raise InputError(
                f"The columns {listing(np.array(self.names)[~same.all(0)])} depend on other rows, so they could not "
                "be rebuilt for new data. Use center() or scale(), or compute them in the data first."
            )
