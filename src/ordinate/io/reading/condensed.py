"""A rating that a tool has spread over one column for each answer, as one column again."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ordinate.data import wording_of
from ordinate.io.reading.non_answers import may_be_non_answer
from ordinate.io.reading.questions import stem_and_item


def condensed(source: Any) -> Any:
    """The source itself, unless it has such ratings."""
    groups: dict[str, dict[int, str]] = {}
    for place, name in enumerate(source.names):
        stem, item = stem_and_item(name)
        row, answer = stem_and_item(item)
        if stem:
            groups.setdefault(f"{stem} [{row}]" if row else stem, {})[place] = answer
    ratings = {
        name: answers
        for name, answers in groups.items()
        if len(words := [each for each in answers.values() if not may_be_non_answer(each)]) > 2
        and wording_of(words)
    }
    return _Condensed(source, ratings) if ratings else source


class _Condensed:
    def __init__(self, source: Any, ratings: dict[str, dict[int, str]]) -> None:
        firsts = {min(answers): name for name, answers in ratings.items()}
        later = {place for answers in ratings.values() for place in answers} - set(firsts)
        self._source, self._places = (
            source,
            [place for place in range(len(source.names)) if place not in later],
        )
        self._answers = {place: ratings[name] for place, name in firsts.items()}
        self.names = [firsts.get(place, source.names[place]) for place in self._places]
        self.labels = [source.labels[place] for place in self._places]

    def batches(self, columns: list[int], as_text: set[int]) -> Iterator[pd.DataFrame]:
        places = [self._places[column] for column in columns]
        needed = list(dict.fromkeys(each for place in places for each in self._answers.get(place, [place])))
        texts = {self._places[column] for column in as_text if column < len(self._places)}
        for batch in self._source.batches(needed, texts):
            batch = batch.set_axis(needed, axis=1)
            yield pd.concat(
                [self._joined(batch, place) if place in self._answers else batch[place] for place in places],
                axis=1,
            )

    def _joined(self, batch: pd.DataFrame, place: int) -> pd.Series:
        answers = self._answers[place]
        is_given = [
            batch[each].astype("string").fillna("").str.strip().ne("").to_numpy(bool) for each in answers
        ]
        return pd.Series(np.select(is_given, list(answers.values()), ""), batch.index)
