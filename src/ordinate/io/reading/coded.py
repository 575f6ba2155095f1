"""Codes with labels: SPSS's and Stata's, and those written together, as in "1 - Never"."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ordinate.data import MOST_ANSWERS, fold, number_and_words, sounds_like_a_rating, wording_of
from ordinate.errors import listing, warn
from ordinate.io.reading.non_answers import may_be_non_answer

_MARKED = re.compile(r"[(\[]?[-+]?\d+( ?[=:.)\]]| [-\u2013\u2014]|[-\u2013\u2014][ A-Z])")


class ValueLabels(NamedTuple):
    by_code: dict[Any, str]
    is_nominal: bool = False


def numbered_labels(texts: Iterable[str]) -> dict[str, int] | None:
    """Each text's number, if some are numbered labels and the rest are bare numbers or no answers."""
    numbers, words, bare = {}, {}, []
    for text in texts:
        if text.lstrip("+-").isdecimal() and len(text) < 5:
            numbers[text] = int(text)
        elif found := number_and_words(text):
            numbers[text], words[text] = found
        elif not may_be_non_answer(text):
            bare.append(text)
        if len(numbers) > MOST_ANSWERS or len(bare) > 2:
            return None
    if bare:
        return None if words else _between_worded_ends(numbers, bare)
    # Two labels on one number are no scale, though a bare number may repeat a labelled one.
    if not words or len(set(map(fold, words))) > len({numbers[text] for text in words}):
        return None
    # "6 months" and "Room 7" have numbers too, so it takes punctuation or a rating's words.
    return numbers if all(map(_MARKED.match, words)) or sounds_like_a_rating(words.values()) else None


def _between_worded_ends(numbers: dict[str, int], ends: list[str]) -> dict[str, int] | None:
    """For "Not at all likely", 1 to 9 and "Extremely likely". The scale is taken to rise with its words."""
    wording = wording_of(ends) if len(numbers) > 1 and sounds_like_a_rating(ends) else None
    low, high = min(numbers.values(), default=0) - 1, max(numbers.values(), default=0) + 1
    if not wording or low not in (0, 1):
        return None
    first, last = wording.steps
    warn(f"{first!r} is taken as {low}, and {last!r} as {high}.")
    return numbers | {first: low, last: high}


def typed_codes(codes: pd.Series, labels: ValueLabels) -> pd.Series:
    """Categories if every value has a label, and else the codes. They are ordered unless declared nominal."""
    values, by_code = set(codes.dropna().unique()), dict(sorted(labels.by_code.items()))
    if not values or not by_code or _has_only_ends(by_code, labels.is_nominal):
        return codes
    if not values <= set(by_code):
        if len(values & set(by_code)) > 3:
            warn(
                f"The values {listing(sorted(values - set(by_code)), 4)} of {codes.name!r} have no label, so it is read as its codes."
            )
        return codes
    shown = {code: label for code, label in by_code.items() if min(values) <= code <= max(values)}
    if len(set(shown.values())) < len(shown):
        return codes
    wording, order = wording_of(shown.values(), None, True), list(shown.values())
    # Survey tools number answers as they were added, so codes may be in no order at all.
    if wording and list(wording.steps) not in (order, order[::-1]):
        order = list(wording.steps)
    is_ordered = bool(wording) or not labels.is_nominal
    return codes.map(shown).astype(pd.CategoricalDtype(order, is_ordered))


def _has_only_ends(by_code: dict[Any, str], is_nominal: bool) -> bool:
    """Whether the labels mark the ends of a scale, and perhaps its middle, whichever values these rows hold."""
    gaps = set(np.diff(list(by_code)))
    if (
        len(by_code) > 3
        or len(gaps) != 1
        or min(gaps) < 2
        or {"yes", "no"} & set(map(fold, by_code.values()))
    ):
        return False
    return sounds_like_a_rating(by_code.values()) or (len(by_code) == 2 and not is_nominal and min(gaps) > 2)
