"""The report of `ordinate fit --report`: one page that an analyst could send on."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ordinate import metrics, plots
from ordinate._utils.progress import progress
from ordinate.calibration import OutOfFold
from ordinate.cli.messages import in_command_terms
from ordinate.cli.page import Page
from ordinate.cli.recipe import Recipe
from ordinate.cli.saved import decoding_rule
from ordinate.cli.validation import BASELINE, Fold, Folds, held_out_of, scores
from ordinate.core import OrdinalDistribution
from ordinate.core.types import Quantity
from ordinate.data import column_kind
from ordinate.errors import InputError
from ordinate.formula import term_name
from ordinate.inference import Population, Summary, readable
from ordinate.plots.style import MOST_SERIES
from ordinate.solver import LEAST_DEGREES

_MOST_SENTENCES, _MOST_CURVES, _MOST_COEFFICIENTS, _MOST_ROWS_SCORED = 20, 3, 40, 20_000
_MOST_ROWS_TO_CROSS_VALIDATE = 50_000


def report(recipe: Recipe, kind: str, frame: pd.DataFrame, model: Any, summary: Summary, source: str) -> str:
    target, levels = recipe.formula.target, model.levels_
    page = Page(f"What goes with {target}?")
    page.paragraph(
        f"An ordinal analysis of {source}: {len(frame):,} rows, with {target} on a scale of {len(levels):,} levels "
        f"from {levels[0]} (lowest) to {levels[-1]} (highest). It shows associations, which need not be causes."
    )
    _describe_data(page, recipe, frame, levels)
    tested, failure = [], ""
    if kind == "linear":
        try:
            folds = Folds(recipe, frame, 5, True, None if len(frame) <= _MOST_ROWS_TO_CROSS_VALIDATE else 1)
            with progress("report", len(folds.splits), True, "fit") as bar:
                for fold in folds.predictions(kind):
                    tested.append(fold)
                    bar.update()
        except InputError as error:
            failure = f"The model could not be tested on held-out rows. {error}"

    with _section(page, "Effects"):
        if kind != "linear":
            _describe_columns(page, model)
        elif model.fit_.covariance is not None:
            _describe_effects(page, model)
        elif not failure:
            _describe_importance(page, folds, tested[0])
    if kind == "linear":
        with _section(page, "Proportional odds: does one slope fit all cuts?"):
            _describe_proportional_odds(page, model)
    with _section(page, "Held-out performance"):
        if failure:
            raise InputError(failure)
        held_out = folds.pooled(tested) if tested else held_out_of(recipe, model)
        _describe_performance(page, recipe, held_out, model)
    page.heading("The model in full")
    page.table(summary.title, pd.DataFrame({"": summary.facts}), words=True)
    for name, table in summary.tables.items():
        page.table(name, table.rename(readable))
    for note in summary.notes:
        page.paragraph(in_command_terms(note))
    return page.html()


@contextmanager
def _section(page: Page, heading: str) -> Iterator[None]:
    """A part that cannot be done for this model says why, and the rest of the page goes on."""
    page.heading(heading)
    try:
        yield
    except InputError as error:
        page.paragraph(in_command_terms(error))


def _describe_data(page: Page, recipe: Recipe, frame: pd.DataFrame, levels: np.ndarray) -> None:
    page.heading("The data")
    target = recipe.formula.target
    if len(levels) <= MOST_SERIES:
        weight = recipe.weights(frame) if recipe.formula.frequency_weights else 1
        counts = np.array([((frame[target] == level) * weight).sum() for level in levels])
        cells = {"count": map("{:,.0f}".format, counts), "share": map("{:.1%}".format, counts / counts.sum())}
        page.table(target, pd.DataFrame(cells, levels))
    rows = {}
    # The first of the needed columns is the target.
    for name in recipe.formula.needed_columns()[1:]:
        column, kind = frame[name].dropna(), column_kind(frame[name])
        if kind == "category":
            values = f"{column.nunique():,} categories"
        else:
            values = f"{_spelled(column.min())} to {_spelled(column.max())}"
        rows[name] = {"type": kind, "missing": f"{len(frame) - len(column):,}", "values": values}
    page.table("Column", pd.DataFrame(rows).T, words=True)


def _describe_effects(page: Page, model: Any) -> None:
    fit, population = model.fit_, Population(model.fit_, None)
    middle = abs(fit.counts.cumsum()[:-1] / fit.counts.sum() - 0.5).argmin()
    cut, contrasts = model.levels_[fit.observed[middle]], {}
    for name in population.predictor.kinds:
        values, column = population.natural_values(name), population.frame[name]
        for shares in ([0.25, 0.75], [0, 1]):
            if not values and (ends := column.quantile(shares, interpolation="nearest")).is_unique:
                values = list(ends)
        if values and len(values) > 1:
            contrasts[name] = values
    if not contrasts:
        raise InputError("The model has no predictors, so there are no effects to describe.")
    table = model.marginal_effects(contrasts, "exceedance", data=_some_rows(population.frame))
    pairs = [(first, other) for first, *others in contrasts.values() for other in others]
    table = table[table["above"] == cut].assign(pair=pairs)
    table = table.iloc[np.argsort(-table["z"].abs().fillna(0).to_numpy(), kind="stable")]
    page.paragraph(
        f"How the chance that {model.target} is above “{cut}” changes with each variable, in percentage points, with the others "
        "left as they are and averaged over the rows. Numbers go from their lower to their upper quartile, "
        "or end to end if those are equal. The clearest come first."
    )
    shown = table.head(_MOST_SENTENCES).itertuples()
    page.bullets([_sentence(row, population.predictor.kinds[row.variable]) for row in shown])
    if len(table) > _MOST_SENTENCES:
        page.paragraph(
            f"The {len(table) - _MOST_SENTENCES:,} less clear effects are left to the tables at the end."
        )
    clarity = model.coefficients()["z"].abs().fillna(np.inf)
    if names := list(clarity.index[clarity.rank(ascending=False, method="first") <= _MOST_COEFFICIENTS]):
        caption = "Estimates to the right of the dashed line go with higher levels. A number's is for one unit of it."
        page.figure(partial(plots.forest, model, names), caption, 1.1 + 0.26 * len(names))
    quantity: Quantity = "probability" if len(model.levels_) <= 10 else "expected_rank"
    for name in [name for name in table["variable"].unique() if len(contrasts[name]) <= 12][:_MOST_CURVES]:
        caption = f"{model.target} along {name}, averaged over the other variables, with 95% intervals."
        page.figure(partial(plots.probabilities, model, name, quantity=quantity), caption)
    for groups in fit.random.groups if fit.random else ():
        caption = f"How far each {groups.name} lies from the average, with 95% intervals."
        height = 1.1 + 0.2 * min(len(groups.effects), 25)
        page.figure(partial(plots.caterpillar, model, groups.name), caption, height)


def _sentence(row: Any, kind: str) -> str:
    before, after = map(_spelled, row.pair)
    subject = f"{row.variable}{'' if kind == 'category' else ' at'} {after}, rather than {before}"
    if getattr(row, "df", np.inf) < LEAST_DEGREES:
        return (
            f"With {subject}: one cluster or group holds nearly all of the evidence, so nothing can be said."
        )
    if np.isnan(row.ci_low):
        return f"With {subject}: the data give no finite estimate."
    interval = f"95% interval {100 * row.ci_low:+.1f} to {100 * row.ci_high:+.1f}"
    if row.ci_low < 0 < row.ci_high:
        return f"With {subject}, there is no clear difference ({interval})."
    return f"With {subject}, the chance is {abs(100 * row.estimate):.1f} points {'higher' if row.estimate > 0 else 'lower'} ({interval})."


def _describe_columns(page: Page, learner: Any) -> None:
    shares = pd.Series(learner.feature_importances_, learner.feature_names_in_).sort_values(ascending=False)
    page.paragraph(
        "How much the model leans on each column: how far its prediction moves when that column is shuffled, as a share "
        "of that for all columns. A model fitted without a column would often lose little, as others can stand in for it."
    )
    page.bullets(
        [
            f"Shuffling {name} makes {f'{share:.0%} of the movement' if share >= 0.005 else 'little difference'}."
            for name, share in shares.head(_MOST_SENTENCES).items()
        ]
    )


def _describe_importance(page: Page, folds: Folds, fold: Fold) -> None:
    rows, formula = _some_rows(fold.rows), folds.recipe.formula
    labels, weight = rows[formula.target], folds.recipe.weights(rows)

    def error(changed: pd.DataFrame) -> float:
        distribution = folds.predict(fold.model, changed)
        return metrics.ranked_probability_score(labels, distribution, sample_weight=weight)

    base, order = error(rows), np.random.default_rng(0).permutation(len(rows))
    names = formula.terms.variables()
    rises = {name: error(rows.assign(**{name: rows[name].array[order]})) - base for name in names}
    page.paragraph(
        "How much the model leans on each column: the rise in its held-out error when that column is shuffled. "
        "A model fitted without the column would often lose less, as others can stand in for it."
    )
    page.bullets(
        [
            f"With {name} shuffled, the error is {rise / base:.0%} higher."
            if rise > 0.005 * base > 0
            else f"Shuffling {name} makes little difference."
            for name, rise in sorted(rises.items(), key=lambda item: -item[1])[:_MOST_SENTENCES]
        ]
    )


def _describe_proportional_odds(page: Page, model: Any) -> None:
    page.paragraph(
        "The model takes each effect to be the same at every cut of the scale. A small p is evidence against that."
    )
    check = model.proportional_odds_test()
    page.table("Term", check.formatted())
    page.paragraph(in_command_terms(check.advice))
    fit, levels = model.fit_, len(model.levels_)
    if check.slopes is not None and levels <= MOST_SERIES:
        suspect = check.table["p_value"].iloc[:-1].fillna(1).idxmin()
        columns = next(places for term, _, places in fit.column_groups() if term_name(term) == suspect)
        names = [fit.names.features[place] for place in columns[:6]]
        height = max(2.4, 1.1 + len(names) * (0.2 + 0.09 * levels), 1.2 + 0.22 * levels)
        caption = f"The slope of {suspect}, the least steady term, at each cut."
        page.figure(partial(plots.slopes_by_cut, model, names), caption, height, 7.2)


def _describe_performance(page: Page, recipe: Recipe, ours: OutOfFold, model: Any) -> None:
    scale, rule = ours.distribution.scale, decoding_rule(model, None)
    assert scale is not None
    counts = np.bincount(scale.encode(ours.y), ours.weight, len(scale))
    baseline = replace(
        ours, distribution=OrdinalDistribution(np.tile(counts / counts.sum(), (len(ours.y), 1)), scale)
    )
    table = pd.DataFrame({"this model": scores(ours, rule), BASELINE: scores(baseline)})
    error, naive = table.loc["mean_absolute_error"]
    page.paragraph(
        f"On {counts.sum() if recipe.formula.frequency_weights else len(set(ours.rows)):,.0f} rows that the model had not "
        f"seen, as they were held out of a fit, its prediction was exactly right for {table.loc['accuracy', 'this model']:.0%}, "
        f"and {error:.2f} levels off on average. Knowing no features, one is {naive:.2f} off. "
        f"These figures hold for {ours.holds_for}."
        + " The same rows stopped and calibrated the learner, so they flatter it a little, here and below."
        * (recipe.arguments.model != "linear")
    )
    meanings = [
        "ranked probability score (lower is better)",
        "mean absolute error (lower)",
        "quadratic kappa (higher)",
        "accuracy (higher)",
    ]
    page.table("Score", table.map("{:.3f}".format).set_axis(meanings))
    pair = ours.y, ours.distribution
    side = max(3.8, 1.6 + 0.38 * len(scale))
    caption = "Held-out rows by true and predicted level. The shade is each cell's share of its true level."
    page.figure(
        partial(
            plots.confusion, ours.y, ours.distribution.decode(rule), levels=scale, sample_weight=ours.weight
        ),
        caption,
        side,
        side + 0.8,
    )
    page.heading("Calibration")
    page.paragraph(
        "When the model gives a 70% chance, does it happen 70% of the time? On the held-out rows, predicted and observed "
        f"chances differ by {100 * metrics.calibration_error(*pair, sample_weight=ours.weight):.1f} percentage points on average."
    )
    caption = "Curves near the diagonal are well calibrated."
    page.figure(partial(plots.reliability, *pair, sample_weight=ours.weight), caption, 4, 6)


def _some_rows(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.sample(_MOST_ROWS_SCORED, random_state=0) if len(frame) > _MOST_ROWS_SCORED else frame


def _spelled(value: Any) -> str:
    if isinstance(value, pd.Timestamp):
        return value.strftime("%Y-%m-%d")
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1e4 else f"{value:,.0f}"
    return str(value)
