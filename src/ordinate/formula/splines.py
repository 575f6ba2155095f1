"""Natural cubic splines: straight beyond their outer knots, and with the straight line as a column of its own."""

from numbers import Integral
from typing import Any

import numpy as np
from formulaic.transforms import stateful_transform

from ordinate.errors import InputError

BEND = "bend"
"""The columns that hold the non-linear part are this and a number."""
_MOST_KNOTS = 20
# On fewer rows, Harrell puts the outer knots at the fifth value from each end.
_FEW_ROWS = 100


@stateful_transform
def natural_spline(data: Any, df: Any = 3, *, knots: Any = None, _state: Any = None) -> dict[str, Any]:
    """With the knots of R's `ns`: the ends of the range, and between them `knots` or else even quantiles."""
    x = np.asarray(data, float)
    if "knots" not in _state:
        inner = np.quantile(x, np.linspace(0, 1, _count(df, "df", 2) + 1)[1:-1]) if knots is None else knots
        inner, low, high = np.array(inner, float, ndmin=1), x.min(), x.max()
        if knots is None and low < high:
            # As in R, a knot on a boundary moves an eighth of the way to the next one.
            inner[inner == low] += (inner[inner > low].min(initial=high) - low) / 8
            inner[inner == high] -= (high - inner[inner < high].max(initial=low)) / 8
        _state["knots"] = _distinct(np.r_[low, inner, high])
    return _basis(x, _state["knots"])


@stateful_transform
def restricted_spline(data: Any, knots: Any = 5, *, _state: Any = None) -> dict[str, Any]:
    """With the knots of Harrell's `rcs`: this many, at his quantiles, or those listed."""
    x = np.asarray(data, float)
    if "knots" not in _state:
        if np.ndim(knots) == 0:
            outer = 0.1 if _count(knots, "knots", 3) == 3 else 0.05 if knots < 7 else 0.025
            knots = np.quantile(x, shares := np.linspace(outer, 1 - outer, knots))
            if 10 <= len(x) < _FEW_ROWS:
                knots[[0, -1]] = np.sort(x)[[4, -5]]
            if (np.diff(knots) <= 0).any() and len(values := np.unique(x)) > 2:
                knots = np.quantile(values, shares if len(values) >= len(shares) else [0.1, 0.5, 0.9])
        _state["knots"] = _distinct(knots)
    return _basis(x, _state["knots"])


def _count(value: Any, name: str, least: int) -> int:
    if not isinstance(value, Integral) or not least <= int(value) <= _MOST_KNOTS:
        raise InputError(
            f"A natural spline's {name} must be a whole number from {least} to {_MOST_KNOTS}; got {value!r}."
        )
    return int(value)


def _distinct(knots: Any) -> list[float]:
    """Ties in the data can put two knots at one value, which then counts once."""
    if (
        not 3 <= len(found := np.unique(np.asarray(knots, float))) <= _MOST_KNOTS + 1
        or not np.isfinite(found).all()
    ):
        raise InputError(
            f"A natural spline needs from 3 to {_MOST_KNOTS} distinct, finite knots; these are {found[:30].tolist()}. "
            "List some, as in rcs(x, [1, 5, 20]), or take a variable with few values as a category."
        )
    return found.tolist()


def _basis(x: np.ndarray, knots: list[float]) -> dict[str, Any]:
    """Truncated cubes, in the units of x."""
    *inner, before_last, last = knots
    span, within = last - knots[0], np.minimum(x, last)
    columns, tail = {"linear": x}, np.maximum(within - before_last, 0) ** 3
    for place, knot in enumerate(inner, 1):
        cubic = np.maximum(within - knot, 0) ** 3 - tail * (last - knot) / (last - before_last)
        # The cubes cancel past the last knot, so the line is written out.
        columns[f"{BEND} {place}"] = (
            cubic + 3 * (last - knot) * (before_last - knot) * (x - within)
        ) / span**2
    return columns
