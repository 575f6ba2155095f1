"""`ordinate.fit`: from a formula and a raw frame to a fitted model."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ordinate.errors import InputError
from ordinate.frames import as_frame, whole_labels
from ordinate.lazy import is_lazy, partitioned
from ordinate.linear.estimates import warn_of_problems
from ordinate.linear.estimation import estimate
from ordinate.linear.model import FormulaModel
from ordinate.linear.predictor import Predictor
from ordinate.linear.request import Request
from ordinate.linear.settings import Settings
from ordinate.linear.training import Training
from ordinate.outcome import Outcome


def fit(
    formula: str,
    data: Any,
    levels: Any = None,
    link: str = "logit",
    family: str = "cumulative",
    *,
    frequency_weights: str | None = None,
    sampling_weights: str | None = None,
    cluster: str | None = None,
    scale: str | None = None,
    nominal: str | None = None,
    thresholds: str = "flexible",
    alpha: float = 0.0,
    l1_ratio: float = 0.0,
    quadrature_points: int | None = None,
) -> FormulaModel:
    """Fit an ordinal regression to a pandas, polars or Dask frame. Rows with a missing value are left out.

    Parameters
    ----------
    formula : str
        Such as "rating ~ temp * contact + bs(age, df=4) + offset(log(time))". `.` is every other column.
        A term such as (1 | judge) makes a `MixedModel`.
    levels : sequence of labels, optional
        Lowest first. Needed where the outcome does not carry its order.
    link, family, thresholds, alpha, l1_ratio
        As in `OrdinalRegression`.
    frequency_weights : column name, optional
        How many times each row was observed.
    sampling_weights : column name, optional
        Survey weights. They get sandwich errors, and their unit does not matter.
    cluster : column name, optional
        Gives cluster-robust errors.
    scale : str, optional
        "~ terms" whose exponential is the spread of the latent variable.
    nominal : str, optional
        "~ terms" that get a slope at each cut: partial proportional odds.
    quadrature_points : int, optional
        For one random effect. By default, as many as the data need; 1 is the Laplace approximation.

    Examples
    --------
    >>> from ordinate.datasets import load_election_survey
    >>> model = fit("party ~ age + ideology", load_election_survey())
    >>> model.coefficients()["estimate"].round(3).to_dict()
    {'age': -0.008, 'ideology': 0.982}
    >>> model.predict({"age": 40, "ideology": 6})
    array(['weak Republican'], dtype=object)
    """
    settings = Settings(family, link, thresholds, alpha, l1_ratio)
    data = data if is_lazy(data) and hasattr(data, "columns") else as_frame(data)
    roles = {"frequency_weights": frequency_weights, "sampling_weights": sampling_weights, "cluster": cluster}
    request = Request.parse(formula, nominal, scale, roles, tuple(map(str, data.columns)))
    request = replace(request, quadrature_points=quadrature_points)
    if is_lazy(data):
        return partitioned("fitting").fit_frame(request, data, levels, settings)
    return fit_request(request, data, levels, settings)


def fit_request(request: Request, frame: pd.DataFrame, levels: Any, settings: Settings) -> FormulaModel:
    if request.random:
        from ordinate.mixed import fitting, model

        fitting.refuse_unsupported(settings, request)
    elif request.quadrature_points is not None:
        raise InputError("quadrature_points is for a formula with a random term, such as (1 | group).")
    frame, omissions = request.usable_rows(frame)
    left_out = omissions.announced()
    weight = None if request.weights is None else frame[request.weights].to_numpy(np.float64)
    if weight is not None and request.sampling_weights:
        weight = weight / weight.mean()
    outcome = Outcome.of(
        whole_labels(frame[request.target]) if omissions.incomplete else frame[request.target],
        levels,
        len(frame),
        weight,
    )
    predictor, matrices = Predictor.learn(
        request.terms, request.nominal, request.dispersion, request.random, frame
    )
    cluster = None if request.cluster is None else pd.factorize(frame[request.cluster])[0]
    rows = matrices.with_outcome(outcome.ranks, len(outcome.observed), outcome.weight, cluster)
    estimates, solution = estimate(
        rows, settings, outcome.scale, outcome.observed, predictor.column_names(), request.errors
    )
    estimates = replace(estimates, has_sampling_weights=request.sampling_weights is not None)
    described = request.description, request.target, request.weights, predictor
    if request.random:
        problem = fitting.MixedProblem(request, predictor, frame, matrices.random, weight)
        estimates, groups, points = problem.fit(rows, estimates, solution)
        fitted: FormulaModel = model.MixedModel(
            *described, estimates, left_out, groups=groups, points=points, problem=problem
        )
    else:
        fitted = FormulaModel(*described, estimates, left_out)
    fitted._training = Training(frame, rows, solution)
    warn_of_problems(estimates)
    return fitted
