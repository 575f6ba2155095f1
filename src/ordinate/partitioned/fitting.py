"""The linear model on partitions. A partition is a task whose result yields pandas frames."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ordinate.errors import InputError
from ordinate.frames import as_frame, require_columns
from ordinate.levels import Levels, label_array
from ordinate.linear.design import Settled
from ordinate.linear.estimates import non_finite_error, warn_of_problems
from ordinate.linear.estimation import estimate
from ordinate.linear.model import FormulaModel
from ordinate.linear.predictor import Predictor
from ordinate.linear.request import Request
from ordinate.linear.rows import Rows
from ordinate.linear.settings import Settings
from ordinate.linear.terms import Factor
from ordinate.outcome import Outcome
from ordinate.partitioned.graph import zipped
from ordinate.partitioned.source import PartitionedRows
from ordinate.partitioned.survey import survey, transform_state
from ordinate.progress import progress

# Names that no feature will have.
_TARGET, _WEIGHT, _OFFSET = "y\0", "sample_weight\0", "_ordinate_offset"


def fit_frame(request: Request, frame: Any, levels: Any, settings: Settings) -> FormulaModel:
    require_columns(as_frame(frame._meta), request.columns())
    needed = [name for name in frame.columns if str(name) in request.columns()]
    parts = zipped(lambda part: [as_frame(part)], frame[needed])
    return fit_parts(request, parts, levels, settings)


def fit_parts(
    request: Request, parts: list[Any], levels: Any, settings: Settings, refuse_missing: bool = False
) -> FormulaModel:
    if request.random or request.quadrature_points:
        raise InputError(
            "Mixed models cannot run on partitions. Fit them in memory, or use cluster= for robust errors."
        )
    found = survey(request, parts)
    if refuse_missing and found.omissions.incomplete:
        raise non_finite_error([name.rstrip("\0") for name in found.omissions.lacking])
    left_out, rows = found.omissions.announced(), found.omissions.used
    weights = np.array(list(found.weights.values()), float)
    unit = weights.sum() / rows if request.sampling_weights else 1.0
    outcome = Outcome.of(
        label_array(list(found.weights)), found.order if levels is None else levels, len(weights)
    )
    settled = Settled(found.settled_categories(), transform_state(request, parts, found), rows)
    predictor = Predictor.learn(
        request.terms, request.nominal, request.dispersion, (), found.examples, settled
    )[0]
    encode = partial(_encode, request, predictor, Levels(outcome.scale.labels[outcome.observed]), unit)
    with progress(f"fitting {rows:,} rows", None, True, "pass") as bar:
        source = PartitionedRows(parts, encode, np.bincount(outcome.ranks, weights / unit), rows, bar.update)
        estimates = estimate(
            source, settings, outcome.scale, outcome.observed, predictor.column_names(), request.errors
        )[0]
    estimates = replace(estimates, has_sampling_weights=request.sampling_weights is not None)
    warn_of_problems(estimates)
    return FormulaModel(request.description, request.target, request.weights, predictor, estimates, left_out)


def _encode(
    request: Request, predictor: Predictor, observed: Levels, unit: float, frames: Iterable[pd.DataFrame]
) -> Iterator[tuple[Rows, Any]]:
    for whole in frames:
        frame = request.usable_rows(whole)[0]
        if len(frame):
            matrices = predictor.split(*(design.matrix(frame) for design in predictor.designs()))
            weight = None if request.weights is None else frame[request.weights].to_numpy(np.float64) / unit
            codes, clusters = (
                (None, None) if request.cluster is None else pd.factorize(frame[request.cluster])
            )
            yield (
                matrices.with_outcome(observed.encode(frame[request.target]), len(observed), weight, codes),
                clusters,
            )


def fit_arrays(
    X: Any, y: Any, sample_weight: Any, offset: Any, levels: Any, settings: Settings
) -> FormulaModel:
    """For `OrdinalRegression`, as a formula model with one term for each column."""
    if X.ndim != 2 or y is None or (getattr(y, "ndim", 1) > 1 and y.shape[1] != 1):
        raise InputError(
            "On partitions, X must be (N, P) and y must be labels (N,). Soft targets need the data in memory."
        )
    names = (
        [str(name) for name in X.columns]
        if hasattr(X, "columns")
        else [f"x{column}" for column in range(X.shape[1])]
    )
    terms = [(Factor(name, False),) for name in names] + [(Factor(f"offset({_OFFSET})", True),)] * (
        offset is not None
    )
    request = Request("", _TARGET, tuple(terms), frequency_weights=None if sample_weight is None else _WEIGHT)
    return fit_parts(
        request, zipped(partial(_as_frames, names), X, y, sample_weight, offset), levels, settings, True
    )


def _as_frames(names: list[str], X: Any, *vectors: Any) -> list[pd.DataFrame]:
    frame = pd.DataFrame(X, copy=False).set_axis(names, axis=1).reset_index(drop=True)
    named = zip((_TARGET, _WEIGHT, _OFFSET), vectors, strict=True)
    return [
        frame.assign(
            **{
                name: v.array if isinstance(v, pd.Series) else np.ravel(v)
                for name, v in named
                if v is not None
            }
        )
    ]
