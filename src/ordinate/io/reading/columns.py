"""Decides what a column of text holds: numbers, dates or categories."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ordinate.data import MOST_ANSWERS, column_kind, dates, fold, wording_of
from ordinate.errors import InputError
from ordinate.io.reading import numbers
from ordinate.io.reading.cells import Cells, as_categories
from ordinate.io.reading.coded import ValueLabels, numbered_labels, typed_codes
from ordinate.io.reading.non_answers import NonAnswers, is_non_answer, may_be_non_answer
from ordinate.io.reading.ticks import lists_numbers

Expected = str | list[Any] | None
"""None to infer; "number", "date" or "category"; "text" to leave as written; or the known categories."""

_MOST_WORDS = 300


def kind_of(expected: Expected) -> str | None:
    """Known categories are read as numbers if they all are numbers."""
    if not isinstance(expected, list):
        return expected
    return "number" if all(isinstance(label, int | float) for label in expected) else "category"


@dataclass
class Interpreter:
    """Remembers what a file has shown of its conventions, for the columns and batches that do not show them."""

    decimal: str | None
    date_order: str | None
    is_decimal_given: bool
    non_answers: NonAnswers
    prefers_point: bool = True
    """Whether 1.234 may be taken for a decimal with no other evidence."""
    has_types: bool = False
    """Whether the file tells text from numbers, so that text such as 02134 is meant as it is."""
    answers: dict[Any, dict[str, float]] = field(default_factory=dict)
    """The codes of each column's labels, where it has shown any."""

    def column(self, raw: pd.Series, expected: Expected, labels: ValueLabels | None = None) -> pd.Series:
        kind, known = kind_of(expected), expected if isinstance(expected, list) else []
        if labels and raw.dtype.kind in "iuf" and kind != "text":
            raw, labels = self._without_labelled_non_answers(raw, labels, known)
            if kind != "category":
                return raw if kind else typed_codes(raw, labels)
        if labels and kind in ("category", "text"):
            raw = raw.map(lambda value: labels.by_code.get(value, value))
        if kind == "text":
            return raw
        if raw.dtype.kind in "biufMm" and kind in (None, "number", "date"):
            return self._without(raw, self.non_answers.declared_codes(raw.name))
        column_kind(raw)  # Refuses nested values.
        cells = self._without_non_answers(Cells.of(raw), known, kind)
        if kind is None and getattr(raw.dtype, "ordered", False):
            aside = {cells.raw.iloc[(cells.codes == at).argmax()] for at in np.flatnonzero(~cells.is_given)}
            return raw.cat.remove_categories(aside - {"NA", "None"}) if aside else raw
        if kind in (None, "number") and (numbered := numbered_labels(cells.given)):
            by_code = {code: text for text, code in numbered.items() if not text.lstrip("+-").isdecimal()}
            codes = np.array([numbered.get(text, np.nan) for text in cells.text], float)
            return self.column(cells.spread(codes), expected, ValueLabels(by_code))
        for candidate, parse in (("number", self._numbers), ("date", self._dates)):
            if kind in (None, candidate) and (values := parse(cells, kind is not None)) is not None:
                return self.column(cells.spread(values), candidate)
        found = as_categories(cells, known)
        if not known and (wording := wording_of(found.categories)):
            found = found.reorder_categories(list(wording.steps), ordered=True)
        return cells.spread(found)

    def _without(self, column: pd.Series, codes: list[Any], labels: Any = None) -> pd.Series:
        if not codes or column.dtype.kind not in "iuf" or not (is_aside := column.isin(codes)).any():
            return column
        self.non_answers.record(column.name, column[is_aside].value_counts().rename(labels or {}).to_dict())
        return column.mask(is_aside)

    def _without_labelled_non_answers(
        self, raw: pd.Series, labels: ValueLabels, known: list[Any]
    ) -> tuple[pd.Series, ValueLabels]:
        aside = self.non_answers.among_codes(
            raw.name, labels.by_code, set(raw.dropna().unique()), labels.is_nominal
        )
        aside = [code for code in aside if code not in known and labels.by_code[code] not in known]
        aside += self.non_answers.declared_codes(raw.name)
        by_code = {code: label for code, label in labels.by_code.items() if code not in aside}
        self.answers[raw.name] = {label: float(code) for code, label in by_code.items()}
        return self._without(raw, aside, labels.by_code), labels._replace(by_code=by_code)

    def _without_non_answers(self, cells: Cells, known: list[Any], kind: str | None) -> Cells:
        is_aside, kept = np.zeros(len(cells.text), bool), set(map(fold, known))
        if declared := self.non_answers.declared_in(cells.raw.name):
            is_aside = np.array([fold(text) in declared for text in cells.text], bool)
        # Only short words can be one, which spares a look at every number, identifier and comment.
        is_wordy = (
            cells.text.str.fullmatch(r"\D{2,70}").to_numpy(bool)
            & cells.is_given
            & (not self.non_answers.are_kept)
        )
        places = np.flatnonzero(is_wordy)
        places = places[np.argsort(-cells.counts[places], kind="stable")[:_MOST_WORDS]]
        texts = dict(zip(places, cells.text.iloc[places], strict=True))
        if doubtful := [
            at for at, text in texts.items() if may_be_non_answer(text) and fold(text) not in kept
        ]:
            is_rest = cells.is_given & ~is_aside & ~np.isin(np.arange(len(is_aside)), doubtful)
            rest = cells.text[is_rest]
            is_scale = (
                kind == "number"
                or (len(rest) and rest.str.match(r"[-+(\[$]?\d").all())
                or (
                    len(rest) <= 3 * MOST_ANSWERS
                    and len(words := kept or set(map(fold, rest))) > 2
                    and wording_of(words)
                )
            )
            is_aside[[at for at in doubtful if is_scale or is_non_answer(texts[at])]] = True
        is_aside &= cells.is_given
        self.non_answers.record(
            cells.raw.name, dict(zip(cells.text[is_aside], cells.counts[is_aside], strict=True))
        )
        return replace(cells, is_given=cells.is_given & ~is_aside)

    def _lists_choices(self, cells: Cells) -> bool:
        """Whether "1,3" is two ticked choices, and no decimal."""
        if not lists_numbers(cells.given):
            return False
        if cells.given.str.contains(",.*,|, ").any() or self.decimal == ".":
            return True
        if self.decimal or cells.given.str.fullmatch(r"\d+(,5)?").all():
            return False
        if not self.prefers_point and cells.counts.sum() >= 20:
            raise InputError(
                f"The column {cells.raw.name!r} may hold decimals or lists of choices. Pass decimal=',' or decimal='.'."
            )
        return self.prefers_point

    def _numbers(self, cells: Cells, required: bool) -> Any:
        is_given = cells.is_given & (cells.text != ".").to_numpy(bool)
        found = numbers.readings(cells.text)
        readable = ~np.isnan(found["."]) | ~np.isnan(found[","])
        # Sixteen digits or more make an identifier, which a float would round into its neighbours.
        if not required and (
            not cells.are_mostly(readable, is_given)
            or cells.text.str.fullmatch(r"\d{16,}").any()
            or self._lists_choices(cells)
        ):
            return None
        if self.is_decimal_given:
            found = {mark: values for mark, values in found.items() if mark == self.decimal}
        mark = cells.choose(found, is_given, self.decimal, "a number")
        if mark is None and (not self.prefers_point or cells.text.str.contains(",").any()):
            remedy = "decimal='.' or decimal=','"
            raise cells.ambiguity(found, "may have a decimal mark or grouped thousands", remedy)
        values = np.where(is_given, found[mark or "."], np.nan)
        is_code = (
            cells.text.str.match(r"0\d").any()
            or len(np.unique(values[is_given])) < cells.text[is_given].nunique()
        )
        return None if self.has_types and is_code and not required else values

    def _dates(self, cells: Cells, required: bool) -> Any:
        if not (required or cells.are_mostly(dates.looks_like_date(cells.text).to_numpy(), cells.is_given)):
            return None
        found = {order: values.to_numpy() for order, values in dates.readings(cells.text).items()}
        order = cells.choose(found, cells.is_given, self.date_order, "a date")
        if order is None:
            raise cells.ambiguity(found, "may have the day or the month first", "dates='dmy' or dates='mdy'")
        if not np.array_equal(found["dmy"], found["mdy"], equal_nan=True):
            self.date_order = order
        return np.where(cells.is_given, found[order], np.array("NaT", found[order].dtype))
