"""A formula's code is run, so a model file may hold only arithmetic on columns and known calls."""

import ast

from ordinate.errors import ModelFileError
from ordinate.formula.terms import Factor

_NUMPY = "abs arctan ceil clip cos digitize exp expm1 floor log log10 log1p log2 maximum minimum round sign sin sqrt square tanh where"
_FUNCTIONS = (
    "C offset bs cr cc ns rcs abs round sqrt log1p sin cos exp10 I center exp exp2 log log10 log2 poly scale "
    "Treatment Sum Helmert Diff Poly"
)
_CALLABLE = {
    *_FUNCTIONS.split(),
    *(f"np.{name}" for name in _NUMPY.split()),
    *(f"contr.{name}" for name in ["SAS", "diff", "helmert", "poly", "sum", "treatment"]),
}
_SIZED = {"bs", "cc", "cr", "poly"}
_LARGEST_SIZE, _LONGEST_CODE = 200, 2_000
_WHOLE_OBJECT_PARTS = (ast.Is, ast.IsNot, ast.In, ast.NotIn, ast.List, ast.Tuple)
_OPERATORS = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow, ast.BitAnd, ast.BitOr)


def require_safe(factor: Factor) -> None:
    if not factor.is_code:
        return
    is_safe = len(factor.text) <= _LONGEST_CODE
    if is_safe:
        tree = factor.syntax()
        texts = [
            node.value
            for node in ast.walk(tree)
            if isinstance(node, ast.Constant) and isinstance(node.value, str)
        ]
        is_safe = not set('"\\') & set("".join(texts)) and _is_safe(tree.body)
    if not is_safe:
        raise ModelFileError(
            f"The term {factor.text[:200]!r} is not allowed in a model file, which may hold only arithmetic, comparisons "
            "and the functions listed in the manual. Compute it as a column of the data, and fit again."
        )


def _is_safe(node: ast.expr) -> bool:
    match node:
        case ast.Constant():
            return True
        case ast.Name():
            return True
        case ast.Attribute():
            return ast.unparse(node) in {*_CALLABLE, "np.pi"}
        case ast.List() | ast.Tuple():
            return all(map(_is_safe, node.elts))
        case ast.UnaryOp():
            return _is_safe(node.operand)
        case ast.Compare():
            sides = [node.left, *node.comparators]
            is_elementwise = not any(isinstance(part, _WHOLE_OBJECT_PARTS) for part in [*node.ops, *sides])
            return is_elementwise and all(map(_is_safe, sides))
        case ast.BinOp():
            sides = [node.left, node.right]
            # Python's own integers and lists can be made to fill memory; columns of floats cannot.
            is_bounded = not isinstance(node.op, ast.Pow) or _has_column(node) or all(map(_is_small, sides))
            is_arithmetic = isinstance(node.op, _OPERATORS) and all(map(_is_numeric, sides))
            return is_arithmetic and is_bounded and all(map(_is_safe, sides))
        case ast.Call(func=ast.Attribute(value=ast.Name(), attr="isin" | "between"), keywords=[]):
            return all(map(_is_safe, node.args)) and not any(map(_has_column, node.args))
        case ast.Call():
            return _is_safe_call(node)
    return False


def _is_safe_call(call: ast.Call) -> bool:
    name, values = ast.unparse(call.func), call.args + [keyword.value for keyword in call.keywords]
    sizes = call.args[1:2] + [keyword.value for keyword in call.keywords if keyword.arg in ("df", "degree")]
    return (
        name in _CALLABLE
        and all(keyword.arg and not keyword.arg.startswith("_") for keyword in call.keywords)
        and all(map(_is_safe, values))
        and (name not in _SIZED or (len(call.args) <= 2 and all(map(_is_small, sizes))))
        and (
            name not in ("I", "offset") or all(_has_column(value) and _is_numeric(value) for value in values)
        )
    )


def _has_column(node: ast.expr) -> bool:
    return any(isinstance(part, ast.Name) for part in ast.walk(node))


def _is_numeric(node: ast.expr) -> bool:
    is_text = isinstance(node, ast.Constant) and isinstance(node.value, str | bytes)
    return not is_text and not isinstance(node, ast.List | ast.Tuple)


def _is_small(node: ast.expr) -> bool:
    return (
        isinstance(node, ast.Constant) and isinstance(node.value, int | float) and node.value <= _LARGEST_SIZE
    )
