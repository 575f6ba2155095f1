"""Divides rows into those to train on and those to judge by, for the learners and the command alike."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ordinate.data.dates import holds_iso_text
from ordinate.data.frames import column_kind, numbers
from ordinate.data.neighbours import runs
from ordinate.errors import InputError

Splits = list[tuple[np.ndarray, np.ndarray]]
"""Pairs of training rows and held-out rows."""

_RUNS_IN_A_FOLD, _LEAST_ROWS_IN_A_RUN = 10, 15
_LATEST_SHARE, _LARGEST_PERIOD = 0.3, 0.2
HOLDS_FOR = {
    "rows": "new rows",
    "runs": "new people or other units, if each one's rows sit together in the file",
    "groups": "new groups",
    "time": "later dates",
    "groups and time": "new groups at later dates",
    "validation": "rows like those of the validation set",
}


class Folds(NamedTuple):
    splits: Splits
    kind: str
    """What is held out: a key of `HOLDS_FOR`."""


def divide(
    matrix: np.ndarray,
    ranks: np.ndarray,
    count: int,
    seed: int,
    groups: np.ndarray | None = None,
    time: np.ndarray | None = None,
) -> Folds:
    """At most `count` splits of rows that hold no copies. `groups` are codes, and `time` is numbers."""
    if groups is not None and groups.min() == groups.max():
        raise InputError("All the rows are in one group, so none can be held out. Give two or more groups.")
    if time is not None:
        return Folds(
            _forward(ranks, count, seed, groups, time), "time" if groups is None else "groups and time"
        )
    wanted = min(_RUNS_IN_A_FOLD * count, len(ranks) // _LEAST_ROWS_IN_A_RUN)
    if groups is None and wanted >= count and (run := runs(matrix, ranks, wanted, count)) is not None:
        fold, kind = run % count, "runs"
    else:
        fold, kind = deal(ranks, count, seed, groups), "rows" if groups is None else "groups"
    return Folds([(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in np.unique(fold)], kind)


def deal(ranks: np.ndarray, count: int, seed: int, groups: np.ndarray | None = None) -> np.ndarray:
    """Each row's fold (N,), stratified by level. Rows of one group share a fold.

    With fewer groups than `count`, the last folds are empty.
    """
    rng = np.random.default_rng(seed)
    if groups is None:
        return np.argsort(np.argsort(ranks + rng.random(len(ranks)))) % count
    group = pd.factorize(groups)[0]
    sizes = np.bincount(group)
    # The largest go one by one to the emptiest fold, and the rest are dealt by their mean level.
    is_large = sizes > len(ranks) / count / _RUNS_IN_A_FOLD
    fold, filled = np.empty(len(sizes), np.intp), np.zeros(count)
    fold[~is_large] = deal(np.round(np.bincount(group, ranks) / sizes)[~is_large], count, seed)
    filled += np.bincount(fold[~is_large], sizes[~is_large], count)
    for large in np.flatnonzero(is_large)[np.argsort(rng.random(is_large.sum()) - sizes[is_large])]:
        fold[large] = filled.argmin()
        filled[fold[large]] += sizes[large]
    return fold[group]


def _forward(ranks: np.ndarray, count: int, seed: int, groups: np.ndarray | None, time: np.ndarray) -> Splits:
    """The latest rows in `count` periods, each judged by all that came before. Rows of one moment stay together."""
    moments, sizes = np.unique(time, return_counts=True)
    if len(moments) < 2:
        raise InputError("All the rows have one time, so none is later than another. Leave the time out.")
    due = 1 - min(_LATEST_SHARE / count, _LARGEST_PERIOD) * np.arange(count, 0, -1)
    earlier = sizes.cumsum()[:-1] / len(time)
    starts = np.unique([moments[1 + abs(earlier - share).argmin()] for share in due])
    periods = [
        (time < start, (time >= start) & (time < stop))
        for start, stop in zip(starts, [*starts[1:], np.inf], strict=True)
    ]
    if groups is not None:
        fold, is_past = deal(ranks, max(count, 2), seed, groups), time < starts[0]
        periods = [(is_past & (fold != k), ~is_past & (fold == k)) for k in np.unique(fold)]
    splits = [
        (np.flatnonzero(train), np.flatnonzero(test)) for train, test in periods if train.any() and test.any()
    ]
    if not splits:
        raise InputError(
            "No later group has earlier rows of others to learn from. Give only groups, or only time."
        )
    return splits


def group_codes(groups: Any, rows: int) -> np.ndarray:
    """A row with no group is one of its own."""
    codes = pd.factorize(_one_for_each_row("groups", groups, rows))[0]
    return np.where(codes < 0, rows + np.arange(rows), codes)


def time_numbers(time: Any, rows: int) -> np.ndarray:
    """From numbers, dates, periods or an ordered Categorical."""
    column = _one_for_each_row("time", time, rows)
    if column.isna().any():
        raise InputError(f"{column.isna().sum():,} rows have no time. Fill it in, or leave them out.")
    if getattr(column.dtype, "ordered", False) or isinstance(column.dtype, pd.PeriodDtype):
        return pd.factorize(column, sort=True)[0].astype(float)
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(column.dtype.categories.dtype)
    if (kind := column_kind(column)) == "category" and not holds_iso_text(column):
        raise InputError(
            f"time must hold numbers or dates; got {column.iloc[0]!r}. Convert it with pd.to_datetime."
        )
    return numbers(column, "number" if kind == "number" else "date")


def _one_for_each_row(name: str, values: Any, rows: int) -> pd.Series:
    if np.shape(values) not in ((rows,), (rows, 1)):
        raise InputError(
            f"{name} needs one value for each of the {rows:,} rows, such as df['person']; got shape {np.shape(values)}."
        )
    is_pandas = isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray)
    return pd.Series(values if is_pandas else np.ravel(values), name=name)
