"""Soft targets, and ranks from a continuous target.

Each function returns a NumPy array, or a tensor on the same device if its first argument is one. Padding of -100
stays padding, which the losses of `ordinate.nn` skip: a rank of -100, a range with no level, or a row of zeros.
"""

from typing import Any, Literal

import numpy as np

from ordinate.core import (
    IGNORED,
    PADDING_SHARE,
    Array,
    Levels,
    OrdinalDistribution,
    finite_array,
    finite_vector,
    is_missing,
    is_numeric,
    label_array,
    returned_like,
    to_numpy,
)
from ordinate.core.types import Frame, Labels, LevelOrder, Numbers
from ordinate.errors import InputError, listing

__all__ = ["bin_hard", "bin_soft", "from_mean", "from_range", "from_votes", "quantile_edges", "smooth"]

Padding = float | Literal["auto"] | None
_FAR_BELOW_ZERO = -10


def from_votes(votes: Labels | Frame, levels: LevelOrder) -> Array:
    """Each level's share of the raters' votes.

    Parameters
    ----------
    votes : labels of shape (N, raters)
        None, NaN or -100 marks a vote that was not cast. Lists may differ in length.
    levels : sequence of K labels
        Lowest first.

    Returns
    -------
    array or tensor of shape (N, K)

    Examples
    --------
    >>> from_votes([["mild", "mild", "bad", "mild"], ["bad", None, None, None]], ["none", "mild", "bad"])
    array([[0.  , 0.75, 0.25],
           [0.  , 0.  , 1.  ]])
    """
    scale = Levels(levels)
    labels = _vote_table(votes)
    cast = ~is_missing(labels) & ~scale.ignores(labels)
    if not cast.any(1).all():
        raise InputError(f"Row {cast.any(1).argmin()} has no votes. Leave it out.")
    cells = np.nonzero(cast)[0] * len(scale) + scale.encode(labels[cast])
    counts = np.bincount(cells, minlength=len(labels) * len(scale)).reshape(-1, len(scale))
    return returned_like(votes, counts / counts.sum(1, keepdims=True))


def from_mean(scores: Numbers, levels: LevelOrder) -> Array:
    """Mean rater scores as probabilities on the two nearest levels, which keep that mean.

    Raters disagree more than two levels can show, so trust a model's `expected_value()` and not its spread.
    Where you have the votes, use `from_votes`.

    Parameters
    ----------
    scores : numbers of shape (N, ...)
        In the units of `levels`.
    levels : sequence of K numbers
        Rising or falling.

    Returns
    -------
    array or tensor of shape (N, K, ...)

    Examples
    --------
    >>> from_mean([2.25, 1], levels=[1, 2, 3])
    array([[0.  , 0.75, 0.25],
           [1.  , 0.  , 0.  ]])
    """
    scale = Levels(levels)
    if not is_numeric(scale.labels) or len(np.unique(np.sign(np.diff(scale.labels * 1.0)))) > 1:
        raise InputError(
            f"A mean needs levels that are numbers in order; got [{listing(scale.labels)}]. "
            "Give the numbers that were averaged, such as levels=[1, 2, 3]."
        )
    values, order = finite_array("scores", scores), np.argsort(scale.labels)
    low, high = scale.labels[order[[0, -1]]] * 1.0
    is_ignored = scale.ignores(values)
    # A mean taken in float32 can overshoot an end.
    outside = (abs(values - values.clip(low, high)) > 1e-6 * max(abs(low), abs(high))) & ~is_ignored
    if outside.any():
        raise InputError(
            f"The scores {listing(values[outside], 4)} lie outside the levels, which run from {low:g} to {high:g}."
        )
    distance = abs(np.interp(values, scale.labels[order], order)[..., None] - np.arange(len(scale)))
    return _soft_rows(scores, np.maximum(1 - distance, 0), is_ignored)


def from_range(low: Labels, high: Labels, levels: LevelOrder) -> Array:
    """The levels that the truth may be, from `low` to `high`.

    The losses of `ordinate.nn` take these as they are, and train by -log P(low <= Y <= high). Keep them boolean.

    Parameters
    ----------
    low, high : labels of shape (N, ...)
        Both ends are in the range.
    levels : sequence of K labels
        Lowest first.

    Returns
    -------
    boolean array or tensor of shape (N, K, ...)

    Examples
    --------
    >>> from_range([2, 1], [3, 1], levels=[1, 2, 3])
    array([[False,  True,  True],
           [ True, False, False]])
    """
    scale = Levels(levels)
    first, last = np.atleast_1d(scale.encode_padded(low), scale.encode_padded(high))
    if first.shape != last.shape:
        raise InputError(f"low and high must have one shape; got {first.shape} and {last.shape}.")
    if (is_open := (first == IGNORED) != (last == IGNORED)).any():
        raise InputError(
            f"Only one end is padding at position {is_open.argmax()}. Close a range with the end level."
        )
    if (first > last).any():
        raise InputError(f"low is above high at position {(first > last).argmax()}. Swap them.")
    ranks = np.arange(len(scale))
    inside = (first[..., None] <= ranks) & (ranks <= last[..., None])
    return returned_like(low, np.moveaxis(inside, -1, 1))


def smooth(y: Labels, levels: LevelOrder, width: float = 0.5) -> Array:
    """Spread each label over its neighbours.

    A level d ranks away gets weight exp(-d / width). Smoothing biases probabilities: a model learns the
    smoothed distribution, which is wider than the true one and leans away from the ends of the scale.

    Parameters
    ----------
    y : labels of shape (N, ...)
    levels : sequence of K labels
        Lowest first.
    width : float
        In ranks, above 0.

    Returns
    -------
    array or tensor of shape (N, K, ...)

    Examples
    --------
    >>> smooth([0, 1], levels=range(3)).round(2)
    array([[0.87, 0.12, 0.02],
           [0.11, 0.79, 0.11]])
    """
    _require_positive("width", width)
    scale = Levels(levels)
    ranks, steps = np.atleast_1d(scale.encode_padded(y)), np.arange(len(scale))
    used, places = np.unique(ranks.clip(0), return_inverse=True)
    weights = np.exp(-abs(used[:, None] - steps) / width)
    weights /= weights.sum(1, keepdims=True)
    return _soft_rows(y, weights[places.reshape(ranks.shape)], ranks == IGNORED)


def quantile_edges(values: Numbers, num_classes: int, *, ignore: Padding = "auto") -> Array:
    """The edges that cut `values` into K bins of about equal size.

    Parameters
    ----------
    values : numbers of shape (N, ...)
    num_classes : int
        K.
    ignore : float, "auto" or None
        As for `bin_hard`.

    Returns
    -------
    array or tensor of shape (K-1,)

    Examples
    --------
    >>> quantile_edges([1, 2, 3, 4, 5, 6], 3)
    array([2., 4.])
    """
    numbers, is_ignored = _measurements(values, ignore)
    numbers = numbers[~is_ignored]
    if not 2 <= num_classes <= len(numbers):
        raise InputError(f"num_classes must be from 2 to the {len(numbers)} values; got {num_classes}.")
    edges = np.sort(numbers)[-(-np.arange(1, num_classes) * len(numbers) // num_classes) - 1]
    if (np.diff(edges, append=numbers.max()) <= 0).any():
        raise InputError(
            f"Ties would leave some of the {num_classes} bins empty. Use fewer, or your own edges."
        )
    return returned_like(values, edges)


def bin_hard(values: Numbers, edges: Numbers, *, ignore: Padding = "auto") -> Array:
    """The rank of each value's bin. A value on an edge goes to the lower bin.

    Parameters
    ----------
    values : numbers of shape (N, ...)
    edges : K-1 rising numbers
    ignore : float, "auto" or None
        The value that marks padding, such as 0 or NaN, or None for no such value. It gets the rank -100.
        "auto" is -100; but if an edge or another value is below -10, that is ambiguous, and you must say.

    Returns
    -------
    array or tensor of shape (N, ...)

    Examples
    --------
    >>> bin_hard([12, 18, 40, 70, -100], edges=[18, 65])
    array([   0,    0,    1,    2, -100])
    """
    # 0.1 in float32 is on the edge 0.1, though in float64 it is above it.
    precision = np.float32 if to_numpy(values).dtype == np.float32 else np.float64
    edges = _rising(edges)
    numbers, is_ignored = _measurements(values, ignore, edges[0])
    ranks = np.searchsorted(edges.astype(precision), numbers)
    return returned_like(values, np.where(is_ignored, IGNORED, ranks))


def bin_soft(values: Numbers, edges: Numbers, noise: float, *, ignore: Padding = "auto") -> Array:
    """The probability of each bin, for values measured with normal error.

    Parameters
    ----------
    values, edges, ignore
        As for `bin_hard`.
    noise : float
        The standard deviation of the error, above 0.

    Returns
    -------
    array or tensor of shape (N, K, ...)

    Examples
    --------
    >>> bin_soft([18.0, 40.0], edges=[18, 65], noise=2).round(3)
    array([[0.5, 0.5, 0. ],
           [0. , 1. , 0. ]])
    """
    _require_positive("noise", noise)
    edges = _rising(edges)
    numbers, is_ignored = _measurements(values, ignore, edges[0])
    pmf = OrdinalDistribution.from_logits((numbers.reshape(-1, 1) - edges) / noise, link="probit").pmf
    return _soft_rows(values, pmf.reshape(*numbers.shape, len(edges) + 1), is_ignored)


def _vote_table(votes: Any) -> np.ndarray:
    """Labels (N, raters). Short lists are filled out with None."""
    if isinstance(votes, list | tuple) and all(isinstance(row, list | tuple) for row in votes):
        raters = max(map(len, votes), default=0)
        votes = [[*row, *[None] * (raters - len(row))] for row in votes]
    if np.ndim(votes) != 2:
        raise InputError("votes must have one row for each item and one column for each rater: (N, raters).")
    return label_array(votes).reshape(np.shape(votes))


def _measurements(values: Any, ignore: Padding, lowest_edge: float = 0) -> tuple[np.ndarray, np.ndarray]:
    """The values with 0 for padding, and where that is."""
    array = np.atleast_1d(label_array(values))
    if not is_numeric(array) or ignore is None:
        is_ignored = np.zeros(array.shape, bool)
    elif ignore == "auto":
        is_ignored = array == IGNORED
        if is_ignored.any() and min(lowest_edge, np.nanmin(array[~is_ignored], initial=0)) < _FAR_BELOW_ZERO:
            raise InputError(
                "The values hold -100, and go so far below 0 that it may be a measurement and not padding. "
                "Pass ignore=-100 if it is padding, or ignore=None if it is not."
            )
    else:
        is_ignored = np.isnan(array) if np.isnan(ignore) else array == ignore
    return finite_array("values", np.where(is_ignored, 0, array)), is_ignored


def _soft_rows(original: Any, shares: np.ndarray, is_ignored: np.ndarray) -> Array:
    """Shares (N, ..., K) as a soft target (N, K, ...)."""
    shares[is_ignored] = PADDING_SHARE
    return returned_like(original, np.moveaxis(shares, -1, 1))


def _rising(edges: Any) -> np.ndarray:
    edges = finite_vector("edges (the K-1 inner ones)", edges)
    if not len(edges) or (np.diff(edges) <= 0).any():
        raise InputError(f"edges must be one or more strictly rising numbers; got {edges.tolist()}.")
    return edges


def _require_positive(name: str, value: float) -> None:
    if not 0 < value < np.inf:
        raise InputError(f"{name} must be a finite number above 0; got {value}.")
