"""Checks of the numeric arguments that many public functions share."""

from collections.abc import Collection
from itertools import pairwise
from typing import Any

import numpy as np

from ordinate._utils.lazy import is_lazy
from ordinate.core.arrays import Array, backend, to_numpy
from ordinate.errors import InputError, listing

MAX_DENSE_PARAMETERS = 5_000
# Wide enough for half precision, and for shares typed to two decimals.
_SUM_TOLERANCE = 0.0201
_NEGATIVE_TOLERANCE = 1e-6
# A soft row of padding must add nothing to any cross-entropy, and yet differ from a row left at zero by mistake.
PADDING_SHARE = -0.0


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {listing(choices)}; got {value!r}.")
    return value


def require_same_order(*columns: Any) -> None:
    """Rows are matched by position, which is a slip where pandas objects hold one index in two orders."""
    indexes = [column.index for column in columns if hasattr(column, "iloc") and not is_lazy(column)]
    for first, index in pairwise(indexes):
        if (
            len(index) == len(first)
            and not index.equals(first)
            and index.isin(first).all()
            and first.isin(index).all()
        ):
            raise InputError(
                "These pandas objects have one index in two orders, and rows are matched by position. "
                "Align them, as with y.loc[X.index], or pass y.to_numpy() if the positions are right."
            )


def finite_vector(name: str, values: Any, length: int | None = None) -> np.ndarray:
    """A float64 vector of finite numbers. A single column counts as a vector."""
    try:
        vector = to_numpy(values).astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}.") from None
    except NotImplementedError:
        raise InputError(
            f"{name} is a tensor with no values, as all are under from_pretrained. Pass a list."
        ) from None
    if vector.ndim == 2 and vector.shape[1] == 1:
        vector = vector[:, 0]
    if vector.ndim != 1 or length not in (None, len(vector)):
        wanted = "one dimension" if length is None else f"shape ({length},)"
        raise InputError(f"{name} must have {wanted}; got shape {vector.shape}.")
    if not np.isfinite(vector).all():
        position = np.flatnonzero(~np.isfinite(vector))[0]
        raise InputError(f"{name} must be finite; got {vector[position]} at position {position}.")
    return vector


def finite_array(name: str, values: Any) -> np.ndarray:
    """Finite float64 numbers (N, ...). A single column counts as a vector."""
    array = np.atleast_1d(to_numpy(values))
    shape = array.shape[:1] if array.shape[1:] == (1,) else array.shape
    return finite_vector(name, array.ravel()).reshape(shape)


def weight_vector(name: str, values: Any, length: int | None = None) -> np.ndarray:
    """A float64 vector of weights or counts: finite, not negative, not all zero."""
    vector = finite_vector(name, values, length)
    if (vector < 0).any():
        raise InputError(f"{name} must not be negative; got {vector.min()} at position {vector.argmin()}.")
    if not vector.any():
        raise InputError(f"{name} must hold at least one value above zero; all are zero.")
    return vector


def is_padding(rows: Array) -> Array:
    """Which soft rows (N, K, ...) hold `PADDING_SHARE` throughout, or which ranges hold no level."""
    xp = backend(rows)
    return ~rows.any(1) if xp.is_boolean(rows) else (xp.signbit(rows) & (rows == 0)).all(1)


def probability_rows(name: str, rows: Array, skip: Array | None = None) -> Array:
    """Rows on the simplex along axis 1, normalised to remove rounding error. Skipped rows become zeros."""
    xp = backend(rows)
    if skip is not None:
        rows = xp.where(skip[:, None], 0.0, rows)
    if not xp.holds(rows >= -_NEGATIVE_TOLERANCE, "probabilities must not be negative or NaN"):
        raise InputError(
            f"{name} must hold probabilities, but one is {to_numpy(rows).min():g}. "
            "Logits and log-probabilities need a softmax first."
        )
    rows = xp.clip(rows, 0, None)
    totals = rows.sum(1) if skip is None else xp.where(skip, 1.0, rows.sum(1))
    close = abs(totals - 1) <= _SUM_TOLERANCE
    if not xp.holds(close, "each row of probabilities must sum to 1"):
        raise InputError(
            f"Each row of {name} must sum to 1 over axis 1, but one sums to {to_numpy(totals[~close])[0]:g}. "
            "Divide counts by their total, and leave out rows that have no label. A range from "
            "targets.from_range must stay boolean, and is for the losses of ordinate.nn and for log_loss."
        )
    return rows / totals[:, None]
