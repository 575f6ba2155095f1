"""Likelihood-ratio and Wald tests."""

from collections.abc import Mapping
from itertools import pairwise, starmap
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ordinate.errors import InputError, listing
from ordinate.fitting import Fit
from ordinate.formula import read_hypothesis
from ordinate.solver import LEAST_DEGREES, Reference, Rows, scaled_eigh


def chi_square_table(tests: Mapping[str, tuple[float, int]]) -> pd.DataFrame:
    """From each test's statistic and degrees of freedom."""
    table = pd.DataFrame(list(tests.values()), pd.Index(list(tests), name="term"), ["statistic", "df"])
    # Rounding can take a statistic just below 0; further below, a fit has missed its maximum.
    statistics = table["statistic"].astype(float)
    table["statistic"] = statistics.clip(lower=0).where((table["df"] > 0) & (statistics > -0.01))
    return table.assign(p_value=special.chdtrc(table["df"].astype(float), table["statistic"]))


def wald_tests(
    tests: Mapping[str, tuple[float, int]], degrees: list[np.ndarray], reference: Reference | None
) -> pd.DataFrame:
    """With a reference, each statistic is Hotelling's T-squared, given the `degrees` of freedom of its hypotheses."""
    table = chi_square_table(tests)
    if reference is None:
        return table
    count = table["df"].to_numpy(float)
    with np.errstate(all="ignore"):
        typical = np.array([(own >= LEAST_DEGREES).all() * len(own) / (1 / own).sum() for own in degrees])
        # Hotelling's G - count where the clusters share the information evenly, and in proportion where not.
        residual = (typical * (1 - (count - 1) / reference.effective)).clip(0)
        statistic = table["statistic"].where(residual >= LEAST_DEGREES) / reference.widening(typical)
        # A mixed model estimates a variance or two, and the jackknife a whole covariance, which costs more.
        ratio = statistic / count / (1 if reference.spent else 1 + (count - 1) / residual)
    p_value = np.where(np.isinf(residual), table["p_value"], special.fdtrc(count, residual, ratio))
    return table.assign(statistic=statistic, p_value=p_value, df_residual=residual)


def wald_statistic(values: np.ndarray, covariance: np.ndarray, df: int | None = None) -> tuple[float, int]:
    """The statistic of `df` independent hypotheses. NaN if the covariance has less rank, as with few clusters."""
    df = len(values) if df is None else df
    if np.isnan(covariance).any() or (covariance.diagonal() < 0).any() or not df:
        return np.nan, df
    units, eigenvalues, vectors = scaled_eigh(covariance, covariance.diagonal())
    if eigenvalues[-df] <= 1e-11:
        return np.nan, df
    return float(((values / units @ vectors[:, -df:]) ** 2 / eigenvalues[-df:]).sum()), df


def likelihood_ratio_p(fit: Fit, places: np.ndarray, statistic: float, df: int) -> float:
    if fit.reference is None:
        return special.chdtrc(df, statistic)
    return fit.reference.likelihood_ratio_p(places[~fit.redundant[places]], statistic, df)


def require_likelihood(fit: Fit, what: str, instead: str) -> None:
    fit.require_covariance()
    if not fit.errors.trusts_likelihood:
        raise InputError(
            f"{what} needs a true likelihood, which sampling weights, class weights, clusters or bias reduction rule out. {instead}"
        )


def likelihood_ratio_test(fits: list[Fit]) -> pd.DataFrame:
    ordered = sorted(fits, key=lambda fit: fit.free_parameters)
    for fit in ordered:
        require_likelihood(fit, "A likelihood-ratio test", "Use wald_test or term_tests.")
    for small, large in pairwise(ordered):
        _require_nested(small, large)
    # Laplace and quadrature differ by more than a term is worth, so all must use the same one.
    points = [fit.random.points if fit.random else 0 for fit in ordered]
    logliks = np.array([fit.loglik for fit in ordered])
    for place, fit in enumerate(ordered):
        if 1 in points and points[place] > 1:
            logliks[place] = fit.require_training().laplace_loglik()
    degrees = np.array([fit.free_parameters for fit in ordered])
    maxima = np.where([fit.converged for fit in ordered], logliks, np.nan)
    tests = [(np.nan, 0), *zip(2 * np.diff(maxima), np.diff(degrees), strict=True)]
    table = chi_square_table({str(place): test for place, test in enumerate(tests)})
    for place, (small, large) in enumerate(pairwise(ordered), 1):
        statistic, df = table.iloc[place][["statistic", "df"]]
        if _random_entries(large) == _random_entries(small):
            added = np.flatnonzero(~np.isin(large.parameter_names(), small.parameter_names()))
            table.loc[str(place), "p_value"] = likelihood_ratio_p(large, added, statistic, df)
        elif any(len(names) == 1 for _, names in _random_entries(large) - _random_entries(small)):
            # A variance of 0 is on the boundary, unlike a correlation, so the null is an even mixture of chi-squares with df and df - 1.
            fewer = special.chdtrc(df - 1, statistic) if df > 1 else float(statistic == 0)
            table.loc[str(place), "p_value"] = (special.chdtrc(df, statistic) + fewer) / 2
    table.index = pd.Index([_described(fit) for fit in ordered], name="model")
    table.insert(0, "parameters", degrees)
    table.insert(1, "loglik", logliks)
    table.insert(2, "aic", 2 * degrees - 2 * logliks)
    return table


def _described(fit: Fit) -> str:
    text, structure = fit.formula or " + ".join(fit.names.features), fit.settings.thresholds
    return text if structure == "flexible" else f"{text}, {structure} thresholds"


def _random_entries(fit: Fit) -> set[Any]:
    """Each variance and covariance, by the division of the rows that it is for, whatever that is called."""
    mixed = fit.require_training().mixed
    if not fit.random or mixed is None:
        return set()
    pairs = zip(mixed.group_terms, mixed.groupings, strict=True)
    divisions = {frozenset(terms.variables): pd.factorize(each.codes)[0].tobytes() for terms, each in pairs}
    return {(divisions[variables], names) for variables, names in fit.random.entries()}


def _require_nested(small: Fit, large: Fit) -> None:
    trainings = small.require_training(), large.require_training()
    inner, outer = (training.rows.dense() for training in trainings)
    frame, other = (training.frame for training in trainings)
    shared = set() if frame is None or other is None else set(frame) & set(other)
    pairs = [(inner.outcomes, outer.outcomes), (inner.weight_or_ones(), outer.weight_or_ones())]
    if not all(starmap(np.array_equal, pairs)) or not all(
        _is_same(frame[name], other[name]) for name in shared
    ):
        raise InputError(
            f"The models were fitted to different rows ({len(inner):,} and {len(outer):,}), outcomes or weights. "
            "Drop the rows that either lacks, and refit both."
        )
    first, second = small.settings, large.settings
    structures = ("equidistant", "symmetric", "flexible")
    if (
        (first.family_name, first.link_name) != (second.family_name, second.link_name)
        or small.free_parameters == large.free_parameters
        or structures.index(first.thresholds) > structures.index(second.thresholds)
        or not _is_inside(inner, outer)
        or not _random_entries(small) <= _random_entries(large)
    ):
        raise InputError(
            f"{_described(small)!r} is not nested in {_described(large)!r}. Compare their aic_ instead."
        )


def _is_same(first: pd.Series, second: pd.Series) -> bool:
    """An interval's open ends are missing, and equal nothing."""
    return np.array_equal(first.isna(), second.isna()) and np.array_equal(first.dropna(), second.dropna())


def _is_inside(inner: Rows, outer: Rows) -> bool:
    """Whether the outer model's columns can express the inner's."""
    offset = (0 if inner.offset is None else inner.offset) - (0 if outer.offset is None else outer.offset)
    offsets = np.zeros((len(inner), 1)) + np.reshape(offset, (-1, 1))
    for needed, given in (
        ([inner.features, offsets], [outer.features, outer.nominal]),
        ([inner.nominal], [outer.nominal]),
        ([inner.dispersion], [outer.dispersion]),
    ):
        wanted, basis = (_standardised(parts, len(inner)) for parts in (needed, given))
        if basis.size:
            wanted -= basis @ np.linalg.lstsq(basis.T @ basis, basis.T @ wanted, rcond=1e-14)[0]
        if wanted.size and wanted.std(0).max() > 1e-4:
            return False
    return True


def _standardised(parts: list[Any], rows: int) -> np.ndarray:
    columns = np.hstack([np.empty((rows, 0)), *(part for part in parts if part is not None)])
    columns = columns[:, np.ptp(columns, axis=0) > 0]
    return (columns - columns.mean(0)) / columns.std(0)


def wald_test(fit: Fit, hypotheses: Any) -> pd.DataFrame:
    covariance, names = fit.test_covariance, fit.parameter_names()
    hypotheses = [hypotheses] if isinstance(hypotheses, str | Mapping) else list(hypotheses)
    labels, weights, targets = zip(*(read_hypothesis(item, names) for item in hypotheses), strict=True)
    matrix = np.array(weights)
    if (absent := matrix.any(0) & fit.redundant).any():
        raise InputError(f"{listing(np.array(names)[absent])} is redundant, so it has no estimate to test.")
    values, spread = matrix @ fit.parameters, covariance.of(matrix)
    gaps = values - targets
    tests = {label: wald_statistic(gaps[[i]], spread[[i]][:, [i]]) for i, label in enumerate(labels)}
    errors = np.sqrt(fit.require_covariance().variances(matrix))
    each = np.where(matrix[:, : fit.layout.cuts].any(1), fit.degrees_of(matrix, True), fit.degrees_of(matrix))
    degrees = {label: each[[i]] for i, label in enumerate(labels)}
    values[np.isnan(errors)] = np.nan
    singles = pd.DataFrame({"estimate": values, "std_error": errors}, labels)
    if len(labels) > 1:
        tests["joint"] = wald_statistic(gaps, spread, int(np.linalg.matrix_rank(matrix)))
        degrees["joint"] = each
    table = wald_tests(tests, list(degrees.values()), fit.reference)
    members = {label: [place] for place, label in enumerate(labels)} | {"joint": list(range(len(labels)))}
    collapsed = fit.collapsed()
    for label in table.index:
        own, goals = matrix[members[label]], np.take(targets, members[label])
        if own[:, collapsed[:, 0].astype(int)].any():
            statistic = likelihood_ratio_of(fit, own, goals, collapsed)
            p_value = likelihood_ratio_p(fit, np.flatnonzero(own.any(0)), statistic, table.loc[label, "df"])
            if not fit.training:
                # The z that was kept already allows for few groups.
                p_value = special.chdtrc(1, statistic)
            table.loc[label, ["statistic", "p_value"]] = statistic, p_value
    return singles.join(table, how="right").rename_axis("hypothesis")


def likelihood_ratio_of(fit: Fit, matrix: np.ndarray, targets: np.ndarray, collapsed: np.ndarray) -> float:
    """For a hypothesis at which Wald's test collapses. NaN where that would take a refit that cannot be had."""
    slopes = matrix[:, fit.layout.slopes]
    if fit.training and np.count_nonzero(slopes) == np.count_nonzero(matrix):
        return 2 * np.maximum(fit.loglik - fit.training.loglik_under(slopes, targets), 0)
    if np.count_nonzero(matrix) == 1 and not targets.any():
        return collapsed[collapsed[:, 0] == matrix.nonzero()[1], 1].item() ** 2
    return np.nan
