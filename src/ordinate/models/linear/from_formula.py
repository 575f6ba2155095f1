"""`ordinate.fit`: from a formula and a raw frame to a fitted model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from ordinate._utils.lazy import is_lazy
from ordinate.core.types import FamilyName, LevelOrder, LinkName, PenaltyStrength, Table, ThresholdStructure
from ordinate.data import as_frame, require_columns
from ordinate.fitting import Sampling, Specification, assemble, prepare
from ordinate.formula import ParsedFormula
from ordinate.models.linear.formula_model import FormulaModel
from ordinate.models.linear.mixed_model import MixedModel
from ordinate.solver import Settings


def fit(
    formula: str,
    data: Table,
    levels: LevelOrder | None = None,
    link: LinkName = "logit",
    family: FamilyName = "cumulative",
    *,
    frequency_weights: str | None = None,
    sampling_weights: str | None = None,
    cluster: str | None = None,
    strata: str | None = None,
    population_size: str | None = None,
    subpopulation: str | None = None,
    replicate_weights: Sequence[str] | None = None,
    replicate_scale: float | Sequence[float] | None = None,
    errors: Literal["sandwich"] | None = None,
    scale: str | None = None,
    nominal: str | None = None,
    thresholds: ThresholdStructure = "flexible",
    alpha: PenaltyStrength = 0.0,
    l1_ratio: float = 0.0,
    quadrature_points: int | None = None,
    bias_reduction: bool = False,
) -> FormulaModel:
    """Fit an ordinal regression from a formula and a raw table.

    Parameters
    ----------
    formula : str
        Such as "rating ~ temp * contact + bs(age, df=4) + offset(log(time))". `.` is every other column.
        A term such as (1 | judge) makes a `MixedModel`. The outcome may be interval(low, high): it lies from one
        column's value to the other's, both included, and an end that is missing or infinite is open.
    data : table
        A pandas, polars or Dask frame, a dict of columns or a list of dicts. Rows with a missing value are
        left out.
    levels : sequence of labels, optional
        Lowest first. Needed where the outcome does not carry its order.
    link, family, thresholds, alpha, l1_ratio
        As in `OrdinalRegression`.
    frequency_weights : column name, optional
        How many times each row was observed.
    sampling_weights : column name, optional
        Survey weights. They get sandwich errors, and their unit does not matter.
    cluster : column name, optional
        Gives the cluster jackknife's errors, with t and F tests. With `sampling_weights`, the sampling unit.
    strata : column name, optional
        Those of a survey. Sampling units are nested in them.
    population_size : column name, optional
        How many sampling units the row's stratum has in the population, or the share of them that was sampled.
    subpopulation : column name, optional
        True for the rows to fit. The others still count in the design.
    replicate_weights : column names, optional
        Whole weights, in place of `cluster`, `strata` and `population_size`.
    replicate_scale : float, or one for each replicate, optional
        What each replicate's squared deviation counts for. By default, it is worked out from the weights.
    errors : "sandwich", optional
        Plain sandwich errors with normal tests, as R's `vcovCL`. They need hundreds of clusters.
    scale : str, optional
        "~ terms" whose exponential is the spread of the latent variable.
    nominal : str, optional
        "~ terms" that get a slope at each cut: partial proportional odds.
    quadrature_points : int, optional
        Along each effect of a single grouping factor. By default, as many as the data need; 1 is the Laplace approximation.
    bias_reduction : bool
        Firth's adjustment, which gives finite estimates and Wald intervals under separation.

    Returns
    -------
    FormulaModel
        A `MixedModel` if the formula has a random term.

    References
    ----------
    McCullagh (1980). Regression models for ordinal data. Journal of the Royal Statistical Society B 42.

    MacKinnon, Nielsen and Webb. Cluster-robust jackknife and bootstrap inference for logistic regression
    models. arXiv 2406.00650.

    Peterson and Harrell (1990). Partial proportional odds models for ordinal response variables.
    Applied Statistics 39.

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
    frame: Any = data if is_lazy(data) and hasattr(data, "columns") else as_frame(data)
    # Effects go back to the rows, which must not change with their owner's arrays.
    frame = frame.copy() if isinstance(data, Mapping) else frame
    roles = {"frequency_weights": frequency_weights, "sampling_weights": sampling_weights, "cluster": cluster}
    names = list(map(str, frame.columns))
    replicates = (
        (replicate_weights,)
        if isinstance(replicate_weights, str)
        else tuple(() if replicate_weights is None else replicate_weights)
    )
    sampling = Sampling(strata, population_size, subpopulation, replicates, replicate_scale)
    parsed = ParsedFormula.of(
        formula, nominal, scale, [name for name in names if name not in sampling.columns()], **roles
    )
    specification = Specification.of_formula(parsed, settings, levels, quadrature_points, errors)
    specification = replace(specification, bias_reduction=bias_reduction)
    if not is_lazy(frame):
        return fit_frame(specification, parsed, frame, sampling)
    sampling.refuse_partitions()
    from ordinate.fitting.partitions import fit_partitions
    from ordinate.partitioned.graph import zipped

    require_columns(names, needed := parsed.columns())
    parts = zipped(lambda part: [as_frame(part)], frame[[own for own in frame.columns if str(own) in needed]])
    return FormulaModel(fit_partitions(specification, parts, parsed.batch))


def fit_frame(
    specification: Specification, parsed: ParsedFormula, frame: Any, sampling: Sampling
) -> FormulaModel:
    if sampling.columns() or sampling.replicate_scale is not None:
        batch, errors = sampling.applied(parsed, frame, bool(specification.error_method))
        specification = replace(specification, design_errors=errors)
    else:
        batch = parsed.batch(frame)
    result = assemble(specification, prepare(specification, batch))
    return MixedModel(result) if result.random else FormulaModel(result)
