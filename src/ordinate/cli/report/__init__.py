"""The report of `ordinate fit --report`: the answer first, for a reader with two minutes, and the details last."""

from itertools import islice, pairwise
from typing import Any

import numpy as np
import pandas as pd

from ordinate.cli.recipe import Recipe
from ordinate.cli.report import technical
from ordinate.cli.report.charts import bars, diverging, percent
from ordinate.cli.report.page import Page, tag
from ordinate.cli.report.ranking import Ranking
from ordinate.cli.report.subject import MOST_BANDS, Subject
from ordinate.cli.report.trust import Trust
from ordinate.errors import InputError, warn
from ordinate.inference import Summary

_MOST_BARS, _MOST_DESCRIBED = 12, 5


def report(recipe: Recipe, frame: pd.DataFrame, model: Any, summary: Summary, source: str) -> str:
    rows = recipe.formula.batch(frame).features if hasattr(model, "fit_") else recipe.labelled(frame)
    subject, trust, ranking = Subject(recipe, model, rows), None, None
    try:
        trust = Trust.of(subject, frame)
        verdict = trust.verdict(subject)
    except InputError as error:
        warn(verdict := f"The model could not be tried on rows that it had not seen. {error}")
        verdict = technical.for_readers(verdict)
    try:
        ranking = Ranking.of(subject, not trust or trust.is_better)
        finding = (
            _finding(subject, ranking, bool(trust and trust.is_better))
            if ranking.effects or not ranking.turns
            else ""
        )
        if ranking.turns:
            names = " and ".join(map(subject.quoted, ranking.turns))
            finding += f" The link with {names} rises and falls along the scale, which the model and its ranking understate."
    except InputError as error:
        finding = technical.for_readers(error)

    page = Page(subject.question(subject.target))
    page.add("h1", subject.title(subject.target))
    page.add(
        "p",
        f"What goes with it, from {subject.counted(subject.people.sum())} in {source}{_weighted(subject)}.",
        kind="quiet",
    )
    if is_useless := bool(trust and not trust.is_better):
        page.add("p", verdict, kind="alert")
    if not getattr(model, "converged_", True):
        page.add("p", "The model's fit did not converge, so it supports no claim.", kind="alert")
    headline = f"{percent(subject.shares[subject.first_followed :].sum())} {subject.event}."
    page.add(
        "ul",
        tag("li", tag("strong", headline), _among_all(subject, frame)),
        *(tag("li", each) for each in [finding, verdict][: 2 - is_useless]),
    )
    page.add("figure", *_distribution(subject), kind="whole")
    if ranking and (ranking.effects or ranking.turns or not is_useless):
        _describe_drivers(page, subject, ranking)
    else:
        ranking = None
    page.add("h2", "How far to trust it")
    page.add("ul", *(tag("li", each) for each in _cautions(subject, frame, trust, ranking)))
    if ranking and len(ranking.table) > _MOST_BARS:
        page.add("h2", f"The other {subject.unit}s")
        page.add("figure", *ranking.chart(subject, slice(_MOST_BARS, None)))
    technical.describe(page, subject, frame, trust, summary)
    return page.html()


def _weighted(subject: Subject) -> str:
    return f", weighted by {name}" if (name := subject.recipe.formula.sampling_weights) else ""


def _among_all(subject: Subject, frame: pd.DataFrame) -> str:
    share = subject.followed_among(frame)
    if abs(share - subject.shares[subject.first_followed :].sum()) < 0.015:
        return ""
    return f" That is among those with no value missing. Counting the others too, it is {percent(share)}."


def _finding(subject: Subject, ranking: Ranking, is_better: bool) -> str:
    if not ranking.effects and is_better:
        return f"No one {subject.unit} has a clear link of its own, once the others are allowed for."
    if not ranking.effects:
        return f"No {subject.unit} has a clear link with it."
    first, *others = (subject.quoted(name) for name in islice(ranking.effects, 3))
    leader, share = next(iter(ranking.effects)), ranking.table["share"]
    then = f", then {' and '.join(others)}" * bool(others)
    if leader != share.index[0]:
        return f"The largest clear link is with {first}{then}."
    is_close = len(share) > 1 and ranking.table["ci_high"].iloc[1] > share.iloc[0]
    return (
        f"What matters most is {first}{then}."
        + " The first two in the ranking are too close to be sure of their order." * bool(is_close)
    )


def _distribution(subject: Subject) -> list[Any]:
    cut, size, shares = subject.first_followed, len(subject.levels), subject.shares
    lower = cut - subject.has_middle
    sides = (
        tag(
            "span",
            tag("strong", percent(shares[start:stop].sum())),
            f": {subject.range_in_words(start, stop)}",
        )
        for start, stop in ((0, lower), (cut, size))
    )
    if size <= MOST_BANDS:
        return [tag("div", *sides, kind="sides"), *diverging(subject.levels, shares, lower, size - cut)]
    edges = np.unique(
        [0, cut, size, *np.searchsorted(shares.cumsum(), [0.1, 0.25, 0.75, 0.9], "right").clip(max=size)]
    )
    labels, below = [subject.range_in_words(*ends) for ends in pairwise(edges)], int((edges < cut).sum())
    return [
        tag("div", *sides, kind="sides"),
        *diverging(labels, np.add.reduceat(shares, edges[:-1]), below, len(labels) - below),
    ]


def _describe_drivers(page: Page, subject: Subject, ranking: Ranking) -> None:
    page.add("h2", "What matters most")
    if subject.common_stem:
        page.add("p", f"The items of a grid were asked under “{subject.common_stem}”", kind="quiet")
    page.add(
        "figure", *ranking.chart(subject, slice(_MOST_BARS)), tag("figcaption", ranking.caption(subject))
    )
    if not ranking.effects and not ranking.turns:
        return
    page.add("h2", "How much each one matters")
    page.add(
        "p",
        f"The model puts the share that {subject.event} at {percent(ranking.base)}, which is the dashed line. "
        f"Each bar is that share for one value of a {subject.unit}, with everything else left as it was. "
        "A step moves everyone who is not yet at the end of the scale.",
        kind="quiet",
    )
    for name, effect in [*islice(ranking.effects.items(), _MOST_DESCRIBED), *ranking.turns.items()]:
        words = tag("div", tag("h3", subject.title(name)), tag("p", effect.sentence))
        page.add("section", words, tag("figure", *bars(effect.bars(), 1, ranking.base)), kind="driver")


def _cautions(
    subject: Subject, frame: pd.DataFrame, trust: Trust | None, ranking: Ranking | None
) -> list[str]:
    formula, used = subject.recipe.formula, subject.people.sum()
    total = frame[formula.frequency_weights].sum() if formula.frequency_weights else len(frame)
    found = [f"It rests on {subject.counted(used)}."]
    if total > used:
        lacking = (
            frame[formula.columns() if hasattr(subject.model, "fit_") else [subject.target]].isna().sum()
        )
        reason = "a missing value or no weight" if formula.sampling_weights else "a missing value"
        found[0] += f" Another {total - used:,.0f} were left out for {reason}"
        is_many = total - used > total / 10 and lacking.any()
        found[0] += (
            f", most often in {subject.quoted(str(lacking.idxmax()))}. They may differ from the rest."
            if is_many
            else "."
        )
    if trust:
        right, (off, naive) = trust.scores.loc["accuracy"].iloc[0], trust.scores.loc["mean_absolute_error"]
        found.append(
            f"On {subject.counted(trust.size)} that it had not seen, the model named the exact level for {percent(right)}, and was "
            f"{off:.2f} levels off on average. Always naming the median level is {naive:.2f} off. "
            f"These figures hold for {trust.held_out.holds_for}."
            + " The same rows tuned the model, so they flatter it a little."
            * (not hasattr(subject.model, "fit_"))
        )
    if ranking and ranking.is_tested and (count := len(ranking.table)) > 1:
        clear = len(ranking.effects | ranking.turns)
        found.append(
            f"{clear} of the {count} {subject.unit}s {'has' if clear == 1 else 'have'} a clear link, allowing for how many were tested."
        )
    return [
        *found,
        "These are associations. Changing one thing need not move the outcome as much, or at all.",
    ]
