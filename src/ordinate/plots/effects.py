"""Figures of a fitted linear model."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes

from ordinate.core import one_of
from ordinate.core.types import Table
from ordinate.data import as_frame, complete_rows
from ordinate.errors import InputError
from ordinate.inference import coefficients_named, critical_value, readable
from ordinate.inference.variances import group_effects
from ordinate.models.linear.base import LinearModel, Names
from ordinate.models.linear.formula_model import FormulaModel
from ordinate.plots.models import fit_of, with_scope
from ordinate.plots.style import (
    GUIDE,
    INK,
    axes,
    label_rows,
    legend,
    palette,
    plain,
    require_few,
    span,
)


def forest(
    model: LinearModel, terms: Names | None = None, *, level: float = 0.95, ax: Axes | None = None
) -> Axes:
    """Draw odds ratios with intervals, or coefficients where those are not log-odds.

    Parameters
    ----------
    model : FormulaModel or OrdinalRegression
    terms : str or list of str, optional
        The names of coefficients, or of their terms. By default all, of which there may be 200.
    level : float
        The confidence of the intervals, between 0 and 1.
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import ordinate
    >>> model = ordinate.fit("party ~ age + vote", ordinate.datasets.load_election_survey())
    >>> forest(model).get_xscale()
    'log'
    """
    fit, table = fit_of(model), _choose(model.coefficients(level), terms)
    is_ratio = fit.has_odds_ratios
    shown = table[["estimate", "ci_low", "ci_high"]].where(np.isfinite)
    with np.errstate(over="ignore"):
        estimate, low, high = (np.exp(shown.clip(-600, 600)) if is_ratio else shown).to_numpy().T
    ax, y = axes(ax, height=1.1 + 0.28 * len(table)), np.arange(len(table))
    is_open = np.isinf(table["estimate"].to_numpy()) & (np.isfinite(low) | np.isfinite(high))
    names = table.index.map(readable) + np.select(
        [is_open, np.isnan(estimate), np.isnan(low) & (fit.covariance is not None)],
        [" (infinite)", " (no estimate)", " (no interval)"],
        "",
    )
    label_rows(ax, names, float(is_ratio))
    ax.hlines(y, low, high, color=INK)
    ax.plot(estimate, y, "s", color=INK, markersize=4.5)
    ax.set_ylim(len(table) - 0.5, -0.5)
    limits = span(*shown.to_numpy().T)
    limits = limits + np.array([-0.1, 0.1]) * np.ptp(limits) * is_open.any()
    if not is_ratio:
        ax.set(xlim=limits)
    else:
        ax.set(xscale="log", xlim=np.exp(limits.clip(-600, 600)))
        decades = np.ptp(np.log10(ax.get_xlim()))
        steps = (1,) if decades > 2.6 else (1, 2, 5)
        ax.xaxis.set_major_locator(
            ticker.MaxNLocator(6, steps=[1, 2, 5, 10]) if decades < 0.8 else ticker.LogLocator(subs=steps)
        )
        ax.xaxis.set(major_formatter=ticker.StrMethodFormatter("{x:g}"), minor_locator=ticker.NullLocator())
    for place in np.flatnonzero(is_open):
        start, edge = (
            (low[place], ax.get_xlim()[1]) if np.isfinite(low[place]) else (high[place], ax.get_xlim()[0])
        )
        arrow = {"arrowstyle": "->", "color": INK, "shrinkA": 0, "linewidth": 1.5}
        ax.annotate("", (edge, place), (start, place), arrowprops=arrow, annotation_clip=False)
    interval = f" ({level * 100:g}% interval)" if fit.covariance else ""
    ax.set_xlabel(
        with_scope("Odds ratio for a higher level" if is_ratio else "Coefficient", fit, False) + interval
    )
    return ax


def latent(model: FormulaModel, row: Table | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw the latent variable's density, cut by the thresholds into the levels' probabilities.

    Parameters
    ----------
    model : FormulaModel
        Of the cumulative family.
    row : dict or frame of one row, optional
        By default, the training row with the median score.
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import ordinate
    >>> model = ordinate.fit("party ~ ideology", ordinate.datasets.load_election_survey())
    >>> len(latent(model, {"ideology": 6}).collections)
    7
    """
    fit = fit_of(model)
    if not fit.settings.family.is_ordered:
        raise InputError("Only the cumulative family has one latent variable to draw.")
    require_few(len(fit.observed))
    predictor = fit.require_predictor()
    frame = fit.require_training("Pass a row to draw.").frame if row is None else as_frame(row)
    if (row is not None and len(frame) != 1) or not complete_rows(frame, predictor.kinds).all():
        raise InputError(f"row must be one row with nothing missing; got {len(frame)} rows.")
    linear = fit.linear_predictor(predictor.matrices(frame))
    linear = linear.rows(np.argsort(linear.score)[[len(frame) // 2]])
    centre, spread = linear.score, np.ravel(fit.spread(linear.dispersion))[0]
    cuts = np.sort(centre - fit.logits(linear)[0] * spread)
    link = fit.settings.family.link
    tail = 0.04 if link.name == "cauchit" else 0.003
    tails = centre + spread * link.quantile(np.array([tail, 1 - tail]))
    ends = np.r_[tails, cuts - spread / 2, cuts + spread / 2]
    edges = np.r_[ends.min(), cuts, ends.max()]

    ax, handles = axes(ax, 7.2, 3.4), []
    for k, colour in enumerate(palette(len(fit.scale))[fit.observed]):
        x = np.linspace(edges[k], edges[k + 1], 120)
        density = np.exp(link.log_pdf((x - centre) / spread)) / spread
        handles.append(ax.fill_between(x, density, facecolor=colour, edgecolor="white", linewidth=0.8))
    for cut in cuts:
        ax.axvline(cut, color=GUIDE, linewidth=0.7, linestyle=":", zorder=0)
    shares = -np.diff(np.r_[1, np.exp(link.log_sf((cuts - centre) / spread)), 0])
    pairs = zip(fit.scale.labels[fit.observed], shares, strict=True)
    legend(ax, handles, [f"{label} ({share:.0%})" for label, share in pairs], model.target)
    ax.set(
        xlabel="Latent score (dotted lines are thresholds)",
        ylabel="Density" + ", in a group with no effect" * bool(fit.random),
    )
    ax.set(xlim=edges[[0, -1]], ylim=(0, None))
    return ax


def slopes_by_cut(
    model: LinearModel, terms: Names | None = None, *, level: float = 0.95, ax: Axes | None = None
) -> Axes:
    """Draw each coefficient fitted at each cut alone, against the one slope that the model gives it.

    Parameters
    ----------
    model : FormulaModel or OrdinalRegression
        One that Brant's test can take.
    terms, level
        As in `forest`. Choose terms whose columns have like units, as they share the axis.
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import ordinate
    >>> model = ordinate.fit("party ~ ideology", ordinate.datasets.load_election_survey())
    >>> slopes_by_cut(model).get_legend().get_title().get_text()
    'Cut'
    """
    slopes: pd.DataFrame = model.proportional_odds_test("brant").slopes
    common = _choose(model.coefficients(), terms)["estimate"]
    cuts, y = list(slopes["cut"].unique()), np.arange(len(common))
    ax, handles = axes(ax, 7.6, max(1.1 + len(y) * (0.2 + 0.09 * len(cuts)), 1.2 + 0.22 * len(cuts))), []
    label_rows(ax, common.index.map(readable))
    shown = slopes[slopes["term"].isin(common.index)].set_index("term")
    margin = critical_value(level, shown.get("df", np.inf)) * shown["std_error"]
    shown = shown.assign(low=shown["estimate"] - margin, high=shown["estimate"] + margin)
    for k, colour in enumerate(palette(len(cuts))):
        at_cut = shown[shown["cut"] == cuts[k]].loc[common.index]
        place = y - 0.7 * ((k + 0.5) / len(cuts) - 0.5)
        ax.hlines(place, at_cut["low"], at_cut["high"], color=colour)
        handles += ax.plot(at_cut["estimate"], place, "o", color=colour, markersize=4)
    ax.set(xlim=span(shown["estimate"], shown["low"], shown["high"]))
    shared = ax.vlines(common.where(np.isfinite), y - 0.42, y + 0.42, color="black", linewidth=1, zorder=1)
    legend(ax, [shared, *handles], ["one slope for all", *cuts], "Cut")
    ax.set(ylim=(len(y) - 0.5, -0.5), xlabel=f"Slope ({level * 100:g}% interval)")
    return ax


def _choose(table: pd.DataFrame, terms: Any) -> pd.DataFrame:
    chosen = table.loc[coefficients_named(terms, list(table.index))]
    if not 0 < len(chosen) <= 200:
        raise InputError(
            f"This figure shows 1 to 200 coefficients; there are {len(chosen):,}. Choose with terms=."
        )
    return chosen


def caterpillar(
    model: LinearModel,
    factor: str | None = None,
    term: str | None = None,
    *,
    level: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Draw a mixed model's group effects in rising order, with intervals.

    Parameters
    ----------
    model : MixedModel
    factor, term : str, optional
        The grouping factor and its random term. By default, the first of each.
    level : float
        The confidence of the intervals, between 0 and 1.
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import ordinate
    >>> model = ordinate.fit("duration ~ (1 | day)", ordinate.datasets.load_job_durations())
    >>> len(caterpillar(model).get_yticks())
    7
    """
    if (random := fit_of(model).random) is None:
        raise InputError("This figure is for a mixed model, with a term such as (1 | group).")
    groups, table = random.named(factor), group_effects(model.fit_, random, level)
    term = one_of("term", term or groups.names[0], groups.names)
    table = table[(table["factor"] == groups.name) & (table["term"] == term)].sort_values("estimate")
    is_few, y = len(table) <= 40, np.arange(len(table))
    ax = axes(ax, height=1.1 + 0.2 * len(table) if is_few else 4.5)
    label_rows(ax, table["group"] if is_few else [])
    width, alpha = (1.4, 1) if is_few else (0.5, 0.3)
    ax.hlines(y, table["ci_low"], table["ci_high"], color=INK, linewidth=width, alpha=alpha)
    ax.plot(table["estimate"], y, "o", color=INK, markersize=4 if is_few else 1.2)
    ax.set_xlabel(f"{plain(term)}, against the average ({level * 100:g}% interval)")
    ax.set_ylabel(plain(groups.name))
    return ax
