"""The one path from data to a `Fit`: for a formula or an estimator, in memory or on partitions."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ordinate.core import MAX_DENSE_PARAMETERS, WithCodes
from ordinate.data import Batch, Omissions, non_finite_error, numbers, ranged_outcome
from ordinate.errors import InputError, listing, warn
from ordinate.fitting.cautions import cautions_of
from ordinate.fitting.fit import Fit
from ordinate.fitting.mixed import MixedProblem, require_few_parameters
from ordinate.fitting.penalty_choice import with_chosen_penalty
from ordinate.fitting.specification import Prepared, Specification, solver_rows
from ordinate.fitting.training import Training
from ordinate.formula import ColumnNames, Matrices, Predictor
from ordinate.solver import (
    Layout,
    NonFiniteColumns,
    Rows,
    crossed_rows,
    curves_run_away,
    estimates_of,
    reference_of,
    solve,
)
from ordinate.solver.barrier import refuse_unseen_levels
from ordinate.solver.bias_reduction import reduce_bias
from ordinate.solver.columns import dispersion_means
from ordinate.solver.dummies import can_keep_codes
from ordinate.solver.standard_errors import ClusterJackknife

_MOST_CROSS_CELLS = 50_000_000


def prepare(specification: Specification, batch: Batch) -> Prepared:
    """Encodes rows that are all in memory. `fit_partitions` does the same for those that are not."""
    specification.refuse_unsupported(is_partitioned=False)
    batch.omissions.announce(len(batch))
    if specification.formula and specification.formula.bounds:
        weight = (
            None
            if batch.weight is None
            else batch.weight / specification.weight_unit(batch.weight, len(batch))
        )
        outcome, ranges = ranged_outcome(batch.labels, specification.levels, weight)
    else:
        outcome, ranges = (
            specification.outcome(batch.labels, len(batch), batch.weight, len(batch), batch.omissions),
            None,
        )
    kept, index = (None, None) if outcome.index is None else np.unique(outcome.index, return_inverse=True)
    rows, features = len(batch if kept is None else kept), batch.features
    omissions = batch.omissions + Omissions(weightless=len(batch) - rows)
    if specification.terms is None:
        predictor, inputs, index, frame = None, Matrices(features), outcome.index, None
    else:
        # Rows of weight 0 are dropped first, or a category that only they hold would get a column.
        frame = features if kept is None else features.iloc[kept]
        predictor, inputs = Predictor.learn(specification.terms, frame, len(outcome.ranks))
    source = solver_rows(batch, inputs, outcome, index)[0]
    if isinstance(source.features, WithCodes):
        source = replace(source, features=_in_usable_form(source, specification, inputs.random is not None))
    return Prepared(source, outcome, predictor, rows, omissions, frame, inputs.random, ranges)


def _in_usable_form(rows: Rows, specification: Specification, is_mixed: bool) -> Any:
    """Features with a category of many values: as its codes, or else sparse, or else dense."""
    features, errors, settings = rows.features, specification.errors, specification.settings
    if is_mixed or rows.nominal is not None or rows.dispersion is not None:
        return features.toarray()
    if settings.penalty.shrinks:
        return features.tocsr()
    if not (
        can_keep_codes(rows, settings) and (errors.trusts_likelihood or type(errors) is ClusterJackknife)
    ):
        return features.toarray()
    if features.values * features.others.shape[1] > _MOST_CROSS_CELLS:
        raise InputError(
            f"Beside a category of {features.values:,} values, a model takes at most {_MOST_CROSS_CELLS // features.values:,} other "
            "columns. Merge rare categories, or use random effects, (1 | group)."
        )
    clusters = 0 if rows.cluster is None else rows.cluster.max() + 1
    if features.values > MAX_DENSE_PARAMETERS and clusters * features.values > MAX_DENSE_PARAMETERS**2:
        raise InputError(
            f"Robust errors for a category of {features.values:,} values take at most {MAX_DENSE_PARAMETERS**2 // features.values:,} "
            f"clusters; there are {clusters:,}. Merge rare categories, or use a random effect, (1 | group)."
        )
    return features


def assemble(specification: Specification, data: Prepared) -> Fit:
    settings, terms, formula = specification.settings, specification.terms, specification.formula
    source, predictor, mixed, random, training = data.source, data.predictor, None, None, None
    names = ColumnNames(list(specification.names), [], []) if predictor is None else predictor.column_names()
    if terms and terms.random and predictor and isinstance(source, Rows):
        require_few_parameters(Layout(source.size - 1, *names.widths))
        refuse_unseen_levels(source, "a mixed model")
        observations, points = source.counts.sum(), specification.quadrature_points
        mixed = MixedProblem(terms, predictor, data.frame, data.random, observations, points)
    try:
        if settings.is_undecided and isinstance(source, Rows):
            settings = with_chosen_penalty(source, settings, bool(formula and formula.frequency_weights))
        solution = solve(source, settings, names.widths)
    except NonFiniteColumns as error:
        raise non_finite_error(names.in_order()[column] for column in error.args[0]) from None
    if specification.bias_reduction:
        solution = reduce_bias(solution)
    if curves_run_away(solution):
        raise InputError(
            f"Level-specific slopes for {listing(names.nominal)} cannot be estimated: some group has no rows at a "
            "middle level, so its curves cross without limit. Merge that level with a neighbour, or merge the group."
        )
    if isinstance(source, Rows):
        training = Training(data.frame, source, settings, solution, mixed)
    uncertainty = specification.errors.uncertainty(solution)
    if mixed and training:
        solution, uncertainty, random = mixed.fit(training.rows, solution)
    fit = Fit(
        *estimates_of(solution, uncertainty.covariance),
        reference=reference_of(solution, uncertainty),
        settings=settings,
        errors=specification.errors,
        clusters=uncertainty.clusters,
        scale=data.outcome.scale,
        observed=data.outcome.observed,
        counts=source.counts,
        names=names,
        loglik=-solution.loss,
        free_parameters=int((~solution.redundant).sum()) + (len(random.entries()) if random else 0),
        steps=solution.steps,
        converged=solution.converged,
        crossed_rows=crossed_rows(solution),
        rows=data.rows,
        left_out={"missing values": data.omissions.incomplete, "weight 0": data.omissions.weightless},
        has_sampling_weights=specification.has_sampling_weights,
        takes_offset=specification.takes_offset,
        formula=formula.text if formula else None,
        target=specification.target,
        weights=formula.weights if formula else None,
        predictor=predictor,
        random=random,
        training=training,
        dispersion_means=dispersion_means(source) if names.dispersion else None,
        ranges=data.ranges,
        indicators=_indicators(predictor, data.frame),
    )
    for message, category in cautions_of(fit):
        warn(message, category)
    return fit if training else fit.without_training(solution)


def is_zero_or_one(column: np.ndarray) -> bool:
    # The first few rows usually settle it, which spares a pass over the rest.
    return all(((part == 0) | (part == 1)).all() for part in (column[:64], column))


def _indicators(predictor: Predictor | None, frame: pd.DataFrame | None) -> list[str] | None:
    if predictor is None or frame is None:
        return None
    kinds = {name: kind for name, kind in predictor.kinds.items() if kind not in ("category", "date")}
    return [name for name, kind in kinds.items() if is_zero_or_one(numbers(frame[name], kind))]
