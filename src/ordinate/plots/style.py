"""What the figures share."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from ordinate.errors import InputError

INK, GUIDE = "#30526e", "#8c8c8c"
MOST_SERIES = 25


def palette(size: int) -> np.ndarray:
    """Choose colours for ordered levels: viridis, which keeps its order in grey and for colour-blind readers.

    Parameters
    ----------
    size : int
        The number of levels, K.

    Returns
    -------
    ndarray of shape (K, 4)
        RGBA colours, lowest level first.

    Examples
    --------
    >>> palette(3).shape
    (3, 4)
    """
    return colormaps["viridis"](np.linspace(0.02, 0.9, size))


def axes(ax: Axes | None, width: float = 6.4, height: float = 3.8) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(width, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plain(label: Any) -> str:
    """Text that matplotlib shows as it is: "$10 to $20" would otherwise be set as maths."""
    text = f"{label:g}" if isinstance(label, float) else str(label)
    return text.replace("$", r"\$")


def legend(ax: Axes, handles: list[Any], labels: Any, title: Any) -> None:
    """Beside the plot, with the highest level on top."""
    names = [plain(label) for label in labels]
    place: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "alignment": "left"}
    ax.legend(handles[::-1], names[::-1], title=plain(title), frameon=False, fontsize="small", **place)


def label_x(ax: Axes, labels: Any, room: int = 42) -> None:
    """Names at 0, 1, 2, ..., slanted if they would collide."""
    labels = [plain(label) for label in labels]
    slant: dict[str, Any] = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(range(len(labels)), labels, **slant if max(map(len, labels)) * len(labels) > room else {})


def label_rows(ax: Axes, labels: Any, reference: float = 0) -> None:
    """Names at heights 0, 1, 2, ..., and a dashed line where an estimate would mean no effect."""
    ax.axvline(reference, color=GUIDE, linewidth=0.8, linestyle="--")
    ax.set_yticks(range(len(labels)), [plain(label) for label in labels])
    ax.tick_params(axis="y", length=0)


def span(estimate: Any, low: Any, high: Any) -> np.ndarray:
    """Axis limits that take in 0 and the intervals. A nearly separated term's may run off, or it would squash the rest."""
    widths = np.asarray(high - low)
    known = widths[~np.isnan(widths)]
    is_tame = ~(widths > max(20, 8 * np.median(known) if len(known) else 0))
    ends = np.concatenate([[0], *(np.asarray(values)[is_tame] for values in (estimate, low, high))])
    ends = ends[np.isfinite(ends)]
    return np.array([ends.min(), ends.max()]) + np.array([-0.05, 0.05]) * (np.ptp(ends) or 10)


def require_few(count: int) -> None:
    if count > MOST_SERIES:
        raise InputError(
            f"This figure can show at most {MOST_SERIES} levels; there are {count:,}. Merge or choose some."
        )
