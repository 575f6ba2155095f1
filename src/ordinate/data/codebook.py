"""What a file said of its questions, kept with a model so that it can read the same survey in another layout."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ordinate.data.frames import as_frame, column_kind, is_table
from ordinate.data.spelling import fold, number_and_words, without_number
from ordinate.data.wording import runs_backwards, wording_of
from ordinate.errors import warn

_MOST_STEPS = 11


@dataclass(frozen=True)
class Question:
    text: str = ""
    answers: dict[str, float] = field(default_factory=dict)
    """The number of each answer that has words."""
    span: tuple[float, ...] = ()
    """The lowest and the highest number, if the model takes it as one."""
    is_tick: bool = False
    is_worded: bool = False
    """Whether the numbers come from the order of the words, as the file had none."""

    @property
    def steps(self) -> int | None:
        """How many, if it is a short scale of whole numbers."""
        is_short = self.span and not np.remainder(self.span, 1).any() and np.ptp(self.span) < _MOST_STEPS
        return int(np.ptp(self.span)) + 1 if is_short else None

    @property
    def ends(self) -> tuple[str, str]:
        """The answers with the lowest and the highest number."""
        return min(self.answers, key=self.answers.__getitem__), max(
            self.answers, key=self.answers.__getitem__
        )

    def numbers(self, column: pd.Series, codes: Mapping[str, float] | None = None) -> pd.Series:
        """The answers as this question's numbers. One that has none stays as it is. `codes` are the file's own."""
        known = _Spellings(self.answers)
        codes = codes or {}
        if column_kind(column) == "number":
            shared = [
                (code, number) for label, code in codes.items() if (number := known.get(label)) is not None
            ]
            if len(shared) < 2 or all(code == number for code, number in shared):
                return column
            return pd.Series(
                np.polyval(np.polyfit(np.array(shared)[:, 0], np.array(shared)[:, 1], 1), column).round(9),
                column.index,
            )
        places, labels = pd.factorize(column)
        found = {label: known.get(label, codes.get(label, _own_number(label))) for label in labels}
        if unknown := [label for label, number in found.items() if number is None]:
            found |= self._by_wording(unknown, column.name)
        values = [label if number is None else number for label, number in found.items()]
        return pd.Series(
            np.array([*values, np.nan], object)[places], column.index, name=column.name
        ).infer_objects()

    def labels(self, column: pd.Series, categories: list[Any]) -> pd.Series:
        """The answers as these categories, where they come as numbers or are numbered otherwise."""
        by_number = {f"{self.answers[label]:g}": label for label in categories if label in self.answers}
        known = _Spellings({label: label for label in categories} | by_number)
        renamed = {
            label: known.get(label, label) for label in column.dropna().unique() if label not in categories
        }
        return column.astype(object).replace(renamed).astype("category") if renamed else column

    def announce_numbers(self, name: str) -> None:
        """For a file that has bare numbers where the model has seen only words."""
        if self.is_worded:
            low, high = self.ends
            warn(
                f"The model knows {name!r} by its words, so {self.answers[low]:g} is taken as {low!r}, and {self.answers[high]:g} as {high!r}."
            )

    def _by_wording(self, labels: list[Any], name: Any) -> dict[Any, float]:
        """Where the words make a scale of as many steps, and agree with the answers that are known."""
        wording = self.steps and wording_of([*self.answers, *labels], self.steps, True)
        if not wording and len(labels) > 1 and self.answers:
            return {key: value for label in labels for key, value in self._by_wording([label], name).items()}
        if not wording:
            return {}
        first, sign = (self.span[1], -1) if runs_backwards(self.answers) else (self.span[0], 1)
        numbers = {label: first + sign * (step - 1) for label, step in wording.steps.items()}
        if not self.answers:
            low, *_, high = [*numbers, *list(numbers)[-1:]]
            warn(
                f"The model knows {name!r} as numbers, so {low!r} is taken as {numbers[low]:g}"
                + f", and {high!r} as {numbers[high]:g}" * (low != high)
                + "."
            )
        is_consistent = all(numbers[label] == number for label, number in self.answers.items())
        return {label: numbers[label] for label in labels} if is_consistent else {}


@dataclass(frozen=True)
class Codebook:
    questions: dict[str, Question]
    missing: dict[str, list[str]] = field(default_factory=dict)
    """The values that were declared to mean no answer, by column, or under "" for all."""
    keeps_non_answers: bool = False

    def __getitem__(self, name: str) -> Question:
        return self.questions.get(name, Question())

    def numbered(self, data: Any) -> Any:
        """The table with numbers for the words of each rating that a model takes as steps."""
        stepped = [name for name, question in self.questions.items() if question.steps and question.answers]
        if not stepped or not is_table(data):
            return data
        frame = as_frame(data).copy(deep=False)
        for name in (name for name in stepped if name in frame):
            frame[name] = self[name].numbers(frame[name])
        return frame


class _Spellings:
    """Finds a label in any letter case, and with or without its number where its words alone tell it apart."""

    def __init__(self, by_label: Mapping[Any, Any]) -> None:
        words = {label: fold(without_number(str(label))) for label in by_label}
        uses = Counter(words.values())
        self._found = {words[label]: value for label, value in by_label.items() if uses[words[label]] == 1}
        self._found |= {fold(label): value for label, value in by_label.items()}

    def get(self, label: Any, default: Any = None) -> Any:
        return self._found.get(fold(label), self._found.get(fold(without_number(str(label))), default))


def _own_number(label: Any) -> float | None:
    if found := number_and_words(str(label)):
        return found[0]
    return None if np.isnan(number := pd.to_numeric(label, errors="coerce")) else number
