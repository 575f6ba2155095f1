"""Questions that say "tick all that apply"."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import pandas as pd

from ordinate.data import column_kind, fold
from ordinate.io.reading.questions import stem_and_item

_NUMBERS = re.compile(r"[1-9]\d?(, ?[1-9]\d?)*")
_MOST_CHOICES, _MOST_COMBINATIONS = 40, 5_000


def lists_numbers(texts: Iterable[str]) -> bool:
    """Whether they could be the numbers of choices, such as "1,3", which always rise."""
    has_list = False
    for text in texts:
        numbers = list(map(int, text.split(","))) if _NUMBERS.fullmatch(text) else [99]
        if numbers != sorted(set(numbers)) or numbers[-1] > _MOST_CHOICES:
            return False
        has_list = has_list or len(numbers) > 1
    return has_list


def choices_in(column: pd.Series) -> list[str]:
    """The choices that a column's answers combine; none if it is not such a column."""
    if column_kind(column) != "category" or getattr(column.dtype, "ordered", False):
        return []
    if column.nunique() > _MOST_COMBINATIONS:
        return []
    counts = {str(text): max(count, 1) for text, count in column.value_counts().items()}
    separator = next((mark for mark in ";|," if any(mark in text for text in counts)), None)
    if separator is None:
        return []
    # A comma inside brackets belongs to the choice.
    split = re.compile(rf"\s*\{separator}\s*(?![^(]*\))").split
    answers = _rejoined({text: split(text.rstrip(separator)) for text in counts}, separator)
    mentions = Counter[str]()
    for text, parts in answers.items():
        mentions.update(dict.fromkeys(parts, counts[text]))
    if lists_numbers(counts):
        return sorted(mentions, key=lambda choice: int(choice.split(",")[0]))
    # What people wrote in under "Other" is no choice.
    rare = [part for part, count in mentions.items() if count == 1]
    choices = sorted(set(mentions) - set(rare if len(rare) > 2 else ()), key=fold)
    first, later = (
        {part for parts in answers.values() for part in parts[side]} for side in (slice(1), slice(1, None))
    )
    combinations = sum(len(parts) > 1 and set(parts) <= set(choices) for parts in answers.values())
    is_such = (
        first & later
        and any(len(parts) == 1 for parts in answers.values())
        and len(rare) < mentions.total() / 4
    )
    return choices if is_such and 2 <= len(choices) <= min(_MOST_CHOICES, 2 * combinations + 1) else []


def _rejoined(answers: dict[str, list[str]], separator: str) -> dict[str, list[str]]:
    """Parts that only ever follow each other are one choice that holds the separator, as "Friends, family" does."""
    before: dict[str, set[str | None]] = {}
    after: dict[str, set[str | None]] = {}
    for parts in answers.values():
        for earlier, part, following in zip([None, *parts], parts, [*parts[1:], None], strict=False):
            before.setdefault(part, set()).add(earlier)
            after.setdefault(part, set()).add(following)
    joined = {}
    for text, parts in answers.items():
        joined[text] = parts[:1]
        for earlier, part in pairwise(parts):
            if after[earlier] == {part} and before[part] == {earlier} and not part.isdecimal():
                joined[text][-1] += f"{separator} {part}"
            else:
                joined[text].append(part)
    return joined


def ticked(column: pd.Series, choice: str) -> pd.Series:
    """1 where an answer includes the choice. An empty answer ticks nothing."""
    codes, answers = pd.factorize(column)
    spelled = [f"{answer:g}" if isinstance(answer, float) else answer for answer in answers]
    is_in = [_delimited(choice) in _delimited(answer) for answer in spelled]
    return pd.Series(np.append(is_in, False)[codes].astype(np.int64), column.index, name=column.name)


def _delimited(text: str) -> str:
    return re.sub(r" ?[;|,] ?", ",", f",{fold(text)},")


def single_choices(frame: pd.DataFrame, questions: dict[str, str]) -> list[str]:
    """The columns that are each one choice of such a question: empty or one value, like their fellows or as their item says."""
    groups: dict[str, list[str]] = {}
    for name, question in questions.items():
        if frame[name].isna().any() and frame[name].nunique() == 1:
            groups.setdefault(
                stem_and_item(question)[0] or re.sub(r"[_.r]?\d+$|_[^_]+$", "", name), []
            ).append(name)
    return [
        name
        for names in groups.values()
        for name in names
        if len(names) > 1 or fold(frame[name].dropna().iloc[0]) == fold(stem_and_item(questions[name])[1])
    ]
