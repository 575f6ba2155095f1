"""Figures of any model's predictions against the truth."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from ordinate.core import OrdinalDistribution
from ordinate.core.types import Labels, LevelOrder, Numbers
from ordinate.metrics import confusion_matrix
from ordinate.metrics.alignment import align_distribution, implied_scale
from ordinate.metrics.reliability import reliability_by_cut
from ordinate.plots.style import GUIDE, INK, axes, label_x, legend, palette, plain, require_few


def reliability(
    y_true: Labels,
    y_pred: OrdinalDistribution,
    *,
    levels: LevelOrder | None = None,
    sample_weight: Numbers | None = None,
    bins: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """Draw, at each cut, how often rows were above it against how often they were predicted to be.

    Parameters
    ----------
    y_true : labels of shape (N,)
    y_pred : OrdinalDistribution
    levels : sequence of labels, optional
        Lowest first. Needed where neither input carries the order.
    sample_weight : array of shape (N,), optional
    bins : int
        The most points on each curve.
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> reliability([0, 1, 1], OrdinalDistribution([[0.8, 0.2], [0.4, 0.6], [0.1, 0.9]])).get_xlabel()
    'Predicted probability'
    """
    ranks, distribution, weight = align_distribution(y_true, y_pred, levels, sample_weight)
    require_few(len(distribution.levels))
    ax, handles = axes(ax, 5.6, 4), []
    ax.plot([0, 1], [0, 1], color=GUIDE, linewidth=0.8, linestyle="--")
    curves = reliability_by_cut(ranks, distribution, weight, bins)
    for (predicted, observed, _), colour in zip(curves, palette(len(distribution.levels)), strict=False):
        handles += ax.plot(
            predicted, observed, "o-", color=colour, markersize=3.5, linewidth=1.3, clip_on=False
        )
    legend(ax, handles, distribution.levels[:-1], "Above")
    ax.set(xlabel="Predicted probability", ylabel="Observed share", xlim=(0, 1), ylim=(0, 1))
    return ax


def confusion(
    y_true: Labels,
    y_pred: Labels | OrdinalDistribution,
    *,
    levels: LevelOrder | None = None,
    sample_weight: Numbers | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the confusion matrix in level order, shaded by each cell's share of its true level.

    Parameters
    ----------
    y_true : labels of shape (N,)
    y_pred : labels of shape (N,), or OrdinalDistribution
    levels, sample_weight
        As in `reliability`.
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> len(confusion([1, 2, 3], [1, 3, 3]).texts)
    3
    """
    if isinstance(y_pred, OrdinalDistribution):
        labels = align_distribution(y_true, y_pred, levels, None)[1].levels
    else:
        labels = implied_scale(y_true, levels, y_pred).labels
    require_few(len(labels))
    counts = confusion_matrix(y_true, y_pred, levels=labels, sample_weight=sample_weight)
    shares = counts / np.where(counts.any(1), counts.sum(1), 1)[:, None]
    side = max(3.8, 1.6 + 0.38 * len(labels))
    ax = axes(ax, side + 0.6, side)
    ax.imshow(shares, cmap=LinearSegmentedColormap.from_list("ink", ["white", INK]), vmin=0, vmax=1)
    for row, column in zip(*np.nonzero(counts), strict=True):
        count = counts[row, column]
        text = f"{count:,.0f}" if count >= 10 else f"{count:.2g}"
        colour = "white" if shares[row, column] > 0.6 else "black"
        ax.text(column, row, text, ha="center", va="center", fontsize="small", color=colour)
    label_x(ax, labels, room=28)
    ax.set_yticks(range(len(labels)), [plain(label) for label in labels])
    ax.set(xlabel="Predicted", ylabel="True")
    return ax
