"""Parses formulas into plain terms."""

import ast
import keyword
import re
import unicodedata
from collections.abc import Iterator
from copy import deepcopy
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

from formulaic import Formula
from formulaic.errors import FormulaicError

from ordinate.errors import InputError
from ordinate.formula.functions import NAMESPACES, STEPS

INTERCEPT = "Intercept"
_TEXT = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
# Q("name") is patsy's way to quote. Text is matched so that nothing inside it is taken for a name.
_NAMES = re.compile(rf"""\bQ\(\s*(?:"([^"]+)"|'([^']+)')\s*\)|{_TEXT}|`([^`]+)`|(?<![\w.])([^\W\d][\w.]*)""")
_STAND_IN = re.compile(r"_column(\d+)_")
# formulaic either cannot read these, or gives them another meaning than R does.
_R_SYNTAX = {
    "%in%": "Write a:b for a within b, and x.isin([1, 2]) for a test of membership.",
    "%%": "Write a remainder as I(x % 10).",
    "!(?!=)": "Write I(~a) for 'not'.",
    r"\bas\.factor\(": "Write C(x).",
    r"-\s*offset\(": "Write + offset(-x) to subtract an offset.",
}


class Factor(NamedTuple):
    """A column or a piece of code. A term is a product of these, as `a:log(b)` is of two."""

    text: str
    is_code: bool
    """False if `text` is just the name of a column."""

    def syntax(self) -> ast.Expression:
        """The code's tree. The `id` of a name in backticks is that name as it is."""
        names: list[str] = []
        tree = ast.parse(_with_stand_ins(self.text, names, ()).strip(), mode="eval")
        for node in ast.walk(tree):
            if isinstance(node, ast.Name) and (match := _STAND_IN.fullmatch(node.id)):
                node.id = names[int(match[1])]
        return tree

    def calls(self, function: str) -> bool:
        """Whether its code begins with a call of this function."""
        return self.is_code and self.text.startswith(f"{function}(")

    def nodes(self) -> list[ast.AST]:
        """Every part of its code; none for a plain column."""
        return list(ast.walk(self.syntax())) if self.is_code else []

    def is_category_of_a_column(self) -> bool:
        """Whether this is C(name, ...)."""
        call = self.syntax().body if self.calls("C") else None
        return isinstance(call, ast.Call) and bool(call.args) and isinstance(call.args[0], ast.Name)

    def is_natural_spline(self) -> bool:
        return self.calls("ns") or self.calls("rcs")

    def width(self) -> int:
        """How many columns a spline or a polynomial asks for, read from its code; else 1."""
        call = self.syntax().body
        if not (isinstance(call, ast.Call) and any(map(self.calls, ("bs", "cr", "cc", "ns", "rcs", "poly")))):
            return 1
        size = next((each.value for each in call.keywords if each.arg in ("df", "degree", "knots")), None)
        match size or next(iter(call.args[1:]), None):
            case ast.Constant(value=int(count)):
                return count
            case ast.List(elts=knots):
                return len(knots)
        return 3

    def jumps(self) -> bool:
        """Whether it is a step function, whose slope says nothing."""
        nodes = self.nodes()
        for node in nodes:
            # A comparison that only switches a product on, as in (x - 5) * (x > 5), makes a hinge.
            is_product = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult)
            if is_product and {type(part) for part in ast.iter_child_nodes(node)} >= {ast.Compare, ast.BinOp}:
                return False
        called = {ast.unparse(node.func).rpartition(".")[2] for node in nodes if isinstance(node, ast.Call)}
        return bool(called & set(STEPS.split())) or any(
            isinstance(node, ast.Compare | ast.FloorDiv | ast.Mod) for node in nodes
        )

    def variables(self) -> list[str]:
        return [node.id for node in column_nodes(self.syntax())] if self.is_code else [self.text]


def column_nodes(tree: ast.AST) -> Iterator[ast.Name]:
    """The names that stand for columns. A name's place decides, so a column may be called `scale` or `np`."""
    others: set[ast.AST] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Call):
            others.update(
                [node.func, *node.args] if getattr(node.func, "attr", "") == "astype" else [node.func]
            )
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", "") in NAMESPACES:
            others.add(node.value)
        elif isinstance(node, ast.Name) and node not in others:
            yield node


def quoted(tree: ast.AST) -> str:
    """Code as text, with backticks around the names that need them."""
    for node in ast.walk(tree := deepcopy(tree)):
        if isinstance(node, ast.Name) and not (_is_plain(node.id) and node.id.isidentifier()):
            node.id = f"`{node.id}`"
    return ast.unparse(tree)


def _is_plain(name: str) -> bool:
    """Whether formulaic and Python both read this name as it is."""
    is_word = (
        name.replace(".", "_").isidentifier() and not name.startswith(".") and not keyword.iskeyword(name)
    )
    return is_word and unicodedata.normalize("NFKC", name) == name


def _stand_in(name: str, names: list[str]) -> str:
    names += [name] * (name not in names)
    return f"_column{names.index(name)}_"


def _with_stand_ins(text: str, names: list[str], columns: Any) -> str:
    """Each quoted name, and each bare one that is an awkward column's, becomes a safe one that points into `names`."""

    def replaced(match: re.Match) -> str:
        name = (
            match[1]
            or match[2]
            or match[3]
            or (match[4] if match[4] in columns and not _is_plain(match[4]) else None)
        )
        return f" {_stand_in(name, names)} " if name else match[0]

    return _NAMES.sub(replaced, text)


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
    names: list[str] = []
    text = _with_stand_ins(formula, names, set(columns))
    bare = re.sub(_TEXT, "", text)
    for pattern, advice in _R_SYNTAX.items():
        if re.search(pattern, bare):
            raise InputError(f"Cannot read the formula {formula!r}. {advice}")
    # A plain name that was quoted is still one column, however the rest of the formula spells it.
    text = _STAND_IN.sub(
        lambda match: f"`{name}`" if _is_plain(name := names[int(match[1])]) else match[0], text
    )
    available = [name if _is_plain(name) else _stand_in(name, names) for name in columns]
    try:
        parsed: Any = Formula.from_spec(text, context={"__formulaic_variables_available__": available})
    except (FormulaicError, SyntaxError, AttributeError, LookupError, TypeError, ValueError) as error:
        reason = re.sub(r"\x1b\[[0-9;]*m", "", str(error)).partition("\n")[0]
        raise InputError(
            f"Cannot read the formula {formula!r}: {reason} Put odd names in `backticks`."
        ) from None
    if not hasattr(parsed, "lhs"):
        return None, _terms(parsed, formula, names)
    left, right = _terms(parsed.lhs, formula, names), _terms(parsed.rhs, formula, names)
    factors = list(chain(*left))
    if len(factors) != 1 or factors[0].is_code:
        raise InputError(
            f"The left side of {formula!r} must be one column's name, or interval(low, high) with two. Give its order with levels=."
        )
    return factors[0].text, right


def has_intercept(terms: str) -> bool:
    """For text that `parse` has accepted."""
    parsed: Any = Formula(_with_stand_ins(terms, [], ()))
    return any(str(term) == "1" for term in parsed)


def _restored(factor: Any, names: list[str]) -> str:
    quote = "`" * (factor.eval_method.value == "python")
    return _STAND_IN.sub(lambda match: quote + names[int(match[1])] + quote, factor.expr)


def _terms(side: Any, formula: str, names: list[str]) -> tuple[Term, ...]:
    """One side's terms, without the intercept, as the thresholds take its place."""
    if isinstance(side, tuple) or not all(hasattr(term, "factors") for term in side):
        raise InputError(f"The formula {formula!r} has several parts. Write random effects as (1 | group).")
    terms = []
    for term in side:
        methods = [(_restored(factor, names), factor.eval_method.value) for factor in term.factors]
        terms.append(
            tuple(Factor(text, method == "python") for text, method in methods if method != "literal")
        )
    if any(is_offset(term) and len(term) > 1 for term in terms):
        raise InputError(f"An offset cannot be part of an interaction, as it is in {formula!r}.")
    return tuple(filter(None, terms))
