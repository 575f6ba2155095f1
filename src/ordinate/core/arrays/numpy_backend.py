"""The NumPy half of the shared operations. Axis 1 is always the level axis."""

from typing import Any

import numpy as np
from numpy import arctan2, clip, exp, expm1, finfo, isinf, isnan, log1p, signbit, where
from scipy.special import erfcx, log_softmax

__all__ = ["arctan2", "clip", "erfcx", "exp", "expm1", "finfo", "isinf", "isnan", "log1p", "signbit", "where"]


def as_float(values: Any) -> np.ndarray:
    array = np.asarray(values)
    return array if array.dtype in (np.float32, np.float64) else array.astype(np.float64)


def is_boolean(x: np.ndarray) -> bool:
    return x.dtype == bool


def convert(values: Any, like: np.ndarray) -> np.ndarray:
    return np.asarray(values, dtype=like.dtype)


def arange(stop: int, like: np.ndarray) -> np.ndarray:
    return np.arange(stop, dtype=like.dtype)


def log(x: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.log(x)


def log_sigmoid(x: np.ndarray) -> np.ndarray:
    # Several times faster than scipy.special.log_expit.
    return np.minimum(x, 0) - np.log1p(np.exp(-np.abs(x)))


def normalize_log(x: np.ndarray) -> np.ndarray:
    return log_softmax(x, axis=1)


def log_total(x: np.ndarray) -> np.ndarray:
    return np.logaddexp.reduce(x, axis=1)


def pad(x: np.ndarray, before: int, after: int, value: float) -> np.ndarray:
    padded = np.full((len(x), before + x.shape[1] + after, *x.shape[2:]), value, x.dtype, order="F")
    padded[:, before : before + x.shape[1]] = x
    return padded


def cumsum(x: np.ndarray) -> np.ndarray:
    if len(x) < 256:
        return x.cumsum(1)
    # np.cumsum works one row at a time, which is many times slower on a short axis.
    sums = x.copy(order="F")
    for k in range(1, x.shape[1]):
        sums[:, k] += sums[:, k - 1]
    return sums


def largest(x: np.ndarray) -> np.ndarray:
    return x.max(1, keepdims=True)


def flip(x: np.ndarray) -> np.ndarray:
    return x[:, ::-1]


def sort_descending(x: np.ndarray) -> np.ndarray:
    return np.sort(x, axis=1)[:, ::-1] if (x[:, 1:] > x[:, :-1]).any() else x


def pick(x: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    return np.take_along_axis(x, ranks[:, None], axis=1)[:, 0]


def take(vector: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    # Ranks are checked before they get here, and "wrap" is the cheapest mode.
    return vector.take(ranks, mode="wrap")


def enclose(thresholds: np.ndarray) -> np.ndarray:
    """-inf, the thresholds, inf."""
    cuts = np.empty(len(thresholds) + 2, thresholds.dtype)
    cuts[0], cuts[1:-1], cuts[-1] = -np.inf, thresholds, np.inf
    return cuts


def mix_levels(x: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return np.moveaxis(np.moveaxis(x, 1, -1) @ matrix, -1, 1)


def is_readable(x: np.ndarray) -> bool:
    return True


def holds(condition: np.ndarray, summary: str) -> bool:
    return bool(condition.all())
