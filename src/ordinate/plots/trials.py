"""The figure of a trial's outcome in each arm."""

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from ordinate.data import categories_of, category_codes
from ordinate.errors import InputError
from ordinate.inference import Population
from ordinate.models.linear.formula_model import FormulaModel
from ordinate.plots.style import GUIDE, axes, palette, plain, require_few

_HEIGHT, _LEAST_LABELLED = 0.6, 0.045


def shift(model: FormulaModel, arm: str, *, ax: Axes | None = None) -> Axes:
    """Draw each arm's observed shares of the levels as a stacked bar, with lines that join the same cut.

    Parameters
    ----------
    model : FormulaModel
        Its rows and weights are used, but not its estimates.
    arm : str
        A category or a 0/1 variable of the model.
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import ordinate
    >>> model = ordinate.fit("party ~ vote", ordinate.datasets.load_election_survey())
    >>> len(shift(model, "vote").patches)
    14
    """
    fit, population = model.fit_, Population(model.fit_, None)
    fit.require_no_ranges("This figure")
    population.require_variables([arm])
    require_few(size := len(fit.observed))
    if len(values := categories_of(population.frame[arm])) > 20:
        raise InputError(f"{arm!r} has {len(values):,} values. Give a variable that names a few groups.")
    rows, codes = fit.require_training().rows, category_codes(population.frame[arm], values)
    counts = np.bincount(codes * size + rows.ranks, rows.weight, len(values) * size).reshape(-1, size)
    shares, y = counts / counts.sum(1, keepdims=True), np.arange(len(values))
    ends, ax = shares.cumsum(1), axes(ax, 7.2, 1.5 + 0.7 * len(values))
    for k, (label, colour) in enumerate(zip(fit.scale.labels[fit.observed], palette(size), strict=True)):
        bars = ax.barh(
            y,
            shares[:, k],
            _HEIGHT,
            ends[:, k] - shares[:, k],
            color=colour,
            edgecolor="white",
            label=plain(label),
        )
        texts = [f"{share:.0%}" * bool(share >= _LEAST_LABELLED) for share in shares[:, k]]
        ax.bar_label(
            bars, texts, label_type="center", color="white" if k < 0.6 * size else "black", fontsize="small"
        )
    for upper in y[:-1]:
        ax.plot(
            ends[upper : upper + 2, :-1],
            [upper + _HEIGHT / 2, upper + 1 - _HEIGHT / 2],
            color=GUIDE,
            linewidth=0.8,
        )
    sizes = np.bincount(codes) if fit.has_sampling_weights else counts.sum(1)
    ax.set_yticks(
        y, [f"{plain(value)}\n(n = {count:,.0f})" for value, count in zip(values, sizes, strict=True)]
    )
    ax.set(xlim=(0, 1), ylim=(len(values) - 0.6, -0.4), ylabel=plain(arm))
    ax.xaxis.set_major_formatter(ticker.PercentFormatter(1))
    ax.legend(
        title=plain(model.target),
        frameon=False,
        fontsize="small",
        loc="center left",
        bbox_to_anchor=(1, 0.5),
        alignment="left",
    )
    return ax
