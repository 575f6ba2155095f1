"""The report's closing section, for an analyst."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ordinate import metrics
from ordinate.cli.messages import in_command_terms
from ordinate.cli.report.page import Page
from ordinate.cli.report.subject import MOST_BANDS, Subject
from ordinate.cli.report.trust import Trust
from ordinate.cli.saved import decoding_rule
from ordinate.core import OrdinalDistribution
from ordinate.data import column_kind
from ordinate.errors import InputError
from ordinate.inference import Summary, readable

_SCORES = [
    "ranked probability score (lower is better)",
    "mean absolute error (lower)",
    "quadratic kappa (higher)",
    "accuracy (higher)",
]


def for_readers(message: Any) -> str:
    """Less the remedies, which are for whoever runs the command."""
    sentences = re.split(r"(?<=\.) (?=[A-Z])", in_command_terms(message))
    return " ".join(
        each
        for each in sentences
        if not re.search(r"(^| |\()--[a-z]|\w\(\)|^(Refit|Run it|Try|Consider)", each)
    )


def describe(
    page: Page, subject: Subject, frame: pd.DataFrame, trust: Trust | None, summary: Summary
) -> None:
    page.add("h2", "Technical details", kind="closing")
    page.add("h3", "The data")
    _describe_data(page, subject, frame)
    page.add("h3", "The model in full")
    page.table(
        summary.title,
        pd.DataFrame({"": summary.facts}).map(lambda text: text.partition("; `")[0]),
        words=True,
    )
    for name, table in summary.tables.items():
        page.table(name, table.rename(readable))
    for note in filter(None, map(for_readers, summary.notes)):
        page.add("p", note, kind="quiet")
    if fit := getattr(subject.model, "fit_", None):
        if subject.recipe.formula.terms.location:
            page.add("p", _RANKING, kind="quiet")
        for groups in fit.random.groups if fit.random else ():
            from ordinate.plots import caterpillar

            caption = f"How far each {groups.name} lies from the average, with 95% intervals."
            page.figure(
                partial(caterpillar, subject.model, groups.name),
                caption,
                1.1 + 0.2 * min(len(groups.effects), 25),
            )
        with _section(page, "Proportional odds: does one slope fit all cuts?"):
            _describe_proportional_odds(page, subject.model)
    if trust:
        with _section(page, "Held-out performance"):
            _describe_performance(page, subject, trust)


_RANKING = (
    "The ranking is a Shapley decomposition of the adjusted R² of the outcome's ranks, with jackknife intervals. "
    "Its claims allow for the number of tests, by Holm's method; the p-values in these tables do not."
)


@contextmanager
def _section(page: Page, heading: str) -> Iterator[None]:
    """A part that cannot be done for this model says why, and the rest of the page goes on."""
    page.add("h3", heading)
    try:
        yield
    except InputError as error:
        page.add("p", for_readers(error))


def _describe_data(page: Page, subject: Subject, frame: pd.DataFrame) -> None:
    rows = {}
    for name in subject.recipe.formula.needed_columns():
        column = subject.rows[name].dropna()
        if column_kind(column) == "category":
            values = f"{column.nunique():,} categories"
        else:
            values = " to ".join(subject.answer(name, end) for end in (column.min(), column.max()))
        rows[name] = {
            "question": subject.recipe.codebook[name].text,
            "values": values,
            "missing": f"{frame[name].isna().sum():,}",
        }
    table = pd.DataFrame(rows).T
    page.table("Column", table.loc[:, (table != "").any()], words=True)


def _describe_proportional_odds(page: Page, model: Any) -> None:
    check = model.proportional_odds_test()
    page.add(
        "p",
        "The model takes each effect to be the same at every cut of the scale. A small p is evidence against that.",
    )
    page.table("Term", check.formatted())
    page.add("p", shown := for_readers(check.advice))
    if shown != in_command_terms(check.advice):
        print(f"note: {in_command_terms(check.advice)}", file=sys.stderr)


def _describe_performance(page: Page, subject: Subject, trust: Trust) -> None:
    from ordinate.plots import reliability

    ours, scale = trust.held_out, trust.held_out.distribution.scale
    assert scale is not None
    page.table("Score", trust.scores.map("{:.3f}".format).set_axis(_SCORES))
    ranks = scale.encode(ours.y)
    if len(scale) <= MOST_BANDS:
        predicted = ours.distribution.ranks(decoding_rule(subject.model, None))
        counts = np.bincount(ranks * len(scale) + predicted, ours.weight, len(scale) ** 2).reshape(
            len(scale), -1
        )
        labels = [subject.answer(subject.target, level) for level in scale.labels]
        page.table("Given \\ predicted", pd.DataFrame(counts, labels, labels).map("{:,.0f}".format))
    page.add("h3", "Calibration")
    error = metrics.calibration_error(ours.y, ours.distribution, sample_weight=ours.weight)
    page.add(
        "p",
        "When the model gives a 70% chance, does it happen 70% of the time? On the held-out rows, predicted and observed "
        f"chances differ by {100 * error:.1f} percentage points on average.",
    )
    numbered = OrdinalDistribution(ours.distribution.pmf, range(1, len(scale) + 1))
    caption = (
        "Curves near the diagonal are well calibrated. Levels are numbered from 1, in the model's order."
    )
    page.figure(partial(reliability, ranks + 1, numbered, sample_weight=ours.weight), caption, 3.4, 5.4)
