"""What to fit, and how any batch of rows becomes the solver's rows. Memory and partitions share both."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ordinate.core import one_of
from ordinate.data import Batch, Omissions, Outcome, Ranges, whole_labels
from ordinate.errors import InputError, listing
from ordinate.formula import Matrices, ParsedFormula, Predictor, Terms
from ordinate.solver import (
    Absent,
    Clustered,
    ClusteredSurvey,
    ClusterJackknife,
    ModelBased,
    Rows,
    Settings,
    Source,
    StandardErrors,
    Survey,
)
from ordinate.solver.mixed.quadrature import MAX_POINTS
from ordinate.solver.standard_errors import BiasReduced


@dataclass(frozen=True)
class Specification:
    settings: Settings
    levels: Any
    terms: Terms | None
    """None for a matrix of numbers, whose columns are `names`."""
    names: tuple[str, ...] = ()
    formula: ParsedFormula | None = None
    target: str | None = None
    class_weight: Any = None
    takes_offset: bool = False
    quadrature_points: int | None = None
    error_method: str | None = None
    bias_reduction: bool = False
    design_errors: StandardErrors | None = None
    """Those of a survey design, which has seen the rows."""

    @classmethod
    def of_formula(
        cls, formula: ParsedFormula, settings: Settings, levels: Any, points: int | None, errors: str | None
    ) -> Specification:
        return cls(
            settings,
            levels,
            formula.terms,
            (),
            formula,
            formula.target,
            quadrature_points=points,
            error_method=errors,
        )

    @property
    def has_sampling_weights(self) -> bool:
        is_survey = self.design_errors is not None or bool(self.formula and self.formula.sampling_weights)
        return self.class_weight is not None or is_survey

    @property
    def errors(self) -> StandardErrors:
        if self.settings.penalty.shrinks:
            return Absent()
        if self.bias_reduction:
            return BiasReduced()
        if self.design_errors:
            return self.design_errors
        if self.formula and self.formula.cluster:
            jackknife = ClusteredSurvey if self.has_sampling_weights else ClusterJackknife
            return Clustered() if self.error_method else jackknife()
        if self.error_method is None and self.formula and self.formula.sampling_weights:
            return Survey()
        return StandardErrors() if self.has_sampling_weights else ModelBased()

    def refuse_unsupported(self, is_partitioned: bool) -> None:
        terms, points, settings = self.terms, self.quadrature_points, self.settings
        if self.error_method is not None:
            one_of("errors", self.error_method, ("sandwich",))
            if not (self.has_sampling_weights or (self.formula and self.formula.cluster)):
                raise InputError(
                    "Sandwich errors are for a fit with clusters or sampling weights. Give those, or leave the errors option out."
                )
        if self.bias_reduction and terms and self.formula:
            others = {
                "random terms": terms.random,
                "nominal terms": terms.nominal and settings.family.is_ordered,
                "scale terms": terms.dispersion,
                "a penalty": settings.alpha,
                "clusters": self.formula.cluster,
                "a survey's weights or design": self.has_sampling_weights,
                "partitions": is_partitioned,
                "an interval outcome": self.formula.bounds,
            }
            if clash := next((name for name, value in others.items() if value), None):
                raise InputError(f"bias_reduction does not combine with {clash}. Drop one of the two.")
        if is_partitioned and self.formula and self.formula.bounds:
            raise InputError("An interval outcome cannot run on partitions. Fit it in memory.")
        if is_partitioned and settings.is_undecided:
            raise InputError(
                "alpha='cv' cannot run on partitions. Choose it on a sample in memory, and give the number."
            )
        if is_partitioned and self.class_weight is not None:
            raise InputError("class_weight cannot run on partitions. Pass the same weights as sample_weight.")
        if not (terms and terms.random and self.formula):
            if points is not None:
                raise InputError(
                    "quadrature_points is for a formula with a random term, such as (1 | group)."
                )
            return
        if is_partitioned:
            raise InputError(
                "Mixed models cannot run on partitions. Fit them in memory, or use cluster= for robust errors."
            )
        options = {
            "sampling_weights": self.formula.sampling_weights,
            "a survey design": self.design_errors,
            "cluster": self.formula.cluster,
            "family": not settings.family.is_ordered,
            "thresholds": settings.thresholds != "flexible",
            "alpha": settings.alpha,
        }
        if given := [name for name, value in options.items() if value]:
            raise InputError(
                f"Mixed models do not support the option {listing(given)}. Drop it, or the random terms."
            )
        is_valid = isinstance(points, Integral) and (points == 1 or 5 <= points <= MAX_POINTS)
        if points is not None and not is_valid:
            raise InputError(
                f"quadrature_points must be 1 (Laplace) or from 5 to {MAX_POINTS}; got {points!r}."
            )

    def weight_unit(self, weight: np.ndarray | None, rows: int) -> float:
        """Sampling weights have no unit of their own, so they are given a mean of 1."""
        if weight is not None and self.formula and self.formula.sampling_weights:
            return weight.sum() / rows
        return 1.0

    def outcome(
        self, labels: Any, count: int, weight: np.ndarray | None, rows: int, omissions: Omissions
    ) -> Outcome:
        """From `count` labels and their weights: one for each row, or each distinct label with its total."""
        labels = whole_labels(labels) if omissions.incomplete else labels
        weight = None if weight is None else weight / self.weight_unit(weight, rows)
        return Outcome.of(labels, self.levels, count, weight).reweighted(self.class_weight)


class Prepared(NamedTuple):
    """Data that is ready for the solver."""

    source: Source
    outcome: Outcome
    predictor: Predictor | None
    rows: int
    omissions: Omissions
    frame: pd.DataFrame | None = None
    """The raw variables, if they are in memory."""
    random: np.ndarray | None = None
    ranges: Ranges | None = None


def solver_rows(
    batch: Batch, inputs: Matrices, outcome: Outcome, index: np.ndarray | None = None
) -> tuple[Rows, Any]:
    """The rows of a batch that has this outcome, and the labels of their clusters."""
    offset = inputs.offset if batch.offset is None else outcome.for_entries(batch.offset)
    codes, clusters = (None, None) if batch.cluster is None else pd.factorize(batch.cluster)
    parts = outcome.weight, offset, inputs.nominal, inputs.dispersion, codes, index, outcome.top
    return Rows(inputs.features, outcome.ranks, len(outcome.observed), *parts), clusters
