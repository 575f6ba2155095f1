"""Outcomes that are known only to lie from one level to another."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ordinate.core import Levels, carried_order
from ordinate.data.frames import whole_labels
from ordinate.data.outcome import Outcome
from ordinate.errors import InputError, LevelError, listing, warn

_SHORT_SCALE = 12


@dataclass(frozen=True)
class Ranges:
    """What a fit must remember of them."""

    rows: int
    """How many span more than one value."""
    ends: np.ndarray | None
    """(2, K): the least and the greatest number in each level, which is infinite past a limit. None for declared levels."""

    @property
    def is_open(self) -> tuple[bool, bool]:
        """Below, and above."""
        return (
            (False, False)
            if self.ends is None
            else (bool(np.isinf(self.ends[0, 0])), bool(np.isinf(self.ends[1, -1])))
        )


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
    is_range = is_open.any(0) | (ranks[0] < ranks[1])
    numbers = scale.labels.astype(float) if scale.inferred else None
    # Even places are the values, and odd ones the gaps between them.
    places = 2 * ranks
    if numbers is not None:
        is_above = is_range & ~is_open[0] & np.isin(ranks[0], _boundaries(numbers, ranks, is_range, is_open))
        places += np.array([is_above, is_open[1]])
    lows, highs = _narrowest(places)
    first, last = np.searchsorted(lows, places[0]), np.searchsorted(highs, places[1], side="right") - 1
    observed, spans = lows // 2, None
    if numbers is not None:
        spans = numbers[[lows // 2, highs // 2]]
        labels = scale.labels[observed] if (spans[0] == spans[1]).all() else spans.mean(0)
        if labels[-1] == labels[-2]:
            labels = np.append(labels[:-1], np.nextafter(float(labels[-1]), np.inf))
        # On a continuous scale, a value that no row has exactly is no part of the range above it.
        is_exact = np.isin(lows, places[0, ~is_range])
        is_above = (lows % 2 == 1) | (~is_exact & (lows < highs) & (not _are_counts(numbers)))
        spans[0, is_above] = np.nextafter(spans[0, is_above], np.inf)
        spans[0, 0] = -np.inf if (is_open[0] & (last == 0)).any() else spans[0, 0]
        spans[1, -1] = np.inf if (is_open[1] & (first == len(lows) - 1)).any() else spans[1, -1]
        scale, observed = Levels(labels, inferred=True), np.arange(len(lows))
    weight = None if weight is None or (weight == 1).all() else weight
    outcome = Outcome(scale, observed, first, weight, None, last if (first < last).any() else None)
    return outcome, Ranges(int(is_range.sum()), spans)


def _narrowest(places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ends of the ranges that lie between one row's low and another's high, with no other end inside."""
    lows, highs = map(np.unique, places)
    highs = highs[np.searchsorted(highs, lows)]
    is_narrowest = np.append(highs[1:] > highs[:-1], True)
    if is_narrowest.sum() < 2:
        raise LevelError(
            "All the ranges overlap, so they tell no two levels apart. A fit needs at least 2 levels."
        )
    return lows[is_narrowest], highs[is_narrowest]


def _boundaries(
    numbers: np.ndarray, ranks: np.ndarray, is_range: np.ndarray, is_open: np.ndarray
) -> np.ndarray:
    """The ranks at which one band ends and the next begins, as in 0 to 15 and 15 to 25. Each belongs to the lower band.

    Left in both, such a value would draw the probability of both to itself. On a short scale, though, it is a level.
    """
    shared = np.intersect1d(*(ends[is_range & ~own] for ends, own in zip(ranks, is_open, strict=True)))
    unseen = np.setdiff1d(shared, ranks[0, ~is_range])
    if not _are_counts(numbers):
        return unseen if len(numbers) <= _SHORT_SCALE else shared
    if len(unseen):
        warn(
            f"Some ranges end at {listing(numbers[unseen].astype(int))}, where others begin, and both are taken to include "
            "that. If they are bands that only meet, add 0.5 to each low. If not, give levels= to say so."
        )
    return unseen[:0]


def _are_counts(numbers: np.ndarray) -> bool:
    return bool((numbers % 1 == 0).all() and np.median(np.diff(numbers)) == 1)


def _declared_order(ends: list[pd.Series]) -> list[Any] | None:
    short, long = sorted((carried_order(end) or [] for end in ends), key=len)
    if [label for label in long if label in short] != short:
        raise LevelError(
            "The two ends of the interval list different levels. Give them all, lowest first, in levels=."
        )
    return long or None
