"""What a formula may call. Each works on every row alone, or remembers what it learned from the training rows."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from formulaic import transforms
from formulaic.transforms import stateful_transform

from ordinate.data import categories_of, category_codes
from ordinate.formula.splines import natural_spline, restricted_spline


def learn_levels(column: pd.Series, levels: Any, state: dict[str, Any]) -> None:
    if "levels" not in state:
        found = categories_of(column) if levels is None else list(levels)
        state["levels"] = [int(v) if isinstance(v, float) and v.is_integer() else v for v in found]


@stateful_transform
def categorical(data: Any, contrasts: Any = None, *, levels: Any = None, _state: Any = None) -> Any:
    """formulaic's C, but an unseen value is refused instead of passing as the reference category."""
    learn_levels(column := pd.Series(data), levels, _state)
    values = pd.Categorical.from_codes(category_codes(column, _state["levels"]), _state["levels"])
    return transforms.C(pd.Series(values), contrasts)


def _with_defaults(transform: Any, **defaults: Any) -> Any:
    def call(data: Any, *args: Any, _state: Any = None, **options: Any) -> Any:
        return transform(data, *args, _state=_state, **defaults | options)

    return stateful_transform(call)


FUNCTIONS: dict[str, Any] = {
    **{name: value for name, value in transforms.TRANSFORMS.items() if name not in ("lag", "Q")},
    "C": categorical,
    # As in R, a spline goes on beyond the training range, and leaves the constant to the intercept.
    "bs": _with_defaults(transforms.basis_spline, extrapolation="extend"),
    "cr": _with_defaults(transforms.natural_cubic_spline, constraints="center"),
    "cc": _with_defaults(transforms.cyclic_cubic_spline, constraints="center"),
    "ns": natural_spline,
    "rcs": restricted_spline,
    "offset": transforms.identity,
    "exp10": partial(np.power, 10.0),
    **{name: getattr(np, name) for name in ("abs", "round", "sqrt", "log1p", "sin", "cos")},
}
NAMESPACES = ("np", "contr")
# Beside NumPy's ufuncs: functions, and then methods of a column, that may take a column in any place.
ROW_WISE = "where clip select round around nan_to_num sinc fix isclose real asarray array float32 float64 int32 int64"
ROW_WISE_METHODS = (
    "between clip round abs where mask fillna eq ne lt le gt ge add sub mul div pow mod floordiv to_numpy"
)
# These may take a column only first: elsewhere it would be a table that all rows share.
LOOK_UPS = "digitize isin interp astype map replace"
TEXT_METHODS = (
    "len lower upper strip contains startswith endswith match fullmatch slice replace count isdigit get"
)
STEPS = (
    "C hashed floor ceil round around rint trunc fix sign signbit heaviside digitize mod fmod remainder floordiv floor_divide "
    "greater greater_equal less less_equal equal not_equal isclose between isin eq ne lt le gt ge astype int32 int64 map replace"
)
"""Those whose value jumps, so that a slope says nothing."""
R_SPELLINGS = {
    "factor": "C(x)",
    "as.factor": "C(x)",
    "relevel": "C(x, contr.treatment('b'))",
    "s": "bs(x, df=5)",
    "ifelse": "np.where(x > 0, a, b)",
    "pmin": "np.minimum(x, 5)",
    "pmax": "np.maximum(x, 5)",
    "min": "np.minimum(x, 5)",
    "max": "np.maximum(x, 5)",
    "cut": "C(np.digitize(x, [18, 65]))",
}
