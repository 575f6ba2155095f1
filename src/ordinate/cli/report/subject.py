"""What a report is about: the rows that were used, the share that it follows, and the words for questions and answers."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ordinate.cli.recipe import Recipe
from ordinate.cli.report.page import Markup, tag
from ordinate.data import runs_backwards
from ordinate.io.reading.questions import stem_and_item

MOST_BANDS = 12
_LOPSIDED = 0.15


@dataclass(frozen=True)
class Subject:
    recipe: Recipe
    model: Any
    rows: pd.DataFrame
    """Those that the fit used."""

    @property
    def target(self) -> str:
        return self.recipe.formula.target

    @cached_property
    def weight(self) -> np.ndarray:
        weight = self.recipe.weights(self.rows)
        return np.ones(len(self.rows)) if weight is None else weight.to_numpy(float)

    @property
    def people(self) -> np.ndarray:
        """How many observations each row is."""
        return self.weight if self.recipe.formula.frequency_weights else np.ones(len(self.rows))

    @cached_property
    def is_survey(self) -> bool:
        questions = self.recipe.codebook.questions.items()
        return any(
            question.text or len(question.answers) > 2 or len(name.split()) > 3
            for name, question in questions
        )

    def counted(self, number: float) -> str:
        counts = self.recipe.formula.frequency_weights
        return f"{number:,.0f} {'responses' if self.is_survey else 'observations' if counts else 'rows'}"

    @property
    def unit(self) -> str:
        return "question" if self.is_survey else "column"

    def question(self, name: str) -> str:
        return self.recipe.codebook[name].text or name

    @cached_property
    def common_stem(self) -> str:
        """That of the largest grid among the predictors, which is said once rather than with each item."""
        names = (
            name for name in self.recipe.formula.terms.variables() if not self.recipe.codebook[name].is_tick
        )
        parts = [stem_and_item(self.question(name)) for name in names]
        stem, count = max(
            Counter(stem for stem, _ in parts if stem).items(), key=lambda each: each[1], default=("", 0)
        )
        return stem if count > 2 and len({item for _, item in parts}) == len(parts) else ""

    def _parts(self, name: str) -> tuple[str, str]:
        stem, item = stem_and_item(self.question(name))
        return "" if stem == self.common_stem and name != self.target else stem, item

    def quoted(self, name: str) -> str:
        stem, item = self._parts(name)
        return f"“{item.removesuffix('.')}”" + f" ({stem})" * bool(stem)

    def title(self, name: str) -> Markup:
        """The question, with any stem that it shares in small type."""
        stem, item = self._parts(name)
        return Markup(tag("span", tag("small", stem), item) if stem else tag("span", item))

    def answer(self, name: str, value: Any) -> str:
        question = self.recipe.codebook[name]
        if question.is_tick:
            return "Ticked" if value else "Not ticked"
        if isinstance(value, str):
            return value
        if isinstance(value, pd.Timestamp):
            return value.strftime("%Y-%m-%d")
        if isinstance(value, pd.Timedelta):
            return str(value.round("s"))
        words = [label for label, number in question.answers.items() if number == value]
        return words[0] if words else f"{value:.4g}" if abs(value) < 1e4 else f"{value:,.0f}"

    def is_backwards(self, name: str) -> bool:
        """Whether the model's highest value has the lowest words."""
        answers = self.recipe.codebook[name].answers
        if name == self.target and isinstance(self.model.levels_[0], str):
            answers = {label: place for place, label in enumerate(self.model.levels_)}
        return len(answers) > 1 and runs_backwards(answers)

    @cached_property
    def levels(self) -> list[str]:
        """The outcome's, as they are read: lowest words first."""
        return [self.answer(self.target, level) for level in self._as_read(self.model.levels_)]

    @cached_property
    def shares(self) -> np.ndarray:
        counts = np.bincount(self.model.scale_.encode(self.rows[self.target]), self.weight, len(self.levels))
        return self._as_read(counts / counts.sum())

    @cached_property
    def first_followed(self) -> int:
        """The report follows the share from this level up: those above the middle, unless nearly all or none are."""
        from_here = self.shares[::-1].cumsum()[::-1]
        upper = self._above_middle()
        if 0 < upper < len(self.levels) <= MOST_BANDS and _LOPSIDED <= from_here[upper] <= 1 - _LOPSIDED:
            return upper
        return 1 + int(abs(from_here[1:] - 0.5).argmin())

    @property
    def has_middle(self) -> bool:
        """Whether the level below those followed is the middle of the scale."""
        return (
            self.first_followed == self._above_middle() > 1
            and self._steps()[1] % 2 == 1
            and len(self.levels) <= MOST_BANDS
        )

    def followed_among(self, frame: pd.DataFrame) -> float:
        """The followed share among all that have a level and a weight, whatever else they lack."""
        rows = self.recipe.labelled(frame)
        rows = rows[rows[self.target].isin(self.model.levels_)]
        return float(Subject(self.recipe, self.model, rows).shares[self.first_followed :].sum())

    def followed(self, exceedance: Any) -> Any:
        """From the model's P(Y > k), along the last axis."""
        if self.is_backwards(self.target):
            return 1 - exceedance[..., len(self.levels) - 1 - self.first_followed]
        return exceedance[..., self.first_followed - 1]

    def range_in_words(self, start: int, stop: int) -> str:
        labels = [
            label if label[:1].isdigit() and " " not in label else f"“{label}”"
            for label in self.levels[start:stop]
        ]
        return " or ".join(labels) if len(labels) < 3 else f"{labels[0]} to {labels[-1]}"

    @property
    def event(self) -> str:
        """As in "41% answered ..."."""
        words = self.range_in_words(self.first_followed, len(self.levels))
        return f"answered {words}" if self.is_survey else f"had {words} for {self.target}"

    def _as_read(self, values: Any) -> Any:
        return values[::-1] if self.is_backwards(self.target) else values

    def _steps(self) -> tuple[np.ndarray, int]:
        """Each level's place from 0 on the whole scale, which may have steps that nobody chose, and its size."""
        answers, levels = self.recipe.codebook[self.target].answers, self.model.levels_
        if (
            len(answers) < 2
            and levels.dtype.kind in "iu"
            and levels.min() >= 0
            and levels.max() <= 10
            and (np.diff(levels) > 0).all()
        ):
            # Scales start at 0 or 1, and a long one from 0 ends at 10.
            start = min(levels[0], 1)
            return levels - start, (10 if levels[-1] > 7 and not start else levels[-1]) - start + 1
        if len(answers) < 2 or not all(level in answers or not isinstance(level, str) for level in levels):
            return np.arange(len(levels)), len(levels)
        numbers = np.array([answers.get(level, level) for level in levels], float)
        low, high = min(1, *answers.values(), *numbers), max(*answers.values(), *numbers)
        places = (
            high - numbers if self.is_backwards(self.target) == (numbers[0] < numbers[-1]) else numbers - low
        )
        return self._as_read(places), int(high - low) + 1

    def _above_middle(self) -> int:
        places, size = self._steps()
        return int((places <= (size - 1) / 2).sum())
