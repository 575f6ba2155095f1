"""What the followed share is if one answer is changed and the others stay, in a sentence and a few bars."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ordinate.cli.report.charts import Bar, percent
from ordinate.cli.report.subject import MOST_BANDS, Subject
from ordinate.data import categories_of, column_kind, is_free_text, numbers
from ordinate.inference import Population
from ordinate.inference.measures import Exceedance, with_errors
from ordinate.inference.tables import Errors

FEWEST_PEOPLE = 15
"""No claim rests on fewer."""
_MOST_ROWS, _MOST_LEARNER_ROWS = 20_000, 2_000


class Shares:
    """Averages over the rows. Margins are NaN where the model has no errors, and infinite where these say nothing."""

    def __init__(self, subject: Subject) -> None:
        self.subject, self._fit = subject, getattr(subject.model, "fit_", None)
        if self._fit:
            self._population = Population(self._fit, None).sample(_MOST_ROWS)
            self._measure = Exceedance(self._fit)
            self.rows, self._weight = self._population.frame, self._population.weight
        else:
            some = np.random.default_rng(0).permutation(len(subject.rows))[:_MOST_LEARNER_ROWS]
            self.rows, self._weight = subject.rows.iloc[some], subject.weight[some]
        self.as_given = self.under({})
        self.base = self.value(self.as_given)

    def under(self, changes: dict[str, Any]) -> Any:
        if self._fit:
            return self._population.average(self._measure, changes)
        predicted = self.subject.model.predict_distribution(self.rows.assign(**changes))
        return np.average(predicted.exceedance, 0, self._weight)

    def value(self, average: Any) -> float:
        above = average.value if self._fit else average
        return float(self.subject.followed(above))

    def margin(self, difference: Any, confidence: float = 0.95) -> float:
        if not self._fit or self._fit.covariance is None:
            return np.nan
        errors = with_errors(self._fit, difference)[1:]
        cut = self.subject.followed(np.arange(errors.shape[1]))
        cut = 1 - cut if self.subject.is_backwards(self.subject.target) else cut
        return float(
            np.nan_to_num(Errors(*errors[:, [cut]]).margins(confidence)[0], nan=np.inf, posinf=np.inf)
        )


@dataclass(frozen=True)
class Effect:
    sentence: str
    bars: Callable[[], list[Bar]]


def effect_of(shares: Shares, name: str) -> Effect | None:
    """None if too few people bear on it."""
    subject, column = shares.subject, shares.subject.rows[name]
    if is_free_text(column):
        return Effect("The model learns from the words that it holds.", list)
    people = pd.Series(subject.people, column.index).groupby(column, observed=True).sum()
    if (
        column_kind(column) == "category"
        or len(people) == 2
        or name in subject.recipe.formula.terms.coded_variables()
    ):
        values = _in_order(subject, name, people[people >= FEWEST_PEOPLE].nlargest(MOST_BANDS).index)
        return _between_groups(shares, name, values) if len(values) > 1 else None
    return _of_a_step(shares, name, people) if people.sum() - people.max() >= FEWEST_PEOPLE else None


def _in_order(subject: Subject, name: str, chosen: Any) -> list[Any]:
    """That of the scale; or for bands such as "Under 18" and "18-24", of their numbers."""
    column = subject.rows[name]
    values = [value for value in categories_of(column) if value in chosen]
    firsts = {value: re.search(r"\d+", str(value).replace(",", "")) for value in values}
    if column_kind(column) == "category" and not column.cat.ordered and all(firsts.values()):
        values.sort(key=lambda value: (int(firsts[value][0]), not re.match("(?i)<|under|less", str(value))))  # type: ignore[index]
    return values[::-1] if subject.is_backwards(name) else values


def _between_groups(shares: Shares, name: str, values: list[Any]) -> Effect | None:
    subject = shares.subject
    averages = [shares.under({name: value}) for value in values]
    rows = [
        Bar(subject.answer(name, value), shares.value(each))
        for value, each in zip(values, averages, strict=True)
    ]
    first, last = (0, 1) if len(rows) == 2 else np.argsort([row.value for row in rows])[[0, -1]]
    gap, difference = rows[last].value - rows[first].value, averages[last] - averages[first]
    # The furthest of several groups differ by chance more than two that were named beforehand.
    if abs(gap) < 0.005 or shares.margin(difference, 1 - 0.1 / len(rows) / (len(rows) - 1)) >= abs(gap):
        return None
    sentence = (
        f"The share goes from {percent(rows[first].value)} to {percent(rows[last].value)} between "
        f"“{rows[first].label}” and “{rows[last].label}”{_give_or_take(shares.margin(difference))}."
    )
    return Effect(sentence, lambda: rows)


def _of_a_step(shares: Shares, name: str, people: pd.Series) -> Effect:
    subject, kind = shares.subject, column_kind(shares.rows[name])
    question, values = subject.recipe.codebook[name], numbers(shares.rows[name], kind)
    sign, seen = -1 if subject.is_backwards(name) else 1, numbers(people.index.to_series(name=name), kind)
    end = subject.answer(name, people.index[-1 if sign > 0 else 0])
    if question.steps and not (seen % 1).any():
        step, shown = 1.0, list(people.index[people >= min(FEWEST_PEOPLE, people.max())])[::sign]
        change = f"One step closer to “{end}”" if question.answers else f"One point more, up to {end},"
    else:
        step = float(f"{np.sqrt(np.cov(seen, fweights=people.round().astype(int))):.2g}")
        places = np.searchsorted(people.cumsum() / people.sum(), [0.1, 0.3, 0.5, 0.7, 0.9])
        shown = list(people.index[np.unique(places)])
        days = " days" * (people.index.dtype.kind in "mM")
        change = f"A value higher by {step:,g}{days} (one standard deviation), up to {end},"
    moved = (values + sign * step).clip(seen.min(), seen.max())
    after = shares.under({name: pd.to_datetime(moved, unit="D") if kind == "date" else moved})
    value, margin = shares.value(after), shares.margin(after - shares.as_given)
    if margin >= abs(value - shares.base) or percent(value) == percent(shares.base):
        sentence = f"{change} makes no clear difference to the share overall."
    else:
        sentence = (
            f"{change} goes with a {'rise' if value > shares.base else 'fall'} "
            f"from {percent(shares.base)} to {percent(value)}{_give_or_take(margin)}."
        )
    return Effect(
        sentence,
        lambda: [Bar(subject.answer(name, each), shares.value(shares.under({name: each}))) for each in shown],
    )


def _give_or_take(margin: float) -> str:
    points = max(round(100 * margin), 1) if np.isfinite(margin) else 0
    return f" (give or take {points} point{'s' * (points > 1)})" * bool(points)
