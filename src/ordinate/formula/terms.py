"""Parses formulas into plain terms, and holds the functions that a formula may call."""

import ast
import re
from functools import lru_cache, partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic import Formula, transforms
from formulaic.errors import FormulaicError
from formulaic.transforms import stateful_transform

from ordinate.data import categories_of, category_codes
from ordinate.errors import InputError

INTERCEPT = "Intercept"
_QUOTED = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|`([^`]*)`""")


class Factor(NamedTuple):
    """A column or a piece of code. A term is a product of these, as `a:log(b)` is of two."""

    text: str
    is_code: bool
    """False if `text` is just the name of a column."""

    def syntax(self) -> tuple[ast.Expression, dict[str, str]]:
        """The code's tree, and the column behind each stand-in for a name in backticks."""
        names: dict[str, str] = {}

        def stand_in(match: re.Match) -> str:
            names[alias := f"column{match.start()}_"] = match[2]
            return match[1] or f" {alias} "

        return ast.parse(_QUOTED.sub(stand_in, self.text).strip(), mode="eval"), names

    def calls(self, function: str) -> bool:
        """Whether its code begins with a call of this function."""
        return self.is_code and self.text.startswith(f"{function}(")

    def nodes(self) -> list[ast.AST]:
        """Every part of its code; none for a plain column."""
        return list(ast.walk(self.syntax()[0])) if self.is_code else []

    def learns(self) -> bool:
        """Whether it calls a transform that remembers something of the training rows."""
        called = [ast.unparse(node.func) for node in self.nodes() if isinstance(node, ast.Call)]
        known = transforms.TRANSFORMS | FUNCTIONS
        return any(hasattr(known.get(name), "__is_stateful_transform__") for name in called)

    def is_category_of_a_column(self) -> bool:
        """Whether this is C(name, ...)."""
        call = self.syntax()[0].body if self.calls("C") else None
        return isinstance(call, ast.Call) and bool(call.args) and isinstance(call.args[0], ast.Name)

    def variables(self) -> list[str]:
        if not self.is_code:
            return [self.text]
        tree, names = self.syntax()
        nodes = list(ast.walk(tree))
        called = {node.func for node in nodes if isinstance(node, ast.Call)}
        found = [node.id for node in nodes if isinstance(node, ast.Name) and node not in called]
        return [names.get(name, name) for name in found if name not in _NAMESPACES]


Term = tuple[Factor, ...]


def term_name(term: Term) -> str:
    return ":".join(factor.text for factor in term)


def variables_of(terms: Any) -> list[str]:
    return list(dict.fromkeys(name for term in terms for factor in term for name in factor.variables()))


def is_offset(term: Term) -> bool:
    return any(factor.calls("offset") for factor in term)


@lru_cache(maxsize=64)
def parse(formula: str, columns: tuple[str, ...]) -> tuple[str | None, tuple[Term, ...]]:
    """The target's name, if any, and the terms. `.` stands for the other `columns`."""
    try:
        parsed: Any = Formula(formula, _context={"__formulaic_variables_available__": columns})
    except (FormulaicError, SyntaxError, AttributeError, LookupError, TypeError, ValueError) as error:
        reason = re.sub(r"\x1b\[[0-9;]*m", "", str(error)).partition("\n")[0]
        raise InputError(
            f"Cannot read the formula {formula!r}: {reason} Put odd names in `backticks`."
        ) from None
    if not hasattr(parsed, "lhs"):
        return None, _terms(parsed, formula)
    left, right = _terms(parsed.lhs, formula), _terms(parsed.rhs, formula)
    factors = list(chain(*left))
    if len(factors) != 1 or factors[0].is_code:
        raise InputError(
            f"The left side of {formula!r} must be one column's name. Give its order with levels=."
        )
    return factors[0].text, right


def has_intercept(terms: str) -> bool:
    """For text that `parse` has accepted."""
    parsed: Any = Formula(terms)
    return any(str(term) == "1" for term in parsed)


def _terms(side: Any, formula: str) -> tuple[Term, ...]:
    """One side's terms, without the intercept, as the thresholds take its place."""
    if isinstance(side, tuple) or not all(hasattr(term, "factors") for term in side):
        raise InputError(f"The formula {formula!r} has several parts. Write random effects as (1 | group).")
    terms = []
    for term in side:
        methods = [(factor.expr, factor.eval_method.value) for factor in term.factors]
        terms.append(
            tuple(Factor(text, method == "python") for text, method in methods if method != "literal")
        )
    if any(is_offset(term) and len(term) > 1 for term in terms):
        raise InputError(f"An offset cannot be part of an interaction, as it is in {formula!r}.")
    return tuple(filter(None, terms))


@stateful_transform
def _categorical(data: Any, contrasts: Any = None, *, levels: Any = None, _state: Any = None) -> Any:
    """formulaic's C, but an unseen value is refused instead of passing as the reference category."""
    column = pd.Series(data)
    if "levels" not in _state:
        found = categories_of(column) if levels is None else list(levels)
        _state["levels"] = [int(v) if isinstance(v, float) and v.is_integer() else v for v in found]
    values = pd.Categorical.from_codes(category_codes(column, _state["levels"]), _state["levels"])
    return transforms.C(pd.Series(values), contrasts)


def _with_defaults(transform: Any, **defaults: Any) -> Any:
    def call(data: Any, *args: Any, _state: Any = None, **options: Any) -> Any:
        return transform(data, *args, _state=_state, **defaults | options)

    return stateful_transform(call)


_NAMESPACES = {"np", "contr"}
FUNCTIONS: dict[str, Any] = {
    "C": _categorical,
    # As in R, a spline goes on beyond the training range, and leaves the constant to the intercept.
    "bs": _with_defaults(transforms.basis_spline, extrapolation="extend"),
    "cr": _with_defaults(transforms.natural_cubic_spline, constraints="center"),
    "cc": _with_defaults(transforms.cyclic_cubic_spline, constraints="center"),
    "offset": transforms.identity,
    "exp10": partial(np.power, 10.0),
    **{name: getattr(np, name) for name in ("abs", "sqrt", "log1p", "sin", "cos")},
}
"""Beside formulaic's own: I, log, exp, poly, center, scale and the rest."""
