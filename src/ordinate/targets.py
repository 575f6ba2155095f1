"""Soft targets, and ranks from a continuous target.

Each function returns a NumPy array, or a tensor on the same device if its first argument is one.
"""

from typing import Any

import numpy as np

from ordinate.arrays import Array, returned_like, to_numpy
from ordinate.checks import finite_vector
from ordinate.distribution import OrdinalDistribution
from ordinate.errors import InputError
from ordinate.levels import Levels, is_missing, label_array

__all__ = ["bin_hard", "bin_soft", "from_range", "from_votes", "quantile_edges", "smooth"]


def from_votes(votes: Any, levels: Any) -> Array:
    """Each level's share of the raters' votes: labels (N, raters) to probabilities (N, K).

    None or NaN marks a vote that was not cast.

    >>> from_votes([["mild", "mild", "bad", "mild"], ["bad", None, None, None]], ["none", "mild", "bad"])
    array([[0.  , 0.75, 0.25],
           [0.  , 0.  , 1.  ]])
    """
    scale = Levels(levels)
    if isinstance(votes, list | tuple) and all(isinstance(row, list | tuple) for row in votes):
        raters = max(map(len, votes), default=0)
        votes = [[*row, *[None] * (raters - len(row))] for row in votes]
    if np.ndim(votes) != 2:
        raise InputError("votes must have one row for each item and one column for each rater: (N, raters).")
    labels = label_array(votes).reshape(np.shape(votes))
    cast = ~is_missing(labels)
    if not cast.any(1).all():
        raise InputError(f"Row {cast.any(1).argmin()} has no votes. Leave it out.")
    cells = np.nonzero(cast)[0] * len(scale) + scale.encode(labels[cast])
    counts = np.bincount(cells, minlength=len(labels) * len(scale)).reshape(-1, len(scale))
    return returned_like(votes, counts / counts.sum(1, keepdims=True))


def from_range(low: Any, high: Any, levels: Any) -> Array:
    """The levels that the truth may be, from `low` to `high`: labels (N, ...) to booleans (N, K, ...).

    The losses of `ordinate.nn` take these as they are, and train by -log P(low <= Y <= high). Keep them boolean.

    >>> from_range([2, 1], [3, 1], levels=[1, 2, 3])
    array([[False,  True,  True],
           [ True, False, False]])
    """
    scale = Levels(levels)
    first, last = np.atleast_1d(scale.encode(low), scale.encode(high))
    if first.shape != last.shape:
        raise InputError(f"low and high must have one shape; got {first.shape} and {last.shape}.")
    if (first > last).any():
        raise InputError(f"low is above high at position {(first > last).argmax()}. Swap them.")
    ranks = np.arange(len(scale))
    inside = (first[..., None] <= ranks) & (ranks <= last[..., None])
    return returned_like(low, np.moveaxis(inside, -1, 1))


def smooth(y: Any, levels: Any, width: float = 0.5) -> Array:
    """Spread each label over its neighbours: labels (N, ...) to probabilities (N, K, ...).

    A level d ranks away gets weight exp(-d / width). Smoothing biases probabilities: a model learns the
    smoothed distribution, which is wider than the true one and leans away from the ends of the scale.

    >>> smooth([0, 1], levels=range(3)).round(2)
    array([[0.87, 0.12, 0.02],
           [0.11, 0.79, 0.11]])
    """
    _require_positive("width", width)
    scale = Levels(levels)
    weights = np.exp(-abs(np.atleast_1d(scale.encode(y))[..., None] - np.arange(len(scale))) / width)
    return returned_like(y, np.moveaxis(weights / weights.sum(-1, keepdims=True), -1, 1))


def quantile_edges(values: Any, num_classes: int) -> np.ndarray:
    """The K-1 edges that cut `values` (N,) into K bins of about equal size.

    >>> quantile_edges([1, 2, 3, 4, 5, 6], 3)
    array([2., 4.])
    """
    values = finite_vector("values", values)
    if not 2 <= num_classes <= len(values):
        raise InputError(f"num_classes must be from 2 to the {len(values)} values; got {num_classes}.")
    edges = np.sort(values)[-(-np.arange(1, num_classes) * len(values) // num_classes) - 1]
    if (np.diff(edges, append=values.max()) <= 0).any():
        raise InputError(
            f"Ties would leave some of the {num_classes} bins empty. Use fewer, or your own edges."
        )
    return edges


def bin_hard(values: Any, edges: Any) -> Array:
    """Ranks (N,) of `values` (N,) among K-1 rising edges. A value on an edge goes to the lower bin.

    >>> bin_hard([12, 18, 40, 70], edges=[18, 65])
    array([0, 0, 1, 2])
    """
    # 0.1 in float32 is on the edge 0.1, though in float64 it is above it.
    precision = np.float32 if to_numpy(values).dtype == np.float32 else np.float64
    return returned_like(
        values, np.searchsorted(_rising(edges).astype(precision), finite_vector("values", values))
    )


def bin_soft(values: Any, edges: Any, noise: float) -> Array:
    """Bin probabilities (N, K) of `values` (N,) measured with normal error of standard deviation `noise`.

    >>> bin_soft([18.0, 40.0], edges=[18, 65], noise=2).round(3)
    array([[0.5, 0.5, 0. ],
           [0. , 1. , 0. ]])
    """
    _require_positive("noise", noise)
    logits = (finite_vector("values", values)[:, None] - _rising(edges)) / noise
    return returned_like(values, OrdinalDistribution.from_logits(logits, link="probit").pmf)


def _rising(edges: Any) -> np.ndarray:
    edges = finite_vector("edges (the K-1 inner ones)", edges)
    if not len(edges) or (np.diff(edges) <= 0).any():
        raise InputError(f"edges must be one or more strictly rising numbers; got {edges.tolist()}.")
    return edges


def _require_positive(name: str, value: float) -> None:
    if not 0 < value < np.inf:
        raise InputError(f"{name} must be a finite number above 0; got {value}.")
