"""Checks and runs the code of a factor, so that it means the same whatever the columns are called and on any rows."""

import ast
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from ordinate.errors import InputError
from ordinate.formula import functions
from ordinate.formula.functions import FUNCTIONS, NAMESPACES
from ordinate.formula.terms import Factor, column_nodes, quoted

_LOGIC = (ast.BitAnd, ast.BitOr, ast.Invert)
_SPELLINGS = {
    ast.BitXor: "Write a power as x**2.",
    ast.BoolOp: "Write (a) & (b) for 'and', and (a) | (b) for 'or'.",
    ast.Not: "Write ~(a) for 'not'.",
    ast.IfExp: "Write np.where(test, a, b).",
    ast.In: "Write x.isin([a, b]).",
    ast.NotIn: "Write ~x.isin([a, b]).",
}
_OTHER_ROWS = (
    "may depend on other rows, so it could not be rebuilt for new data. Use center() or scale(), write a statistic "
    "as a number, or compute the column in the data first."
)


def evaluate(factor: Factor, columns: Mapping[str, Any], state: dict[str, Any]) -> Any:
    """The factor's values. `state` keeps what its transforms learn, by the text of each call."""
    code, variables = _compiled(factor)
    known = FUNCTIONS | {
        "_number": _number,
        "_flag": _flag,
        "_states": state,
        "_columns": [pd.Series(columns[v], name=v) for v in variables],
    }
    try:
        with np.errstate(all="ignore"):
            values = eval(
                code,
                {
                    "__builtins__": {
                        "range": range,
                        "list": list,
                        "int": int,
                        "float": float,
                        "str": str,
                        "bool": bool,
                    }
                },
                known,
            )
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"Cannot compute {factor.text!r}: {type(error).__name__}: {error}") from None
    if hasattr(values, "__formulaic_metadata__") or isinstance(values, dict):
        return values
    if np.shape(values)[:1] != (len(columns[variables[0]]),):
        raise InputError(f"{factor.text!r} must give one value for each row.")
    is_text = getattr(values, "dtype", np.dtype(float)).kind in "OUS"
    return (
        functions.categorical(values, _state=state.setdefault(f"C({factor.text})", {}))
        if is_text
        else _number(values)
    )


@lru_cache(maxsize=256)
def _compiled(factor: Factor) -> tuple[Any, list[str]]:
    tree, variables = factor.syntax(), list(dict.fromkeys(factor.variables()))
    if not variables:
        raise InputError(f"The term {factor.text!r} uses no column. The thresholds are the model's constant.")
    columns = set(column_nodes(tree))
    _require_row_wise(factor, tree, columns)

    class Rewriter(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> Any:
            return _parsed(f"_columns[{variables.index(node.id)}]") if node in columns else node

        def visit_Call(self, node: ast.Call) -> Any:
            key, is_stateful = quoted(node), learns(node)
            self.generic_visit(node)
            node.keywords += [
                ast.keyword("_state", _parsed(f"_states.setdefault({key!r}, {{}})"))
            ] * is_stateful
            return node

        def visit_BinOp(self, node: ast.BinOp) -> Any:
            node.left, node.right = self._operand(node, node.left), self._operand(node, node.right)
            return node

        def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
            node.operand = self._operand(node, node.operand)
            return node

        def _operand(self, parent: ast.BinOp | ast.UnaryOp, node: ast.expr) -> ast.expr:
            """In NumPy, True + True is True, and 1.0 & 1.0 is an error. Here they are 2 and True."""
            return ast.Call(
                _parsed("_flag" if isinstance(parent.op, _LOGIC) else "_number"), [self.visit(node)], []
            )

    return compile(ast.fix_missing_locations(Rewriter().visit(tree)), "<formula>", "eval"), variables


def learns(call: ast.Call) -> bool:
    """Whether this calls a transform that remembers something of the training rows."""
    return hasattr(FUNCTIONS.get(ast.unparse(call.func)), "__is_stateful_transform__")


def _require_row_wise(factor: Factor, tree: ast.AST, columns: set[ast.Name]) -> None:
    """No sample of rows can show that code treats each row alone, so only what is known to do so is let through."""

    def has_column(*nodes: ast.AST) -> bool:
        return any(part in columns for node in nodes for part in ast.walk(node))

    for node in ast.walk(tree):
        if type(node) in _SPELLINGS or (isinstance(node, ast.Compare) and len(node.ops) > 1):
            advice = _SPELLINGS.get(
                type(node), "Put each comparison in brackets: (a < x) & (x < b), or (x < a) | (k > 2)."
            )
            raise InputError(f"Cannot compute {factor.text!r}. {advice}")
        match node:
            case ast.Call(func=ast.Name(id=name)) if (
                name not in (*FUNCTIONS, "range", "list") and name != "len"
            ):
                spelling = functions.R_SPELLINGS.get(name)
                advice = (
                    f"Write {spelling}."
                    if spelling
                    else "Use a function of np, or compute the column in the data first."
                )
                raise InputError(f"A formula has no function {name!r}, as in {factor.text!r}. {advice}")
            case ast.Call(func=ast.Name(id="log") | ast.Attribute(attr="log"), args=[_, _]):
                raise InputError(
                    f"Cannot compute {factor.text!r}. Write log2(x), log10(x) or I(log(x) / log(3))."
                )
            case ast.Call():
                is_row_wise = _is_row_wise_call(node, has_column)
            case ast.Attribute():
                is_row_wise = node.attr not in ("size", "shape", "index", "T", "nbytes") and (
                    node.attr != "cat" or node.value in columns
                )
            case ast.Subscript():
                is_row_wise = not has_column(node.value) or (
                    getattr(node.value, "attr", "") == "str" and not has_column(node.slice)
                )
            case _:
                is_row_wise = not isinstance(node, ast.MatMult | ast.Lambda | ast.comprehension | ast.Starred)
        if not is_row_wise:
            raise InputError(f"The term {factor.text!r} {_OTHER_ROWS}")


def _is_row_wise_call(call: ast.Call, has_column: Any) -> bool:
    arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
    if not has_column(call):
        return "random" not in ast.unparse(call.func)
    if not isinstance(call.func, ast.Attribute):
        return ast.unparse(call.func) in FUNCTIONS and not has_column(*arguments[1:])
    name, owner = call.func.attr, ast.unparse(call.func.value)
    if owner in NAMESPACES:
        is_ufunc = isinstance(function := getattr(np, name, None), np.ufunc) and function.signature is None
        return (
            is_ufunc
            or name in functions.ROW_WISE.split()
            or (name in functions.LOOK_UPS.split() and not has_column(*arguments[1:]))
        )
    look_ups = functions.TEXT_METHODS if owner.endswith(".str") else functions.LOOK_UPS
    return name in functions.ROW_WISE_METHODS.split() or (
        name in look_ups.split() and not has_column(*arguments)
    )


def _parsed(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def _number(values: Any) -> Any:
    return values * 1.0 if getattr(values, "dtype", np.dtype(float)).kind == "b" else values


def _flag(values: Any) -> Any:
    if not np.isin(values, (0, 1)).all():
        raise InputError(
            "&, | and ~ take true-or-false values. Put each comparison in brackets: (x > 0) & (k > 2)."
        )
    return values == 1


def needs_all_rows(factor: Factor) -> bool:
    """Whether it may learn from the training rows: knots, a centre, or the categories of its text."""
    nodes = factor.nodes()
    has_text = any(
        isinstance(getattr(node, "value", None), str) or getattr(node, "attr", "") in ("str", "astype")
        for node in nodes
    )
    return has_text or any(learns(node) for node in nodes if isinstance(node, ast.Call))
