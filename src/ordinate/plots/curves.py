"""A linear model's predictions along a variable."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ordinate.core.types import Quantity, Table
from ordinate.data import numbers
from ordinate.errors import InputError
from ordinate.inference import Population, average_predictions
from ordinate.models.linear.formula_model import FormulaModel
from ordinate.plots.models import fit_of, with_scope
from ordinate.plots.style import (
    INK,
    MOST_SERIES,
    axes,
    label_x,
    legend,
    palette,
    plain,
    require_few,
)

_GRID_POINTS, _MOST_PANELS = 41, 6
_MOST_ROWS_AVERAGED = 5_000
_SINGLE_QUANTITIES = {"expected_rank": "Expected rank of ", "mean": "Mean of ", "median": "Median of "}


def probabilities(
    model: FormulaModel,
    variable: str,
    *,
    by: str | None = None,
    quantity: Quantity = "probability",
    level: float = 0.95,
    data: Table | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each level's probability, or a mean or quantiles, along a variable, with bands, averaged over the other variables.

    Parameters
    ----------
    model : FormulaModel
    variable : str
        A column of the data that the formula uses.
    by : str, optional
        A column whose values each get a panel, averaged over their own rows.
    quantity, level, data
        As in `FormulaModel.average_predictions`. Past 5,000 rows, the average is over a sample.
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    Axes
        With `by`, the first panel.

    Examples
    --------
    >>> import ordinate
    >>> model = ordinate.fit("party ~ age + ideology", ordinate.datasets.load_election_survey())
    >>> probabilities(model, "ideology").get_xlabel()
    'ideology'
    """
    population = Population(fit_of(model), data)
    if quantity in ("probability", "exceedance") and len(model.levels_) > MOST_SERIES:
        raise InputError(
            f"This figure can show at most {MOST_SERIES} levels; there are {len(model.levels_):,}. Pass quantity='mean', "
            "{'quantile': [0.1, 0.5, 0.9]} or {'exceedance': [some values]}."
        )
    population.require_variables([variable])
    if by is None:
        return _draw_probabilities(model, population, variable, quantity, level, axes(ax, 7.2))
    if len(groups := list(population.groups(by))) > _MOST_PANELS:
        raise InputError(f"by= makes {len(groups)} panels; the limit is {_MOST_PANELS}. Merge some values.")
    whole = axes(ax, 1.8 + 2.9 * len(groups))
    figure, place = whole.figure, whole.get_subplotspec()
    assert place is not None
    whole.remove()
    panels: list[Axes] = []
    for cell, (case, rows) in zip(place.subgridspec(1, len(groups)), groups, strict=False):  # type: ignore[call-overload]
        panel = _draw_probabilities(model, rows, variable, quantity, level, axes(figure.add_subplot(cell)))
        panel.set(title=f"{plain(by)} = {plain(case[by])}", ylabel="" if panels else panel.get_ylabel())
        if len(panels) < len(groups) - 1 and (key := panel.get_legend()):
            key.remove()
        panels.append(panel)
    limits = np.array([panel.get_ylim() for panel in panels])
    for panel in panels:
        panel.set_ylim(limits.min(), limits.max())
    return panels[0]


def _draw_probabilities(
    model: FormulaModel, population: Population, variable: str, quantity: Any, level: float, ax: Axes
) -> Axes:
    categories = population.natural_values(variable)
    if categories is None:
        kind = population.predictor.kinds[variable]
        column = numbers(population.frame[variable], kind)
        # Wild values would squeeze the rest of the data into a corner.
        dense = np.quantile(column, np.linspace(0.005, 0.995, _GRID_POINTS // 2))
        values = np.union1d(dense, np.linspace(dense[0], dense[-1], _GRID_POINTS))
        values = pd.to_datetime(values, unit="D") if kind == "date" else values
    at = {variable: values if categories is None else categories}
    table = average_predictions(population.sample(_MOST_ROWS_AVERAGED), at, quantity, level)
    results = table[["estimate", "ci_low", "ci_high"]].to_numpy()
    estimate, low, high = results.reshape(len(at[variable]), -1, 3).T

    handles, series = [], len(estimate)
    require_few(series)
    kind = table.columns[1]
    colours = [INK] if kind == "estimate" else palette(series + (quantity == "exceedance"))[:series]
    if np.isinf(results).any():
        # Past the most extreme row, a quantile's interval has no end, and runs off the figure.
        finite = results[np.isfinite(results)]
        ax.set_ylim(
            *(ends := np.array([finite.min(), finite.max()]) + np.array([-0.05, 0.05]) * np.ptp(finite))
        )
        low, high = low.clip(*ends), high.clip(*ends)
    for k, colour in enumerate(colours):
        if categories is None:
            ax.fill_between(values, low[k], high[k], color=colour, alpha=0.16, linewidth=0)
            handles += ax.plot(values, estimate[k], color=colour, linewidth=1.8)
        else:
            x = np.arange(len(categories)) + 0.7 * ((k + 0.5) / series - 0.5)
            ax.vlines(x, low[k], high[k], color=colour)
            handles += ax.plot(x, estimate[k], "o", color=colour, markersize=4.5)
    if categories is None:
        ax.margins(x=0)
    else:
        label_x(ax, categories)
    ax.set_xlabel(plain(variable))
    target = plain(model.target)
    if kind in ("level", "above"):
        ax.set(ylabel=with_scope("Probability", model.fit_, True), ylim=(0, None))
    else:
        label = target if kind == "quantile" else _SINGLE_QUANTITIES[quantity] + target
        ax.set_ylabel(with_scope(label, model.fit_, True))
    if kind != "estimate":
        title = {"level": model.target, "above": f"{model.target} above", "quantile": "Quantile"}[kind]
        legend(ax, handles, table[kind].cat.categories, title)
    return ax
