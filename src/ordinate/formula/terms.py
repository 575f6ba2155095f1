"""Parses formulas into plain terms, and holds the functions that a formula may call."""

import ast
import re
from functools import lru_cache, partial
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

    def learns(self) -> bool:
        """Whether it calls a transform that remembers something of the training rows."""
        calls = (
            [node.func for node in ast.walk(self.syntax()[0]) if isinstance(node, ast.Call)]
            if self.is_code
            else []
        )
        known = (transforms.TRANSFORMS | FUNCTIONS).get
        return any(hasattr(known(ast.unparse(call)), "__is_stateful_transform__") for call in calls)

    def is_category_of_a_column(self) -> bool:
        """Whether this is C(name, ...)."""
        call = self.syntax()[0].body if self.is_code and self.text.startswith("C(") else None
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
    return any(factor.is_code and factor.text.startswith("offset(") for factor in term)


@lru_cache(maxsize=64)
def parse(formula: str, columns: tuple[str, ...]) -> tuple[str | None, tuple[Term, ...]]:
    """The outcome's name, if any, and the terms. `.` stands for the other `columns`."""
    try:
        parsed: Any = Formula(formula, _context={"__formulaic_variables_available__": columns})
    except (FormulaicError, SyntaxError, AttributeError, LookupError, TypeError, ValueError) as error:
        reason = re.sub(r"\x1b\[[0-9;]*m", "", str(error)).partition("\n")[0]
        raise InputError(
            f"Cannot read the formula {formula!r}: {reason} Put odd names in `backticks`."
        ) from None
    sides = [
        _terms(side, formula) for side in ((parsed.lhs, parsed.rhs) if hasattr(parsed, "lhs") else (parsed,))
    ]
    if len(sides) == 1:
        return None, sides[0]
    if len(sides[0]) != 1 or len(sides[0][0]) != 1 or sides[0][0][0].is_code:
        raise InputError(
            f"The left side of {formula!r} must be one column's name. Give its order with levels=."
        )
    return sides[0][0][0].text, sides[1]


def has_intercept(terms: str) -> bool:
    """For text that `parse` has accepted."""
    parsed: Any = Formula(terms)
    return any(str(term) == "1" for term in parsed)


def _terms(side: Any, formula: str) -> tuple[Term, ...]:
    """Without the intercept, which the thresholds play."""
    if isinstance(side, tuple) or not all(hasattr(term, "factors") for term in side):
        raise InputError(f"The formula {formula!r} has several parts. Write random effects as (1 | group).")
    terms = [
        tuple(
            Factor(f.expr, f.eval_method.value == "python")
            for f in term.factors
            if f.eval_method.value != "literal"
        )
        for term in side
    ]
    if any(is_offset(term) and len(term) > 1 for term in terms):
        raise InputError(f"An offset cannot be part of an interaction, as it is in {formula!r}.")
    return tuple(term for term in terms if term)


@stateful_transform
def _categorical(data: Any, contrasts: Any = None, *, levels: Any = None, _state: Any = None) -> Any:
    """formulaic's C, but an unseen value is refused instead of passing as the reference level."""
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
