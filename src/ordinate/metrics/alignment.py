"""Puts truth and predictions on one scale."""

from typing import Any

import numpy as np

from ordinate._utils.lazy import refuse_lazy
from ordinate.core import (
    IGNORED,
    Levels,
    OrdinalDistribution,
    carried_order,
    finite_vector,
    is_numeric,
    is_padding,
    label_array,
    levels_last,
    numeric_labels,
    probability_rows,
    to_numpy,
    weight_vector,
)
from ordinate.core.checks import require_same_order
from ordinate.errors import InputError, LevelError, listing
from ordinate.metrics.tally import MAX_CONFUSION_LEVELS, Tally

Weights = np.ndarray | None
_LONGEST_PLAIN_SCALE, _MOST_CODES = 11, 30


def tally(y_true: Any, y_pred: Any, levels: Any, sample_weight: Any) -> Tally:
    """The (true, predicted) rank pairs of labels, or of a distribution's medians."""
    require_same_order(y_true, y_pred, sample_weight)
    if isinstance(y_pred, OrdinalDistribution):
        true, distribution, weights = align_distribution(y_true, y_pred, levels, sample_weight)
        return Tally.of(true, distribution.ranks(), weights, len(distribution.levels))
    true_shape, predicted_shape = np.shape(y_true), np.shape(y_pred)
    if _squeezed(true_shape) != _squeezed(predicted_shape):
        raise InputError(
            f"y_true has shape {true_shape} but y_pred has {predicted_shape}. Give one label for each row, "
            "or wrap probabilities, in rank order, in OrdinalDistribution(pmf, levels)."
        )
    scale = _declared_scale(y_true, y_pred, levels)
    if scale is None:
        true, predicted, size = _ranks_of_numbers(numeric_labels(y_true), numeric_labels(y_pred))
    else:
        true, predicted, size = scale.encode(y_true), scale.encode(y_pred), len(scale)
    return Tally.of(true.ravel(), predicted.ravel(), _weights(sample_weight, true.shape), size)


def align_distribution(
    y_true: Any, distribution: Any, levels: Any, sample_weight: Any, *, skip_padding: bool = False
) -> tuple[np.ndarray, OrdinalDistribution, Weights]:
    """True ranks (N,), a NumPy distribution (N, K) on the same scale, and weights. Weightless rows go."""
    distribution = _in_numpy(y_true, distribution)
    shape, is_ignored = np.shape(y_true), np.zeros((), bool)
    if _squeezed(shape) != _squeezed(_row_shape(distribution)):
        raise InputError(
            f"y_true must be one label for each row of the distribution, shape {_row_shape(distribution)}; got {shape}."
        )
    if skip_padding:
        y_true, is_ignored = _without_padding(y_true, levels if levels is not None else distribution.scale)
    counted, weights = _counted_rows(sample_weight, shape, is_ignored)
    scale, columns = _scale_and_columns(y_true, distribution, levels)
    ranks = scale.encode(y_true).ravel()[counted[~is_ignored] if is_ignored.any() else counted]
    return ranks, _predicted_rows(distribution, counted).placed_on(scale, columns), weights


def align_truth(
    y_true: Any, distribution: Any, levels: Any, sample_weight: Any
) -> tuple[np.ndarray, OrdinalDistribution, Weights]:
    """As `align_distribution`, but a truth of probabilities or ranges (N, K, ...) is taken too, and stays (N, K)."""
    distribution = _in_numpy(y_true, distribution)
    if isinstance(y_true, OrdinalDistribution):
        own = y_true.scale
        if own is not None and levels is not None and own != Levels(levels):
            raise LevelError(
                f"y_true has the levels [{listing(own.labels)}], which are not those of levels=."
            )
        y_true, levels = y_true.pmf, own or levels
    shape = np.shape(y_true)
    if len(shape) != distribution.pmf.ndim or shape[1] == 1:
        return align_distribution(y_true, distribution, levels, sample_weight)
    scale, columns = _scale_and_columns(distribution.levels, distribution, levels)
    rows = _row_shape(distribution)
    if shape != (due := (rows[0], len(scale), *rows[1:])):
        raise InputError(
            f"y_true must be labels of shape {rows} or probabilities of shape {due}; got {shape}."
        )
    shares = levels_last(scale.columns_in_order(y_true))
    shares = shares if shares.dtype == bool else finite_vector("y_true", shares.ravel()).reshape(shares.shape)
    counted, weights = _counted_rows(sample_weight, rows, is_padding(shares))
    shares = shares[counted] if shares.dtype == bool else probability_rows("y_true", shares[counted])
    return shares, _predicted_rows(distribution, counted).placed_on(scale, columns), weights


def align_scores(
    y_true: Any, scores: Any, levels: Any, sample_weight: Any
) -> tuple[np.ndarray, np.ndarray, Weights, Levels]:
    """True ranks (N,), scores (N,), weights and the scale. Padding and weightless rows go.

    A distribution's scores are its expected ranks.
    """
    if isinstance(scores, OrdinalDistribution):
        ranks, table, weights = align_distribution(y_true, scores, levels, sample_weight, skip_padding=True)
        assert table.scale is not None
        return ranks, table.expected_rank(), weights, table.scale
    shape = np.shape(y_true)
    if _squeezed(shape) != _squeezed(np.shape(scores)):
        raise InputError(f"scores must have the shape of y, {shape}; got {np.shape(scores)}.")
    y_true, is_ignored = _without_padding(y_true, levels)
    counted, weights = _counted_rows(sample_weight, shape, is_ignored)
    scale = implied_scale(y_true, levels)
    ranks = scale.encode(y_true).ravel()[counted[~is_ignored] if is_ignored.any() else counted]
    return ranks, finite_vector("scores", to_numpy(scores).ravel()[counted]), weights, scale


def _without_padding(y: Any, levels: Any) -> tuple[Any, np.ndarray]:
    """The labels that are not -100, and which of all the labels, flattened, are."""
    values = label_array(y).ravel()
    if levels is None and is_numeric(values):
        # With no scale to go by, -100 is a label only among other negative ones.
        levels = Levels([values[values != IGNORED].min(initial=0), np.inf], inferred=True)
    is_ignored = np.zeros(len(values), bool) if levels is None else Levels(levels).ignores(values)
    return values[~is_ignored] if is_ignored.any() else y, is_ignored


def _in_numpy(y_true: Any, distribution: Any) -> OrdinalDistribution:
    refuse_lazy(y_true, distribution)
    if not isinstance(distribution, OrdinalDistribution):
        raise InputError(
            "This metric scores probabilities. Pass the result of predict_distribution, "
            "or OrdinalDistribution(pmf, levels) with the columns in rank order."
        )
    return distribution.numpy()


def _row_shape(distribution: OrdinalDistribution) -> tuple[int, ...]:
    return distribution.pmf.shape[:1] + distribution.pmf.shape[2:]


def _counted_rows(sample_weight: Any, shape: tuple[int, ...], is_ignored: Any) -> tuple[Any, Weights]:
    """An index of the flattened rows that have a weight and a label, and their weights."""
    weights = _weights(sample_weight, shape)
    if (weights is None or weights.all()) and not is_ignored.any():
        return slice(None), weights
    counted = ~is_ignored if weights is None else ~is_ignored & (weights > 0)
    if not counted.any():
        raise InputError("Every row is padding or has weight 0. Give at least one with a label.")
    return counted, None if weights is None else weights[counted]


def _predicted_rows(distribution: OrdinalDistribution, counted: Any) -> OrdinalDistribution:
    table = distribution.flattened()[counted]
    if np.isnan(table.pmf.sum()):
        raise InputError(f"{np.isnan(table.pmf).any(1).sum()} rows have no prediction (NaN). Leave them out.")
    return table


def implied_scale(y_true: Any, levels: Any, y_pred: Any = None) -> Levels:
    """The scale that a label metric would use, spelled out."""
    if (scale := _declared_scale(y_true, y_pred, levels)) is not None:
        return scale
    labels = np.unique(np.concatenate([numeric_labels(y).ravel() for y in (y_true, y_pred) if y is not None]))
    ranks, _, size = _ranks_of_numbers(labels, labels)
    if size > MAX_CONFUSION_LEVELS:
        raise LevelError(f"These numbers span {size:,} levels. List the real ones in levels=.")
    return Levels(np.interp(np.arange(size), ranks, labels).astype(labels.dtype))


def _scale_and_columns(y: Any, distribution: OrdinalDistribution, levels: Any) -> tuple[Levels, np.ndarray]:
    """The scale to score on, and where the distribution's columns lie on it."""
    own = distribution.scale
    scale = _declared_scale(y, None, levels)
    if own is None:
        own = scale if scale and len(scale) == len(distribution.levels) else Levels(distribution.levels)
    if scale is None:
        scale = own.covering(y)
    elif levels is None and _nests(scale, own):
        scale = own
    if not _nests(own, scale):
        raise LevelError(
            f"The distribution's levels [{listing(own.labels)}] do not lie, in order, on the scale "
            f"[{listing(scale.labels)}]. Use one scale for the model and the metric."
        )
    return scale, scale.find(own.labels)


def _nests(inner: Levels, outer: Levels) -> bool:
    return bool((np.diff(outer.find(inner.labels), prepend=-1) > 0).all())


def _declared_scale(y_true: Any, y_pred: Any, levels: Any) -> Levels | None:
    if levels is not None:
        return Levels(levels)
    scales = sorted((Levels(order) for y in (y_true, y_pred) if (order := carried_order(y))), key=len)
    if len(scales) == 2 and not _nests(*scales):
        raise LevelError(
            f"y_true and y_pred carry different orders, {scales[0]} and {scales[1]}. Pass levels=."
        )
    return scales[-1] if scales else None


def _ranks_of_numbers(true: np.ndarray, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """Ranks on the scale that bare numbers imply: whole steps, half steps, or else the true values."""
    _require_rows(true.shape)
    steps_per_unit = next((steps for steps in (1, 2) if _is_whole(true, steps).all()), None)
    if steps_per_unit is None:
        labels = np.unique(true)
        _require_levels(predicted, np.isin(predicted, labels))
        return np.searchsorted(labels, true), np.searchsorted(labels, predicted), len(labels)
    _require_levels(predicted, _is_whole(predicted, steps_per_unit))
    if steps_per_unit == 2:
        true, predicted = true * 2.0, predicted * 2.0
    true, predicted = true.astype(np.int64, copy=False), predicted.astype(np.int64, copy=False)
    low, high = min(true.min(), predicted.min()), max(true.max(), predicted.max())
    if low == IGNORED and not ((true > IGNORED) & (true < 0)).any() and predicted.min() >= 0:
        raise LevelError(
            "y_true holds -100, which looks like padding. Leave those rows out, or list it in levels=."
        )
    true, predicted, size = (
        true - low if low else true,
        predicted - low if low else predicted,
        int(high - low) + 1,
    )
    if size > _LONGEST_PLAIN_SCALE:
        _require_no_codes(true.ravel(), predicted.ravel(), low, steps_per_unit)
    return true, predicted, size


def _require_no_codes(true: np.ndarray, predicted: np.ndarray, low: int, steps_per_unit: int) -> None:
    """Numbers such as 0, 25, 50, 100 may be four levels or 101, and the scores would differ."""
    if len(np.unique(true[:: len(true) // 256 + 1])) > _MOST_CODES:
        return
    seen = np.union1d(true, predicted)
    are_round = np.gcd.reduce(seen) >= 10
    # Where few values repeat many times, their gaps are no accident of a small sample.
    are_sparse = seen[-1] >= 3 * len(seen) and len(true) >= 3 * len(seen)
    if 3 <= len(seen) <= _MOST_CODES and (are_round or are_sparse):
        labels = seen + low if steps_per_unit == 1 else (seen + low) / steps_per_unit
        raise LevelError(
            f"The labels [{listing(labels)}] may be all the levels, or a few of a finer scale. Say which in levels=: "
            "list them, or give the whole range."
        )


def _require_levels(predicted: np.ndarray, known: np.ndarray) -> None:
    if not known.all():
        raise LevelError(
            f"The predictions {listing(np.unique(predicted[~known]), 4)} are fractional, or not levels of "
            "y_true. Decode scores to levels first, or list every level in levels=."
        )


def _is_whole(values: np.ndarray, steps_per_unit: int) -> np.ndarray:
    if values.dtype.kind != "f":
        return np.array([True])
    steps = values * steps_per_unit
    return np.rint(steps) == steps


def _weights(sample_weight: Any, shape: tuple[int, ...]) -> Weights:
    _require_rows(shape)
    if sample_weight is None:
        return None
    weights = to_numpy(sample_weight)
    if _squeezed(weights.shape) != _squeezed(shape):
        raise InputError(f"sample_weight must have the shape of y_true, {shape}; got {weights.shape}.")
    return weight_vector("sample_weight", weights.ravel())


def _require_rows(shape: tuple[int, ...]) -> None:
    if not shape or 0 in shape:
        raise InputError(f"A metric needs at least one row; y_true has shape {shape}.")


def _squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(shape[:1] + shape[2:] if shape[1:2] == (1,) else shape)
