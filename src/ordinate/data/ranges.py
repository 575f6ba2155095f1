"""Outcomes that are known only to lie from one level to another."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ordinate.core import Levels, carried_order
from ordinate.core.levels import is_numeric
from ordinate.data.frames import whole_labels
from ordinate.data.outcome import Outcome
from ordinate.errors import InputError, LevelError


@dataclass(frozen=True)
class Ranges:
    """What a fit must remember of them."""

    rows: int
    """How many span more than one value."""
    is_open_below: bool
    is_open_above: bool
    """Whether the last level is a limit, past which its rows may lie by any amount."""


def ranged_outcome(bounds: pd.DataFrame, levels: Any, weight: np.ndarray | None) -> tuple[Outcome, Ranges]:
    """From the lowest and highest value of each row. An end that is missing or infinite is open.

    The levels are Turnbull's (1976): the narrowest ranges that the rows tell apart.
    """
    ends = [bounds.iloc[:, side] for side in (0, 1)]
    is_open = np.array(
        [end.isna() | end.isin([limit]) for end, limit in zip(ends, (-np.inf, np.inf), strict=True)]
    )
    given = [end[~own] for end, own in zip(ends, is_open, strict=True)]
    values = whole_labels(pd.concat([end.astype(object) for end in given]).infer_objects())
    scale = Levels.of(values, _declared_order(ends) if levels is None else levels)
    ranks = np.array([[0], [len(scale) - 1]]).repeat(len(bounds), 1)
    ranks[~is_open] = scale.encode(values)
    if len(backwards := np.flatnonzero(ranks[0] > ranks[1])):
        low, high = bounds.iloc[backwards[:1]].to_numpy(object)[0]
        raise InputError(
            f"In {len(backwards):,} rows the range runs backwards, as from {low!r} to {high!r}. Write interval(low, high)."
        )
    lows, highs = map(np.unique, ranks)
    highs = highs[np.searchsorted(highs, lows)]
    is_narrowest = np.append(highs[1:] > highs[:-1], True)
    lows, highs = lows[is_narrowest], highs[is_narrowest]
    if len(lows) < 2:
        raise LevelError(
            "All the ranges overlap, so they tell no two levels apart. A fit needs at least 2 levels."
        )
    first, last = np.searchsorted(lows, ranks[0]), np.searchsorted(highs, ranks[1], side="right") - 1
    limits = is_open[0] & (last == 0), is_open[1] & (first == len(lows) - 1)
    ranges = Ranges(
        int((is_open.any(0) | (ranks[0] < ranks[1])).sum()),
        *(bool(scale.inferred and each.any()) for each in limits),
    )
    if scale.inferred and is_numeric(labels := scale.labels):
        middles = labels[lows] if (lows == highs).all() else (labels[lows] + labels[highs]) / 2
        scale, lows = Levels(middles, inferred=True), np.arange(len(lows))
    weight = None if weight is None or (weight == 1).all() else weight
    return Outcome(scale, lows, first, weight, None, last if (first < last).any() else None), ranges


def _declared_order(ends: list[pd.Series]) -> list[Any] | None:
    short, long = sorted((carried_order(end) or [] for end in ends), key=len)
    if [label for label in long if label in short] != short:
        raise LevelError(
            "The two ends of the interval list different levels. Give them all, lowest first, in levels=."
        )
    return long or None
