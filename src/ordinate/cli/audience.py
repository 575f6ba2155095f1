"""Whom held-out figures are to hold for: new rows, new groups or later dates."""

import re
from argparse import Namespace
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ordinate.data import HOLDS_FOR, column_kind, group_codes, time_numbers
from ordinate.errors import InputError
from ordinate.formula import ParsedFormula
from ordinate.io.reading import TableFile

_PEOPLE = (
    "person patient subject participant respondent user customer client household firm rater judge student"
)
_ID_NAMES = re.compile(
    rf"(?i:(.*[ _.])?(id|{'|'.join(_PEOPLE.split())})([ _.]?(id|no|nr|code))?)|.*[a-z](Id|ID)"
)
_TIME_NAMES = re.compile(r"(?i)(.*[ _.])?(timestamp|time|date|year|week|month|day|period|wave|quarter)")
_FEWEST_GROUPS, _FEWEST_UNNAMED_GROUPS, _FEWEST_MOMENTS = 5, 20, 10


@dataclass(frozen=True)
class Audience:
    group: tuple[str, ...] = ()
    """The columns that together name a group."""
    time: str | None = None

    @classmethod
    def of(
        cls, arguments: Namespace, formula: ParsedFormula, file: TableFile, frame: pd.DataFrame
    ) -> tuple[Audience, pd.DataFrame]:
        """From the flags, or else from what the table shows. The frame gains the columns that this takes."""
        group, time = ((name and file.find(name)) for name in (arguments.group, arguments.time))
        if group or time:
            absent = dict.fromkeys(name for name in (group, time) if name and name not in frame)
            return cls((group,) if group else (), time), frame.join(file.read(absent)) if absent else frame
        # The order in which answers came in says nothing of whom a survey is for.
        taken = {file.find(name) for name in frame if file.has(name)} | set(file.tool_columns)
        candidates = [
            name
            for name in file.names
            if name not in taken
            and (arguments.target or _ID_NAMES.fullmatch(name) or _TIME_NAMES.fullmatch(name))
        ]
        unused = frame[[]].join(_readable(file, candidates))
        features, whole = frame[formula.terms.variables()], frame.join(unused)
        declared: list[Any] = [tuple(term.groups) for term in formula.terms.random]
        declared += [(formula.cluster,)] if formula.cluster else []
        found = declared or [(name,) for name in unused if _names_people(unused[name], features)]
        counts = {names: whole.groupby(list(names), observed=True).ngroups for names in found}
        is_usable = {
            names: count
            for names, count in counts.items()
            if count >= _FEWEST_GROUPS or names == (formula.cluster,)
        }
        in_order = (name for name in [*features, *unused] if _is_date_order(whole[name]))
        return cls(max(is_usable, key=is_usable.__getitem__, default=()), next(in_order, None)), whole

    def groups(self, frame: pd.DataFrame) -> np.ndarray | None:
        if not self.group:
            return None
        codes = frame.groupby(list(self.group), observed=True).ngroup()
        return group_codes(codes.where(codes >= 0), len(frame))

    def times(self, frame: pd.DataFrame) -> np.ndarray | None:
        return time_numbers(frame[self.time], len(frame)) if self.time else None

    def in_words(self, kind: str) -> str:
        """For folds of this kind."""
        columns = [":".join(self.group)] * bool(self.group) + [self.time or ""] * bool(self.time)
        return HOLDS_FOR[kind] + f" (by {' and '.join(columns)})" * bool(columns)


def _readable(file: TableFile, names: list[str]) -> pd.DataFrame:
    """In one pass if all can be read. A column may have been left out just because it cannot."""
    try:
        return file.read(dict.fromkeys(names)) if names else pd.DataFrame()
    except InputError:
        if len(names) == 1:
            return pd.DataFrame()
        return pd.concat([_readable(file, [name]) for name in names], axis=1)


def _names_people(column: pd.Series, features: pd.DataFrame) -> bool:
    """An identifier that repeats: by its name, or as two features never change within it."""
    distinct = column.nunique()
    if not _FEWEST_GROUPS <= distinct <= 0.9 * column.count() or column_kind(column) == "date":
        return False
    if _ID_NAMES.fullmatch(str(column.name)):
        return True
    if not _FEWEST_UNNAMED_GROUPS <= distinct <= column.count() / 2 or (
        column.dtype.kind == "f" and (column % 1).any()
    ):
        return False
    spread = features.apply(lambda feature: feature.value_counts(normalize=True).max() < 0.9)
    is_constant = (features.groupby(column, observed=True).nunique() <= 1).mean() > 0.98
    # One such feature may only be a coarser form of the column, as an age band is of an age.
    return bool((spread & is_constant).sum() >= 2)


def _is_date_order(column: pd.Series) -> bool:
    name, kind = str(column.name), column_kind(column)
    is_time = kind == "date" or (kind == "number" and _TIME_NAMES.fullmatch(name))
    if not is_time or re.search("(?i)birth|born|dob", name) or column.isna().any():
        return False
    return (
        column.is_monotonic_increasing or column.is_monotonic_decreasing
    ) and column.nunique() >= _FEWEST_MOMENTS
