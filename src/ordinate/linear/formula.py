"""`ordinate.fit`: from a formula and a raw frame to a fitted model."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ordinate.checks import weight_vector
from ordinate.errors import InputError, listing, warn
from ordinate.frames import as_frame, require_columns
from ordinate.linear.estimates import estimate, warn_of_problems
from ordinate.linear.model import FormulaModel
from ordinate.linear.predictor import Predictor, complete_rows
from ordinate.linear.rows import Rows
from ordinate.linear.solver import Settings
from ordinate.linear.terms import Term, is_offset, parse, variables_of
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
) -> FormulaModel:
    """Fit an ordinal regression to a pandas or polars frame. Rows with a missing value are left out.

    Parameters
    ----------
    formula : str
        Such as "rating ~ temp * contact + bs(age, df=4) + offset(log(time))". `.` is every other column.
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
    frame = as_frame(data)
    roles = {"frequency_weights": frequency_weights, "sampling_weights": sampling_weights, "cluster": cluster}
    request = Request.parse(formula, nominal, scale, roles, tuple(frame.columns))
    return fit_request(request, frame, levels, settings)


@dataclass(frozen=True)
class Request:
    """A model, parsed but not yet fitted."""

    description: str
    target: str
    terms: tuple[Term, ...]
    nominal: tuple[Term, ...] = ()
    scale: tuple[Term, ...] = ()
    frequency_weights: str | None = None
    sampling_weights: str | None = None
    cluster: str | None = None

    @classmethod
    def parse(
        cls,
        formula: str,
        nominal: str | None,
        scale: str | None,
        roles: dict[str, Any],
        columns: tuple[str, ...],
    ) -> Request:
        for option, name in roles.items():
            if name is not None and not isinstance(name, str):
                raise InputError(f"{option} must be the name of a column; got {type(name).__name__}.")
        if roles["frequency_weights"] and roles["sampling_weights"]:
            raise InputError(
                "Give frequency_weights or sampling_weights, not both. Repeat the counted rows first."
            )
        columns = tuple(name for name in columns if name not in roles.values())
        target, terms = parse(formula, columns) if isinstance(formula, str) else (None, ())
        if target is None:
            raise InputError(f"The formula must name an outcome and terms, as in 'y ~ x'; got {formula!r}.")
        description = formula
        parts: dict[str, Any] = {}
        for option, text in (("nominal", nominal), ("scale", scale)):
            if text is not None:
                others = tuple(name for name in columns if name != target)
                outcome, parts[option] = parse(text, others) if isinstance(text, str) else ("", ())
                if outcome is not None or any(map(is_offset, parts[option])):
                    raise InputError(
                        f"{option} must be terms alone, as in '~ a + b', with no offset; got {text!r}."
                    )
                description += f", {option} {text}"
        request = cls(description, target, terms, **parts, **roles)
        if target in request.variables():
            raise InputError(f"The outcome {target!r} cannot also be one of its own predictors.")
        return request

    def variables(self) -> list[str]:
        return variables_of([*self.terms, *self.nominal, *self.scale])

    @property
    def weights(self) -> str | None:
        return self.frequency_weights or self.sampling_weights

    @property
    def errors(self) -> str:
        return "cluster" if self.cluster else "sandwich" if self.sampling_weights else "model"

    def needed_columns(self) -> list[str]:
        """A row that lacks any of these is left out."""
        return list(
            dict.fromkeys([self.target, *self.variables(), *([self.cluster] if self.cluster else [])])
        )


def fit_request(request: Request, frame: pd.DataFrame, levels: Any, settings: Settings) -> FormulaModel:
    frame, left_out = usable_rows(request, frame)
    weight = None if request.weights is None else frame[request.weights].to_numpy(np.float64)
    if weight is not None and request.sampling_weights:
        weight = weight / weight.mean()
    outcome = Outcome.of(frame[request.target], levels, len(frame), weight)
    predictor, matrices = Predictor.learn(request.terms, request.nominal, request.scale, frame)
    cluster = None if request.cluster is None else pd.factorize(frame[request.cluster])[0]
    rows = Rows(
        matrices.features, outcome.ranks, len(outcome.observed), outcome.weight, *matrices[1:], cluster
    )
    estimates, solution = estimate(
        rows, settings, outcome.scale, outcome.observed, predictor.column_names(), request.errors
    )
    estimates = replace(estimates, has_sampling_weights=request.sampling_weights is not None)
    warn_of_problems(estimates)
    training = Training(frame, rows, solution)
    return FormulaModel(
        request.description, request.target, request.weights, predictor, estimates, left_out, training
    )


def usable_rows(request: Request, frame: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, int]]:
    """The model's columns, in the rows that are complete and have weight; and how many others there were."""
    names = request.needed_columns()
    complete = kept = complete_rows(frame, names)
    if not complete.all():
        lacking = listing(name for name in names if frame[name].isna().any())
        if not complete.any():
            raise InputError(
                f"Every row has a missing value in one of {lacking}. Leave out the emptiest column."
            )
        warn(f"{(~complete).sum():,} of {len(frame):,} rows are left out for missing values in {lacking}.")
    if not len(frame):
        raise InputError("The data has no rows.")
    if request.weights is not None:
        require_columns(frame, [request.weights])
        kept, names = complete.copy(), list(dict.fromkeys([*names, request.weights]))
        kept[complete] = (
            weight_vector(f"The weights {request.weights!r}", frame[request.weights][complete]) > 0
        )
    left_out = {"missing values": int((~complete).sum()), "weight 0": int(complete.sum() - kept.sum())}
    return frame[names] if kept.all() else frame.loc[kept, names], left_out
